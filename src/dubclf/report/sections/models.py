"""Which model, and would a blend do better?"""

from statistics import median

from dubclf.analysis.intervals import FEW_GROUPS, Measures
from dubclf.classifiers.protocol import FitLog
from dubclf.fits.records import ModelRecord
from dubclf.report.document import Block, Bullets, Heading, Line, Paragraph, Table, paragraph, say
from dubclf.report.results import Result, Results
from dubclf.support.console import duration
from dubclf.support.errors import count

UNRANKED = {
    "earlier snapshot": "stale: trained on an earlier snapshot",
    "other settings": "stale: its settings have changed",
    "other checkpoint": "stale: its checkpoint has changed",
    "other version": "stale: this release of dubclf trains it otherwise",
    "quick run": "from a quick run, which is ranked only with runs like it",
    "full run": "from a full run, which is never ranked with a quick one",
    "unfinished": "stale: its last run did not finish",
    "not trained": "not trained on this data set",
}


def not_in_use(results: Results) -> list[Line]:
    in_use, reason = results.ranking.in_use, results.ranking.held_back
    if not (in_use and reason):
        return []
    line = say(
        "**This run's model was held back.** `models/best` is still {} of {}, with a CV score of {:.3f} on {}.",
        in_use["name"],
        in_use["date"],
        in_use["score"],
        count(in_use["rows"], "row"),
    )
    return [line + say(" {} To use the new one anyway, run `dubclf promote`.", reason)]


def advice(results: Results) -> Line:
    best, baseline = results.best, results.baseline
    line = say("**Use {}**, which is in `{}`.", best.name, results.layout.best.as_posix())
    if results.ranking.held_back:
        line = say("**This run's choice is {}.**", best.name)
    template = " Its CV score is **{}**, against {:.3f} for the majority class."
    line += say(template, best.measures.score, results.majority.score.value)
    if baseline and baseline is not best and baseline.measures.score.value > best.measures.score.value:
        line += say(
            " **The baseline {} leads**, with {:.3f}; set `best.baseline: true` to let it become the best model.",
            baseline.name,
            baseline.measures.score.value,
        )
    elif rivals := [model for model in results.models if model is not best]:
        gap = best.measures.score - rivals[0].measures.score
        line += say(
            gap.verdict(" It is clearly ahead of {}.", " It is behind {}.", " Its lead over {} is within the noise."),
            rivals[0].name,
        )
    if results.blend and results.blend is not best and (results.blend.measures.score - best.measures.score).low > 0:
        line += say(" Blended with the baseline it does better still: set `best.blend: true` to use that.")
    if (root := results.root) and root is not best and root.source.entry.FINE_TUNES:
        line += say(" Plain torch gets {} from the same folder, which scores {}.", root.name, root.measures.score)
    if stale := [entry.name for entry in results.ranking.unranked if entry.score is not None]:
        line += say(" Not ranked, as their results are stale or of another kind of run: {}.", ", ".join(stale))
    return line


def overview(results: Results) -> Table:
    columns = list(results.rows.targets)

    def row(name: str, measures: Measures) -> list[str]:
        cells = (
            f"{values[column].value:.3f}" for column in columns for values in (measures.accuracy, measures.macro_f1)
        )
        return [name, str(measures.score), *cells]

    header = [f"{column} {measure}" for column in columns for measure in ("accuracy", "macro-F1")]
    return Table(["Model", "CV score", *header], [row(*named) for named in results.measures.items()])


def which_model(results: Results) -> list[Block]:
    by_column = [
        [column, name, str(measures.accuracy[column]), str(measures.macro_f1[column])]
        for column in results.rows.targets
        for name, measures in results.measures.items()
    ]
    blocks: list[Block] = [
        Heading("Which model?"),
        Table(["Label column", "Model", "Accuracy", "Macro-F1"], by_column, worded=(0, 1)),
        Table(
            ["Model", "Made from", "Trained on", "CV score", "Training time", "Size", "Rows a second"],
            list(map(_costs, results.all)),
            worded=(0, 1, 2),
        ),
    ]
    leader, *others = results.models
    for other in others:
        gap = leader.measures.score - other.measures.score
        verdict = gap.verdict("really ahead", "behind", "too close to call")
        blocks.append(
            paragraph("On the same rows, {} is {} against {}: {}.", leader.name, gap.signed, other.name, verdict)
        )
    groups = results.account.groups
    limits = say(
        "The score is macro-F1 on out-of-fold predictions, averaged over the label columns. ± is a 95% interval from "
        "resampling {}. It leaves out seed noise: another seed would move an encoder's score a little more.",
        count(groups, "group"),
    )
    if groups < FEW_GROUPS:
        limits += say(" **With fewer than {} groups the intervals run narrow.**", FEW_GROUPS)
    if any(column.multi_label for column in results.rows.schema.columns):
        limits += say(" In a multi-label column, accuracy counts a row only if all its classes are right.")
    blocks.append(Paragraph(limits))
    if unranked := results.ranking.unranked:
        rows = [
            [entry.name, UNRANKED[entry.why], "" if entry.score is None else f"{entry.score:.3f}"] for entry in unranked
        ]
        blocks.append(Table(["Not ranked", "Why", "Old score"], rows, worded=(0, 1)))
    if notes := sorted(
        {(model.name, note) for model in results.models for fit in _fits(model.parts[0]) for note in fit.notes}
    ):
        blocks.append(Bullets([say("{}: {}", name, note) for name, note in notes]))
    return blocks


def would_a_blend_do_better(results: Results) -> list[Block]:
    blend = results.blend
    is_stack = blend and blend.name.startswith("stack of")
    heading = Heading("Does the stack do better?" if is_stack else "Would a blend do better?")
    if blend is None:
        return [heading, paragraph("A blend needs an encoder and a linear model, both with current results.")]
    alone = results.models[0]
    gain = blend.measures.score - alone.measures.score
    line = say(
        "**{}** {} scores {} against {}, the best single model. Each fold's weights were fitted on the other folds.",
        gain.verdict("Yes.", "No.", "Not clearly."),
        blend.name,
        gain.signed,
        alone.name,
    )
    line += say(
        " It is the best model now."
        if blend is results.best
        else " A single model does as well."
        if is_stack
        else " With `best.blend: true` it becomes the best model whenever it leads."
    )
    accuracy = blend.measures.accuracy.items()
    gains = [
        say("Accuracy on {}: {}.", name, (found - alone.measures.accuracy[name]).signed) for name, found in accuracy
    ]
    return [heading, Paragraph(line), Bullets(gains)]


def _fits(record: ModelRecord) -> list[FitLog]:
    return [*record.cv.fits, record.final]


def _costs(result: Result) -> list[str]:
    seconds_a_row = sum(1 / median(fit.rows_per_second or 1 for fit in part.cv.fits) for part in result.parts)
    return [
        result.name,
        "; ".join(part.cv.source.entry.describe() for part in result.parts),
        result.parts[0].final.device,
        f"{result.measures.score.value:.3f}",
        duration(sum(fit.seconds for part in result.parts for fit in _fits(part))),
        f"{sum(part.size_bytes for part in result.parts) / 1e6:,.0f} MB",
        f"{1 / seconds_a_row:,.0f}",
    ]
