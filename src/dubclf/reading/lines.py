"""A text file's bytes as lines, a chunk at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes

from dubclf.reading.table import MAX_CELL_BYTES, cell_too_large
from dubclf.support.errors import UserError

CHUNK_BYTES = 1024**2
MAX_LINE_LETTERS = 16 * MAX_CELL_BYTES
# Three Cyrillic letters in UTF-8. No Russian word in cp1251 looks like this.
UTF8_CYRILLIC = re.compile(rb"(?:\xd0[\x90-\xbf]|\xd1[\x80-\x91]){3}")
# Ends the last line of a file that stops inside a letter. It is half a surrogate pair, which no bytes decode to.
CUT_LETTER = "\udfff"


def decode_lines(path: Path, stream: BinaryIO) -> Iterator[str]:
    """Every line ends in a line feed, but for the last if its writer has not finished it."""
    chunk = stream.read(CHUNK_BYTES)
    encoding = encoding_of(path, chunk)
    decoder = codecs.getincrementaldecoder(encoding)()
    pending, lines_before = "", 0
    while chunk:
        if encoding == "cp1251" and UTF8_CYRILLIC.search(chunk):
            raise _mixed(path, chunk, lines_before)
        try:
            text = pending + decoder.decode(chunk)
        except UnicodeError as error:
            raise _mixed(path, chunk, lines_before) from error
        if "\0" in text:
            line = lines_before + text.count("\n", 0, text.index("\0")) + 1
            raise UserError(
                f"{path}, line {line}: there are zero bytes, so the file is damaged, not text, or UTF-16 without "
                "a BOM. Save it as CSV in UTF-8."
            )
        chunk = stream.read(CHUNK_BYTES)
        # A carriage return at a chunk's end may be half of a line end.
        whole = text.rstrip("\r") if chunk else text
        # Python's csv module writes \r\r\n on Windows unless its file is opened with newline="".
        lines = io.StringIO(whole.replace("\r\r\n", "\n"), newline=None).readlines()
        pending = (lines.pop() if lines and not lines[-1].endswith("\n") else "") + text[len(whole) :]
        lines_before += len(lines)
        yield from (line.removeprefix("\ufeff") for line in lines)
        if len(pending) > MAX_LINE_LETTERS:
            raise cell_too_large(path, lines_before + 1)
    if last := pending.removeprefix("\ufeff") + (CUT_LETTER if decoder.getstate()[0] else ""):
        yield last


def encoding_of(path: Path, start: bytes) -> str:
    # The bytes may end inside a letter, so the last few letters are kept from the guess.
    end = len(start) - len(start) % 2
    while end and start[end - 1] > 0x7F:
        end -= 2
    # Any text is allowed to look messy: emoji, code and typing slips are what users' texts are made of.
    match = from_bytes(
        start[:end] or start, cp_isolation=["utf_8", "utf_16", "cp1251"], threshold=100, preemptive_behaviour=False
    ).best()
    if match is None:
        if UTF8_CYRILLIC.search(start):
            raise _mixed(path, start, 0)
        raise UserError(f"{path} is not text in UTF-8, UTF-16 or cp1251. Save it as CSV in UTF-8.")
    return match.encoding


def _mixed(path: Path, chunk: bytes, lines_before: int) -> UserError:
    # What is left when Excel saves a file and a collector then appends to it. Read as one, half would be nonsense.
    lines = list(enumerate(chunk.splitlines(), start=lines_before + 1))
    utf8 = next((f"line {number} is UTF-8" for number, line in lines if UTF8_CYRILLIC.search(line)), "")
    # A later chunk's first line may start inside a letter.
    others = (number for number, line in lines[bool(lines_before) :] if line.decode("utf-8", "ignore").encode() != line)
    other = next((f"line {number} is not UTF-8" for number in others), "")
    return UserError(
        f"{path} mixes encodings or is damaged: {' and '.join(filter(None, [utf8, other])) or 'it cannot be decoded'}. "
        'Bring all rows to one encoding. In Excel, save as "CSV UTF-8".'
    )
