"""Where does it fail?"""

import pandas as pd

from dubclf.analysis.mistakes import LEAST_GROUP_ROWS, confused_pairs, worst_groups
from dubclf.analysis.score import class_metrics
from dubclf.portable.schema import LabelColumn
from dubclf.report.confusion import confusion_plot
from dubclf.report.document import Block, Figure, Folded, Heading, Table, headers, paragraph
from dubclf.report.plots import history_plot
from dubclf.report.results import Results
from dubclf.support.errors import shorten
from dubclf.support.language import number, tr

WEAKEST_CLASSES = 8
CONFUSED_PAIRS = 5
EXAMPLES = 2
WORST_GROUPS = 5


def where_it_fails(results: Results) -> list[Block]:
    best, rows = results.best, results.rows
    blocks: list[Block] = [
        Heading(tr("Where does it fail?")),
        paragraph("These are the out-of-fold answers of {}.", best.title),
    ]
    for column in rows.schema.columns:
        blocks += [Heading(column.name, level=3), *_classes(results, column), *_pairs(results, column)]
    blocks.append(Heading(tr("Groups, length and training"), level=3))
    if groups := worst_groups(rows.groups, rows.targets, best.oof.predicted, WORST_GROUPS):
        cells = [[shorten(name), number(size), f"{share:.0%}"] for name, size, share in groups]
        blocks.append(
            Table(headers("Worst groups of {} rows or more | Rows | Labels predicted right", LEAST_GROUP_ROWS), cells)
        )
    blocks += [
        paragraph("Rows truncated for {}: {:,} ({:.1%}).", model.name, cut, cut / len(rows))
        for model in results.models
        if (cut := model.truncated_rows)
    ]
    confusion = confusion_plot(best.title, rows.schema, rows.targets, best.oof.predicted)
    return [
        *blocks,
        Folded(tr("Confusion matrices"), [Figure("figures/confusion.png", tr("Confusion matrices"), confusion)]),
        Folded(
            tr("Training curves"), [Figure("figures/history.png", tr("Training curves"), history_plot(best.parts[0]))]
        ),
        paragraph("Each model's own plots are `confusion_<model>.png` and `history_<model>.png`, beside this file."),
    ]


def _classes(results: Results, column: LabelColumn) -> list[Block]:
    metrics = class_metrics(results.rows.targets[column.name], results.best.oof.predicted[column.name])
    frame = pd.DataFrame(vars(metrics), index=column.classes).sort_values("f1", kind="stable")
    cells = [[name, *(f"{share:.2f}" for share in shares), number(rows)] for name, *shares, rows in frame.itertuples()]
    header = headers("Class, weakest first | Precision | Recall | F1 | Support")
    if len(cells) <= WEAKEST_CLASSES + 2:
        return [Table(header, cells)]
    weakest, rest = cells[:WEAKEST_CLASSES], cells[WEAKEST_CLASSES:]
    return [Table(header, weakest), Folded(tr("The other classes ({:,})", len(rest)), [Table(header, rest)])]


def _pairs(results: Results, column: LabelColumn) -> list[Block]:
    truth, oof, cells = results.rows.targets[column.name], results.best.oof, []
    pairs = confused_pairs(truth.matrix, oof.predicted[column.name], oof.probabilities[column.name], CONFUSED_PAIRS)
    for given, said, rows in pairs:
        examples = (tr("«{}» (line {})", shorten(results.text(row), 90), results.lines[row]) for row in rows[:EXAMPLES])
        cells.append([column.classes[given], column.classes[said], number(len(rows)), "; ".join(examples)])
    return [Table(headers("Labelled | Most confused with | Rows | Examples"), cells, worded=(0, 1, 3))] if cells else []
