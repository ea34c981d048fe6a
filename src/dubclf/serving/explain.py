"""Why this label? The words that it rests on, for any kind of model, and the labelled rows that are most alike."""

import re
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from dubclf.dataset.rows import Rows, read_rows
from dubclf.portable.answering import Answering
from dubclf.portable.schema import Bools, Floats
from dubclf.portable.text import Text
from dubclf.serving.neighbours import neighbours_among
from dubclf.support.errors import UserError
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.tables import read_table

# A word, or an emoji or other symbol.
WORD = re.compile(r"\w+(?:-\w+)*|[\u2600-\u27bf\U0001f000-\U0001faff]")
# Each word tried costs a prediction of the text's opening.
WORDS_TRIED = 100
OPENING_LETTERS = 2000
WORDS_SHOWN = 5
SIMILAR_SHOWN = 3
TEXTS_TOGETHER = 64
# One column's `words` and `similar` rows.
Why = dict[str, list[Any]]


def opening_of(text: Text) -> Text:
    return tuple(half[:OPENING_LETTERS] for half in text)


def words_of(text: Text) -> list[str]:
    """The text's first distinct words, as many as are tried."""
    words = [word for half in text for word in WORD.findall(half)]
    return list(dict.fromkeys(words))[:WORDS_TRIED]


def without(text: Text, word: str) -> Text:
    """The text with every occurrence of the word taken out."""

    def unless_it_is_the_word(match: re.Match[str]) -> str:
        return "" if match[0] == word else match[0]

    return tuple(" ".join(WORD.sub(unless_it_is_the_word, half).split()) for half in text)


class Explainer:
    """Explains by occlusion: a word matters by how far the answer falls when the text is scored without it.

    A model folder holds no training texts, so similar rows come from the project, if this is one.
    """

    def __init__(self, model: Answering, with_rows: bool = True) -> None:
        self.model = model
        self.rows: Rows | None = None
        if not with_rows:
            return
        with suppress(UserError):
            rows = read_rows(DEFAULT_LAYOUT.processed)
            self.lines = read_table(DEFAULT_LAYOUT.lines)["line"].to_pylist()
            self.nearest = neighbours_among(rows)
            self.rows = rows

    def __call__(self, texts: list[Text]) -> list[dict[str, Why]]:
        """For each text, the reasons for its answer in each label column."""
        explanations = []
        for start in range(0, len(texts), TEXTS_TOGETHER):
            explanations += self._explain_together(texts[start : start + TEXTS_TOGETHER])
        return explanations

    def _explain_together(self, texts: list[Text]) -> list[dict[str, Why]]:
        openings = list(map(opening_of, texts))
        words_by_text = list(map(words_of, openings))
        # Each opening is followed by its copies that lack one word each.
        variants_by_text = [
            [opening, *(without(opening, word) for word in words)]
            for opening, words in zip(openings, words_by_text, strict=True)
        ]
        distinct = dict.fromkeys(chain(texts, *variants_by_text))
        position = {text: number for number, text in enumerate(distinct)}
        calibrated = self.model.calibrated(list(distinct))

        explanations = []
        for text, words, variants in zip(texts, words_by_text, variants_by_text, strict=True):
            neighbours = self._neighbours(variants[0])
            explanation: dict[str, Why] = {}
            for column in self.model.schema.columns:
                probabilities = calibrated.probabilities[column.name][[position[variant] for variant in variants]]
                answer = calibrated.answers[column.name][position[text]]
                explanation[column.name] = {
                    "words": _strongest_words(words, probabilities, answer),
                    "similar": self._labelled_examples(neighbours, column.name),
                }
            explanations.append(explanation)
        return explanations

    def _neighbours(self, text: Text) -> list[int]:
        """The project's rows that are most like the text. They are more than are shown, as some may lack a label."""
        if not (self.rows and any(text)) or len(text) != len(self.rows.schema.text_columns):
            return []
        return self.nearest(text, 10 * SIMILAR_SHOWN)

    def _labelled_examples(self, neighbours: list[int], column: str) -> list[dict[str, Any]]:
        """The text, label and line of the first few neighbours that have a label in this column."""
        if not self.rows or column not in self.rows.targets:
            return []
        labels = self.rows.table[f"label.{column}"]
        labelled = [row for row in neighbours if self.rows.targets[column].given[row]]
        examples = []
        for row in labelled[:SIMILAR_SHOWN]:
            text = self.rows.texts[row]
            shown_text = text[0] if len(text) == 1 else text
            examples.append({"text": shown_text, "label": labels[row].as_py(), "line": self.lines[row]})
        return examples


def _strongest_words(words: list[str], probabilities: Floats, answer: Bools) -> list[str]:
    """The words whose removal lowers the answer's log-odds most, the strongest first.

    `probabilities` has a row for the text's opening and then one for that without each word. `answer` marks the
    classes that the whole text was given.
    """
    probabilities = probabilities.clip(1e-12, 1 - 1e-12)
    log_odds = np.log(probabilities / (1 - probabilities))
    # For "none of these", the words that keep the likeliest class down.
    support = log_odds[:, answer].sum(axis=1) if answer.any() else -log_odds.max(axis=1)
    drops = support[0] - support[1:]
    strongest = np.argsort(-drops, kind="stable")[:WORDS_SHOWN]
    return [words[index] for index in strongest if drops[index] > 0]
