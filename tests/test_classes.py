"""Classes that are started, renamed, merged and split, with hand work in place."""

import random
import re
import shutil

import pytest
from ruamel.yaml import YAML

import dubclf
from support import HEADER, as_csv, messages
from test_daily import VERDICT_COLUMNS, best, fill_in, opening, recorded, verdicts
from test_hand_work import held_out, make_test_rows
from test_prepare import labels_of, set_aside
from test_review import fill_csv, listed


def test_a_new_class_must_be_announced_once(project):
    first, second = (row[0] for row in messages()[:2])
    command = verdicts(project, [first, "topic", "fix", "жалоба"])
    assert "--new-class" in project.refuse(*command)
    assert "has no class 'жалоба'" in project.refuse(*command, "--new-class", "жалобы")
    project.run(*command, "--new-class", "Жалоба")
    project.run(*verdicts(project, [second, "topic", "fix", "ЖАЛОБА"]))
    assert [row[3:] for row in recorded(project)] == [["Жалоба", "yes"]] * 2
    project.run("prepare")
    assert labels_of(project, first) == labels_of(project, second) == ["Жалоба"]


def off_subject(count):
    chance = random.Random(count)
    return [" ".join("".join(chance.sample("qwertyasdfgh", 4)) for _ in range(3)) for _ in range(count)]


def test_added_rows_train_in_groups_of_their_own_and_are_no_batch_and_no_rows_of_the_file(project):
    project.set(best__guard=True).run("train")
    texts = off_subject(60)
    project.run(*verdicts(project, *([text, "topic", "добавить", "иное"] for text in texts)), "--new-class", "иное")
    assert "60 corrections; 60 rows added" in project.run("train").err
    assert len({row["group"] for row in project.table() if row["label.topic"] == "иное"}) == 60
    assert (best(project)["exam"], best(project)["held_back"], best(project)["rows"]) == (None, None, 220)
    assert project.json("models/best/release.json")["rows_in_file"] == 160
    assert dubclf.load().predict(["asdf qwer"])[0]["topic"] == "иное"

    project.run(*verdicts(project, [texts[0], "topic", "fix", "оплата"], [texts[1], "", "drop", ""]))
    project.write([*messages(), [texts[2], "возврат", "низкая", "x"]]).run("prepare")
    assert [labels_of(project, text) for text in texts[:3]] == [["оплата"], [], ["иное"]]
    assert ([row["group"] for row in project.table() if row["text"] == texts[2]], set_aside(project)) == (["x"], {})

    project.write(messages(30, 900)).run("prepare")
    assert len(project.table()) == 120


def test_a_test_row_or_its_twin_cannot_be_added(project):
    text = messages()[0][0]
    project.run(*verdicts(project, [text, "topic", "keep", "", "test"], header=[*VERDICT_COLUMNS, "purpose"]))
    said = project.refuse(*verdicts(project, [text, "topic", "add", "оплата"], [text + "ъ", "topic", "add", "оплата"]))
    assert said.count("a test row or the twin of one") == 2


def renamed(rows, old, new):
    return [[text, new if topic == old else topic, *rest] for text, topic, *rest in rows]


def paste_aliases(project, said):
    line = re.search(r"`(aliases: .*?)`", said)[1]
    project.set(data__aliases=YAML(typ="safe").load(line)["aliases"])


def test_a_rename_is_told_with_its_alias_and_stops_nothing(project):
    rows = messages()
    fixed = next(row for row in rows if row[1] == "доставка")
    project.run(*verdicts(project, [fixed[0], "topic", "fix", "оплата"]))
    make_test_rows(project, messages(5, 300))
    project.run("prepare")
    project.write(renamed(rows, "оплата", "платёж: карта"))
    for _ in range(2):
        said = project.run("prepare").err
        assert ("«оплата» → «платёж: карта»" in said, said.count("Warning")) == (True, 1)
    assert ("test rows whose class is gone are left out" in said, labels_of(project, fixed[0])) == (True, ["None"])
    assert set(held_out(project).values()) == {"доставка", "возврат"}

    paste_aliases(project, said)
    assert "Warning" not in project.run("prepare").err
    assert (labels_of(project, fixed[0]), len(held_out(project))) == (["платёж: карта"], 20)

    paste_aliases(project, project.write(renamed(rows, "оплата", "деньги")).run("prepare").err)
    assert "Warning" not in project.run("prepare").err
    assert (labels_of(project, fixed[0]), len(held_out(project))) == (["деньги"], 20)


def test_a_rename_that_touches_no_hand_work_is_told_for_one_snapshot_and_a_swap_is_none(project):
    project.run("prepare")
    swapped = renamed(renamed(renamed(messages(), "оплата", "?"), "возврат", "оплата"), "?", "возврат")
    assert "Warning" not in project.write(swapped).run("prepare").err
    merged = renamed(swapped, "возврат", "оплата")
    assert "«возврат» → «оплата»" in project.write(merged).run("prepare").err
    assert "Warning" not in project.write(merged[:-1]).run("prepare").err


def test_a_fix_to_a_class_that_is_gone_empties_the_label_and_a_slip_is_still_refused(project):
    text = next(row[0] for row in messages() if row[1] == "доставка")
    project.run(*verdicts(project, [text, "topic", "fix", "оплата"]))
    project.run("prepare")
    said = project.write([row for row in messages() if row[1] != "оплата"]).run("prepare").err
    assert ("the file no longer has: «оплата»" in said, labels_of(project, text)) == (True, ["None"])
    path = project / "data/checked/corrections.csv"
    path.write_bytes(path.read_bytes().replace("оплата".encode(), "аплата".encode()))
    assert "has no class 'аплата'" in project.refuse("prepare")


def with_cheques(rows):
    """As a collector would label them that had split «чеки» from «оплата»."""
    return [[text, "чеки" if {"чек", "счёт"} & set(text.split()) else topic, *rest] for text, topic, *rest in rows]


def test_test_rows_accept_either_half_of_a_class_that_the_collector_splits_until_they_are_labelled_again(project):
    test_rows = messages(30, 300)
    make_test_rows(project, test_rows)
    project.write(messages(60)).set(best__guard=True).run("train")
    project.write(with_cheques(messages(60))).run("train")
    assert (best(project)["held_back"], best(project)["test"]["score"]) == (None, 1)
    assert "accept «чеки» too" in project.text("reports/summary.md")[:2000]
    make_test_rows(project, test_rows)
    assert "accept" not in project.run("train").err
    assert best(project)["test"]["score"] < 0.95


def test_a_model_from_before_an_alias_is_scored_in_todays_names(project):
    project.fit("tfidf")
    (project / "some.csv").write_text(as_csv(messages(10, 300)), encoding="utf-8")
    project.set(data__aliases={"topic": {"оплата": "деньги", "возврат": "деньги"}})
    outcome = project.run("evaluate", "some.csv", "--model", "models/tfidf", "--json")
    assert (outcome.records[0]["labels"]["topic"]["accuracy"], outcome.err) == (1, "")


@pytest.mark.parametrize("is_far_down", [False, True])
def test_a_new_column_is_mentioned_for_one_snapshot_and_the_others_are_still_compared(project, is_far_down):
    def with_tone(rows):
        return as_csv([[*row, "грубо" if row[2] == "высокая" else "мягко"] for row in rows], [*HEADER, "tone"])

    project.run("train")
    content = as_csv(messages()) + with_tone(messages(20, 40)) if is_far_down else with_tone(messages(60))
    for _ in range(2):
        assert "new columns, which are not used: 'tone'" in project.write_bytes(content.encode()).run("prepare").err
    assert "Warning" not in project.write_bytes(content.encode() + b"\n").run("prepare").err
    project.set(data__labels=["topic", "urgency", "tone"]).run("train")
    assert sum(row["label.tone"] is not None for row in project.table()) == (80 if is_far_down else 240)
    summary = project.text("reports/summary.md")
    assert ("On the 160 rows that it shares" in summary, "that both have: topic, urgency." in summary) == (True, True)


def test_a_class_is_renamed_merged_split_and_added_with_no_stop_false_hold_or_lasting_warning(project):
    def train():
        said = project.run("train").err
        assert (best(project)["held_back"], best(project)["bad_batch"]) == (None, None)
        return said

    def settles():
        assert "Warning" not in train()
        assert (best(project)["test"]["rows"], best(project)["test"]["score"] > 0.97) == (120, True)

    rows = [[text, "жалоба" if "брак" in text else topic, *rest] for text, topic, *rest in messages(140)]
    collected = [*renamed(rows[:20], "доставка", "оплата"), *renamed(rows[20:60], "жалоба", "оплата"), *rows[60:440]]
    project.write(collected).set(best={"stack": True, "guard": True})
    project.run(*verdicts(project, *([text, "topic", "fix", topic] for text, topic, *_ in rows[:60])))
    make_test_rows(project, rows[440:])
    settles()

    for old, new in [("доставка", "логистика"), ("жалоба", "возврат")]:
        collected = renamed(collected, old, new)
        project.write(collected)
        paste_aliases(project, train())
        settles()

    project.run("review", "--class", "оплата")
    fill_in(
        "out/review.xlsx", lambda row: ("fix", "чеки") if with_cheques([[row["text"], ""]])[0][1] else ("keep", None)
    )
    project.run("correct", "out/review.xlsx", "--new-class", "чеки")
    settles()
    assert ("чеки" in held_out(project).values(), "accept" in project.text("reports/summary.md")) == (True, False)

    examples = [[text, "topic", "add", "иное", f"g{at % 6}"] for at, text in enumerate(off_subject(60))]
    project.run(*verdicts(project, *examples, header=[*VERDICT_COLUMNS, "group"]), "--new-class", "иное")
    settles()
    assert sorted(dubclf.load().predict_proba(["чек"])[0]["topic"]) == [
        "возврат",
        "иное",
        "логистика",
        "оплата",
        "чеки",
    ]

    later = renamed(messages(40, 200), "доставка", "логистика")
    project.write(collected + later[:80])
    assert "the collector goes on using it" in train().splitlines()[-1]
    assert 'dubclf review --class "оплата"' in opening(project)
    project.write(collected + with_cheques(later))
    settles()


def test_the_test_rows_of_a_class_that_is_split_in_full_accept_both_halves_and_are_listed_with_either(project):
    make_test_rows(project, messages(30, 300))
    project.write(messages(60)).run("train")
    said = project.write(renamed(with_cheques(messages(60)), "оплата", "карты")).run("train").err
    assert ("Warning" in said, best(project)["test"]["rows"], best(project)["test"]["score"]) == (False, 120, 1)
    project.run("review", "--class", "чеки", "--output", "sheet.csv")
    assert project.text("sheet.csv").count(",оплата,") == list(held_out(project).values()).count("оплата")


@pytest.mark.parametrize("groups", [40, 400])
def test_a_rename_is_noticed_with_only_what_git_carries(project, groups):
    project.write(messages(groups)).run("prepare")
    for output in ("data/processed", "reports", ".dubclf"):
        shutil.rmtree(project / output)
    assert "«оплата» → «платёж»" in project.write(renamed(messages(groups), "оплата", "платёж")).run("prepare").err


def has_added_row(project):
    return any(row.get("added") for row in project.table())


def test_added_rows_go_on_training_when_the_file_is_a_rolling_window(project):
    rows = messages(200)
    project.write(rows[:250]).run(*verdicts(project, ["свой пример", "topic", "add", "оплата"]))
    for first in (0, 125, 260, 400, 550):
        assert "Warning" not in project.write(rows[first : first + 250]).run("prepare").err
        assert has_added_row(project)


def test_rows_added_to_another_data_set_are_told_until_they_are_added_again(project):
    project.run(*verdicts(project, ["свой пример", "topic", "add", "оплата"]))
    project.run("prepare")
    assert "added to another data set do not train (1)" in project.write(messages(30, 900)).run("prepare").err
    assert not has_added_row(project)
    fill_csv(project, listed(project, "--recorded"), ("add", ""))
    assert "will obey them" in project.run("correct", "sheet.csv").err
    assert "Warning" not in project.run("prepare").err
    assert has_added_row(project)
