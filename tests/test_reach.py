"""A verdict is about what was shown: which rows it reaches, and what the person is told of that."""

import pytest

from support import HEADER, messages
from test_daily import VERDICT_COLUMNS, recorded, verdicts
from test_hand_work import held_out
from test_prepare import labels_of
from test_review import fill_csv, listed

QUESTION, STATEMENT = "Курьер уехал?", "Курьер уехал."
ALIKE = [[QUESTION, "доставка", "высокая", "x"], [STATEMENT, "доставка", "низкая", "x"]]


def topics(project, *texts):
    project.run("prepare")
    return [labels_of(project, text) for text in texts]


def sheet_of(project, line):
    """The sheet's row for the topic on this line."""
    return listed(project, "--lines", line, "--column", "topic")


def answer(project, sheet, verdict, label=""):
    fill_csv(project, sheet, (verdict, label))
    return project.run("correct", "sheet.csv").err


def test_a_verdict_on_a_text_that_a_row_has_leaves_the_alike_rows_alone(project):
    project.write([*ALIKE, *messages()])
    assert "Warning" not in project.run(*verdicts(project, [QUESTION, "topic", "fix", "оплата"])).err
    assert topics(project, QUESTION, STATEMENT) == [["оплата"], ["доставка"]]


def test_a_verdict_on_an_alike_row_replaces_none_and_is_undone_alone(project):
    project.write([*ALIKE, *messages()])
    project.run(*verdicts(project, [STATEMENT, "topic", "keep", ""], [QUESTION, "topic", "fix", "оплата"]))
    assert len(recorded(project)) == 2
    project.run(*verdicts(project, [QUESTION, "topic", "undo", ""]))
    assert recorded(project) == [[STATEMENT, "topic", "keep", ""]]


def test_a_verdict_follows_a_changed_comma_but_never_falls_on_a_row_that_stood_beside_its_own(project):
    project.write([*ALIKE, *messages()]).run(*verdicts(project, [QUESTION, "topic", "fix", "оплата"]))
    project.write([ALIKE[1], *messages()])
    assert topics(project, STATEMENT) == [["доставка"]]
    project.write([["Курьер, уехал?", *ALIKE[0][1:]], ALIKE[1], *messages()])
    assert topics(project, "Курьер, уехал?", STATEMENT) == [["оплата"], ["доставка"]]


def test_a_typed_text_that_no_row_has_reaches_the_alike_ones_and_says_so(project):
    project.write([*ALIKE, *messages()])
    said = project.run(*verdicts(project, ["курьер уехал", "topic", "fix", "оплата"])).err
    assert "several rows: 'курьер уехал' (line 2, 3)" in said
    assert topics(project, QUESTION, STATEMENT) == [["оплата"], ["оплата"]]
    project.run(*verdicts(project, [STATEMENT, "topic", "undo", ""]))
    assert topics(project, QUESTION, STATEMENT) == [["оплата"], ["доставка"]]


def test_an_added_text_relabels_no_alike_row(project):
    project.write([ALIKE[1], *messages()]).run(*verdicts(project, [QUESTION, "topic", "add", "оплата"]))
    assert topics(project, QUESTION, STATEMENT) == [["оплата"], ["доставка"]]


def test_a_fix_brings_back_only_its_own_dropped_row(project):
    project.write([*ALIKE, *messages()]).run(*verdicts(project, ["курьер уехал", "", "drop", ""]))
    project.run(*verdicts(project, [QUESTION, "topic", "fix", "оплата"]))
    assert topics(project, QUESTION, STATEMENT) == [["оплата"], []]


def test_alike_texts_are_two_test_rows_and_a_fix_to_one_leaves_the_other(project):
    rows = [[QUESTION, "topic", "", "оплата", "test"], [STATEMENT, "topic", "", "возврат", "test"]]
    project.write([*ALIKE, *messages()]).run(*verdicts(project, *rows, header=[*VERDICT_COLUMNS, "purpose"]))
    project.run(*verdicts(project, [QUESTION, "topic", "fix", "доставка"]))
    project.run("prepare")
    assert held_out(project) == {QUESTION: "доставка", STATEMENT: "возврат"}


def test_a_verdict_on_a_label_that_the_row_lacks_is_told(project):
    project.write([*ALIKE, *messages()])
    assert "have another label" in project.run(*verdicts(project, [QUESTION, "topic", "drop", "оплата"])).err


def test_dropping_lines_leaves_an_alike_row_outside_them(project):
    project.write([ALIKE[0], [STATEMENT, *ALIKE[0][1:]], *messages()]).run("train")
    project.run("correct", "--drop-lines", "2")
    assert topics(project, QUESTION, STATEMENT) == [[], ["доставка"]]


def test_a_sheets_drop_of_a_whole_row_takes_only_the_rows_with_the_label_shown(project):
    project.write([*ALIKE, [QUESTION, "оплата", "низкая", "y"], *messages()]).run("train")
    [row] = sheet_of(project, 2)
    answer(project, [row | {"column": ""}], "drop")
    assert topics(project, QUESTION, STATEMENT) == [["оплата"], ["доставка"]]


def test_a_whole_row_is_dropped_by_the_label_that_a_fix_gave_it(project):
    project.write([*ALIKE, *messages()]).run(*verdicts(project, [QUESTION, "topic", "fix", "возврат"]))
    project.run("train")
    [row] = [row for row in listed(project, "--class", "возврат") if row["text"] == QUESTION]
    answer(project, [row | {"column": ""}], "drop")
    assert topics(project, QUESTION, STATEMENT) == [[], ["доставка"]]


@pytest.mark.parametrize("verdict", ["fix", "keep", "drop"])
def test_a_verdict_is_undone_in_the_sheet_that_gave_it(project, verdict):
    project.write([*ALIKE, *messages()]).run("train")
    sheet = sheet_of(project, 2)
    answer(project, sheet, verdict, "оплата" if verdict == "fix" else "")
    project.run("train")
    assert "Warning" not in answer(project, sheet, "undo", "оплата")
    assert recorded(project) == []


def test_undoing_one_row_of_the_recorded_sheet_leaves_the_others_on_its_text(project):
    project.write([*ALIKE, *messages()]).run("train")
    project.run(*verdicts(project, [QUESTION, "topic", "fix", "оплата"], [QUESTION, "topic", "keep", "оплата"]))
    answer(project, listed(project, "--recorded")[1:], "undo")
    assert recorded(project) == [[QUESTION, "topic", "fix", "оплата"]]


@pytest.mark.parametrize(("verdict", "left"), [("keep", ["['оплата']"]), ("drop", [])])
def test_a_label_is_judged_though_it_is_shown_without_its_rare_class(project, verdict, left):
    project.set(data__labels=["topic"], data__multi_label={"topic": "|"}, data__min_class_rows=3)
    project.write([[QUESTION, "оплата|редкий", "", "x"], *messages()], HEADER).run("train")
    sheet = sheet_of(project, 2)
    assert sheet[0]["given"] == "оплата"
    assert "Warning" not in answer(project, sheet, verdict)
    assert "no such label to check" in project.run("review", "--lines", 2).err
    assert "matching no row" not in project.run("prepare").err
    assert labels_of(project, QUESTION) == left


def test_a_question_and_its_statement_are_twins_but_no_conflict(project):
    project.write([*ALIKE, ["курьер уехал?!", "доставка", "низкая", "y"], *messages()]).run("prepare")
    [conflict] = project.json("reports/data/account.json")["conflicts"]
    assert conflict["lines_by_label"] == {"высокая": [2], "низкая": [4]}
    assert len({row["key"] for row in project.table() if "уехал" in row["text"]}) == 1


@pytest.mark.parametrize("rule", ["last", "none"])
def test_a_fix_wins_the_conflict_that_it_makes_with_an_alike_row(project, rule):
    project.write([ALIKE[1], ["курьер уехал", *ALIKE[1][1:]], *messages()]).set(data__on_conflict=rule)
    project.run(*verdicts(project, [STATEMENT, "topic", "fix", "оплата"]))
    assert topics(project, STATEMENT, "курьер уехал") == [["оплата"], ["None"]]


def test_keeping_one_of_a_texts_two_dropped_rows_brings_back_only_that(project):
    project.write([ALIKE[0], [QUESTION, "оплата", "высокая", "y"], *messages()]).run("train")
    project.run("correct", "--drop-lines", "2-3")
    project.run(*verdicts(project, [QUESTION, "topic", "keep", "оплата"]))
    assert topics(project, QUESTION) == [["оплата"]]
    project.run("correct", "--restore-batch", 0)
    project.run("prepare")
    assert [row["label.urgency"] for row in project.table() if row["text"] == QUESTION] == ["высокая"] * 2


def test_dropping_lines_spares_a_row_that_is_repeated_after_them(project):
    project.write([*ALIKE, *messages(), ALIKE[0]]).run("train")
    assert "on other lines too stay: 1" in project.run("correct", "--drop-lines", "2-3").err
    assert topics(project, QUESTION, STATEMENT) == [["доставка"], []]


def test_a_keep_overturns_a_drop_under_the_classs_new_name(project):
    project.write([*ALIKE, *messages()]).run(*verdicts(project, [QUESTION, "topic", "drop", "доставка"]))
    project.set(data__aliases={"topic": {"доставка": "логистика"}})
    project.run(*verdicts(project, [QUESTION, "topic", "keep", "логистика"]))
    assert topics(project, QUESTION) == [["логистика"]]


def test_a_keep_of_no_label_is_refused(project):
    project.write([[QUESTION, "", "", "x"], *messages()])
    assert "no label to keep" in project.refuse(*verdicts(project, [QUESTION, "topic", "keep", ""]))


def test_a_dropped_row_is_kept_in_the_recorded_sheet_and_its_other_rows_are_undone_later(project):
    project.write([*ALIKE, *messages()]).set(data__labels=["topic"]).run("train")
    project.run("correct", "--drop-lines", "2")
    project.run(*verdicts(project, [STATEMENT, "topic", "fix", "оплата"], [STATEMENT, "topic", "keep", "оплата"]))
    sheet = listed(project, "--recorded")
    for answers in ([("keep", ""), ("undo", "")], [("keep", ""), ("undo", ""), ("undo", "")]):
        fill_csv(project, sheet, *answers)
        project.run("correct", "sheet.csv")
    assert recorded(project) == [[QUESTION, "topic", "keep", "доставка"]]


@pytest.mark.parametrize(("verdict", "label"), [("keep", ""), ("fix", "оплата")])
def test_a_dropped_row_comes_back_beside_other_rows_of_its_text_and_costs_them_nothing(project, verdict, label):
    project.write([ALIKE[0], [QUESTION, "оплата", "высокая", "y"], *messages()]).run("train")
    sheet = sheet_of(project, 2)
    project.run(*verdicts(project, [QUESTION, "", "drop", '{"topic": "доставка"}']))
    assert "train again" in answer(project, sheet, verdict, label)
    project.run("prepare")
    assert [row["label.urgency"] for row in project.table() if row["text"] == QUESTION] == ["высокая"] * 2


def test_a_typed_fix_says_which_row_of_its_text_stays_dropped(project):
    project.write([ALIKE[0], [QUESTION, "оплата", "высокая", "y"], *messages()])
    project.run(*verdicts(project, [QUESTION, "", "drop", '{"topic": "доставка"}']))
    assert "stay dropped: line 2." in project.run(*verdicts(project, [QUESTION, "topic", "fix", "возврат"])).err


def test_restoring_a_mended_batch_leaves_none_of_its_drops(project):
    project.write([*ALIKE, *messages()]).run("train")
    project.run("correct", "--drop-lines", "2-3")
    project.write([[QUESTION, "оплата", "высокая", "x"], ALIKE[1], *messages()]).run("train")
    project.run("correct", "--restore-batch", 0)
    assert recorded(project) == []


def test_a_label_that_was_fixed_since_the_run_is_not_shown_as_a_similar_row(project):
    project.write([*ALIKE, *messages()]).run("train")
    assert STATEMENT in sheet_of(project, 2)[0]["similar_1"]
    project.run(*verdicts(project, [STATEMENT, "topic", "fix", "оплата"]))
    assert STATEMENT not in sheet_of(project, 2)[0]["similar_1"]
