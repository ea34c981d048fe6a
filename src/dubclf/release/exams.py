"""Each batch is answered once, when it comes: the answers go into the ledger, with an alarm if it fails.

New rows are answered by the model in use, which has not seen them. Old rows that the collector has relabelled already
have that model's out-of-fold answers. A batch that was held back is graded again if its labels change.
"""

from collections import defaultdict

import numpy as np

from dubclf.analysis.exam import is_relabelled_for_the_worse
from dubclf.analysis.oof import OutOfFold
from dubclf.classifiers.loading import open_model
from dubclf.dataset.origins import Origins
from dubclf.dataset.twins import twin_bits
from dubclf.fits.run import Run
from dubclf.portable.schema import Bools, LabelColumn
from dubclf.release.alarms import is_the_same_flaw
from dubclf.release.events import Alarm, Batch, Exam, Flaw
from dubclf.release.grading import Found, columns_answered, grade, judge
from dubclf.release.history import History
from dubclf.release.predictions import StoredAnswers
from dubclf.support.layout import STATE_FOLDER

# More rows than this would cost time and tell no more.
MOST_ROWS = 5000
# Earlier batches join an alarm only if they add this many standard errors, as the user may drop all that it names.
LEAST_ADDED_STRENGTH = 0.5


def examine_batches(run: Run, history: History, candidate: StoredAnswers) -> None:
    """Record the batches that this snapshot brings, and their exams. `candidate` has today's out-of-fold answers."""
    rows = run.rows
    dataset = rows.manifest.dataset
    ledger = history.ledger
    numbers = ledger.batch_numbers(rows)
    new_number = ledger.next_batch_number(dataset)
    ledger.events += ledger.new_batches(rows)
    for number in sorted(set(numbers.tolist()) - {0, new_number} - ledger.exams(dataset).keys()):
        _examine_a_batch_of_format_2(number, candidate, history, run.origins)

    _examine_changed_batches(history, run.origins)
    is_new = numbers == new_number
    yardstick = _yardstick(history, run.origins)
    answers = _answers_for(is_new, yardstick, run) if yardstick and is_new.any() else None
    if yardstick and answers:
        _examine_new_rows(new_number, answers, yardstick, history, run.origins)
    elif is_new.any():
        ledger.events.append(Exam(dataset=dataset, number=new_number))
    if yardstick:
        _examine_relabelled_rows(~is_new, yardstick, history, run.origins)


def _yardstick(history: History, origins: Origins) -> StoredAnswers | None:
    """The out-of-fold answers of the model in use. None if they say nothing about today's rows."""
    in_use = history.in_use
    if in_use is None or in_use.predictions is None or in_use.release.is_quick:
        return None
    if in_use.release.about.dataset != origins.rows.manifest.dataset:
        return None
    predictions = in_use.predictions.completed(origins)
    is_fair = columns_answered([predictions], origins) and predictions.has_same_groups(origins.rows)
    return predictions if is_fair else None


def _answers_for(is_new: Bools, yardstick: StoredAnswers, run: Run) -> StoredAnswers | None:
    """The answers of the model in use for the new rows, but for twins of its own. None if all are twins."""
    rows = run.rows
    is_learned = yardstick.positions_of(rows, relabelled_too=True) >= 0
    is_unseen = twin_bits(rows.text_keys, is_learned.astype(np.int64), rows.manifest.twin_similarity) == 0
    # The rows stand in the order of their hashes, so the first ones are a random sample.
    chosen = np.flatnonzero(is_new & is_unseen)[:MOST_ROWS]
    if not len(chosen):
        return None
    saved, model = open_model(run.layout.best, run.runtime.device, STATE_FOLDER)
    answered = OutOfFold.of(model.scores([rows.texts[row] for row in chosen]), saved.calibration)
    answers = StoredAnswers.of(yardstick.about, saved.schema, answered, run.origins, chosen)
    rewords = run.origins.rewords(is_learned) | _may_be_edited_rows(is_new, yardstick, run.origins)
    return answers.with_probabilities(answered.probabilities).with_rewordings(rewords[chosen])


def _may_be_edited_rows(is_new: Bools, yardstick: StoredAnswers, origins: Origins) -> bool:
    """Whether about as many old texts have gone as new ones have come. The old are not kept, so none can be matched."""
    gone = set(yardstick.table["key"].to_pylist()) - set(origins.rows.text_hashes) - origins.withdrawn
    return len(gone) > is_new.sum() / 2


def _examine_new_rows(
    number: int, answers: StoredAnswers, yardstick: StoredAnswers, history: History, origins: Origins
) -> None:
    """Judge the batch alone, then with the small one before it, and so on, and record the best account."""
    dataset = origins.rows.manifest.dataset
    pool = history.ledger.pool(dataset)
    exam = _record_exam(number, answers, yardstick, history, origins)
    pool.append(exam)
    best: list[Found] = []
    best_exams = []
    for start in reversed(range(len(pool))):
        found = judge(pool[start:], history, origins)
        if found and (not best or _strength(found) > _strength(best) + LEAST_ADDED_STRENGTH):
            best = found
            best_exams = pool[start:]
    _record_alarm(best_exams, best, history)


def _strength(found: list[Found]) -> float:
    return max(one.strength for one in found)


def _examine_relabelled_rows(is_old: Bools, yardstick: StoredAnswers, history: History, origins: Origins) -> None:
    ledger = history.ledger
    dataset = origins.rows.manifest.dataset
    columns = columns_answered([yardstick], origins)
    recorded = ledger.rows_in([batch.number for batch in ledger.of(dataset, Batch) if batch.relabelled], origins)
    is_relabelled = np.any([_has_another_label(column, yardstick, origins) for column in columns], axis=0)
    is_relabelled &= is_old & ~recorded
    if not is_relabelled.any():
        return
    number = ledger.next_batch_number(dataset)
    ids: list[str] = [origins.collected_ids[row] for row in np.flatnonzero(is_relabelled)]
    ledger.events.append(Batch(dataset=dataset, number=number, rows=ids, relabelled=True))
    exam = _record_exam(number, yardstick, yardstick, history, origins)
    worse = [column.name for column in columns if _is_worse(column, is_relabelled, yardstick, origins)]
    found = judge([exam], history, origins) or []
    _record_alarm([exam], [one for one in found if one.flaw.column in worse], history)


def _examine_changed_batches(history: History, origins: Origins) -> None:
    """Those that are alarmed or not yet learned, and that the collector has since given other labels."""
    ledger = history.ledger
    dataset = origins.rows.manifest.dataset
    alarms = {alarm.number: alarm for alarm in ledger.unsettled_alarms(dataset)}
    alarmed = {number for alarm in alarms.values() for number in alarm.batches}
    held = {exam.number for exam in ledger.exams_since_install(dataset)} - alarmed
    exams = {exam.number: exam for exam in ledger.exams_of_new_rows(dataset) if exam.answers in history.tables}
    for number in sorted(alarms.keys() | held):
        batches = ledger.batches_under(dataset, number)
        if not exams.keys() >= set(batches):
            continue
        judged = [exams[batch] for batch in batches]
        if not any(_has_changed(history.tables[exam.answers or ""], origins) for exam in judged):
            continue
        known = alarms[number].flaws if number in alarms else []
        flaws = [
            one.flaw
            for one in judge(judged, history, origins) or []
            if _could_be_news(one.flaw, judged, history, origins)
        ]
        new_flaws = [flaw for flaw in flaws if not any(is_the_same_flaw(old, flaw, origins) for old in known)]
        if new_flaws:
            ledger.events.append(Alarm(dataset=dataset, batches=batches, flaws=[*new_flaws, *known]))


def _has_changed(answers: StoredAnswers, origins: Origins) -> bool:
    return any(_has_another_label(column, answers, origins).any() for column in columns_answered([answers], origins))


def _could_be_news(flaw: Flaw, exams: list[Exam], history: History, origins: Origins) -> bool:
    """A person who fixes or drops the disputed rows leaves only those that the model agrees with. That is no fault."""
    members = history.ledger.rows_in([exam.number for exam in exams], origins)
    is_untouched = members.sum() >= sum(exam.rows for exam in exams) and not origins.checked(flaw.column)[members].any()
    return flaw.kind != "own_answers" or bool(is_untouched)


def _has_another_label(column: LabelColumn, yardstick: StoredAnswers, origins: Origins) -> Bools:
    """A mask of the rows whose collector's label is none of those that their text had in the model's day."""
    then = origins.in_classes_of(column, yardstick.table[f"label.{column.name}"].to_pylist())
    labels_by_text = defaultdict(set)
    for key, label, given in zip(yardstick.table["key"].to_pylist(), then.matrix, then.given, strict=True):
        if given:
            labels_by_text[key].add(label.tobytes())
    now = origins.collected[column.name]
    labelled = zip(origins.rows.text_hashes, now.matrix, strict=True)
    return now.given & [key in labels_by_text and label.tobytes() not in labels_by_text[key] for key, label in labelled]


def _is_worse(column: LabelColumn, is_relabelled: Bools, yardstick: StoredAnswers, origins: Origins) -> bool:
    now = grade(column, [yardstick], origins.collected[column.name].only(is_relabelled), origins)
    positions = yardstick.positions_of(origins.rows, relabelled_too=True)[now.rows]
    former = origins.in_classes_of(column, yardstick.table[f"label.{column.name}"].take(positions).to_pylist())
    return is_relabelled_for_the_worse(now.graded.disputed, ~former.right(now.graded.answers[:, :-1]))


def _examine_a_batch_of_format_2(number: int, candidate: StoredAnswers, history: History, origins: Origins) -> None:
    """dubclf 0.2 recorded no answers. Those of the folds can show only that many labels are wrong."""
    dataset = origins.rows.manifest.dataset
    keys = {origins.rows.text_hashes[row] for row in np.flatnonzero(history.ledger.rows_in([number], origins))}
    # It has no rows, as these answers are not those of a model that had not seen the batch.
    exam = Exam(
        dataset=dataset,
        number=number,
        answers=history.add_table(candidate),
        yardstick=history.add_table(candidate.without(keys)),
    )
    history.ledger.events.append(exam)
    found = judge([exam], history, origins) or []
    _record_alarm([exam], [one for one in found if one.flaw.kind == "many_wrong"], history)


def _record_exam(
    number: int, answers: StoredAnswers, yardstick: StoredAnswers, history: History, origins: Origins
) -> Exam:
    members = history.ledger.rows_in([number], origins)
    answered: set[int] = set()
    accuracy = {}
    for column in columns_answered([answers], origins):
        graded_rows = grade(column, [answers], origins.collected[column.name].only(members), origins)
        if len(graded_rows.rows):
            answered.update(graded_rows.rows.tolist())
            accuracy[column.name] = round(float(1 - graded_rows.graded.disputed.mean()), 4)
    exam = Exam(
        dataset=origins.rows.manifest.dataset,
        number=number,
        answers=history.add_table(answers),
        yardstick=history.add_table(yardstick),
        rows=len(answered),
        accuracy=accuracy,
    )
    history.ledger.events.append(exam)
    return exam


def _record_alarm(exams: list[Exam], found: list[Found], history: History) -> None:
    """If anything was found."""
    if found:
        numbers = [exam.number for exam in exams]
        history.ledger.events.append(
            Alarm(dataset=exams[0].dataset, batches=numbers, flaws=[one.flaw for one in found])
        )
