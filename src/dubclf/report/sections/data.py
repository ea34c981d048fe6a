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
from dubclf.report.results import Results
from dubclf.support.errors import shorten
from dubclf.support.language import tr
from dubclf.support.messages import Message

CONFLICTS_SHOWN = 50


def urgent_warnings(account: Account) -> list[Line]:
    return [warning_line(warning) for warning in account.urgent]


def warning_line(warning: Message) -> Line:
    return say("**Warning.** ") + with_settings(str(warning))


def ask_for_groups(results: Results) -> list[Line]:
    """In the first summary only. Paraphrases that were shuffled into the first snapshot cannot be found otherwise."""
    account = results.account
    if account.rows_without_group < account.rows_used or results.ranking.quick or results.batches.any():
        return []
    template = (
        "No column groups the rows. If the collector writes several texts from one source or prompt, the score may be "
        "too high: have it name the source in a column, and set `data.group` to that."
    )
    return [say(template)]


def the_data(account: Account) -> list[Block]:
    """The section on what became of the file's rows, with the texts whose labels conflict."""
    facts = [say("{}", line) for line in account_in_words(account)]
    blocks: list[Block] = [
        Heading(tr("The data")),
        Bullets(facts),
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
