"""Out-of-fold predictions: for each row, the answer of a fit that never saw it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.fit_calibration import with_coverage
from dubclf.analysis.stacking import Members, Stack, fit_alone
from dubclf.dataset.rows import Rows
from dubclf.portable.calibration import Calibration, Calibrations, calibrate
from dubclf.portable.schema import Answers, Bools, Floats, Ints, Schema, Scores, Targets, take
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.language import tr
from dubclf.support.tables import read_table, write_table

# `fit_stack`, `fit_blend` or `fit_alone`.
FitStack = Callable[[Schema, Members, Targets, Aim, Sequence[str]], Stack]
Values = TypeVar("Values", Floats, Bools)


@dataclass(frozen=True)
class OutOfFold:
    """Predictions by label column, in the order of the prepared rows.

    `confidences` has one value for each row, and the others are rows by classes. `logits` are the raw scores. The rest
    come from a calibration that was fitted on the other folds.
    """

    logits: Scores
    probabilities: Scores
    predicted: Answers
    confidences: Scores

    @classmethod
    def of_stack(cls, rows: Rows, members: Members, fit: FitStack, aim: Aim = USUAL_AIM) -> "OutOfFold":
        """A stack's predictions under nested cross-validation: each fold is answered by a stack fitted on the others.

        The choice of members, the weights and the calibration are all made again for each fold, without its labels.
        The members are not trained again: their out-of-fold scores are reused, on the same folds.
        """
        by_fold = []
        for fold in np.unique(rows.folds):
            held_out = rows.folds == fold
            groups = list(compress(rows.groups, ~held_out))
            stack = fit(rows.schema, _take_rows(members, ~held_out), take(rows.targets, ~held_out), aim, groups)
            scores = stack.scores(_take_rows(members, held_out))
            by_fold.append(cls.of(scores, stack.calibrations))

        # Where each row lies once the folds are laid end to end.
        places = np.argsort(np.argsort(rows.folds, kind="stable"))
        return cls(
            logits=_join_folds([part.logits for part in by_fold], places),
            probabilities=_join_folds([part.probabilities for part in by_fold], places),
            predicted=_join_folds([part.predicted for part in by_fold], places),
            confidences=_join_folds([part.confidences for part in by_fold], places),
        )

    @classmethod
    def of(cls, scores: Scores, calibrations: Calibrations) -> "OutOfFold":
        """The predictions that ready calibrations give, for any rows that neither they nor the model have seen."""
        calibrated = calibrate(calibrations, scores)
        return cls(scores, calibrated.probabilities, calibrated.answers, calibrated.confidences)

    @classmethod
    def from_logits(cls, rows: Rows, logits: Scores) -> "OutOfFold":
        """A single model's predictions from its out-of-fold raw scores, with each fold calibrated on the others."""
        return cls.of_stack(rows, {"": logits}, fit_alone)

    def with_coverage(self, rows: Rows, calibrations: Calibrations) -> Calibrations:
        """Copies of `calibrations` that hold the accuracy of these predictions at each level of confidence."""
        measured = {}
        for column in rows.schema.columns:
            target = rows.targets[column.name]
            correct = target.right(self.predicted[column.name])
            confidences = self.confidences[column.name][target.given]
            groups = [rows.groups[row] for row in np.flatnonzero(target.given)]
            measured[column.name] = with_coverage(calibrations[column.name], confidences, correct[target.given], groups)
        return measured


def _take_rows(members: Members, mask: Bools) -> Members:
    return {name: take(scores, mask) for name, scores in members.items()}


def _join_folds(by_fold: list[dict[str, Values]], places: Ints) -> dict[str, Values]:
    """For each label column, the folds' arrays as one, in the order of the prepared rows."""
    return {column: np.concatenate([part[column] for part in by_fold])[places] for column in by_fold[0]}


def write_oof(path: Path, rows: Rows, oof: OutOfFold) -> None:
    """Write the predictions as a Parquet table, marked with the digest of the rows that they answer."""
    fields = {"id": rows.ids, "fold": rows.folds}
    for column in rows.schema.columns:
        fields[f"pred.{column.name}"] = pa.array(column.decode(oof.predicted[column.name]))
        fields[f"prob.{column.name}"] = as_lists(oof.probabilities[column.name])
        fields[f"logit.{column.name}"] = as_lists(oof.logits[column.name])
        fields[f"confidence.{column.name}"] = oof.confidences[column.name]
    write_table(path, pa.table(fields, metadata={"rows": rows.manifest.digest}))


def read_oof(path: Path, rows: Rows) -> OutOfFold:
    """The predictions that `write_oof` stored. It is a `UserError` if they answer other rows than these."""
    table = read_table(path)
    if table.schema.metadata[b"rows"].decode("ascii") != rows.manifest.digest:
        raise UserError(tr("{} holds no predictions for the prepared rows. {}", path, RUN_AGAIN))
    oof = OutOfFold(logits={}, probabilities={}, predicted={}, confidences={})
    for column in rows.schema.columns:
        name = column.name
        oof.logits[name] = as_matrix(table[f"logit.{name}"])
        oof.probabilities[name] = as_matrix(table[f"prob.{name}"])
        oof.predicted[name] = column.encode(table[f"pred.{name}"].to_pylist())
        if f"confidence.{name}" in table.column_names:
            oof.confidences[name] = table[f"confidence.{name}"].to_numpy()
        else:
            # Format 1 stored no confidences.
            oof.confidences[name] = Calibration.plain(column).confidences(oof.probabilities[name], oof.predicted[name])
    return oof


def as_lists(matrix: Floats) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), matrix.shape[1])


def as_matrix(lists: pa.ChunkedArray) -> Floats:
    return lists.combine_chunks().flatten().to_numpy().reshape(len(lists), -1).astype(np.float64)
