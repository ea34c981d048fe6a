"""When can a prediction be trusted?"""

from dubclf.analysis.reliability import abstaining, reliability
from dubclf.report.document import Block, Figure, Heading, Table, headers, paragraph
from dubclf.report.plots import reliability_plot
from dubclf.report.results import Results
from dubclf.support.language import tr

TARGETS = (0.8, 0.9, 0.95)


def when_to_trust(results: Results) -> list[Block]:
    best, rows = results.best, results.rows
    seen, cells = {}, []
    for column in rows.schema.columns:
        truth = rows.targets[column.name]
        seen[column.name] = reliability(column, truth, best.oof)
        outcomes = [
            tr("{:.1%} right on {:.0%} of rows", *outcome) if outcome else tr("out of reach")
            for outcome in abstaining(column, truth, best.oof, rows.folds, TARGETS)
        ]
        cells.append([column.name, f"{seen[column.name].error:.3f}", *outcomes])
    return [
        Heading(tr("When can a prediction be trusted?")),
        paragraph(
            "`dubclf predict --min-accuracy 0.95` gives no label where the confidence is too low for that accuracy. "
            "The table shows what that does for {}. The calibration error is the mean gap between confidence and "
            "accuracy. Each figure is measured on folds that the calibration was not fitted on.",
            best.title,
        ),
        Table(
            [*headers("Label column | Calibration error"), *(tr("Asking for {:.0%}", target) for target in TARGETS)],
            cells,
        ),
        Figure("figures/reliability.png", tr("Reliability, and accuracy against coverage"), reliability_plot(seen)),
    ]
