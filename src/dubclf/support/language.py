"""The language of the summary, the review and the commands. The Russian is in ru.po, under its English."""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from dubclf.portable.errors import Sentence

CATALOGUE = Path(__file__).with_name("ru.po")
language = ContextVar("language", default="en")


@contextmanager
def speaking(code: str) -> Iterator[None]:
    """Make "en" or "ru" the current language for a while."""
    token = language.set(code)
    try:
        yield
    finally:
        language.reset(token)


@cache
def russian() -> Any:
    """Babel's catalogue of ru.po."""
    from babel.messages.pofile import read_po

    with CATALOGUE.open("rb") as file:
        return read_po(file, "ru")


class _LocalFormatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        filled = format(value, format_spec)
        if "," in format_spec and language.get() == "ru":
            # In Russian a comma would be read as the decimal point.
            return filled.replace(",", "\u00a0")
        return filled


# `str.format`, with thousands set apart as the current language does.
fill = _LocalFormatter().format


def translated(template: str) -> str:
    """The English template in the current language, or as it is if the catalogue lacks it."""
    message = russian().get(template) if language.get() == "ru" else None
    return message.string if message else template


def tr(template: str, *values: object) -> str:
    """The English template, translated and then filled in."""
    return fill(translated(template), *values)


def localised(text: object) -> str:
    """What `portable` has said, in the current language. Any other text is already in it."""
    return tr(text.template, *text.values) if isinstance(text, Sentence) else str(text)


class Phrase:
    """A template and its values for a constant to hold. It is translated each time that it is shown."""

    def __init__(self, template: str, *values: object) -> None:
        self.template = template
        self.values = values

    def __str__(self) -> str:
        return fill(translated(self.template), *self.values)


def number(value: float) -> str:
    """The value as a whole number, such as "1,200"."""
    return fill("{:,.0f}", value)


def plural(count: int, one: str, many: str) -> str:
    """The count in the right form of its template, such as "{:,} rows". Russian has three forms."""
    message = russian().get(one) if language.get() == "ru" else None
    if message:
        form = gettext.c2py(russian().plural_expr)(count)
        return fill(message.string[form], count)
    return fill(one if count == 1 else many, count)
