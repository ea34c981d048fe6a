"""Nested values as columns that are named by their paths, such as `data.text` or `messages.1.content`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr

MOST_DEPTH = 8
# For one value of a row, and for a whole file.
MOST_PARTS = 200
MOST_NESTED_COLUMNS = 1000


def parts_of(name: str, value: object) -> list[tuple[str, object]]:
    """The path and value of each innermost part. A value that has none, or too many, gives none, and so stays whole."""
    if not _has_parts(value):
        return []
    parts = list(islice(_leaves(name, value, depth=1), MOST_PARTS + 1))
    return parts if len(parts) <= MOST_PARTS else []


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


def _leaves(path: str, value: object, depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list) and _has_parts(value) and depth < MOST_DEPTH:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{path}.{key}", part, depth + 1)
    else:
        yield path, value


def _lists_of_records(prefix: str, wrapper: dict[str, object]) -> Iterator[tuple[str, list[object]]]:
    for key, value in wrapper.items():
        if isinstance(value, dict):
            yield from _lists_of_records(f"{prefix}{key}.", value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + key, value
