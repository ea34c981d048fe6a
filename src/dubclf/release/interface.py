"""Whether a program that calls the model in use could call a new one in its place."""

from pathlib import Path

from dubclf.classifiers.folder import trained_keys
from dubclf.dataset.identity import TextHash, is_same_dataset, text_hash
from dubclf.dataset.rows import Rows
from dubclf.dataset.settings import DataSettings
from dubclf.portable.saved import open_saved
from dubclf.portable.schema import Schema
from dubclf.reading.files import parse_table, read_content
from dubclf.release.model import ReleasedModel
from dubclf.support.messages import Message, message


def breaking_changes(in_use: ReleasedModel, rows: Rows, settings: DataSettings) -> tuple[Message, ...]:
    """How a model of these rows would fail the callers of this one. None count if the file is another task's."""
    then = open_saved(in_use.folder).schema
    changes = _differences(then, rows.schema)
    return changes if changes and _file_has_its_texts(in_use, then, rows, settings) else ()


def _differences(then: Schema, now: Schema) -> tuple[Message, ...]:
    changes = []
    if len(now.text_columns) != len(then.text_columns):
        changes.append(message("other_texts", now=now.text_columns, before=then.text_columns))
    lacking = {column.name for column in then.columns} - {column.name for column in now.columns}
    if lacking:
        changes.append(message("lacks_columns", columns=sorted(lacking)))
    return tuple(changes)


def _file_has_its_texts(model: ReleasedModel, schema: Schema, rows: Rows, settings: DataSettings) -> bool:
    if model.release.about.dataset == rows.manifest.dataset:
        return True
    # Other text columns make another data set, so the file is read as the model's own settings would read it.
    hashes = {text_hash((half,)) for text in rows.texts for half in text}
    path = Path(settings.path)
    table = parse_table(path, read_content(path), settings.columns)
    if all(map(table.has, schema.text_columns)):
        positions = table.positions(schema.text_columns)
        hashes.update(text_hash(tuple(row.cells[position].strip() for position in positions)) for row in table.rows)
    return bool(is_same_dataset(list(map(TextHash, trained_keys(model.folder) or ())), hashes))
