"""The collector of bench/year.py: its sound batches, its faults, and the plan of a year."""

import math
import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import dubclf
from common import as_csv, read_columns, run_in_process
from rewordings import with_phrases

SMALLEST_BATCH = 15
LARGEST_BATCH = 400
# Even a sound collector gives this share of rows a random label, which leaves the reviews something to fix.
SLIPS = 0.03
# A fault goes on until it is named, or for this many rows.
FAULT_ROWS = 400
DRIFT_ROWS = 800
GROSS_FAULTS = ("labels shifted by one", "two classes swapped", "a default label on 30%")
SUBTLE_FAULTS = ("a quarter shuffled", "half of a class moved", "the model's own answers", "slow drift")
# With how often each comes.
SOUND_BATCHES = {
    "as they come": 5,
    "picked by suggest": 1,
    "mostly one class": 1,
    "all one class": 1,
    "rewordings": 1,
    "a new style": 1,
}
NONE = "[]"


@dataclass(frozen=True)
class Row:
    text: str
    # As a cell of the labels file.
    truth: str
    group: str
    # The collector's, and the fault that has made it wrong.
    label: str = ""
    fault: str = ""


class Planned(NamedTuple):
    size: int
    sort: str
    fault: str = ""
    # How many rows the fault has lasted, with these.
    fault_rows: int = 0


def as_cell(label: str | list[str]) -> str:
    return label if isinstance(label, str) else "|".join(sorted(label)) or NONE


def answers(rows: list[Row]) -> list[str]:
    return [as_cell(answer["label"]) for answer in dubclf.load().predict([row.text for row in rows])]


def plan_year(total: int, number: int, chance: random.Random) -> list[Planned]:
    """Batches of log-uniform sizes that use up the rows, with each fault after an equal stretch of sound ones."""
    faults = [GROSS_FAULTS[number % 3], GROSS_FAULTS[(number + 1) % 3], SUBTLE_FAULTS[number % 4]]
    lengths = [DRIFT_ROWS if fault == "slow drift" else FAULT_ROWS for fault in faults]
    stretch = max((total - sum(lengths)) // 4, SMALLEST_BATCH)
    stretches = [("", stretch)]
    for fault, rows in zip(faults, lengths, strict=True):
        stretches += [(fault, rows), ("", stretch)]
    plan = []
    for fault, rows in stretches:
        done = 0
        while rows - done >= SMALLEST_BATCH:
            drawn = round(math.exp(chance.uniform(math.log(SMALLEST_BATCH), math.log(LARGEST_BATCH))))
            size = min(drawn, rows - done)
            done += size
            [sort] = chance.choices(list(SOUND_BATCHES), list(SOUND_BATCHES.values()))
            plan.append(Planned(size, sort, fault, done))
    return plan


class Collector:
    def __init__(self, waiting: list[Row], seed: str) -> None:
        self.waiting = waiting
        self.written: list[Row] = []
        self.chance = random.Random(seed)
        # Apart from the other, so that a run with no faults gets the same rows.
        self.fault_chance = random.Random(seed + " faults")
        self.truths = [row.truth for row in waiting]
        sizes = Counter(name for truth in self.truths for name in truth.split("|") if name != NONE)
        by_size = [name for name, _ in sizes.most_common()]
        # The faults are between the third and the sixth commonest classes, or the only two.
        self.one = by_size[min(2, len(by_size) - 2)]
        self.other = by_size[min(5, len(by_size) - 1)]

    def collect(self, size: int, sort: str = "as they come") -> list[Row]:
        """A sound batch."""
        if sort == "rewordings":
            return self._reworded(size)
        batch = self._in_order(size, sort)[:size]
        taken = set(batch)
        self.waiting = [row for row in self.waiting if row not in taken]
        batch = [replace(row, label=self._at_random(SLIPS, row.truth, self.chance)) for row in batch]
        if sort == "a new style":
            batch = [replace(row, text=self._chatty(row.text)) for row in batch]
        self.written += batch
        return batch

    def _in_order(self, size: int, sort: str) -> list[Row]:
        pool = self.waiting[: 3 * size]
        if sort == "picked by suggest" and pool:
            Path("pool.csv").write_bytes(as_csv([["text"], *([row.text] for row in pool)]))
            run_in_process("suggest", "pool.csv", "--count", size, "--output", "picked.csv")
            [lines] = read_columns(Path("picked.csv"), "line")
            return [pool[int(line) - 2] for line in lines]
        if sort == "mostly one class":
            return sorted(pool, key=lambda row: self.chance.random() / (1 + 5 * (row.truth == self.one)))
        if sort == "all one class" and pool:
            truth = self.chance.choice(pool).truth
            return [row for row in self.waiting if row.truth == truth]
        return pool

    def _reworded(self, size: int) -> list[Row]:
        """Each has a group of its own."""
        copies = []
        for row in self.chance.choices(self.written, k=size):
            copies.append(replace(row, text=with_phrases(row.text, self.chance, []), group=f"r{self.chance.random()}"))
        return copies

    def _chatty(self, text: str) -> str:
        words = re.findall(r"\w+", text.lower())
        words.insert(self.chance.randrange(len(words) + 1), self.chance.choice(["ну", "типа", "короче", "плз", "блин"]))
        return " ".join(words) + self.chance.choice(["", "))", "...", " 🙏"])

    def _at_random(self, share: float, label: str, chance: random.Random) -> str:
        return chance.choice(self.truths) if chance.random() < share else label

    def _moved(self, label: str, new_names: dict[str, str], share: float = 1.0) -> str:
        if self.fault_chance.random() >= share:
            return label
        return "|".join(sorted({new_names.get(name, name) for name in label.split("|")}))

    def spoil(self, batch: list[Row], fault: str, fault_rows: int = 0) -> list[Row]:
        labels = [row.label for row in batch]
        chance = self.fault_chance
        if fault == "labels shifted by one":
            labels = labels[-1:] + labels[:-1]
        elif fault == "two classes swapped":
            labels = [self._moved(label, {self.one: self.other, self.other: self.one}) for label in labels]
        elif fault == "a default label on 30%":
            labels = [self.other if chance.random() < 0.3 else label for label in labels]
        elif fault == "a quarter shuffled":
            labels = [self._at_random(0.25, label, chance) for label in labels]
        elif fault == "half of a class moved":
            labels = [self._moved(label, {self.one: self.other}, 0.5) for label in labels]
        elif fault == "slow drift":
            labels = [self._moved(label, {self.one: self.other}, 0.5 * fault_rows / DRIFT_ROWS) for label in labels]
        else:
            labels = answers(batch)
        spoilt = zip(batch, labels, strict=True)
        return [replace(row, label=new, fault=fault) if new != row.label else row for row, new in spoilt]
