"""One document, which is then written as Markdown and as HTML. A plain string in it is always just text."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from dubclf.support.language import fill, translated

MARKUP = re.compile(r"(\*\*.+?\*\*|`.+?`)")
SETTING = re.compile(r"`([a-z_.]+(?::[^`]*)?)`")


class Span(NamedTuple):
    text: str
    style: Literal["plain", "strong", "code"] = "plain"


Line = list[Span]


def say(template: str, *values: object) -> Line:
    """Translated. `**strong**` and `code` count in the template alone, and the values are always text."""
    places = itertools.count()
    numbered = re.sub(r"\{(?=[:}])", lambda _: f"{{{next(places)}", translated(template))
    spans = []
    for piece in filter(None, MARKUP.split(numbered)):
        style: Any = "strong" if piece.startswith("**") else "code" if piece.startswith("`") else "plain"
        spans.append(Span(fill(piece if style == "plain" else piece.strip("*`"), *values), style))
    return spans


def with_settings(text: str) -> Line:
    """Advice that is already translated, with its settings as code."""
    return [Span(piece, "code" if at % 2 else "plain") for at, piece in enumerate(SETTING.split(text)) if piece]


def plain(line: Line) -> str:
    return "".join(span.text for span in line)


def headers(template: str, *values: object) -> list[str]:
    return [fill(header, *values) for header in translated(template).split(" | ")]


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    line: Line


class Bullets(NamedTuple):
    lines: list[Line]
    numbered: bool = False


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The columns that hold words. The others hold numbers, and are set flush right.
    worded: Sequence[int] = (0,)


class Figure(NamedTuple):
    """`path` is relative to the document."""

    path: str
    caption: str
    png: bytes


class Folded(NamedTuple):
    """Detail that stays closed until it is asked for."""

    title: str
    blocks: list["Block"]


Block = Heading | Paragraph | Bullets | Table | Figure | Folded


def paragraph(template: str, *values: object) -> Paragraph:
    return Paragraph(say(template, *values))
