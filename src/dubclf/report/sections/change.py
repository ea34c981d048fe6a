"""Did this snapshot help?"""

import numpy as np

from dubclf.analysis.intervals import Estimate, Measures, Resampling
from dubclf.analysis.score import class_metrics
from dubclf.dataset.account import rows_in_words
from dubclf.portable.schema import Bools, take
from dubclf.release.events import Scoring
from dubclf.release.evidence import Pairing, pair_on_shared_rows
from dubclf.release.predictions import EarlierAnswers, StoredAnswers
from dubclf.release.records import Answered
from dubclf.report.document import Block, Figure, Heading, Line, Paragraph, TableBlock, headers, paragraph, say
from dubclf.report.plots import trend_plot
from dubclf.report.results import Results
from dubclf.support.errors import class_listing, listing
from dubclf.support.language import number, plural, tr

# A class is named if its F1 moved this much on at least this many rows.
MOVED_F1 = 0.03
MOVED_ROWS = 15
MOST_MOVED = 10
SNAPSHOTS_PLOTTED = 200
NOTICEABLE = 0.01
LEAST_REWORDINGS = 10
# As a share of the earlier rows.
MANY_WITHDRAWN = 0.02


def did_it_help(results: Results) -> tuple[Line, list[Block]]:
    """A line for the first screen, and the section."""
    history = results.history
    manifest = results.rows.manifest
    scorings = history.ledger.scorings(manifest.dataset)
    scoring = history.scoring_of(results.rows)
    before = history.tables.get(scoring.before or "") if scoring else None
    detail: list[Block] = []
    if results.ranking.quick:
        headline = say("A quick run is not compared with earlier snapshots.")
    elif before and before.about.digest == manifest.digest:
        headline = _on_the_same_rows(results, before)
    elif before and not before.has_same_rule(results.rows):
        headline = say("`data.rewordings` has changed, so this score cannot be compared with the earlier ones.")
    elif before:
        headline, detail = _compare(results, before)
        if len(scorings) > 1:
            detail.append(_trend(results, scorings[-SNAPSHOTS_PLOTTED:]))
    elif history.ledger.has_recent_gap() or (scorings and scorings[0] is not scoring):
        headline = say(
            "The answers for the previous snapshot are no longer kept, so this one cannot be compared with it."
        )
    else:
        headline = say("This is the first snapshot of this data set; the next one will be compared with it.")
    return headline, [Heading(tr("Did this snapshot help?")), Paragraph(headline), *detail]


def _on_the_same_rows(results: Results, before: StoredAnswers) -> Line:
    changes = _changes_of_the_model(results, before.about)
    earlier = before.for_rows(results.rows, relabelled_too=False)
    pairing = pair_on_shared_rows(results.best.oof.predicted, earlier, results.origins) if earlier else None
    if not changes or pairing is None:
        return say("These are again the rows that the model in use was trained on.")
    old, new = pairing.measure(results.aim)
    change = new.score - old.score
    template = change.verdict(
        "**The change of settings helped.**",
        "**The change of settings lowered the score.**",
        "**The change of settings made no clear difference.**",
    )
    line = say(template) + say(" Changed: {}.", "; ".join(changes))
    if not (results.held_back and results.held_back.id == "worse_on_shared_rows"):
        line += say(" On the same rows and folds, the score moved by {}.", change.signed)
    if change.high < 0 and not results.aim.recall:
        line += say(" Put the old ones back. `dubclf try` scores settings without installing them.")
    return line


def _changes_of_the_model(results: Results, before: Answered) -> list[str]:
    settings = [part.cv.source.settings for part in results.best.parts]
    now = before.model_copy(update={"name": results.best.name, "settings": settings, "aim": results.aim})
    return now.changes_since(before)


def _compare(results: Results, predictions: StoredAnswers) -> tuple[Line, list[Block]]:
    """The headline and the details of today's best model against the earlier one, on the rows that both have."""
    rows = results.rows
    before = predictions.about
    # A row's id covers all its labels, so under other label columns every row counts as relabelled.
    has_other_columns = predictions.columns != set(rows.targets)
    earlier = predictions.for_rows(rows, relabelled_too=has_other_columns)
    pairing = pair_on_shared_rows(results.best.oof.predicted, earlier, results.origins) if earlier else None
    if earlier is None or pairing is None:
        return say("The previous snapshot has no rows with the same columns, groups and labels to compare with."), []
    shared = earlier.shared
    compared = len(pairing.groups)
    old, new = pairing.measure(results.aim)
    change = new.score - old.score

    if _mostly_rewords(results, predictions):
        return say("**This snapshot mostly rewords old rows**, so the CV score cannot tell whether it helped."), []
    added = ~shared
    new_classes = _new_classes(results, earlier)
    withdrawn = len(predictions.table) - len(predictions.without(results.origins.withdrawn).table)
    # Then a lower score is the price of the test rows, and no fault of the new ones.
    has_fewer_old_rows = withdrawn > MANY_WITHDRAWN * before.rows
    is_by_hand = np.any([results.origins.checked(name) for name in rows.targets], axis=0)
    is_new_text = predictions.positions_of(rows, relabelled_too=True) < 0
    is_from_the_collector = (added & ~is_by_hand) | (is_new_text & ~rows.added)
    if not is_from_the_collector.any() and not results.alarms:
        headline = say("**The labels file has no new rows or labels.**")
        if added.any() or withdrawn:
            headline = say("**Only your own work has changed the rows.**")
    elif has_fewer_old_rows and change.high < 0 and not results.alarms:
        headline = say("**Fewer of the old rows train now, so the score cannot tell whether the new ones helped.**")
    else:
        headline = _verdict(results, change, bool(new_classes))
    # The guard's reason has given that figure already.
    if not (results.held_back and results.held_back.id == "worse_on_shared_rows"):
        on_rows = plural(compared, "On the {:,} row that it shares", "On the {:,} rows that it shares")
        headline += say(" {} with the previous one, the score moved by {}.", on_rows, change.signed)
    if taken := _taken_by_new_classes(results, earlier):
        headline += say(" That leaves out the old rows that are now wrongly given a new class ({:,}).", taken)
    if has_other_columns:
        headline += say(" That is in the label columns that both have: {}.", listing(pairing.truth))
    # The earlier model would lack the new classes, or have learned rows that were taken out.
    is_way_back = not (new_classes or withdrawn or results.held_back or results.alarms)
    if change.high < 0 and is_way_back:
        headline += say(" The new model is in use all the same, and `dubclf rollback` goes back.")
    confounds = _what_else_changed(results, before, earlier)
    if has_fewer_old_rows:
        confounds.append(tr("rows that became test rows or were dropped no longer train ({:,})", withdrawn))
    if confounds:
        headline += say(" Other things may have moved it too: {}.", "; ".join(confounds))

    cells = [_cells(tr("Shared rows, before"), compared, old), _cells(tr("Shared rows, now"), compared, new)]
    if added.any():
        truth = {name: rows.targets[name] for name in pairing.truth}
        on_added = _resampling(results, added).measure(take(truth, added), take(results.best.oof.predicted, added))
        cells.append(_cells(tr("New or relabelled rows"), int(added.sum()), on_added))
        if not has_other_columns:
            headline += _why_the_cv_score_is_lower(results, new, on_added, new_classes)
    detail: list[Block] = [
        TableBlock(headers("Compared on | Rows | Score | Accuracy"), cells),
        paragraph(
            "The previous snapshot is that of the model that was in use, from {}. Of its {:,} rows, {:,} are gone or "
            "relabelled. New rows may have fewer classes, so set their accuracy beside the others', not their score.",
            before.date,
            before.rows,
            before.rows - int(shared.sum()),
        ),
        _moved_classes(results, pairing),
    ]
    return headline, detail


def _mostly_rewords(results: Results, predictions: StoredAnswers) -> bool:
    """Some of such a snapshot's rewordings are sure to have been missed, and they raise the old rows' score."""
    is_old = predictions.positions_of(results.rows, relabelled_too=True) >= 0
    rewords = results.origins.rewords(is_old)[~is_old]
    return len(rewords) >= LEAST_REWORDINGS and bool(rewords.mean() > 0.5) and not results.alarms


def _verdict(results: Results, change: Estimate, has_new_classes: bool) -> Line:
    if results.alarms:
        template = "**Whether this snapshot did any good cannot be told while it has a bad batch.**"
    elif results.held_back and (change.high >= 0 or results.held_back.id.startswith("file_shrank")):
        template = "**This snapshot's model is not in use.**"
    elif has_new_classes:
        template = change.verdict(
            "**This snapshot brings new classes, and helped the others.**",
            "**This snapshot brings new classes, and made the others worse.**",
            "**This snapshot brings new classes, and left the others about as they were.**",
        )
    else:
        template = change.verdict(
            "**This snapshot helped.**",
            "**This snapshot made things worse.**",
            "**This snapshot made no clear difference.**",
        )
    return say(template)


def _new_classes(results: Results, earlier: EarlierAnswers) -> list[str]:
    """Those of any label column that the earlier model lacked."""
    names = []
    for column in results.rows.schema.columns:
        is_new = results.origins.new_classes(column, earlier.classes.get(column.name))
        names += [column.classes[index] for index in np.flatnonzero(is_new)]
    return names


def _taken_by_new_classes(results: Results, earlier: EarlierAnswers) -> int:
    taken = np.zeros(len(results.rows), dtype=bool)
    for column in results.rows.schema.columns:
        is_new = results.origins.new_classes(column, earlier.classes.get(column.name))
        truth = results.rows.targets[column.name]
        taken |= (results.best.oof.predicted[column.name] & ~truth.matrix)[:, is_new].any(axis=1) & truth.given
    return int((taken & earlier.shared).sum())


def _why_the_cv_score_is_lower(results: Results, shared: Measures, added: Measures, new_classes: list[str]) -> Line:
    """Nothing, unless the score on all rows is noticeably below that on the shared ones."""
    gap = shared.score.value - results.best.measures.score.value
    if gap < NOTICEABLE or results.alarms or results.held_back:
        return []
    if new_classes:
        return say(
            " The CV score is {:.3f} lower than on those rows, as it counts {} too.", gap, class_listing(new_classes)
        )
    if added.mean_accuracy.value >= shared.mean_accuracy.value:
        return []
    template = (
        " The CV score is {:.3f} lower than on those rows, as the new or relabelled ones are right less often ({:.0%}, "
        "against {:.0%}). They may be harder, like those that `dubclf suggest` picks, or labelled in another way."
    )
    return say(template, gap, added.mean_accuracy.value, shared.mean_accuracy.value)


def _cells(label: str, rows: int, measures: Measures) -> list[str]:
    return [label, number(rows), str(measures.score), str(measures.mean_accuracy)]


def _resampling(results: Results, chosen: Bools) -> Resampling:
    return Resampling([results.rows.groups[row] for row in np.flatnonzero(chosen)], aim=results.aim)


def _what_else_changed(results: Results, before: Answered, earlier: EarlierAnswers) -> list[str]:
    """Whatever besides the rows could have moved the score."""
    changes = _changes_of_the_model(results, before)
    if not earlier.has_same_folds:
        changes.append(tr("the folds changed too"))
    return changes


def _moved_classes(results: Results, pairing: Pairing) -> Block:
    moved = []
    for column in (results.origins.columns[name] for name in pairing.truth):
        old = class_metrics(pairing.truth[column.name], pairing.old_answers[column.name])
        new = class_metrics(pairing.truth[column.name], pairing.new_answers[column.name])
        for name, rows, old_f1, new_f1 in zip(column.classes, new.support, old.f1, new.f1, strict=True):
            change = new_f1 - old_f1
            if rows >= MOVED_ROWS and abs(change) >= MOVED_F1:
                cells = [column.name, name, number(rows), f"{old_f1:.2f}", f"{new_f1:.2f}", f"{change:+.2f}"]
                moved.append((abs(change), cells))
    if not moved:
        return paragraph("No class of {} rows or more moved by {} in F1.", MOVED_ROWS, MOVED_F1)
    header = headers("Label column | Class that moved most | Shared rows | F1 before | F1 now | Change")
    return TableBlock(header, [cells for _, cells in sorted(moved, reverse=True)[:MOST_MOVED]], worded=(0, 1))


def _trend(results: Results, scorings: list[Scoring]) -> Figure:
    def score_of(name: str, past: Scoring) -> float:
        scored = past.models.get(name)
        return scored.score if scored and scored.measure == results.aim.measure else np.nan

    scores = {model.title: [score_of(model.name, past) for past in scorings] for model in results.all}
    labels = [f"{past.date}\n{rows_in_words(past.rows)}" for past in scorings]
    return Figure("figures/trend.png", tr("CV score by snapshot"), trend_plot(labels, scores))
