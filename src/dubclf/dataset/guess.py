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
from dubclf.support.language import tr
from dubclf.support.params import as_yaml

SAMPLE_ROWS = 20_000
MOST_CLASSES = 1000
# A column of numbers or of prose is taken for a label only if it has this few values.
FEW_CLASSES = 20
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
RUSSIAN_LETTER = re.compile("[а-яё]", re.IGNORECASE)
NUMBER_OR_TIME = re.compile(r"[-+]?\d+[.,]\d+|\d{1,4}[-./]\d{1,2}[-./]\d{1,4}.*")


class UnclearColumnsError(UserError):
    """`doubt` is the message without its advice on the options of `init`."""

    def __init__(self, doubt: str, options: str = "") -> None:
        super().__init__(f"{doubt} {options}".strip())
        self.doubt = doubt


@dataclass
class Columns:
    """The role of each column, as `data` in params.yaml would give it."""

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
            "group": self.group,
            "multi_label": self.multi_label,
            "flags": self.flags,
        }
        lines = [f"  {key}: {as_yaml(value)}\n" for key, value in keys.items()]
        if self.passed_over:
            lines.append(f"  # Not used, but could be: {listing(map(as_yaml, self.passed_over), limit=20)}\n")
        return "data:\n" + "".join(lines)


class _Column:
    """What a column's name and its filled cells say about its role."""

    def __init__(self, name: str, filled_cells: list[str]) -> None:
        self.name = name
        self.key = name_key(name)
        self.cells = filled_cells
        self.distinct = set(filled_cells)
        self.word_count = sum(len(cell.split()) for cell in self.distinct)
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
        # A group may be a person's full name, which has a few words too.
        least_words = 5 if self.named(GROUP_NAME) else 2.5
        is_wordy = self.word_count >= least_words * len(self.distinct)
        return is_varied and is_wordy and not self.named(LABEL_NAME) and list_items(self.cells[0]) is None

    @property
    def is_russian(self) -> bool:
        russian_cells = [cell for cell in self.distinct if RUSSIAN_LETTER.search(cell)]
        return len(russian_cells) > len(self.distinct) / 2

    @property
    def comes_in_runs(self) -> bool:
        """A collector writes one source's rows together, so a group's value seldom comes back once it has changed."""
        runs = 1 + sum(one != other for one, other in pairwise(self.cells))
        return len(self.distinct) >= 10 and runs <= 1.2 * len(self.distinct)

    @property
    def could_be_label(self) -> bool:
        classes = len(self.distinct)
        if classes < 2 or self.is_measure or self.named(NOTE_NAME):
            return False
        if looks_like_free_text(classes, len(self.cells)) and not self.separator:
            return False
        if self.named(LABEL_NAME):
            # `label_id` is a label, and `label_confidence` is not.
            return self.key.endswith("id") or not self.named(BOOKKEEPING_NAME)
        if self.named(BOOKKEEPING_NAME) or self.named(GROUP_NAME) or self.comes_in_runs:
            return False
        if self.separator:
            return True
        most_classes = FEW_CLASSES if self.is_numeric or self.is_prose else MOST_CLASSES
        return classes <= most_classes

    def spells_out(self, numbers: "_Column") -> bool:
        """Whether it has one name for each number of that column, as `label_text` has for `label`."""
        if self.is_numeric or not numbers.is_numeric:
            return False
        pairs = set(zip(self.cells, numbers.cells, strict=False))
        return len(pairs) == len(self.distinct) == len(numbers.distinct)


def guess_columns(
    table: Table, text: Sequence[str] = (), labels: Sequence[str] = (), group: str | None = None, no_group: bool = False
) -> Columns:
    """The roles that are given, with the others guessed from the first rows: the text, the group, then the labels."""
    text_positions = table.positions(text)
    label_positions = table.positions(labels)
    group_positions = table.positions([group] if group else [])
    columns = _sample_columns(table)
    _check_header(table, columns)
    text_columns = [columns[position] for position in text_positions]
    label_columns = [columns[position] for position in label_positions]
    group_column = columns[group_positions[0]] if group else None
    taken = [*text_columns, *label_columns, group_column]
    free = [column for column in columns if column.name and column.cells and column not in taken]

    text_columns = text_columns or _guess_texts(free, table)
    _check_texts(table, text_columns)
    free = [column for column in free if column not in text_columns]
    # The last free column is needed for the label.
    has_spare_column = len(free) > 1 or bool(label_columns)
    if group_column is None and not no_group and has_spare_column:
        group_column = _guess_group(free)
    candidates = [column for column in free if column is not group_column and column.could_be_label]
    label_columns = label_columns or _guess_labels(candidates)
    if not text_columns or not label_columns:
        doubt = tr("Could not tell which columns of {} are the text and the labels.", table.path)
        raise UnclearColumnsError(doubt, f"It has: {listing(table.header, 40)}. Name them with --text and --label.")

    label_names = [column.name for column in label_columns]
    flags = {}
    # Several guessed columns of 0 and 1 are the classes of one multi-label column, which needs a name of its own.
    flag_names = [column.name for column in label_columns if column.is_flag]
    if len(flag_names) > 1 and not labels:
        joint_name = "flags" if "labels" in table.header else "labels"
        flags[joint_name] = flag_names
        label_names = [*(column.name for column in label_columns if not column.is_flag), joint_name]
    unused = [column for column in free if column not in label_columns]
    return Columns(
        text=[column.name for column in text_columns],
        labels=label_names,
        group=group_column.name if group_column else None,
        multi_label={column.name: column.separator for column in label_columns if column.separator},
        flags=flags,
        passed_over=[column.name for column in unused if column in candidates or column.is_prose],
    )


def _sample_columns(table: Table) -> list[_Column]:
    rows = list(islice(table.rows, SAMPLE_ROWS))
    if not rows:
        raise UserError(tr("{} has a header and no rows.", table.path))
    return [
        _Column(name, [row.cells[position] for row in rows if row.cells[position]])
        for position, name in enumerate(table.header)
    ]


def _check_header(table: Table, columns: list[_Column]) -> None:
    has_a_known_name = any(TEXT_NAME.fullmatch(column.key) or column.named(THE_LABEL) for column in columns)
    if not has_a_known_name and any(column.name in column.distinct for column in columns):
        raise UnclearColumnsError(
            tr(
                "{} seems to have no header: its first line is a row like the others ({}). "
                "Add a header line that names the columns, such as `text` and `label`.",
                table.path,
                listing(table.header),
            )
        )


def _check_texts(table: Table, text_columns: list[_Column]) -> None:
    for column in text_columns:
        if all(cell.startswith('{"') for cell in column.cells):
            raise UnclearColumnsError(
                f"In {table.path}, {column.name!r} holds JSON objects. Give the text a key of its own."
            )


def _guess_texts(free: list[_Column], table: Table) -> list[_Column]:
    """The column of the text, or the two of a pair. Empty only if no column is free."""
    named = [column for column in free if TEXT_NAME.fullmatch(column.key)]
    prose = [column for column in free if column in named or (column.is_prose and not column.named(NOTE_NAME))]
    prose = [column for column in prose if column.is_russian] or prose
    if not prose:
        return sorted(free, key=lambda column: column.word_count)[-1:]
    if len(prose) == 1:
        return prose
    halves = [column for column in prose if column.named(HALF_OF_PAIR)]
    if len(halves) == 2:
        return halves
    # Such as `context` and `text`.
    halves_and_named = [column for column in prose if column in halves or column in named]
    if halves and len(halves_and_named) == 2:
        return halves_and_named
    for column in prose:
        if column.key in ("text", "текст"):
            return [column]
    doubt = tr("{} has several columns of text: {}.", table.path, listing(column.name for column in prose))
    raise UnclearColumnsError(doubt, "Which is the text? Name it with --text, or give --text twice for a pair.")


def _guess_group(free: list[_Column]) -> _Column | None:
    """Of the columns that are named as groups are, or failing that come in runs, the one with the fewest values."""
    repeating = [column for column in free if 5 <= len(column.distinct) < len(column.cells)]
    possible = [
        column for column in repeating if not (column.named(LABEL_NAME) or column.is_measure or column.is_prose)
    ]
    likely = [column for column in possible if column.named(GROUP_NAME)]
    likely = likely or [column for column in possible if column.comes_in_runs]
    return min(likely, key=lambda column: len(column.distinct), default=None)


def _guess_labels(candidates: list[_Column]) -> list[_Column]:
    named = [column for column in candidates if column.named(THE_LABEL)]
    not_sources = [column for column in candidates if not column.named(SOURCE_NAME)]
    chosen = named or not_sources or candidates
    # The names of classes are more use than their numbers.
    return [column for column in chosen if not any(other.spells_out(column) for other in chosen)]
