"""Which model, or stack of models, this run would put in models/best."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dubclf.analysis import stacking
from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.oof import OutOfFold, read_oof
from dubclf.analysis.score import column_metrics, score
from dubclf.analysis.scorecard import Scorecard, scorecard
from dubclf.analysis.stacking import Stack
from dubclf.classifiers.folder import describe_model, save_calibration, save_trained_keys
from dubclf.classifiers.loading import STACK, whole_model
from dubclf.dataset.rows import Rows
from dubclf.fits.records import CvRecord, Provenance
from dubclf.fits.run import Run
from dubclf.fits.stack import Method, fitted_stack
from dubclf.release.current import BestSettings, Ranking, best_settings, find_record, is_whole
from dubclf.support.checksums import copy_files, seal
from dubclf.support.files import digest, read_json, write_json
from dubclf.support.messages import Message, message, verbatim

BLEND_FOLDERS = ("encoder", "linear")
# Where cross-validation cannot choose: the kinds of model, by how well they learn a class from a row or two.
FOR_FEW_ROWS = ("frozen", "none", "fine-tuned")


@dataclass(frozen=True)
class Contender:
    """A single model, or a stack of several."""

    members: list[CvRecord]
    oof: OutOfFold
    score: float
    stack: Stack | None = None
    method: Method | None = None

    @property
    def name(self) -> str:
        return joint_name([source.name for source in self.sources], self.method == "stack")

    @property
    def title(self) -> Message:
        return joint_title([source.name for source in self.sources], self.method == "stack")

    @property
    def sources(self) -> list[Provenance]:
        return [member.source for member in self.members]


@dataclass(frozen=True)
class Choice:
    # The single models, the best score first.
    models: list[Contender]
    # The stack, or without `best.stack` the blend, whether or not it wins.
    joined: Contender | None
    # The single model at the top of the folder. A blend has none.
    root: Contender | None
    winner: Contender
    aim: Aim = USUAL_AIM

    @property
    def contenders(self) -> list[Contender]:
        return [*self.models, self.joined] if self.joined else self.models

    @property
    def key(self) -> str:
        """The key of the model that it makes: a digest of its members, and of how they are joined and calibrated."""
        sources = [*self.winner.sources, *(self.root.sources if self.root else [])]
        key = _key(sources, self.winner.method, stacking.VERSION)
        return digest(key, self.aim.model_dump()) if self.winner.method == "stack" and self.aim != USUAL_AIM else key

    def former_keys(self, names: set[str]) -> Iterator[str]:
        """The keys that an earlier version of the stack could have given to its choice among these same models.

        `names` are those of the winners so far, which tell the stacks that there have been.
        """
        for name, sources, method in self._possible_winners(names):
            yield digest(name, [source.key_in_format_2 for source in sources])
            for version in range(1, stacking.VERSION):
                yield _key(sources, method, version)

    def _possible_winners(self, names: set[str]) -> Iterator[tuple[str, list[Provenance], Method | None]]:
        """Each one's name, the sources of its members and then of its root, and how its members are joined."""
        root = self.root.sources if self.root else []
        if self.root:
            yield self.root.name, root + root, None
        if self.joined and self.joined.method == "blend":
            yield self.joined.name, self.joined.sources, "blend"
        elif self.joined:
            sources = {model.name: model.sources[0] for model in self.models}
            for name in names:
                members = [word for word in name.split() if word in sources]
                yield joint_name(members, is_stack=True), [*(sources[member] for member in members), *root], "stack"


def _key(sources: list[Provenance], method: Method | None, stack_version: int) -> str:
    return digest([(source.name, source.key) for source in sources], method, stack_version)


def choose(records: list[CvRecord], run: Run) -> Choice:
    """The best of these models that the `best` settings allow, or their stack or blend if that scores higher."""
    settings = best_settings(run.params)
    aim = run.aim
    models = _single_models(records, run, aim)
    if not run.rows.can_be_scored:
        plain = min(models, key=lambda model: FOR_FEW_ROWS.index(model.sources[0].entry.ENCODER_USE))
        return Choice(models, joined=None, root=plain, winner=plain, aim=aim)
    joined = _join(models, settings, run)
    single = _best_single(models, settings)
    # Only a stack has the rules that keep a promised recall, so then it wins whatever it scores.
    if joined and (joined.score > single.score or aim.recall):
        if joined.method == "stack":
            return Choice(models, joined, root=single, winner=joined, aim=aim)
        if settings.blend:
            return Choice(models, joined, root=None, winner=joined, aim=aim)
    return Choice(models, joined, root=single, winner=single, aim=aim)


def named_in(ranking: Ranking, run: Run) -> Choice | None:
    """The choice that an earlier run made, whatever the settings are now. None if its models have changed since."""
    records = [find_record(name, run.layout) for name in ranking.ranked]
    whole = [record.cv for record in records if record and is_whole(record, run.layout)]
    if len(whole) < len(records):
        return None
    aim = ranking.settings.whole_aim
    models = _single_models(whole, run, aim)
    joined = _join(models, ranking.settings, run)
    by_name = {contender.name: contender for contender in [*models, joined] if contender}
    if ranking.best not in by_name:
        return None
    return Choice(models, joined, root=by_name.get(ranking.root or ""), winner=by_name[ranking.best], aim=aim)


def joint_name(members: list[str], is_stack: bool) -> str:
    """What records and programs call one model, or a stack or a blend of these."""
    return ("stack of " if is_stack else "") + " + ".join(members)


def joint_title(members: list[str], is_stack: bool) -> Message:
    """What a person is shown in place of that name."""
    names = " + ".join(members)
    if not is_stack:
        return verbatim(names)
    return message("tuned", members=names) if len(members) == 1 else message("stack", members=names)


def title_of(name: str) -> Message:
    """As `joint_title`, from a model's name as it is stored."""
    return joint_title(name.removeprefix("stack of ").split(" + "), is_stack=name.startswith("stack of "))


def _single_models(records: list[CvRecord], run: Run, aim: Aim) -> list[Contender]:
    models = []
    for record in records:
        oof = read_oof(run.layout.oof(record.source.name), run.rows)
        models.append(Contender([record], oof, score(run.rows.targets, oof.predicted, aim)))
    return sorted(models, key=lambda model: (-model.score, model.name))


def _best_single(models: list[Contender], settings: BestSettings) -> Contender:
    return models[0] if settings.baseline else _best_fine_tuned(models) or models[0]


def _best_fine_tuned(models: list[Contender]) -> Contender | None:
    return next((model for model in models if model.sources[0].entry.ENCODER_USE == "fine-tuned"), None)


def _join(models: list[Contender], settings: BestSettings, run: Run) -> Contender | None:
    """The stack of all models. Without `best.stack`, the blend of the best fine-tuned model and the best baseline."""
    aim = settings.whole_aim
    method: Method = "stack" if settings.stack or aim.recall else "blend"
    offered = models if settings.stack else [_best_single(models, settings)]
    if method == "blend":
        fine_tuned = _best_fine_tuned(models)
        baseline = next((model for model in models if model.sources[0].is_baseline), None)
        if fine_tuned is None or baseline is None:
            return None
        offered = [fine_tuned, baseline]
    fitted = fitted_stack(method, [model.name for model in offered], run, aim)
    if not (fitted.stack.has_learned or aim.recall):
        # It would all but ignore the text, and score well only as each fold has more of what the others lack.
        return None
    records = {model.name: model.members[0] for model in models}
    return Contender(
        members=[records[name] for name in fitted.stack.members],
        oof=fitted.oof,
        score=score(run.rows.targets, fitted.oof.predicted, aim),
        stack=fitted.stack,
        method=method,
    )


def write_choice(choice: Choice, run: Run, folder: Path) -> None:
    """Write the winner's files into a folder that is about to replace models/best.

    A single model lies at the top. A stack lies in `stack/`, under its root. A blend lies at the top, over its two
    members.
    """

    def copy_model(name: str, place: Path) -> None:
        copy_files(whole_model(run.layout.model(name)), folder / place, replaced=run.layout.best / place)

    root = choice.root
    stack = choice.winner.stack
    if root:
        copy_model(root.name, Path())
        _state_score(root.score, folder)
    if stack and root:
        places = [".." if name == root.name else name for name in stack.members]
        for name in stack.members:
            if name != root.name:
                copy_model(name, Path(STACK, name))
        _describe_stack(choice.winner, stack, {"parts": places, "format_version": 2}, run, folder / STACK)
    elif stack:
        for name, place in zip(stack.members, BLEND_FOLDERS, strict=True):
            copy_model(name, Path(place))
        _describe_stack(choice.winner, stack, {"parts": BLEND_FOLDERS}, run, folder)
    save_trained_keys(folder, run.rows.text_hashes)
    seal(folder)


def _state_score(cv_score: float, folder: Path) -> None:
    """A model's own folder states its macro-F1, whatever the aim."""
    training = read_json(folder / "train_config.json")
    if training["metrics"]["cv_score"] != cv_score:
        write_json(folder / "train_config.json", training | {"metrics": training["metrics"] | {"cv_score": cv_score}})


def _describe_stack(winner: Contender, stack: Stack, config: dict[str, object], run: Run, folder: Path) -> None:
    rows = run.rows
    folder.mkdir(exist_ok=True)
    describe_model(folder, rows.schema, {"kind": "blend"} | config | {"weights": stack.weights})
    save_calibration(folder, winner.oof.with_coverage(rows, stack.calibrations))
    labels = column_metrics(rows.targets, winner.oof.predicted)
    first_member = read_json(run.layout.model(stack.members[0]) / "train_config.json")
    train_config = {
        "name": winner.name,
        "parts": stack.members,
        "metrics": {"cv_score": winner.score, "labels": labels, "folds": rows.manifest.folds},
        **{key: first_member[key] for key in ("quick", "data", "versions")},
    }
    write_json(folder / "train_config.json", train_config)


def final_scores(parts: list[CvRecord], rows: Rows, oof: OutOfFold, aim: Aim = USUAL_AIM) -> Scorecard:
    """final_<model>.json, for one model or for a stack of several."""
    checkpoints = (cv.source.settings.get("checkpoint") for cv in parts)
    return scorecard(rows.schema, rows.targets, rows.groups, oof, aim) | {
        "checkpoint": next(filter(None, checkpoints), None),
        "truncated_rows": max(sum(fit.truncated_rows for fit in cv.fits) for cv in parts),
        "folds": rows.manifest.folds,
        "quick": parts[0].source.quick is not None,
        "is_scored": rows.can_be_scored,
    }
