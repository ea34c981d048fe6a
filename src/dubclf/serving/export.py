"""`dubclf export`. An export is written only if it agrees with the trained model on real rows."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import bdtr

from dubclf import portable
from dubclf.classifiers.card import onnx_card
from dubclf.classifiers.folder import describe_model
from dubclf.classifiers.kinds import KINDS
from dubclf.classifiers.loading import answering, load_model
from dubclf.classifiers.protocol import Kind
from dubclf.dataset.rows import read_rows
from dubclf.dataset.test_rows import ScoredRows
from dubclf.portable.calibration import calibrate
from dubclf.portable.saved import Saved, Scorer, open_saved, parts_of
from dubclf.portable.schema import Scores
from dubclf.portable.text import Text
from dubclf.portable.tidying import as_trained
from dubclf.release.choice import title_of
from dubclf.release.current import find_record
from dubclf.serving.texts import open_texts
from dubclf.serving.trimming import Trimmer
from dubclf.support.checksums import copy_files
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, count, require_extra
from dubclf.support.files import files_in, new_folder, read_json, write_json, write_text
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.protected import check_output_folder
from dubclf.support.records import read_record

FORMATS = ("hf", "onnx", "onnx-int8")
# Marks a folder as an export, which a later one may replace.
RECORD = "export.json"
CHECKED_ROWS = 1000
CHECKED_ALONE = 200
BATCH_ROWS = 32
FP32_TOLERANCE = 1e-4
LEAST_AGREEMENT = 0.98
SHORT_BY_CHANCE = 0.01


@dataclass(frozen=True)
class Agreement:
    """How close an export is to the trained model, in the worst column, alone or in batches."""

    rows: int
    # In any probability.
    largest_gap: float
    # As a share of the rows.
    same_labels: float

    @property
    def is_clearly_short(self) -> bool:
        """Of the share of labels that an inexact export must keep. On a few rows, one or two prove nothing."""
        return bool(bdtr(round(self.same_labels * self.rows), self.rows, LEAST_AGREEMENT) < SHORT_BY_CHANCE)

    def __str__(self) -> str:
        return tr(
            "{:.1%} of labels are the same, and probabilities differ by at most {:.2g}",
            self.same_labels,
            self.largest_gap,
        )


def export(model: Path, export_format: str, output: Path, source: Path | None, trim: bool = False) -> None:
    """Write the model in this format to `output`, after checking it on the texts of `source` or of the project."""
    if export_format not in FORMATS:
        raise UserError(tr("--format should be one of {}; found {!r}.", ", ".join(FORMATS), export_format))
    if export_format == "hf" and trim:
        raise UserError(tr("--trim is only for the formats onnx and onnx-int8."))
    if export_format == "hf":
        saved = _part_for_transformers(open_saved(model))
    else:
        saved = answering(open_saved(model))
        require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    if export_format == "onnx-int8":
        _refuse_t5(saved)
    check_output_folder(output, source, model)
    output = output.resolve()
    _check_replaceable(output)
    texts = _real_texts(saved, source)
    trimmer = Trimmer(_project_texts(saved) or texts) if trim else None

    with new_folder(output) as draft:
        if export_format == "hf":
            exported = _kind(saved).export_hf(saved, draft)
            if exported is None:
                raise UserError(
                    tr("{} is a {} model, which has no such form. {}", model, saved.config["kind"], _alternatives())
                )
            exported = as_trained(exported, saved)
        else:
            _write_onnx(saved, draft, export_format == "onnx-int8", trimmer)
            write_runtime(draft)
            exported = load_model(open_saved(draft), "cpu")
        note(tr("Checking the export of {} on {:,} rows.", title_of(saved.training["name"]), len(texts)))
        agreement = _compare(saved, exported, texts)
        test_texts = _test_texts(saved)
        on_test_rows = _compare(saved, exported, test_texts) if test_texts else None
        del exported  # Windows cannot move files that it has open
        is_exact = export_format != "onnx-int8" and not trim
        _refuse_disagreement(agreement, is_exact)
        checked: dict[str, Any] = asdict(agreement)
        if on_test_rows:
            checked["test_rows"] = asdict(on_test_rows)
        if export_format != "hf":
            write_text(draft / "README.md", onnx_card(saved, checked, trimmer.alphabets if trimmer else []))
        write_json(draft / RECORD, {"format": export_format, "checked": checked, "files": [*files_in(draft), RECORD]})
    note(tr("Alone and in padded batches, {}.", agreement))
    if agreement.same_labels < LEAST_AGREEMENT:
        warn(
            tr(
                "That is under {:.0%}, but on so few rows it may be by chance. Check more with --input.",
                LEAST_AGREEMENT,
            )
        )
    if on_test_rows:
        note(tr("On {}, which the model never saw, {}.", count(len(test_texts), "test row"), on_test_rows))
    elif not (is_exact or source):
        note(tr("Those are the project's own rows. New texts differ more, so give some with --input for a fair check."))
    print(output)


def _refuse_disagreement(agreement: Agreement, is_exact: bool) -> None:
    is_too_far = not agreement.largest_gap <= (FP32_TOLERANCE if is_exact else 1)  # a NaN is too
    if is_too_far or agreement.is_clearly_short:
        raise UserError(
            tr(
                "The export disagrees with the trained model and was not written: {}. With int8 or --trim it must"
                " keep about {:.0%} of labels, and otherwise be within {}.",
                agreement,
                LEAST_AGREEMENT,
                FP32_TOLERANCE,
            )
        )


def write_runtime(folder: Path) -> None:
    """Give an ONNX export what runs it without dubclf: classifier.py, the package `portable` and requirements.txt."""
    files = {f"dubclf_portable/{path.name}": path for path in Path(portable.__file__).parent.glob("*.py")}
    files["classifier.py"] = Path(__file__).parent / "for_export/classifier.py"
    copy_files(files, folder)
    # The two that run the model are pinned to the versions that the export was checked with.
    pinned = [f"{name}=={version(name)}" for name in ("onnxruntime", "tokenizers")]
    write_text(folder / "requirements.txt", "\n".join([*pinned, "numpy>=2,<3", "pydantic>=2.9,<3", ""]))


def _refuse_t5(saved: Saved) -> None:
    folders = [part.folder / inner for part in parts_of(saved) or [saved] for inner in ("", "checkpoint")]
    for config in (folder / "config.json" for folder in folders):
        if config.is_file() and "t5" in read_json(config).get("model_type", ""):
            raise UserError(
                tr("{} has a T5 encoder, whose features int8 would wreck. Use --format onnx.", saved.folder)
            )


def _kind(saved: Saved) -> type[Kind]:
    if saved.config["kind"] not in KINDS:
        raise UserError(tr("{} is an export already. Export the model that it was made from.", saved.folder))
    return KINDS[saved.config["kind"]]


def _part_for_transformers(saved: Saved) -> Saved:
    """The one model that stock transformers is to hold: a blend's first part, or the model around a stack."""
    whole = answering(saved)
    parts = parts_of(saved)
    part = parts[0] if parts else saved
    if part.folder != whole.folder and _kind(part).ENCODER_USE == "fine-tuned":
        note(
            tr(
                "This writes only the encoder {}, and not {}. ONNX takes all.",
                part.training["name"],
                title_of(whole.training["name"]),
            )
        )
    return part


def _write_onnx(saved: Saved, folder: Path, int8: bool, trimmer: Trimmer | None) -> None:
    """Write a model folder that `portable` can run. A stack has such a folder inside it for each part."""
    folder.mkdir(exist_ok=True)
    parts = parts_of(saved)
    config: dict[str, Any] | None
    if parts:
        for part in parts:
            _write_onnx(part, folder / part.training["name"], int8, trimmer)
        config = saved.config | {"parts": [part.training["name"] for part in parts]}
    else:
        config = _kind(saved).export_onnx(saved, folder, int8)
    if not config:
        raise UserError(tr("{} is a {} model, which has no such form.", saved.folder, saved.config["kind"]))
    if trimmer and (folder / "model.onnx").exists():
        config = trimmer.trim(folder, config)
    describe_model(folder, saved.schema, config | ({"tidy": True} if saved.tidies else {}))
    copy_files({name: saved.folder / name for name in ("calibration.json", "train_config.json")}, folder)


def _alternatives() -> str:
    """Advice for a model that transformers cannot hold. It names one of the project's that it can, if there is one."""
    for folder in sorted(DEFAULT_LAYOUT.models.glob("*")):
        record = find_record(folder.name, DEFAULT_LAYOUT)
        if record and record.cv.source.entry.ENCODER_USE == "fine-tuned":
            return tr("Use --format onnx, or export this one instead: --model {}", DEFAULT_LAYOUT.model(folder.name))
    return tr("Use --format onnx.")


def _check_replaceable(output: Path) -> None:
    """Refuse a place that holds anything but what an earlier export wrote, and Python's cache of it."""
    if not output.exists():
        return
    exported_files = read_json(output / RECORD)["files"] if (output / RECORD).is_file() else []
    if output.is_file() or any(name not in exported_files and "__pycache__" not in name for name in files_in(output)):
        raise UserError(tr("{} holds files that are not an earlier export. Choose a new folder.", output))


def _real_texts(saved: Saved, source: Path | None) -> list[Text]:
    """The texts to check an export on: the first of `source`, or else a sample of the project's."""
    columns = saved.schema.text_columns
    if source:
        with open_texts(source, columns) as table:
            filled = (row.text for row in table.rows if any(row.text))
            texts = list(islice(filled, CHECKED_ROWS))
    else:
        # The prepared rows are in the order of their hashes, so the first are a random sample.
        texts = _project_texts(saved)[:CHECKED_ROWS]
    if not texts:
        raise UserError(
            tr("An export is checked on real texts. Run this in the model's project, or give a file with --input.")
        )
    return texts


def _project_texts(saved: Saved) -> list[Text]:
    """None outside a project, or in one whose texts the model cannot take."""
    texts = read_rows(DEFAULT_LAYOUT.processed).texts if DEFAULT_LAYOUT.processed.is_dir() else []
    return [text for text in texts if len(text) == len(saved.schema.text_columns)]


def _test_texts(saved: Saved) -> list[Text]:
    """The project's test rows. A model is less sure of those than of its own, so an export differs more on them."""
    test = read_record(ScoredRows, DEFAULT_LAYOUT.test) or ScoredRows()
    return [text for text in test.texts if len(text) == len(saved.schema.text_columns)][:CHECKED_ROWS]


def _compare(saved: Saved, exported: Scorer, texts: list[Text]) -> Agreement:
    """How well the export agrees with the trained model, given the texts one at a time and in padded batches."""
    trained_scores = load_model(saved, "cpu").scores(texts)
    gaps = []
    # For each label column and row, whether it has the trained model's label. The first rows count as they are alone.
    is_same = {name: np.ones(len(texts), dtype=bool) for name in trained_scores}
    for batch_rows, sample in ((BATCH_ROWS, texts), (1, texts[:CHECKED_ALONE])):
        actual = calibrate(saved.calibration, _score_in_batches(exported, sample, batch_rows))
        sample_scores = {name: scores[: len(sample)] for name, scores in trained_scores.items()}
        expected = calibrate(saved.calibration, sample_scores)
        for name in trained_scores:
            gaps.append(np.abs(actual.probabilities[name] - expected.probabilities[name]).max())
            is_same[name][: len(sample)] = (actual.answers[name] == expected.answers[name]).all(axis=1)
    same_labels = min(float(rows.mean()) for rows in is_same.values())
    # Unlike Python's max, numpy's passes on a NaN.
    return Agreement(len(texts), largest_gap=float(np.max(gaps)), same_labels=same_labels)


def _score_in_batches(model: Scorer, texts: list[Text], batch_rows: int) -> Scores:
    batches = [model.scores(texts[start : start + batch_rows]) for start in range(0, len(texts), batch_rows)]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
