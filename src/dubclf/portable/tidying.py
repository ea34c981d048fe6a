"""`train.tidy`: a text as people type it, brought nearer to the tidy ones that a model has learned from.

Saved models run this code, so a change to what it returns changes their answers.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .saved import Saved, Scorer
from .schema import Scores
from .text import Text

LATIN_LOOK_ALIKES = "aceëkopxyABCEËHKMOPTXY"
AS_RUSSIAN = str.maketrans(LATIN_LOOK_ALIKES, "асеёкорхуАВСЕЁНКМОРТХУ")
RUSSIAN_LETTER = re.compile("[а-яёА-ЯЁ]")
RUSSIAN_CAPITAL = re.compile("[А-ЯЁ]")
LETTERS = re.compile(r"[^\W\d_]+")
# A word, or a code such as АБ-1234.
WORD = re.compile(r"\w+(?:[-/]\w+)*")
DIGIT = re.compile(r"\d")
SENTENCE_START = re.compile(r"(^|[.!?…]\s)([^\w.!?…]*)([а-яё])")
# A text is in capitals if it has this many Russian letters outside its codes, and over this share are capital.
LEAST_LETTERS = 4
CAPITALS_SHARE = 0.7


def tidy(value: str) -> str:
    """With Russian letters for Latin look-alikes in Russian words, and as a sentence if it is mostly in capitals."""
    value = LETTERS.sub(_without_look_alikes, value)
    if not _is_in_capitals(value):
        return value
    lowered = WORD.sub(_in_lower_case, value)
    return SENTENCE_START.sub(lambda start: start[1] + start[2] + start[3].upper(), lowered)


def tidy_texts(texts: Iterable[Text]) -> list[Text]:
    return [tuple(map(tidy, text)) for text in texts]


def _without_look_alikes(word: re.Match[str]) -> str:
    """A word with no Russian letter, or with a Latin one that looks like none, is not Russian and stays."""
    in_russian = word[0].translate(AS_RUSSIAN)
    if in_russian != word[0] and RUSSIAN_LETTER.search(word[0]) and not RUSSIAN_LETTER.sub("", in_russian):
        return in_russian
    return word[0]


def _is_in_capitals(value: str) -> bool:
    words = "".join(word for word in WORD.findall(value) if not DIGIT.search(word))
    letters = len(RUSSIAN_LETTER.findall(words))
    return letters >= LEAST_LETTERS and len(RUSSIAN_CAPITAL.findall(words)) > CAPITALS_SHARE * letters


def _in_lower_case(word: re.Match[str]) -> str:
    """Latin letters and codes stay."""
    if DIGIT.search(word[0]):
        return word[0]
    return RUSSIAN_CAPITAL.sub(lambda letter: letter[0].lower(), word[0])


@dataclass(frozen=True)
class Tidied:
    """A model that is given every text tidied."""

    model: Scorer

    def scores(self, texts: Sequence[Text]) -> Scores:
        return self.model.scores(tidy_texts(texts))

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return self.model.count_truncated(tidy_texts(texts))


def as_trained(model: Scorer, saved: Saved) -> Scorer:
    """The model, behind the tidying if it was trained with that."""
    return Tidied(model) if saved.tidies else model
