"""The account of the data."""

import re

from dubclf.dataset.account import Account, told
from dubclf.report.document import Block, Bullets, Folded, Heading, Line, Span, Table, paragraph, say
from dubclf.support.errors import listing, shorten

CONFLICTS_SHOWN = 50
SETTING = re.compile(r"`((?:data\.|cv\.|multi_label|aliases)[^`]*)`")


def the_data(account: Account) -> list[Block]:
    blocks: list[Block] = [
        Heading("The data"),
        Bullets([*(say("{}", line) for line in told(account)), *map(_warning, account.warnings)]),
        paragraph("The whole account, with every line, is `data/account.json` beside this file."),
    ]
    if account.conflicts:
        cells = []
        for conflict in account.conflicts[:CONFLICTS_SHOWN]:
            labels = (f"{label} (line {listing(lines, 5)})" for label, lines in conflict.lines_by_label.items())
            cells.append([shorten(conflict.text), conflict.column, "; ".join(labels)])
        blocks.append(Folded("Conflicts", [Table(["Text", "Column", "Labels"], cells, worded=(0, 1, 2))]))
    return blocks


def _warning(text: str) -> Line:
    pieces = SETTING.split(text)
    return say("**Warning.** ") + [Span(piece, "code" if index % 2 else "plain") for index, piece in enumerate(pieces)]
