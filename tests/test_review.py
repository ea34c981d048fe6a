"""What each of `review`'s options lists, and in which order."""

import csv
import io
import re
import shlex

import pytest
from openpyxl import load_workbook
from sklearn.feature_extraction.text import TfidfVectorizer

from dubclf.analysis.similar import SimilarTexts, similar_together
from dubclf.portable.text import fold_spelling
from dubclf.support.errors import as_argument
from support import Project, as_csv, messages
from test_daily import NEXT_TOPIC, mislabelled, recorded, verdicts
from test_hand_work import held_out, make_test_rows

ROWS = mislabelled(messages(60), every=20)
WRONG = ROWS[::20]


@pytest.fixture(scope="module")
def reviewed_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reviewed")).write(ROWS)
    make_test_rows(project, messages(5, 300))
    project.run("train")
    return project


@pytest.fixture
def project(reviewed_once, tmp_path, monkeypatch):
    project = reviewed_once.copy(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project


def listed(project, *options):
    project.run("review", "--output", "sheet.csv", *options)
    return list(csv.DictReader(io.StringIO(project.text("sheet.csv"))))


def test_a_class_has_its_test_rows_with_no_guess_and_its_checked_rows_last(project):
    kept, moved, *others = (row[0] for row in ROWS if row[1] == "оплата")
    project.run(*verdicts(project, [kept, "topic", "keep", ""], [moved, "topic", "fix", "возврат"]))
    sheet = listed(project, "--class", "ОПЛАТА")
    tests = [row for row in sheet if row["purpose"] == "test"]
    assert {row["text"] for row in tests} == {text for text, topic, *_ in messages(5, 300) if topic == "оплата"}
    assert {row["suggested"] + row["similar_1"] + row["confidence"] for row in tests} == {""}
    assert ({row["text"] for row in sheet if row not in tests}, sheet[-1]["text"]) == ({kept, *others}, kept)


def test_a_pair_has_the_rows_confused_either_way(project):
    sheet = listed(project, "--pair", "оплата", "доставка")
    assert {row["text"] for row in sheet} >= {row[0] for row in WRONG if row[1] == NEXT_TOPIC["доставка"]}
    assert {(row["given"], row["suggested"]) for row in sheet} <= {("оплата", "доставка"), ("доставка", "оплата")}
    assert [row["text"] for row in listed(project, "--pair", "доставка", "оплата")] == [row["text"] for row in sheet]


def test_lines_have_the_likeliest_error_first_and_a_column_narrows_them(project):
    assert len(listed(project, "--lines", "15-30")) == 32
    sheet = listed(project, "--lines", "15-30", "--column", "Topic")
    assert (len(sheet), sheet[0]["line"]) == (16, "22")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--class", "аплата"], "topic: возврат, доставка, оплата"),
        (["--pair", "оплата", "низкая"], "did not have 'оплата', 'низкая' in any one"),
        (["--column", "тема"], "one of topic, urgency"),
        (["--lines", "900-999"], "No row on lines 900-999"),
        (["--class", "оплата", "--batch", 0], "only one of"),
    ],
)
def test_an_option_that_lists_nothing_is_refused(project, options, message):
    assert message in project.refuse("review", *options)


def test_a_class_that_a_shell_would_act_on_is_found_by_its_printed_name(project):
    name = '$(x) "%PATH%" `y`!'
    project.set(data__aliases={"topic": {"оплата": name}}).run("train")
    assert as_argument(name) == '"?(x) ??PATH?? ?y??"'
    assert {row["given"] for row in listed(project, "--class", as_argument(name).strip('"'))} == {name}


def test_similar_texts_come_together():
    texts = ["где посылка", "верните деньги", "где моя посылка", "?", "верните мне деньги", "посылка где"]
    order = "".join("пдп-дп"[position] for position in similar_together(texts))
    assert ("ппп" in order, "дд" in order, similar_together([]), similar_together(["а"])) == (True, True, [], [0])


def fill_csv(project, sheet, *answers):
    """Give the sheet's first rows these verdicts and labels."""
    for row, (verdict, label) in zip(sheet, answers, strict=False):
        row.update(verdict=verdict, label=label)
    (project / "sheet.csv").write_text(as_csv([row.values() for row in sheet], list(sheet[0])), encoding="utf-8")


def test_a_recorded_sheet_does_not_undo_a_later_change_and_brings_back_what_was_lost(project):
    sheet = listed(project, "--class", "оплата", "--count", 30)
    sheet = [row for row in sheet if not row["purpose"]]
    fill_csv(project, sheet, ("fix", "возврат"))
    project.run("correct", "sheet.csv")
    path = project / "data/checked/corrections.csv"
    path.write_bytes(path.read_bytes().replace(",возврат".encode(), ",доставка".encode()))
    fill_csv(project, sheet, ("fix", "возврат"), ("keep", ""))
    assert "not yet recorded" in project.refuse("review", "--output", "sheet.csv")
    (project / "saved as.csv").write_bytes((project / "sheet.csv").read_bytes())
    assert "Passed over 1 row" in project.run("correct", "saved as.csv").err
    assert [row[3] for row in recorded(project)] == ["доставка", "оплата"]
    path.unlink()
    assert "not yet recorded" in project.refuse("review", "--output", "sheet.csv")
    project.run("correct", "sheet.csv")
    assert [row[3] for row in recorded(project)] == ["возврат", "оплата"]
    path.write_bytes(path.read_bytes().replace(",возврат".encode(), ",доставка".encode()))
    assert listed(project)


def test_recorded_verdicts_and_test_rows_are_changed_or_undone_through_a_sheet(project):
    texts = [row[0] for row in ROWS]
    given = [[texts[1], "topic", "fix", "оплата"], [texts[2], "topic", "fix", "оплата"], [texts[3], "", "drop", ""]]
    project.run(*verdicts(project, *given, [texts[3], "urgency", "drop", ""], ["своё", "topic", "add", "оплата"]))
    sheet = listed(project, "--recorded")
    assert [row["recorded"] or row["purpose"] for row in sheet] == ["fix", "fix", "drop", "drop", "add"] + ["test"] * 20
    answers = [("fix", "возврат"), ("отменить", ""), ("undo", ""), ("", ""), ("undo", ""), ("undo", ""), ("", "оплата")]
    fill_csv(project, sheet, *answers)
    assert "Warning" not in project.run("correct", "sheet.csv").err + project.run("prepare").err
    assert [row[:4] for row in recorded(project)] == [
        [texts[1], "topic", "fix", "возврат"],
        [texts[3], "urgency", "drop", ""],
    ]
    assert (len(held_out(project)), held_out(project)[sheet[6]["text"]]) == (19, "оплата")
    assert "none was undone" in project.run(*verdicts(project, [texts[1], "urgency", "undo", ""])).err


def test_while_a_run_is_under_way_the_model_in_use_gives_the_answers(project):
    suspects = {row["text"] for row in listed(project)}
    project.write(ROWS + messages(2, 100)).run("prepare")
    assert {row["text"] for row in listed(project)} == suspects
    assert {(row["suggested"], row["confidence"]) for row in listed(project, "--lines", "242-249")} == {("", "")}


def test_similar_texts_are_as_scikit_learn_finds_them():
    texts = [*(row[0] for row in ROWS), "Я", "", "чек чек ЧЁК?"]
    stock = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), preprocessor=fold_spelling, sublinear_tf=True)
    vectors = stock.fit_transform(texts)
    similar = SimilarTexts(texts)
    for text in ("я чек чек потом неслыханное", texts[3]):
        cosines = (stock.transform([text]) @ vectors.T).toarray()[0]
        assert dict(similar.nearest(text, 999)) == pytest.approx({at: cos for at, cos in enumerate(cosines) if cos})
    assert similar.nearest("", 3) == similar.nearest("zzz", 3) == []


def test_the_summary_gives_a_working_command_for_each_class_and_confused_pair(project):
    project.set(data__aliases={"topic": {"оплата": "низкая", "возврат": "a|<b> $c"}}).run("train")
    commands = re.findall(r"\| `dubclf review (.*)` \|", project.text("reports/summary.md"))
    assert {'--class "низкая" --column "topic"', '--class "высокая"', '--class "a?<b> ?c"'} < set(commands)
    assert any(command.startswith("--pair") for command in commands)
    for command in commands:
        assert listed(project, *shlex.split(command))
    assert "<code>dubclf review --class &#34;a?&lt;b&gt; ?c&#34;</code>" in project.text("reports/summary.html")


def test_each_row_of_a_workbook_has_the_drop_down_of_its_own_column(project):
    project.run("review", "--lines", "2-9")
    sheet = load_workbook("out/review.xlsx").active
    verdict, topic, urgency = sheet.data_validations.dataValidation
    assert str(verdict.sqref) == "E2:E17"
    for line in range(2, 18):
        assert (f"F{line}" in topic.sqref) == (sheet[f"B{line}"].value == "topic")
        assert (f"F{line}" in urgency.sqref) == (sheet[f"B{line}"].value == "urgency")


def test_the_summary_counts_the_added_and_fixed_rows_that_are_now_answered_so(project):
    assert "as you said" not in project.text("reports/summary.md")
    mended = [WRONG[0][0], "topic", "fix", messages(1)[0][1]]
    kept = [ROWS[1][0], "topic", "keep", ""]
    added = ["хочу поговорить с оператором", "topic", "add", "оплата"]
    outweighed = ["курьер посылка адрес трек", "topic", "add", "оплата"]
    project.run(*verdicts(project, mended, kept, added, outweighed))
    project.run("train")
    assert "answers **2 of 3** as you said" in project.text("reports/summary.md")


def test_a_half_done_sample_goes_on_after_a_run_and_a_finished_one_does_not(project):
    def label(rows):
        answers = {"topic": "оплата", "urgency": "низкая"}
        filled = [[row["text"], row["column"], "", answers[row["column"]], "test"] for row in rows]
        project.run(*verdicts(project, *filled, header=["text", "column", "verdict", "label", "purpose"]))
        project.run("train")

    def places(rows):
        return [(row["text"], row["column"]) for row in rows]

    sheet = listed(project, "--sample", 12)
    label(sheet[:5])
    assert places(listed(project, "--sample", 12)) == places(sheet[5:])
    label(sheet[5:])
    following = listed(project, "--sample", 12)
    assert len(following) >= 24
    assert set(places(following)).isdisjoint(places(sheet))
