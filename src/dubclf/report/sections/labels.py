"""Which labels are wrong?"""

import numpy as np
import pandas as pd

from dubclf.analysis.suspects import find_suspects
from dubclf.report.document import Block, Heading, Table, headers, paragraph
from dubclf.report.results import Results
from dubclf.support.errors import shorten
from dubclf.support.files import write_bytes
from dubclf.support.language import plural, tr
from dubclf.support.layout import Layout
from dubclf.support.spreadsheet import csv_bytes, workbook_bytes

MOST_SUSPECTS = 500
SUSPECTS_SHOWN = 8


def suspects(results: Results) -> pd.DataFrame:
    """With the columns of suspect_labels.csv, and indexed by row."""
    oof, frames = results.judge.oof, []
    for column in results.rows.schema.columns:
        truth, predicted = results.rows.targets[column.name], oof.predicted[column.name]
        found = find_suspects(column, truth, oof.probabilities[column.name], predicted)
        unchecked = ~results.checked(column.name)[found.rows]
        rows, support = found.rows[unchecked][:MOST_SUSPECTS], found.support[unchecked][:MOST_SUSPECTS]
        given, suggested = (list(map(column.as_cell, column.decode(of[rows]))) for of in (truth.matrix, predicted))
        words = {"text": list(map(results.text, rows)), "column": column.name, "given": given, "suggested": suggested}
        numbers = {"confidence": oof.confidences[column.name][rows].round(3), "line": np.take(results.lines, rows)}
        frames.append(pd.DataFrame({**words, **numbers, "support": support}, index=rows))
    return pd.concat(frames).sort_values("support", kind="stable").head(MOST_SUSPECTS).drop(columns="support")


def write_suspects(found: pd.DataFrame, layout: Layout) -> None:
    table = [list(found.columns), *found.itertuples(index=False)]
    path, content = layout.reports / "suspect_labels.csv", csv_bytes(table)
    # A workbook's bytes differ every time, and it may be open, so it is written only when its content has changed.
    if not (path.is_file() and path.read_bytes() == content and path.with_suffix(".xlsx").is_file()):
        write_bytes(path.with_suffix(".xlsx"), workbook_bytes(table))
        write_bytes(path, content)


def which_labels_are_wrong(results: Results, found: pd.DataFrame) -> list[Block]:
    heading = Heading(tr("Which labels are wrong?"))
    if found.empty:
        return [heading, paragraph("The model agrees with every label that has not been checked.")]
    cells = [
        [str(row.line), shorten(row.text, 100), row.column, row.given, row.suggested, f"{row.confidence:.2f}"]
        for row in found.head(SUSPECTS_SHOWN).itertuples()
    ]
    template = (
        "`suspect_labels.xlsx` lists {}, the likeliest error first. `dubclf review` makes a sheet of them. Work down "
        "from the top until most turn out to be right, and record it with `dubclf correct`."
    )
    table = Table(headers("Line | Text | Column | Given | Suggested | Confidence"), cells, worded=(1, 2, 3, 4))
    return [heading, paragraph(template, plural(len(found), "{:,} disputed label", "{:,} disputed labels")), table]
