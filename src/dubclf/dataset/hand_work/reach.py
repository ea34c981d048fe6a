"""Which rows a person means by a text."""

from collections.abc import Sequence

from dubclf.dataset.identity import emoticons
from dubclf.dataset.twins import RowT
from dubclf.portable.text import Text


def rows_meant(text: Text, same_key: Sequence[RowT]) -> list[RowT]:
    """Of the rows that share this text's `TextKey`, those that have its emoticons.

    A text that was typed with none means them all, unless they differ in theirs.
    """
    wanted = emoticons(text)
    faces = [emoticons(row.text) for row in same_key]
    if not wanted and len(set(faces)) == 1:
        return list(same_key)
    return [row for row, face in zip(same_key, faces, strict=True) if face == wanted]
