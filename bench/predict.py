"""Prediction speed beside `transformers.pipeline`, and memory against the size of the input.

Run it in a trained project: python PATH/TO/bench/predict.py FILE [--encoder mini] [--linear tfidf]
"""

import argparse
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import dubclf
from common import as_csv, in_new_process, peak_memory_mb, publish, read_columns, timed
from dubclf.serving.export import export
from dubclf.serving.predict import predict
from dubclf.support.layout import USUAL


def speeds(encoder: Path, texts: list[str], scratch: Path) -> dict[str, object]:
    from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification, pipeline

    ours = dubclf.load(encoder)
    stock = BertForSequenceClassification(
        BertConfig.from_pretrained(encoder, num_labels=len(ours.schema.columns[0].classes))
    )
    stock.bert.load_state_dict(ours.model.network.encoder.state_dict(), strict=False)
    classify = pipeline(
        "text-classification", model=stock.eval(), tokenizer=AutoTokenizer.from_pretrained(encoder), device="cpu"
    )
    contenders = {"pipeline": partial(classify, batch_size=32, truncation=True), "dubclf": ours.predict}
    for export_format in ("onnx", "onnx-int8"):
        export(encoder, export_format, scratch / export_format, None)
        contenders[export_format] = dubclf.load(scratch / export_format).predict
    seconds = dict.fromkeys(contenders, 0.0)
    for label in contenders.values():
        label(texts[:100])
    for _ in range(2):
        for name, label in contenders.items():
            seconds[name] += timed(partial(label, texts))
    return {
        "rows_a_second": {name: round(2 * len(texts) / value) for name, value in seconds.items()},
        "times_pipeline": {name: round(seconds["pipeline"] / value, 2) for name, value in seconds.items()},
    }


def stream(model: Path, source: Path) -> dict[str, int]:
    seconds = timed(partial(predict, model, [], source, [], source.with_suffix(".jsonl")))
    return {"seconds": round(seconds), "peak_memory_mb": round(peak_memory_mb())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--encoder", default="mini")
    parser.add_argument("--linear", default="tfidf")
    parser.add_argument("--only", choices=["speed", "memory"])
    arguments = parser.parse_args()
    [texts], result = read_columns(arguments.file, "text"), {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if arguments.only != "memory":
            result |= in_new_process(speeds, USUAL.model(arguments.encoder), texts, Path(scratch))
        for size in (100_000, 1_000_000) if arguments.only != "speed" else ():
            source = Path(scratch, "texts.csv")
            source.write_bytes(
                as_csv([["id", "text"], *([str(at), text] for at, text in enumerate(islice(cycle(texts), size)))])
            )
            result[f"{size} rows"] = in_new_process(stream, USUAL.model(arguments.linear), source)
    publish(result)


if __name__ == "__main__":
    main()
