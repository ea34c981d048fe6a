"""Where does it fail?"""

import numpy as np

from dubclf.analysis.mistakes import LEAST_GROUP_ROWS, confused_pairs, worst_groups
from dubclf.analysis.score import class_metrics
from dubclf.dataset.account import lines_in_words
from dubclf.portable.schema import LabelColumn
from dubclf.report.commands import naming_classes
from dubclf.report.confusion import confusion_plot
from dubclf.report.document import Block, Figure, Folded, Heading, Span, TableBlock, headers, paragraph
from dubclf.report.plots import history_plot
from dubclf.report.results import Results
from dubclf.support.errors import shorten
from dubclf.support.language import number, tr

WEAKEST_CLASSES = 8
# Fewer other classes than this are not worth folding away.
LEAST_FOLDED_CLASSES = 3
CONFUSED_PAIRS = 5
EXAMPLES = 2
EXAMPLE_LENGTH = 90
WORST_GROUPS = 5


def where_it_fails(results: Results) -> list[Block]:
    """The section on the best model's mistakes: by class, by pair of classes and by group, with its plots."""
    blocks: list[Block] = [
        Heading(tr("Where does it fail?")),
        paragraph(
            "These are the out-of-fold answers of {}. With `--web`, each command opens a page.", results.best.title
        ),
    ]
    for column in results.rows.schema.columns:
        blocks.append(Heading(column.name, level=3))
        blocks += _class_tables(results, column)
        blocks += _pairs_table(results, column)
    blocks.append(Heading(tr("Groups, length and training"), level=3))
    blocks += _groups_table(results)
    for model in results.models:
        if model.truncated_rows:
            share = model.truncated_rows / len(results.rows)
            blocks.append(paragraph("Rows truncated for {}: {:,} ({:.1%}).", model.name, model.truncated_rows, share))
    return blocks + _plots(results)


def _class_tables(results: Results, column: LabelColumn) -> list[Block]:
    metrics = class_metrics(results.rows.targets[column.name], results.best.oof.predicted[column.name])
    cells: list[list[str | Span]] = [
        [
            column.classes[index],
            f"{metrics.precision[index]:.2f}",
            f"{metrics.recall[index]:.2f}",
            f"{metrics.f1[index]:.2f}",
            number(metrics.support[index]),
            _review_command("--class", [column.classes[index]], column, results),
        ]
        for index in np.argsort(metrics.f1, kind="stable")
    ]
    header = headers("Class, weakest first | Precision | Recall | F1 | Support | To check its rows")
    worded = (0, 5)
    weakest = cells[:WEAKEST_CLASSES]
    others = cells[WEAKEST_CLASSES:]
    if len(others) < LEAST_FOLDED_CLASSES:
        return [TableBlock(header, cells, worded)]
    folded = Folded(tr("The other classes ({:,})", len(others)), [TableBlock(header, others, worded)])
    return [TableBlock(header, weakest, worded), folded]


def _pairs_table(results: Results, column: LabelColumn) -> list[Block]:
    truth = results.rows.targets[column.name]
    oof = results.best.oof
    pairs = confused_pairs(truth.matrix, oof.predicted[column.name], oof.probabilities[column.name], CONFUSED_PAIRS)
    if not pairs:
        return []
    cells: list[list[str | Span]] = []
    for pair in pairs:
        examples = "; ".join(
            f"«{shorten(results.text(row), EXAMPLE_LENGTH)}» ({lines_in_words([results.lines[row]])})"
            for row in pair.rows[:EXAMPLES]
        )
        names = [column.classes[pair.labelled], column.classes[pair.predicted]]
        cells.append([*names, number(len(pair.rows)), examples, _review_command("--pair", names, column, results)])
    header = headers("Labelled | Most confused with | Rows | Examples | To check them")
    return [TableBlock(header, cells, worded=(0, 1, 3, 4))]


def _review_command(option: str, classes: list[str], column: LabelColumn, results: Results) -> Span:
    return Span("dubclf review " + naming_classes(option, classes, column, results.rows.schema), "code")


def _groups_table(results: Results) -> list[Block]:
    groups = worst_groups(results.rows.groups, results.rows.targets, results.best.oof.predicted, WORST_GROUPS)
    if not groups:
        return []
    header = headers("Worst groups of {} rows or more | Rows | Labels predicted right", LEAST_GROUP_ROWS)
    return [
        TableBlock(
            header,
            [
                [shorten(results.rows.group_in_words(group.name)), number(group.rows), f"{group.accuracy:.0%}"]
                for group in groups
            ],
        )
    ]


def _plots(results: Results) -> list[Block]:
    best = results.best
    confusion = confusion_plot(best.title, results.rows.schema, results.rows.targets, best.oof.predicted)
    history = history_plot(best.parts[0])
    return [
        Folded(tr("Confusion matrices"), [Figure("figures/confusion.png", tr("Confusion matrices"), confusion)]),
        Folded(tr("Training curves"), [Figure("figures/history.png", tr("Training curves"), history)]),
        paragraph("Each model's own plots are `confusion_<model>.png` and `history_<model>.png`, beside this file."),
    ]
