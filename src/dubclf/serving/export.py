"""`dubclf export`. An export is written only if it agrees with the trained model on real rows."""

from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np

from dubclf import portable
from dubclf.classifiers.card import onnx_card
from dubclf.classifiers.folder import describe_model
from dubclf.classifiers.kinds import KINDS
from dubclf.classifiers.loading import answering, load_model
from dubclf.classifiers.protocol import Kind
from dubclf.dataset.rows import read_rows
from dubclf.portable.calibration import calibrate
from dubclf.portable.saved import Saved, Scorer, open_saved, parts_of
from dubclf.portable.schema import Scores
from dubclf.portable.text import Text
from dubclf.release.current import find_record
from dubclf.serving.texts import open_texts
from dubclf.support.checksums import copy_files
from dubclf.support.console import note
from dubclf.support.errors import UserError, require_extra
from dubclf.support.files import files_in, new_folder, read_json, write_json, write_text
from dubclf.support.layout import DEFAULT_LAYOUT

FORMATS = ("hf", "onnx", "onnx-int8")
# Marks a folder as an export, which a later one may replace.
RECORD = "export.json"
CHECKED_ROWS = 1000
CHECKED_ALONE = 200
BATCH_ROWS = 32
FP32_TOLERANCE = 1e-4
INT8_AGREEMENT = 0.98


def export(model: Path, export_format: str, output: Path, source: Path | None) -> None:
    if export_format not in FORMATS:
        raise UserError(f"--format should be one of {', '.join(FORMATS)}; found {export_format!r}.")
    saved = answering(open_saved(model))
    if export_format == "hf":
        saved = _fine_tuned(open_saved(model), saved)
    else:
        require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    output = output.resolve()
    _check_replaceable(output)
    texts = _real_texts(saved, source)

    with new_folder(output) as draft:
        if export_format == "hf":
            exported = _kind(saved).export_hf(saved, draft)
            if exported is None:
                raise UserError(f"{model} is a {saved.config['kind']} model, which has no such form. {_instead()}")
        else:
            _write_onnx(saved, draft, int8=export_format == "onnx-int8")
            write_text(draft / "README.md", onnx_card(saved))
            write_runtime(draft)
            exported = load_model(open_saved(draft), "cpu")
        note(f"Checking the export of {saved.training['name']} on {len(texts):,} rows.")
        gap, agreement = _compare(saved, load_model(saved, "cpu").scores(texts), exported, texts)
        del exported  # Windows cannot move files that it has open
        found = f"{agreement:.1%} of labels are the same, and probabilities differ by at most {gap:.2g}"
        if not (agreement >= INT8_AGREEMENT if export_format == "onnx-int8" else gap <= FP32_TOLERANCE):
            needed = f"int8 must keep {INT8_AGREEMENT:.0%} of labels, and the other formats be within {FP32_TOLERANCE}"
            raise UserError(f"The export disagrees with the trained model and was not written: {found}. {needed}.")
        checked = {"rows": len(texts), "largest_gap": gap, "same_labels": agreement}
        write_json(draft / RECORD, {"format": export_format, "checked": checked, "files": [*files_in(draft), RECORD]})
    note(f"Alone and in padded batches, {found}.")
    print(output)


def write_runtime(folder: Path) -> None:
    """Give an ONNX export what runs it without dubclf: classifier.py, the package `portable` and requirements.txt."""
    files = {f"dubclf_portable/{path.name}": path for path in Path(portable.__file__).parent.glob("*.py")}
    files["classifier.py"] = Path(__file__).parent / "for_export/classifier.py"
    copy_files(files, folder)
    # The two that run the model are pinned to the versions that the export was checked with.
    pinned = [f"{name}=={version(name)}" for name in ("onnxruntime", "tokenizers")]
    write_text(folder / "requirements.txt", "\n".join([*pinned, "numpy>=2,<3", "pydantic>=2.9,<3", ""]))


def _kind(saved: Saved) -> type[Kind]:
    if saved.config["kind"] not in KINDS:
        raise UserError(f"{saved.folder} is an export already. Export the model that it was made from.")
    return KINDS[saved.config["kind"]]


def _fine_tuned(top: Saved, whole: Saved) -> Saved:
    """Stock transformers can hold only one encoder."""
    found = next(iter(parts_of(top)), top)
    if found.folder != whole.folder and _kind(found).ENCODER_USE == "fine-tuned":
        note(
            f"This writes only the encoder {found.training['name']}, and not {whole.training['name']}. ONNX takes all."
        )
    return found


def _write_onnx(saved: Saved, folder: Path, int8: bool) -> None:
    folder.mkdir(exist_ok=True)
    if parts := parts_of(saved):
        for part in parts:
            _write_onnx(part, folder / part.training["name"], int8)
        config = saved.config | {"parts": [part.training["name"] for part in parts]}
    elif not (config := _kind(saved).export_onnx(saved, folder, int8) or {}):
        raise UserError(f"{saved.folder} is a {saved.config['kind']} model, which has no such form.")
    describe_model(folder, saved.schema, config)
    copy_files({name: saved.folder / name for name in ("calibration.json", "train_config.json")}, folder)


def _instead() -> str:
    for name, record in (
        (path.name, find_record(path.name, DEFAULT_LAYOUT)) for path in sorted(DEFAULT_LAYOUT.models.glob("*"))
    ):
        if record and record.cv.source.entry.ENCODER_USE == "fine-tuned":
            return f"Use --format onnx, or export this one instead: --model {DEFAULT_LAYOUT.model(name)}"
    return "Use --format onnx."


def _check_replaceable(output: Path) -> None:
    if not output.exists():
        return
    ours = read_json(output / RECORD)["files"] if (output / RECORD).is_file() else []
    if output.is_file() or any(name not in ours and "__pycache__" not in name for name in files_in(output)):
        raise UserError(f"{output} holds files that are not an earlier export. Choose a new folder.")


def _real_texts(saved: Saved, source: Path | None) -> list[Text]:
    columns = saved.schema.text_columns
    if source:
        with open_texts(source, columns) as table:
            texts = list(islice((row.text for row in table.rows if any(row.text)), CHECKED_ROWS))
    else:
        # The prepared rows are in the order of their hashes, so the first are a random sample.
        texts = read_rows(DEFAULT_LAYOUT.processed).texts[:CHECKED_ROWS] if DEFAULT_LAYOUT.processed.is_dir() else []
    if not texts or len(texts[0]) != len(columns):
        raise UserError(
            "An export is checked on real texts. Run this in the model's project, or give a file with --input."
        )
    return texts


def _compare(saved: Saved, logits: Scores, exported: Scorer, texts: list[Text]) -> tuple[float, float]:
    """The largest gap in a probability, and the lowest share of equal labels in any column, alone or batched."""
    gaps, agreements = [], []
    for size, sample in ((1, texts[:CHECKED_ALONE]), (BATCH_ROWS, texts)):
        batches = [exported.scores(sample[start : start + size]) for start in range(0, len(sample), size)]
        found = calibrate(saved.calibration, {name: np.concatenate([of[name] for of in batches]) for name in logits})
        expected = calibrate(saved.calibration, {name: scores[: len(sample)] for name, scores in logits.items()})
        for name in logits:
            gaps.append(np.abs(found.probabilities[name] - expected.probabilities[name]).max())
            agreements.append((found.answers[name] == expected.answers[name]).all(axis=1).mean())
    return float(np.max(gaps)), float(np.min(agreements))
