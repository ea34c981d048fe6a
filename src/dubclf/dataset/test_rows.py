"""Labelled rows that are only scored: the user's own test rows, or a file given to `evaluate`."""

from pathlib import Path

from dubclf.dataset.columns import pick_columns
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.slips import meant_classes
from dubclf.portable.schema import Label, LabelColumn, Schema, Targets
from dubclf.portable.text import Text, class_key, text_key
from dubclf.reading.files import open_table
from dubclf.reading.table import CUT_SHORT, name_key
from dubclf.support.errors import UserError, listing
from dubclf.support.records import Record
from dubclf.support.spreadsheet import as_typed


class ScoredRows(Record):
    texts: list[Text] = []
    # Empty where the file names none.
    groups: list[str] = []
    labels: dict[str, list[Label]] = {}
    # The rows of the labels file that were set aside as their twins.
    twins: list[Text] = []
    # The labelled rows of the labels file, before any correction, test row or setting took some out.
    rows_in_file: int = 0

    @property
    def resampled_by(self) -> list[str]:
        return [group or text_key(text) for group, text in zip(self.groups, self.texts, strict=True)]

    def under(self, schema: Schema) -> tuple[Schema, Targets]:
        """In a model's classes. Those that it lacks are added, and count as its errors."""
        columns, targets = [], {}
        for column in (column for column in schema.columns if column.name in self.labels):
            cells = [[cell] if isinstance(cell, str) else cell for cell in self.labels[column.name]]
            theirs = {class_key(name): name for cell in cells for name in cell or []}
            ours = {class_key(name): name for name in column.classes}
            meant = meant_classes(dict.fromkeys(theirs, 0) | dict.fromkeys(ours, 1))
            names = {key: ours.get(key) or ours.get(meant.get(key, key), name) for key, name in theirs.items()}
            classes = list(dict.fromkeys([*column.classes, *names.values()]))
            columns.append(wider := LabelColumn(name=column.name, classes=classes, separator=column.separator))
            targets[column.name] = wider.target([cell and [names[class_key(name)] for name in cell] for cell in cells])
        return Schema(text_columns=schema.text_columns, columns=columns), targets


def read_scored_rows(path: Path, settings: DataSettings) -> ScoredRows:
    """The file may lack the group, and all label columns but one."""
    with open_table(path, settings.text) as table:
        present = set(map(name_key, table.header))
        flags = {name: parts for name, parts in settings.flags.items() if present >= set(map(name_key, parts))}
        labels = [name for name in settings.labels if name in flags or name_key(name) in present] or settings.labels
        group = settings.group if name_key(settings.group or "") in present else None
        readers = [ClassReader(name, settings.separator(name), settings.aliases.get(name, {})) for name in labels]
        found = ScoredRows(labels={name: [] for name in labels})
        for row in pick_columns(table, settings.model_copy(update={"labels": labels, "flags": flags, "group": group})):
            cells = [reader.read(as_typed(cell), row.line) for reader, cell in zip(readers, row.labels, strict=True)]
            if not (any(row.text) and any(cells)):
                continue
            found.texts.append(tuple(map(as_typed, row.text)))
            found.groups.append(as_typed(row.group))
            for reader, cell in zip(readers, cells, strict=True):
                reader.tally(cell)
                names = [reader.name(key) for key in cell if key]
                found.labels[reader.column].append((names if reader.separator else names[0]) if cell else None)
    if broken := [
        f"{fault.place}: {fault.reason}" for fault in table.faults if fault.is_broken or fault.reason == CUT_SHORT
    ]:
        raise UserError(f"{path} has broken rows, and a score of the others could mislead. {listing(broken, 3)}.")
    return found
