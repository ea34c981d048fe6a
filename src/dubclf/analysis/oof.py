"""Out-of-fold predictions: for each row, what the fit that never saw it said."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dubclf.analysis.calibration import cross_calibrate
from dubclf.dataset.rows import Rows, column_matrix, matrix_column, read_table, write_table
from dubclf.dataset.schema import Scores, Targets
from dubclf.support.errors import UserError


@dataclass(frozen=True)
class OutOfFold:
    """Matrices in the order of the prepared rows. Probabilities and labels are calibrated on the other folds."""

    logits: Scores
    probabilities: Scores
    predicted: Targets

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
        fields[f"prob.{column.name}"] = matrix_column(oof.probabilities[column.name])
        fields[f"logit.{column.name}"] = matrix_column(oof.logits[column.name])
    write_table(path, pa.table(fields, metadata={"rows": rows.manifest.digest}))


def read_oof(path: Path, rows: Rows) -> OutOfFold:
    table = read_table(path) if path.is_file() else None
    if table is None or table.schema.metadata[b"rows"].decode("ascii") != rows.manifest.digest:
        raise UserError(f"{path} holds no predictions for the prepared rows. Run `dubclf repro` or `dubclf train`.")
    columns = rows.schema.columns
    return OutOfFold(
        logits={column.name: column_matrix(table[f"logit.{column.name}"]) for column in columns},
        probabilities={column.name: column_matrix(table[f"prob.{column.name}"]) for column in columns},
        predicted={column.name: column.encode(table[f"pred.{column.name}"].to_pylist()) for column in columns},
    )
