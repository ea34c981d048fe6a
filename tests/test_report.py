"""What the summary says, and the statistics under it."""

import csv
import io
import re
import shutil
from html import unescape

import numpy as np
import pytest
from markdown_it import MarkdownIt
from openpyxl import load_workbook

import dubclf
from dubclf.analysis.fit_calibration import fit_calibration, fit_thresholds
from dubclf.analysis.intervals import Resampling
from dubclf.analysis.mistakes import confusion
from dubclf.analysis.reliability import Reliability
from dubclf.portable.schema import LabelColumn
from dubclf.report.document import TableBlock, paragraph
from dubclf.report.forms import to_markdown
from support import ROOT, TOPICS, given, messages

pytestmark = pytest.mark.paints

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "a|b",
    "$\\frac$",
    "=1+1",
    "**x** _y_ `z`",
    "[a](http://b.c)",
    "&amp; ~~s~~",
    "{} # __a__b",
    "1. x",
]
THREE = LabelColumn(name="label", classes=["a", "b", "c"])


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def draw(generator, rows, temperature=1.0):
    """Logits, and labels that follow them at the given temperature."""
    logits = generator.normal(scale=3, size=(rows, 3))
    return logits, np.eye(3, dtype=bool)[(logits / temperature + generator.gumbel(size=logits.shape)).argmax(axis=1)]


def test_the_summary_answers_each_question(trained):
    summary = trained.text("reports/summary.md")
    assert re.findall(r"^## (.+)", summary, re.MULTILINE) == [
        "Is something off?",
        "Where does it fail?",
        "Which labels are wrong?",
        "In more detail",
    ]
    assert re.findall(r"<summary>(.+\?|The data)</summary>", summary) == [
        "Which model?",
        "Do the models do better together?",
        "Did this snapshot help?",
        "Would more rows help?",
        "What should be labelled next?",
        "When can a prediction be trusted?",
        "The data",
    ]
    assert f"**Use small**, which is in `models/best`. Its CV score is **{trained.score('small'):.3f} ±" in summary
    assert "With fewer than 100 groups the intervals run narrow" in summary
    assert all((trained / "reports" / path).is_file() for path in re.findall(r"\]\((.+?)\)", summary))
    assert {source[:15] for source in re.findall(r'(?:src|href)="(.*?)"', trained.text("reports/summary.html"))} == {
        "data:image/png;"
    }


@pytest.mark.parametrize("text", [*HOSTILE, "- x", "# x", "a\n\nb", "snake__case_name", "\\"])
def test_markdown_shows_any_text_as_it_is(text):
    page = rendered(to_markdown([paragraph("{}", text), TableBlock(["a", "b"], [[text, "end"]])]))
    assert set(re.findall(r"<(\w+)", page)) == {"p", "table", "thead", "tbody", "tr", "th", "td"}
    assert [unescape(cell) for cell in re.findall(r"<(?:p|td)>(.*?)</", page)] == [" ".join(text.split())] * 2


def test_hostile_texts_and_labels_stay_text_in_pages_plots_and_spreadsheets(project):
    names = dict(zip(TOPICS, HOSTILE[:1] + HOSTILE[2:4], strict=True))
    rows = [
        [f"={HOSTILE[at % 9]} {text}", names[topic], urgency, HOSTILE[1] + group]
        for at, (text, topic, urgency, group) in enumerate(messages(noise=0.3))
    ]
    project.write(rows, ["text", "$x_$<b>", "urgency", "dialog"]).set(data__labels=["$x_$<b>"]).run("train")
    for page in (rendered(project.text("reports/summary.md")), project.text("reports/summary.html")):
        assert not re.search(r"<(img src=x|b>|a |em>)", page)
        assert all(name in unescape(page) for name in names.values())
    cells = [cell for row in load_workbook("reports/suspect_labels.xlsx").active.iter_rows(min_row=2) for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert cells[0].value == rows[cells[5].value - 2][0]
    assert not any(
        cell.startswith("=")
        for row in csv.reader(io.StringIO(project.text("reports/suspect_labels.csv")))
        for cell in row
    )


def test_planted_errors_head_the_suspects_with_their_lines(project):
    rows, planted = messages(60), {}
    for at in range(5, 240, 40):
        planted[str(at + 2)] = rows[at][1]
        rows[at][1] = next(topic for topic in TOPICS if topic != rows[at][1])
    project.write(rows).run("train")
    suspects = list(csv.DictReader(io.StringIO(project.text("reports/suspect_labels.csv"))))
    assert {row["line"]: row["suggested"] for row in suspects[:6]} == planted


def test_a_snapshot_is_compared_on_shared_rows_and_other_changes_are_named(project):
    sparse = [[f"{text} " if at % 2 else text.split()[0], *rest] for at, (text, *rest) in enumerate(messages(12))]
    project.write(sparse).run("train")
    assert "first snapshot" in project.text("reports/summary.md")
    project.write(sparse + messages(60, 12)).run("train")
    summary = project.text("reports/summary.md")
    assert "**This snapshot helped.** On the 48 rows that it shares" in summary
    assert "| New or relabelled rows | 240 |" in summary
    assert "Class that moved most" in summary
    assert "data's doing" not in summary
    project.set(cv__folds=4, models__tfidf__c=2).run("train")
    assert re.search(r"tfidf.c: 1.0 → .+; the folds changed too", project.text("reports/summary.md"))
    project.write(messages(20, 500)).run("train")
    assert "first snapshot" in project.text("reports/summary.md")
    assert not (project / "reports/figures/trend.png").exists()


def test_params_folds_and_history_stored_in_format_1_are_carried_on(project):
    shutil.copytree(ROOT / "tests/stored/format_1/project", project.root, dirs_exist_ok=True)
    project.write(messages(44)).run("train", "--models", "tfidf")
    summary = project.text("reports/summary.md")
    assert "On the 160 rows that it shares with the previous one" in summary
    assert "changed too" not in summary


def test_a_blend_that_leads_becomes_best_and_predicts(project, bert):
    # The encoder is cut off before the word that tells the urgency, and only the order of two words tells the topic.
    rows = [
        [
            f"{'карта чек' if at % 2 else 'чек карта'} {'я ' * 8}{text}".replace("чек", "чек да").replace(
                "карта", "карта да"
            ),
            f"t{at % 2}",
            urgency,
            group,
        ]
        for at, (text, _, urgency, group) in enumerate(messages(60))
    ]
    project.write([["да " + text, *rest] for text, *rest in rows]).with_encoder(bert, max_len=10, epochs=12).set(
        best__blend=True
    ).run("train")
    ranking = project.json("reports/ranking/ranking.json")
    assert ranking["best"] == "small + tfidf"
    assert ranking["blend"]["score"] > max(project.score("small"), project.score("tfidf")) + 0.1
    assert dubclf.load().predict(["да " + rows[1][0]]) == [{"topic": "t1", "urgency": rows[1][2]}]
    assert {path.name for path in (project / "models/best").iterdir() if path.is_dir()} == {"encoder", "linear"}


def test_a_model_that_is_still_improving_is_told_to_train_longer(project, bert):
    project.with_encoder(bert, epochs=5).set(data__labels=["urgency"]).run("train")
    assert "**Still improving at the last epoch.**" in project.text("reports/summary.md")


def test_a_sound_run_raises_no_warning_and_uneven_folds_do(project):
    project.run("train")
    assert "None of the checks found anything" in project.text("reports/summary.md")
    spoiled = {row["group"] for row in project.table() if row["fold"] == 0}
    project.write(
        [
            [f"{group} {len(text)} {text[::-1]}" if group in spoiled else text, topic, urgency, group]
            for text, topic, urgency, group in messages()
        ]
    ).run("train")
    assert "**Folds disagree widely.**" in project.text("reports/summary.md")


def test_intervals_follow_groups_and_differences_are_paired():
    truth = np.eye(2, dtype=bool)[np.arange(1000) % 2]
    predicted = truth ^ (np.arange(1000) < 200)[:, None]
    by_row = Resampling(list(map(str, range(1000)))).measure({"a": given(truth)}, {"a": predicted}).accuracy["a"]
    resampling = Resampling([str(row // 10) for row in range(1000)])
    by_group = resampling.measure({"a": given(truth)}, {"a": predicted}).accuracy["a"]
    assert by_row.margin == pytest.approx(1.96 * (0.8 * 0.2 / 1000) ** 0.5, rel=0.08)
    assert by_group.margin == pytest.approx(1.98 * (0.8 * 0.2 / 100) ** 0.5, rel=0.08)
    predicted[:200:10] = truth[:200:10]
    gain = resampling.measure({"a": given(truth)}, {"a": predicted}).accuracy["a"] - by_group
    assert 0 < gain.low < gain.value < by_group.margin


def test_the_temperature_is_recovered():
    generator = np.random.default_rng(0)
    logits, truth = draw(generator, 8000, temperature=2)
    calibration = fit_calibration(THREE, logits, given(truth))
    assert calibration.temperature == pytest.approx(2, rel=0.06)
    logits, truth = draw(generator, 8000, temperature=2)
    probabilities = calibration.probabilities(logits)
    seen = Reliability(probabilities.max(axis=1), truth[calibration.decide(probabilities)])
    assert seen.error < 0.02


def test_thresholds_do_not_buy_f1_by_giving_every_class():
    generator, column = np.random.default_rng(0), THREE.model_copy(update={"separator": "|"})
    truth, logits = generator.random((3000, 3)) < 0.2, generator.normal(-0.3, 0.5, size=(3000, 3))
    calibration = fit_calibration(column, logits, given(truth))
    assert calibration.decide(calibration.probabilities(logits)).sum(axis=1).mean() < 2


def test_thresholds_part_probabilities_that_lie_close_together():
    truth = np.eye(3, dtype=bool)[np.arange(300) % 3]
    probabilities = np.where(truth, 0.336, 0.332)
    assert fit_thresholds(probabilities, truth) == pytest.approx([0.3345] * 3)


def test_confusion_of_several_labels_pairs_the_missed_with_the_wrongly_given():
    truth, predicted = np.array([[1, 1, 0], [0, 0, 0]], dtype=bool), np.array([[1, 0, 1], [1, 0, 0]], dtype=bool)
    assert confusion(truth, predicted).tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 0]]
