"""data/checked, the tables that a person has checked. No change to one is made without a backup."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from dubclf.reading.files import open_table
from dubclf.reading.table import CUT_SHORT
from dubclf.support.errors import UserError, listing
from dubclf.support.files import digest, write_bytes, write_text
from dubclf.support.layout import CHECKED
from dubclf.support.spreadsheet import as_typed, csv_bytes

CORRECTIONS = CHECKED / "corrections.csv"
BACKUPS = CHECKED / "backups"
# `dvc exp apply` would put back old tables if git tracked them.
GITIGNORE = "*\n!.gitignore\n"


def provide_folder(project: Path = Path()) -> None:
    if not (project / CHECKED / ".gitignore").exists():
        write_text(project / CHECKED / ".gitignore", GITIGNORE)


def find_test_file() -> Path | None:
    found = sorted(CHECKED.glob("test.*"))
    if len(found) > 1:
        raise UserError(f"There should be one table of test rows, and there are several: {listing(found)}. Keep one.")
    return next(iter(found), None)


def whole_rows(path: Path, wanted: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row by its columns' names. A person's work may lose no row, so a broken one is refused."""
    with open_table(path, wanted) as table:
        names = list(table.header)
        for name, position in zip(wanted, table.positions(wanted), strict=True):
            names[position] = name
        for line, cells in table.rows:
            yield line, dict(zip(names, map(as_typed, cells), strict=True))
    for fault in (fault for fault in table.faults if fault.is_broken or fault.reason == CUT_SHORT):
        raise UserError(f"{path}, {fault.place}: {fault.reason}. Mend that row and run again.")


def save_table(path: Path, header: list[str], rows: list[dict[str, str]], replaces: Path | None = None) -> None:
    """Columns that a person has added are kept."""
    header = list(dict.fromkeys([*header, *(name for row in rows for name in row)]))
    content, old = csv_bytes([header, *([row.get(name, "") for name in header] for row in rows)]), replaces or path
    provide_folder()
    for source, saved in [*([(old, old.read_bytes())] if old.exists() else []), (path, content)]:
        name = f"{digest(saved.hex())[:8]}{source.suffix}"
        if not any(BACKUPS.glob(f"{source.stem}-*-{name}")):
            write_bytes(BACKUPS / f"{source.stem}-{datetime.now():%Y%m%d-%H%M%S}-{name}", saved)
    write_bytes(path, content)
    if old != path:
        old.unlink()
