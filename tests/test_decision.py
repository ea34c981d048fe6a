"""What goes into models/best, as a table of cases. There are no files here."""

import copy

import pytest

from dubclf.release.decision import ROLLED_BACK, Comparison, Evidence, Refusal, decide
from dubclf.release.records import Release
from dubclf.support.messages import message


def model(key, rows_in_file=1000, dataset="ours", columns=("topic",), quick=False, gone=0):
    about = {"name": "tfidf", "dataset": dataset, "digest": key, "date": "2026-01-01", "rows": rows_in_file}
    scores = {"score": 0.8, "labels": dict.fromkeys(columns), "quick": quick}
    return Release(about=about, key=key, rows_in_file=rows_in_file, dropped_and_gone=gone, scores=scores)


def guarded(**evidence):
    return Evidence(guard_is_on=True, **evidence)


def unguarded(**evidence):
    return Evidence(guard_is_on=False, **evidence)


def loss(rows=500, size=0.05, margin=0.02, excused=0.0):
    return Comparison(rows, size, margin, excused)


OLD, NEW, HALF = model("old"), model("new"), model("new", 500)
ROLLBACK = Refusal(key="new", reasons=[ROLLED_BACK])
HOLD = Refusal(key="new", reasons=[message("worse_on_test_rows", rows=100, loss=0.1, margin=0.05)])
INSTALLED = []

# The candidate, the model in use, the evidence, and the reasons for a hold.
CASES = {
    "a first model": (NEW, None, guarded(), INSTALLED),
    "nothing against it": (NEW, OLD, guarded(), INSTALLED),
    "the model in use again": (model("old", 500), OLD, guarded(on_shared_rows=loss()), INSTALLED),
    "a quick run": (model("new", 500, quick=True), OLD, guarded(refusal=ROLLBACK), INSTALLED),
    "a full run after a quick one": (HALF, model("old", quick=True), guarded(), INSTALLED),
    "another data set": (model("new", 500, dataset="other"), OLD, guarded(), INSTALLED),
    "another label column": (model("new", 500, columns=("topic", "tone")), OLD, guarded(), INSTALLED),
    "a fifth of the file lost": (model("new", 800), OLD, guarded(), INSTALLED),
    "over a fifth lost": (model("new", 799), OLD, guarded(), ["file_shrank"]),
    "no guard": (HALF, OLD, unguarded(on_shared_rows=loss()), INSTALLED),
    "clearly worse": (NEW, OLD, guarded(on_shared_rows=loss()), ["worse_on_shared_rows"]),
    "better": (NEW, OLD, guarded(on_shared_rows=loss(size=-0.05)), INSTALLED),
    "worse within the noise": (NEW, OLD, guarded(on_shared_rows=loss(margin=0.06)), INSTALLED),
    "clearly worse by a trifle": (NEW, OLD, guarded(on_shared_rows=loss(size=0.009, margin=0.001)), INSTALLED),
    "worse by what the test rows cost": (NEW, OLD, guarded(on_shared_rows=loss(excused=0.04)), INSTALLED),
    "29 shared rows": (NEW, OLD, guarded(on_shared_rows=loss(29)), INSTALLED),
    "30 shared rows": (NEW, OLD, guarded(on_shared_rows=loss(30)), ["worse_on_shared_rows"]),
    "worse on 100 test rows": (NEW, OLD, guarded(on_test_rows=loss(100)), ["worse_on_test_rows"]),
    "worse on 99 test rows": (NEW, OLD, guarded(on_test_rows=loss(99)), INSTALLED),
    "test rows that show nothing excuse nothing": (
        NEW,
        OLD,
        guarded(on_test_rows=loss(200, 0), on_shared_rows=loss()),
        ["worse_on_shared_rows"],
    ),
    "a clear gain on 100 does": (NEW, OLD, guarded(on_test_rows=loss(100, -0.05), on_shared_rows=loss()), INSTALLED),
    "not on 99": (NEW, OLD, guarded(on_test_rows=loss(99, -0.05), on_shared_rows=loss()), ["worse_on_shared_rows"]),
    "worse than the mark": (
        NEW,
        OLD,
        guarded(on_shared_rows=loss(size=0), against_mark=loss()),
        ["worse_than_the_mark"],
    ),
    "a fifth of the largest file lost": (NEW, OLD, guarded(largest_file=1250), INSTALLED),
    "over a fifth of it": (NEW, OLD, guarded(largest_file=1251), ["file_shrank_by_steps"]),
    "dropped rows deleted": (model("new", 700, gone=300), OLD, guarded(largest_file=1100), INSTALLED),
    "which excuse no later cut": (model("new", 700, gone=300), model("old", gone=300), guarded(), ["file_shrank"]),
    "two reasons": (HALF, OLD, guarded(on_shared_rows=loss()), ["file_shrank", "worse_on_shared_rows"]),
    "an alarm": (NEW, OLD, guarded(alarms=(3,)), ["alarm_stands"]),
    "whatever the test rows say": (NEW, OLD, guarded(alarms=(3,), on_test_rows=loss(200, -0.1)), ["alarm_stands"]),
    "or the columns are": (model("new", columns=("tone",)), OLD, guarded(alarms=(3,)), ["alarm_stands"]),
    "an alarm with no guard": (NEW, OLD, unguarded(alarms=(3,)), INSTALLED),
    "a hold whose reason is gone": (NEW, OLD, guarded(refusal=HOLD), INSTALLED),
    "a rollback stands with no guard": (NEW, OLD, unguarded(refusal=ROLLBACK), ["rolled_back"]),
    "and across columns": (model("new", columns=("tone",)), OLD, guarded(refusal=ROLLBACK), ["rolled_back"]),
    "until there is another candidate": (model("newer"), OLD, guarded(refusal=ROLLBACK), INSTALLED),
}


@pytest.mark.parametrize(("candidate", "in_use", "evidence", "reasons"), CASES.values(), ids=CASES)
def test_the_decision(candidate, in_use, evidence, reasons):
    before = copy.deepcopy((candidate, in_use, evidence))
    decision = decide(candidate, in_use, evidence)
    assert decision.action == ("hold" if reasons else "install")
    assert [reason.id for reason in decision.reasons] == reasons
    assert (candidate, in_use, evidence) == before


def test_a_reason_gives_its_figures():
    [reason] = decide(NEW, OLD, guarded(on_test_rows=loss(1200))).reasons
    assert str(reason) == "On 1,200 test rows it scores 0.050 ± 0.020 below the model in use."
