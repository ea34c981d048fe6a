"""Blending two models: a weighted sum of their raw scores."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from dubclf.analysis.calibration import log_loss
from dubclf.analysis.oof import OutOfFold, read_oof, write_oof
from dubclf.analysis.score import column_metrics, score
from dubclf.classifiers.folder import describe_model, save_calibration
from dubclf.classifiers.loading import whole_model
from dubclf.dataset.rows import Rows
from dubclf.dataset.schema import Floats, Ints, LabelColumn, Target
from dubclf.release.current import Blend
from dubclf.support.checksums import copy_files
from dubclf.support.files import read_json, write_json
from dubclf.support.layout import Layout

PART_FOLDERS = ("encoder", "linear")


def fit_weights(column: LabelColumn, parts: Floats, truth: Target) -> Floats:
    """`parts` is models by rows by classes."""
    parts, matrix = parts[:, truth.given], truth.matrix[truth.given]
    # The slight penalty keeps the weights finite when the models are never wrong.
    fitted = minimize(
        lambda weights: log_loss(column, np.tensordot(weights, parts, 1), matrix) + 1e-5 * weights @ weights,
        np.full(len(parts), 0.5),
        bounds=[(0, None)] * len(parts),
        tol=1e-6,
    )
    return np.round(fitted.x, 4)


def blend_out_of_fold(column: LabelColumn, parts: Floats, truth: Target, folds: Ints) -> Floats:
    """Each fold is blended with weights that were fitted on the others."""
    weights = {fold: fit_weights(column, parts[:, folds != fold], truth[folds != fold]) for fold in np.unique(folds)}
    return np.einsum("rm,mrc->rc", [weights[fold] for fold in folds], parts).astype(np.float32)


def cross_validate_blend(names: list[str], rows: Rows, layout: Layout) -> Blend:
    members = [read_oof(layout.oof(name), rows).logits for name in names]
    logits, weights = {}, {}
    for column in rows.schema.columns:
        parts, truth = np.stack([member[column.name] for member in members]), rows.targets[column.name]
        logits[column.name] = blend_out_of_fold(column, parts, truth, rows.folds)
        weights[column.name] = fit_weights(column, parts, truth).tolist()
    oof = OutOfFold.from_logits(rows, logits)
    write_oof(layout.blend_oof, rows, oof)
    return Blend(parts=names, score=score(rows.targets, oof.predicted), weights=weights)


def save_blend(blend: Blend, rows: Rows, layout: Layout, folder: Path) -> None:
    for name, part in zip(blend.parts, PART_FOLDERS, strict=True):
        copy_files(whole_model(layout.model(name)), folder / part)
    oof = read_oof(layout.blend_oof, rows)
    describe_model(folder, rows.schema, {"kind": "blend", "parts": PART_FOLDERS, "weights": blend.weights})
    save_calibration(folder, rows, oof.logits)
    labels = column_metrics(rows.targets, oof.predicted)
    metrics = {"cv_score": blend.score, "labels": labels, "folds": rows.manifest.folds}
    shared = {key: read_json(folder / "encoder" / "train_config.json")[key] for key in ("quick", "data", "versions")}
    write_json(folder / "train_config.json", {"name": blend.name, "parts": blend.parts, "metrics": metrics} | shared)
