"""The account of the data."""

from dubclf.dataset.account import Account, Conflict, account_in_words, lines_in_words
from dubclf.report.document import (
    Block,
    Bullets,
    Folded,
    Heading,
    Line,
    TableBlock,
    headers,
    paragraph,
    say,
    with_settings,
)
from dubclf.support.errors import shorten
from dubclf.support.language import tr
from dubclf.support.messages import Message

CONFLICTS_SHOWN = 50


def urgent_warnings(account: Account) -> list[Line]:
    return [_warning(warning) for warning in account.urgent]


def _warning(warning: Message) -> Line:
    return say("**Warning.** ") + with_settings(str(warning))


def the_data(account: Account) -> list[Block]:
    """The section on what became of the file's rows, with its warnings and the texts whose labels conflict."""
    facts = [say("{}", line) for line in account_in_words(account)]
    warnings = [_warning(caution) for caution in account.cautions]
    blocks: list[Block] = [
        Heading(tr("The data")),
        Bullets(facts + warnings),
        paragraph("The whole account, with every line, is `data/account.json` beside this file."),
    ]
    if account.conflicts:
        cells = [_conflict_cells(conflict) for conflict in account.conflicts[:CONFLICTS_SHOWN]]
        table = TableBlock(headers("Text | Column | Labels"), cells, worded=(0, 1, 2))
        blocks.append(Folded(tr("Conflicts"), [table]))
    return blocks


def _conflict_cells(conflict: Conflict) -> list[str]:
    labels = [f"{label} ({lines_in_words(lines)})" for label, lines in conflict.lines_by_label.items()]
    return [shorten(conflict.text), conflict.column, "; ".join(labels)]
