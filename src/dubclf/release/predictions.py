"""An earlier model's out-of-fold answers, to set beside today's. They name rows by hashes, and hold no text."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Answers, Bools, Ints
from dubclf.release.choice import Contender
from dubclf.release.records import Answered
from dubclf.support.tables import read_table, write_table


@dataclass(frozen=True)
class Predictions:
    about: Answered
    table: pa.Table

    @classmethod
    def of(cls, model: Contender, rows: Rows, date: datetime.date) -> "Predictions":
        snapshot = rows.manifest.model_dump(include={"dataset", "digest"})
        settings = [part.settings for part in model.parts]
        said = {f"pred.{of.name}": pa.array(of.decode(model.oof.predicted[of.name])) for of in rows.schema.columns}
        about = Answered(name=model.name, title=model.title, settings=settings, date=date, rows=len(rows), **snapshot)
        return cls(about, pa.table({"id": rows.ids, "key": rows.keys, "fold": rows.folds, **said}))

    @classmethod
    def read(cls, path: Path) -> "Predictions":
        table = read_table(path, "Restore it with `dvc checkout`, or delete it to do without.")
        return cls(Answered.model_validate_json(table.schema.metadata[b"about"]), table)

    def write(self, path: Path) -> None:
        write_table(path, self.table.replace_schema_metadata({"about": self.about.model_dump_json()}))

    def for_rows(self, rows: Rows, relabelled_too: bool) -> tuple[Bools, Answers, Ints]:
        """Which of these rows it answered, and for those its answers in today's classes and its folds."""
        fields = ["key", "id"] if relabelled_too else ["id"]
        position = {value: at for field in fields for at, value in enumerate(self.table[field].to_pylist())}
        at = np.array(
            [position.get(row_id, position.get(key, -1)) for row_id, key in zip(rows.ids, rows.keys, strict=True)]
        )
        if any(f"pred.{name}" not in self.table.column_names for name in rows.targets):
            return np.zeros(len(rows), dtype=bool), {}, rows.folds
        table = self.table.take(np.maximum(at, 0))
        answers = {of.name: of.encode_loosely(table[f"pred.{of.name}"].to_pylist()) for of in rows.schema.columns}
        return at >= 0, answers, table["fold"].to_numpy()
