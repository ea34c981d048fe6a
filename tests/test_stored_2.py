"""What dubclf 0.2 stored, in format 2, opens whole and is carried on."""

import json
import shutil

import pytest

import dubclf
from support import ROOT, Project, as_csv, fitted, messages
from test_daily import fill_in, recorded
from test_hand_work import held_out
from test_prepare import labels_of

STORED = ROOT / "tests/stored/format_2"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
BAD_LINES = EXPECTED["final_best"]["bad_batch"]["lines"]


def warnings_in(said):
    """Its texts are made of two dozen words, so many of them do look like rewordings."""
    return [line for line in said.splitlines() if line.startswith("Warning") and "`rewordings: true`" not in line]


def assert_predicts(folder, expected):
    for row, expected_row in zip(dubclf.load(folder).predict_proba(EXPECTED["texts"]), expected, strict=True):
        for column in ("topic", "urgency"):
            assert row[column] == pytest.approx(expected_row[column], abs=1e-4)


@pytest.fixture
def old(tmp_path, monkeypatch):
    """It has corrections, test rows and three kept models. Its last batch is bad, and was rolled back from."""
    shutil.copytree(STORED / "project", tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    return Project(tmp_path / "old")


def test_a_stack_of_all_three_kinds_predicts_the_same():
    assert_predicts(STORED / "stack", EXPECTED["stack"])


def test_a_rerun_trains_nothing_and_keeps_the_rollback_the_alarm_and_the_hand_work(old):
    hand_work = old.snapshot("data/checked")
    assert old.run("history").out.splitlines()[:4] == EXPECTED["history"]
    assert fitted(old.run("train").err) == []
    assert old.run("history").out.splitlines()[:4] == EXPECTED["history"]
    assert_predicts("models/best", EXPECTED["project"])
    final, before = old.json("reports/final_best.json"), EXPECTED["final_best"]
    assert final["bad_batch"]["lines"] == BAD_LINES
    for key in ("held_back", "rows"):
        assert final[key] == before[key]
    assert old.score("tfidf") == pytest.approx(before["score"])
    assert final["test"]["rows"] == before["test"]["rows"]
    assert final["in_use"].keys() == before["in_use"].keys()
    assert "On the 159 rows that it shares with the previous one" in old.text("reports/summary.md")
    assert old.snapshot("data/checked").items() >= hand_work.items()


def test_losing_its_tables_before_the_upgrade_is_told_and_the_alarm_is_found_again(old):
    for table in (old / "reports/history").glob("*.parquet"):
        table.unlink()
    assert "history of this project is lost" in old.run("train").err
    assert old.json("reports/final_best.json")["bad_batch"]["lines"] == BAD_LINES


def test_the_history_of_a_later_commit_is_taken_up_though_the_ledger_began_on_an_earlier_one(old):
    labels = (old / "data/labels.csv").read_bytes()
    history = old.json("reports/history/history.json")
    history["snapshots"] = history["snapshots"][:2]
    (old / "reports/history/history.json").write_text(json.dumps(history), encoding="utf-8")
    (old / "reports/history/before.parquet").unlink()
    old.write_bytes(b"".join(labels.splitlines(keepends=True)[:141])).run("train")

    for folder in ("models/best", "reports/history"):
        shutil.rmtree(folder)
        shutil.copytree(STORED / "project" / folder, folder)
    old.write_bytes(labels).run("train")
    final = old.json("reports/final_best.json")
    assert (final["held_back"], final["bad_batch"]["lines"]) == (EXPECTED["final_best"]["held_back"], BAD_LINES)


def test_the_kept_models_keep_their_numbers(old):
    old.run("train")
    old.run("rollback", 2)
    assert old.json("models/best/train_config.json")["data"]["rows"] == 139
    old.run("rollback", 4)
    assert old.run("history").out.splitlines()[3].endswith("<- in use")
    old.run("rollback", 3)
    assert_predicts("models/best", EXPECTED["project"])
    old.run("promote")
    assert old.run("history").out.splitlines()[3].split()[0] == "5"


def test_a_new_snapshot_trains_in_the_old_folds_and_gets_the_next_number(old):
    folds = set(old.text("data/folds.csv").splitlines())
    new_rows = as_csv(messages(10, 100)).partition("\n")[2]
    old.write_bytes((old.text("data/labels.csv") + new_rows).encode()).set(best__guard=False).run("train")
    assert set(old.text("data/folds.csv").splitlines()) > folds
    assert old.json("reports/final_best.json")["bad_batch"]["lines"] == BAD_LINES
    assert [line.split()[0] for line in old.run("history").out.splitlines()[1:]] == ["3", "4", "5"]


def test_its_half_filled_sheets_are_obeyed_beside_its_corrections_and_test_rows(old):
    corrections = recorded(old)
    old.run("prepare")
    test_rows = held_out(old)
    answers = {"срочно уж вы брак мы": ("fix", "возврат"), "уж вы ты курьер потом": ("drop", None)}
    answers_for_test = {"topic": (None, "доставка"), "urgency": (None, None)}
    for name in ("review.xlsx", "sample.xlsx"):
        shutil.copyfile(STORED / name, old / name)
    fill_in("review.xlsx", lambda row: answers.get(row["text"], (None, None)))
    fill_in("sample.xlsx", lambda row: answers_for_test[row["column"]] if "посылка" in row["text"] else (None, None))
    old.run("correct", "review.xlsx")
    old.run("correct", "sample.xlsx")
    assert warnings_in(old.run("prepare").err) == []
    assert [labels_of(old, text) for text in answers] == [["возврат"], ["None"]]
    assert (recorded(old)[:-2], held_out(old)) == (corrections, test_rows | {"бы уж срочно посылка но": "доставка"})
