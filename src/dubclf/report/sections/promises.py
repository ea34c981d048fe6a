"""Each recall that `best.recall` promises, beside what it costs."""

from itertools import compress

from dubclf.analysis.recall import can_promise
from dubclf.analysis.score import class_metrics
from dubclf.portable.schema import LabelColumn
from dubclf.report.document import Line, say
from dubclf.report.results import Results

# Cross-validation may find this much less than was promised by chance.
SHORT_BY_CHANCE = 0.05


def promises(results: Results) -> list[Line]:
    lines: list[Line] = []
    if results.aim.recall and not results.rows.can_be_scored:
        return [say("With so few rows, `best.recall` cannot be kept.")]
    for name, shares in results.aim.promised(results.rows.schema).items():
        lines += [_promise(results, results.origins.columns[name], index, share) for index, share in shares.items()]
    return lines


def _promise(results: Results, column: LabelColumn, index: int, share: float) -> Line:
    truth = results.rows.targets[column.name]
    plain = results.models[0]
    kept, without = (class_metrics(truth, model.oof.predicted[column.name]) for model in (results.best, plain))
    template = (
        "**Recall of «{}» in {}: you asked for {:g}%, and CV finds {:.0%}, at a precision of {:.0%}.** With no such "
        "promise, {} finds {:.0%} at a precision of {:.0%}."
    )
    line = say(
        template,
        *(column.classes[index], column.name, 100 * share, kept.recall[index], kept.precision[index]),
        *(plain.title, without.recall[index], without.precision[index]),
    )
    groups = list(compress(results.rows.groups, truth.matrix[:, index]))
    if not can_promise(share, groups):
        template = (
            " **Warning: the class has too few rows ({:,}) or groups ({:,}) for that to be promised of new texts.**"
        )
        line += say(template, len(groups), len(set(groups)))
    elif kept.recall[index] < share - SHORT_BY_CHANCE:
        line += say(" **Warning: that is not kept.** Promises for several classes of a column can exclude each other.")
    elif kept.recall[index] > max(share + SHORT_BY_CHANCE, without.recall[index]):
        template = (
            " The surplus makes the promise hold for new texts. It shrinks as the class gets more groups ({:,} now)."
        )
        line += say(template, len(set(groups)))
    return line
