"""A model's answers for rows that it had not learned from. They name rows by hashes, and hold no text."""

import json
import operator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.analysis.oof import OutOfFold, as_lists
from dubclf.dataset.identity import TextHash
from dubclf.dataset.origins import Origins
from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Bools, Ints, Label, Schema, Scores
from dubclf.release.records import Answered
from dubclf.support.files import digest
from dubclf.support.language import Phrase
from dubclf.support.tables import read_table, write_table

# New folds or groups leave at most about half of the rows where they were.
LEAST_UNMOVED = 0.9


@dataclass(frozen=True)
class EarlierAnswers:
    """In the order of today's rows. The answers mean something only for the shared ones."""

    shared: Bools
    # For each label column that both have.
    labels: dict[str, list[Label]]
    # For each label column, the classes that the model could answer with. It is empty where that is not known.
    classes: dict[str, list[str]]
    has_same_folds: bool


@dataclass(frozen=True)
class StoredAnswers:
    """The table has each row's `id`, `key`, `fold` and hashed `group`.

    For each label column it has the answer in `pred.NAME`, its `confidence.NAME`, and the collector's `label.NAME`. An
    exam's table has `prob.NAME` too, and `rewording` for the rows that reword one that the model had learned.
    dubclf 0.1 and 0.2 stored no groups, confidences or labels.
    """

    about: Answered
    table: pa.Table
    # For each label column, the model's classes. dubclf 0.1 and 0.2 did not store them.
    classes: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, about: Answered, schema: Schema, oof: OutOfFold, origins: Origins, chosen: Ints) -> "StoredAnswers":
        """`oof` has the answers of a model with this schema for the `chosen` rows."""
        fields = _facts_about(origins, chosen)
        columns = [column for column in schema.columns if column.name in origins.rows.targets]
        for column in columns:
            fields[f"pred.{column.name}"] = pa.array(column.decode(oof.predicted[column.name]))
            fields[f"confidence.{column.name}"] = pa.array(oof.confidences[column.name].round(4))
        return cls(about, pa.table(fields), {column.name: column.classes for column in columns})

    def with_probabilities(self, probabilities: Scores) -> "StoredAnswers":
        table = self.table
        for name in self.classes:
            table = table.append_column(f"prob.{name}", as_lists(probabilities[name]))
        return replace(self, table=table)

    def with_rewordings(self, rewordings: Bools) -> "StoredAnswers":
        return replace(self, table=self.table.append_column("rewording", pa.array(rewordings)))

    def completed(self, origins: Origins) -> "StoredAnswers":
        """An earlier release's table, for the rows that are still there, with what it lacks taken from today's."""
        if "group" in self.table.column_names:
            return self
        positions = self.positions_of(origins.rows, relabelled_too=True)
        shared = np.flatnonzero(positions >= 0)
        fields = _facts_about(origins, shared)
        for name in filter(self.answers_column, origins.rows.targets):
            answers = self.table[f"pred.{name}"].take(positions[shared])
            fields[f"pred.{name}"] = answers
            # As if it had been exactly as confident as it was right.
            is_right = map(operator.eq, answers.to_pylist(), fields[f"label.{name}"].to_pylist())
            fields[f"confidence.{name}"] = pa.array(map(float, is_right), pa.float64())
        return replace(self, table=pa.table(fields))

    def without(self, keys: set[TextHash]) -> "StoredAnswers":
        return replace(self, table=self.table.filter([key not in keys for key in self.table["key"].to_pylist()]))

    @classmethod
    def read(cls, path: Path, if_damaged: str | Phrase) -> "StoredAnswers":
        table = read_table(path, if_damaged)
        metadata = table.schema.metadata
        return cls(Answered.model_validate_json(metadata[b"about"]), table, json.loads(metadata.get(b"classes", "{}")))

    @cached_property
    def name(self) -> str:
        """A digest of all that it holds, but for the bulky probabilities."""
        fields = [name for name in self.table.column_names if not name.startswith("prob.")]
        return digest(self.about.model_dump_json(), self.table.select(fields).to_pydict())

    def write(self, path: Path) -> None:
        metadata = {"about": self.about.model_dump_json(), "classes": json.dumps(self.classes)}
        write_table(path, self.table.replace_schema_metadata(metadata))

    @property
    def columns(self) -> set[str]:
        return {name.removeprefix("pred.") for name in self.table.column_names if name.startswith("pred.")}

    def answers_column(self, name: str) -> bool:
        return f"pred.{name}" in self.table.column_names

    def positions_of(self, rows: Rows, relabelled_too: bool) -> Ints:
        """Where each of today's rows lies in the table, or -1. A relabelled row is found only if `relabelled_too`."""
        by_id = self._positions("id")
        by_key = self._positions("key") if relabelled_too else {}
        return np.array(
            [by_id.get(row_id, by_key.get(key, -1)) for row_id, key in zip(rows.ids, rows.text_hashes, strict=True)]
        )

    def for_rows(self, rows: Rows, relabelled_too: bool) -> EarlierAnswers | None:
        """Its answers for today's rows. None if it shares no label column or no row with them."""
        positions = self.positions_of(rows, relabelled_too)
        shared = positions >= 0
        columns = list(filter(self.answers_column, rows.targets))
        if not (shared.any() and columns):
            return None
        table = self.table.take(np.maximum(positions, 0))
        labels = {name: table[f"pred.{name}"].to_pylist() for name in columns}
        unmoved = table["fold"].to_numpy() == rows.folds
        has_same_folds = self.has_same_rule(rows) and bool(unmoved[shared].mean() >= LEAST_UNMOVED)
        return EarlierAnswers(shared, labels, self.classes, has_same_folds)

    def has_same_rule(self, rows: Rows) -> bool:
        """Whether rewordings were treated as they are today."""
        return self.about.rewordings == rows.manifest.rewordings

    def has_same_groups(self, rows: Rows) -> bool:
        """Whether the rows that it shares with today's are still in the groups that they were in."""
        then = set(zip(self.table["key"].to_pylist(), self.table["group"].to_pylist(), strict=True))
        now = set(zip(rows.text_hashes, map(digest, rows.groups), strict=True))
        shared = {key for key, _ in then} & set(rows.text_hashes)
        unmoved = {key for key, _ in then & now}
        return self.has_same_rule(rows) and len(unmoved) >= LEAST_UNMOVED * len(shared)

    def _positions(self, name: str) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.table[name].to_pylist())}


def _facts_about(origins: Origins, chosen: Ints) -> dict[str, pa.Array]:
    """The fields that do not depend on the model."""
    rows = origins.rows
    fields = {"id": rows.ids, "key": rows.text_hashes, "fold": rows.folds, "group": list(map(digest, rows.groups))}
    for name in rows.targets:
        fields[f"label.{name}"] = origins.collected_labels(name)
    return {name: pa.array(values).take(chosen) for name, values in fields.items()}
