"""One document, which is then written as Markdown and as HTML. A plain string in it is always just text."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

MARKUP = re.compile(r"(\*\*.+?\*\*|`.+?`)")


class Span(NamedTuple):
    text: str
    style: Literal["plain", "strong", "code"] = "plain"


Line = list[Span]


def say(template: str, *values: object) -> Line:
    """`**strong**` and `code` count in the template alone. The values fill its `{}` in order, as text."""
    spans, remaining = [], list(values)
    for piece in filter(None, MARKUP.split(template)):
        used = piece.count("{")
        filling, remaining = remaining[:used], remaining[used:]
        if piece.startswith("**"):
            spans.append(Span(piece[2:-2].format(*filling), "strong"))
        elif piece.startswith("`"):
            spans.append(Span(piece[1:-1].format(*filling), "code"))
        else:
            spans.append(Span(piece.format(*filling)))
    return spans


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    line: Line


class Bullets(NamedTuple):
    lines: list[Line]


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
