"""Which rows a person means by a text.

Folds and twins go by `text_key`, which ignores all punctuation. A label can turn on an emoticon, so hand work does not.
"""

import re
from collections.abc import Sequence
from typing import Protocol, TypeVar

from dubclf.portable.text import Text, text_key

# Such as `:-)`, `;(`, `:/` and `-_-`. One with a letter or a symbol, as `:D` has, already changes the text's key.
FACE = re.compile(r"(?P<eyes>[:;])['-]?(?P<mouth>[()\[\]]|[/\\*](?![\w/\\]))|(?P<eye>[-.*;@])_+(?P=eye)")
IN_BRACKETS = re.compile(r"\(([^()]*\w[^()]*)\)")
# In Russian a bracket alone is a smile, unless it ends an item's number.
BARE_MOUTH = re.compile(r"\(|(?<!\d)\)")


class HasText(Protocol):
    @property
    def text(self) -> Text: ...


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
