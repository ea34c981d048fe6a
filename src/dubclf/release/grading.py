"""Judging recorded answers by today's labels, in today's classes. Raising an alarm and ending one both use this."""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.exam import Graded, can_be_judged, examine
from dubclf.analysis.oof import as_matrix
from dubclf.dataset.origins import Origins
from dubclf.portable.schema import Bools, Ints, LabelColumn, Target
from dubclf.release.events import Exam, Flaw
from dubclf.release.history import History
from dubclf.release.predictions import StoredAnswers

# The name of `Graded`'s last class, as the labels file has it.
NONE_OF_THESE = "[]"


@dataclass(frozen=True)
class GradedRows:
    """Some of the prepared rows, and in the same order their recorded answers beside their labels."""

    rows: Ints
    graded: Graded


@dataclass(frozen=True)
class Found:
    """A flaw, in standard errors how sure it is, and the rows that show it and that nobody has checked."""

    flaw: Flaw
    strength: float
    # The most telling first.
    rows: Ints
    # The recorded answer for each of them, as a cell of the labels file.
    answers: list[str]


@dataclass(frozen=True)
class ExamResult:
    number: int
    # So many rows were answered, and in each label column this share of them rightly.
    rows: int
    accuracy: dict[str, float]
    can_be_judged: bool


def judge(exams: list[Exam], history: History, origins: Origins, leeway: float = 0.0) -> list[Found] | None:
    """All that is wrong with these batches taken together, the best account first. None if their answers are lost.

    The yardstick is the first exam's. A label that a person has fixed counts as it is now, and one that they have kept
    is left out.
    """
    names = [exams[0].yardstick, *(exam.answers for exam in exams)]
    if any(name not in history.tables for name in names):
        return None
    yardstick, *answers = (history.tables[name or ""] for name in names)
    members = history.ledger.rows_in([exam.number for exam in exams], origins)
    by_column = []
    for column in columns_answered([yardstick, *answers], origins):
        truth = origins.rows.targets[column.name]
        is_kept = origins.checked(column.name) & truth.right(origins.collected[column.name].matrix)
        graded_rows = grade(column, answers, truth.only(members & ~is_kept), origins)
        found = _find(column, graded_rows, _against_own_labels(column, yardstick, origins), origins, leeway)
        if found:
            by_column.append(found)
    by_column.sort(key=lambda found: -found[0].strength)
    return [one for found in by_column for one in found]


def exam_result(exam: Exam, history: History, origins: Origins) -> ExamResult:
    """By today's labels, unless its answers are lost. Rewordings of rows that the model had learned do not count."""
    if exam.answers not in history.tables or exam.yardstick not in history.tables:
        return ExamResult(exam.number, exam.rows, exam.accuracy, can_be_judged=True)
    answers, yardstick = history.tables[exam.answers or ""], history.tables[exam.yardstick or ""]
    members = history.ledger.rows_in([exam.number], origins)
    rows: set[int] = set()
    accuracy = {}
    is_telling = False
    for column in columns_answered([answers, yardstick], origins):
        graded_rows = grade(column, [answers], origins.rows.targets[column.name].only(members), origins)
        graded = graded_rows.graded
        is_telling = is_telling or can_be_judged(graded, _against_own_labels(column, yardstick, origins))
        if not graded.rewordings.all():
            rows.update(graded_rows.rows[~graded.rewordings].tolist())
            accuracy[column.name] = round(float(1 - graded.disputed[~graded.rewordings].mean()), 4)
    return ExamResult(exam.number, len(rows), accuracy, is_telling)


def grade(column: LabelColumn, answers: list[StoredAnswers], truth: Target, origins: Origins) -> GradedRows:
    """The rows that `truth` gives a label and these tables answer. A text counts once in each table.

    A row is left out if its label has a class that the model lacked, or its answer has one that is gone.
    """
    rows = []
    parts = []
    for predictions in answers:
        positions = predictions.positions_of(origins.rows, relabelled_too=True)
        is_new_class = origins.new_classes(column, predictions.classes.get(column.name))
        answered = np.flatnonzero((positions >= 0) & truth.given & ~truth.matrix[:, is_new_class].any(axis=1))
        _, first_with_its_text = np.unique([origins.rows.text_hashes[row] for row in answered], return_index=True)
        answered = answered[first_with_its_text]
        graded, is_usable = _graded(column, predictions, positions[answered], truth[answered], origins)
        rows.append(answered[is_usable])
        parts.append(graded[is_usable])
    return GradedRows(np.concatenate(rows), Graded.joined(parts))


def columns_answered(tables: list[StoredAnswers], origins: Origins) -> list[LabelColumn]:
    """Those of today's label columns that all these tables have."""
    columns = origins.rows.schema.columns
    return [column for column in columns if all(table.answers_column(column.name) for table in tables)]


def _find(
    column: LabelColumn, graded_rows: GradedRows, yardstick: Graded, origins: Origins, leeway: float
) -> list[Found]:
    names = [*column.classes, NONE_OF_THESE]
    is_unchecked = ~origins.checked(column.name)[graded_rows.rows]
    found = []
    for finding in examine(graded_rows.graded, yardstick, leeway):
        showing = np.flatnonzero(finding.rows & is_unchecked)
        if not len(showing):
            continue
        # A disputed label is the more telling the surer the model was, and one that repeats it the less sure.
        confidences = graded_rows.graded.confidences[showing]
        showing = showing[np.argsort(confidences if finding.kind == "own_answers" else -confidences, kind="stable")]
        flaw = Flaw(
            column=column.name,
            kind=finding.kind,
            pair=(names[finding.pair[0]], names[finding.pair[1]]) if finding.pair else None,
            label=None if finding.label is None else names[finding.label],
            rows=int(finding.rows.sum()),
            judged=len(graded_rows.rows),
            expected=round(float(finding.expected), 1),
        )
        answers = list(map(column.as_cell, column.decode(graded_rows.graded.answers[showing, :-1])))
        found.append(Found(flaw, finding.strength, graded_rows.rows[showing], answers))
    return found


def _against_own_labels(column: LabelColumn, predictions: StoredAnswers, origins: Origins) -> Graded:
    """A model's out-of-fold answers beside the collector's labels of its day, which no later review can move."""
    labels = origins.in_classes_of(column, predictions.table[f"label.{column.name}"].to_pylist())
    graded, is_usable = _graded(column, predictions, np.arange(len(labels.given)), labels, origins)
    return graded[is_usable]


def _graded(
    column: LabelColumn, predictions: StoredAnswers, positions: Ints, labels: Target, origins: Origins
) -> tuple[Graded, Bools]:
    """These rows of the table beside their labels, and a mask of those that have only today's classes."""
    name = column.name
    table = predictions.table.take(positions)
    answers = origins.in_classes_of(column, table[f"pred.{name}"].to_pylist())
    probabilities = np.zeros(answers.matrix.shape)
    if f"prob.{name}" in table.column_names:
        stored = as_matrix(predictions.table[f"prob.{name}"])[positions]
        probabilities = (stored @ origins.renaming(column, predictions.classes[name])).clip(max=1)
    confidences = table[f"confidence.{name}"].to_numpy()
    rewordings = table["rewording"].to_numpy() if "rewording" in table.column_names else None
    graded = Graded.of(
        labels.matrix, answers.matrix, probabilities, confidences, table["group"].to_pylist(), rewordings
    )
    return graded, labels.given & answers.given
