"""An earlier model's out-of-fold answers, to set beside today's. They name rows by hashes, and hold no text."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Answers, Bools, Ints, Label
from dubclf.release.records import Answered
from dubclf.support.files import digest
from dubclf.support.tables import read_table, write_table

# Folds that have been dealt anew leave at most about half of the rows where they were.
LEAST_UNMOVED = 0.9


@dataclass(frozen=True)
class EarlierAnswers:
    """In the order of today's rows. The answers mean something only for the shared ones."""

    shared: Bools
    # By label column.
    labels: dict[str, list[Label]]
    # For each label column, the classes that the model could answer with. It is empty where that is not known.
    classes: dict[str, list[str]]
    has_same_folds: bool


@dataclass(frozen=True)
class Predictions:
    """The table has each row's `id`, `key` and `fold`, and its answer in `pred.<column>` for each label column."""

    about: Answered
    table: pa.Table
    # For each label column, the model's classes. dubclf 0.1 and 0.2 did not store them.
    classes: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, about: Answered, rows: Rows, answers: Answers) -> "Predictions":
        fields = {"id": rows.ids, "key": rows.keys, "fold": rows.folds}
        for column in rows.schema.columns:
            fields[f"pred.{column.name}"] = pa.array(column.decode(answers[column.name]))
        return cls(about, pa.table(fields), {column.name: column.classes for column in rows.schema.columns})

    @classmethod
    def read(cls, path: Path, if_damaged: str) -> "Predictions":
        table = read_table(path, if_damaged)
        metadata = table.schema.metadata
        return cls(Answered.model_validate_json(metadata[b"about"]), table, json.loads(metadata.get(b"classes", "{}")))

    @cached_property
    def name(self) -> str:
        """A digest of all that it holds."""
        return digest(self.about.model_dump_json(), self.table.to_pydict())

    def write(self, path: Path) -> None:
        metadata = {"about": self.about.model_dump_json(), "classes": json.dumps(self.classes)}
        write_table(path, self.table.replace_schema_metadata(metadata))

    def answers_column(self, name: str) -> bool:
        return f"pred.{name}" in self.table.column_names

    def positions_of(self, rows: Rows, relabelled_too: bool) -> Ints:
        """Where each of today's rows lies in the table, or -1. A relabelled row is found only if `relabelled_too`."""
        by_id = self._positions("id")
        by_key = self._positions("key") if relabelled_too else {}
        return np.array(
            [by_id.get(row_id, by_key.get(key, -1)) for row_id, key in zip(rows.ids, rows.keys, strict=True)]
        )

    def for_rows(self, rows: Rows, relabelled_too: bool) -> EarlierAnswers | None:
        """Its answers for today's rows. None if it lacks one of their label columns, or shares no row."""
        positions = self.positions_of(rows, relabelled_too)
        shared = positions >= 0
        if not shared.any() or not all(map(self.answers_column, rows.targets)):
            return None
        table = self.table.take(np.maximum(positions, 0))
        labels = {name: table[f"pred.{name}"].to_pylist() for name in rows.targets}
        unmoved = table["fold"].to_numpy() == rows.folds
        return EarlierAnswers(shared, labels, self.classes, bool(unmoved[shared].mean() >= LEAST_UNMOVED))

    def _positions(self, name: str) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.table[name].to_pylist())}
