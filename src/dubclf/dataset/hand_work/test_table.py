"""The table of test rows, opened for changes. It has the form of the labels file, with one row for each text."""

import json
from pathlib import Path

from dubclf.dataset.cells import FLAGS, list_items
from dubclf.dataset.hand_work.tables import find_test_file, read_whole, save_table
from dubclf.dataset.hand_work.verdicts import AboutText
from dubclf.dataset.identity import TextKey, text_key
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.test_rows import ScoredRows, read_scored_rows
from dubclf.portable.text import Text
from dubclf.reading.table import LIST_SEPARATOR
from dubclf.support.layout import CHECKED

TEST_FILE = CHECKED / "test.csv"

Cells = dict[str, str]


class TestTable:
    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.is_changed = False
        # The file that it was read from, if any.
        self.path = find_test_file()
        self._by_key: dict[TextKey, list[Cells]] = {}
        for row in _read_rows(self.path, settings) if self.path else []:
            self._by_key.setdefault(text_key(self._text_of(row)), []).append(row)

    @property
    def rows(self) -> list[Cells]:
        return [row for rows in self._by_key.values() for row in rows]

    @property
    def texts(self) -> list[Text]:
        return list(map(self._text_of, self.rows))

    def scored(self) -> ScoredRows:
        """The saved rows, read as any file that a model is scored on."""
        return read_scored_rows(self.path, self.settings) if self.path else ScoredRows()

    def alike(self, text: Text) -> list[AboutText]:
        """The test rows that have its `TextKey`."""
        return [AboutText(self._text_of(row)) for row in self._by_key.get(text_key(text), [])]

    def label(self, text: Text, column: str) -> str:
        """The text's label in this column, as one cell. Empty if it has none, or is no test row."""
        row = next(reversed(self._rows_with(text)), {})
        flags = {name: row.get(name, "").casefold() for name in self.settings.flags.get(column, [])}
        if any(flags.values()):
            return (self.settings.separator(column) or "").join(
                name for name in flags if FLAGS.get(flags[name])
            ) or "[]"
        return row.get(column, "")

    def put(self, text: Text, column: str, label: str, group: str = "") -> None:
        """Give the text this label, or with an empty one take its label away. A text with no label is no test row."""
        if label == self.label(text, column):
            return
        same_key = self._by_key.setdefault(text_key(text), [])
        if not self._rows_with(text):
            new_row = {self.settings.group: group} if self.settings.group else {}
            same_key.append(new_row | dict(zip(self.settings.text, text, strict=True)))
        for row in self._rows_with(text):
            row.update(self._label_cells(column, label))
        if not any(self.label(text, name) for name in self.settings.labels):
            same_key[:] = [row for row in same_key if self._text_of(row) != text]
        self.is_changed = True

    def rows_of(self, text: Text) -> list[Cells]:
        """Copies of those with its `TextKey`, with no empty cells, so that they are equal before and after a save."""
        rows = self._by_key.get(text_key(text), [])
        return [{name: cell for name, cell in row.items() if cell or name in self.settings.text} for row in rows]

    def set_rows(self, text: Text, rows: list[Cells]) -> None:
        if rows == self.rows_of(text):
            return
        self._by_key[text_key(text)] = [dict(row) for row in rows]
        self.is_changed = True

    def save(self) -> None:
        """Test rows that were in another format, such as test.xlsx, go to test.csv, and that file is removed."""
        header = self.settings.text if self.rows else self.settings.columns
        save_table(TEST_FILE, header, self.rows, replaces=self.path)
        self.path = TEST_FILE
        self.is_changed = False

    def _rows_with(self, text: Text) -> list[Cells]:
        """A table that a person made may have a text twice."""
        return [row for row in self._by_key.get(text_key(text), []) if self._text_of(row) == text]

    def _text_of(self, row: Cells) -> Text:
        return tuple(row[name] for name in self.settings.text)

    def _label_cells(self, column: str, label: str) -> Cells:
        """The label as the labels file holds it: in one cell, or under `data.flags` as a 0 or 1 for each class."""
        flag_columns = self.settings.flags.get(column)
        if not (flag_columns and label):
            return dict.fromkeys(flag_columns or [column], label)
        reader = ClassReader.for_column(column, self.settings)
        classes = reader.read(label, line=0)
        return {name: "1" if reader.key(name) in classes else "0" for name in flag_columns}


def _read_rows(path: Path, settings: DataSettings) -> list[Cells]:
    """The recorded test rows, from any format, as CSV cells under the column names that params.yaml uses."""
    rows = read_whole(path, settings.text, optional=settings.columns[len(settings.text) :]).rows
    return [{name: _as_csv_cell(cell) for name, cell in row.cells.items()} for row in rows]


def _as_csv_cell(cell: str) -> str:
    """A cell that JSON or Parquet held as a list becomes a JSON array. Any other stays as it is."""
    if LIST_SEPARATOR in cell:
        return json.dumps(list_items(cell), ensure_ascii=False)
    return cell
