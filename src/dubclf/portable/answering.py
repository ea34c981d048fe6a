"""From texts to answers, for a model of any kind."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .calibration import Calibrated, calibrate
from .errors import UserError, sentence
from .exported import EXPORTED, load_parts
from .saved import Saved, Scorer, open_saved
from .schema import Label, LabelColumn, Scores
from .text import Text, clean

# A text, or for a model of pairs its two halves.
Input = str | Sequence[str]


@dataclass(frozen=True, slots=True)
class Prediction:
    """One column's answer for one text. All three are None if the text is empty."""

    label: Label = None
    confidence: float | None = None
    # In the order of the column's classes.
    probabilities: np.ndarray | None = None
    # Only when it is explained.
    why: dict[str, list[Any]] | None = None


def withhold_doubtful(predictions: dict[str, Prediction], thresholds: dict[str, float]) -> dict[str, Prediction]:
    """One text's predictions, with no label where it is less sure than its column's threshold."""
    return {
        name: prediction if (prediction.confidence or 0) >= thresholds.get(name, 0) else replace(prediction, label=None)
        for name, prediction in predictions.items()
    }


class Answering:
    """A loaded model with its calibration, which takes users' texts and gives labels."""

    def __init__(self, saved: Saved, model: Scorer) -> None:
        self.saved = saved
        self.model = model
        self.schema = saved.schema

    def predict(self, texts: Iterable[Input], min_accuracy: float | None = None) -> list[dict[str, Label]]:
        """For each text, its label in each column: a class, or a list of them if multi-label.

        It is None if the text is empty, or if the answer is too doubtful to be right as often as `min_accuracy`.
        """
        return [{name: answer["label"] for name, answer in row.items()} for row in self.classify(texts, min_accuracy)]

    def classify(self, texts: Iterable[Input], min_accuracy: float | None = None) -> list[dict[str, dict[str, Any]]]:
        """As `predict`, with `{"label", "confidence"}` for each column. A withheld label keeps its confidence."""
        thresholds = None if min_accuracy is None else self.thresholds_for(min_accuracy, warnings.warn)
        return [
            {name: {"label": answer.label, "confidence": answer.confidence} for name, answer in row.items()}
            for row in self.answers(texts, thresholds)
        ]

    def thresholds_for(self, min_accuracy: float, warn: Callable[[str], None]) -> dict[str, float]:
        """For each column, the confidence that an answer needs. Where none would do, it warns and gives infinity."""
        if not 0 < min_accuracy <= 1:
            template = "The least accuracy is a share between 0 and 1, such as 0.95; found {:g}."
            raise UserError(sentence(template, min_accuracy))
        thresholds = {}
        for name, calibration in self.saved.calibration.items():
            threshold = calibration.confidence_for(min_accuracy)
            if threshold is None:
                threshold = float("inf")
                most = max((promise.accuracy for promise in calibration.promises()), default=0)
                template = (
                    "An accuracy of {:.1%} is out of reach for {!r}: cross-validation can promise "
                    "at most {:.1%}, on its surest answers. That column gets no labels."
                )
                warn(sentence(template, min_accuracy, name, most))
            thresholds[name] = threshold
        return thresholds

    def predict_proba(self, texts: Iterable[Input]) -> list[dict[str, dict[str, float]]]:
        """For each text, each column's calibrated probability of each class. An empty text has no classes."""

        def by_class(column: LabelColumn, answer: Prediction) -> dict[str, float]:
            if answer.probabilities is None:
                return {}
            return dict(zip(column.classes, answer.probabilities.tolist(), strict=False))

        columns = self.schema.columns
        return [{column.name: by_class(column, row[column.name]) for column in columns} for row in self.answers(texts)]

    def answers(
        self, texts: Iterable[Input], thresholds: dict[str, float] | None = None
    ) -> list[dict[str, Prediction]]:
        """For each text, its prediction in each column. A label less sure than its column's threshold is withheld."""
        if isinstance(texts, str):
            raise TypeError("Pass a list of texts, even for one: predict([text]).")
        # Going through either would give its column names.
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            columns = self.schema.text_columns
            picked = (
                f"table[{columns[0]!r}]" if len(columns) == 1 else f"zip(table[{columns[0]!r}], table[{columns[1]!r}])"
            )
            raise TypeError(f"Pass the texts, and not a whole {type(texts).__name__}: predict({picked}).")
        cleaned = [self.as_text(text) for text in texts]
        empty_answer = {column.name: Prediction() for column in self.schema.columns}
        answers = [dict(empty_answer) for _ in cleaned]
        filled_rows = [row for row, text in enumerate(cleaned) if any(text)]
        if not filled_rows:
            return answers
        calibrated = self.calibrated([cleaned[row] for row in filled_rows])
        for column in self.schema.columns:
            labels = column.decode(calibrated.answers[column.name])
            confidences = calibrated.confidences[column.name].tolist()
            probabilities = calibrated.probabilities[column.name]
            for row, label, confidence, by_class in zip(filled_rows, labels, confidences, probabilities, strict=True):
                answers[row][column.name] = Prediction(label, confidence, by_class)
        return [withhold_doubtful(by_column, thresholds) for by_column in answers] if thresholds else answers

    def probabilities(self, texts: list[Text]) -> Scores:
        """For each column, a matrix of texts by classes. The texts are clean already."""
        return self.calibrated(texts).probabilities

    def calibrated(self, texts: list[Text]) -> Calibrated:
        """The probabilities, answers and confidences, as arrays. The texts are clean already."""
        return calibrate(self.saved.calibration, self.model.scores(texts))

    def as_text(self, text: Input | None) -> Text:
        """A caller's text or pair as the model takes it: a cleaned string for each text column."""
        columns = self.schema.text_columns
        # pandas gives NaN for an empty cell.
        if text is None or (isinstance(text, float) and np.isnan(text)):
            return ("",) * len(columns)
        halves = [text] if isinstance(text, str | Mapping) or not isinstance(text, Iterable) else list(text)
        if len(halves) != len(columns) or not all(isinstance(half, str) for half in halves):
            shape = "a string" if len(columns) == 1 else f"a pair of strings ({', '.join(columns)})"
            raise UserError(f"This model takes each text as {shape}; found {text!r:.80}.")
        return tuple(clean(half) for half in halves)


def load(folder: str | PathLike[str]) -> Answering:
    """Open an ONNX export. The result has `predict`, `classify` and `predict_proba`."""
    saved = open_saved(Path(folder))
    return Answering(saved, load_parts(saved, lambda part: EXPORTED[part.config["kind"]](part)))
