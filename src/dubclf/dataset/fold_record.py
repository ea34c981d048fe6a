"""The record of the folds, which lets a group keep its fold from one snapshot to the next.

data/folds.csv has each group's fold. data/folds.json says which data set and settings they were dealt for, and has the
texts' families. When the data set or the settings change, the record is put by in .dubclf/deals, where going back
finds it.
"""

import csv
import io
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from dubclf.dataset.families import Families, joined_groups
from dubclf.dataset.folds import deal_afresh, deal_new_groups, fold_sizes
from dubclf.dataset.identity import TextHash, TextKey, hash_of_key, is_same_dataset, sketch_of
from dubclf.reading.lines import encoding_of
from dubclf.support.console import note
from dubclf.support.errors import UserError, count
from dubclf.support.files import digest, write_json, write_text
from dubclf.support.language import Phrase, tr
from dubclf.support.layout import DEAL_FILE, FOLDS_FILE, STATE_FOLDER
from dubclf.support.records import Record, read_record

EARLIER_DEALS = STATE_FOLDER / "deals"
HOW_TO_DEAL_ANEW = Phrase("To deal the folds anew, delete {} and run again.", FOLDS_FILE.as_posix())
RESTORE = Phrase("Restore it from git. To start afresh, delete {} and {}.", FOLDS_FILE.as_posix(), DEAL_FILE.as_posix())
# A spreadsheet would run a group that starts like a formula, so it is written behind an apostrophe.
NEEDS_APOSTROPHE = ("=", "+", "-", "@", "'")


class Terms(BaseModel):
    """The settings that a deal holds for. A change to any of them calls for a new one."""

    folds: int
    stratify: bool
    group: str | None


class DealRecord(Record):
    """data/folds.json."""

    dataset: str
    terms: Terms
    # Of all the texts that the data set has had, by which it is known again.
    sketch: list[TextHash]
    # By which a cut folds.csv is noticed.
    group_count: int = 0
    # Every text that the data set has had. One that rewords another has the first text of its family.
    texts: dict[TextHash, TextHash | None] = {}


class FoldRecord(Record):
    """Both files together: what was dealt for, and each group's fold."""

    record: DealRecord
    groups: dict[str, int]

    def is_about(self, text_hashes: set[TextHash], groups: Collection[str]) -> bool:
        """Whether a file with these texts and groups is a snapshot of the same data set."""
        is_same = is_same_dataset(self.record.sketch, text_hashes)
        if is_same is None:
            # The file is too small to be told by its texts, so most of its groups must be known.
            names = set(groups)
            return len(names & self.groups.keys()) > len(names) / 2
        return is_same


class KnownTexts:
    """The texts of a labels file, and through the record of the folds, those of its data set's earlier snapshots."""

    def __init__(self, keys: Iterable[TextKey]) -> None:
        self.in_file = set(map(hash_of_key, keys))
        earlier = (read_record(FoldRecord, path) for path in EARLIER_DEALS.glob("*.json"))
        records = [read_record(DealRecord, DEAL_FILE), *(deal.record for deal in earlier if deal)]
        self._records = [record for record in records if record and is_same_dataset(record.sketch, self.in_file)]

    @property
    def families(self) -> Families:
        """They outlast a new deal."""
        return {hashed: first or hashed for record in reversed(self._records) for hashed, first in record.texts.items()}

    def had(self, sketch: list[TextHash]) -> bool:
        """Whether the sketch is of some snapshot of this data set, even one that shares no text with the file."""
        return any(
            is_same_dataset(sketch, texts) for texts in [self.in_file, *(record.sketch for record in self._records)]
        )


@dataclass(frozen=True)
class Deal:
    # For each group that goes with the one that it rewords, that one.
    joined: dict[str, str]
    # Each other group's fold in this snapshot.
    groups: dict[str, int]
    # What the two files are to hold.
    remembered: FoldRecord
    # What the user should hear, if the folds do not simply go on from the last ones.
    notice: str | None
    # What the two files held, if that was for another data set or other terms and is to be put by.
    displaced: FoldRecord | None


@dataclass(frozen=True)
class _StartingPoint:
    """The folds to build on. The other fields are as in `Deal`."""

    base: FoldRecord
    notice: str | None = None
    displaced: FoldRecord | None = None


def deal_folds(
    hashes: Sequence[TextHash],
    own_groups: Sequence[str],
    strata: Sequence[str],
    terms: Terms,
    families: Families,
    joins: bool,
) -> Deal:
    """This snapshot's folds, from each row's text, group and stratum. Nothing is written until `save_deal`.

    The families are recorded in any case, and keep their rows together if `joins`.
    """
    text_hashes = set(hashes)
    start = _starting_point(text_hashes, own_groups, terms)
    known = start.base.groups
    joined = joined_groups(hashes, own_groups, families, dealt=known) if joins else {}
    groups = [joined.get(group, group) for group in own_groups]
    if len(set(groups)) < terms.folds:
        raise UserError(
            tr(
                "The rows fall into {}, fewer than the {} folds. Lower `cv.folds`, add rows, or set "
                "`data.group` to another column or null in params.yaml.",
                count(len(set(groups)), "group"),
                terms.folds,
            )
        )
    if any(not 0 <= fold < terms.folds for fold in known.values()):
        raise UserError(tr("{} has folds outside 0 to {}. {}", FOLDS_FILE, terms.folds - 1, HOW_TO_DEAL_ANEW))

    notice = start.notice
    if known.keys().isdisjoint(groups):
        if known:
            notice = tr("None of the known groups is left, so the folds are dealt anew.")
        dealt = known | deal_afresh(groups, strata if terms.stratify else None, terms.folds)
        to_remember = dealt
    else:
        dealt = deal_new_groups(known, groups, terms.folds)
        to_remember = dealt
        if 0 in fold_sizes(dealt, groups, terms.folds):
            # The file may be only half copied, and its groups must find their folds when they come back.
            notice = tr(
                "A fold has lost all its rows, so this snapshot alone gets other folds. The recorded ones are kept."
            )
            dealt = deal_new_groups({}, groups, terms.folds)
            to_remember = known

    sketch = sketch_of(text_hashes.union(start.base.record.sketch))
    texts = {hashed: None if first == hashed else first for hashed, first in sorted(families.items())}
    record = DealRecord(
        dataset=start.base.record.dataset, terms=terms, sketch=sketch, group_count=len(to_remember), texts=texts
    )
    return Deal(joined, dealt, FoldRecord(record=record, groups=to_remember), notice, start.displaced)


def _starting_point(text_hashes: set[TextHash], groups: Sequence[str], terms: Terms) -> _StartingPoint:
    """The recorded folds if they fit these rows and terms, or else earlier ones that do, or else none."""
    new_dataset = DealRecord(dataset=digest(sketch_of(text_hashes)), terms=terms, sketch=[])
    last_record = read_record(DealRecord, DEAL_FILE, if_damaged=RESTORE)
    last_folds = _read_folds(expected_groups=last_record.group_count if last_record else 0)
    if last_record is None:
        notice = tr("{} is missing. The folds are kept, but earlier scores count as another data set's.", DEAL_FILE)
        return _StartingPoint(FoldRecord(record=new_dataset, groups=last_folds), notice if last_folds else None)

    last = FoldRecord(record=last_record, groups=last_folds)
    is_same = last.is_about(text_hashes, groups)
    if is_same and last_record.terms == terms:
        notice = tr("{} is missing, so the folds are dealt anew.", FOLDS_FILE)
        return _StartingPoint(last, None if last_folds else notice)

    # Whoever has deleted folds.csv wants a new deal, and not an earlier one.
    earlier = _earlier_deal(text_hashes, groups, terms) if last_folds else None
    if earlier:
        notice = tr("These rows and settings were used before, so their folds are taken up again.")
        return _StartingPoint(earlier, notice, displaced=last)

    cause = tr("`cv.folds`, `cv.stratify` or `data.group` changed") if is_same else tr("This is a new data set")
    return _StartingPoint(
        FoldRecord(record=last_record if is_same else new_dataset, groups={}),
        notice=tr("{}, so the folds are dealt anew and earlier scores are not comparable.", cause),
        displaced=last if last_folds else None,
    )


def _earlier_deal(text_hashes: set[TextHash], groups: Sequence[str], terms: Terms) -> FoldRecord | None:
    for path in sorted(EARLIER_DEALS.glob("*.json")):
        earlier = read_record(
            FoldRecord, path, if_damaged=tr("Delete it to do without the earlier folds that it held.")
        )
        if earlier and earlier.record.terms == terms and earlier.is_about(text_hashes, groups):
            return earlier
    return None


def save_deal(deal: Deal) -> None:
    """Print the deal's notice and record it, in an order that leaves the two files in agreement wherever a run dies."""
    if deal.notice:
        note(deal.notice, style="bold")
    if deal.displaced:
        name = digest(deal.displaced.record.dataset, deal.displaced.record.terms.model_dump())
        write_json(EARLIER_DEALS / f"{name}.json", deal.displaced)
        FOLDS_FILE.unlink()
    # New folds must never stand beside an old folds.json. Folds that only grow go first, since it counts their groups.
    if not FOLDS_FILE.exists():
        write_json(DEAL_FILE, deal.remembered.record)
    _write_folds(deal.remembered.groups)
    write_json(DEAL_FILE, deal.remembered.record)


def _write_folds(fold_by_group: dict[str, int]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["group", "fold"])
    for group, fold in sorted(fold_by_group.items()):
        writer.writerow([f"'{group}" if group.startswith(NEEDS_APOSTROPHE) else group, fold])
    write_text(FOLDS_FILE, text.getvalue())


def _read_folds(expected_groups: int) -> dict[str, int]:
    """Each group's recorded fold, or nothing if there is no file. A damaged one is refused.

    The reader of users' files will not do here: it forgives faults, and takes odd group names for some.
    """
    if not FOLDS_FILE.is_file():
        return {}
    content = FOLDS_FILE.read_bytes()
    # Excel may have saved it, in its own encoding and with its own separator.
    text = content.decode(encoding_of(FOLDS_FILE, content), "replace").removeprefix("\ufeff")
    separator = ";" if text.startswith("group;") else ","
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, strict=True)
    fold_by_group: dict[str, int] = {}
    try:
        if next(reader, None) != ["group", "fold"]:
            raise ValueError("another header")
        for group, fold in filter(None, reader):
            if fold_by_group.setdefault(group.removeprefix("'"), int(fold)) != int(fold):
                raise ValueError("a group in two folds")
    except (csv.Error, ValueError) as error:
        raise UserError(tr("{} is damaged at line {}. {}", FOLDS_FILE, max(reader.line_num, 1), RESTORE)) from error
    if len(fold_by_group) < expected_groups:
        raise UserError(
            tr(
                "{} is damaged: it has {:,} of {:,} groups. {}",
                FOLDS_FILE,
                len(fold_by_group),
                expected_groups,
                RESTORE,
            )
        )
    return fold_by_group
