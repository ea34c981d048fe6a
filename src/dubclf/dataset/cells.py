"""The ways in which a cell holds several labels."""

import ast
import json
import re
from contextlib import suppress

from dubclf.portable.text import clean
from dubclf.reading.table import LIST_SEPARATOR

QUOTED = re.compile(r""" "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' """, re.VERBOSE)
# Python's and JSON's lists, tuples and sets, NumPy's arrays, and Label Studio's choices.
LIST = re.compile(
    r"""(?:array\(|\{\s*["']choices["']\s*:\s*)? \[(?P<items>.*)\] (?:(?:,\s*dtype=.*)?\)|\s*\})?
    | [({] (?P<others>\s*(?:["'].*)?) [)}]""",
    re.VERBOSE | re.DOTALL,
)
BETWEEN_ITEMS = re.compile(r"(?:np\.str_\(|[\s,)])*")
FLAGS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "да", "истина", "+", "x", "х"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "0,0", "false", "no", "нет", "ложь", "-", ""), False)


def list_items(cell: str) -> list[str] | None:
    """None unless the cell is written as a list."""
    if LIST_SEPARATOR in cell:
        return list(filter(None, cell.split(LIST_SEPARATOR)))
    if not (found := LIST.fullmatch(cell)):
        return None
    inside = found["items"] or found["others"] or ""
    if BETWEEN_ITEMS.fullmatch(QUOTED.sub("", inside)):
        return [clean(_unquoted(item)) for item in QUOTED.findall(inside)]
    if found["items"] is None or "[" in inside:
        return None
    # NumPy puts only spaces between numbers.
    return inside.split() if re.fullmatch(r"[\d\s]+", inside) else [item.strip() for item in inside.split(",")]


def likely_separator(cells: list[str]) -> str | None:
    """The sign that joins several labels in these cells, if they are lists or their parts also stand alone."""
    distinct = set(cells)
    if any(items is not None and len(items) > 1 for items in map(list_items, distinct)):
        return "|"
    for sign in "|;,#":
        parts = {part.strip() for cell in distinct if sign in cell for part in cell.split(sign)} - {""}
        if len(parts) > 1 and len(parts & distinct) > len(parts) / 2:
            return sign
    return None


def _unquoted(item: str) -> str:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return str(parse(item))
    return item[1:-1]
