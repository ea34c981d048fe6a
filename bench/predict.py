"""Prediction speed beside `transformers.pipeline` on the same encoder, and memory against the size of the input.

Run it in a project trained with tfidf,frozen: python PATH/TO/bench/predict.py FILE [--only speed|memory|trim]
`trim` sets the int8 export with --trim beside that without, and FILE should then be of new texts.
The stack is of both models, even where models/best has found that one is enough.
"""

import argparse
import operator
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

import dubclf
from common import as_csv, in_new_process, peak_memory_mb, publish, read_columns, timed
from dubclf.analysis import stacking
from dubclf.fits.run import Run
from dubclf.fits.store import folder_size
from dubclf.pipeline.stages import checked_params
from dubclf.release.choice import choose, write_choice
from dubclf.release.current import find_record
from dubclf.serving.export import export
from dubclf.serving.predict import predict
from dubclf.support.layout import DEFAULT_LAYOUT

COLD_ROUNDS = 5
COLD_STARTS = {
    "pipeline": "import transformers; transformers.pipeline('text-classification', '{}', device='cpu')(['Где заказ?'])",
    "export": "import sys; sys.path.append('{0}'); import classifier; classifier.load('{0}').predict(['Где заказ?'])",
    "dubclf": "import dubclf; dubclf.load('{}').predict(['Где заказ?'])",
}


def stack_of_all(folder: Path) -> None:
    run = Run(checked_params())
    records = [found.cv for name in run.listed if (found := find_record(name, DEFAULT_LAYOUT))]
    # Under another version, so that the store keeps it apart from the real stack.
    with mock.patch.multiple(stacking, LEAST_GAIN=-1, VERSION=-1):
        choice = choose(records, run)
    folder.mkdir()
    write_choice(replace(choice, winner=choice.joined), run, folder)


def speeds(texts: list[str], scratch: Path) -> dict[str, object]:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

    stack_of_all(scratch / "dubclf")
    checkpoint, ours = DEFAULT_LAYOUT.model("frozen") / "checkpoint", dubclf.load(scratch / "dubclf")
    classes = len(ours.schema.columns[-1].classes)
    AutoModelForSequenceClassification.from_pretrained(checkpoint, num_labels=classes).save_pretrained(
        scratch / "pipeline"
    )
    AutoTokenizer.from_pretrained(checkpoint).save_pretrained(scratch / "pipeline")
    classify = pipeline("text-classification", str(scratch / "pipeline"), device="cpu")
    contenders = {"pipeline": partial(classify, batch_size=32, truncation=True), "dubclf": ours.predict}
    for export_format in ("onnx", "onnx-int8"):
        export(scratch / "dubclf", export_format, scratch / export_format, None)
        contenders[export_format] = dubclf.load(scratch / export_format).predict
    seconds, cold, expected = dict.fromkeys(contenders, 0.0), dict.fromkeys(contenders, 0.0), ours.predict(texts)
    for name, label in [*contenders.items()] * 2:
        label(texts[:32])
        seconds[name] += timed(partial(label, texts))
    for name in [*contenders] * COLD_ROUNDS:
        script = COLD_STARTS.get(name, COLD_STARTS["export"]).format((scratch / name).as_posix())
        # The clock stops at the answer, and not when the model has been freed.
        command = [sys.executable, "-c", f"{script}; import os; os._exit(0)"]
        cold[name] += timed(partial(subprocess.run, command, check=True, capture_output=True))
    return {
        "model": ours.saved.training["name"],
        "rows_a_second": {name: round(2 * len(texts) / value) for name, value in seconds.items()},
        "times_pipeline": {name: round(seconds["pipeline"] / value, 2) for name, value in seconds.items()},
        "cold_start_seconds": {name: round(value / COLD_ROUNDS, 1) for name, value in cold.items()},
        "cold_start_times_pipeline": {name: round(cold["pipeline"] / value, 1) for name, value in cold.items()},
        "megabytes": {name: folder_size(scratch / name) // 10**6 for name in contenders},
        "int8_same_labels": sum(map(operator.eq, contenders["onnx-int8"](texts), expected)) / len(texts),
    }


def trimming(texts: list[str], scratch: Path) -> dict[str, object]:
    stack_of_all(scratch / "stack")
    expected = dubclf.load(scratch / "stack").predict(texts)
    folders = {"int8": scratch / "whole", "int8 --trim": scratch / "trimmed"}
    found = {}
    for name, folder in folders.items():
        export(scratch / "stack", "onnx-int8", folder, None, trim="trim" in name)
        same_labels = sum(map(operator.eq, dubclf.load(folder).predict(texts), expected)) / len(texts)
        found[name] = {"megabytes": folder_size(folder) / 10**6, "same_labels": same_labels, "seconds": 0, "peak_mb": 0}
    for name, folder in [*folders.items()] * COLD_ROUNDS:
        script = COLD_STARTS["export"].format(folder.as_posix()) + "; print(flush=True); sys.stdin.read()"
        started = time.perf_counter()
        with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            found[name]["seconds"] += (time.perf_counter() - started) / COLD_ROUNDS
            found[name]["peak_mb"] = peak_memory_mb(child.pid)
    whole, trimmed = found.values()
    found["ratio"] = {key: trimmed[key] / whole[key] for key in whole}
    return {name: {key: round(value, 3) for key, value in figures.items()} for name, figures in found.items()}


def stream(model: Path, source: Path) -> dict[str, int]:
    seconds = timed(partial(predict, model, [], source, [], source.with_suffix(".jsonl")))
    return {"seconds": round(seconds), "peak_memory_mb": round(peak_memory_mb())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--linear", default="tfidf")
    parser.add_argument("--only", choices=["speed", "memory", "trim"])
    arguments = parser.parse_args()
    [texts], result = read_columns(arguments.file, "text"), {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if arguments.only in (None, "trim"):
            result |= in_new_process(trimming, texts, Path(scratch))
        if arguments.only in (None, "speed"):
            result |= in_new_process(speeds, texts, Path(scratch))
        for size in (100_000, 1_000_000) if arguments.only in (None, "memory") else ():
            source = Path(scratch, "texts.csv")
            source.write_bytes(
                as_csv([["id", "text"], *([str(at), text] for at, text in enumerate(islice(cycle(texts), size)))])
            )
            result[f"{size} rows"] = in_new_process(stream, DEFAULT_LAYOUT.model(arguments.linear), source)
    publish(result)


if __name__ == "__main__":
    main()
