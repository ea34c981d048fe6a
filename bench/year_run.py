"""One run of bench/year.py, printed as JSON: python bench/year_run.py FILE LABEL GROUP SEED RUN

It uses only the command line and `dubclf.load`, so that it can play any release that is on PYTHONPATH.
"""

import csv
import io
import json
import math
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from ruamel.yaml import YAML
from sklearn.metrics import f1_score

import dubclf
from dubclf.cli import main as command_line

UNSEEN_ROWS = 800
FIRST_ROWS = 600
SMALLEST_BATCH = 15
LARGEST_BATCH = 400
LEAST_SNAPSHOTS = 20
# Even a sound collector gives this share of rows a random label, which leaves the reviews something to fix.
SLIPS = 0.03
REVIEW_EVERY = 5
REVIEWED_ROWS = 50
TEST_ROWS_AT = 8
# A fault goes on until it is named, or for this many rows.
FAULT_ROWS = 400
BATCH_FAULTS = ("a quarter shuffled", "two classes swapped", "half of a class moved", "the model's own answers")
OTHER_FAULTS = ("the whole file swapped", "cuts of under a fifth", "ever worse settings")
WORSE_C = (0.03, 0.01, 0.003)
LABELS = Path("data/labels.csv")


@dataclass(frozen=True)
class Row:
    text: str
    truth: str
    group: str
    # The collector's.
    label: str = ""
    is_faulty: bool = False


@dataclass
class Tally:
    snapshots: int = 0
    clean_batches: int = 0
    # What each false alarm or hold said.
    false_alarms: list[str] = field(default_factory=list)
    # For each planted fault, whether it was named.
    faults: list[tuple[str, bool]] = field(default_factory=list)
    # The true score of each model that was installed, in turn.
    installed: list[float] = field(default_factory=list)


def run(*arguments: object) -> str:
    """A dubclf command in this process, and what it prints on standard output."""
    output = io.StringIO()
    errors = io.StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            command_line(list(map(str, arguments)))
    except SystemExit as stop:
        assert not stop.code, errors.getvalue()
    return output.getvalue()


def write_csv(path: Path, rows: list[list[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def set_param(*path: str, value: object) -> None:
    yaml = YAML()
    params = section = yaml.load(Path("params.yaml"))
    for name in path[:-1]:
        section = section[name]
    section[path[-1]] = value
    yaml.dump(params, Path("params.yaml"))


def answers(rows: list[Row]) -> list[str]:
    return [answer["label"] for answer in dubclf.load().predict([row.text for row in rows])]


class User:
    """Copies the file, trains, and does what the summary's first lines say. Reading a row tells them its truth."""

    def __init__(self, first_rows: list[Row], unseen: list[Row]) -> None:
        self.rows = first_rows
        self.unseen = unseen
        self.tally = Tally()
        self.key_in_use = None
        self.is_held_back = False
        self.write_file()
        run("init", ".", "--data", LABELS, "--text", "text", "--label", "label", "--group", "none", "--models", "tfidf")
        # The runs are played side by side.
        set_param("runtime", "threads", value=1)

    def write_file(self) -> None:
        LABELS.parent.mkdir(exist_ok=True)
        write_csv(LABELS, [["text", "label", "group"], *([row.text, row.label, row.group] for row in self.rows)])

    def train(self) -> dict:
        """Returns final_best.json."""
        self.write_file()
        run("train")
        self.note_any_install()
        return json.loads(Path("reports/final_best.json").read_bytes())

    def note_any_install(self) -> None:
        key = json.loads(Path("models/best/release.json").read_bytes())["key"]
        if key != self.key_in_use:
            self.key_in_use = key
            truth = [row.truth for row in self.unseen]
            score = f1_score(truth, answers(self.unseen), labels=sorted(set(truth)), average="macro", zero_division=0)
            self.tally.installed.append(round(float(score), 4))

    def take_snapshot(self) -> tuple[bool, str | None]:
        """Returns whether an alarm named faulty rows, and what any other alarm, or a new hold, said."""
        named = False
        false_alarm = None
        final = self.train()
        alarms_seen = []
        while final["bad_batch"] and final["bad_batch"] not in alarms_seen:
            alarms_seen.append(final["bad_batch"])
            first, last = final["bad_batch"]["lines"]
            opening = Path("reports/summary.md").read_text(encoding="utf-8").partition("\n## ")[0]
            printed = re.search(r"dubclf correct --drop-(batch|lines) ([\d-]+)", opening)
            form, batch = printed.groups() if printed else ("lines", f"{first}-{last}")
            is_faulty = any(row.is_faulty for row in self.rows[first - 2 : last - 1])
            run("correct", f"--{'drop' if is_faulty else 'keep'}-{form}", batch)
            if is_faulty:
                named = True
            else:
                false_alarm = final["bad_batch"].get("kind", "alarm")
            final = self.train()
        new_hold = None if self.is_held_back else final["held_back"]
        self.is_held_back = bool(final["held_back"])
        return named, false_alarm or new_hold

    def take_clean_snapshot(self) -> None:
        _, false_alarm = self.take_snapshot()
        self.tally.clean_batches += 1
        if false_alarm:
            self.tally.false_alarms.append(false_alarm)
        if false_alarm and self.is_held_back:
            run("promote")
            self.is_held_back = False
            self.note_any_install()

    def fill_in_a_sheet(self, *options: object) -> None:
        sheet = Path("sheet.csv")
        sheet.unlink(missing_ok=True)
        run("review", *options, "--output", sheet)
        truth = {row.text: row.truth for row in self.rows}
        cells = [row for row in read_csv(sheet) if row["text"] in truth]
        for row in cells:
            row["label"] = truth[row["text"]]
            row["verdict"] = "keep" if row["label"] == row.get("given") else "fix"
        write_csv(sheet, [list(cells[0]), *(list(row.values()) for row in cells)])
        run("correct", sheet)


class Collector:
    def __init__(self, waiting: list[Row], chance: random.Random) -> None:
        self.waiting = waiting
        self.chance = chance
        self.truths = [row.truth for row in waiting]
        by_size = [name for name, _ in Counter(self.truths).most_common()]
        # The faults are between the third and the sixth commonest classes, or the only two.
        self.one = by_size[min(2, len(by_size) - 2)]
        self.other = by_size[min(5, len(by_size) - 1)]

    def collect(self, size: int, sort: str = "as they come") -> list[Row]:
        """A clean batch."""
        pool = self.waiting[: 3 * size]
        if sort == "picked by suggest":
            write_csv(Path("pool.csv"), [["text"], *([row.text] for row in pool)])
            run("suggest", "pool.csv", "--count", size, "--output", "picked.csv")
            pool = [pool[int(row["line"]) - 2] for row in read_csv(Path("picked.csv"))]
        elif sort == "mostly one class":
            pool.sort(key=lambda row: self.chance.random() / (1 + 5 * (row.truth == self.one)))
        batch = pool[:size]
        taken = set(batch)
        self.waiting = [row for row in self.waiting if row not in taken]
        return [replace(row, label=self.at_random(SLIPS, row.truth)) for row in batch]

    def at_random(self, share: float, label: str) -> str:
        return self.chance.choice(self.truths) if self.chance.random() < share else label

    def swapped(self, label: str) -> str:
        return {self.one: self.other, self.other: self.one}.get(label, label)

    def spoil(self, batch: list[Row], fault: str) -> list[Row]:
        labels = [row.label for row in batch]
        if fault == "a quarter shuffled":
            labels = [self.at_random(0.25, label) for label in labels]
        elif fault == "half of a class moved":
            labels = [self.other if label == self.one and self.chance.random() < 0.5 else label for label in labels]
        elif fault == "the model's own answers":
            labels = answers(batch)
        else:
            labels = list(map(self.swapped, labels))
        return [replace(row, label=new, is_faulty=new != row.label) for row, new in zip(batch, labels, strict=True)]


def batch_sizes(total: int, chance: random.Random) -> list[int]:
    """Log-uniform sizes that use up nearly all the rows, drawn again until there are enough snapshots."""
    while True:
        sizes: list[int] = []
        while True:
            size = round(math.exp(chance.uniform(math.log(SMALLEST_BATCH), math.log(LARGEST_BATCH))))
            if sum(sizes) + size > total:
                break
            sizes.append(size)
        if len(sizes) >= LEAST_SNAPSHOTS and sum(sizes) >= total - 100:
            return sizes


def plant_in_batches(fault: str, sizes: Iterator[int], user: User, collector: Collector) -> bool:
    """Whether it was named in time."""
    rows_left = FAULT_ROWS
    while rows_left >= SMALLEST_BATCH and (size := next(sizes, None)):
        batch = collector.spoil(collector.collect(min(size, rows_left)), fault)
        rows_left -= len(batch)
        user.rows += batch
        user.tally.snapshots += 1
        if user.take_snapshot()[0]:
            return True
    return False


def plant_in_the_project(fault: str, user: User, collector: Collector) -> bool:
    """Whether it was named. The user then undoes it."""
    whole_file = user.rows
    named = False
    if fault == "the whole file swapped":
        user.rows = collector.spoil(whole_file, "two classes swapped")
        named = bool(user.train()["bad_batch"])
    elif fault == "cuts of under a fifth":
        for share in (0.85, 0.85**2):
            user.rows = whole_file[: round(share * len(whole_file))]
            named = named or bool(user.train()["held_back"])
    else:
        for c in WORSE_C:
            set_param("models", "tfidf", "c", value=c)
            named = named or bool(user.train()["held_back"])
        set_param("models", "tfidf", "c", value=1.0)
    user.rows = whole_file
    return named


def play(rows: list[Row], seed: int, number: int) -> Tally:
    chance = random.Random(f"{seed}/{number}")
    place = {group: chance.random() for group in sorted({row.group for row in rows})}
    rows = sorted(rows, key=lambda row: place[row.group])
    unseen_groups = {row.group for row in rows[:UNSEEN_ROWS]}
    waiting = [row for row in rows if row.group not in unseen_groups]
    planned = batch_sizes(len(waiting) - FIRST_ROWS, chance)
    # Each fault starts once so many rows have come.
    turn = seed + number
    starts = {
        BATCH_FAULTS[2 * turn % 4 + seed % 2]: chance.uniform(0, 0.25) * sum(planned),
        OTHER_FAULTS[turn % 3]: chance.uniform(0.3, 0.7) * sum(planned),
        BATCH_FAULTS[(2 * turn + 2) % 4 + number % 2]: chance.uniform(0.5, 0.7) * sum(planned),
    }
    sorts = iter(chance.choices(["as they come", "picked by suggest", "mostly one class"], [4, 1, 1], k=len(planned)))

    collector = Collector(waiting, chance)
    user = User(collector.collect(FIRST_ROWS), [row for row in rows if row.group in unseen_groups])
    user.train()
    set_param("data", "group", value="group")
    user.take_clean_snapshot()
    sizes = iter(planned)
    for size in sizes:
        user.rows += collector.collect(size, next(sorts))
        user.tally.snapshots += 1
        user.take_clean_snapshot()
        if user.tally.clean_batches == TEST_ROWS_AT:
            user.fill_in_a_sheet("--sample", 200)
        elif user.tally.clean_batches % REVIEW_EVERY == 0:
            user.fill_in_a_sheet("--count", REVIEWED_ROWS)
        fault = min(starts, key=lambda name: starts[name], default=None)
        if fault and starts[fault] <= len(user.rows) - FIRST_ROWS:
            del starts[fault]
            if fault in BATCH_FAULTS:
                user.tally.faults.append((fault, plant_in_batches(fault, sizes, user, collector)))
            else:
                user.tally.faults.append((fault, plant_in_the_project(fault, user, collector)))
    return user.tally


def main(path: str, label: str, group: str, seed: str, number: str) -> None:
    # A row on one line each lets the user find an alarm's rows by their lines.
    rows = {" ".join(row["text"].split()): row for row in read_csv(Path(path))}
    # Painting the plots would double the time, and no judgement rests on them.
    Figure.savefig = FigureCanvasAgg.print_png = lambda _, file, **__: file.write(b"unpainted")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as project, chdir(project):
        tally = play([Row(text, row[label], row[group]) for text, row in rows.items()], int(seed), int(number))
    print(json.dumps(asdict(tally)))


if __name__ == "__main__":
    main(*sys.argv[1:])
