"""The final stage: one fit on all rows, calibrated on the out-of-fold predictions."""

import platform
from importlib.metadata import version
from statistics import median_high

from dubclf.analysis.oof import read_oof
from dubclf.classifiers.kinds import save_calibration
from dubclf.fits.job import read_log
from dubclf.fits.plan import Fitter, Plan
from dubclf.fits.store import folder_size
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.files import copy_files, new_folder, write_json
from dubclf.support.records import CvRecord, ModelRecord, read_record

LIBRARIES = ("dubclf", "torch", "transformers", "tokenizers", "scikit-learn", "numpy")


def run_final(plan: Plan, fitter: Fitter) -> None:
    rows, layout, name = plan.rows, plan.layout, plan.source.name
    cv = read_record(CvRecord, layout.cv_record(name))
    if cv is None or (cv.source.rows_digest, cv.source.settings) != (rows.manifest.digest, plan.source.settings):
        raise UserError(f"{name} has no cross-validation for these rows and settings. Run `dubclf repro`.")
    best_epochs = [fit.best_epoch for fit in cv.fits if fit.best_epoch]
    job = plan.final_job(median_high(best_epochs) if best_epochs else None)
    [folder] = fitter([job])
    log, logits = read_log(folder), read_oof(layout.oof(name), rows).logits
    train_config = {
        "name": name,
        "settings": plan.source.settings,
        "checkpoint_identity": plan.checkpoint_identity,
        "epochs_trained": log.best_epoch,
        "quick": plan.source.quick and plan.source.quick.model_dump(),
        "metrics": {"cv_score": cv.score, "labels": cv.metrics, "folds": rows.manifest.folds},
        "data": {"digest": rows.manifest.digest, "rows": len(rows)},
        "device": log.device,
        "versions": {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES},
    }
    with new_folder(layout.model(name)) as draft:
        copy_files(folder / "model", draft)
        save_calibration(draft, rows, logits)
        write_json(draft / "train_config.json", train_config)
    record = ModelRecord(cv=cv, final=log, fit_key=job.key, size_bytes=folder_size(folder / "model"))
    write_json(layout.model_record(name), record)
    note(f"{name}: saved to {layout.model(name)}")
