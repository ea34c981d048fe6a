"""The cv stage: a fit for each fold, pooled into out-of-fold predictions."""

import numpy as np

from dubclf.analysis.oof import OutOfFold, write_oof
from dubclf.analysis.score import column_metrics, score
from dubclf.dataset.rows import Rows
from dubclf.dataset.schema import Scores, take
from dubclf.fits.job import read_log, read_scores
from dubclf.fits.plan import Fitter, Plan
from dubclf.support.console import note, warn
from dubclf.support.files import file_digest, write_json
from dubclf.support.records import CvRecord


def pool_folds(rows: Rows, fold_scores: list[Scores]) -> OutOfFold:
    logits = {column: np.zeros(target.shape, dtype=np.float32) for column, target in rows.targets.items()}
    for fold, scores in enumerate(fold_scores):
        for column, matrix in scores.items():
            logits[column][rows.folds == fold] = matrix
    return OutOfFold.from_logits(rows, logits)


def run_cv(plan: Plan, fitter: Fitter) -> None:
    rows, name = plan.rows, plan.source.name
    folders = fitter(plan.fold_jobs())
    oof = pool_folds(rows, [read_scores(folder, rows) for folder in folders])
    write_oof(plan.layout.oof(name), rows, oof)
    in_fold = [rows.folds == fold for fold in range(len(folders))]
    record = CvRecord(
        source=plan.source,
        score=score(rows.targets, oof.predicted),
        metrics=column_metrics(rows.targets, oof.predicted),
        fold_scores=[score(take(rows.targets, chosen), take(oof.predicted, chosen)) for chosen in in_fold],
        fits=[read_log(folder) for folder in folders],
        oof_digest=file_digest(plan.layout.oof(name)),
    )
    write_json(plan.layout.cv_record(name), record)
    if truncated := sum(fit.truncated_rows for fit in record.fits):
        warn(
            f"{name}: {truncated:,} of {len(rows):,} rows ({truncated / len(rows):.1%}) are truncated to "
            f"{plan.source.settings['max_len']} tokens. Raise `max_len` if their ends matter."
        )
    note(f"{name}: CV score {record.score:.3f}", style="bold")
