"""Families: a text and its rewordings. A model that has learned one of them gets the others right too easily.

Each new text is compared with its nearest earlier one, and may join that one's family. Labels play no part. This is
decided once, and the record of the folds keeps it.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from dubclf.dataset.identity import TextHash
from dubclf.dataset.nearest import GramIndex
from dubclf.dataset.snapshot import TEXT_GROUP_PREFIX
from dubclf.portable.schema import Bools, Floats, Ints
from dubclf.portable.text import Text

# A text always joins its nearest earlier one at this cosine.
SURE_COSINE = 0.7
# And at this one if that lies within a few lines, as when a collector writes several wordings in a run.
BESIDE_COSINE = 0.2
BESIDE_LINES = 5
# The collector is rewording if over this share of the new texts are nearer to another than nearly all old ones are.
REWORDING_SHARE = 0.2
NEARLY_ALL = 0.95
# Or, which needs no old texts, if over this share of them stand out: at this many times the cosine of their own lower
# quartile, which is that of texts that reword nothing, and at least at this cosine.
OUTSTANDING_SHARE = 0.15
OUTSTANDING_TIMES = 3
OUTSTANDING_COSINE = 0.55
# Among a handful of new texts, either share is reached by chance.
LEAST_REWORDINGS = 4
# A text then joins at this cosine, or at a lower one that is still above that of most old texts.
REWORDING_COSINE = 0.4
MOST = 0.75
# The old texts' standard is taken from this many, and needs that many.
STANDARD_TEXTS = 1000
LEAST_STANDARD_TEXTS = 50
# Texts from one template could chain a whole file into a family. It takes no more than this number, or this share.
FAMILY_TEXTS = 25
FAMILY_SHARE = 0.02

# For each text, the first text of its family, which is most often itself.
Families = dict[TextHash, TextHash]


class Written(NamedTuple):
    text: Text
    # None if it is on no line of the labels file.
    line: int | None


def find_families(texts: dict[TextHash, Written], recorded: Families) -> Families:
    """The recorded families, and those of the other texts. These come in the order in which they were written."""
    old = [hashed for hashed in texts if hashed in recorded]
    hashes = [*old, *(hashed for hashed in texts if hashed not in recorded)]
    new = np.arange(len(old), len(hashes))
    if not len(new):
        return recorded
    index = GramIndex([texts[hashed].text for hashed in hashes])
    nearest = index.nearest(new, lambda asked, others: others < asked)
    least = _least_cosine(index, [recorded[hashed] for hashed in old], nearest.cosines)
    lines = np.array([texts[hashed].line for hashed in hashes], dtype=float)
    is_beside = np.abs(lines[new] - lines[nearest.positions]) <= BESIDE_LINES
    joins = nearest.cosines >= np.where(is_beside, BESIDE_COSINE, least)

    links = list(zip(new[joins], nearest.positions[joins], strict=True))
    if least < SURE_COSINE:
        # Two rewordings may each be near only to a source that comes after them.
        later = index.nearest(new, lambda asked, others: others > asked)
        is_nearer = later.cosines >= np.maximum(nearest.cosines, least)
        links += zip(new[is_nearer], later.positions[is_nearer], strict=True)
    return _with_links(recorded, hashes, links)


def _with_links(recorded: Families, hashes: list[TextHash], links: list[tuple[int, int]]) -> Families:
    """Join the families of each pair of texts, given by their positions. Two recorded ones stay apart."""
    families = {hashed: recorded.get(hashed, hashed) for hashed in hashes}
    position = {hashed: number for number, hashed in enumerate(hashes)}
    members = defaultdict(list)
    for hashed, first in families.items():
        members[first].append(hashed)
    most = max(FAMILY_TEXTS, FAMILY_SHARE * len(hashes))
    for one, other in links:
        first, second = sorted(
            (families[hashes[one]], families[hashes[other]]), key=lambda first: position.get(first, -1)
        )
        if first != second and second not in recorded and len(members[first]) + len(members[second]) <= most:
            families |= dict.fromkeys(members[second], first)
            members[first] += members.pop(second)
    return recorded | families


def _least_cosine(index: GramIndex, old_families: list[TextHash], cosines: Floats) -> float:
    """At which the new texts join. They follow the old ones in `index`, and have these cosines to their nearest."""
    old = len(old_families)
    outstanding = np.clip(OUTSTANDING_TIMES * np.quantile(cosines, 0.25), OUTSTANDING_COSINE, SURE_COSINE)
    is_rewording = _are_many(cosines >= outstanding, OUTSTANDING_SHARE)
    if old < LEAST_STANDARD_TEXTS:
        return REWORDING_COSINE if is_rewording else SURE_COSINE
    # Voice commands are far more alike than letters to a shop, so the old texts set the standard.
    usual, unusual = np.quantile(_cosines_to_other_families(index, old_families), [MOST, NEARLY_ALL])
    # Among more texts the nearest is nearer, so the new ones too are measured against the old alone.
    to_old = index.nearest(old + _evenly(len(cosines)), lambda _, others: others < old).cosines
    if is_rewording or _are_many(to_old > unusual, REWORDING_SHARE):
        return float(np.clip(usual, BESIDE_COSINE, REWORDING_COSINE))
    return SURE_COSINE


def _are_many(marked: Bools, share: float) -> bool:
    return bool(marked.mean() > share and marked.sum() >= LEAST_REWORDINGS)


def _cosines_to_other_families(index: GramIndex, old_families: list[TextHash]) -> Floats:
    """For a sample of the old texts, that to the nearest old one of another family."""
    old = len(old_families)
    _, family = np.unique(old_families, return_inverse=True)

    def is_of_another_old_family(asked: Ints, others: Ints) -> Bools:
        return (others < old) & (family[asked] != family[np.minimum(others, old - 1)])

    return index.nearest(_evenly(old), is_of_another_old_family).cosines


def _evenly(count: int) -> Ints:
    return np.linspace(0, count - 1, min(count, STANDARD_TEXTS)).astype(np.int64)


def joined_groups(
    hashes: Sequence[TextHash], groups: Sequence[str], families: Families, dealt: Container[str]
) -> dict[str, str]:
    """For each group that joins another, that one. The first two arguments have one item a row.

    A group joins another if most of its rows reword that one's, unless it has been `dealt` a fold of its own before. A
    row with no group is a group of one, so it simply goes with its family.
    """
    group_of_text: dict[TextHash, str] = {}
    for hashed, group in zip(hashes, groups, strict=True):
        group_of_text[hashed] = min(group, group_of_text.get(hashed, group))
    sources: dict[str, Counter[str]] = defaultdict(Counter)
    for hashed, group in zip(hashes, groups, strict=True):
        first = families[hashed]
        if first != hashed and group not in dealt:
            sources[group][group_of_text.get(first, TEXT_GROUP_PREFIX + first)] += 1

    sizes = Counter(groups)
    joined: dict[str, str] = {}

    def leader_of(group: str) -> str:
        while group in joined:
            group = joined[group]
        return group

    for group in sorted(sources):
        [(source, rows)] = sources[group].most_common(1)
        if rows > sizes[group] / 2 and leader_of(source) != group:
            joined[group] = source
    return {group: leader_of(group) for group in joined}


def family_bits(firsts: Sequence[TextHash], bits: Ints) -> Ints:
    """For each row, the bitwise OR of the bits of its whole family, as `twin_bits` gives those of its twins."""
    _, family = np.unique(firsts, return_inverse=True)
    combined = np.zeros(len(firsts), dtype=np.int64)
    np.bitwise_or.at(combined, family, bits)
    return combined[family]
