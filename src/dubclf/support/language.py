"""The language of the summary and the review sheet. The Russian is in ru.po, under its English."""

import gettext
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

CATALOGUE = Path(__file__).with_name("ru.po")
# The context of sentences that are stored in English, and translated only when they are shown.
STORED = "stored"
language = ContextVar("language", default="en")


@contextmanager
def speaking(code: str) -> Iterator[None]:
    token = language.set(code)
    try:
        yield
    finally:
        language.reset(token)


@cache
def russian() -> Any:
    from babel.messages.pofile import read_po

    with CATALOGUE.open("rb") as file:
        return read_po(file, "ru")


class _Filler(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        # In Russian a comma would be read as the decimal point.
        filled = format(value, format_spec)
        return filled.replace(",", "\u00a0") if "," in format_spec and language.get() == "ru" else filled


fill = _Filler().format


def translated(template: str) -> str:
    message = russian().get(template) if language.get() == "ru" else None
    return message.string if message else template


def tr(template: str, *values: object) -> str:
    return fill(translated(template), *values)


def number(value: float) -> str:
    return fill("{:,.0f}", value)


def plural(count: int, one: str, many: str) -> str:
    if language.get() == "ru" and (message := russian().get(one)):
        return fill(message.string[gettext.c2py(russian().plural_expr)(count)], count)
    return fill(one if count == 1 else many, count)


def stored(sentence: str) -> str:
    """Marks an English sentence that a record will hold. Only the report knows which language is wanted."""
    return sentence


def retold(sentence: str) -> str:
    """A stored sentence in the report's language."""
    for message in russian() if language.get() == "ru" else ():
        pattern = re.escape(message.id).replace(r"\{\}", "(.*?)") if message.context == STORED else None
        if found := pattern and re.fullmatch(pattern, sentence, re.DOTALL):
            values = (
                re.sub(r"^\d+(,\d{3})+$", lambda digits: digits[0].replace(",", "\u00a0"), of) for of in found.groups()
            )
            return fill(message.string, *(re.sub(r" and ([\d,]+) more$", r" и ещё \1", value) for value in values))
    return sentence
