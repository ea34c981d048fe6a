"""Guessing which column is which, for `init` and for the message about a missing column."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from dubclf.dataset.labels import likely_separator, looks_like_free_text
from dubclf.reading.table import Table, name_key
from dubclf.support.errors import UserError, listing

SAMPLE_ROWS = 20_000
TEXT_NAMES = {"text", "message", "sentence", "utterance", "phrase", "текст", "сообщение", "фраза", "реплика"}
LABEL_NAME = re.compile(r"label|class|categor|intent|topic|target|tag|метк|класс|категор|тема|интент")
GROUP_NAME = re.compile(
    r"group|dialog|conversation|session|thread|chat|user|author|client|customer|ticket|(^|_)(doc|video|call|file)"
    r"|групп|диалог|сесси|чат|пользовател|автор|клиент|звонок"
)
BOOKKEEPING_NAME = re.compile(
    r"(^|_)(id|uuid|time|timestamp|ts|date|created|updated|model|confidence|score|version|annotator|comment|split"
    r"|дата|время|номер|комментарий)($|_)"
)
NUMBER_OR_TIME = re.compile(r"[-+]?\d+[.,]\d+|\d{1,4}[-./]\d{1,2}[-./]\d{1,4}.*")
PLAIN_IN_YAML = re.compile(r"(?!(true|false|null)$)[^\W\d][\w./-]*", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    text: list[str]
    labels: list[str]
    group: str | None
    multi_label: dict[str, str]

    def data_block(self, path: str) -> str:
        """The `data:` section of params.yaml."""
        text = _scalar(self.text[0]) if len(self.text) == 1 else _sequence(self.text)
        separators = ", ".join(f"{_scalar(name)}: {_scalar(sign)}" for name, sign in self.multi_label.items())
        return (
            f"data:\n  path: {_scalar(path)}\n  text: {text}\n  labels: {_sequence(self.labels)}\n"
            f"  group: {_scalar(self.group) if self.group else 'null'}\n  multi_label: {{{separators}}}\n"
        )


def guess_columns(
    table: Table, text: Sequence[str] = (), labels: Sequence[str] = (), group: str | None = None, no_group: bool = False
) -> Columns:
    """Fill in the roles that are not given."""
    text, labels, groups = (
        [table.header[position] for position in table.positions(names)]
        for names in (text, labels, [group] if group else [])
    )
    rows = list(islice(table.rows, SAMPLE_ROWS))
    if not rows:
        raise UserError(f"{table.path} has a header and no rows.")
    values = {name: [row.cells[at] for row in rows if row.cells[at]] for at, name in enumerate(table.header) if name}
    free = [name for name in values if values[name] and name not in (*text, *labels, *groups)]
    if not text:
        text = sorted(free, key=lambda name: (name_key(name) in TEXT_NAMES, _wordiness(values[name])))[-1:]
    free = [name for name in free if name not in text]
    if not groups and not no_group:
        groups = _guess_group({name: values[name] for name in free}, labels_given=bool(labels))
    if not labels:
        labels = [name for name in free if name not in groups and _could_be_label(name, values[name])]
    if not text or not labels:
        raise UserError(
            f"Could not tell which columns of {table.path} are the text and the labels. "
            f"Its columns are: {listing(table.header, limit=40)}. Name them with --text and --label."
        )
    separators = {name: sign for name in labels if (sign := likely_separator(values[name]))}
    return Columns(text, labels, groups[0] if groups else None, separators)


def _wordiness(values: list[str]) -> int:
    return sum(len(value.split()) for value in set(values))


def _guess_group(values: dict[str, list[str]], labels_given: bool) -> list[str]:
    repeating = [
        name
        for name, cells in values.items()
        if 5 <= len(set(cells)) < len(cells)
        and not LABEL_NAME.search(name_key(name))
        and not all(NUMBER_OR_TIME.fullmatch(cell) for cell in cells)
    ]
    if len(values) < 2 and not labels_given:
        return []
    named = [name for name in repeating if GROUP_NAME.search(name_key(name))]
    # A collector writes one source's rows together, so a group's value seldom comes back once it has changed.
    in_runs = [name for name in repeating if len(set(values[name])) >= 10 and _runs(values[name]) <= 1.2]
    return sorted(named or in_runs, key=lambda name: len(set(values[name])))[:1]


def _runs(cells: list[str]) -> float:
    return sum(1 for at, cell in enumerate(cells) if at == 0 or cell != cells[at - 1]) / len(set(cells))


def _could_be_label(name: str, cells: list[str]) -> bool:
    distinct = len(set(cells))
    if distinct < 2 or (looks_like_free_text(distinct, len(cells)) and not likely_separator(cells)):
        return False
    key = name_key(name)
    if BOOKKEEPING_NAME.search(key) or GROUP_NAME.search(key):
        return bool(LABEL_NAME.search(key)) and not all(NUMBER_OR_TIME.fullmatch(cell) for cell in cells)
    in_runs = distinct >= 10 and _runs(cells) <= 1.2 and not LABEL_NAME.search(key)
    return not in_runs and not all(NUMBER_OR_TIME.fullmatch(cell) for cell in cells)


def _scalar(value: str) -> str:
    return value if PLAIN_IN_YAML.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _sequence(values: list[str]) -> str:
    return f"[{', '.join(map(_scalar, values))}]"
