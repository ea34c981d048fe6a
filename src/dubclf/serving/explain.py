"""Why this label? The words that it rests on, for any kind of model, and the labelled rows that are most alike."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from dubclf.analysis.similar import SimilarTexts
from dubclf.dataset.rows import Rows, read_rows
from dubclf.portable.answering import Answering
from dubclf.portable.schema import Bools, Floats
from dubclf.portable.text import Text
from dubclf.support.errors import UserError
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.tables import read_table

# A word, or an emoji or other symbol.
WORD = re.compile(r"\w+(?:-\w+)*|[\u2600-\u27bf\U0001f000-\U0001faff]")
# Each word tried costs a prediction.
WORDS_TRIED = 100
WORDS_SHOWN = 5
SIMILAR_SHOWN = 3
TEXTS_TOGETHER = 64
Why = dict[str, list[Any]]


def words_of(text: Text) -> list[str]:
    return list(dict.fromkeys(word for half in text for word in WORD.findall(half)))[:WORDS_TRIED]


def without(text: Text, word: str) -> Text:
    return tuple(" ".join(WORD.sub(lambda found: found[0] * (found[0] != word), half).split()) for half in text)


class Explainer:
    """A model folder holds no training texts, so similar rows come from the project, if this is one."""

    def __init__(self, model: Answering) -> None:
        self.model, self.rows = model, None
        with suppress(UserError):
            rows: Rows = read_rows(DEFAULT_LAYOUT.processed)
            self.lines = read_table(DEFAULT_LAYOUT.lines)["line"].to_pylist()
            self.rows, self.similar = rows, SimilarTexts([" ".join(text) for text in rows.texts])

    def __call__(self, texts: list[Text]) -> list[dict[str, Why]]:
        found: list[dict[str, Why]] = []
        for some in (texts[start : start + TEXTS_TOGETHER] for start in range(0, len(texts), TEXTS_TOGETHER)):
            words, first = list(map(words_of, some)), 0
            variants = [[text, *(without(text, word) for word in own)] for text, own in zip(some, words, strict=True)]
            said = self.model.calibrated([variant for own in variants for variant in own])
            for text, own in zip(some, words, strict=True):
                rows, near = slice(first, first + len(own) + 1), self._nearest(text)
                found.append(
                    {
                        column.name: {
                            "words": _telling(
                                own, said.probabilities[column.name][rows], said.answers[column.name][first]
                            ),
                            "similar": self._labelled(near, column.name),
                        }
                        for column in self.model.schema.columns
                    }
                )
                first = rows.stop
        return found

    def _nearest(self, text: Text) -> list[int]:
        return [row for row, _ in self.similar.nearest(" ".join(text), 10 * SIMILAR_SHOWN)] if self.rows else []

    def _labelled(self, near: list[int], name: str) -> list[dict[str, Any]]:
        if not (self.rows and name in self.rows.targets):
            return []
        labels, texts = self.rows.table[f"label.{name}"], self.rows.texts
        return [
            {
                "text": texts[row][0] if len(texts[row]) == 1 else texts[row],
                "label": labels[row].as_py(),
                "line": self.lines[row],
            }
            for row in near
            if self.rows.targets[name].given[row]
        ][:SIMILAR_SHOWN]


def _telling(words: list[str], probabilities: Floats, answer: Bools) -> list[str]:
    """The first row is the whole text's, and each other that of the text without one word."""
    shares = probabilities.clip(1e-12, 1 - 1e-12)
    odds = np.log(shares / (1 - shares))
    # For "none of these", the words that keep the likeliest class down.
    support = odds[:, answer].sum(axis=1) if answer.any() else -odds.max(axis=1)
    drops = support[0] - support[1:]
    return [words[at] for at in np.argsort(-drops, kind="stable")[:WORDS_SHOWN] if drops[at] > 0]
