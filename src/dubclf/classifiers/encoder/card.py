"""The model card of an export."""

import json

from dubclf.classifiers.folder import Saved
from dubclf.dataset.schema import LabelColumn

PIPELINE_USE = """from transformers import pipeline

classify = pipeline("text-classification", model="PATH/TO/THIS/FOLDER", truncation=True{options})
print(classify({example}))"""

ONNX_USE = """import json
import numpy as np
import onnxruntime
from tokenizers import Tokenizer

config = json.load(open("dub_config.json", encoding="utf-8"))
classes = json.load(open("label_maps.json", encoding="utf-8"))
tokenizer = Tokenizer.from_file("tokenizer.json")
tokenizer.enable_truncation(config["max_len"])
tokenizer.enable_padding(pad_id=config["pad_id"])
session = onnxruntime.InferenceSession("model.onnx")

batch = tokenizer.encode_batch([{example}])
fields = {{"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}}
feed = {{i.name: np.array([getattr(row, fields[i.name]) for row in batch], np.int64) for i in session.get_inputs()}}
for (column, names), probabilities in zip(classes.items(), session.run(None, feed)):
    print(column, [names[index] for index in probabilities.argmax(axis=1)])"""


def transformers_card(saved: Saved, column: LabelColumn) -> str:
    example = '{"text": "…", "text_pair": "…"}' if len(saved.schema.text_columns) == 2 else '"Где мой заказ?"'
    use = PIPELINE_USE.format(options=", top_k=None" if column.multi_label else "", example=example)
    front = "---\nlanguage: ru\nlibrary_name: transformers\npipeline_tag: text-classification\n---\n\n"
    return front + _card(saved, [column], use, "Load it in fp32 or bf16: the range of fp16 is too narrow for its head.")


def onnx_card(saved: Saved) -> str:
    example = (
        '(config["prefix"] + "…", "…")'
        if len(saved.schema.text_columns) == 2
        else 'config["prefix"] + "Где мой заказ?"'
    )
    outputs = "The outputs are `probabilities_<i>` for each column in order, and then the raw `logits_<i>`."
    return _card(saved, saved.schema.columns, ONNX_USE.format(example=example), outputs)


def _card(saved: Saved, columns: list[LabelColumn], use: str, remark: str) -> str:
    training = saved.training
    facts = {
        "fine_tuned_from": training["settings"]["checkpoint"],
        "layers_kept": training["settings"]["layers"] or "all",
        "max_len": saved.config["max_len"],
        "data": training["data"],
        "quick_run": training["quick"],
        "columns": {
            column.name: {"cross_validated": training["metrics"]["labels"][column.name], "classes": column.classes}
            | ({"thresholds": saved.calibration[column.name].thresholds} if column.multi_label else {})
            for column in columns
        },
    }
    # As JSON in a fence, where no label can start a line, users' names stay text.
    return (
        f"# {training['name']}\n\nA Russian text classifier, trained with dubclf. Its probabilities are calibrated. "
        "Give it texts in Unicode NFC.\n\n"
        f"```python\n{use}\n```\n\n{remark}\n\n"
        "The figures below are from cross-validation; these weights were then trained on all rows. Where a column has "
        "thresholds, its answer is every class at or above its own, or else the class that comes closest.\n\n"
        f"```json\n{json.dumps(facts, ensure_ascii=False, indent=2)}\n```\n"
    )
