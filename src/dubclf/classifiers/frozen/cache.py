"""The features that have been computed, kept in SQLite.

Each chunk is committed as it comes, so a kill costs only the last one. SQLite notices damage to its own structure but
not to the values in it, so every row has a checksum. Whatever is damaged is computed again.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from dubclf.support.console import note, warn
from dubclf.support.errors import UserError
from dubclf.support.files import digest
from dubclf.support.language import tr

LIMIT_BYTES = 2 * 1024**3
CREATE_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key TEXT UNIQUE, truncated, seconds, device, vector BLOB, checksum)"
FORGET_OLDEST = """DELETE FROM vectors WHERE rowid IN (SELECT id FROM (
    SELECT rowid AS id, sum(length(vector)) OVER (ORDER BY rowid DESC) AS newer FROM vectors) WHERE newer > ?)"""


@dataclass(frozen=True)
class EncodedText:
    """A text's features, with what they took: the report's speeds and counts must not depend on the cache."""

    truncated: bool
    seconds: float
    device: str
    # float32 values.
    vector: bytes


# Given some texts, it yields them encoded, a chunk at a time.
Encode = Callable[[list[str]], Iterator[dict[str, EncodedText]]]


def through_cache(path: Path, source: str, texts: list[str], encode: Encode) -> dict[str, EncodedText]:
    """Each text encoded: from the cache if it is there and sound, and otherwise by `encode`, which fills the cache.

    `source` is a digest of all that a vector depends on besides its text.
    """
    path.parent.mkdir(exist_ok=True)
    keys = {text: digest(source, text) for text in texts}
    try:
        return _read_and_fill(path, keys, encode)
    # Python cannot decode SQLite's own error message when that quotes damaged bytes.
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if _is_out_of_reach(error):
            raise UserError(tr("The cache {} cannot be used: {}. It is safe to delete.", path, error)) from error
    warn(tr("The cache {} is damaged, so features are computed again.", path))
    path.unlink(missing_ok=True)
    return _read_and_fill(path, keys, encode)


def _is_out_of_reach(error: Exception) -> bool:
    """Whether the file is locked, read-only, on a full disk or the like. A new one would fare no better."""
    # The generic code means that our own statements do not fit the file, whose schema must then be damaged.
    return isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR


def _read_and_fill(path: Path, keys: dict[str, str], encode: Encode) -> dict[str, EncodedText]:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        # Text that is no longer UTF-8 is left for the checksum to refuse.
        database.text_factory = lambda raw: raw.decode("utf-8", errors="replace")
        _drop_unchecked_table(database, path)
        database.execute(CREATE_TABLE)
        encoded = _read_sound_rows(database, path, keys)
        missing = [text for text in keys if text not in encoded]
        if not missing:
            return encoded
        for chunk in encode(missing):
            _write_rows(database, {keys[text]: encoded_text for text, encoded_text in chunk.items()})
            encoded |= chunk
        if path.stat().st_size > LIMIT_BYTES:
            with database:
                database.execute(FORGET_OLDEST, [LIMIT_BYTES])
    return encoded


def _drop_unchecked_table(database: sqlite3.Connection, path: Path) -> None:
    """dubclf 0.2 kept its vectors with no checksums, so nothing can tell whether they are sound."""
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'features'").fetchall():
        note(tr("The cache {} is from an earlier release and has no checksums, so features are computed again.", path))
        database.execute("DROP TABLE IF EXISTS features")


def _read_sound_rows(database: sqlite3.Connection, path: Path, keys: dict[str, str]) -> dict[str, EncodedText]:
    """By text, those of the keys' rows that exist and match their checksums."""
    query = "SELECT truncated, seconds, device, vector, checksum FROM vectors WHERE key = ?"
    sound = {}
    damaged_count = 0
    database.execute("BEGIN")  # or each query would take the file's lock anew
    for text, key in keys.items():
        row = database.execute(query, [key]).fetchone()
        if row is None:
            continue
        truncated, seconds, device, vector, checksum = row
        encoded = EncodedText(bool(truncated), seconds, device, vector)
        if isinstance(vector, bytes) and _checksum(key, encoded) == checksum:
            sound[text] = encoded
        else:
            damaged_count += 1
    database.commit()
    if damaged_count:
        warn(
            tr(
                "The cache {} is damaged for {:,} of the texts, so their features are computed again.",
                path,
                damaged_count,
            )
        )
    return sound


def _write_rows(database: sqlite3.Connection, by_key: dict[str, EncodedText]) -> None:
    rows = [
        (key, encoded.truncated, encoded.seconds, encoded.device, encoded.vector, _checksum(key, encoded))
        for key, encoded in by_key.items()
    ]
    with database:
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?, ?, ?)", rows)


def _checksum(key: str, encoded: EncodedText) -> int:
    """CRC-32 of a whole row. With the key in it, a damaged index cannot pass off another text's vector."""
    fields = ascii((key, encoded.truncated, encoded.seconds, encoded.device))
    return zlib.crc32(fields.encode("ascii") + encoded.vector)
