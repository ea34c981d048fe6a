"""The form in which the models see a text, and that in which classes are compared."""

import re
import unicodedata
from functools import lru_cache

# One text, or the two halves of a pair.
Text = tuple[str, ...]

INVISIBLE = re.compile("[\ufeff\u200b\u00ad]")
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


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
