"""One label as it is put before a person."""

from dataclasses import dataclass, replace

import numpy as np

from dubclf.portable.calibration import Calibrated
from dubclf.portable.schema import Schema
from dubclf.portable.text import Text

PROBABILITIES_KEPT = 20


@dataclass(frozen=True)
class Item:
    """One label to check. A test row never has the model's answer, so that none sways the person."""

    text: Text
    column: str
    # The label that it has now and the model's answer, as cells of the labels file.
    given: str = ""
    suggested: str = ""
    confidence: float | None = None
    # Its position among the prepared rows, and its line in the labels file.
    row: int | None = None
    line: int | None = None
    is_for_test: bool = False
    group: str = ""
    # Whether it is a text of `--input`, to which a label gives a row of its own.
    is_from_input: bool = False
    # Whether it is listed although it has a verdict.
    was_checked: bool = False
    # For a text that is not among the prepared rows, each class with its probability.
    probabilities: tuple[tuple[str, float], ...] = ()


def with_answer(item: Item, schema: Schema, answers: Calibrated, row: int) -> Item:
    """The item as it is, if the model lacks its column."""
    column = next((column for column in schema.columns if column.name == item.column), None)
    if column is None:
        return item
    [label] = column.decode(answers.answers[column.name][[row]])
    probabilities = answers.probabilities[column.name][row]
    likeliest = np.argsort(-probabilities)[:PROBABILITIES_KEPT]
    return replace(
        item,
        suggested=column.as_cell(label),
        confidence=round(float(answers.confidences[column.name][row]), 3),
        probabilities=tuple((column.classes[index], float(probabilities[index])) for index in likeliest),
    )
