"""The report stage: summary.md, summary.html, final_best.json and the suspect labels."""

from collections.abc import Iterator

import pandas as pd

from dubclf.analysis.scorecard import as_published
from dubclf.fits.run import Run
from dubclf.report.document import Alert, Block, Bullets, Figure, Folded, Heading, Line, folded, paragraph, plain, say
from dubclf.report.forms import to_html, to_markdown
from dubclf.report.results import Results
from dubclf.report.sections.actions import fix_first
from dubclf.report.sections.alarms import Symptom, alarms, is_something_off
from dubclf.report.sections.batches import (
    bad_batch,
    exam_of_the_latest,
    examples,
    lines_of,
    lost_history,
    mended_batches,
    news_of_the_latest,
)
from dubclf.report.sections.change import did_it_help
from dubclf.report.sections.checked import headline_of_test_rows, on_test_rows
from dubclf.report.sections.data import ask_for_groups, the_data, urgent_warnings
from dubclf.report.sections.failures import where_it_fails
from dubclf.report.sections.growth import what_to_label_next, would_more_rows_help
from dubclf.report.sections.headline import decision, not_in_use, overview, standing
from dubclf.report.sections.labels import suspects, which_labels_are_wrong, write_suspects
from dubclf.report.sections.models import do_several_do_better, which_model
from dubclf.report.sections.promises import promises
from dubclf.report.sections.trust import when_to_trust
from dubclf.support.console import note
from dubclf.support.errors import listing
from dubclf.support.files import write_bytes, write_json, write_text
from dubclf.support.language import plural, tr


def run_report(run: Run) -> None:
    layout = run.layout
    results = Results(run.rows, layout)
    doubted = suspects(results.answered)
    if not run.rows.can_be_scored:
        doubted = doubted.head(0)
    # These open the summary, and are the last lines of the run.
    urgent = [*urgent_warnings(results.account), *not_in_use(results), *lost_history(results), *mended_batches(results)]
    bad_batches = [bad_batch(alarm, results) for alarm in results.alarms]
    title = tr("Summary of a quick run" if results.ranking.quick else "Summary")
    blocks: list[Block] = [
        Heading(title, level=1),
    ]
    for alarm, warning in zip(results.alarms, bad_batches, strict=True):
        blocks += [Alert(warning), *examples(alarm, results)]
    blocks += map(Alert, urgent)
    if bad_batches:
        blocks.append(paragraph("Until the bad batch is settled, the scores below may mislead."))
    blocks += _body(results, doubted) if run.rows.can_be_scored else _body_with_no_score(results)

    write_json(layout.final_best, _final_best(results))
    figures = {layout.reports / figure.path: figure.png for figure in _figures(blocks)}
    for path, png in figures.items():
        write_bytes(path, png)
    for path in set((layout.reports / "figures").glob("*.png")) - figures.keys():
        path.unlink()
    write_text(layout.summary, to_markdown(blocks))
    write_text(layout.summary.with_suffix(".html"), to_html(title, blocks))
    # Last, as these are the files most likely to be open in Excel.
    write_suspects(doubted, layout)
    for line in [decision(results), *promises(results)]:
        note(plain(line))
    note(tr("The summary is in {} and {}.", layout.summary, layout.summary.with_suffix(".html")))
    for line in [*urgent, *bad_batches]:
        note(plain(line), style="bold yellow")


def _final_best(results: Results) -> dict[str, object]:
    """final_best.json: the scores of the run's choice and of the model in use, for programs to read."""
    ranking = results.ranking
    held_back = results.held_back
    exam = results.exam
    in_use = None
    if model := results.history.in_use:
        test = ranking.test
        if held_back:
            test = results.history.standing.test if results.history.standing else None
        in_use = as_published(model.release.scores) | {
            "name": model.release.about.name,
            "date": str(model.release.about.date),
            "test": test,
        }
    latest_bad_batch = None
    if results.alarms:
        alarm = results.alarms[0]
        latest_bad_batch = {"lines": lines_of(alarm, results), "number": alarm.number, "kind": alarm.found[0].flaw.kind}
    return {
        "name": ranking.best,
        **as_published(ranking.scores or {}),
        "test": ranking.test,
        "in_use": in_use,
        "held_back": held_back.english if held_back else None,
        "bad_batch": latest_bad_batch,
        "exam": {"rows": exam.rows, "accuracy": exam.accuracy} if exam and exam.rows else None,
        "file_digest": results.account.file_digest,
    }


def _body(results: Results, doubted: pd.DataFrame) -> list[Block]:
    change, change_in_detail = did_it_help(results)
    raised = alarms(results)
    first_screen = [
        decision(results),
        *promises(results),
        *standing(results),
        *headline_of_test_rows(results),
        change,
        *exam_of_the_latest(results),
        *news_of_the_latest(results),
        *ask_for_groups(results),
        *_count_of_warnings(raised, len(results.account.cautions)),
    ]
    blocks: list[Block] = []
    if quick := results.ranking.quick:
        blocks.append(paragraph("**This is a quick run** (`{}`). Its scores are not those of a full run.", quick))
    details = [
        which_model(results),
        do_several_do_better(results),
        change_in_detail,
        would_more_rows_help(results),
        what_to_label_next(results),
        when_to_trust(results),
        the_data(results.account),
    ]
    return [
        *blocks,
        Bullets(first_screen),
        overview(results),
        *fix_first(results, doubted),
        *is_something_off(raised, results),
        *on_test_rows(results),
        *where_it_fails(results),
        *which_labels_are_wrong(results, doubted),
        Heading(tr("In more detail")),
        *map(folded, details),
    ]


def _body_with_no_score(results: Results) -> list[Block]:
    return [
        Bullets([decision(results), *headline_of_test_rows(results)]),
        *on_test_rows(results),
        *is_something_off([], results),
        *the_data(results.account),
    ]


def _count_of_warnings(raised: list[Symptom], data_warnings: int) -> list[Line]:
    names = list(dict.fromkeys(alarm.name.lower() for alarm in raised))
    if data_warnings:
        names.append(tr("something in the labels file"))
    if not names:
        return []
    count = plural(len(raised) + data_warnings, "{} warning", "{} warnings")
    return [say("**{}**: {}. See the next section.", count, listing(names, 4))]


def _figures(blocks: list[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, Folded):
            yield from _figures(block.blocks)
