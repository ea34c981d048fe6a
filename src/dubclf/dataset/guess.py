"""Guessing which column is which, for `init` and for the message about a missing column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise

from dubclf.dataset.cells import FLAGS, likely_separator, list_items
from dubclf.dataset.labels import looks_like_free_text
from dubclf.reading.table import Table, name_key
from dubclf.support.errors import UserError, listing
from dubclf.support.params import as_yaml

SAMPLE_ROWS = 20_000
MOST_CLASSES = 1000
MOST_NUMBERED_CLASSES = 20
TEXT_NAME = re.compile(r"text|message|sentence|utterance|phrase|текст|сообщение|фраза|реплика")
HALF_OF_PAIR = re.compile(
    r"_?[12]$|_[ab]$|premise|hypothesis|question|answer|query|passage|context|response|reply|вопрос|ответ"
)
# A column with one of these names is the label, whatever else there is.
THE_LABEL = re.compile(r"(^|_)(labels?|class(es)?|target|метк[аи]|класс)(_|\d*$)")
LABEL_NAME = re.compile(
    THE_LABEL.pattern + r"|categor|intent|topic|(^|_)tag|sentiment|emotion|категор|тема|интент|тональн|эмоци"
)
GROUP_NAME = re.compile(
    r"group|dialog|conversation|session|thread|chat|user|author|client|customer|ticket|(^|_)(doc|video|call|file)"
    r"|групп|диалог|сесси|чат|пользовател|автор|клиент|звонок"
)
BOOKKEEPING_NAME = re.compile(
    r"(^|_)(id|uuid|idx|index|time|timestamp|ts|date|created|updated|model|confidence|score|version|annotator|split"
    r"|operator|agent|manager|оператор|менеджер"
    r"|start|end|begin|offset|span|count|votes|likes|len|length|num|n|дата|время|номер|число|длина)($|_)|^unnamed"
)
NOTE_NAME = re.compile(r"note|comment|reason|explanation|rationale|примечани|комментари|пояснени|обоснован")
SOURCE_NAME = re.compile(r"(^|_)(source|origin|lang|language|locale|platform|dataset|источник|язык)($|_)")
NUMBER_OR_TIME = re.compile(r"[-+]?\d+[.,]\d+|\d{1,4}[-./]\d{1,2}[-./]\d{1,4}.*")


class UnclearColumnsError(UserError):
    def __init__(self, doubt: str, options: str = "") -> None:
        super().__init__(f"{doubt} {options}".strip())
        self.doubt = doubt


@dataclass
class Columns:
    text: list[str]
    labels: list[str]
    group: str | None
    multi_label: dict[str, str]
    flags: dict[str, list[str]] = field(default_factory=dict)
    # Columns that could have been texts or labels too.
    passed_over: list[str] = field(default_factory=list)

    def data_block(self, path: str) -> str:
        """The `data:` section of params.yaml."""
        keys: dict[str, object] = {
            "path": path,
            "text": self.text[0] if len(self.text) == 1 else self.text,
            "labels": self.labels,
        }
        keys |= {"group": self.group, "multi_label": self.multi_label, "flags": self.flags}
        lines = [f"  {key}: {as_yaml(value)}\n" for key, value in keys.items()]
        if self.passed_over:
            lines.append(f"  # Not used, but could be: {listing(map(as_yaml, self.passed_over), limit=20)}\n")
        return "data:\n" + "".join(lines)


class _Column:
    """`cells` are the filled ones."""

    def __init__(self, name: str, cells: list[str]) -> None:
        self.name, self.key, self.cells, self.distinct = name, name_key(name), cells, set(cells)
        self.words = sum(len(cell.split()) for cell in self.distinct)
        self.is_measure = all(map(NUMBER_OR_TIME.fullmatch, self.distinct))
        self.is_numeric = all(cell.lstrip("-").isdigit() for cell in self.distinct)
        self.is_flag = all(cell.casefold() in FLAGS for cell in self.distinct)

    def named(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.key))

    @cached_property
    def separator(self) -> str | None:
        return likely_separator(self.cells)

    @property
    def is_prose(self) -> bool:
        is_varied = len(self.distinct) > min(len(self.cells) / 5, MOST_CLASSES)
        is_wordy = self.words >= (5 if self.named(GROUP_NAME) else 2.5) * len(self.distinct)
        return is_varied and is_wordy and not self.named(LABEL_NAME) and list_items(self.cells[0]) is None

    @property
    def is_russian(self) -> bool:
        return sum(bool(re.search("[а-яё]", cell, re.IGNORECASE)) for cell in self.distinct) > len(self.distinct) / 2

    @property
    def comes_in_runs(self) -> bool:
        """A collector writes one source's rows together, so a group's value seldom comes back once it has changed."""
        runs = 1 + sum(one != other for one, other in pairwise(self.cells))
        return len(self.distinct) >= 10 and runs <= 1.2 * len(self.distinct)

    @property
    def could_be_label(self) -> bool:
        classes = len(self.distinct)
        if classes < 2 or self.is_measure or (looks_like_free_text(classes, len(self.cells)) and not self.separator):
            return False
        if self.named(LABEL_NAME):
            return not self.named(NOTE_NAME) and not (self.named(BOOKKEEPING_NAME) and not self.key.endswith("id"))
        if any(map(self.named, (BOOKKEEPING_NAME, GROUP_NAME, NOTE_NAME))) or self.comes_in_runs:
            return False
        most = MOST_NUMBERED_CLASSES if self.is_numeric else MOST_CLASSES
        return bool(self.separator) or (classes <= most and not (self.is_prose and classes > MOST_NUMBERED_CLASSES))


def guess_columns(
    table: Table, text: Sequence[str] = (), labels: Sequence[str] = (), group: str | None = None, no_group: bool = False
) -> Columns:
    """Fill in the roles that are not given."""
    positions = [table.positions(names) for names in (text, labels, [group] if group else [])]
    rows = list(islice(table.rows, SAMPLE_ROWS))
    if not rows:
        raise UserError(f"{table.path} has a header and no rows.")
    columns = [_Column(name, [row.cells[at] for row in rows if row.cells[at]]) for at, name in enumerate(table.header)]
    _check_header(table, columns)
    texts, chosen, groups = ([columns[at] for at in found] for found in positions)
    free = [column for column in columns if column.name and column.cells and column not in (*texts, *chosen, *groups)]
    texts = texts or _guess_texts(free, table)
    if nested := [column.name for column in texts if all(cell.startswith('{"') for cell in column.cells)]:
        raise UnclearColumnsError(f"In {table.path}, {nested[0]!r} holds JSON objects. Give the text a key of its own.")
    free = [column for column in free if column not in texts]
    if not groups and not no_group and (len(free) > 1 or chosen):
        groups = _guess_group(free)
    candidates = [column for column in free if column not in groups and column.could_be_label]
    guessed, chosen = not chosen, chosen or _guess_labels(candidates)
    if not texts or not chosen:
        doubt = f"Could not tell which columns of {table.path} are the text and the labels."
        raise UnclearColumnsError(doubt, f"It has: {listing(table.header, 40)}. Name them with --text and --label.")
    flags = [column.name for column in chosen if column.is_flag and guessed]
    joined = {"flags" if "labels" in table.header else "labels": flags} if len(flags) > 1 else {}
    return Columns(
        text=[column.name for column in texts],
        labels=[*(column.name for column in chosen if not (joined and column.is_flag)), *joined],
        group=groups[0].name if groups else None,
        multi_label={column.name: column.separator for column in chosen if column.separator},
        flags=joined,
        passed_over=[
            column.name for column in free if column not in chosen and (column in candidates or column.is_prose)
        ],
    )


def _check_header(table: Table, columns: list[_Column]) -> None:
    has_a_name = any(TEXT_NAME.fullmatch(column.key) or column.named(THE_LABEL) for column in columns)
    if not has_a_name and any(column.name in column.distinct for column in columns):
        raise UnclearColumnsError(
            f"{table.path} seems to have no header: its first line is a row like the others ({listing(table.header)}). "
            "Add a header line that names the columns, such as `text` and `label`."
        )


def _guess_texts(free: list[_Column], table: Table) -> list[_Column]:
    named = [column for column in free if TEXT_NAME.fullmatch(column.key)]
    prose = [column for column in free if column in named or (column.is_prose and not column.named(NOTE_NAME))]
    prose = [column for column in prose if column.is_russian] or prose
    if len(prose) < 2:
        return prose or sorted(free, key=lambda column: column.words)[-1:]
    halves = [column for column in prose if column.named(HALF_OF_PAIR)]
    pair = halves if len(halves) == 2 else [column for column in prose if column in halves or column in named]
    if len(pair) == 2 and halves:
        return pair
    if plain := [column for column in prose if column.key in ("text", "текст")]:
        return plain[:1]
    doubt = f"{table.path} has several columns of text: {listing(column.name for column in prose)}."
    raise UnclearColumnsError(doubt, "Which is the text? Name it with --text, or give --text twice for a pair.")


def _guess_group(free: list[_Column]) -> list[_Column]:
    repeating = [column for column in free if 5 <= len(column.distinct) < len(column.cells)]
    fit = [column for column in repeating if not (column.named(LABEL_NAME) or column.is_measure or column.is_prose)]
    found = [column for column in fit if column.named(GROUP_NAME)] or [column for column in fit if column.comes_in_runs]
    return sorted(found, key=lambda column: len(column.distinct))[:1]


def _guess_labels(candidates: list[_Column]) -> list[_Column]:
    chosen = [column for column in candidates if column.named(THE_LABEL)]
    chosen = chosen or [column for column in candidates if not column.named(SOURCE_NAME)] or candidates

    def spells_out(words: _Column, numbers: _Column) -> bool:
        both = set(zip(words.cells, numbers.cells, strict=False))
        return numbers.is_numeric and not words.is_numeric and len(both) == len(words.distinct) == len(numbers.distinct)

    # Of `label` and `label_text`, the names are more use than their numbers.
    return [column for column in chosen if not any(spells_out(other, column) for other in chosen)]
