"""The language of the summary and the review sheet. The Russian is in ru.po, under its English."""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

CATALOGUE = Path(__file__).with_name("ru.po")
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
