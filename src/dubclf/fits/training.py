"""The stages that train: a fit for each fold, pooled into out-of-fold predictions, and then one on all rows."""

from pathlib import Path
from statistics import median_high

import numpy as np

from dubclf.analysis.oof import OutOfFold, read_oof, write_oof
from dubclf.analysis.score import column_metrics, score
from dubclf.analysis.stacking import fit_alone
from dubclf.classifiers.folder import save_calibration, save_trained_keys
from dubclf.dataset.rows import Rows
from dubclf.fits.job import Job, Plan, read_log, read_scores
from dubclf.fits.records import CvRecord, ModelRecord
from dubclf.fits.run import Run
from dubclf.fits.store import folder_size
from dubclf.portable.schema import Scores, take
from dubclf.support.checksums import CHECKSUMS, copy_files, file_digest, seal
from dubclf.support.console import note, warn
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.files import files_in, new_folder, write_json
from dubclf.support.language import tr
from dubclf.support.layout import Layout
from dubclf.support.records import read_record

# On fewer rows a baseline is fitted sooner than a second process starts.
LEAST_ROWS_BESIDE = 1000


def pool_folds(rows: Rows, fold_scores: list[Scores]) -> OutOfFold:
    """The folds' held-out scores put back in the order of the rows, and calibrated."""
    logits = {column: np.zeros(target.matrix.shape, dtype=np.float32) for column, target in rows.targets.items()}
    for fold, scores in enumerate(fold_scores):
        for column, matrix in scores.items():
            logits[column][rows.folds == fold] = matrix
    return OutOfFold.from_logits(rows, logits)


def fit_baselines_beside_frozen(run: Run) -> None:
    """Fill the store ahead of the stages. Much of a frozen model's time goes on loading, which leaves cores idle."""
    frozen = [name for name in run.trained if run.entries[name].ENCODER_USE == "frozen"]
    baselines = [name for name in run.trained if _suits_a_second_process(name, run)]
    if frozen and baselines:
        beside = [job for name in baselines for job in _all_jobs(run.plan(name))]
        run.fitter.fit_side_by_side(_all_jobs(run.plan(frozen[0])), beside)


def _suits_a_second_process(name: str, run: Run) -> bool:
    """A cheap model with no encoder needs neither the card nor much memory."""
    entry = run.entries[name]
    may_start_one = run.runtime.engine == "local" and run.runtime.threads != 1
    return may_start_one and entry.ENCODER_USE == "none" and not entry.SLOW and len(run.rows) >= LEAST_ROWS_BESIDE


def _all_jobs(plan: Plan) -> list[Job]:
    """The folds and the final fit of a model that does not stop early."""
    return [*(Job(plan, fold) for fold in range(plan.rows.manifest.folds)), Job(plan)]


def run_cv(run: Run, name: str) -> None:
    """Fit the model once for each fold, and write its out-of-fold predictions and their scores."""
    plan = run.plan(name)
    rows = run.rows
    layout = run.layout
    if _suits_a_second_process(name, run):
        # Counting n-grams keeps only one core busy. The final fit then waits in the store for its stage.
        jobs = _all_jobs(plan)
        half = len(jobs) // 2
        run.fitter.fit_side_by_side(jobs[:half], jobs[half:])
    folders = run.fitter([Job(plan, fold) for fold in range(rows.manifest.folds)])
    record = pool_fits(plan, folders, layout)
    write_json(layout.cv_record(name), record)
    if truncated := sum(fit.truncated_rows for fit in record.fits):
        share = tr("{:,} of {:,} rows ({:.1%})", truncated, len(rows), truncated / len(rows))
        warn(tr("{}: {} are truncated. {}", name, share, plan.entry.advise("truncated")))
    if rows.can_be_scored:
        note(tr("{}: CV score {:.3f}", name, run.aim.score_from(record.metrics)), style="bold")


def pool_fits(plan: Plan, folders: list[Path], layout: Layout) -> CvRecord:
    """Write the out-of-fold predictions of the folds' fits in these folders, and describe them."""
    rows = plan.rows
    name = plan.source.name
    oof = pool_folds(rows, [read_scores(folder, rows) for folder in folders])
    write_oof(layout.oof(name), rows, oof)
    in_fold = [rows.folds == fold for fold in range(len(folders))]
    return CvRecord(
        source=plan.source,
        score=score(rows.targets, oof.predicted),
        metrics=column_metrics(rows.targets, oof.predicted),
        fold_scores=[score(take(rows.targets, chosen), take(oof.predicted, chosen)) for chosen in in_fold],
        fits=[read_log(folder) for folder in folders],
        oof_digest=file_digest(layout.oof(name)),
    )


def run_final(run: Run, name: str) -> None:
    """Fit the model on all rows, and write its folder with the calibration that its folds give."""
    plan = run.plan(name)
    rows = run.rows
    layout = run.layout
    cv = read_record(CvRecord, layout.cv_record(name))
    if cv is None or cv.source.key != plan.source.key:
        raise UserError(tr("{} has no cross-validation for these rows, settings and checkpoint. {}", name, RUN_AGAIN))
    # With all rows in training there are none to stop by, so it stops where the folds did.
    best_epochs = [fit.best_epoch for fit in cv.fits if fit.best_epoch]
    [folder] = run.fitter([Job(plan, last_epoch=median_high(best_epochs) if best_epochs else None)])
    log = read_log(folder)
    oof = read_oof(layout.oof(name), rows)
    calibrations = fit_alone(rows.schema, {name: oof.logits}, rows.targets).calibrations
    train_config = {
        "name": name,
        "settings": plan.source.settings,
        "checkpoint_identity": plan.source.checkpoint_identity,
        "epochs_trained": log.best_epoch,
        "quick": plan.source.quick and plan.source.quick.model_dump(),
        "metrics": {"cv_score": cv.score, "labels": cv.metrics, "folds": rows.manifest.folds},
        "data": {"digest": rows.manifest.digest, "rows": len(rows)},
        "device": log.device,
        "versions": log.versions,
    }
    with new_folder(layout.model(name)) as draft:
        copy_files(files_in(folder / "model") | plan.entry.borrowed_files(), draft, layout.model(name))
        save_calibration(draft, oof.with_coverage(rows, calibrations))
        write_json(draft / "train_config.json", train_config)
        save_trained_keys(draft, rows.text_hashes)
        seal(draft)
    record = ModelRecord(
        cv=cv,
        final=log,
        size_bytes=folder_size(layout.model(name)),
        folder_digest=file_digest(layout.model(name) / CHECKSUMS),
    )
    write_json(layout.model_record(name), record)
    note(tr("{}: saved to {}", name, layout.model(name)))
