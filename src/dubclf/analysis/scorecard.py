"""The scores of some answers, in the form of final_<model>.json."""

from collections.abc import Sequence
from typing import Any

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.intervals import Estimate, Resampling
from dubclf.analysis.oof import OutOfFold
from dubclf.analysis.reliability import reliability
from dubclf.portable.schema import Schema, Targets

Scorecard = dict[str, Any]


def scorecard(schema: Schema, truth: Targets, groups: Sequence[str], oof: OutOfFold, aim: Aim = USUAL_AIM) -> Scorecard:
    """`score`, its `aim`, `rows`, and under `labels` each column's `accuracy`, `macro_f1` and `calibration_error`.

    The score, accuracy and macro-F1 each have half their 95% interval beside them, as in `score_margin`.
    """
    measures = Resampling(groups, aim=aim).measure(truth, oof.predicted)
    labels = {}
    for column in schema.columns:
        if column.name in measures.accuracy:
            labels[column.name] = {
                **_with_margin("accuracy", measures.accuracy[column.name]),
                **_with_margin("macro_f1", measures.macro_f1[column.name]),
                "calibration_error": reliability(column, truth[column.name], oof).error,
            }
    return {**_with_margin("score", measures.score), "aim": aim.measure, "labels": labels, "rows": len(groups)}


def _with_margin(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_margin": estimate.margin}


def is_scored(scores: Scorecard) -> bool:
    """False where too few rows could be answered out of fold for its figures to mean anything."""
    return bool(scores.get("is_scored", True))


def as_published(scores: Scorecard) -> Scorecard:
    """With null for figures that mean nothing."""
    if is_scored(scores):
        return scores
    labels = {name: dict.fromkeys(figures) for name, figures in scores["labels"].items()}
    return scores | {"score": None, "score_margin": None, "labels": labels}
