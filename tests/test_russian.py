"""The Russian summary and review sheet, and the catalogue behind them."""

import ast
import re
from string import Formatter

import pytest
from openpyxl import load_workbook

import catalogue
from dubclf.dataset.account import rows_in_words
from dubclf.support.language import russian, speaking
from dubclf.support.messages import Message, message
from dubclf.support.wording import WORDING
from support import messages
from test_daily import mislabelled, recorded, verdicts

pytestmark = pytest.mark.paints


def test_no_text_is_missing_from_the_catalogue_and_none_is_left_over():
    assert catalogue.wanted() == catalogue.translated()


def test_each_translation_has_its_originals_values_code_and_columns():
    def shape(text):
        values = sorted(
            (name.strip("0123456789"), spec) for _, name, spec, _ in Formatter().parse(text) if name is not None
        )
        return values, sorted(re.findall("`.*?`", text)), text.count("**"), text.count(" | "), text[0] == " "

    for entry in (entry for entry in russian() if entry.id):
        english, forms = (entry.id[0], entry.string) if entry.pluralizable else (entry.id, [entry.string])
        assert [shape(form) for form in forms] == [shape(english)] * (3 if entry.pluralizable else 1), english


def test_plurals_and_thousands():
    with speaking("ru"):
        counts = list(map(rows_in_words, (1, 2, 5, 11, 21, 112, 3742)))
        assert counts == ["1 строка", "2 строки", "5 строк", "11 строк", "21 строка", "112 строк", "3\u00a0742 строки"]
    assert rows_in_words(3742) == "3,742 rows"


def test_every_message_is_made_with_the_values_that_its_wording_names():
    calls = [node for node in catalogue.source_nodes() if isinstance(node, ast.Call)]
    calls = [call for call in calls if getattr(call.func, "id", None) == "message"]
    for call in calls:
        named = {name for _, name, _, _ in Formatter().parse(WORDING[call.args[0].value]) if name}
        assert {keyword.arg for keyword in call.keywords} == named, ast.unparse(call)
    assert {call.args[0].value for call in calls} == WORDING.keys()


def test_a_stored_message_is_worded_in_the_language_of_whoever_shows_it():
    stored = message("broken_rows", path="a {} and 3 more", lines=list(range(1, 12))).model_dump_json()
    assert "broken rows" not in stored
    shown = Message.model_validate_json(stored)
    with speaking("ru"):
        assert str(shown).startswith("В файле a {} and 3 more есть")
        assert str(shown).endswith("7, 8 и ещё 3.")
        assert shown.english.endswith("7, 8 and 3 more.")
        assert str(Message.model_validate("As 0.2 stored it.")) == "As 0.2 stored it."


@pytest.fixture
def in_russian(project):
    return project.set(report__language="ru", best={"stack": True, "guard": True})


def test_the_summary_and_the_last_lines_are_russian_and_the_json_is_not(in_russian):
    rows = [*messages(80, noise=0.1), ["x", "N/A", "", "d1"], ["", "оплата", "", ""]]
    in_russian.write(rows).run("train")
    in_russian.write([*rows, *mislabelled(messages(20, 80), every=2)]).run("train")
    summaries = [in_russian.text("reports/summary.md")]
    said = in_russian.write(rows[:100]).run("train").err
    summaries.append(in_russian.text("reports/summary.md"))
    assert "Плохая партия" in summaries[0][:600]
    assert "не принята" in said.splitlines()[-1]
    for summary in summaries:
        prose = re.sub(r"`.*?`|<.*?>|\(figures/.*?\)", "", summary)
        assert re.findall(r"[a-z]{2,} [a-z]{2,}", prose) == []
    assert in_russian.json("reports/final_best.json")["held_back"].startswith("The labels file has 100")
    assert '<html lang="ru">' in in_russian.text("reports/summary.html")


def test_the_russian_sheet_is_read_back(in_russian):
    in_russian.write(mislabelled(messages(), every=40)).run("train")
    assert "1 метка для проверки" in in_russian.run("review", "--count", 1).err
    workbook = load_workbook("out/review.xlsx")
    assert [cell.value for cell in workbook["choices"]["A"]] == [
        "исправить",
        "оставить",
        "удалить",
        "добавить",
        "отменить",
    ]
    header = [cell.value for cell in workbook.active[1]]
    assert (header[:6], re.findall("[a-z]", "".join(header))) == (
        ["текст", "столбец", "сейчас", "предлагается", "решение", "метка"],
        [],
    )
    workbook.active["E2"] = "Оставить"
    # As an earlier release headed a Russian sheet.
    older = workbook.create_sheet()
    older.append(["text", "column", "сейчас", "предлагается", "verdict", "label"])
    older.append([messages()[1][0], "topic", "доставка", "оплата", "исправить"])
    workbook.save("out/review.xlsx")
    assert "Предупреждение" not in in_russian.run("correct", "out/review.xlsx").err
    assert recorded(in_russian) == [
        [messages()[1][0], "topic", "fix", "оплата"],
        [workbook.active["A2"].value, "topic", "keep", workbook.active["C2"].value],
    ]

    in_russian.run("review", "--sample", 4, "--column", "topic", "--output", "sample.csv")
    (in_russian / "sample.csv").write_bytes(
        in_russian.text("sample.csv").replace(",topic,", ",topic,оплата").encode("cp1251")
    )
    assert "4 тестовые строки" in in_russian.run("correct", "sample.csv").err
    (in_russian / "sample.csv").write_text("Текст,столбец,метка\n", encoding="utf-8")
    assert "нет столбца 'решение'." in in_russian.refuse("correct", "sample.csv")


def test_init_sets_the_language(project):
    project.run("init", "new", "--language", "ru")
    assert "report: {language: ru}" in project.text("new/params.yaml")
    assert "en or ru" in project.refuse("init", "other", "--language", "de")


def test_the_daily_commands_speak_russian_in_their_output_warnings_and_errors(in_russian):
    project = in_russian.write([*mislabelled(messages(), every=40), ["x", "редкий", "", "d1"], ["y", "", "", ""]])
    text = messages()[1][0]
    commands = [
        ["train"],
        verdicts(project, [text, "topic", "fix", "иное"], [text, "тема", "maybe", ""]),
        ["correct", "verdicts.csv", "--drop-batch", 1],
        ["correct", "--drop-lines", "2-9"],
        ["train"],
        *(["history"], ["rollback"], ["history"], ["rollback", 9], ["promote"], ["promote"]),
        *(["review"], ["review", "--class", "иное"], ["review", "--batch", 5], ["suggest"], ["brief"]),
        *(["evaluate", "data/labels.csv"], ["predict", "--input", "нет.csv"], ["predict", "--min-accuracy", 0.5, "да"]),
        *(["doctor"], ["export", "--format", "onnx", "--output", "out/onnx"], ["serve", "--log", "out/log.csv"]),
        ["init", "другой", "--language", "ru"],
        ["predict", "--model", "нет", "да"],
        *(["predict", "--min-accuracy", share, "да"] for share in (1, 95)),
    ]
    outcomes = [project.attempt(*command) for command in commands]
    outcomes.append(project.write_bytes(b"text,topic\n").attempt("prepare"))
    said = "".join(outcome.err + outcome.out for outcome in outcomes)
    assert said.count("Ошибка: ") == 11
    assert re.findall(r"(?<![-/.\w])[A-Za-z]{2,} [a-z]{2,}\b(?![/.])", re.sub("`.*?`", "", said)) == []


def test_what_a_run_stores_does_not_depend_on_its_language(in_russian):
    rows = [*messages(), ["", "оплата", "", ""], ["y", "", "", ""], messages()[0]]
    in_russian.write(rows).run("train")
    stored = in_russian.snapshot("data", "reports/data", "reports/ranking", "models/best")
    in_russian.set(report__language="en").run("train")
    assert in_russian.snapshot("data", "reports/data", "reports/ranking", "models/best") == stored
