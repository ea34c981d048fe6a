"""The model card of an export."""

import json

from dubclf.portable.saved import Saved, parts_of
from dubclf.portable.schema import LabelColumn

PIPELINE_USE = """from transformers import pipeline

classify = pipeline("text-classification", model="PATH/TO/THIS/FOLDER", truncation=True{options})
print(classify({example}))"""

ONNX_USE = """import classifier

model = classifier.load("PATH/TO/THIS/FOLDER")
print(model.predict([{example}]))"""


def transformers_card(saved: Saved, column: LabelColumn) -> str:
    example = '{"text": "…", "text_pair": "…"}' if len(saved.schema.text_columns) == 2 else '"Где мой заказ?"'
    use = PIPELINE_USE.format(options=", top_k=None" if column.multi_label else "", example=example)
    front = "---\nlanguage: ru\nlibrary_name: transformers\npipeline_tag: text-classification\n---\n\n"
    return front + _card(saved, [column], use, "Load it in fp32 or bf16: the range of fp16 is too narrow for its head.")


def onnx_card(saved: Saved) -> str:
    example = '("…", "…")' if len(saved.schema.text_columns) == 2 else '"Где мой заказ?"'
    remark = "`classifier.py` is in this folder, and needs only `pip install -r requirements.txt`."
    return _card(saved, saved.schema.columns, ONNX_USE.format(example=example), remark)


def _card(saved: Saved, columns: list[LabelColumn], use: str, remark: str) -> str:
    training = saved.training
    facts = {
        "made_from": [part.training["settings"] for part in parts_of(saved) or [saved]],
        "data": training["data"],
        "quick_run": training["quick"],
        "columns": {
            column.name: {"cross_validated": training["metrics"]["labels"][column.name], "classes": column.classes}
            | (
                {"thresholds": saved.calibration[column.name].thresholds, "allows_none": column.allows_none}
                if column.multi_label
                else {}
            )
            for column in columns
        },
    }
    # As JSON in a fence, where no label can start a line, users' names stay text.
    return (
        f"# {training['name']}\n\nA Russian text classifier, trained with dubclf. Its probabilities are calibrated. "
        "Give it texts in Unicode NFC.\n\n"
        f"```python\n{use}\n```\n\n{remark}\n\n"
        "The figures below are from cross-validation; these weights were then trained on all rows. Where a column has "
        "thresholds, its answer is every class at or above its own, or else the closest, unless it allows none.\n\n"
        f"```json\n{json.dumps(facts, ensure_ascii=False, indent=2)}\n```\n"
    )
