"""What dubclf 0.3 stored, in format 3, opens whole and is carried on."""

import csv
import io
import json
import shutil

import pytest

import dubclf
from dubclf.release.records import Answered
from support import ROOT, Project, as_csv, fitted, messages
from test_daily import verdicts
from test_hand_work import held_out
from test_prepare import labels_of
from test_review import fill_csv
from test_stored_2 import warnings_in

STORED = ROOT / "tests/stored/format_3"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())


@pytest.fixture
def old(tmp_path, monkeypatch):
    """It has each kind of verdict, test rows and three kept models. Its last batch is bad, and was rolled back from."""
    shutil.copytree(STORED / "project", tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    return Project(tmp_path / "old")


def assert_it_is_the_model_of_then():
    for row, expected in zip(dubclf.load().predict_proba(EXPECTED["texts"]), EXPECTED["project"], strict=True):
        for column in ("topic", "urgency"):
            assert row[column] == pytest.approx(expected[column], abs=1e-4)


def test_a_rerun_keeps_the_rows_their_labels_and_folds_and_the_hand_work(old):
    hand_work = old.snapshot("data/checked")
    said = old.run("train").err
    assert fitted(said) == []
    assert warnings_in(said) == []
    assert old.json("data/processed/manifest.json")["digest"] == EXPECTED["rows_digest"]
    assert held_out(old) == EXPECTED["test_rows"]
    assert old.snapshot("data/checked").items() >= hand_work.items()


@pytest.mark.parametrize(
    ("members", "shown"), [("tfidf", "tfidf (tuned)"), ("frozen + tfidf", "frozen + tfidf (combined)")]
)
def test_its_stacks_are_shown_as_todays_are(members, shown):
    stored = json.loads((STORED / "project/models/best/release.json").read_bytes())["about"]
    stored |= {"name": f"stack of {members}", "title": {"id": "stack", "values": {"members": members}}}
    assert str(Answered.model_validate(stored).title) == shown


def test_a_rerun_keeps_the_alarm_the_rollback_and_the_kept_models(old):
    assert old.run("history").out.splitlines() == EXPECTED["history"]
    old.run("train")
    assert old.run("history").out.splitlines() == EXPECTED["history"]
    final = old.json("reports/final_best.json")
    assert {key: final[key] for key in EXPECTED["final_best"]} == EXPECTED["final_best"] | {"score": final["score"]}
    assert final["score"] == pytest.approx(EXPECTED["final_best"]["score"])
    assert_it_is_the_model_of_then()
    old.run("rollback", 2)
    assert old.json("models/best/release.json")["about"]["rows"] == 119
    old.run("rollback", 3)
    assert_it_is_the_model_of_then()


@pytest.mark.parametrize("rows", [["--drop-batch", 2], ["--drop-lines", "166-213"]])
def test_its_bad_batch_is_dropped_and_a_new_snapshot_trains_in_the_old_folds(old, rows):
    folds = set(old.text("data/folds.csv").splitlines())
    assert "Dropping 48 rows" in old.run("correct", *rows).err
    new_rows = as_csv(messages(10, 100)).partition("\n")[2]
    old.write_bytes((old.text("data/labels.csv") + new_rows).encode()).run("train")
    assert set(old.text("data/folds.csv").splitlines()) > folds
    assert old.json("reports/final_best.json")["bad_batch"] is None
    assert old.json("models/best/release.json")["about"]["rows"] == 199


def test_a_rename_that_comes_with_the_upgrade_is_noticed(old):
    old.write_bytes(old.text("data/labels.csv").replace(",оплата,", ",платёж,").encode())
    assert "«оплата» → «платёж»" in old.run("prepare").err


def test_a_verdict_that_it_took_back_is_not_missed_under_an_older_inventory(old):
    inventory = old.json("data/inventory.json")
    inventory["hand_work"]["corrections"] |= old.json("data/checked/notes.json")["given_up"]["corrections"]
    assert inventory != old.json("data/inventory.json")
    (old / "data/inventory.json").write_text(json.dumps(inventory), encoding="utf-8")
    assert warnings_in(old.run("prepare").err) == []


def test_its_verdicts_keep_their_reach_until_a_new_one_takes_a_row_out_of_it(old):
    question, statement = "Курьер уже уехал?", "Курьер уже уехал."
    old.run(*verdicts(old, ["свой пример", "urgency", "fix", "низкая"]))
    old.run("prepare")
    assert [labels_of(old, text) for text in (question, statement, "Чек не тот.")] == [["возврат"], ["возврат"], []]
    old.run(*verdicts(old, [question, "topic", "fix", "оплата"], ["чек не тот", "topic", "keep", "возврат"]))
    old.run("prepare")
    assert [labels_of(old, text) for text in (question, statement)] == [["оплата"], ["возврат"]]
    assert [labels_of(old, text) for text in ("чек не тот", "Чек не тот.")] == [["возврат"], []]


def test_its_dropped_lines_are_taken_back_and_its_sheet_is_obeyed(old):
    assert "4 rows" in old.run("correct", "--keep-lines", "30-33").err
    sheet = list(csv.DictReader(io.StringIO((STORED / "review.csv").read_text(encoding="utf-8-sig"))))
    fill_csv(old, sheet, ("drop", ""))
    old.run("correct", "sheet.csv")
    old.run("prepare")
    assert len(old.table()) == EXPECTED["final_best"]["rows"] + 4
    assert labels_of(old, sheet[0]["text"]) == ["None"]
