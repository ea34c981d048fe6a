"""The report stage: summary.md, summary.html and the suspect labels."""

from collections.abc import Iterator

from dubclf.fits.run import Run
from dubclf.report.document import Block, Bullets, Figure, Folded, Heading, Line, Paragraph, paragraph, say
from dubclf.report.forms import to_html, to_markdown
from dubclf.report.results import Results
from dubclf.report.sections.alarms import Alarm, alarms, is_something_off
from dubclf.report.sections.batches import bad_batches, batch_numbers, news_of_the_latest
from dubclf.report.sections.change import did_it_help
from dubclf.report.sections.checked import headline_of_test_rows, on_test_rows
from dubclf.report.sections.data import the_data
from dubclf.report.sections.failures import where_it_fails
from dubclf.report.sections.labels import suspects, what_to_label_next, which_labels_are_wrong, write_suspects
from dubclf.report.sections.models import advice, not_in_use, overview, which_model, would_a_blend_do_better
from dubclf.report.sections.trust import when_to_trust
from dubclf.support.console import note
from dubclf.support.errors import count
from dubclf.support.files import write_bytes, write_json, write_text


def run_report(run: Run) -> None:
    rows, layout = run.rows, run.layout
    results = Results(rows, layout)
    quick = results.ranking.quick
    change, change_in_detail = did_it_help(results)
    batches = batch_numbers(results)
    bad = bad_batches(results, batches)
    urgent = [*not_in_use(results), *(batch.alarm for batch in bad)]
    doubted, off = suspects(results), alarms(results)
    title = "Summary of a quick run" if quick else "Summary"
    blocks: list[Block] = [Heading(title, level=1)]
    if quick:
        blocks.append(paragraph("**This is a quick run** (`{}`). Its scores are not those of a full run.", quick))
    blocks += [
        *map(Paragraph, urgent),
        Bullets(
            [
                advice(results),
                *headline_of_test_rows(results),
                change,
                *news_of_the_latest(results, batches),
                _fix_first(results, off, not doubted.empty),
            ]
        ),
        overview(results),
        *on_test_rows(results),
        *which_model(results),
        *would_a_blend_do_better(results),
        *change_in_detail,
        *where_it_fails(results),
        *which_labels_are_wrong(results, doubted),
        *when_to_trust(results),
        *what_to_label_next(results),
        *is_something_off(off),
        *the_data(results.account),
    ]
    ranking = results.ranking
    final = (
        {"name": ranking.best} | (ranking.scores or {}) | ranking.model_dump(include={"test", "in_use", "held_back"})
    )
    final |= {"bad_batch": {"lines": bad[0].lines} if bad else None, "file_digest": results.account.file_digest}
    write_json(layout.reports / "final_best.json", final)
    figures = {layout.reports / figure.path: figure.png for figure in _figures(blocks)}
    for path, png in figures.items():
        write_bytes(path, png)
    for path in set((layout.reports / "figures").glob("*.png")) - figures.keys():
        path.unlink()
    write_text(layout.summary, to_markdown(blocks))
    write_text(layout.summary.with_suffix(".html"), to_html(title, blocks))
    # Last, as these are the files most likely to be open in Excel.
    write_suspects(doubted, layout)
    note(f"The summary is in {layout.summary} and {layout.summary.with_suffix('.html')}.")
    for line in urgent:
        note("".join(span.text for span in line), style="bold yellow")


def _fix_first(results: Results, off: list[Alarm], doubted: bool) -> Line:
    line, grave = say("**Fix first:** "), [alarm for alarm in off if not alarm.minor][:1]
    for alarm in grave:
        line += say("{}. ", alarm.name.lower()) + alarm.finding + say(" " + alarm.remedy)
    if doubted:
        line += say(" Then check" if grave else "check")
        line += say(" the top of `suspect_labels.xlsx`, which lists the labels likeliest to be wrong.")
    if not grave and not doubted:
        line += say("nothing stands out.")
    if others := len(off) - len(grave) + len(results.account.warnings):
        line += say(
            " See also {} under «Is something off?» and «The data».",
            count(others, "more warning" if grave else "warning"),
        )
    return line


def _figures(blocks: list[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, Folded):
            yield from _figures(block.blocks)
