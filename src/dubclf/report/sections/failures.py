"""Where does it fail?"""

import pandas as pd

from dubclf.analysis.mistakes import LEAST_GROUP_ROWS, confused_pairs, worst_groups
from dubclf.analysis.score import class_metrics
from dubclf.dataset.schema import LabelColumn
from dubclf.report.confusion import confusion_plot
from dubclf.report.document import Block, Figure, Folded, Heading, Table, paragraph
from dubclf.report.plots import history_plot
from dubclf.report.results import Results
from dubclf.support.errors import shorten

WEAKEST_CLASSES = 8
CONFUSED_PAIRS = 5
EXAMPLES = 2
WORST_GROUPS = 5


def where_it_fails(results: Results) -> list[Block]:
    best, rows = results.best, results.rows
    blocks: list[Block] = [
        Heading("Where does it fail?"),
        paragraph("These are the out-of-fold answers of {}.", best.name),
    ]
    for column in rows.schema.columns:
        blocks += [Heading(column.name, level=3), *_classes(results, column), *_pairs(results, column)]
    blocks.append(Heading("Groups, length and training", level=3))
    if groups := worst_groups(rows.groups, rows.targets, best.oof.predicted, WORST_GROUPS):
        cells = [[shorten(name), f"{size:,}", f"{share:.0%}"] for name, size, share in groups]
        blocks.append(
            Table([f"Worst groups of {LEAST_GROUP_ROWS} rows or more", "Rows", "Labels predicted right"], cells)
        )
    blocks += [
        paragraph("Rows truncated for {}: {:,} ({:.1%}).", model.name, cut, cut / len(rows))
        for model in results.models
        if (cut := model.truncated_rows)
    ]
    confusion = confusion_plot(best.name, rows.schema, rows.targets, best.oof.predicted)
    return [
        *blocks,
        Folded("Confusion matrices", [Figure("figures/confusion.png", "Confusion matrices", confusion)]),
        Folded("Training curves", [Figure("figures/history.png", "Training curves", history_plot(best.parts[0]))]),
        paragraph("Each model's own plots are `confusion_<model>.png` and `history_<model>.png`, beside this file."),
    ]


def _classes(results: Results, column: LabelColumn) -> list[Block]:
    metrics = class_metrics(results.rows.targets[column.name], results.best.oof.predicted[column.name])
    frame = pd.DataFrame(vars(metrics), index=column.classes).sort_values("f1", kind="stable")
    cells = [[name, *(f"{share:.2f}" for share in shares), f"{rows:,}"] for name, *shares, rows in frame.itertuples()]
    header = ["Class, weakest first", "Precision", "Recall", "F1", "Support"]
    if len(cells) <= WEAKEST_CLASSES + 2:
        return [Table(header, cells)]
    weakest, rest = cells[:WEAKEST_CLASSES], cells[WEAKEST_CLASSES:]
    return [Table(header, weakest), Folded(f"The other {len(rest):,} classes", [Table(header, rest)])]


def _pairs(results: Results, column: LabelColumn) -> list[Block]:
    truth, oof, cells = results.rows.targets[column.name], results.best.oof, []
    pairs = confused_pairs(truth.matrix, oof.predicted[column.name], oof.probabilities[column.name], CONFUSED_PAIRS)
    for given, said, rows in pairs:
        examples = (f"«{shorten(results.text(row), 90)}» (line {results.lines[row]})" for row in rows[:EXAMPLES])
        cells.append([column.classes[given], column.classes[said], f"{len(rows):,}", "; ".join(examples)])
    return [Table(["Labelled", "Most confused with", "Rows", "Examples"], cells, worded=(0, 1, 3))] if cells else []
