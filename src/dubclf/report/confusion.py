"""Confusion matrices, drawn with Pillow. They have up to a thousand numbers, on which matplotlib spends seconds.

All lengths and places are in pixels.
"""

import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dubclf.analysis.mistakes import confusion
from dubclf.portable.schema import Answers, Bools, Floats, Ints, LabelColumn, Schema, Targets
from dubclf.report.plots import short_label
from dubclf.support.language import tr

MOST_CLASSES_DRAWN = 80
# With more classes than this, the cells and their numbers are smaller.
MANY_CLASSES = 30
# The room for the title above a matrix, and for the legend below it.
MARGIN = 40
# The cells of a matrix of few classes grow until it is this wide.
LEAST_SIDE = 320
# Between a class's name and the matrix.
GAP = 6
# A cell that holds more than this share of its row is too dark for black numbers.
DARK_SHARE = 0.55


@dataclass(frozen=True)
class _Grid:
    """Where a matrix's square cells lie in its panel. Its top is at `MARGIN`."""

    left: int
    cell: int
    classes: int

    @property
    def side(self) -> int:
        return self.cell * self.classes

    def centre_x(self, column: int) -> float:
        return self.left + (column + 0.5) * self.cell

    def centre_y(self, row: int) -> float:
        return MARGIN + (row + 0.5) * self.cell


def confusion_plot(name: str, schema: Schema, truth: Targets, predicted: Answers) -> bytes:
    """A PNG with the confusion matrix of each label column, one under another. `name` is the model's."""
    panels = [_panel(name, column, truth[column.name].matrix, predicted[column.name]) for column in schema.columns]
    width = max(panel.width for panel in panels)
    height = sum(panel.height for panel in panels)
    image = Image.new("RGB", (width, height), "white")
    top = 0
    for panel in panels:
        image.paste(panel, (0, top))
        top += panel.height
    content = io.BytesIO()
    image.save(content, "png", compress_level=3)
    return content.getvalue()


def _panel(name: str, column: LabelColumn, truth: Bools, predicted: Bools) -> Image.Image:
    """One label column's matrix, with its title, the names of its classes and a legend."""
    support = truth.sum(axis=0)
    drawn = np.sort(np.argsort(-support, kind="stable")[:MOST_CLASSES_DRAWN])
    counts = confusion(truth[:, drawn], predicted[:, drawn])
    shares = counts / np.maximum(support[drawn], 1)[:, None]

    is_crowded = len(drawn) > MANY_CLASSES
    font_size = 10 if is_crowded else 13
    least_cell = 21 if is_crowded else 30
    labels = [_text(short_label(column.classes[index]), font_size + 1) for index in drawn]
    label_room = max(label.width for label in labels) + 16
    grid = _Grid(left=label_room, cell=max(least_cell, LEAST_SIDE // len(drawn)), classes=len(drawn))

    heading = f"{name}: {short_label(column.name)}"
    if len(drawn) < len(support):
        heading += tr(", the {} largest classes", len(drawn))
    title = _text(heading, 16)
    legend = _text(tr("Rows are given and columns predicted. The shade is the share of the row."), 12)

    width = max(label_room + grid.side, title.width, legend.width) + MARGIN
    height = grid.side + label_room + 2 * MARGIN
    panel = Image.new("RGB", (width, height), "white")
    _draw_cells(panel, grid, shares)
    _draw_class_names(panel, grid, labels)
    _draw_counts(panel, grid, counts, shares, font_size)
    _draw_centred(panel, title, width / 2, MARGIN / 2)
    _draw_centred(panel, legend, width / 2, height - MARGIN / 2)
    return panel


def _draw_cells(panel: Image.Image, grid: _Grid, shares: Floats) -> None:
    pixel_per_cell = Image.fromarray(mpl.colormaps["Blues"](shares, bytes=True))
    panel.paste(pixel_per_cell.resize((grid.side, grid.side), Image.Resampling.NEAREST), (grid.left, MARGIN))
    pen = ImageDraw.Draw(panel)
    right = grid.left + grid.side
    bottom = MARGIN + grid.side
    for offset in range(0, grid.side + 1, grid.cell):
        pen.line((grid.left, MARGIN + offset, right, MARGIN + offset), fill="gainsboro")
        pen.line((grid.left + offset, MARGIN, grid.left + offset, bottom), fill="gainsboro")


def _draw_class_names(panel: Image.Image, grid: _Grid, labels: list[Image.Image]) -> None:
    """To the left of each row, and upright under each column."""
    for index, label in enumerate(labels):
        distance = GAP + label.width / 2
        _draw_centred(panel, label, grid.left - distance, grid.centre_y(index))
        _draw_centred(panel, label.rotate(90, expand=True), grid.centre_x(index), MARGIN + grid.side + distance)


def _draw_counts(panel: Image.Image, grid: _Grid, counts: Ints, shares: Floats, font_size: int) -> None:
    for row, column in np.argwhere(counts).tolist():
        number = _text(str(counts[row, column]), font_size)
        colour = "white" if shares[row, column] > DARK_SHARE else "black"
        _draw_centred(panel, number, grid.centre_x(column), grid.centre_y(row), colour)


def _draw_centred(panel: Image.Image, text: Image.Image, x: float, y: float, colour: str = "black") -> None:
    panel.paste(colour, (round(x - text.width / 2), round(y - text.height / 2)), text)


@cache
def _text(text: str, size: int) -> Image.Image:
    """The text as a mask, through which any colour can be pasted."""
    font = _font(size)
    mask = Image.new("L", (int(font.getlength(text)) + 1, size + 4))
    ImageDraw.Draw(mask).text((0, 0), text, fill=255, font=font)
    return mask


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    # DejaVu Sans comes with matplotlib and has Cyrillic.
    return ImageFont.truetype(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
