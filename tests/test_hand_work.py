"""A person's verdicts and test rows: however they were saved, each takes effect or is refused, and none is lost."""

from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook

from dubclf.dataset.identity import loose_key, sheet_key
from dubclf.reading.files import parse_table
from dubclf.support.spreadsheet import workbook_bytes
from support import HEADER, as_csv, messages
from test_daily import NEXT_TOPIC, VERDICT_COLUMNS, opening, recorded, verdicts
from test_prepare import labels_of, set_aside


def save_workbook(path, **sheets):
    workbook = Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    path.parent.mkdir(exist_ok=True)
    workbook.save(path)


def held_out(project):
    """Each test row's topic, by its text."""
    test = project.json("reports/data/test.json")
    return {text: topic for (text,), topic in zip(test["texts"], test["labels"].get("topic", []), strict=True)}


def test_verdicts_on_every_worksheet_count_and_a_sheet_that_is_passed_over_is_named(project):
    first, second, third = (row[0] for row in messages()[:3])
    sheets = {
        "a": [VERDICT_COLUMNS, [first, "topic", "fix", "оплата"]],
        "b": [["Label", "Verdict", "Text", "Column"], ["иное", "fix", second, "topic"]],
        "c": [["text", "column", "решение", "label"], [third, "topic", "fix", "оплата"]],
        "notes": [["спросить Аню"]],
    }
    save_workbook(project / "v.xlsx", **sheets)
    assert "v.xlsx [b], row 2" in project.refuse("correct", "v.xlsx")
    sheets["b"][1][0] = "возврат"
    save_workbook(project / "v.xlsx", **sheets)
    said = project.run("correct", "v.xlsx").err
    assert ("the sheet 'c' was not read, as it has no column verdict" in said, said.count("Warning")) == (True, 1)
    assert recorded(project) == [[first, "topic", "fix", "оплата"], [second, "topic", "fix", "возврат"]]


def test_test_rows_on_every_worksheet_count_and_the_readers_warnings_are_heard(project):
    rows = messages(2)
    second = [["Topic", "Text"], *([topic, text] for text, topic, *_ in rows[4:])]
    save_workbook(project / "data/checked/test.xlsx", a=[HEADER, *rows[:4]], b=second)
    assert "Warning" not in project.run("prepare").err
    assert (held_out(project), len(project.table())) == ({text: topic for text, topic, *_ in rows}, 152)
    renamed = [["text", "тема"], *(row[:2] for row in messages(2, 2))]
    save_workbook(project / "data/checked/test.xlsx", a=[HEADER, *rows], b=renamed)
    assert "Those rows have 'тема' instead" in project.run("prepare").err


def test_a_sheets_columns_and_words_may_be_in_any_case(project):
    (text, topic, *_), (other, other_topic, *_) = messages()[:2]
    header = ["Text", "Column", "Verdict", "Label", "Given", "Purpose", "GROUP"]
    rows = [[text, "topic", "", NEXT_TOPIC[topic], "", "Test", "d0"], [other, "topic", "Keep", "", other_topic, "", ""]]
    project.run(*verdicts(project, *rows, header=header))
    project.run("prepare")
    assert (held_out(project), recorded(project)) == (
        {text: NEXT_TOPIC[topic]},
        [[other, "topic", "keep", other_topic]],
    )
    assert project.json("reports/data/test.json")["groups"] == ["d0"]


def test_a_text_that_looks_escaped_comes_back_from_a_workbook_as_it_was():
    texts = ["раз_x000D_два", "_x005F_x000D_", "_x0041__x0042_", "_x0041_x0042_"]
    table = parse_table(Path("a.xlsx"), workbook_bytes([["text"], *([text] for text in texts)]), ["text"])
    assert [row.cells[0] for row in table.rows] == texts


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("ну да :)", "Ну, да :-)", True),
        ("ну да :)", "ну да)))", True),
        ("1) да (или нет)", "1. да, или нет", True),
        ("см. http://a.ru", "см http a ru", True),
        ("ну да :)", "ну да :(", False),
        ("ну да)", "ну да((", False),
        ("ну да (наверное))", "ну да (наверное)", False),
        ("ну да -_-", "ну да", False),
    ],
)
def test_texts_with_other_emoticons_are_other_texts(one, other, same):
    assert (loose_key((one,)) == loose_key((other,))) == same


def test_a_fix_leaves_a_text_with_another_emoticon_alone_and_the_two_are_no_conflict(project):
    texts = ["ну да :)", "ну да :(", "ладно)"]
    project.write([*messages(), *([text, "оплата", "низкая", "x"] for text in texts)])
    project.run(*verdicts(project, ["ну да :)", "topic", "fix", "возврат"], ["ладно", "topic", "fix", "возврат"]))
    assert "conflict" not in project.run("prepare").err
    assert [labels_of(project, text) for text in texts] == [["возврат"], ["оплата"], ["возврат"]]
    project.run(*verdicts(project, ["ну да :(", "topic", "fix", "доставка"]))
    project.run("prepare")
    assert [labels_of(project, text) for text in texts] == [["возврат"], ["доставка"], ["возврат"]]


FRAGILE = ["007", "😀 ура", "раз_x000D_два", "долго " * 6000 + "конец"]


def through_russian_excel(path, fill):
    """The sheet as a CSV in cp1251, with the cells that `fill` gives for each row."""
    header, *rows = load_workbook(path).active.values
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    rows = [[*(row | {"text": row["text"].lstrip("0")} | fill(row)).values()] for row in rows]
    path.with_suffix(".csv").write_bytes(as_csv(rows, header, delimiter=";").encode("cp1251", "replace"))
    return path.with_suffix(".csv")


def test_a_sheets_keys_find_the_rows_whose_texts_a_spreadsheet_has_changed(project):
    project.write([[text, "оплата", "низкая", f"x{at}"] for at, text in enumerate(FRAGILE)] + messages()).run("train")
    project.run("review", "--batch", 0)

    def fix_the_fragile(row):
        return {"verdict": "fix", "label": "возврат"} if row["line"] <= 5 and row["column"] == "topic" else {}

    sheet = through_russian_excel(project / "out/review.xlsx", fix_the_fragile)
    assert "Warning" not in project.run("correct", sheet).err
    project.run("prepare")
    assert [labels_of(project, text) for text in FRAGILE] == [["возврат"]] * 4


def test_a_key_beside_another_rows_text_is_refused(project):
    first, second = (row[0] for row in messages()[:2])
    row = [first, "topic", "fix", "оплата", sheet_key((second,))]
    assert "is another row's" in project.refuse(*verdicts(project, row, header=[*VERDICT_COLUMNS, "key"]))


def test_test_rows_that_a_spreadsheet_has_changed_are_named_and_their_originals_do_not_train(project):
    project.write([[text, "оплата", "низкая", "x"] for text in FRAGILE[:2]] + messages())
    rows = [[text, "topic", "", "оплата", "test"] for text in ("7", "?? ура", "свой текст?")]
    assert (
        "row 2, verdicts.csv, row 3" in project.run(*verdicts(project, *rows, header=[*VERDICT_COLUMNS, "purpose"])).err
    )
    assert "test.csv: '7', '?? ура'. Their originals are on line 2, 3 of" in project.run("prepare").err
    assert len(project.table()) == 160


def labels_by_column(project, text):
    return [(row["label.topic"], row["label.urgency"]) for row in project.table() if row["text"] == text]


def test_a_fix_brings_a_dropped_row_back_with_that_label_alone(project):
    text, topic, urgency, _ = messages()[0]
    project.run(*verdicts(project, [text, "", "drop", ""]))
    assert "had been dropped" in project.run(*verdicts(project, [text, "topic", "fix", NEXT_TOPIC[topic]])).err
    project.run("prepare")
    assert labels_by_column(project, text) == [(NEXT_TOPIC[topic], None)]
    project.run(*verdicts(project, [text, "urgency", "keep", ""]))
    project.run("prepare")
    assert labels_by_column(project, text) == [(NEXT_TOPIC[topic], urgency)]


def test_a_fix_to_a_row_that_trains_leaves_a_dropped_one_with_its_text_out(project):
    text, topic, urgency, _ = messages()[0]
    project.write([*messages(), [text, NEXT_TOPIC[topic], urgency, "bad"]])
    project.run(*verdicts(project, [text, "", "drop", NEXT_TOPIC[topic]], [text, "topic", "fix", topic]))
    project.run("prepare")
    assert labels_by_column(project, text) == [(topic, urgency)]


def test_a_fix_or_a_drop_on_a_test_row_changes_it_and_one_on_its_twin_is_told(project):
    rows = messages(1)
    (text, topic, *_), (dropped, *_), (original, *_) = rows[:3]
    (project / "data/checked").mkdir()
    (project / "data/checked/test.csv").write_text(as_csv(rows), encoding="utf-8")
    project.write([*messages(), [original + "ъ", "оплата", "низкая", "x"]])
    given = [
        [text, "topic", "fix", NEXT_TOPIC[topic]],
        [dropped, "", "drop", ""],
        [original + "ъ", "topic", "fix", topic],
    ]
    said = project.run(*verdicts(project, *given)).err
    assert "changed the test row: verdicts.csv, row 2, verdicts.csv, row 3." in said
    assert "whatever their label: verdicts.csv, row 4." in said
    project.run("prepare")
    assert held_out(project) == {text: NEXT_TOPIC[topic], original: rows[2][1], rows[3][0]: rows[3][1]}
    assert labels_of(project, dropped) == []


def test_a_fix_with_no_label_takes_the_suggestion(project):
    text = messages()[0][0]
    project.run(*verdicts(project, [text, "topic", "fix", "", "возврат"], header=[*VERDICT_COLUMNS, "предлагается"]))
    assert recorded(project) == [[text, "topic", "fix", "возврат"]]


def make_test_rows(project, rows):
    given = ([text, "topic", "fix", topic, "test"] for text, topic, *_ in rows)
    project.run(*verdicts(project, *given, header=[*VERDICT_COLUMNS, "purpose"]))


def test_doctor_does_not_count_added_rows_among_the_files(project):
    project.run(*verdicts(project, ["совсем новый пример", "topic", "add", "оплата"]))
    assert f"{len(messages())} of {len(messages())} rows can be used" in project.run("doctor").out


def test_missing_hand_work_is_told_until_it_is_back_or_given_up_and_its_test_rows_do_not_train(project):
    rows = messages()
    own = [rows[3][0] + "ъ", rows[3][1]]
    make_test_rows(project, [*rows[:3], own])
    project.run("prepare")
    project.run(*verdicts(project, [rows[9][0], "topic", "fix", "оплата"], [rows[9][0], "urgency", "keep", ""]))
    (project / "data/checked").rename(project / "elsewhere")
    project.write([*rows, [rows[0][0] + "ъ", *rows[0][1:]]])
    missing = "(corrections: 2; test rows: 4)"
    for _ in range(2):
        assert missing in project.run("train").err.splitlines()[-1]
    assert (missing in opening(project), missing in project.run("doctor").out) == (True, True)
    assert set_aside(project) == {"a test row, or the twin of one": [2, 3, 4, 5, 162]}
    assert rows[0][0].split()[0] not in project.text("data/inventory.json")

    project.run(*verdicts(project, [rows[20][0], "topic", "keep", ""]))
    (project / "elsewhere/test.csv").rename(project / "data/checked/test.csv")
    assert "(corrections: 2; test rows: 0)" in project.run("prepare").err
    (project / "data/checked/test.csv").unlink()
    assert "Gave up 2 corrections and 4 test rows" in project.run("correct", "--forget-missing").err
    assert ("Warning" in project.run("prepare").err, set_aside(project)) == (False, {})


def test_hand_work_that_was_taken_back_is_not_missed_under_an_older_inventory(project):
    rows = messages()
    make_test_rows(project, rows[:2])
    committed = project.text("data/inventory.json")
    project.run(*verdicts(project, [rows[0][0], "topic", "drop", "", "test"], header=[*VERDICT_COLUMNS, "purpose"]))
    (project / "data/inventory.json").write_text(committed, encoding="utf-8")
    assert "Warning" not in project.run("prepare").err
    assert list(held_out(project)) == [rows[1][0]]


def test_a_mistyped_column_and_a_test_row_with_no_text_are_named(project):
    project.run(*verdicts(project, [messages()[0][0], "urgency", "keep", ""], [messages()[1][0], "topic", "keep", ""]))
    assert "Warning" not in project.set(data__labels=["topic"]).run("prepare").err
    path = project / "data/checked/corrections.csv"
    path.write_bytes(path.read_bytes().replace(b"topic", b"topic."))
    (project / "data/checked/test.csv").write_text("text,topic\n,оплата\n", encoding="utf-8")
    said = project.run("prepare").err
    assert ("are not used: 'topic.'" in said, "a label and no text were left out: line 2" in said) == (True, True)


def test_test_rows_that_are_labelled_in_one_column_each_raise_no_warning(project):
    rows = [[text, topic, ""] for text, topic, *_ in messages(5, 300)]
    rows += [[text, "", urgency] for text, _, urgency, _ in messages(5, 400)]
    (project / "data/checked").mkdir()
    (project / "data/checked/test.csv").write_text(as_csv(rows, HEADER[:3]), encoding="utf-8")
    assert "Warning" not in project.run("prepare").err


def test_losing_one_of_a_texts_two_verdicts_is_told_and_undoing_one_is_not(project):
    text = messages()[0][0]
    project.run(*verdicts(project, [text, "topic", "fix", "оплата"], [text, "urgency", "keep", ""]))
    committed = project.text("data/inventory.json")
    path = project / "data/checked/corrections.csv"
    whole = path.read_bytes()
    path.write_bytes(b"".join(whole.splitlines(keepends=True)[:-1]))
    for _ in range(2):
        assert "(corrections: 1; test rows: 0)" in project.run("prepare").err

    path.write_bytes(whole)
    project.run(*verdicts(project, [text, "urgency", "undo", ""]))
    (project / "data/inventory.json").write_text(committed, encoding="utf-8")
    assert "Warning" not in project.run("prepare").err
    path.unlink()
    assert "(corrections: 1; test rows: 0)" in project.run("prepare").err
