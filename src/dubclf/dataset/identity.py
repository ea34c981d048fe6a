"""Which rows a person means by a text.

Folds and twins go by `text_key`, which ignores all punctuation. A label can turn on an emoticon, so hand work does not.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from dubclf.dataset.twins import twin_bits
from dubclf.portable.text import Text, text_key
from dubclf.support.files import digest
from dubclf.support.spreadsheet import EXCEL_CELL_LETTERS

# Such as `:-)`, `;(`, `:/` and `-_-`. One with a letter or a symbol, as `:D` has, already changes the text's key.
FACE = re.compile(r"(?P<eyes>[:;])['-]?(?P<mouth>[()\[\]]|[/\\*](?![\w/\\]))|(?P<eye>[-.*;@])_+(?P=eye)")
IN_BRACKETS = re.compile(r"\(([^()]*\w[^()]*)\)")
# In Russian a bracket alone is a smile, unless it ends an item's number.
BARE_MOUTH = re.compile(r"\(|(?<!\d)\)")
# An emoji becomes one question mark or several.
QUESTION_MARKS = re.compile(r"\?+")
LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


class HasText(Protocol):
    @property
    def text(self) -> Text: ...

    @property
    def key(self) -> str: ...


RowT = TypeVar("RowT", bound=HasText)


def emoticons(text: Text) -> str:
    """Each different emoticon of the text, in its plainest form: `:-)` and `)))` are both `:)`."""
    whole = "\n".join(text)
    faces = {face["eyes"] + face["mouth"] if face["eyes"] else face["eye"] + "_" for face in FACE.finditer(whole)}
    rest = IN_BRACKETS.sub(r"\1", FACE.sub(" ", whole))
    faces.update(":" + mouth for mouth in BARE_MOUTH.findall(rest))
    return " ".join(sorted(faces))


def verdict_key(text: Text) -> str:
    """Equal for texts that have the same `text_key` and the same emoticons."""
    return f"{text_key(text)}\n{emoticons(text)}"


def rows_meant(text: Text, same_key: Sequence[RowT]) -> list[RowT]:
    """Of the rows that share this text's `text_key`, those that have its emoticons.

    A text that was typed with none means them all, unless they differ in theirs.
    """
    wanted = emoticons(text)
    faces = [emoticons(row.text) for row in same_key]
    if not wanted and len(set(faces)) == 1:
        return list(same_key)
    return [row for row, face in zip(same_key, faces, strict=True) if face == wanted]


def twins_among(rows: Sequence[RowT], texts: Sequence[Text], similarity: float) -> list[RowT]:
    """The rows that have one of these texts, or a twin of one."""
    if not (rows and texts):
        return []
    keys = [*(row.key for row in rows), *map(text_key, texts)]
    is_given = np.repeat([0, 1], [len(rows), len(texts)])
    has_given_twin = twin_bits(keys, is_given, similarity)[: len(rows)]
    return [row for row, is_twin in zip(rows, has_given_twin, strict=True) if is_twin]


def sheet_key(text: Text) -> str:
    """Names exactly this text in a sheet. The letter in front keeps a spreadsheet from taking it for a number."""
    return "k" + digest(text)


def worn(text: Text) -> Text:
    """What is left of a text once Excel has saved it as a Russian CSV: `007` is `7`, and an emoji is `?`."""
    halves = []
    for half in text:
        in_code_page = half[:EXCEL_CELL_LETTERS].encode("cp1251", "replace").decode("cp1251")
        halves.append(LEADING_ZEROS.sub("", QUESTION_MARKS.sub("?", in_code_page)).strip())
    return tuple(halves)


def worn_originals(texts: Iterable[Text], rows: Sequence[RowT]) -> dict[Text, list[RowT]]:
    """For each text that no row has, and that a spreadsheet would have made of some, those rows."""
    strays = defaultdict(list)
    for text in set(texts) - {row.text for row in rows}:
        # A text with a letter that cp1251 lacks has not been through it.
        if worn(text) == tuple(QUESTION_MARKS.sub("?", half) for half in text):
            strays[worn(text)].append(text)
    originals = defaultdict(list)
    for row in rows if strays else ():
        for text in strays.get(worn(row.text), ()):
            if text_key(text) != row.key:
                originals[text].append(row)
    return originals
