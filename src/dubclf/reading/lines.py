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
from dubclf.support.language import tr

CHUNK_BYTES = 1024**2
MAX_LINE_LETTERS = 16 * MAX_CELL_BYTES
BOM = "\ufeff"
# Three Cyrillic letters in UTF-8. No Russian word in cp1251 looks like this.
UTF8_CYRILLIC = re.compile(rb"(?:\xd0[\x90-\xbf]|\xd1[\x80-\x91]){3}")
# Ends the last line of a file that stops inside a letter. It is half a surrogate pair, which no bytes decode to.
CUT_LETTER = "\udfff"


def decode_lines(path: Path, stream: BinaryIO) -> Iterator[str]:
    """The file's lines, in the encoding that its first chunk shows.

    Every line ends in a line feed, but for the last if its writer has not finished it.
    """
    chunk = stream.read(CHUNK_BYTES)
    encoding = encoding_of(path, chunk)
    decoder = codecs.getincrementaldecoder(encoding)()
    # The start of a line whose end is in a later chunk.
    unfinished = ""
    lines_before = 0
    while chunk:
        # Nearly any bytes decode as cp1251, so UTF-8 further down would raise no error.
        if encoding == "cp1251" and UTF8_CYRILLIC.search(chunk):
            raise _mixed_encodings(path, chunk, lines_before)
        try:
            text = unfinished + decoder.decode(chunk)
        except UnicodeError as error:
            raise _mixed_encodings(path, chunk, lines_before) from error
        _refuse_zero_bytes(path, text, lines_before)
        chunk = stream.read(CHUNK_BYTES)
        # A carriage return at a chunk's end may be half of a line end, so it waits for the next chunk.
        ready = text.rstrip("\r") if chunk else text
        unfinished = text[len(ready) :]
        # Python's csv module writes \r\r\n on Windows unless its file is opened with newline="".
        lines = io.StringIO(ready.replace("\r\r\n", "\n"), newline=None).readlines()
        if lines and not lines[-1].endswith("\n"):
            unfinished = lines.pop() + unfinished
        lines_before += len(lines)
        # Files that were joined have a BOM in the middle too.
        for line in lines:
            yield line.removeprefix(BOM)
        if len(unfinished) > MAX_LINE_LETTERS:
            raise cell_too_large(path, lines_before + 1)
    last_line = unfinished.removeprefix(BOM)
    undecoded_bytes, _ = decoder.getstate()
    if undecoded_bytes:
        last_line += CUT_LETTER
    if last_line:
        yield last_line


def encoding_of(path: Path, start: bytes) -> str:
    """Python's name for the encoding of a file that starts with these bytes: UTF-8, UTF-16 or cp1251."""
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
            raise _mixed_encodings(path, start, 0)
        raise UserError(tr("{} is not text in UTF-8, UTF-16 or cp1251. Save it as CSV in UTF-8.", path))
    return match.encoding


def _refuse_zero_bytes(path: Path, text: str, lines_before: int) -> None:
    if "\0" in text:
        line = lines_before + text.count("\n", 0, text.index("\0")) + 1
        raise UserError(
            tr(
                "{}, line {}: there are zero bytes, so the file is damaged, not text, or UTF-16 without a "
                "BOM. Save it as CSV in UTF-8.",
                path,
                line,
            )
        )


def _mixed_encodings(path: Path, chunk: bytes, lines_before: int) -> UserError:
    """An error that names a line of each encoding.

    Such a file is left when Excel saves it and a collector then appends to it. Read as one, half would be nonsense.
    """
    lines = dict(enumerate(chunk.splitlines(), start=lines_before + 1))
    utf8_lines = [number for number, line in lines.items() if UTF8_CYRILLIC.search(line)]
    if lines_before:
        # A later chunk's first line may start inside a letter.
        del lines[lines_before + 1]
    other_lines = [number for number, line in lines.items() if line.decode("utf-8", "ignore").encode() != line]
    evidence = []
    if utf8_lines:
        evidence.append(tr("line {} is UTF-8", utf8_lines[0]))
    if other_lines:
        evidence.append(tr("line {} is not UTF-8", other_lines[0]))
    return UserError(
        tr(
            '{} mixes encodings or is damaged: {}. Bring all rows to one encoding. In Excel, save as "CSV UTF-8".',
            path,
            tr(" and ").join(evidence) or tr("it cannot be decoded"),
        )
    )
