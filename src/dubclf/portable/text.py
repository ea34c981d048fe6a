"""The forms of a text: as the models see it, and as it is compared with others."""

import re
import unicodedata
from functools import cache, lru_cache

# One text, or the two halves of a pair.
Text = tuple[str, ...]

INVISIBLE = re.compile("[\ufeff\u200b\u00ad]")
LONE_SURROGATE = re.compile("[\ud800-\udfff]")
NOT_WORD = re.compile(r"[\W_]")


def clean(value: str) -> str:
    """The text as a model gets it, in training and in prediction: what is the same to the eye becomes the same."""
    value = INVISIBLE.sub("", value)
    value = LONE_SURROGATE.sub("\ufffd", value)
    value = value.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
    return unicodedata.normalize("NFC", value).strip()


def fold_spelling(value: str) -> str:
    """The text in lower case, with е for ё."""
    return value.casefold().replace("ё", "е")


@lru_cache(maxsize=50_000)
def class_key(label: str) -> str:
    """A key that is equal for labels that differ only in case, ё, spacing, letter width or a final full stop."""
    key = " ".join(fold_spelling(unicodedata.normalize("NFKC", label)).split())
    return key.removesuffix(".").rstrip() or key


def text_key(text: Text) -> str:
    """A key that is equal for texts that differ only in case, punctuation, spacing and ё. Emoji and symbols count."""
    halves = []
    for half in text:
        letters_and_symbols = NOT_WORD.sub(lambda sign: _if_symbol(sign[0]), fold_spelling(half))
        # Texts of punctuation alone would otherwise all be equal.
        halves.append(letters_and_symbols or half)
    return "\t".join(halves)


@cache
def _if_symbol(character: str) -> str:
    return character if unicodedata.category(character).startswith("S") else ""
