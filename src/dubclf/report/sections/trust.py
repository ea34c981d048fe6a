"""When can a prediction be trusted?"""

from dubclf.analysis.reliability import reliability
from dubclf.portable.calibration import Calibration, Promise
from dubclf.report.document import Block, Figure, Heading, TableBlock, headers, paragraph
from dubclf.report.plots import reliability_plot
from dubclf.report.results import Results
from dubclf.support.language import tr

MIN_ACCURACIES = (0.8, 0.9, 0.95)


def when_to_trust(results: Results) -> list[Block]:
    """The section on the best model's confidences: how true they are, and what `--min-accuracy` makes of them."""
    best = results.best
    columns = results.rows.schema.columns
    # The same measure that the model's folder holds, so the table, the plot and `predict` give the same shares.
    calibrations = best.oof.with_coverage(results.rows, {column.name: Calibration() for column in columns})
    reliabilities = {}
    cells = []
    for column in columns:
        reliabilities[column.name] = reliability(column, results.rows.targets[column.name], best.oof)
        promises = map(calibrations[column.name].promise_for, MIN_ACCURACIES)
        cells.append([column.name, f"{reliabilities[column.name].error:.3f}", *map(_in_words, promises)])
    header = headers("Label column | Calibration error")
    header += [tr("Asking for {:.0%}", accuracy) for accuracy in MIN_ACCURACIES]
    plot = reliability_plot(reliabilities, calibrations)
    return [
        Heading(tr("When can a prediction be trusted?")),
        paragraph(
            "`dubclf predict --min-accuracy 0.95` gives no label where the confidence is too low for that accuracy. "
            "The table shows how many rows {} then answers. The promise holds nine times in ten, for texts like the "
            "labelled ones. The calibration error is the mean gap between confidence and accuracy, out of fold.",
            best.title,
        ),
        TableBlock(header, cells),
        Figure("figures/reliability.png", tr("Reliability, and accuracy against coverage"), plot),
    ]


def _in_words(promise: Promise | None) -> str:
    return tr("{:.0%} of rows", promise.share) if promise else tr("out of reach")
