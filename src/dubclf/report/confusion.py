"""Confusion matrices."""

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dubclf.analysis.mistakes import confusion
from dubclf.portable.schema import Answers, Bools, LabelColumn, Schema, Targets
from dubclf.report.plots import as_png, short_label
from dubclf.support.language import tr

MOST_CLASSES_DRAWN = 80
# With more classes, a cell is too small for its number.
MOST_CLASSES_NUMBERED = 25
# In inches. The margins are fixed, since to fit them to the names would take as long as to draw.
NUMBERED_CELL = 0.4
PLAIN_CELL = 0.16
LEAST_SIDE = 3.2
LETTER = 0.085
MARGIN = 0.6
LEAST_WIDTH = 7.0
POINTS_AN_INCH = 72


@as_png
def confusion_plot(name: str, schema: Schema, truth: Targets, predicted: Answers) -> Figure:
    """The confusion matrix of each label column, one under another. `name` is the model's."""
    sizes = [(_side(column), _room_for_names(column)) for column in schema.columns]
    width = max(LEAST_WIDTH, *(side + room + MARGIN for side, room in sizes))
    height = sum(side + room + MARGIN for side, room in sizes)
    figure = Figure(figsize=(width, height))
    top = height
    for column, (side, room) in zip(schema.columns, sizes, strict=True):
        left = room + (width - side - room - MARGIN) / 2
        axes = figure.add_axes((left / width, (top - MARGIN - side) / height, side / width, side / height))
        _draw_matrix(axes, name, column, truth[column.name].matrix, predicted[column.name])
        top -= side + room + MARGIN
    return figure


def _side(column: LabelColumn) -> float:
    classes = min(len(column.classes), MOST_CLASSES_DRAWN)
    return max(LEAST_SIDE, classes * (NUMBERED_CELL if classes <= MOST_CLASSES_NUMBERED else PLAIN_CELL))


def _room_for_names(column: LabelColumn) -> float:
    return MARGIN + LETTER * max(len(short_label(name)) for name in column.classes)


def _draw_matrix(axes: Axes, name: str, column: LabelColumn, truth: Bools, predicted: Bools) -> None:
    support = truth.sum(axis=0)
    drawn = np.sort(np.argsort(-support, kind="stable")[:MOST_CLASSES_DRAWN])
    counts = confusion(truth[:, drawn], predicted[:, drawn])
    shares = counts / np.maximum(support[drawn], 1)[:, None]
    numbers = counts if len(drawn) <= MOST_CLASSES_NUMBERED else False
    # The names follow as plain text. As ticks they would be laid out several times, which takes seconds.
    sns.heatmap(
        shares,
        ax=axes,
        mask=counts == 0,
        annot=numbers,
        fmt="d",
        annot_kws={"size": 9},
        cmap="Blues",
        vmin=-0.15,
        vmax=1,
        cbar=False,
        xticklabels=False,
        yticklabels=False,
    )
    for position, index in enumerate(drawn):
        label = short_label(column.classes[index])
        axes.text(-0.2, position + 0.5, label, size=9, ha="right", va="center")
        axes.text(position + 0.5, len(drawn) + 0.2, label, size=9, ha="center", va="top", rotation=90)
    axes.grid(False)
    axes.hlines(range(len(drawn) + 1), 0, len(drawn), color="gainsboro", linewidth=0.5)
    axes.vlines(range(len(drawn) + 1), 0, len(drawn), color="gainsboro", linewidth=0.5)
    title = f"{name}: {short_label(column.name)}"
    if len(drawn) < len(support):
        title += tr(", the {} largest classes", len(drawn))
    padding = POINTS_AN_INCH * (_room_for_names(column) - MARGIN / 2)
    axes.set_title(title)
    axes.set_ylabel(tr("given"), labelpad=padding)
    axes.set_xlabel(tr("predicted (shade: the share of the row)"), labelpad=padding)
