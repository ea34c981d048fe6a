"""Labelled rows that are only scored: the user's own test rows, or a file given to `evaluate`."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from dubclf.dataset.aliases import Aliases, todays_name
from dubclf.dataset.columns import pick_columns
from dubclf.dataset.identity import text_key
from dubclf.dataset.labels import NONE_KEY, ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.slips import meant_classes
from dubclf.portable.schema import Label, LabelColumn, Schema, Targets
from dubclf.portable.text import Text, class_key
from dubclf.reading.files import open_table
from dubclf.reading.table import Table
from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr
from dubclf.support.messages import Message, message
from dubclf.support.records import Record
from dubclf.support.spreadsheet import as_typed

SAMPLE_ROWS = 200
# In a small project the sample is this share of the rows instead.
SAMPLE_SHARE = 0.25


def usual_sample_size(rows: int) -> int:
    """How many of so many rows to make test rows of."""
    return min(SAMPLE_ROWS, round(SAMPLE_SHARE * rows))


class Truth(NamedTuple):
    """Right answers, and the classes that the columns of their matrices stand for."""

    schema: Schema
    targets: Targets


class UnsureRows(BaseModel):
    """Test rows that were given a class before it was split, and so accept either half."""

    column: str
    parent: str
    child: str
    rows: list[int]


class ScoredRows(Record):
    """`texts`, `groups` and each list in `labels` have one item for each row."""

    texts: list[Text] = []
    # Empty where the file names none.
    groups: list[str] = []
    labels: dict[str, list[Label]] = {}
    # The rows of the labels file that were set aside as their twins.
    twins: list[Text] = []
    # The labelled rows of the labels file, before any correction, test row or setting took some out.
    rows_in_file: int = 0
    # The texts that a verdict drops, and that the labels file no longer has.
    dropped_and_gone: int = 0
    # By label column.
    aliases: dict[str, Aliases] = {}
    unsure: list[UnsureRows] = []
    # For each label column, its classes as the table spells them.
    written_names: dict[str, set[str]] = Field(default={}, exclude=True)
    # Where each row is in its table.
    lines: list[int] = Field(default=[], exclude=True)
    # About the table that they were read from.
    warnings: list[Message] = Field(default=[], exclude=True)

    @property
    def resampled_by(self) -> list[str]:
        """Each row's cluster for a bootstrap: its group, or failing that its text."""
        return [group or text_key(text) for group, text in zip(self.groups, self.texts, strict=True)]

    def without_labels(self, column: str, emptied: set[int]) -> "ScoredRows":
        """With no label in these rows of the column, and without the rows that then have none at all."""
        left = [None if row in emptied else label for row, label in enumerate(self.labels[column])]
        columns = self.labels | {column: left}
        rows = [row for row in range(len(self.texts)) if any(labels[row] is not None for labels in columns.values())]
        remaining = {
            "texts": [self.texts[row] for row in rows],
            "lines": [self.lines[row] for row in rows],
            "groups": [self.groups[row] for row in rows],
            "labels": {name: [labels[row] for row in rows] for name, labels in columns.items()},
        }
        return self.model_copy(update=remaining)

    def todays_name(self, column: str, name: str) -> str:
        """Of a model's class. These rows need not have every class, so today's are those that an alias leads to."""
        aliases = self.aliases.get(column, {})
        return todays_name(name, aliases, set(map(class_key, aliases.values()))) or name

    def as_scored(self, column: LabelColumn, answers: list[Label]) -> list[Label]:
        """A model's answers in today's names. For an unsure row, the new half of its class is taken for the old."""
        names = [{name: self.todays_name(column.name, name) for name in column.classes}] * len(answers)
        for unsure in self.unsure:
            if unsure.column != column.name:
                continue
            for row in unsure.rows:
                names[row] = {old: unsure.parent if new == unsure.child else new for old, new in names[row].items()}
        return list(map(_renamed, answers, names))

    def under(self, schema: Schema) -> Truth:
        """These rows' labels in a model's classes, for the columns that both have.

        Those have today's names. Classes that the model lacks are added after its own, and count as its errors.
        """
        columns = []
        targets = {}
        for column in schema.columns:
            if column.name not in self.labels:
                continue
            cells = [[label] if isinstance(label, str) else label for label in self.labels[column.name]]
            model_classes = [self.todays_name(column.name, name) for name in column.classes]
            names = _names_in_model(cells, model_classes)
            classes = list(dict.fromkeys([*model_classes, *names.values()]))
            widened = LabelColumn(name=column.name, classes=classes, separator=column.separator)
            renamed = [None if cell is None else [names[class_key(name)] for name in cell] for cell in cells]
            columns.append(widened)
            targets[column.name] = widened.target(renamed)
        return Truth(Schema(text_columns=schema.text_columns, columns=columns), targets)


def _renamed(label: Label, names: dict[str, str]) -> Label:
    if isinstance(label, list):
        return sorted({names[name] for name in label})
    return label and names[label]


def _names_in_model(cells: list[list[str] | None], model_classes: list[str]) -> dict[str, str]:
    """For the key of each class in the cells, the model's name for it, or the cells' own if the model has none."""
    cell_names = {class_key(name): name for cell in cells for name in cell or []}
    model_names = {class_key(name): name for name in model_classes}
    # The model's classes count as the commoner, so that a class in disguise is taken for one of them.
    meant = meant_classes(dict.fromkeys(cell_names, 0) | dict.fromkeys(model_names, 1))
    names = {}
    for key, name in cell_names.items():
        model_key = key if key in model_names else meant.get(key, key)
        names[key] = model_names.get(model_key, name)
    return names


def read_scored_rows(path: Path, settings: DataSettings) -> ScoredRows:
    """The rows of a file that have a text and a label. A file with a broken row is refused.

    It is read as the labels file is, but may lack the group, and all label columns but one.
    """
    lines_without_text = []
    with open_table(path, settings.text, every_sheet=True) as table:
        settings = _for_columns_in(table, settings)
        readers = [ClassReader.for_column(name, settings) for name in settings.labels]
        scored = ScoredRows(labels={name: [] for name in settings.labels})
        for row in pick_columns(table, settings):
            cells = [reader.read(as_typed(cell), row.line) for reader, cell in zip(readers, row.labels, strict=True)]
            text = tuple(map(as_typed, row.text))
            if not any(text):
                if any(cells):
                    lines_without_text.append(row.line)
                continue
            if not any(cells):
                continue
            scored.texts.append(text)
            scored.lines.append(row.line)
            scored.groups.append(as_typed(row.group))
            for reader, spellings in zip(readers, cells, strict=True):
                reader.tally(spellings)
                scored.labels[reader.column].append(_as_label(list(spellings), reader))
    broken = [f"{fault.place}: {fault.reason}" for fault in table.faults if fault.loses_a_row]
    if broken:
        raise UserError(
            tr("{} has broken rows, and a score of the others could mislead. {}.", path, listing(broken, 3))
        )
    scored.aliases = {reader.column: reader.aliases for reader in readers}
    scored.written_names = {reader.column: reader.written_names for reader in readers}
    # A person may leave any label out, and the group of a text of their own.
    scored.warnings = [warning for warning in table.warnings if warning.id != "column_emptied"]
    if lines_without_text:
        scored.warnings.append(message("labels_without_text", path=path.as_posix(), lines=lines_without_text))
    return scored


def _for_columns_in(table: Table, settings: DataSettings) -> DataSettings:
    """The settings without the group and the labels that this table lacks."""
    flags = {label: columns for label, columns in settings.flags.items() if all(map(table.has, columns))}
    labels = [label for label in settings.labels if label in flags or table.has(label)]
    group = settings.group if settings.group and table.has(settings.group) else None
    # With no label column at all, every one stays, and so the error names them.
    return settings.model_copy(update={"labels": labels or settings.labels, "flags": flags, "group": group})


def _as_label(class_keys: list[str], reader: ClassReader) -> Label:
    if not class_keys:
        return None
    names = [reader.name(key) for key in class_keys if key != NONE_KEY]
    return names if reader.separator else names[0]
