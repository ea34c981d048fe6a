"""Did this snapshot help?"""

import numpy as np

from dubclf.analysis.intervals import Resampling
from dubclf.analysis.score import class_metrics
from dubclf.dataset.account import rows_in_words
from dubclf.portable.schema import Answers, Bools, Targets, take
from dubclf.release.ledger import Snapshot
from dubclf.release.predictions import Predictions
from dubclf.release.records import Answered
from dubclf.report.document import Block, Figure, Heading, Line, Paragraph, Table, headers, paragraph, say
from dubclf.report.plots import trend_plot
from dubclf.report.results import Result, Results
from dubclf.support.errors import listing
from dubclf.support.language import number, plural, tr

# A class is named if its F1 moved this much on at least this many rows.
MOVED_F1 = 0.03
MOVED_ROWS = 15
MOST_MOVED = 10
SNAPSHOTS_PLOTTED = 200


def did_it_help(results: Results) -> tuple[Line, list[Block]]:
    """A line for the first screen, and the section."""
    history = results.history
    manifest = results.rows.manifest
    snapshots = history.ledger.snapshots(manifest.dataset)
    snapshot = history.snapshot_of(results.rows)
    before = history.tables.get(snapshot.before or "") if snapshot else None
    detail: list[Block] = []
    if results.ranking.quick:
        headline = say("A quick run is not compared with earlier snapshots.")
    elif before and before.about.digest == manifest.digest:
        headline = say("These are again the rows that the model in use was trained on.")
    elif before:
        headline, detail = _compare(results, before)
        if len(snapshots) > 1:
            detail.append(_trend(results, snapshots[-SNAPSHOTS_PLOTTED:]))
    elif history.ledger.has_recent_gap() or (snapshots and snapshots[0] is not snapshot):
        headline = say(
            "The answers for the previous snapshot are no longer kept, so this one cannot be compared with it."
        )
    else:
        headline = say("This is the first snapshot of this data set; the next one will be compared with it.")
    return headline, [Heading(tr("Did this snapshot help?")), Paragraph(headline), *detail]


def _compare(results: Results, predictions: Predictions) -> tuple[Line, list[Block]]:
    rows, result, before = results.rows, results.best, predictions.about
    matched = predictions.for_rows(rows, relabelled_too=False)
    shared, old, folds = matched.shared, matched.answers, matched.folds
    if not shared.any():
        return say("The previous snapshot has no rows with the same columns and labels to compare with."), []
    truth, new, old = take(rows.targets, shared), take(result.oof.predicted, shared), take(old, shared)
    resampling = _resampling(results, shared)
    after, earlier = resampling.measure(truth, new), resampling.measure(truth, old)
    change = after.score - earlier.score
    headline = say(
        change.verdict(
            "**This snapshot helped.**",
            "**This snapshot made things worse.**",
            "**This snapshot made no clear difference.**",
        )
    )
    on_rows = plural(int(shared.sum()), "On the {:,} row that it shares", "On the {:,} rows that it shares")
    headline += say(" {} with the previous one, the score moved by {}.", on_rows, change.signed)
    confounds = _what_else_changed(result, before, (folds != rows.folds)[shared].any())
    if results.account.checked.test_rows and len(rows) < before.rows:
        confounds.append(tr("test rows no longer train"))
    if confounds:
        headline += say(" Not all of that is the data's doing: {}.", "; ".join(confounds))

    measured = [(tr("Shared rows, before"), shared, earlier), (tr("Shared rows, now"), shared, after)]
    if not shared.all():
        added = _resampling(results, ~shared).measure(take(rows.targets, ~shared), take(result.oof.predicted, ~shared))
        measured.append((tr("New or relabelled rows"), ~shared, added))
    cells = [[label, number(chosen.sum()), str(of.score), str(of.mean_accuracy)] for label, chosen, of in measured]
    detail: list[Block] = [
        Table(headers("Compared on | Rows | Score | Accuracy"), cells),
        paragraph(
            "The previous snapshot is that of the model that was in use, from {}. Of its {:,} rows, {:,} are gone or "
            "relabelled. New rows may have fewer classes, so set their accuracy beside the others', not their score.",
            before.date,
            before.rows,
            before.rows - int(shared.sum()),
        ),
        _moved_classes(results, truth, old, new),
    ]
    return headline, detail


def _resampling(results: Results, chosen: Bools) -> Resampling:
    return Resampling([results.rows.groups[row] for row in np.flatnonzero(chosen)])


def _what_else_changed(result: Result, before: Answered, folds_changed: bool) -> list[str]:
    changes, parts = [], zip(before.settings, (part.cv.source.settings for part in result.parts), strict=False)
    if result.name != before.name:
        changes.append(tr("the earlier model was {}", before.title))
    elif keys := sorted({key for old, new in parts for key in old.keys() & new.keys() if old[key] != new[key]}):
        changes.append(tr("its settings changed too ({})", listing(keys)))
    return changes + [tr("the folds changed too")] * bool(folds_changed)


def _moved_classes(results: Results, truth: Targets, old: Answers, new: Answers) -> Block:
    moved = []
    for column in results.rows.schema.columns:
        before, after = (class_metrics(truth[column.name], predicted[column.name]) for predicted in (old, new))
        for name, rows, was, now in zip(column.classes, after.support, before.f1, after.f1, strict=True):
            if rows >= MOVED_ROWS and abs(now - was) >= MOVED_F1:
                moved.append(
                    (abs(now - was), [column.name, name, number(rows), f"{was:.2f}", f"{now:.2f}", f"{now - was:+.2f}"])
                )
    if not moved:
        return paragraph("No class of {} rows or more moved by {} in F1.", MOVED_ROWS, MOVED_F1)
    header = headers("Label column | Class that moved most | Shared rows | F1 before | F1 now | Change")
    return Table(header, [cells for _, cells in sorted(moved, reverse=True)[:MOST_MOVED]], worded=(0, 1))


def _trend(results: Results, snapshots: list[Snapshot]) -> Figure:
    scores = {
        model.title: [past.models[model.name].score if model.name in past.models else np.nan for past in snapshots]
        for model in results.all
    }
    labels = [f"{past.date}\n{rows_in_words(past.rows)}" for past in snapshots]
    return Figure("figures/trend.png", tr("CV score by snapshot"), trend_plot(labels, scores))
