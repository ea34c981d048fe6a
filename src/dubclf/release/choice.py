"""Which model, or stack of models, this run would put in models/best."""

from dataclasses import dataclass
from pathlib import Path

from dubclf.analysis.oof import OutOfFold, read_oof
from dubclf.analysis.score import column_metrics, score
from dubclf.analysis.scorecard import Scorecard, scorecard
from dubclf.analysis.stacking import Stack, fit_blend, fit_stack
from dubclf.classifiers.folder import describe_model, save_calibration, save_trained_keys
from dubclf.classifiers.loading import STACK, whole_model
from dubclf.dataset.rows import Rows
from dubclf.fits.records import CvRecord, Provenance
from dubclf.fits.run import Run
from dubclf.release.current import best_settings
from dubclf.support.checksums import copy_files, seal
from dubclf.support.files import digest, read_json, write_json
from dubclf.support.messages import Message, message, verbatim

BLEND_FOLDERS = ("encoder", "linear")


@dataclass(frozen=True)
class Contender:
    title: Message
    parts: list[Provenance]
    oof: OutOfFold
    score: float
    stack: Stack | None = None

    @property
    def name(self) -> str:
        return self.title.english


@dataclass(frozen=True)
class Choice:
    # The best score first.
    models: list[Contender]
    # The stack, or without `best.stack` the blend, whether or not it wins.
    joined: Contender | None
    # The single model at the top of the folder. A blend has none.
    root: Contender | None
    winner: Contender

    @property
    def key(self) -> str:
        sources = [*self.winner.parts, *(self.root.parts if self.root else [])]
        return digest(self.winner.name, [source.key for source in sources])


def choose(records: list[CvRecord], run: Run) -> Choice:
    wanted = best_settings(run.params)
    models = [
        Contender(verbatim(cv.source.name), [cv.source], read_oof(run.layout.oof(cv.source.name), run.rows), cv.score)
        for cv in sorted(records, key=lambda cv: (-cv.score, cv.source.name))
    ]
    fine_tuned = [model for model in models if model.parts[0].entry.ENCODER_USE == "fine-tuned"]
    baselines = [model for model in models if model.parts[0].is_baseline]
    root = (models if wanted.baseline else fine_tuned or models)[0]
    joined = None
    if wanted.stack or (fine_tuned and baselines):
        joined = _join(models if wanted.stack else [fine_tuned[0], baselines[0]], run, wanted.stack)
    if joined and (wanted.stack or wanted.blend) and joined.score > root.score:
        return Choice(models, joined, root if wanted.stack else None, joined)
    return Choice(models, joined, root, root)


def joint_title(members: list[str], is_stack: bool) -> Message:
    """What a stack or a blend of these models is called."""
    names = " + ".join(members)
    return message("stack", members=names) if is_stack else verbatim(names)


def _join(models: list[Contender], run: Run, is_stack: bool) -> Contender:
    rows, fit = run.rows, fit_stack if is_stack else fit_blend
    members, sources = (
        {model.name: model.oof.logits for model in models},
        {model.name: model.parts[0] for model in models},
    )
    stack, oof = fit(rows.schema, members, rows.targets), OutOfFold.of_stack(rows, members, fit)
    title = joint_title(stack.members, is_stack)
    return Contender(title, [sources[part] for part in stack.members], oof, score(rows.targets, oof.predicted), stack)


def write_choice(choice: Choice, run: Run, folder: Path) -> None:
    """Into a folder that is about to replace models/best."""
    winner, root, rows, layout = choice.winner, choice.root, run.rows, run.layout
    if root:
        copy_files(whole_model(layout.model(root.name)), folder, layout.best)
    if stack := winner.stack:
        inside = STACK if root else ""
        places = [".." if name == root.name else name for name in stack.members] if root else BLEND_FOLDERS
        for name, place in zip(stack.members, places, strict=True):
            if place != "..":
                copy_files(whole_model(layout.model(name)), folder / inside / place, layout.best / inside / place)
        (folder / inside).mkdir(exist_ok=True)
        config = {"kind": "blend", "parts": places, "weights": stack.weights} | ({"format_version": 2} if root else {})
        describe_model(folder / inside, rows.schema, config)
        save_calibration(folder / inside, winner.oof.with_coverage(rows, stack.calibrations))
        labels = column_metrics(rows.targets, winner.oof.predicted)
        metrics = {"cv_score": winner.score, "labels": labels, "folds": rows.manifest.folds}
        first = read_json(layout.model(stack.members[0]) / "train_config.json")
        own = {"name": winner.name, "parts": stack.members, "metrics": metrics}
        write_json(
            folder / inside / "train_config.json", own | {key: first[key] for key in ("quick", "data", "versions")}
        )
    save_trained_keys(folder, rows.keys)
    seal(folder)


def final_scores(parts: list[CvRecord], rows: Rows, oof: OutOfFold) -> Scorecard:
    """final_<model>.json, for one model or for a stack of several."""
    checkpoints = (cv.source.settings.get("checkpoint") for cv in parts)
    return scorecard(rows.schema, rows.targets, rows.groups, oof) | {
        "checkpoint": next(filter(None, checkpoints), None),
        "truncated_rows": max(sum(fit.truncated_rows for fit in cv.fits) for cv in parts),
        "folds": rows.manifest.folds,
        "quick": parts[0].source.quick is not None,
    }
