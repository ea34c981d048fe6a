"""What a collector writes in place of a class: the class in disguise, or no class at all."""

import re
from collections.abc import Mapping

QUOTES = re.compile(r"""["'`«»“”„‘’*]""")
WRAPPING = re.compile(r"^[\[(_]+(.*?)[\])_]+$|[;,:!.]+$")
WORD = re.compile(r"\w+")
# Latin letters, and the Cyrillic ones that they pass for in one case or the other.
LOOK_ALIKES = str.maketrans("abcehkmoptxyë", "авсенкмортхуе")
MIXED_WORD = re.compile("[a-zë][а-я]|[а-я][a-zë]")
NOT_AN_ANSWER = re.compile(
    r"^(n/?a|н/д|nan|null|none|undefined|error|\?+|-+)$"
    r"|^(\w*error|\w*exception|ошибка)(:| \d{3})|^(http )?[45]\d\d [a-z]|rate.?limit.? ?(ex|re)|timed out|traceback"
    r"|^(sorry|i'm sorry|i cannot|i can't|as an ai|извините|к сожалению|я не могу|не удалось|не могу)\b.* "
    r"|^\{.*:"
)
# Unreadable bytes, and UTF-8 read as cp1251 or Latin-1.
GARBLED = re.compile(r"\ufffd|\?{3}|(?:[РС][^\sА-яA-Za-z\d]){2}|(?:[ÐÑ].){3}|[à-ÿ]{4}")
WHOLE_WITH_DECIMAL = re.compile(r"(-?\d+)[.,]0")
# What sets an explanation off from the class that it follows.
EXPLAINING = re.compile(r"[:(—–,]| - |\. ")
# An explanation is a class this many times rarer than the one that it names.
RARER = 3
# Only this many of the commonest classes are looked for in another's name.
MOST_COMPARED = 200


def without_decoration(key: str) -> str:
    """Without quotes, asterisks and stray signs. In a short label, such as `A*` or `5'`, they may be the point."""
    unquoted = QUOTES.sub("", key)
    unwrapped = WRAPPING.sub(lambda match: match[1] or "", unquoted)
    bare = " ".join(unwrapped.split())
    is_in_quotes = len(key) > 2 and QUOTES.match(key[0]) and QUOTES.match(key[-1])
    if len(bare) >= 3 or (bare and is_in_quotes):
        return bare
    return key


def meant_classes(sizes: Mapping[str, int]) -> dict[str, str]:
    """Each class key that is another one in disguise, with that one. `sizes` has each key's number of rows.

    Keys are one class if they differ only in decoration, or in Latin letters that look like Cyrillic ones. The one
    that was meant is the plainest of them, and then the commonest.
    """

    def plainest_first(key: str) -> tuple[bool, bool, int, str]:
        return without_decoration(key) != key, bool(MIXED_WORD.search(key)), -sizes[key], key

    plainest_by_look: dict[str, str] = {}
    meant = {}
    for key in sorted(sizes, key=plainest_first):
        look = without_decoration(key).translate(LOOK_ALIKES)
        plainest = plainest_by_look.setdefault(look, key)
        if plainest != key:
            meant[key] = plainest
    return meant


def junk_classes(sizes: Mapping[str, int]) -> dict[str, str]:
    """Each class that looks like no class, with the one that it names or else an empty string.

    Such a class is an error message, a refusal, garbled bytes, a rare and far wordier label than the usual ones, a
    commoner class with an explanation, or `1.0` beside `1`. `sizes` has each class's number of rows.
    """
    # Each word has a space on both sides, so that one name is found in another only by whole words.
    spaced = {name: " ".join(["", *WORD.findall(name.casefold()), ""]) for name in sizes}
    commonest = sorted(sizes, key=lambda name: -sizes[name])[:MOST_COMPARED]
    usual_words = max((len(spaced[name].split()) for name in commonest[:5]), default=0)
    junk = {}
    for name, size in sizes.items():
        # pandas writes whole numbers so whenever some cell of theirs is empty.
        if (whole := WHOLE_WITH_DECIMAL.fullmatch(name)) and whole[1] in sizes:
            junk[name] = whole[1]
            continue
        is_no_answer = bool(NOT_AN_ANSWER.search(name.casefold()) or GARBLED.search(name))
        is_wordy = size <= 2 and len(spaced[name].split()) > 2 * usual_words + 3
        if not (is_no_answer or is_wordy or EXPLAINING.search(name)):
            continue
        least_size = size + 1 if is_no_answer else RARER * size
        named = [other for other in commonest if sizes[other] >= least_size and spaced[other] in spaced[name]]
        if is_no_answer or is_wordy or named:
            junk[name] = named[0] if len(named) == 1 else ""
    return junk
