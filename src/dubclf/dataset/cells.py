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
    r"""(?:array\(|\{\s*["']choices["']\s*:\s*)? \[(?P<in_brackets>.*)\] (?:(?:,\s*dtype=.*)?\)|\s*\})?
    | [({] (?P<in_others>\s*(?:["'].*)?) [)}]""",
    re.VERBOSE | re.DOTALL,
)
BETWEEN_ITEMS = re.compile(r"(?:np\.str_\(|[\s,)])*")
NUMBERS_AND_SPACES = re.compile(r"[\d\s]+")
# What a column of 0 and 1 may hold, in lower case, and whether that means yes.
FLAGS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "да", "истина", "+", "x", "х"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "0,0", "false", "no", "нет", "ложь", "-", ""), False)


def list_items(cell: str) -> list[str] | None:
    """The items of a cell that is written as a list, such as `['a', 'b']` or `[1 2]`. None for any other cell."""
    if LIST_SEPARATOR in cell:
        return [item for item in cell.split(LIST_SEPARATOR) if item]
    match = LIST.fullmatch(cell)
    if not match:
        return None
    inside = match["in_brackets"] or match["in_others"] or ""
    if BETWEEN_ITEMS.fullmatch(QUOTED.sub("", inside)):
        return [clean(_unquoted(item)) for item in QUOTED.findall(inside)]
    # Items without quotes make a list only in one pair of square brackets.
    if match["in_brackets"] is None or "[" in inside:
        return None
    # NumPy puts only spaces between numbers.
    if NUMBERS_AND_SPACES.fullmatch(inside):
        return inside.split()
    return [item.strip() for item in inside.split(",")]


def likely_separator(cells: list[str]) -> str | None:
    """The sign that joins several labels in these cells, if they are lists or their parts also stand alone."""
    distinct = set(cells)
    lists = [items for items in map(list_items, distinct) if items is not None]
    # A label such as `[спам]` is no list, and `["спам"]` and `[3]` are.
    all_are_lists = len(lists) == len(distinct) and any(
        QUOTED.search(cell) or cell.strip("[]").isdigit() or cell == "[]" for cell in distinct
    )
    if all_are_lists or LIST_SEPARATOR in distinct or any(len(items) > 1 for items in lists):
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
