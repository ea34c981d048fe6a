"""`dubclf export`. An export is written only if it agrees with the trained model on real rows."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from dubclf.classifiers.encoder.card import onnx_card, transformers_card
from dubclf.classifiers.kinds import Saved, open_saved
from dubclf.dataset.rows import read_rows
from dubclf.dataset.schema import Floats, Scores
from dubclf.reading.text import Text
from dubclf.serving.texts import open_texts
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.extras import require_extra
from dubclf.support.files import new_folder, read_json, write_json, write_text
from dubclf.support.layout import USUAL
from dubclf.support.records import ModelRecord, Ranking, read_record

FORMATS = ("hf", "onnx", "onnx-int8")
# Marks a folder as an export, which a later one may replace.
RECORD = "export.json"
CHECKED_ROWS = 1000
CHECKED_ALONE = 200
BATCH_ROWS = 32
FP32_TOLERANCE = 1e-4
INT8_AGREEMENT = 0.98

Runner = Callable[[list[Text]], list[Floats]]


def export(model: Path, export_format: str, output: Path, source: Path | None) -> None:
    if export_format not in FORMATS:
        raise UserError(f"--format should be one of {', '.join(FORMATS)}; found {export_format!r}.")
    saved = open_saved(model)
    _check_is_encoder(saved)
    if export_format != "hf":
        require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    output = output.resolve()
    _check_replaceable(output)
    texts = _real_texts(saved, source)

    from dubclf.classifiers.encoder import to_onnx, to_transformers
    from dubclf.classifiers.encoder.model import load_encoder

    trained = load_encoder(saved.folder, saved.config, saved.schema, "cpu")
    if export_format == "hf":
        to_transformers.check_fits_stock_class(saved, trained)
    note(f"Exporting {saved.training['name']}, and checking it on {len(texts):,} rows.")
    with new_folder(output) as draft:
        if export_format == "hf":
            to_transformers.write_transformers(saved, trained, draft)
            for column, name in zip(saved.schema.columns, to_transformers.column_folders(saved.schema), strict=True):
                write_text(draft / name / "README.md", transformers_card(saved, column))
        else:
            to_onnx.write_onnx(saved, trained, draft, int8=export_format == "onnx-int8")
            write_text(draft / "README.md", onnx_card(saved))
        open_runner = to_transformers.transformers_runner if export_format == "hf" else to_onnx.onnx_runner
        gap, agreement = _compare(saved, trained.scores(texts), open_runner(saved, draft), texts)
        found = f"{agreement:.1%} of labels are the same, and probabilities differ by at most {gap:.1e}"
        if not (agreement >= INT8_AGREEMENT if export_format == "onnx-int8" else gap <= FP32_TOLERANCE):
            needed = (
                f"int8 must keep {INT8_AGREEMENT:.0%}; use --format onnx"
                if export_format == "onnx-int8"
                else f"The limit is {FP32_TOLERANCE}"
            )
            raise UserError(f"The export disagrees with the trained model and was not written: {found}. {needed}.")
        files = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        checked = {"rows": len(texts), "largest_gap": gap, "same_labels": agreement}
        write_json(draft / RECORD, {"format": export_format, "checked": checked, "files": [*files, RECORD]})
    note(f"Alone and in padded batches, {found}.")
    print(output)


def _check_is_encoder(saved: Saved) -> None:
    kind = saved.config["kind"]
    if kind == "encoder":
        return
    what = {"linear": "a linear model", "blend": "a blend with a linear model"}.get(kind, "an export already")
    ranking = read_record(Ranking, USUAL.ranking)
    records = (read_record(ModelRecord, USUAL.model_record(name)) for name in (ranking.ranked if ranking else []))
    encoders = [USUAL.model(record.cv.source.name) for record in records if record and record.cv.source.is_encoder]
    instead = saved.folder / "encoder" if kind == "blend" else next(iter(encoders), None)
    raise UserError(
        f"{saved.folder} is {what}, and these formats hold only a trained encoder. "
        + (
            f"Export this one instead: --model {instead}"
            if instead
            else "Train one first: `dubclf train --models tiny2`."
        )
    )


def _check_replaceable(output: Path) -> None:
    if not output.exists():
        return
    ours = read_json(output / RECORD)["files"] if (output / RECORD).is_file() else []
    if output.is_file() or any(
        path.is_file() and path.relative_to(output).as_posix() not in ours for path in output.rglob("*")
    ):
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
