"""The account of the data."""

from dubclf.dataset.account import Account, told
from dubclf.report.document import (
    Block,
    Bullets,
    Folded,
    Heading,
    Table,
    headers,
    paragraph,
    say,
    with_settings,
)
from dubclf.support.errors import listing, shorten
from dubclf.support.language import tr

CONFLICTS_SHOWN = 50


def the_data(account: Account) -> list[Block]:
    blocks: list[Block] = [
        Heading(tr("The data")),
        Bullets(
            [
                *(say("{}", line) for line in told(account)),
                *(say("**Warning.** ") + with_settings(str(caution)) for caution in account.cautions),
            ]
        ),
        paragraph("The whole account, with every line, is `data/account.json` beside this file."),
    ]
    if account.conflicts:
        cells = []
        for conflict in account.conflicts[:CONFLICTS_SHOWN]:
            labels = (tr("{} (line {})", label, listing(lines, 5)) for label, lines in conflict.lines_by_label.items())
            cells.append([shorten(conflict.text), conflict.column, "; ".join(labels)])
        blocks.append(Folded(tr("Conflicts"), [Table(headers("Text | Column | Labels"), cells, worded=(0, 1, 2))]))
    return blocks
