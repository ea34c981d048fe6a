"""`dubclf export`. An export is written only if it agrees with the trained model on real rows."""

from itertools import islice
from pathlib import Path

import numpy as np

from dubclf.classifiers.folder import Saved, open_saved
from dubclf.classifiers.kinds import KINDS
from dubclf.classifiers.loading import load_model
from dubclf.classifiers.protocol import Runner
from dubclf.dataset.rows import read_rows
from dubclf.dataset.schema import Scores
from dubclf.reading.text import Text
from dubclf.release.current import find_record
from dubclf.serving.texts import open_texts
from dubclf.support.console import note
from dubclf.support.errors import UserError, require_extra
from dubclf.support.files import files_in, new_folder, read_json, write_json
from dubclf.support.layout import USUAL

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
    saved = open_saved(model)
    if export_format != "hf":
        require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    output = output.resolve()
    _check_replaceable(output)
    texts = _real_texts(saved, source)

    with new_folder(output) as draft:
        kind = KINDS.get(saved.config["kind"])
        if (runner := kind.export(saved, export_format, draft) if kind else None) is None:
            raise UserError(f"{model} is a {saved.config['kind']} model, which has no such form. {_instead()}")
        note(f"Checking the export of {saved.training['name']} on {len(texts):,} rows.")
        gap, agreement = _compare(saved, load_model(saved, "cpu").scores(texts), runner, texts)
        found = f"{agreement:.1%} of labels are the same, and probabilities differ by at most {gap:.1e}"
        if not (agreement >= INT8_AGREEMENT if export_format == "onnx-int8" else gap <= FP32_TOLERANCE):
            needed = f"int8 must keep {INT8_AGREEMENT:.0%} of labels, and the other formats be within {FP32_TOLERANCE}"
            raise UserError(f"The export disagrees with the trained model and was not written: {found}. {needed}.")
        checked = {"rows": len(texts), "largest_gap": gap, "same_labels": agreement}
        write_json(draft / RECORD, {"format": export_format, "checked": checked, "files": [*files_in(draft), RECORD]})
    note(f"Alone and in padded batches, {found}.")
    print(output)


def _instead() -> str:
    for name, record in ((path.name, find_record(path.name, USUAL)) for path in sorted(USUAL.models.glob("*"))):
        if record and record.cv.source.entry.FINE_TUNES:
            return f"Export this one instead: --model {USUAL.model(name)}"
    return "Train an encoder first: `dubclf train --models tiny2`."


def _check_replaceable(output: Path) -> None:
    if not output.exists():
        return
    ours = read_json(output / RECORD)["files"] if (output / RECORD).is_file() else []
    if output.is_file() or files_in(output).keys() - set(ours):
        raise UserError(f"{output} holds files that are not an earlier export. Choose a new folder.")


def _real_texts(saved: Saved, source: Path | None) -> list[Text]:
    columns = saved.schema.text_columns
    if source:
        with open_texts(source, columns) as table:
            texts = list(islice((row.text for row in table.rows if any(row.text)), CHECKED_ROWS))
    else:
        # The prepared rows are in the order of their hashes, so the first are a random sample.
        texts = read_rows(USUAL.processed).texts[:CHECKED_ROWS] if USUAL.processed.is_dir() else []
    if not texts or len(texts[0]) != len(columns):
        raise UserError(
            "An export is checked on real texts. Run this in the model's project, or give a file with --input."
        )
    return texts


def _compare(saved: Saved, logits: Scores, run: Runner, texts: list[Text]) -> tuple[float, float]:
    """The largest gap in a probability, and the lowest share of equal labels in any column, alone or batched."""
    gaps, agreements = [], []
    for size, sample in ((1, texts[:CHECKED_ALONE]), (BATCH_ROWS, texts)):
        batches = [run(sample[start : start + size]) for start in range(0, len(sample), size)]
        for column, parts in zip(saved.schema.columns, zip(*batches, strict=True), strict=True):
            calibration, exported = saved.calibration[column.name], np.concatenate(parts)
            expected = calibration.probabilities(logits[column.name][: len(sample)])
            gaps.append(np.abs(exported - expected).max())
            agreements.append((calibration.decide(exported) == calibration.decide(expected)).all(axis=1).mean())
    return float(np.max(gaps)), float(np.min(agreements))
