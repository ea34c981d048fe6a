"""Out-of-fold predictions: for each row, what the fit that never saw it said."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dubclf.analysis.fit_calibration import coverage_curve
from dubclf.analysis.stacking import Members, Stack, fit_alone
from dubclf.dataset.rows import Rows
from dubclf.portable.calibration import Calibration, Calibrations, calibrate
from dubclf.portable.schema import Answers, Floats, Schema, Scores, Targets, take
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.tables import read_table, write_table


@dataclass(frozen=True)
class OutOfFold:
    """Matrices in the order of the prepared rows. Probabilities and labels are calibrated on the other folds."""

    logits: Scores
    probabilities: Scores
    predicted: Answers
    confidences: Scores

    @classmethod
    def of_stack(cls, rows: Rows, members: Members, fit: Callable[[Schema, Members, Targets], Stack]) -> "OutOfFold":
        """Each fold is answered by a stack that `fit` made from the other folds alone."""
        parts = []
        for held_out in (rows.folds == fold for fold in np.unique(rows.folds)):
            others, own = ({name: take(of, part) for name, of in members.items()} for part in (~held_out, held_out))
            stack = fit(rows.schema, others, take(rows.targets, ~held_out))
            parts.append(astuple(cls.of(stack.scores(own), stack.calibrations)))
        order = np.argsort(np.argsort(rows.folds, kind="stable"))
        by_field: Any = zip(*parts, strict=True)
        return cls(
            *({name: np.concatenate([of[name] for of in folds])[order] for name in rows.targets} for folds in by_field)
        )

    @classmethod
    def of(cls, scores: Scores, calibrations: Calibrations) -> "OutOfFold":
        """For any rows that the model has not seen."""
        return cls(scores, *calibrate(calibrations, scores))

    @classmethod
    def from_logits(cls, rows: Rows, logits: Scores) -> "OutOfFold":
        return cls.of_stack(rows, {"": logits}, fit_alone)

    def with_coverage(self, rows: Rows, calibrations: Calibrations) -> Calibrations:
        """The accuracy at each confidence is taken from these answers, which no calibration had seen."""
        measured = {}
        for column in rows.schema.columns:
            truth = rows.targets[column.name]
            curve = coverage_curve(
                self.confidences[column.name][truth.given], truth.right(self.predicted[column.name])[truth.given]
            )
            found = {"coverage": curve, "rows": int(truth.given.sum())}
            measured[column.name] = calibrations[column.name].model_copy(update=found)
        return measured


def write_oof(path: Path, rows: Rows, oof: OutOfFold) -> None:
    fields = {"id": rows.ids, "fold": rows.folds}
    for column in rows.schema.columns:
        fields[f"pred.{column.name}"] = pa.array(column.decode(oof.predicted[column.name]))
        fields[f"prob.{column.name}"] = _column(oof.probabilities[column.name])
        fields[f"logit.{column.name}"] = _column(oof.logits[column.name])
        fields[f"confidence.{column.name}"] = oof.confidences[column.name]
    write_table(path, pa.table(fields, metadata={"rows": rows.manifest.digest}))


def read_oof(path: Path, rows: Rows) -> OutOfFold:
    table = read_table(path)
    if table.schema.metadata[b"rows"].decode("ascii") != rows.manifest.digest:
        raise UserError(f"{path} holds no predictions for the prepared rows. {RUN_AGAIN}")
    oof = OutOfFold({}, {}, {}, {})
    for column in rows.schema.columns:
        name = column.name
        oof.logits[name], oof.probabilities[name] = _matrix(table[f"logit.{name}"]), _matrix(table[f"prob.{name}"])
        oof.predicted[name] = column.encode(table[f"pred.{name}"].to_pylist())
        oof.confidences[name] = (
            table[f"confidence.{name}"].to_numpy()
            if f"confidence.{name}" in table.column_names  # format 1 lacks it
            else Calibration.plain(column).confidences(oof.probabilities[name], oof.predicted[name])
        )
    return oof


def _column(matrix: Floats) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), matrix.shape[1])


def _matrix(column: pa.ChunkedArray) -> Floats:
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1).astype(np.float64)
