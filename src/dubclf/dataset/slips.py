"""What a collector writes in place of a class: the class in disguise, or no class at all."""

import re
from collections.abc import Mapping

QUOTES = re.compile(r"""["'`«»“”„‘’*]""")
WRAPPING = re.compile(r"^[\[(_]+(.*?)[\])_]+$|[;,:!.]+$")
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
EXPLAINING = re.compile(r"[:(—–,]| - |\. ")
# An explanation is a class this many times rarer than the one that it names.
RARER = 3


def undressed(key: str) -> str:
    """Without quotes, asterisks and stray signs. In a short label, such as `A*` or `5'`, they may be the point."""
    bare = " ".join(WRAPPING.sub(lambda found: found[1] or "", QUOTES.sub("", key)).split())
    is_wrapped = len(key) > 2 and QUOTES.match(key[0]) and QUOTES.match(key[-1])
    return bare if len(bare) >= 3 or (bare and is_wrapped) else key


def meant_classes(sizes: Mapping[str, int]) -> dict[str, str]:
    """Each class key that is another one in disguise, with that one."""
    first: dict[str, str] = {}
    plainest = sorted(sizes, key=lambda key: (undressed(key) != key, bool(MIXED_WORD.search(key)), -sizes[key], key))
    meant = {key: first.setdefault(undressed(key).translate(LOOK_ALIKES), key) for key in plainest}
    return {key: plain for key, plain in meant.items() if plain != key}


def junk_classes(sizes: Mapping[str, int]) -> dict[str, str]:
    """Each class that looks like no class, with the one that it names or else an empty string."""
    words = {name: " ".join(["", *re.findall(r"\w+", name.casefold()), ""]) for name in sizes}
    commonest, junk = sorted(sizes, key=lambda name: -sizes[name])[:200], {}
    usual_words = max((words[name].count(" ") for name in commonest[:5]), default=0)
    for name, size in sizes.items():
        is_junk = bool(NOT_AN_ANSWER.search(name.casefold()) or GARBLED.search(name))
        is_wordy = size <= 2 and words[name].count(" ") > 2 * usual_words + 2
        if not (is_junk or is_wordy or EXPLAINING.search(name)):
            continue
        least = size + 1 if is_junk else RARER * size
        named = [other for other in commonest if sizes[other] >= least and words[other] in words[name]]
        if is_junk or is_wordy or named:
            junk[name] = named[0] if len(named) == 1 else ""
    return junk
