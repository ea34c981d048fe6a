"""The record of the folds, which lets a group keep its fold from one snapshot to the next.

data/folds.csv has each group's fold. data/folds.json says which data set and settings they were dealt for. When either
of those changes, the record is put by in .dubclf/deals, where going back finds it.
"""

import csv
import heapq
import io
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from dubclf.dataset.folds import deal_afresh, deal_new_groups, fold_sizes
from dubclf.reading.lines import encoding_of
from dubclf.support.console import note
from dubclf.support.errors import UserError, count
from dubclf.support.files import digest, write_json, write_text
from dubclf.support.layout import DEAL_FILE, FOLDS_FILE, STATE_FOLDER
from dubclf.support.records import Record, read_record

EARLIER_DEALS = STATE_FOLDER / "deals"
SKETCH_SIZE = 200
# Below this share of rows in common, a file is another data set and not another snapshot.
SAME_DATASET_SHARE = 0.1
HOW_TO_DEAL_ANEW = f"To deal the folds anew, delete {FOLDS_FILE.as_posix()} and run again."
RESTORE = f"Restore it from git. To start afresh, delete {FOLDS_FILE.as_posix()} and {DEAL_FILE.as_posix()}."
# A spreadsheet would run a group that starts like a formula, so it is written behind an apostrophe.
NEEDS_APOSTROPHE = ("=", "+", "-", "@", "'")


class Terms(BaseModel):
    folds: int
    stratify: bool
    group: str | None


class DealRecord(Record):
    dataset: str
    terms: Terms
    # The smallest hashes of the texts: a sample by which the data set is known again, without any of its text.
    sketch: list[str]
    # By which a cut folds.csv is noticed.
    group_count: int = 0


class FoldRecord(Record):
    record: DealRecord
    groups: dict[str, int]

    def is_about(self, hashes: set[str], groups: Sequence[str]) -> bool:
        """Whether a file with these texts and groups is a snapshot of the same data set."""
        sketch = self.record.sketch
        # Up to its last hash a full sketch lacks nothing, so only there can the two be compared.
        sampled = {value for value in hashes if len(sketch) < SKETCH_SIZE or value <= sketch[-1]}
        if not sampled:
            return 2 * len(self.groups.keys() & set(groups)) > len(set(groups))
        return len(sampled.intersection(sketch)) >= SAME_DATASET_SHARE * min(len(sampled), len(sketch))


@dataclass(frozen=True)
class Deal:
    """`groups` has this snapshot's folds, and `kept` what is to be remembered."""

    groups: dict[str, int]
    kept: FoldRecord
    notice: str | None
    put_by: FoldRecord | None


def deal_folds(keys: Sequence[str], groups: Sequence[str], strata: Sequence[str], terms: Terms) -> Deal:
    """Work out this snapshot's folds. Nothing is written until `save_deal`."""
    if len(set(groups)) < terms.folds:
        raise UserError(
            f"The rows fall into {count(len(set(groups)), 'group')}, fewer than the {terms.folds} folds. "
            "Lower `cv.folds`, add rows, or set `data.group` to another column or null in params.yaml."
        )
    hashes = set(map(digest, keys))
    start, notice, put_by = _starting_point(hashes, groups, terms)
    known = start.groups
    if any(not 0 <= fold < terms.folds for fold in known.values()):
        raise UserError(f"{FOLDS_FILE} has folds outside 0 to {terms.folds - 1}. {HOW_TO_DEAL_ANEW}")
    dealt = remembered = deal_new_groups(known, groups, terms.folds)
    if known.keys().isdisjoint(groups):
        notice = "None of the known groups is left, so the folds are dealt anew." if known else notice
        dealt = remembered = known | deal_afresh(groups, strata if terms.stratify else None, terms.folds)
    elif 0 in fold_sizes(dealt, groups, terms.folds):
        # The file may be only half copied, and its groups must find their folds when they come back.
        notice = "A fold has lost all its rows, so this snapshot alone gets other folds. The recorded ones are kept."
        dealt, remembered = deal_new_groups({}, groups, terms.folds), known
    sketch = heapq.nsmallest(SKETCH_SIZE, hashes.union(start.record.sketch))
    record = DealRecord(dataset=start.record.dataset, terms=terms, sketch=sketch, group_count=len(remembered))
    return Deal(dealt, FoldRecord(record=record, groups=remembered), notice, put_by)


def _starting_point(
    hashes: set[str], groups: Sequence[str], terms: Terms
) -> tuple[FoldRecord, str | None, FoldRecord | None]:
    """The record to build on, what the user should hear of that, and the record that it displaces."""
    new = DealRecord(dataset=digest(heapq.nsmallest(SKETCH_SIZE, hashes)), terms=terms, sketch=[])
    described = read_record(DealRecord, DEAL_FILE, if_damaged=RESTORE)
    recorded = _read_folds(described.group_count if described else 0) if FOLDS_FILE.is_file() else {}
    if described is None:
        notice = f"{DEAL_FILE} is missing. The folds are kept, but earlier scores count as another data set's."
        return FoldRecord(record=new, groups=recorded), notice if recorded else None, None
    last = FoldRecord(record=described, groups=recorded)
    same_dataset = last.is_about(hashes, groups)
    if same_dataset and described.terms == terms:
        return last, None if recorded else f"{FOLDS_FILE} is missing, so the folds are dealt anew.", None
    for path in sorted(EARLIER_DEALS.glob("*.json")) if recorded else ():
        earlier = read_record(FoldRecord, path, if_damaged="Delete it to do without the earlier folds that it held.")
        if earlier and earlier.record.terms == terms and earlier.is_about(hashes, groups):
            return earlier, "These rows and settings were used before, so their folds are taken up again.", last
    changed = "`cv.folds`, `cv.stratify` or `data.group` changed" if same_dataset else "This is a new data set"
    notice = f"{changed}, so the folds are dealt anew and earlier scores are not comparable."
    return FoldRecord(record=described if same_dataset else new, groups={}), notice, last if recorded else None


def save_deal(deal: Deal) -> None:
    """In an order that leaves the two files in agreement, wherever a run dies."""
    if deal.notice:
        note(deal.notice, style="bold")
    if deal.put_by:
        name = digest(deal.put_by.record.dataset, deal.put_by.record.terms.model_dump())
        write_json(EARLIER_DEALS / f"{name}.json", deal.put_by)
        FOLDS_FILE.unlink()
    if not FOLDS_FILE.exists():
        write_json(DEAL_FILE, deal.kept.record)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["group", "fold"])
    for group, fold in sorted(deal.kept.groups.items()):
        writer.writerow([f"'{group}" if group.startswith(NEEDS_APOSTROPHE) else group, fold])
    write_text(FOLDS_FILE, text.getvalue())
    write_json(DEAL_FILE, deal.kept.record)


def _read_folds(expected: int) -> dict[str, int]:
    """Not with the reader of users' files, which forgives faults and takes odd group names for some."""
    content, recorded = FOLDS_FILE.read_bytes(), dict[str, int]()
    text = content.decode(encoding_of(FOLDS_FILE, content), "replace").removeprefix("\ufeff")
    lines = csv.reader(
        io.StringIO(text, newline=None), delimiter=";" if text.startswith("group;") else ",", strict=True
    )
    try:
        if next(lines, None) != ["group", "fold"]:
            raise ValueError
        for group, fold in filter(None, lines):
            if recorded.setdefault(group.removeprefix("'"), int(fold)) != int(fold):
                raise ValueError
    except (csv.Error, ValueError) as error:
        raise UserError(f"{FOLDS_FILE} is damaged at line {max(lines.line_num, 1)}. {RESTORE}") from error
    if len(recorded) < expected:
        raise UserError(f"{FOLDS_FILE} is damaged: it has {len(recorded):,} of {expected:,} groups. {RESTORE}")
    return recorded
