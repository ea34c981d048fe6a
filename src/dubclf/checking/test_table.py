"""The table of test rows, opened for changes. It has the form of the labels file, with one row for each text."""

import json

from dubclf.dataset.cells import list_items
from dubclf.dataset.checked import find_test_file, read_whole, save_table
from dubclf.dataset.matching import verdict_key
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text
from dubclf.reading.table import LIST_SEPARATOR, name_key
from dubclf.support.layout import CHECKED

TEST_FILE = CHECKED / "test.csv"

Cells = dict[str, str]


class TestTable:
    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.rows = _read_rows(settings)
        self.is_changed = False
        self._by_text = {verdict_key(self._text_of(row)): row for row in self.rows}

    def __contains__(self, text: Text) -> bool:
        return verdict_key(text) in self._by_text

    @property
    def texts(self) -> list[Text]:
        return list(map(self._text_of, self.rows))

    def put(self, text: Text, column: str, label: str, group: str) -> None:
        """Give the text this label. If it is no test row yet, it becomes one, in this group."""
        key = verdict_key(text)
        if key not in self._by_text:
            cells = {self.settings.group: group} if self.settings.group else {}
            self._by_text[key] = cells | dict(zip(self.settings.text, text, strict=True))
            self.rows.append(self._by_text[key])
        row = self._by_text[key]
        for name, cell in self._label_cells(column, label).items():
            if row.get(name) != cell:
                row[name] = cell
                self.is_changed = True

    def save(self) -> None:
        """Test rows that were in another format, such as test.xlsx, go to test.csv, and that file is removed."""
        save_table(TEST_FILE, self.settings.text, self.rows, replaces=find_test_file())
        self.is_changed = False

    def _text_of(self, row: Cells) -> Text:
        return tuple(row[name] for name in self.settings.text)

    def _label_cells(self, column: str, label: str) -> Cells:
        """The label as the labels file holds it: in one cell, or under `data.flags` as a 0 or 1 for each class."""
        flag_columns = self.settings.flags.get(column)
        if not flag_columns:
            return {column: label}
        classes = label.split(self.settings.separator(column))
        return {name: "1" if name in classes else "0" for name in flag_columns}


def _read_rows(settings: DataSettings) -> list[Cells]:
    """The recorded test rows, from any format, as CSV cells under the column names that params.yaml uses."""
    path = find_test_file()
    if path is None:
        return []
    names = {name_key(name): name for name in settings.columns}
    return [
        {names.get(name_key(name), name): _as_csv_cell(cell) for name, cell in row.cells.items()}
        for row in read_whole(path, settings.text).rows
    ]


def _as_csv_cell(cell: str) -> str:
    """A cell that JSON or Parquet held as a list becomes a JSON array. Any other stays as it is."""
    if LIST_SEPARATOR in cell:
        return json.dumps(list_items(cell), ensure_ascii=False)
    return cell
