"""Texts that a spreadsheet has changed, and the rows that they were made from."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from dubclf.dataset.identity import text_key
from dubclf.dataset.twins import RowT
from dubclf.portable.text import Text
from dubclf.support.spreadsheet import EXCEL_CELL_LETTERS

# An emoji becomes one question mark or several.
QUESTION_MARKS = re.compile(r"\?+")
LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


def as_excel_saves(text: Text) -> Text:
    """What is left of a text once Excel has saved it as a Russian CSV: `007` is `7`, and an emoji is `?`."""
    halves = []
    for half in text:
        in_code_page = half[:EXCEL_CELL_LETTERS].encode("cp1251", "replace").decode("cp1251")
        halves.append(LEADING_ZEROS.sub("", QUESTION_MARKS.sub("?", in_code_page)).strip())
    return tuple(halves)


def originals_of_damaged(texts: Iterable[Text], rows: Sequence[RowT]) -> dict[Text, list[RowT]]:
    """For each text that no row has, and that a spreadsheet would have made of some, those rows."""
    strays = defaultdict(list)
    for text in set(texts) - {row.text for row in rows}:
        # A text with a letter that cp1251 lacks has not been through it.
        if as_excel_saves(text) == tuple(QUESTION_MARKS.sub("?", half) for half in text):
            strays[as_excel_saves(text)].append(text)
    originals = defaultdict(list)
    for row in rows if strays else ():
        for text in strays.get(as_excel_saves(row.text), ()):
            if text_key(text) != row.key:
                originals[text].append(row)
    return originals
