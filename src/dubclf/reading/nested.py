"""Nested values as columns that are named by their paths, such as `data.text` or `messages.1.content`."""

import re
from collections.abc import Iterator
from pathlib import Path

from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr

MOST_DEPTH = 8
# For an object's own keys, and for all that is in a list of over a few items, such as tokens.
MOST_PARTS = 200
FEW_ITEMS = 10
MOST_NESTED_COLUMNS = 1000
PLACE_IN_LIST = re.compile(r"\.\d+(?=\.|$)")


def parts_of(name: str, value: object) -> list[tuple[str, object]]:
    """The path and value of each innermost part. A value that has none, or too many, stays whole."""
    return [(path, part) for path, part in _leaves(name, value, depth=1) if path != name]


def are_items_of_one_list(one: str, other: str) -> bool:
    """Whether two columns' paths differ only in the place in a list."""
    return PLACE_IN_LIST.sub("", one) == PLACE_IN_LIST.sub("", other)


def records_in(path: Path, wrapper: dict[str, object]) -> list[object] | None:
    """The only list of records in an object that is a whole file. None if it has none, and several are refused."""
    lists = dict(_lists_of_records("", wrapper))
    if len(lists) > 1:
        raise UserError(tr("{} has several lists of records: {}. Save the one to use as a file.", path, listing(lists)))
    return next(iter(lists.values()), None)


def _has_parts(value: object) -> bool:
    """A list of plain values, such as labels or an embedding, is one value."""
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict)


def _leaves(path: str, value: object, depth: int) -> list[tuple[str, object]]:
    if not (isinstance(value, dict | list) and _has_parts(value) and depth < MOST_DEPTH and len(value) <= MOST_PARTS):
        return [(path, value)]
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    leaves = [leaf for key, part in parts for leaf in _leaves(f"{path}.{key}", part, depth + 1)]
    is_long_list = isinstance(value, list) and len(value) > FEW_ITEMS and len(leaves) > MOST_PARTS
    return [(path, value)] if is_long_list else leaves


def _lists_of_records(prefix: str, wrapper: dict[str, object]) -> Iterator[tuple[str, list[object]]]:
    for key, value in wrapper.items():
        if isinstance(value, dict):
            yield from _lists_of_records(f"{prefix}{key}.", value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + key, value
