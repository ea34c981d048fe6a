"""Which labels are wrong?"""

import numpy as np
import pandas as pd

from dubclf.analysis.suspects import find_suspects
from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn
from dubclf.release.alarms import StandingAlarm, standing_alarms
from dubclf.release.grading import columns_answered, grade
from dubclf.release.predictions import StoredAnswers
from dubclf.report.answered import AnsweredRows
from dubclf.report.document import Block, Heading, TableBlock, headers, paragraph
from dubclf.report.results import Results
from dubclf.support.errors import UserError, shorten
from dubclf.support.files import write_bytes
from dubclf.support.language import plural, tr
from dubclf.support.layout import Layout
from dubclf.support.spreadsheet import csv_bytes, workbook_bytes

MOST_SUSPECTS = 500
SUSPECTS_SHOWN = 8
TEXT_LENGTH = 100


def suspects(answered: AnsweredRows) -> pd.DataFrame:
    """The disputed labels that nobody has checked, the likeliest error first.

    The index is the prepared row, which repeats if several of its labels are disputed. The columns are those of
    suspect_labels.csv: text, column, given, suggested, confidence and line.
    """
    by_column = [_suspects_in(answered, column) for column in answered.rows.schema.columns]
    return _least_plausible_first(by_column).head(MOST_SUSPECTS)


def _suspects_in(answered: AnsweredRows, column: LabelColumn) -> pd.DataFrame:
    oof = answered.oof
    truth = answered.rows.targets[column.name]
    predicted = oof.predicted[column.name]
    disputed = find_suspects(column, truth, oof.probabilities[column.name], predicted)
    unchecked = ~answered.origins.checked(column.name)[disputed.rows]
    rows = disputed.rows[unchecked][:MOST_SUSPECTS]
    table = _labels_table(answered, column, rows, predicted[rows], oof.confidences[column.name][rows])
    return table.assign(plausibility=disputed.plausibility[unchecked][:MOST_SUSPECTS])


def labels_of_batch(number: int, answered: AnsweredRows) -> pd.DataFrame:
    """All the labels of a batch, as `labels_of_rows` gives them.

    The answers are the exam's where it has them, since the folds have learned the batch's mistakes.
    """
    history = answered.history
    dataset = answered.rows.manifest.dataset
    numbers = history.ledger.batches_under(dataset, number)
    members = history.ledger.rows_in(numbers, answered.origins)
    if not members.any():
        raise UserError(tr("No row of batch {} is in training any more.", number))
    names = [exam.answers for exam in history.ledger.exams(dataset).values() if exam.number in numbers]
    recorded = [history.tables[name] for name in names if name in history.tables]
    labels = labels_of_rows(members, answered.rows.schema.columns, answered, recorded)
    alarms = [alarm for alarm in standing_alarms(history, answered.origins) if alarm.number == number]
    return _with_the_alarms_first(labels, alarms[0]) if alarms else labels


def _with_the_alarms_first(labels: pd.DataFrame, alarm: StandingAlarm) -> pd.DataFrame:
    """The labels that show what is wrong, and then the others of their columns."""
    shows_it = np.zeros(len(labels), dtype=bool)
    for found in alarm.found:
        shows_it |= (labels["column"] == found.flaw.column).to_numpy() & labels.index.isin(found.rows)
    is_in_its_column = labels["column"].isin([found.flaw.column for found in alarm.found]).to_numpy()
    return labels.iloc[np.lexsort((~is_in_its_column, ~shows_it))]


def labels_of_rows(
    members: Bools, columns: list[LabelColumn], answered: AnsweredRows, recorded: list[StoredAnswers] | None = None
) -> pd.DataFrame:
    """These rows' labels, in the form of `suspects`: the surest disputes first, and then the least sure rest.

    The answers are the `recorded` ones where there are any, and otherwise those of the folds.
    """
    by_column = []
    for column in columns:
        truth = answered.rows.targets[column.name].only(members)
        answers = answered.oof.predicted[column.name].copy()
        confidences = answered.oof.confidences[column.name].copy()
        if recorded and column in columns_answered(recorded, answered.origins):
            graded_rows = grade(column, recorded, truth, answered.origins)
            answers[graded_rows.rows] = graded_rows.graded.answers[:, :-1]
            confidences[graded_rows.rows] = graded_rows.graded.confidences
        rows = np.flatnonzero(truth.given)
        plausibility = np.where(truth.right(answers), confidences, -confidences)
        table = _labels_table(answered, column, rows, answers[rows], confidences[rows])
        by_column.append(table.assign(plausibility=plausibility[rows]))
    return _least_plausible_first(by_column)


def _labels_table(
    answered: AnsweredRows, column: LabelColumn, rows: Ints, answers: Bools, confidences: Floats
) -> pd.DataFrame:
    fields = {
        "text": [answered.text(row) for row in rows],
        "column": column.name,
        "given": [column.as_cell(label) for label in column.decode(answered.rows.targets[column.name].matrix[rows])],
        "suggested": [column.as_cell(label) for label in column.decode(answers)],
        "confidence": confidences.round(3),
        "line": np.take(answered.origins.lines, rows),
    }
    return pd.DataFrame(fields, index=rows)


def _least_plausible_first(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).sort_values("plausibility", kind="stable").drop(columns="plausibility")


def write_suspects(disputed: pd.DataFrame, layout: Layout) -> None:
    """Write the table from `suspects` as suspect_labels.csv and suspect_labels.xlsx."""
    table = [list(disputed.columns), *disputed.itertuples(index=False)]
    csv_path = layout.reports / "suspect_labels.csv"
    workbook_path = csv_path.with_suffix(".xlsx")
    content = csv_bytes(table)
    # A workbook's bytes differ every time, and it may be open, so it is written only when its content has changed.
    if workbook_path.is_file() and csv_path.is_file() and csv_path.read_bytes() == content:
        return
    write_bytes(workbook_path, workbook_bytes(table))
    write_bytes(csv_path, content)


def which_labels_are_wrong(results: Results, disputed: pd.DataFrame) -> list[Block]:
    """The section that shows the head of the table from `suspects`."""
    heading = Heading(tr("Which labels are wrong?"))
    if disputed.empty:
        return [heading, paragraph("The model agrees with every label that has not been checked.")]
    cells = [
        [
            str(row.line or ""),
            shorten(row.text, TEXT_LENGTH),
            row.column,
            row.given,
            row.suggested,
            f"{row.confidence:.2f}",
        ]
        for row in disputed.head(SUSPECTS_SHOWN).itertuples()
    ]
    template = (
        "`suspect_labels.xlsx` lists {}, the likeliest error first. Check them with `dubclf review --web`, or in "
        "a sheet with `dubclf review`, until most turn out to be right."
    )
    return [
        heading,
        paragraph(template, plural(len(disputed), "{:,} disputed label", "{:,} disputed labels")),
        TableBlock(headers("Line | Text | Column | Given | Suggested | Confidence"), cells, worded=(1, 2, 3, 4)),
    ]
