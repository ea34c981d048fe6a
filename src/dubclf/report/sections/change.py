"""Did this snapshot help?"""

import numpy as np
import pyarrow as pa

from dubclf.analysis.intervals import Resampling
from dubclf.analysis.score import class_metrics
from dubclf.dataset.schema import Answers, Bools, Label, LabelColumn, Targets, take
from dubclf.reading.text import class_key
from dubclf.release.history import PastRun, past_predictions
from dubclf.report.document import Block, Figure, Heading, Line, Paragraph, Table, paragraph, say
from dubclf.report.plots import trend_plot
from dubclf.report.results import Results
from dubclf.support.errors import count, listing

# A class is named if its F1 moved this much on at least this many rows.
MOVED_F1 = 0.03
MOVED_ROWS = 15
MOST_MOVED = 10


def did_it_help(results: Results, runs: list[PastRun]) -> tuple[Line, list[Block]]:
    """A line for the first screen, and the section."""
    headline, detail = (
        say("This is the first snapshot of this data set; the next one will be compared with it."),
        list[Block](),
    )
    if results.ranking.quick:
        headline = say("A quick run is not compared with earlier snapshots.")
    elif len(runs) > 1:
        headline, detail = _compare(results, *runs[-2:])
        detail.append(_trend(runs))
    return headline, [Heading("Did this snapshot help?"), Paragraph(headline), *detail]


def _compare(results: Results, before: PastRun, now: PastRun) -> tuple[Line, list[Block]]:
    rows, table = results.rows, past_predictions(results.layout.history, before)
    # A model is compared with its earlier self where there is one: only then is the difference the data's.
    result = next((result for result in (results.best, *results.all) if result.name in before.models), results.best)
    then = result.name if result.name in before.models else before.best
    position = {row_id: index for index, row_id in enumerate(table["id"].to_pylist())} if table else {}
    shared = np.array([row_id in position for row_id in rows.ids])
    if not table or not shared.any() or any(f"{then}/{name}" not in table.column_names for name in rows.targets):
        return say("The previous snapshot has no rows with the same columns and labels to compare with."), []
    table = table.take([position[row_id] for row_id in rows.ids if row_id in position])
    truth, new = take(rows.targets, shared), take(result.oof.predicted, shared)
    old = {column.name: _encode(column, table[f"{then}/{column.name}"].to_pylist()) for column in rows.schema.columns}
    resampling = _resampling(results, shared)
    after, earlier = resampling.measure(truth, new), resampling.measure(truth, old)
    change = after.score - earlier.score
    verdict = change.verdict("helped", "made things worse", "made no clear difference")
    template = "**This snapshot {}.** On the {} that it shares with the previous one, the score of {} moved by {}."
    headline = say(template, verdict, count(int(shared.sum()), "row"), result.name, change.signed)
    if confounds := _what_else_changed(results, table, shared, before, now, result.name):
        headline += say(" Not all of that is the data's doing: {}.", "; ".join(confounds))

    measured = [("Shared rows, before", shared, earlier), ("Shared rows, now", shared, after)]
    if not shared.all():
        added = _resampling(results, ~shared).measure(take(rows.targets, ~shared), take(result.oof.predicted, ~shared))
        measured.append(("New or relabelled rows", ~shared, added))
    cells = []
    for label, chosen, measures in measured:
        accuracies = (str(measures.accuracy.get(name, "")) for name in rows.targets)
        cells.append([label, f"{chosen.sum():,}", str(measures.score), *accuracies])
    detail: list[Block] = [
        Table([result.name, "Rows", "Score", *(f"{name} accuracy" for name in rows.targets)], cells),
        paragraph(
            "The previous snapshot, of {}, had {}; {:,} of them are gone or relabelled. New rows may have fewer "
            "classes, so set their accuracy beside the others', not their score.",
            before.date,
            count(before.rows, "row"),
            before.rows - int(shared.sum()),
        ),
        _moved_classes(results, truth, old, new),
    ]
    return headline, detail


def _resampling(results: Results, chosen: Bools) -> Resampling:
    return Resampling([results.rows.groups[row] for row in np.flatnonzero(chosen)])


def _encode(column: LabelColumn, cells: list[Label]) -> Bools:
    """Earlier predictions in today's classes. A class may have gone, or changed its spelling."""
    names = {class_key(name): name for name in column.classes}
    keys = ([class_key(name) for name in ([cell] if isinstance(cell, str) else cell or [])] for cell in cells)
    return column.encode([[names[key] for key in cell if key in names] for cell in keys])


def _what_else_changed(
    results: Results, table: pa.Table, shared: Bools, before: PastRun, now: PastRun, name: str
) -> list[str]:
    changes = []
    if name not in before.models:
        changes.append(f"the earlier model was {before.best}")
    else:
        parts = zip(before.models[name].settings, now.models[name].settings, strict=False)
        if keys := sorted({key for old, new in parts for key in old.keys() & new.keys() if old[key] != new[key]}):
            changes.append(f"its settings changed too ({listing(keys)})")
    if (table["fold"].to_numpy() != results.rows.folds[shared]).any():
        changes.append("the folds changed too")
    return changes


def _moved_classes(results: Results, truth: Targets, old: Answers, new: Answers) -> Block:
    moved = []
    for column in results.rows.schema.columns:
        before, after = (class_metrics(truth[column.name], predicted[column.name]) for predicted in (old, new))
        for name, rows, was, now in zip(column.classes, after.support, before.f1, after.f1, strict=True):
            if rows >= MOVED_ROWS and abs(now - was) >= MOVED_F1:
                moved.append(
                    (abs(now - was), [column.name, name, f"{rows:,}", f"{was:.2f}", f"{now:.2f}", f"{now - was:+.2f}"])
                )
    if not moved:
        return paragraph("No class of {} rows or more moved by {} in F1.", MOVED_ROWS, MOVED_F1)
    header = ["Label column", "Class that moved most", "Shared rows", "F1 before", "F1 now", "Change"]
    return Table(header, [cells for _, cells in sorted(moved, reverse=True)[:MOST_MOVED]], worded=(0, 1))


def _trend(snapshots: list[PastRun]) -> Figure:
    scores = {
        name: [past.models[name].score if name in past.models else np.nan for past in snapshots]
        for name in snapshots[-1].models
    }
    labels = [f"{past.date}\n{past.rows:,} rows" for past in snapshots]
    return Figure("figures/trend.png", "CV score by snapshot", trend_plot(labels, scores))
