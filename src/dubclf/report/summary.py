"""The report stage: summary.md, summary.html, final_best.json and the suspect labels."""

from collections.abc import Iterator

import pandas as pd

from dubclf.fits.run import Run
from dubclf.report.document import Block, Bullets, Figure, Folded, Heading, Line, Paragraph, paragraph, plain, say
from dubclf.report.forms import to_html, to_markdown
from dubclf.report.results import Results
from dubclf.report.sections.actions import fix_first
from dubclf.report.sections.alarms import Alarm, alarms, is_something_off
from dubclf.report.sections.batches import BadBatch, bad_batches, batch_numbers, news_of_the_latest
from dubclf.report.sections.change import did_it_help
from dubclf.report.sections.checked import headline_of_test_rows, on_test_rows
from dubclf.report.sections.data import the_data
from dubclf.report.sections.failures import where_it_fails
from dubclf.report.sections.growth import what_to_label_next, would_more_rows_help
from dubclf.report.sections.headline import decision, not_in_use, overview, standing
from dubclf.report.sections.labels import suspects, which_labels_are_wrong, write_suspects
from dubclf.report.sections.models import do_several_do_better, which_model
from dubclf.report.sections.trust import when_to_trust
from dubclf.support.console import note
from dubclf.support.errors import listing
from dubclf.support.files import write_bytes, write_json, write_text
from dubclf.support.language import plural, tr


def run_report(run: Run) -> None:
    layout, results = run.layout, Results(run.rows, run.layout)
    ranking, doubted, bad = results.ranking, suspects(results), bad_batches(results, batch_numbers(results))
    urgent = [*not_in_use(results), *(batch.alarm for batch in bad)]
    title = tr("Summary of a quick run" if ranking.quick else "Summary")
    blocks = [Heading(title, level=1), *map(Paragraph, urgent), *_body(results, doubted, bad)]

    in_use = ranking.in_use and {key: value for key, value in ranking.in_use.items() if key != "title"}
    final = {"test": ranking.test, "in_use": in_use, "held_back": ranking.held_back and ranking.held_back.english}
    final |= {"bad_batch": {"lines": bad[0].lines} if bad else None, "file_digest": results.account.file_digest}
    write_json(layout.reports / "final_best.json", {"name": ranking.best} | (ranking.scores or {}) | final)
    figures = {layout.reports / figure.path: figure.png for figure in _figures(blocks)}
    for path, png in figures.items():
        write_bytes(path, png)
    for path in set((layout.reports / "figures").glob("*.png")) - figures.keys():
        path.unlink()
    write_text(layout.summary, to_markdown(blocks))
    write_text(layout.summary.with_suffix(".html"), to_html(title, blocks))
    # Last, as these are the files most likely to be open in Excel.
    write_suspects(doubted, layout)
    note(plain(decision(results)))
    note(tr("The summary is in {} and {}.", layout.summary, layout.summary.with_suffix(".html")))
    for line in urgent:
        note(plain(line), style="bold yellow")


def _body(results: Results, doubted: pd.DataFrame, bad: list[BadBatch]) -> list[Block]:
    (change, change_in_detail), off, quick = did_it_help(results), alarms(results), results.ranking.quick
    news = [
        *standing(results),
        *headline_of_test_rows(results),
        change,
        *news_of_the_latest(results, batch_numbers(results)),
    ]
    return [
        *(
            [paragraph("**This is a quick run** (`{}`). Its scores are not those of a full run.", quick)]
            if quick
            else []
        ),
        Bullets([decision(results), *news, *_warnings(off, len(results.account.cautions))]),
        overview(results),
        *fix_first(results, doubted, bad),
        *on_test_rows(results),
        *which_model(results),
        *do_several_do_better(results),
        *change_in_detail,
        *would_more_rows_help(results),
        *where_it_fails(results),
        *which_labels_are_wrong(results, doubted),
        *when_to_trust(results),
        *what_to_label_next(results),
        *is_something_off(off),
        *the_data(results.account),
    ]


def _warnings(off: list[Alarm], of_the_data: int) -> list[Line]:
    if not off and not of_the_data:
        return []
    names = [*dict.fromkeys(alarm.name.lower() for alarm in off), *[tr("on the labels file")] * bool(of_the_data)]
    count = plural(len(off) + of_the_data, "{} warning", "{} warnings")
    return [say("**{}**: {}. They are at the end of this page.", count, listing(names, 4))]


def _figures(blocks: list[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, Folded):
            yield from _figures(block.blocks)
