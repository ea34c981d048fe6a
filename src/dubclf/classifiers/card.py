"""The model card of an export."""

import json
from collections.abc import Sequence
from typing import Any

from dubclf.portable.saved import Saved, parts_of
from dubclf.portable.schema import LabelColumn

PIPELINE_USE = """from transformers import pipeline

classify = pipeline("text-classification", model="PATH/TO/THIS/FOLDER", truncation=True{options})
print(classify({example}))"""

ONNX_USE = """import classifier

model = classifier.load("PATH/TO/THIS/FOLDER")
print(model.predict([{example}]))
print(model.classify([{example}]))  # with each label's confidence"""


def transformers_card(saved: Saved, column: LabelColumn) -> str:
    """The README.md of one label column's folder in an `hf` export."""
    example = '{"text": "…", "text_pair": "…"}' if len(saved.schema.text_columns) == 2 else '"Где мой заказ?"'
    options = ", top_k=None" if column.multi_label else ""
    usage = PIPELINE_USE.format(options=options, example=example)
    remark = "Load it in fp32 or bf16: the range of fp16 is too narrow for its head."
    if saved.tidies:
        remark += (
            "\n\nIt was trained and checked on tidied texts, and this export does not tidy. A text in capitals, or "
            "with Latin look-alike letters, may get another answer than from dubclf."
        )
    front_matter = "---\nlanguage: ru\nlibrary_name: transformers\npipeline_tag: text-classification\n---\n\n"
    return front_matter + _card(saved, [column], usage, remark)


def onnx_card(saved: Saved, checked: dict[str, Any] | None = None, alphabets: Sequence[str] = ()) -> str:
    """The README.md of an ONNX export. `checked` is its agreement with the trained model, as export.json has it.

    `alphabets` are those that a trimmed one has kept.
    """
    example = '("…", "…")' if len(saved.schema.text_columns) == 2 else '"Где мой заказ?"'
    remark = "`classifier.py` is in this folder, and needs only `pip install -r requirements.txt`."
    if alphabets:
        remark += (
            f"\n\nIts vocabulary is trimmed. It is good for texts in these alphabets: {', '.join(alphabets)}. They may "
            "have digits, signs, emoji and some words in plain Latin letters. Other texts are read badly or not at all."
        )
    if checked:
        remark += f"\n\nIt gives the trained model's labels for {_share(checked)} rows that it was checked on"
        remark += f", and for {_share(checked['test_rows'])} test rows." if "test_rows" in checked else "."
    return _card(saved, saved.schema.columns, ONNX_USE.format(example=example), remark)


def _share(checked: dict[str, Any]) -> str:
    return f"{checked['same_labels']:.1%} of the {checked['rows']:,}"


def _column_facts(saved: Saved, column: LabelColumn) -> dict[str, Any]:
    facts = {"cross_validated": saved.training["metrics"]["labels"][column.name], "classes": column.classes}
    if column.multi_label:
        facts["thresholds"] = saved.calibration[column.name].thresholds
        facts["allows_none"] = column.allows_none
    return facts


def _card(saved: Saved, columns: list[LabelColumn], usage: str, remark: str) -> str:
    training = saved.training
    members = parts_of(saved) or [saved]
    facts = {
        "made_from": [member.training["settings"] for member in members],
        "data": training["data"],
        "quick_run": training["quick"],
        "columns": {column.name: _column_facts(saved, column) for column in columns},
    }
    # As JSON in a fence, where no label can start a line, users' names stay text.
    return (
        f"# {training['name']}\n\nA Russian text classifier, trained with dubclf. Its probabilities are calibrated. "
        "Give it texts in Unicode NFC.\n\n"
        f"```python\n{usage}\n```\n\n{remark}\n\n"
        "The figures below are from cross-validation; these weights were then trained on all rows. Where a column has "
        "thresholds, its answer is every class at or above its own, or else the closest, unless it allows none.\n\n"
        f"```json\n{json.dumps(facts, ensure_ascii=False, indent=2)}\n```\n"
    )
