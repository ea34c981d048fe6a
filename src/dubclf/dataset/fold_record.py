"""The record of the folds: data/folds.csv, and data/folds.json with what they were dealt for."""

import csv
import heapq
import io
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from dubclf.dataset.folds import deal_afresh, deal_new_groups, fold_sizes
from dubclf.reading.files import parse_table
from dubclf.support.errors import UserError, count
from dubclf.support.files import digest, write_json, write_text
from dubclf.support.layout import DEAL_FILE, FOLDS_FILE, STATE_FOLDER
from dubclf.support.records import read_record

EARLIER_DEALS = STATE_FOLDER / "deals"
SKETCH_SIZE = 200
# Below this share of rows in common, a file is another data set and not another snapshot.
SAME_DATASET_SHARE = 0.1
HOW_TO_DEAL_ANEW = f"To deal the folds anew, delete {FOLDS_FILE.as_posix()} and run again."
# A spreadsheet would run a group that starts like a formula, so it is written behind an apostrophe.
NEEDS_APOSTROPHE = ("=", "+", "-", "@", "'")


class Terms(BaseModel):
    folds: int
    stratify: bool
    group: str | None


class DealRecord(BaseModel):
    format_version: int = 1
    dataset: str
    terms: Terms
    # The smallest hashes of the texts: a sample by which the data set is known again, without any of its text.
    sketch: list[str]


class EarlierDeal(BaseModel):
    record: DealRecord
    groups: dict[str, int]


@dataclass(frozen=True)
class Deal:
    record: DealRecord
    groups: dict[str, int]
    notice: str | None = None
    replaces: EarlierDeal | None = None


def deal_folds(keys: Sequence[str], groups: Sequence[str], strata: Sequence[str], terms: Terms) -> Deal:
    """Work out this snapshot's folds. Nothing is written until `save_deal`."""
    if len(set(groups)) < terms.folds:
        raise UserError(
            f"The rows fall into {count(len(set(groups)), 'group')}, fewer than the {terms.folds} folds. "
            "Lower `cv.folds`, add rows, or set `data.group` to another column or null in params.yaml."
        )
    sketch = heapq.nsmallest(SKETCH_SIZE, {digest(key) for key in keys})
    last = read_record(DealRecord, DEAL_FILE)
    recorded = _read_folds() if FOLDS_FILE.is_file() else {}
    same_dataset = last is not None and _same_dataset(last.sketch, sketch)
    dataset = last.dataset if last and same_dataset else digest(sketch)
    known, notice, replaces = recorded, None, None
    if last and not (same_dataset and last.terms == terms):
        replaces = EarlierDeal(record=last, groups=recorded) if recorded else None
        changed = "`cv.folds`, `cv.stratify` or `data.group` changed" if same_dataset else "This is a new data set"
        # Going back to earlier settings or an earlier file finds its folds, and so its finished fits.
        earlier = _find_earlier(terms, sketch) if recorded else None
        known, dataset = (earlier.groups, earlier.record.dataset) if earlier else ({}, dataset)
        notice = f"{changed}, so the folds are dealt anew and earlier scores are not comparable."
        if earlier:
            notice = "These rows and settings were used before, so their folds are taken up again."
    if any(not 0 <= fold < terms.folds for fold in known.values()):
        raise UserError(f"{FOLDS_FILE} has folds outside 0 to {terms.folds - 1}. {HOW_TO_DEAL_ANEW}")
    dealt = deal_new_groups(known, groups, terms.folds)
    if known.keys() & set(groups) and 0 in fold_sizes(dealt, groups, terms.folds):
        known, notice = {}, "A fold has lost all its rows, so the folds are dealt anew."
    if not known.keys() & set(groups):
        if known:
            notice = "None of the known groups is left, so the folds are dealt anew."
        dealt = {**known, **deal_afresh(groups, strata if terms.stratify else None, terms.folds)}
    return Deal(DealRecord(dataset=dataset, terms=terms, sketch=sketch), dealt, notice, replaces)


def save_deal(deal: Deal) -> None:
    if deal.replaces:
        name = digest(deal.replaces.record.dataset, deal.replaces.record.terms.model_dump())
        write_json(EARLIER_DEALS / f"{name}.json", deal.replaces)
        # Were the run to die between the two files, the old folds must not pass for the new terms.
        FOLDS_FILE.unlink()
    write_json(DEAL_FILE, deal.record)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["group", "fold"])
    for group, fold in sorted(deal.groups.items()):
        writer.writerow([f"'{group}" if group.startswith(NEEDS_APOSTROPHE) else group, fold])
    write_text(FOLDS_FILE, text.getvalue())


def _read_folds() -> dict[str, int]:
    try:
        table = parse_table(FOLDS_FILE, FOLDS_FILE.read_bytes(), ["group", "fold"])
        group, fold = table.positions(["group", "fold"])
        recorded = {row.cells[group].removeprefix("'"): int(row.cells[fold]) for row in table.rows}
    except (UserError, ValueError) as error:
        raise UserError(f"{FOLDS_FILE} is damaged: {error}\nRestore it from git. {HOW_TO_DEAL_ANEW}") from error
    if table.faults:
        raise UserError(f"{FOLDS_FILE} is damaged at {table.faults[0].place}. Restore it from git. {HOW_TO_DEAL_ANEW}")
    return recorded


def _same_dataset(first: list[str], second: list[str]) -> bool:
    # Below the lower of the two ceilings, both sketches hold every hash of their files.
    ceiling = min((sketch[-1] for sketch in (first, second) if len(sketch) == SKETCH_SIZE), default="g")
    old, new = ({value for value in sketch if value <= ceiling} for sketch in (first, second))
    return bool(old & new) and len(old & new) >= SAME_DATASET_SHARE * min(len(old), len(new))


def _find_earlier(terms: Terms, sketch: list[str]) -> EarlierDeal | None:
    for path in sorted(EARLIER_DEALS.glob("*.json")):
        earlier = read_record(EarlierDeal, path)
        if earlier and earlier.record.terms == terms and _same_dataset(earlier.record.sketch, sketch):
            return earlier
    return None
