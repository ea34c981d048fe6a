"""Out-of-fold predictions: for each row, what the fit that never saw it said."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.analysis.calibration import cross_calibrate
from dubclf.dataset.rows import Rows
from dubclf.dataset.schema import Answers, Floats, Scores
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.tables import read_table, write_table


@dataclass(frozen=True)
class OutOfFold:
    """Matrices in the order of the prepared rows. Probabilities and labels are calibrated on the other folds."""

    logits: Scores
    probabilities: Scores
    predicted: Answers

    @classmethod
    def from_logits(cls, rows: Rows, logits: Scores) -> "OutOfFold":
        oof = cls(logits, {}, {})
        for column in rows.schema.columns:
            name = column.name
            oof.probabilities[name], oof.predicted[name] = cross_calibrate(
                column, logits[name], rows.targets[name], rows.folds
            )
        return oof


def write_oof(path: Path, rows: Rows, oof: OutOfFold) -> None:
    fields = {"id": rows.ids, "fold": rows.folds}
    for column in rows.schema.columns:
        fields[f"pred.{column.name}"] = pa.array(column.decode(oof.predicted[column.name]))
        fields[f"prob.{column.name}"] = _column(oof.probabilities[column.name])
        fields[f"logit.{column.name}"] = _column(oof.logits[column.name])
    write_table(path, pa.table(fields, metadata={"rows": rows.manifest.digest}))


def read_oof(path: Path, rows: Rows) -> OutOfFold:
    table = read_table(path)
    if table.schema.metadata[b"rows"].decode("ascii") != rows.manifest.digest:
        raise UserError(f"{path} holds no predictions for the prepared rows. {RUN_AGAIN}")
    columns = rows.schema.columns
    return OutOfFold(
        logits={column.name: _matrix(table[f"logit.{column.name}"]) for column in columns},
        probabilities={column.name: _matrix(table[f"prob.{column.name}"]) for column in columns},
        predicted={column.name: column.encode(table[f"pred.{column.name}"].to_pylist()) for column in columns},
    )


def _column(matrix: Floats) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), matrix.shape[1])


def _matrix(column: pa.ChunkedArray) -> Floats:
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1).astype(np.float64)
