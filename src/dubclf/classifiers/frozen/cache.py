"""Features that have been computed, in SQLite, where a kill costs only the last chunk."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from dubclf.support.console import warn
from dubclf.support.errors import UserError
from dubclf.support.files import digest

LIMIT_BYTES = 2 * 1024**3
TABLE = "CREATE TABLE IF NOT EXISTS features (key TEXT UNIQUE, truncated, seconds, device, vector BLOB)"
FORGET_OLDEST = """DELETE FROM features WHERE rowid IN (SELECT id FROM (
    SELECT rowid AS id, sum(length(vector)) OVER (ORDER BY rowid DESC) AS newer FROM features) WHERE newer > ?)"""


class Computed(NamedTuple):
    """What a text took is kept too, so that the report's speeds and counts do not depend on the cache."""

    truncated: bool
    seconds: float
    device: str
    vector: bytes


Compute = Callable[[list[str]], Iterator[dict[str, Computed]]]


def through_cache(path: Path, source: str, texts: list[str], compute: Compute) -> dict[str, Computed]:
    """`source` stands for the checkpoint and the settings. `compute` yields the missing texts, a chunk at a time."""
    path.parent.mkdir(exist_ok=True)
    try:
        return _look_up(path, source, texts, compute)
    except sqlite3.OperationalError as error:
        raise UserError(f"The cache {path} cannot be used: {error}. It is safe to delete.") from error
    except sqlite3.DatabaseError:
        warn(f"The cache {path} is damaged, so features are computed again.")
        path.unlink()
        return _look_up(path, source, texts, compute)


def _look_up(path: Path, source: str, texts: list[str], compute: Compute) -> dict[str, Computed]:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute(TABLE)
        query = "SELECT truncated, seconds, device, vector FROM features WHERE key = ?"
        database.execute("BEGIN")  # or each query would take the file's lock anew
        found = {text: Computed(*row) for text in texts for row in database.execute(query, [digest(source, text)])}
        database.commit()
        if missing := [text for text in texts if text not in found]:
            for chunk in compute(missing):
                rows = [(digest(source, text), *computed) for text, computed in chunk.items()]
                with database:
                    database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?, ?)", rows)
                found |= chunk
            if path.stat().st_size > LIMIT_BYTES:
                with database:
                    database.execute(FORGET_OLDEST, [LIMIT_BYTES])
    return found
