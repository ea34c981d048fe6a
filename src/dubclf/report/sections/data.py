"""The account of the data."""

import re

from dubclf.dataset.account_record import Account, ColumnAccount
from dubclf.report.document import Block, Bullets, Folded, Heading, Line, Span, Table, paragraph, say
from dubclf.support.errors import count, listing, shorten

CONFLICTS_SHOWN = 50
LINES_SHOWN = 20
SETTING = re.compile(r"`((?:data\.|cv\.|multi_label)[^`]*)`")


def the_data(account: Account) -> list[Block]:
    blocks: list[Block] = [
        Heading("The data"),
        paragraph(
            "{}: {} read, {:,} used. They fall into {} of {:,} to {:,} rows (median {:g}), and folds of {} rows. "
            "{} a twin in another fold, which takes at most {:,} out of a fold's training. "
            "The whole account, with every line, is `data/account.json` beside this file.",
            account.path,
            count(account.rows_read, "row"),
            account.rows_used,
            count(account.groups, "group"),
            account.smallest_group,
            account.largest_group,
            account.median_group,
            listing(account.fold_rows, 10),
            count(account.twin_rows, "row has", "rows have"),
            max(account.twins_left_out),
        ),
    ]
    if account.set_aside:
        cells = [
            [aside.reason, f"{len(aside.lines):,}", listing(aside.lines, LINES_SHOWN)] for aside in account.set_aside
        ]
        blocks.append(Table(["Set aside", "Rows", "Lines"], cells, worded=(0, 2)))
    blocks.append(Bullets([*map(_column, account.columns), *map(_warning, account.warnings)]))
    if account.conflicts:
        cells = [
            [
                shorten(conflict.text),
                conflict.column,
                "; ".join(f"{label} (line {listing(lines, 5)})" for label, lines in conflict.lines_by_label.items()),
            ]
            for conflict in account.conflicts[:CONFLICTS_SHOWN]
        ]
        title = (
            f"{count(len(account.conflicts), 'conflict')}: one text with several labels (keeping {account.on_conflict})"
        )
        blocks.append(Folded(title, [Table(["Text", "Column", "Labels"], cells, worded=(0, 1, 2))]))
    return blocks


def _column(column: ColumnAccount) -> Line:
    sizes = column.class_rows.values()
    line = say(
        "**{}**: {:,} classes of {:,} to {:,} rows, and {}.",
        column.name,
        len(sizes),
        min(sizes),
        max(sizes),
        count(column.empty_cells, "empty cell"),
    )
    if column.merged:
        line += say(
            " Merged: {}.",
            listing((f"{' / '.join(others)} → {name}" for name, others in column.merged.items()), LINES_SHOWN),
        )
    if column.set_aside:
        line += say(" Set aside as rare: {}.", listing(column.set_aside, LINES_SHOWN))
    if column.too_rare_to_score:
        line += say(" Too rare to score well: {}.", listing(column.too_rare_to_score, LINES_SHOWN))
    return line


def _warning(text: str) -> Line:
    pieces = SETTING.split(text)
    return say("**Warning.** ") + [Span(piece, "code" if index % 2 else "plain") for index, piece in enumerate(pieces)]
