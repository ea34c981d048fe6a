"""The daily loop: corrections, test rows, bad batches, the guard and the kept models."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from openpyxl import load_workbook

import dubclf
from dubclf.analysis.batches import has_other_mix
from dubclf.release.kept import KeptModels
from support import TOPICS, as_csv, fitted, messages
from test_prepare import labels_of, set_aside

VERDICT_COLUMNS = ["text", "column", "verdict", "label"]
NEXT_TOPIC = dict(zip(TOPICS, [*TOPICS][1:] + [*TOPICS][:1], strict=True))


def mislabelled(rows, every=1):
    return [
        [text, NEXT_TOPIC[topic] if at % every == 0 else topic, *rest] for at, (text, topic, *rest) in enumerate(rows)
    ]


def verdicts(project, *rows, header=VERDICT_COLUMNS):
    (project / "verdicts.csv").write_text(as_csv(rows, header), encoding="utf-8")
    return ["correct", "verdicts.csv"]


def recorded(project):
    """The rows of corrections.csv, without their reach."""
    rows = csv.DictReader(io.StringIO(project.text("data/checked/corrections.csv")))
    return [[cell for name, cell in row.items() if name != "reach"] for row in rows]


def fill_in(path, answer):
    """`answer` takes a row by its columns' names, and gives its verdict and label."""
    workbook = load_workbook(path)
    header, *rows = workbook.active.iter_rows()
    for row in ({name.value: cell for name, cell in zip(header, row, strict=True)} for row in rows):
        row["verdict"].value, row["label"].value = answer({name: cell.value for name, cell in row.items()})
    workbook.save(path)
    return len(rows)


def best(project):
    return project.json("reports/final_best.json")


def opening(project):
    return project.text("reports/summary.md").split("\n\n")[1].removeprefix("> ")


@pytest.fixture
def guarded(project):
    return project.set(best={"stack": True, "guard": True})


def test_a_week(guarded):
    project, truth = guarded, {text: {"topic": topic, "urgency": urgency} for text, topic, urgency, _ in messages(200)}
    rows = mislabelled(messages(100), every=40)

    # Monday: the first model, and a review of its suspects.
    project.write(rows).run("train")
    project.run("review", "--count", 12)
    fill_in(
        "out/review.xlsx",
        lambda row: ("keep", None) if row["given"] == (right := truth[row["text"]][row["column"]]) else ("fix", right),
    )
    assert "not yet recorded" in project.refuse("review")
    project.run("correct", "out/review.xlsx")

    # Tuesday: the collector's file again, with its old mistakes, and a sample for test rows.
    rows += messages(20, 100)
    project.write(rows).run("train")
    assert all(row["label.topic"] == truth[row["text"]]["topic"] for row in project.table())
    assert "flatters its CV score" in project.text("reports/summary.md")
    project.run("review", "--sample", 120)
    assert fill_in("out/review.xlsx", lambda row: (None, truth[row["text"]][row["column"]])) == 2 * 120
    project.run("correct", "out/review.xlsx")
    project.run("train")
    assert (best(project)["test"]["rows"], best(project)["test"]["trained_rows"], best(project)["rows"]) == (
        120,
        0,
        360,
    )
    assert "the collector agrees with 9" in project.text("reports/summary.md")
    assert "have other rows in training: 0 of 30" in project.text("reports/summary.md")

    # Wednesday: a bad batch, whose alarm outlasts Thursday's good one.
    rows += mislabelled(messages(20, 120), every=2)
    assert "--drop-batch 2" in project.write(rows).run("train").err.splitlines()[-1]
    rows += messages(20, 140)
    assert "has changed since the report" in project.write(rows).refuse("correct", "--drop-lines", "482-561")
    project.run("train")
    assert best(project)["bad_batch"] == {"lines": [482, 561], "number": 2, "kind": "many_wrong"}
    assert "Bad batch: lines 482-561" in project.text("reports/summary.md")[:700]
    assert (best(project)["in_use"]["rows"], best(project)["exam"]["rows"]) == (360, 79), "one rewords an old row"
    project.run("correct", "--drop-batch", 2)
    project.run("train")
    assert (best(project)["bad_batch"], best(project)["held_back"], best(project)["rows"]) == (None, None, 440)

    # Friday: a half-copied file is held back, and the whole one is no improvement.
    weights = project.snapshot("models/best")["models/best/weights.npy"]
    said = project.write(rows[:200]).run("train").err
    assert said.index("only half copied") < said.index("fitted in")
    assert "held back" in said.splitlines()[-1]
    assert "held back" in opening(project)
    assert (best(project)["in_use"]["rows"], "has 200 labelled rows" in best(project)["held_back"]) == (440, True)
    assert project.snapshot("models/best")["models/best/weights.npy"] == weights
    assert fitted(project.write(rows).run("train").err) == []
    assert (best(project)["held_back"], "helped" in project.text("reports/summary.md")) == (None, False)

    # Saturday: back to an earlier model, and forward again.
    listed = project.run("history").out.splitlines()
    assert (len(listed), "in use" in listed[-1]) == (4, True)
    assert all(re.match(r" +\d  \d{4}-\d\d-\d\d \d\d:\d\d  ", line) for line in listed[1:])
    project.run("rollback")
    assert "rolled back" in opening(project)
    project.run("train")
    assert "in use" in project.run("history").out.splitlines()[2]
    assert project.snapshot("models/best")["models/best/weights.npy"] != weights
    project.run("promote")
    assert project.snapshot("models/best")["models/best/weights.npy"] == weights
    assert "held back" not in project.text("reports/summary.md")
    assert "No model is held back" in project.refuse("promote")


def test_each_verdict_and_what_it_leaves_alone(project):
    rows = [*messages(), ["Спорный текст", "оплата", "низкая", "x"], ["спорный  текст!", "возврат", "низкая", "y"]]
    project.write([*rows, ["=без метки", "", "", "x"], ["лишний", "оплата", "низкая", "x"], ["ушёл", "", "", "x"]])
    given = [
        ["СПОРНЫЙ текст", "topic", "drop", "возврат"],
        ["=без метки", "Topic", "Fix", "Оплата"],
        ["лишний", "", "drop", ""],
        ["нет такого", "topic", "keep", ""],
    ]
    assert "No row of" in project.run(*verdicts(project, *given)).err
    assert (
        "4 corrections; 1 label fixed; 1 label dropped; 1 row dropped; matching no row now: 1"
        in project.run("prepare").err
    )
    assert [labels_of(project, text) for text in ("Спорный текст", "спорный  текст!", "=без метки", "лишний")] == [
        ["оплата"],
        ["None"],
        ["оплата"],
        [],
    ]
    assert set_aside(project) == {"dropped by a correction": [165], "no label": [166]}
    project.run(*verdicts(project, ["=без метки", "topic", "fix", "возврат"]))
    assert recorded(project)[1] == ["'=без метки", "topic", "fix", "возврат"]
    assert (len(recorded(project)), len(list(Path("data/checked/backups").iterdir()))) == (4, 2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["да", "topic", "fix", "нет такого"], "has no class 'нет такого'"),
        (["да", "topic", "maybe", ""], "); found 'maybe'"),
        (["да", "topic", "", "оплата"], "a label and no verdict"),
        (["да", "topic", "fix", ""], "needs the right class"),
        (["да", "тема", "keep", ""], "one of topic, urgency"),
        (["да", "topic", "fix", "оплата", "x"], "5 field"),
    ],
)
def test_a_bad_verdict_is_refused_with_its_row_and_nothing_is_recorded(project, row, message):
    said = project.refuse(*verdicts(project, [messages()[0][0], "topic", "keep", ""], row))
    assert message in said
    assert "row 3" in said or "line 3" in said
    assert not (project / "data/checked/corrections.csv").exists()


def test_all_bad_verdicts_are_named_at_once(project):
    rows = [["да", "topic", "maybe", ""], [messages()[0][0], "topic", "keep", ""], ["нет", "topic", "fix", "иное"]]
    said = project.refuse(*verdicts(project, *rows))
    assert re.findall(r"row (\d)", said) == ["2", "4"]


def test_a_verdict_that_gives_way_to_another_is_named(project):
    text, topic, *_ = messages()[0]
    keep, fix = [text, "topic", "keep", topic], [text, "topic", "fix", NEXT_TOPIC[topic]]
    assert f"(topic: keep {topic})" in project.run(*verdicts(project, keep, fix)).err
    assert "replace" not in project.run(*verdicts(project, fix)).err
    assert f"(topic: fix {NEXT_TOPIC[topic]})" in project.run(*verdicts(project, keep)).err


def test_a_persons_own_edits_are_kept(project):
    text = messages()[0][0]
    project.run("prepare")
    edited = f"text;column;verdict;label;кто\r\n{text};topic;fix;оплата;Аня\r\nпотом;;;;спросить\r\n"
    (project / "data/checked/corrections.csv").write_bytes(edited.encode("cp1251"))
    project.run(*verdicts(project, ["да", "", "drop", ""]))
    assert [row[-1] for row in recorded(project)] == ["Аня", "", "спросить"]
    project.run("prepare")
    assert labels_of(project, text) == ["оплата"]


@pytest.mark.paints
def test_pairs_and_several_labels_go_through_the_sheets(project):
    rows = [
        [text, urgency, *(int(topic == name) for name in TOPICS)] for text, topic, urgency, _ in messages(noise=0.2)
    ]
    project.write(rows, ["q", "a", *TOPICS]).set(
        data={"text": ["q", "a"], "labels": "tags", "flags": {"tags": list(TOPICS)}}
    ).run("train")
    for options in (["--count", 2], ["--sample", 3]):
        project.run("review", *options)
        fill_in("out/review.xlsx", lambda _: ("fix", "оплата|возврат"))
        project.run("correct", "out/review.xlsx")
    project.run("prepare")
    assert project.json("reports/data/test.json")["labels"] == {"tags": [["оплата", "возврат"]] * 3}
    assert sum(row["label.tags"] == ["возврат", "оплата"] for row in project.table()) == 2


def test_the_collectors_own_label_is_kept_beside_a_fix_and_under_an_alias(project):
    text, topic, *_ = messages()[0]
    project.run(*verdicts(project, [text, "topic", "fix", NEXT_TOPIC[topic]]))
    project.set(data__aliases={"topic": {topic: "иное"}}).run("prepare")
    [origin] = [row for row in project.table("reports/data/lines.parquet") if row["line"] == 2]
    assert (origin["collected.topic"], labels_of(project, text)) == ("иное", [NEXT_TOPIC[topic]])


def test_a_kept_label_trains_nothing_and_is_not_listed_again(project):
    project.write(mislabelled(messages(), every=40)).run("train")
    project.run("review")
    sheet = load_workbook("out/review.xlsx").active
    assert [rule.type for rule in sheet.data_validations.dataValidation] == ["list"] * 2
    assert sheet["G2"].value.partition(":")[0] in TOPICS
    text = sheet["A2"].value
    project.run(*verdicts(project, [text, "topic", "keep", sheet["C2"].value]))
    project.run("review")
    assert load_workbook("out/review.xlsx").active["A2"].value != text
    assert fitted(project.run("train").err) == []
    assert text not in project.text("reports/suspect_labels.csv")


def test_dropping_a_batch_spares_good_rows_with_its_texts_and_accepting_one_ends_its_alarm(project):
    rows = messages(60)
    project.write(rows).run("train")
    repeats = [[*rows[0][:3], "n"], [*mislabelled(rows[1:2])[0][:3], "n"]]
    project.write([*rows, *repeats, *mislabelled(messages(15, 60), every=2)]).run("train")
    assert best(project)["bad_batch"]["lines"] == [242, 303]
    project.run("correct", "--keep-lines", "242-303")
    assert fitted(project.run("train").err) == []
    assert best(project)["bad_batch"] is None
    project.run("correct", "--drop-lines", "242-303")
    project.run("prepare")
    assert (len(project.table()), labels_of(project, rows[1][0])) == (241, [rows[1][1]])
    project.run("correct", "--keep-lines", "242-303")
    project.run("prepare")
    assert len(project.table()) == 302


def test_accepting_many_rows_leaves_a_fix_among_them(project):
    text, topic, *_ = messages()[0]
    project.run("train")
    project.run(*verdicts(project, [text, "topic", "fix", NEXT_TOPIC[topic]]))
    project.run("correct", "--keep-lines", "2-5")
    project.run("prepare")
    assert (labels_of(project, text), len(recorded(project))) == ([NEXT_TOPIC[topic]], 8)


def test_a_small_batch_of_many_classes_has_no_other_mix():
    generator = np.random.default_rng(0)
    usual = np.eye(40, dtype=bool)[generator.integers(40, size=3000)]
    assert not has_other_mix(usual[:60], usual[60:])


def test_a_new_class_and_another_mix_are_told(project):
    project.run("train")
    project.write(messages() + [[f"жалоба {text}", "жалоба", *rest] for text, _, *rest in messages(15, 40)]).run(
        "train"
    )
    summary = project.text("reports/summary.md")
    assert "brings a new class to topic: «жалоба»" in summary
    assert "very different mix of classes in topic" in summary
    assert best(project)["bad_batch"] is None


def test_test_rows_in_any_form_take_their_twins_out_and_otherwise_train_nothing(project):
    project.run("train")
    path, own = (
        project / "data/checked/test.jsonl",
        [{"text": text, "topic": topic.upper()} for text, topic, *_ in messages(5, 300)],
    )
    path.write_text("\n".join(map(json.dumps, [*own, {"text": "что-то", "topic": "иное"}])), encoding="utf-8")
    assert fitted(project.run("train").err) == []
    assert best(project)["test"]["labels"]["topic"]["accuracy"] == pytest.approx(20 / 21)
    path.write_text(json.dumps({"text": messages()[0][0] + "ъ", "topic": "оплата"}), encoding="utf-8")
    assert len(fitted(project.run("train").err)) == 4
    assert set_aside(project) == {"a test row, or the twin of one": [2]}
    (project / "data/checked/test.csv").touch()
    assert "there are several" in project.refuse("prepare")


def test_evaluate_says_how_many_rows_the_model_has_seen(project):
    project.fit("tfidf")
    rows = [*messages(2), *([text + "ъ", *rest] for text, *rest in messages(1, 5)), *messages(5, 300)]
    (project / "some.csv").write_text(as_csv(rows), encoding="utf-8")
    outcome = project.run("evaluate", "some.csv", "--model", "models/tfidf", "--json")
    assert "trained on 12 of these rows" in outcome.err
    assert outcome.records[0].keys() >= {"score", "score_margin", "labels", "rows", "checkpoint", "folds", "quick"}
    (project / "params.yaml").unlink()
    assert (
        "on 32 rows, of which the model was trained on 8"
        in project.run("evaluate", "some.csv", "--model", "models/tfidf").out
    )
    for name in ("trained_on.npy", "checksums.json"):
        (project / "models/tfidf" / name).unlink()
    assert "does not record its training rows" in project.run("evaluate", "some.csv", "--model", "models/tfidf").err


def worsen(project):
    return project.set(models__tfidf={"kind": "linear", "c": 1e-6}, best__stack=False)


def uneven(groups, first=0):
    return [row for at, row in enumerate(messages(groups, first)) if row[1] == "оплата" or at % 2]


@pytest.mark.parametrize("with_test_rows", [False, True])
def test_a_clearly_worse_model_is_held_back_unless_the_guard_is_off(guarded, with_test_rows):
    if with_test_rows:
        (guarded / "data/checked").mkdir()
        (guarded / "data/checked/test.csv").write_text(as_csv(messages(30, 300)), encoding="utf-8")
    guarded.write(uneven(60)).run("train")
    worsen(guarded).run("train")
    assert ("120 test rows" if with_test_rows else "rows that they share") in best(guarded)["held_back"]
    assert best(guarded)["in_use"]["score"] > best(guarded)["score"]
    assert guarded.json("models/best/train_config.json")["settings"]["c"] == 1
    guarded.set(best__guard=False).run("train")
    assert (best(guarded)["held_back"], guarded.json("models/best/train_config.json")["settings"]["c"]) == (None, 1e-6)


@pytest.mark.parametrize("change", ["data set", "added column"])
def test_a_new_data_set_or_an_added_column_is_never_held_back(guarded, change):
    guarded.write(uneven(60)).set(data__labels=["topic"]).run("train")
    worsen(
        guarded.write(uneven(20, 500)) if change == "data set" else guarded.set(data__labels=["topic", "urgency"])
    ).run("train")
    assert best(guarded)["held_back"] is None


def test_a_model_of_format_1_is_guarded_and_kept(guarded):
    guarded.write(uneven(60)).set(best__stack=False).run("train")
    shutil.rmtree(".dubclf/models")
    for name in ("release.json", "predictions.parquet", "checksums.json", "trained_on.npy"):
        (guarded / "models/best" / name).unlink()
    before = dubclf.load().predict_proba(["курьер"])
    worsen(guarded).run("train")
    assert "rows that they share" in best(guarded)["held_back"]
    guarded.run("promote")
    guarded.run("rollback", 1)
    assert dubclf.load().predict_proba(["курьер"]) == before


def settings_c(files):
    return json.loads(files["train_config.json"].read_bytes())["settings"]["c"]


def test_quick_runs_are_not_kept_and_files_are_kept_once(guarded):
    guarded.run("train", "--folds", 2)
    assert "No full run" in guarded.refuse("history")
    for c in (1, 2):
        guarded.set(models__tfidf__c=c).run("train")
    first, second = sorted(KeptModels(Path(".dubclf/models")).by_key().values(), key=settings_c)
    assert first["vocabulary.json"] == second["vocabulary.json"]
    assert set(Path(".dubclf/models/files").iterdir()) == {*first.values(), *second.values()}
    assert "no model 7" in guarded.refuse("rollback", 7)
    first["weights.npy"].write_bytes(b"cut")
    before = guarded.snapshot("models/best")
    assert "model 1 is damaged" in guarded.refuse("rollback")
    assert guarded.snapshot("models/best") == before


def test_dropping_and_then_accepting_many_rows_leaves_a_fix_and_a_drop_of_ones_own(project):
    fixed, dropped, other = messages()[:3]
    project.run("train")
    project.run(*verdicts(project, [fixed[0], "topic", "fix", NEXT_TOPIC[fixed[1]]], [dropped[0], "", "drop", ""]))
    for option, others_label in [("--drop-lines", []), ("--keep-lines", [other[1]])]:
        project.run("correct", option, "2-5")
        project.run("prepare")
        assert [labels_of(project, row[0]) for row in (fixed, dropped, other)] == [
            [NEXT_TOPIC[fixed[1]]],
            [],
            others_label,
        ]


def test_evaluate_gives_classes_and_errors_for_a_kept_model_and_copes_with_one_group(project):
    project.write(uneven(60)).run("train")
    worsen(project).run("train")
    rows = [[*row[:3], "one"] for row in mislabelled(messages(10, 300), every=20)]
    (project / "some.csv").write_text(as_csv(rows), encoding="utf-8")
    outcome = project.run("evaluate", "some.csv", "--model", 1, "--errors", "out/errors.csv")
    assert outcome.out.startswith("Model 1: tfidf, trained on ")
    assert ("one group" in outcome.err, re.findall(r"± (0\.000|1\.000)", outcome.out.splitlines()[0])) == (True, [])
    assert re.search(
        rf"^оплата( +[01]\.\d\d){{3}} +{[row[1] for row in rows].count('оплата')}$", outcome.out, re.MULTILINE
    )
    errors = [row for row in csv.DictReader(io.StringIO(project.text("out/errors.csv"))) if row["column"] == "topic"]
    assert {(row["line"], row["given"]) for row in errors} >= {("2", rows[0][1]), ("22", rows[20][1])}
    assert all(row["given"] != row["predicted"] for row in errors)
    assert project.run("evaluate", "some.csv", "--json").records[0]["labels"]["topic"]["accuracy"] < 0.9
    assert "no kept model 7" in project.refuse("evaluate", "some.csv", "--model", 7)
    assert "never written" in project.refuse("evaluate", "some.csv", "--errors", "some.csv")


def test_a_dropped_batch_that_is_then_mended_is_told_with_the_command_that_takes_the_rest_back(guarded):
    guarded.write(messages(60)).run("train")
    guarded.write([*messages(60), *mislabelled(messages(15, 60), every=2)]).run("train")
    guarded.run(*verdicts(guarded, [messages(1, 60)[1][0], "", "drop", ""]))
    guarded.run("correct", "--drop-batch", 1)
    assert "still dropped" not in guarded.run("train").err
    guarded.write(messages(75)).run("train")
    assert "train again (30), and those that have not changed stay out (29)" in opening(guarded)
    command = re.search("`dubclf (.*?)`", opening(guarded))[1]
    assert "taken back: 29" in guarded.run(*command.split()).err
    assert "still dropped" not in guarded.run("train").err
    assert best(guarded)["in_use"]["rows"] == 299
    assert not any(row["checked.topic"] for row in guarded.table("reports/data/lines.parquet"))


def test_rows_that_are_spoilt_again_get_one_alarm_and_no_rollback_of_the_model_that_learned_them_mended(guarded):
    first, batch = messages(60), messages(30, 60)
    guarded.write(first).run("train")
    guarded.write(first + mislabelled(batch, every=2)).run("train")
    guarded.write(first + batch).run("train")
    guarded.write(first + mislabelled(batch, every=2)).run("train")
    summary = guarded.text("reports/summary.md")
    assert (summary.count("**Bad batch"), "dubclf rollback" in summary) == (1, False)
