"""A short recipe beside the long settings of tiny2 or base, on one fold and on the short one's encoder.

python bench/recipe.py FILE --label COL --group COL [--short minilm] [--long base] [--baseline trainer|dubclf]

The Trainer baseline takes one single-label column, and needs the `bench` extra.
"""

import tempfile
import time
from typing import Any

import numpy as np

from common import (
    data_parser,
    fold_job,
    fold_scores,
    in_new_process,
    peak_memory_mb,
    prepared_rows,
    publish,
    shipped_entry,
)
from dubclf.analysis.oof import OutOfFold
from dubclf.analysis.score import accuracy, macro_f1
from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.dataset.rows import Rows
from dubclf.fits.job import split_rows
from dubclf.portable.schema import Bools, Scores


def with_dubclf(rows: Rows, settings: Encoder, fold: int) -> tuple[Scores, int]:
    scores, log = fold_scores(rows, settings, fold)
    return scores, len(log.epochs)


def with_trainer(rows: Rows, settings: Encoder, fold: int) -> tuple[Scores, int]:
    """The same rows, early-stopping rows and settings, through stock transformers."""
    import transformers

    [column] = rows.schema.columns
    folder, classes = find_checkpoint(settings).folder, np.eye(len(column.classes), dtype=bool)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def dataset(chosen: Bools) -> list[dict[str, Any]]:
        labels = rows.targets[column.name].matrix.argmax(axis=1)
        return [
            {**tokenizer(rows.texts[row][0], truncation=True, max_length=settings.max_len), "label": int(labels[row])}
            for row in np.flatnonzero(chosen)
        ]

    train, stop = split_rows(fold_job(rows, settings, fold))
    transformers.set_seed(settings.seed)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, num_labels=len(classes), num_hidden_layers=settings.layers
    )
    with tempfile.TemporaryDirectory() as scratch:
        options = transformers.TrainingArguments(
            scratch,
            learning_rate=settings.lr,
            per_device_train_batch_size=settings.batch,
            per_device_eval_batch_size=settings.batch,
            num_train_epochs=settings.epochs,
            weight_decay=settings.weight_decay,
            warmup_steps=settings.warmup,
            max_grad_norm=settings.clip,
            seed=settings.seed,
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            save_total_limit=1,
            load_best_model_at_end=True,
            metric_for_best_model="macro_f1",
            use_cpu=True,
            disable_tqdm=True,
            report_to="none",
        )
        trainer = transformers.Trainer(
            model,
            options,
            train_dataset=dataset(train),
            eval_dataset=dataset(stop),
            processing_class=tokenizer,
            compute_metrics=lambda out: {
                "macro_f1": macro_f1(
                    column.target([column.classes[at] for at in out.label_ids]), classes[out.predictions.argmax(1)]
                )
            },
            callbacks=[transformers.EarlyStoppingCallback(settings.patience)],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        return {column.name: trainer.predict(dataset(rows.folds == fold)).predictions}, round(trainer.state.epoch)


def measure(fit: Any, rows: Rows, settings: Encoder, fold: int) -> dict[str, float]:
    import transformers

    transformers.BertModel, transformers.AutoTokenizer  # noqa: B018 - imported before the clock starts
    started = time.perf_counter()
    scores, epochs = fit(rows, settings, fold)
    seconds, held_out = time.perf_counter() - started, rows.folds == fold
    # Multi-label thresholds come from the fold's other groups, as in a full run they come from the other folds.
    parts = np.unique(np.array(rows.groups)[held_out], return_inverse=True)[1] % 4
    table = rows.table.filter(held_out)
    part = Rows(rows.manifest, table.set_column(table.column_names.index("fold"), "fold", [parts]))
    predicted = OutOfFold.from_logits(part, scores).predicted
    pairs = [(truth, predicted[name]) for name, truth in part.targets.items()]
    return {
        "macro_f1": round(float(np.mean([macro_f1(*pair) for pair in pairs])), 4),
        "accuracy": round(float(np.mean([accuracy(*pair) for pair in pairs])), 4),
        "epochs": epochs,
        "seconds": round(seconds, 1),
        "peak_memory_mb": round(peak_memory_mb()),
    }


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--baseline", choices=["trainer", "dubclf"], default="dubclf")
    parser.add_argument("--short", default="minilm", help="the entry that gives the encoder too")
    parser.add_argument("--long", default="base")
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--half", action="store_true", help="use every other row")
    arguments = parser.parse_args()
    rows = prepared_rows(arguments)
    if arguments.half:
        rows = Rows(rows.manifest, rows.table.take(np.arange(0, len(rows), 2)))
    encoder = shipped_entry(arguments.short).model_dump(include={"checkpoint", "layers"})
    baseline = with_trainer if arguments.baseline == "trainer" else with_dubclf
    short = in_new_process(measure, with_dubclf, rows, shipped_entry(arguments.short), arguments.fold)
    long = in_new_process(measure, baseline, rows, shipped_entry(arguments.long, **encoder), arguments.fold)
    ratios = {f"{key}_ratio": round(short[key] / long[key], 3) for key in ("seconds", "peak_memory_mb")}
    publish(
        {"encoder": encoder, "short_recipe": short, f"{arguments.long}_settings_in_{arguments.baseline}": long}
        | ratios,
        arguments.json,
    )


if __name__ == "__main__":
    main()
