"""What makes two texts, two rows or two files the same. Each notion has its own type, and its users.

| Type          | Equal for                                            | Used by                                    |
|---------------|------------------------------------------------------|--------------------------------------------|
| `Text`        | The same letters                                     | Repeats, verdicts                          |
| `SheetKey`    | The same, as a digest                                | Sheets                                     |
| `LooseKey`    | The same but for case, spacing, ё and punctuation    | Verdicts whose own text is gone, conflicts |
| `TextKey`     | The same, and emoticons do not count either          | Twins, folds                               |
| `TextHash`    | The same, as a digest                                | All that is stored without the texts       |
| `CollectedId` | One `TextKey` and the collector's labels             | Batches of relabelled rows                 |
| `Place`       | One `TextKey` and group, whatever the labels         | Batches of new rows                        |
| `RowId`       | One `Text`, group and labels                         | Fits and their answers                     |

The digests are stored in users' projects, so none may change.
"""

import heapq
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import NewType

from dubclf.portable.text import Text, fold_spelling
from dubclf.support.files import digest

SheetKey = NewType("SheetKey", str)
LooseKey = NewType("LooseKey", str)
TextKey = NewType("TextKey", str)
TextHash = NewType("TextHash", str)
CollectedId = NewType("CollectedId", str)
Place = NewType("Place", str)
RowId = NewType("RowId", str)

NOT_WORD = re.compile(r"[\W_]")
# Such as `:-)`, `;(`, `:/` and `-_-`. One with a letter or a symbol, as `:D` has, already changes the text's key.
FACE = re.compile(r"(?P<eyes>[:;])['-]?(?P<mouth>[()\[\]]|[/\\*](?![\w/\\]))|(?P<eye>[-.*;@])_+(?P=eye)")
IN_BRACKETS = re.compile(r"\(([^()]*\w[^()]*)\)")
# In Russian a bracket alone is a smile, unless it ends an item's number.
BARE_MOUTH = re.compile(r"\(|(?<!\d)\)")
SKETCH_SIZE = 200
# Below this share of texts in common, a file is another data set and not another snapshot.
SAME_DATASET_SHARE = 0.1


def sheet_key(text: Text) -> SheetKey:
    """The letter in front keeps a spreadsheet from taking it for a number."""
    return SheetKey("k" + digest(text))


def loose_key(text: Text) -> LooseKey:
    return LooseKey(f"{text_key(text)}\n{emoticons(text)}")


def emoticons(text: Text) -> str:
    """Each different emoticon of the text, in its plainest form: `:-)` and `)))` are both `:)`."""
    whole = "\n".join(text)
    faces = {face["eyes"] + face["mouth"] if face["eyes"] else face["eye"] + "_" for face in FACE.finditer(whole)}
    rest = IN_BRACKETS.sub(r"\1", FACE.sub(" ", whole))
    faces.update(":" + mouth for mouth in BARE_MOUTH.findall(rest))
    return " ".join(sorted(faces))


def text_key(text: Text) -> TextKey:
    """The text's letters, digits, emoji and symbols, in lower case and with е for ё."""
    halves = []
    for half in text:
        letters_and_symbols = NOT_WORD.sub(lambda sign: _if_symbol(sign[0]), fold_spelling(half))
        # Texts of punctuation alone would otherwise all be equal.
        halves.append(letters_and_symbols or half)
    return TextKey("\t".join(halves))


@cache
def _if_symbol(character: str) -> str:
    return character if unicodedata.category(character).startswith("S") else ""


def hash_of_key(key: TextKey) -> TextHash:
    return TextHash(digest(key))


@lru_cache(maxsize=100_000)  # each save of the hand work asks for all of them
def text_hash(text: Text) -> TextHash:
    return hash_of_key(text_key(text))


def collected_id(key: TextKey, labels: object) -> CollectedId:
    return CollectedId(digest(key, labels))


def place_of(hashed: TextHash, group: str) -> Place:
    return Place(f"{hashed}/{digest(group)}")


def hash_in(place: str) -> TextHash:
    return TextHash(place.partition("/")[0])


def row_id(text: Text, group: str, labels: object) -> RowId:
    return RowId(digest(text, group, labels))


def sketch_of(hashes: Iterable[TextHash]) -> list[TextHash]:
    """The smallest few: a random sample that is alike wherever it is drawn, known as a bottom-k sketch."""
    return heapq.nsmallest(SKETCH_SIZE, set(hashes))


def is_same_dataset(sketch: Collection[TextHash], hashes: Collection[TextHash]) -> bool | None:
    """Whether a sketch and the texts of a file, or another sketch, are of one data set. None if too few can tell."""
    # A sketch lacks nothing up to its last hash, so only there can the two be compared.
    last = min(max(sketch, default=""), max(hashes, default=""))
    one = {hashed for hashed in sketch if hashed <= last}
    other = {hashed for hashed in hashes if hashed <= last}
    if not (one and other):
        return None
    return len(one & other) >= SAME_DATASET_SHARE * min(len(one), len(other))
