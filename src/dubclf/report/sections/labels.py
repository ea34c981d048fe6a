"""Which labels are wrong?"""

import numpy as np
import pandas as pd

from dubclf.analysis.suspects import find_suspects
from dubclf.portable.schema import LabelColumn
from dubclf.report.document import Block, Heading, Table, headers, paragraph
from dubclf.report.results import Results
from dubclf.support.errors import shorten
from dubclf.support.files import write_bytes
from dubclf.support.language import plural, tr
from dubclf.support.layout import Layout
from dubclf.support.spreadsheet import csv_bytes, workbook_bytes

MOST_SUSPECTS = 500
SUSPECTS_SHOWN = 8
TEXT_LENGTH = 100


def suspects(results: Results) -> pd.DataFrame:
    """The disputed labels that nobody has checked, the likeliest error first.

    The index is the prepared row, which repeats if several of its labels are disputed. The columns are those of
    suspect_labels.csv: text, column, given, suggested, confidence and line.
    """
    by_column = [_suspects_in(results, column) for column in results.rows.schema.columns]
    ranked = pd.concat(by_column).sort_values("plausibility", kind="stable")
    return ranked.head(MOST_SUSPECTS).drop(columns="plausibility")


def _suspects_in(results: Results, column: LabelColumn) -> pd.DataFrame:
    oof = results.judge.oof
    truth = results.rows.targets[column.name]
    predicted = oof.predicted[column.name]
    disputed = find_suspects(column, truth, oof.probabilities[column.name], predicted)
    unchecked = ~results.origins.checked(column.name)[disputed.rows]
    rows = disputed.rows[unchecked][:MOST_SUSPECTS]
    fields = {
        "text": [results.text(row) for row in rows],
        "column": column.name,
        "given": [column.as_cell(label) for label in column.decode(truth.matrix[rows])],
        "suggested": [column.as_cell(label) for label in column.decode(predicted[rows])],
        "confidence": oof.confidences[column.name][rows].round(3),
        "line": np.take(results.lines, rows),
        "plausibility": disputed.plausibility[unchecked][:MOST_SUSPECTS],
    }
    return pd.DataFrame(fields, index=rows)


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
        [str(row.line), shorten(row.text, TEXT_LENGTH), row.column, row.given, row.suggested, f"{row.confidence:.2f}"]
        for row in disputed.head(SUSPECTS_SHOWN).itertuples()
    ]
    template = (
        "`suspect_labels.xlsx` lists {}, the likeliest error first. `dubclf review` makes a sheet of them. Work down "
        "from the top until most turn out to be right, and record it with `dubclf correct`."
    )
    return [
        heading,
        paragraph(template, plural(len(disputed), "{:,} disputed label", "{:,} disputed labels")),
        Table(headers("Line | Text | Column | Given | Suggested | Confidence"), cells, worded=(1, 2, 3, 4)),
    ]
