"""Parquet files. Python opens them, since Arrow's own paths assume a UTF-8 locale."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.files import write_bytes
from dubclf.support.language import Phrase, tr


def write_table(path: Path, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    write_bytes(path, buffer.getvalue().to_pybytes())


def read_table(path: Path, remedy: str | Phrase = RUN_AGAIN) -> pa.Table:
    """The table in the file. If that is missing or damaged, the error ends in `remedy`."""
    if not path.is_file():
        raise UserError(tr("There is no {}. {}", path, remedy))
    content = path.read_bytes()
    try:
        # A thread of Arrow's that lets go of Python's bytes just as Python exits aborts the process.
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(tr("{} is damaged. {}", path, remedy)) from error
