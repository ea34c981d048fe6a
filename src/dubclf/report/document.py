"""One document, which is then written as Markdown and as HTML. A plain string in it is always just text."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from dubclf.support.language import fill, translated

MARKUP = re.compile(r"(\*\*.+?\*\*|`.+?`)")
# The opening brace of a place that has no number: `{}` or `{:.2f}`.
UNNUMBERED_PLACE = re.compile(r"\{(?=[:}])")
# `lr` or `cv.stratify: true`, in backticks.
SETTING = re.compile(r"`(dubclf [^`]*|[a-z_./]+(?::[^`]*)?)`")

Style = Literal["plain", "strong", "code"]


class Span(NamedTuple):
    """A run of text in one style."""

    text: str
    style: Style = "plain"


Line = list[Span]


def say(template: str, *values: object) -> Line:
    """The line that a template gives, translated and filled with the values as by `str.format`.

    `**strong**` and `code` count in the template alone: the values are always text.
    """
    # The pieces are filled one by one, so each place must know which value is its own.
    numbers = itertools.count()
    numbered = UNNUMBERED_PLACE.sub(lambda brace: brace[0] + str(next(numbers)), translated(template))
    spans = []
    for piece in MARKUP.split(numbered):
        if piece.startswith("**"):
            spans.append(Span(fill(piece.strip("*`"), *values), "strong"))
        elif piece.startswith("`"):
            spans.append(Span(fill(piece.strip("*`"), *values), "code"))
        elif piece:
            spans.append(Span(fill(piece, *values)))
    return spans


def with_settings(text: str) -> Line:
    """The line for advice that is already translated and filled, with its settings, paths and commands as code."""
    # `split` gives the text around the settings and the settings by turns.
    styles: Iterator[Style] = itertools.cycle(["plain", "code"])
    return [Span(piece, style) for piece, style in zip(SETTING.split(text), styles, strict=False) if piece]


def plain(line: Line) -> str:
    """The line's text, without its styles."""
    return "".join(span.text for span in line)


def headers(template: str, *values: object) -> list[str]:
    """A table's translated headers, from one template that parts them with ` | `."""
    return [fill(header, *values) for header in translated(template).split(" | ")]


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    line: Line


class Alert(NamedTuple):
    """A paragraph that must not be overlooked."""

    line: Line


class Bullets(NamedTuple):
    lines: list[Line]
    numbered: bool = False


class TableBlock(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str | Span]]
    # The columns that hold words. The others hold numbers, and are set flush right.
    worded: Sequence[int] = (0,)


class Figure(NamedTuple):
    """A plot. Markdown links to `path`, which is relative to the document, and HTML embeds `png`."""

    path: str
    caption: str
    png: bytes


class Folded(NamedTuple):
    """Detail that stays closed until it is asked for."""

    title: str
    blocks: list["Block"]


Block = Heading | Paragraph | Alert | Bullets | TableBlock | Figure | Folded


def paragraph(template: str, *values: object) -> Paragraph:
    """A paragraph of what `say` gives."""
    return Paragraph(say(template, *values))


def folded(section: list[Block]) -> Folded:
    """A section, closed under its heading."""
    heading, *blocks = section
    assert isinstance(heading, Heading)
    return Folded(heading.text, blocks)
