"""One run of bench/year.py, printed as JSON: python bench/year_run.py FILE RUN faults|none GROUP LABEL..."""

import csv
import json
import random
import sys
import tempfile
from contextlib import chdir
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from common import as_csv, paint_nothing, run_in_process, set_param
from year_collector import NONE, Collector, Planned, Row, answers, as_cell, plan_year

UNSEEN_SHARE = 0.2
FIRST_ROWS = 600
REVIEW_EVERY = 5
REVIEWED_ROWS = 50
TEST_ROWS_AT = 8
PROJECT_FAULTS = ("the whole file swapped", "cuts of under a fifth", "ever worse settings")
WORSE_C = (0.03, 0.01, 0.003)
LABELS = Path("data/labels.csv")


@dataclass
class Tally:
    # The snapshots in which a batch with no fault was judged.
    sound: int = 0
    # What each false alarm or hold said, in whatever snapshot, and of what sort its batch was.
    false_alarms: list[str] = field(default_factory=list)
    # For each fault, how many rows it had lasted when it was named, or None.
    batch_faults: list[tuple[str, int | None]] = field(default_factory=list)
    project_faults: list[tuple[str, bool]] = field(default_factory=list)
    # After each snapshot, the true score of the model in use.
    in_use: list[float] = field(default_factory=list)


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class User:
    """Copies the file, trains, and does what the summary's first lines say. Reading a row tells them its truth."""

    def __init__(self, first_rows: list[Row], unseen: list[Row], is_multi_label: bool) -> None:
        self.rows = first_rows
        self.unseen = unseen
        self.tally = Tally()
        self.is_held_back = False
        self.write_file()
        options = ["--text", "text", "--label", "label", "--group", "none", "--models", "tfidf"]
        run_in_process("init", ".", "--data", LABELS, *options)
        set_param("data", "multi_label", value={"label": "|"} if is_multi_label else {})
        # The runs are played side by side.
        set_param("runtime", "threads", value=1)

    def write_file(self) -> None:
        LABELS.parent.mkdir(exist_ok=True)
        LABELS.write_bytes(
            as_csv([["text", "label", "group"], *([row.text, row.label, row.group] for row in self.rows)])
        )

    def train(self) -> dict:
        """Returns final_best.json."""
        self.write_file()
        run_in_process("train")
        return json.loads(Path("reports/final_best.json").read_bytes())

    def true_score(self) -> float:
        truth = [set(row.truth.split("|")) - {NONE} for row in self.unseen]
        matrix = MultiLabelBinarizer().fit(truth)
        answered = [set(answer.split("|")).intersection(matrix.classes_) for answer in answers(self.unseen)]
        return round(f1_score(matrix.transform(truth), matrix.transform(answered), average="macro", zero_division=0), 4)

    def take_snapshot(self, batch: list[Row], sort: str) -> set[str]:
        """Returns the faults that its alarms named."""
        self.rows = self.rows + batch
        is_sound = not any(row.fault for row in batch)
        named = set()
        final = self.train()
        self.tally.sound += is_sound and bool(final["exam"] or final["bad_batch"])
        alarms_seen = []
        while final["bad_batch"] and final["bad_batch"] not in alarms_seen:
            alarm = final["bad_batch"]
            alarms_seen.append(alarm)
            first, last = alarm["lines"]
            faults = {row.fault for row in self.rows[first - 2 : last - 1]} - {""}
            run_in_process("correct", "--drop-batch" if faults else "--keep-batch", alarm["number"])
            named |= faults
            if not faults:
                self.tally.false_alarms.append(f"{sort}: {alarm['kind']}")
            final = self.train()
        is_new_hold = final["held_back"] and not self.is_held_back
        self.is_held_back = bool(final["held_back"])
        if is_new_hold and (is_sound or named):
            self.tally.false_alarms.append(f"{sort}: {final['held_back']}")
            run_in_process("promote")
            self.is_held_back = False
        self.tally.in_use.append(self.true_score())
        return named

    def fill_in_a_sheet(self, *options: object) -> None:
        sheet = Path("sheet.csv")
        sheet.unlink(missing_ok=True)
        run_in_process("review", *options, "--output", sheet)
        truth = {row.text: row.truth for row in self.rows}
        cells = [row for row in read_csv(sheet) if row["text"] in truth]
        for row in cells:
            row["label"] = truth[row["text"]]
            row["verdict"] = "keep" if row["label"] == row.get("given") else "fix"
        sheet.write_bytes(as_csv([list(cells[0]), *(list(row.values()) for row in cells)]))
        run_in_process("correct", sheet)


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


def play(rows: list[Row], number: int, has_faults: bool, is_multi_label: bool) -> Tally:
    chance = random.Random(number)
    place = {group: chance.random() for group in sorted({row.group for row in rows})}
    rows = sorted(rows, key=lambda row: place[row.group])
    unseen_groups = {row.group for row in rows[: round(UNSEEN_SHARE * len(rows))]}
    waiting = [row for row in rows if row.group not in unseen_groups]
    plan = plan_year(len(waiting) - FIRST_ROWS, number, chance)
    collector = Collector(waiting, str(number))
    user = User(collector.collect(FIRST_ROWS), [row for row in rows if row.group in unseen_groups], is_multi_label)
    user.train()
    set_param("data", "group", value="group")
    user.take_snapshot([], "a group is set")

    delays: dict[str, int | None] = {planned.fault: None for planned in plan if planned.fault and has_faults}
    for count, planned in enumerate(plan, start=1):
        is_faulty = planned.fault in delays and delays[planned.fault] is None
        named = user.take_snapshot(*next_batch(planned, collector, is_faulty))
        if is_faulty and planned.fault in named:
            delays[planned.fault] = planned.fault_rows
        if count == TEST_ROWS_AT:
            user.fill_in_a_sheet("--sample", 200)
        elif count % REVIEW_EVERY == 0:
            user.fill_in_a_sheet("--count", REVIEWED_ROWS)
        if has_faults and count == len(plan) // 2:
            fault = PROJECT_FAULTS[number % 3]
            user.tally.project_faults.append((fault, plant_in_the_project(fault, user, collector)))
    user.tally.batch_faults = list(delays.items())
    return user.tally


def next_batch(planned: Planned, collector: Collector, is_faulty: bool) -> tuple[list[Row], str]:
    """And its sort. A fault comes in rows as they come, which every fault can change."""
    if not is_faulty:
        return collector.collect(planned.size, planned.sort), planned.sort
    return collector.spoil(collector.collect(planned.size), planned.fault, planned.fault_rows), planned.fault


def main(path: str, number: str, faults: str, group: str, *labels: str) -> None:
    rows = {}
    for line, cells in enumerate(read_csv(Path(path))):
        truth = as_cell([name for name in labels if cells[name] == "1"]) if len(labels) > 1 else cells[labels[0]]
        # A row on one line each lets the user find an alarm's rows by their lines.
        text = " ".join(cells["text"].split())
        rows[text] = Row(text, truth, cells[group] if group else str(line))
    paint_nothing()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as project, chdir(project):
        tally = play(list(rows.values()), int(number), faults == "faults", is_multi_label=len(labels) > 1)
    print(json.dumps(asdict(tally)))


if __name__ == "__main__":
    main(*sys.argv[1:])
