"""The prepared rows: all that training knows of the labels file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from dubclf.dataset.schema import Bools, Ints, Schema, Targets
from dubclf.reading.text import Text
from dubclf.support.errors import UserError
from dubclf.support.files import write_bytes, write_json

TEXT_FIELDS = ("text", "text_pair")


class Manifest(BaseModel):
    """`dataset` is the same for all snapshots of one file; `digest` changes with anything in the rows."""

    format_version: int = 1
    dataset: str
    digest: str
    folds: int
    labels: Schema


@dataclass(frozen=True)
class Rows:
    manifest: Manifest
    table: pa.Table

    def __len__(self) -> int:
        return self.table.num_rows

    @property
    def schema(self) -> Schema:
        return self.manifest.labels

    @cached_property
    def ids(self) -> list[str]:
        return self.table["id"].to_pylist()

    @cached_property
    def texts(self) -> list[Text]:
        fields = TEXT_FIELDS[: len(self.schema.text_columns)]
        return list(zip(*(self.table[field].to_pylist() for field in fields), strict=True))

    @cached_property
    def groups(self) -> list[str]:
        return self.table["group"].to_pylist()

    @cached_property
    def folds(self) -> Ints:
        return self.table["fold"].to_numpy()

    @cached_property
    def targets(self) -> Targets:
        columns = self.schema.columns
        return {column.name: column.encode(self.table[f"label.{column.name}"].to_pylist()) for column in columns}

    def trains(self, fold: int) -> Bools:
        """The rows that the fit scored on `fold` may learn from: neither its own nor their twins."""
        twin_in_fold = (self.table["twin_folds"].to_numpy() >> fold) & 1 == 1
        return (self.folds != fold) & ~twin_in_fold


def write_table(path: Path, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    write_bytes(path, buffer.getvalue().to_pybytes())


def read_table(path: Path) -> pa.Table:
    # Python opens the file: Arrow's own paths assume a UTF-8 locale.
    return pq.ParquetFile(pa.BufferReader(path.read_bytes())).read()


def write_rows(folder: Path, rows: Rows) -> None:
    # The manifest rides in the table too, so that a reader never pairs one snapshot's rows with another's classes.
    metadata = {"dubclf": rows.manifest.model_dump_json()}
    write_table(folder / "rows.parquet", rows.table.replace_schema_metadata(metadata))
    write_json(folder / "manifest.json", rows.manifest)


def read_rows(folder: Path) -> Rows:
    path = folder / "rows.parquet"
    if not path.is_file():
        raise UserError(f"There are no prepared rows at {path}. Run `dubclf prepare` first.")
    table = read_table(path)
    return Rows(Manifest.model_validate_json(table.schema.metadata[b"dubclf"]), table)


def matrix_column(matrix: np.ndarray) -> Any:
    return pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), matrix.shape[1])


def column_matrix(column: Any) -> np.ndarray:
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1).astype(np.float64)
