"""When can a prediction be trusted?"""

from dubclf.analysis.reliability import Answered, abstaining, reliability
from dubclf.report.document import Block, Figure, Heading, Table, headers, paragraph
from dubclf.report.plots import reliability_plot
from dubclf.report.results import Results
from dubclf.support.language import tr

MIN_ACCURACIES = (0.8, 0.9, 0.95)


def when_to_trust(results: Results) -> list[Block]:
    """The section on the best model's confidences: how true they are, and what `--min-accuracy` makes of them."""
    best = results.best
    reliabilities = {}
    cells = []
    for column in results.rows.schema.columns:
        truth = results.rows.targets[column.name]
        reliabilities[column.name] = reliability(column, truth, best.oof)
        outcomes = abstaining(column, truth, best.oof, results.rows.folds, MIN_ACCURACIES)
        cells.append([column.name, f"{reliabilities[column.name].error:.3f}", *map(_in_words, outcomes)])
    header = headers("Label column | Calibration error")
    header += [tr("Asking for {:.0%}", accuracy) for accuracy in MIN_ACCURACIES]
    plot = reliability_plot(reliabilities)
    return [
        Heading(tr("When can a prediction be trusted?")),
        paragraph(
            "`dubclf predict --min-accuracy 0.95` gives no label where the confidence is too low for that accuracy. "
            "The table shows what that does for {}. The calibration error is the mean gap between confidence and "
            "accuracy. Each figure is measured on folds that the calibration was not fitted on.",
            best.title,
        ),
        Table(header, cells),
        Figure("figures/reliability.png", tr("Reliability, and accuracy against coverage"), plot),
    ]


def _in_words(outcome: Answered | None) -> str:
    if outcome is None:
        return tr("out of reach")
    return tr("{:.1%} right on {:.0%} of rows", outcome.accuracy, outcome.share_of_rows)
