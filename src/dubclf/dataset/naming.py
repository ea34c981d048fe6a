"""Finding the label column or the classes that a person has named on the command line."""

from dubclf.portable.schema import LabelColumn
from dubclf.portable.text import class_key
from dubclf.reading.table import name_key
from dubclf.support.errors import UserError, as_argument, listing
from dubclf.support.language import tr


def columns_named(name: str | None, columns: list[LabelColumn]) -> list[LabelColumn]:
    """The one with this name, or with no name all of them."""
    named = [column for column in columns if name is None or name_key(column.name) == name_key(name)]
    if not named:
        raise UserError(
            tr("--column should be one of {}; found {!r}.", listing(column.name for column in columns), name)
        )
    return named


def find_classes(names: list[str], columns: list[LabelColumn]) -> tuple[LabelColumn, list[int]]:
    """The one label column that has all these classes, and their positions in it."""
    matches = []
    for column in columns:
        positions = [_positions_of(name, column.classes) for name in names]
        if all(len(alike) == 1 for alike in positions):
            matches.append((column, [position for [position] in positions]))
    named = listing(map(repr, names))
    if not matches:
        classes = "; ".join(f"{column.name}: {listing(column.classes, 30)}" for column in columns)
        raise UserError(
            tr("The last run did not have {} in any one of these columns. The classes are: {}.", named, classes)
        )
    if len(matches) > 1:
        choices = listing(column.name for column, _ in matches)
        raise UserError(tr("Several label columns have {}. Name one with --column: {}.", named, choices))
    return matches[0]


def _positions_of(name: str, classes: list[str]) -> list[int]:
    """Of the class that is spelt so, or else of those that a printed command would spell so."""
    keys = list(map(class_key, classes))
    if class_key(name) in keys:
        return [keys.index(class_key(name))]
    return [position for position, key in enumerate(keys) if as_argument(key) == as_argument(class_key(name))]
