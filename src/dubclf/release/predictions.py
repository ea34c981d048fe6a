"""An earlier model's out-of-fold answers, to set beside today's. They name rows by hashes, and hold no text."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Answers, Bools, Ints
from dubclf.release.records import Answered
from dubclf.support.files import digest
from dubclf.support.tables import read_table, write_table


@dataclass(frozen=True)
class EarlierAnswers:
    """In the order of today's rows. The answers and folds mean something only for the shared ones."""

    shared: Bools
    # For each label column, rows by today's classes.
    answers: Answers
    folds: Ints


@dataclass(frozen=True)
class Predictions:
    """The table has each row's `id`, `key` and `fold`, and its answer in `pred.<column>` for each label column."""

    about: Answered
    table: pa.Table

    @classmethod
    def of(cls, about: Answered, rows: Rows, answers: Answers) -> "Predictions":
        fields = {"id": rows.ids, "key": rows.keys, "fold": rows.folds}
        for column in rows.schema.columns:
            fields[f"pred.{column.name}"] = pa.array(column.decode(answers[column.name]))
        return cls(about, pa.table(fields))

    @classmethod
    def read(cls, path: Path, if_damaged: str) -> "Predictions":
        table = read_table(path, if_damaged)
        return cls(Answered.model_validate_json(table.schema.metadata[b"about"]), table)

    @cached_property
    def name(self) -> str:
        """A digest of all that it holds."""
        return digest(self.about.model_dump_json(), self.table.to_pydict())

    def write(self, path: Path) -> None:
        write_table(path, self.table.replace_schema_metadata({"about": self.about.model_dump_json()}))

    def for_rows(self, rows: Rows, relabelled_too: bool) -> EarlierAnswers:
        """Its answers for today's rows. One whose label has changed since is shared only if `relabelled_too`."""
        if any(f"pred.{name}" not in self.table.column_names for name in rows.targets):
            return EarlierAnswers(np.zeros(len(rows), dtype=bool), {}, rows.folds)
        by_id = self._positions("id")
        by_key = self._positions("key") if relabelled_too else {}
        positions = np.array(
            [by_id.get(row_id, by_key.get(key, -1)) for row_id, key in zip(rows.ids, rows.keys, strict=True)]
        )
        table = self.table.take(np.maximum(positions, 0))
        answers = {
            column.name: column.encode_loosely(table[f"pred.{column.name}"].to_pylist())
            for column in rows.schema.columns
        }
        return EarlierAnswers(positions >= 0, answers, table["fold"].to_numpy())

    def _positions(self, field: str) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.table[field].to_pylist())}
