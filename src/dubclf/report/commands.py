"""The options of the commands that the summary prints."""

from dubclf.portable.schema import LabelColumn, Schema
from dubclf.portable.text import class_key
from dubclf.support.errors import as_argument


def naming_classes(option: str, classes: list[str], column: LabelColumn, schema: Schema) -> str:
    """Such as `--pair "a" "b"`, with `--column` if another column has these classes too."""
    words = [option, *map(as_argument, classes)]
    keys = set(map(class_key, classes))
    if any(keys <= set(map(class_key, other.classes)) for other in schema.columns if other != column):
        words += ["--column", as_argument(column.name)]
    return " ".join(words)
