"""The first screen: the decision, in the same room however many models and columns there are."""

from statistics import mean

from dubclf.dataset.account import rows_in_words
from dubclf.report.document import Line, TableBlock, headers, say
from dubclf.report.results import Results
from dubclf.report.sections.models import size, speed
from dubclf.support.errors import listing
from dubclf.support.language import plural, tr

COLUMNS_NAMED = 3


def not_in_use(results: Results) -> list[Line]:
    """A warning, if models/best does not hold the model that the rest of the summary describes."""
    reason = results.held_back
    if reason is None or results.history.in_use is None:
        return []
    in_use = results.history.in_use.release
    line = say(
        "**The latest model is not in use.**" if reason.id == "rolled_back" else "**The latest model was held back.**"
    )
    template = " `models/best` holds {} of {}, with a CV score of {:.3f} ({})."
    line += say(
        template,
        in_use.about.title,
        in_use.about.date,
        results.aim.score_from(in_use.scores["labels"]),
        rows_in_words(in_use.about.rows),
    )
    test = results.history.standing.test if results.history.standing else None
    if test and test["trained_rows"]:
        line += say(" It has trained on some of your test rows ({:,}), so they flatter it.", test["trained_rows"])
    return [line + say(" {} To use the new one anyway, run `dubclf promote`.", reason)]


def decision(results: Results) -> Line:
    """The summary's first line: which model to use, and how good it is."""
    best = results.best
    if results.held_back:
        line = say("**The latest run's choice is {}.**", best.title)
    else:
        line = say("**Use {}**, which is in `{}`.", best.title, results.layout.best.as_posix())
    if not results.rows.can_be_scored:
        template = (
            " **It has no CV score.** Most rows are of classes that have no row in any other fold, so cross-validation "
            "cannot answer them. Label at least three rows of each class, from different groups."
        )
        return line + say(template)
    test = results.leading_test
    if test:
        accuracy = {name: scores["accuracy"] for name, scores in test["labels"].items()}
        line += _right_in_a_hundred(accuracy) + say(", by your test rows ({:,}).", test["rows"])
        template = " On them it scores **{:.3f} ± {:.3f}**: {}."
        line += say(template, test["score"], test["score_margin"], results.aim.in_words)
        line += say(" Its CV score, by the labels of the file, is {}.", best.measures.score)
    else:
        accuracy = {name: estimate.value for name, estimate in best.measures.accuracy.items()}
        line += say(" Its CV score is **{}**: {}.", best.measures.score, results.aim.in_words)
        line += _right_in_a_hundred(accuracy) + say(", by the labels of the file.")
    if any(column.multi_label for column in results.rows.schema.columns):
        line += say(" In a multi-label column, an answer is right only if all its classes are.")
    return line


def _right_in_a_hundred(accuracy_by_column: dict[str, float]) -> Line:
    right = plural(round(100 * mean(accuracy_by_column.values())), "about {} is right", "about {} are right")
    line = say(" **Of 100 answers {}**", right)
    right_by_column = {name: round(100 * accuracy) for name, accuracy in accuracy_by_column.items()}
    if len(right_by_column) > COLUMNS_NAMED:
        line += say(" (from {} to {}, by column)", min(right_by_column.values()), max(right_by_column.values()))
    elif len(right_by_column) > 1:
        line += say(" ({})", ", ".join(f"{name}: {count}" for name, count in right_by_column.items()))
    return line


def standing(results: Results) -> list[Line]:
    """A line on how the choice stands against the other models, if there is anything to say."""
    best = results.best
    leader = results.models[0]
    rivals = [model for model in results.models if model is not best]
    if results.aim.recall:
        # It was not chosen by its score, and `promises` tells what that costs.
        leader, rivals = best, []
    line = Line()
    if leader.measures.score.value > best.measures.score.value:
        template = (
            "**The baseline {} leads**, with {:.3f}." if leader.source.is_baseline else "**{} leads**, with {:.3f}."
        )
        line += say(template, leader.title, leader.measures.score.value)
    elif rivals:
        gap = best.measures.score - rivals[0].measures.score
        line += say(
            "This choice is clearly ahead of {}." if gap.low > 0 else "This choice's lead over {} is within the noise.",
            rivals[0].title,
        )
    majority = results.majority.mean_accuracy.value
    if round(majority, 2) > round(best.measures.mean_accuracy.value, 2):
        line += say(" Always giving the commonest answer would be right more often: {:.0%} of the time.", majority)
    if best is results.blend and len(best.parts) == 1 and not results.aim.recall:
        line += say(" Tuned means that its rule for choosing a class was fitted to raise the score.")
    root = results.root
    if root and root is not best and root.source.entry.ENCODER_USE == "fine-tuned":
        line += say(" Plain torch gets {} from the same folder, which scores {}.", root.title, root.measures.score)
    if stale := [entry.name for entry in results.ranking.unranked if entry.score is not None]:
        line += say(" Not ranked, as their results are stale or of another kind of run: {}.", listing(stale, 4))
    return [[line[0]._replace(text=line[0].text.lstrip()), *line[1:]]] if line else []


def overview(results: Results) -> TableBlock:
    """The choice, the best single model, the folder's root and the baseline, each once, and the majority class."""
    notable = [results.best, results.models[0], results.root, results.baseline]
    cells = []
    for model in {model.name: model for model in notable if model}.values():
        accuracy = f"{model.measures.mean_accuracy.value:.0%}"
        cells.append([model.title, str(model.measures.score), accuracy, size(model, results), speed(model)])
    majority = results.majority
    cells.append([tr("majority class"), str(majority.score), f"{majority.mean_accuracy.value:.0%}", "", ""])
    header = [
        tr("Model"),
        tr("CV score ({})", results.aim.name),
        *headers("Answers right in CV | Size | Rows a second"),
    ]
    return TableBlock(header, cells)
