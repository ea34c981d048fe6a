"""The tables in data/checked as files: reading one whole, writing one, and their backups."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from dubclf.reading.files import open_table
from dubclf.support.checksums import file_digest
from dubclf.support.errors import UserError, listing
from dubclf.support.files import digest, write_bytes, write_text
from dubclf.support.language import tr
from dubclf.support.layout import CHECKED
from dubclf.support.messages import Message
from dubclf.support.spreadsheet import as_typed, csv_bytes

CORRECTIONS = CHECKED / "corrections.csv"
BACKUPS = CHECKED / "backups"
# `dvc exp apply` would put back old tables if git tracked them.
GITIGNORE = "*\n!.gitignore\n"


@dataclass(frozen=True)
class NamedRow:
    """A row with its cells by column name."""

    # Its file and row, for messages.
    source: str
    cells: dict[str, str]


class WholeTable(NamedTuple):
    rows: list[NamedRow]
    warnings: list[Message]


def provide_folder(project: Path = Path()) -> None:
    """Make the project's data/checked, with a .gitignore that keeps its tables out of git."""
    gitignore = project / CHECKED / ".gitignore"
    if not gitignore.exists():
        write_text(gitignore, GITIGNORE)


def find_test_file() -> Path | None:
    """The table of test rows, in whatever format, or None. Several are refused."""
    paths = sorted(CHECKED.glob("test.*"))
    if len(paths) > 1:
        raise UserError(
            tr("There should be one table of test rows, and there are several: {}. Keep one.", listing(paths))
        )
    return paths[0] if paths else None


def read_whole(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> WholeTable:
    """Every row of a person's table, on all its worksheets. Their work may lose no row, so a broken one is refused.

    The `required` and `optional` columns are named as given here, however the file spells them.
    """
    with open_table(path, required, every_sheet=True) as table:
        known = [*required, *filter(table.has, optional)]
        names = list(table.header)
        for name, position in zip(known, table.positions(known), strict=True):
            names[position] = name
        rows = [
            NamedRow(tr("{}, row {}", table.source, row.line), dict(zip(names, map(as_typed, row.cells), strict=True)))
            for row in table.rows
        ]
    for fault in table.faults:
        if fault.loses_a_row:
            remedy = tr("Mend that row and run again.")
            if path.parent == CHECKED:
                remedy += tr(" If Excel has saved it so, take the last good copy from {}.", BACKUPS)
            raise UserError(f"{path}, {fault.place}: {fault.reason}. {remedy}")
    return WholeTable(rows, table.warnings)


def save_table(path: Path, header: list[str], rows: list[dict[str, str]], replaces: Path | None = None) -> None:
    """Write the rows as CSV. Columns that a person has added follow those of `header`.

    If the table was in another file until now, `replaces` names it, and it is moved to the backups.
    """
    columns = list(dict.fromkeys([*header, *(name for row in rows for name in row)]))
    body = [[row.get(name, "") for name in columns] for row in rows]
    provide_folder()
    write_bytes(path, csv_bytes([columns, *body]))
    if replaces and replaces != path:
        _back_up(replaces)
        replaces.unlink()


def checked_files() -> list[Path]:
    """The tables and their notes, without backups, drafts and Excel's lock files."""
    return [path for path in sorted(CHECKED.glob("*")) if path.is_file() and not path.name.startswith((".", "~"))]


def hand_work_digest() -> str:
    return digest([(path.name, file_digest(path)) for path in checked_files()])


def back_up_tables() -> None:
    for table in (CORRECTIONS, find_test_file()):
        if table and table.exists():
            _back_up(table)


def _back_up(path: Path) -> None:
    """Keep a dated copy, unless one with this content is there already."""
    content = path.read_bytes()
    ending = f"{digest(content.hex())[:8]}{path.suffix}"
    if not any(BACKUPS.glob(f"{path.stem}-*-{ending}")):
        write_bytes(BACKUPS / f"{path.stem}-{datetime.now():%Y%m%d-%H%M%S}-{ending}", content)
