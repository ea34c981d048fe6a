"""Confusion matrices as a PNG. They have up to a thousand numbers and labels, on which matplotlib spends seconds."""

import io
from functools import cache
from pathlib import Path

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dubclf.analysis.mistakes import confusion
from dubclf.portable.schema import Answers, Bools, LabelColumn, Schema, Targets
from dubclf.report.plots import short_label
from dubclf.support.language import tr

MOST_CLASSES_DRAWN = 80
# In pixels: the room for titles, and the side of a matrix of few classes.
MARGIN, LEAST_SIDE = 40, 320


def confusion_plot(name: str, schema: Schema, truth: Targets, predicted: Answers) -> bytes:
    panels = [_panel(name, column, truth[column.name].matrix, predicted[column.name]) for column in schema.columns]
    image, top = Image.new("RGB", (max(of.width for of in panels), sum(of.height for of in panels)), "white"), 0
    for panel in panels:
        image.paste(panel, (0, top))
        top += panel.height
    content = io.BytesIO()
    image.save(content, "png", compress_level=3)
    return content.getvalue()


def _panel(name: str, column: LabelColumn, truth: Bools, predicted: Bools) -> Image.Image:
    support = truth.sum(axis=0)
    drawn = np.sort(np.argsort(-support, kind="stable")[:MOST_CLASSES_DRAWN])
    counts = confusion(truth[:, drawn], predicted[:, drawn])
    shares, cell = (
        counts / np.maximum(support[drawn], 1)[:, None],
        max(21 if len(drawn) > 30 else 30, LEAST_SIDE // len(drawn)),
    )
    size, side = 10 if len(drawn) > 30 else 13, cell * len(drawn)
    labels = [_text(short_label(column.classes[index]), size + 1) for index in drawn]
    part = tr(", the {} largest classes", len(drawn)) if len(drawn) < len(support) else ""
    title = _text(f"{name}: {short_label(column.name)}{part}", 16)
    legend = _text(tr("Rows are given and columns predicted. The shade is the share of the row."), 12)
    left = max(label.width for label in labels) + 16
    width = max(left + side, title.width, legend.width) + MARGIN
    panel = Image.new("RGB", (width, side + left + 2 * MARGIN), "white")
    shades = Image.fromarray(mpl.colormaps["Blues"](shares, bytes=True)).resize((side, side), Image.Resampling.NEAREST)
    panel.paste(shades, (left, MARGIN))

    def put(text: Image.Image, centre_x: float, centre_y: float, colour: str = "black") -> None:
        panel.paste(colour, (round(centre_x - text.width / 2), round(centre_y - text.height / 2)), text)

    for at, label in enumerate(labels):
        ImageDraw.Draw(panel).rectangle((left, MARGIN + at * cell, left + side, MARGIN + side), outline="gainsboro")
        ImageDraw.Draw(panel).rectangle((left + at * cell, MARGIN, left + side, MARGIN + side), outline="gainsboro")
        put(label, left - 6 - label.width / 2, MARGIN + (at + 0.5) * cell)
        put(label.rotate(90, expand=True), left + (at + 0.5) * cell, MARGIN + side + 6 + label.width / 2)
    for row, at in np.argwhere(counts).tolist():
        colour = "white" if shares[row, at] > 0.55 else "black"
        put(_text(str(counts[row, at]), size), left + (at + 0.5) * cell, MARGIN + (row + 0.5) * cell, colour)
    put(title, width / 2, MARGIN / 2)
    put(legend, width / 2, panel.height - MARGIN / 2)
    return panel


@cache
def _text(text: str, size: int) -> Image.Image:
    # DejaVu Sans comes with matplotlib and has Cyrillic.
    font = ImageFont.truetype(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
    mask = Image.new("L", (int(font.getlength(text)) + 1, size + 4))
    ImageDraw.Draw(mask).text((0, 0), text, fill=255, font=font)
    return mask
