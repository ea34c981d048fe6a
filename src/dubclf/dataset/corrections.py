"""Verdicts on labels. They name a row by its text and never by its line, so they outlast any snapshot."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dubclf.dataset.checked import CORRECTIONS, save_table, whole_rows
from dubclf.dataset.labels import Cell, ClassReader
from dubclf.dataset.rows import TEXT_FIELDS
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text, class_key, text_key
from dubclf.reading.table import name_key
from dubclf.support.errors import UserError, listing, shorten

COLUMNS = ["text", "column", "verdict", "label"]
VERDICTS = {"fix": "исправить", "keep": "оставить", "drop": "удалить"}
VERDICT_OF = {word: verdict for verdict, russian in VERDICTS.items() for word in (verdict, russian)}


@dataclass(frozen=True)
class Correction:
    text: Text
    # Empty for the whole row, whose labels `label` may then hold as a JSON object.
    column: str
    verdict: str
    label: str
    place: str = field(default="", compare=False)
    # The row as it was read, with any other columns.
    cells: dict[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def key(self) -> str:
        return text_key(self.text)

    def refused(self, cause: str) -> UserError:
        return UserError(f"{self.place} ({shorten(' || '.join(self.text), 40)!r}): {cause}")

    def label_in(self, reader: ClassReader) -> Cell:
        """Its label as class keys, all of which the labels file must have."""
        found = reader.read(self.label, 0)
        if unknown := [spelling for key, spelling in found.items() if key and not reader.spellings.get(key)]:
            classes = listing(sorted(map(reader.name, filter(reader.spellings.get, reader.spellings))), 30)
            joining = f" Join several with {reader.separator}" if reader.separator else ""
            raise self.refused(
                f"{reader.column!r} has no class {listing(map(repr, unknown))}. It has: {classes}.{joining}"
            )
        return tuple(sorted(found))

    def columns_in(self, cells: tuple[Cell, ...], readers: list[ClassReader]) -> list[int]:
        """The columns that it applies to, in a row with its text and these labels."""
        chosen = [at for at, reader in enumerate(readers) if self.column in ("", reader.column)]
        if self.verdict == "fix" or not self.label:
            return chosen

        def has(at: int, label: str) -> bool:
            return cells[at] == tuple(sorted(readers[at].read(label, 0)))

        with suppress(ValueError):
            if not self.column and isinstance(named := json.loads(self.label), dict):
                known = [at for at in chosen if readers[at].column in named]
                return chosen if known and all(has(at, str(named[readers[at].column])) for at in known) else []
        matching = [at for at in chosen if has(at, self.label)]
        return chosen if matching and self.verdict == "drop" else matching

    def replaces(self, earlier: "Correction") -> bool:
        """Of an earlier one on the same text and column."""
        same_label = class_key(self.label) == class_key(earlier.label)
        if self.verdict == "fix":
            return True
        # To keep or drop the label that a fix gave is no reason to undo the fix.
        return not same_label if earlier.verdict == "fix" else same_label or not (self.label and earlier.label)


def read_verdicts(path: Path, settings: DataSettings) -> list[Correction]:
    """The rows of a table that have a verdict or a label."""
    found, names = [], {name_key(name): name for name in settings.labels}
    for line, cells in whole_rows(path, COLUMNS):
        if not (cells["verdict"] or cells["label"]):
            continue
        text: Text = (cells["text"],)
        if len(settings.text) == 2:
            second = next(
                (cells[name] for name in (TEXT_FIELDS[1], "text_2", "text2", settings.text[1]) if name in cells), None
            )
            text = cells["text"].partition(" || ")[::2] if second is None else (cells["text"], second)
        verdict = VERDICT_OF.get(cells["verdict"].casefold(), cells["verdict"])
        column = names.get(name_key(cells["column"]), cells["column"])
        if not column and verdict != "drop" and len(names) == 1:
            column = settings.labels[0]
        found.append(Correction(text, column, verdict, cells["label"], f"{path}, row {line}", cells))
    return found


def check_verdict(correction: Correction) -> None:
    if correction.verdict not in VERDICTS:
        found = repr(correction.verdict) if correction.verdict else "a label and no verdict"
        raise correction.refused(
            f"the verdict should be one of {listing(VERDICTS)} ({listing(VERDICTS.values())}); found {found}."
        )
    if not any(correction.text):
        raise correction.refused("the text is empty.")
    if correction.verdict == "fix" and not (correction.label and correction.column):
        raise correction.refused(
            f"a `fix` needs {'the right class under `label`' if correction.column else 'its column'}."
        )


def read_corrections(settings: DataSettings) -> list[Correction]:
    corrections = read_verdicts(CORRECTIONS, settings) if CORRECTIONS.exists() else []
    for correction in corrections:
        check_verdict(correction)
    return corrections


def merged(recorded: list[Correction], new: list[Correction]) -> list[Correction]:
    """A later verdict on a label takes the place of an earlier one."""
    by_cell: dict[tuple[str, str], list[Correction]] = {}
    for correction in recorded:
        by_cell.setdefault((correction.key, correction.column), []).append(correction)
    for correction in new:
        earlier = by_cell.setdefault((correction.key, correction.column), [])
        if correction not in earlier:
            earlier[:] = [*(old for old in earlier if not correction.replaces(old)), correction]
    return [correction for same in by_cell.values() for correction in same]


def save_corrections(corrections: list[Correction], settings: DataSettings) -> None:
    texts = TEXT_FIELDS[: len(settings.text)]
    rows = [
        found.cells
        | dict(zip([*texts, *COLUMNS[1:]], [*found.text, found.column, found.verdict, found.label], strict=True))
        for found in corrections
    ]
    # Rows with no verdict yet are someone's notes.
    waiting = [row for _, row in whole_rows(CORRECTIONS, COLUMNS) if not row["verdict"]] if CORRECTIONS.exists() else []
    save_table(CORRECTIONS, [*texts, *COLUMNS[1:]], rows + waiting)
