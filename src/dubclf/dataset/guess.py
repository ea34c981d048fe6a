"""Guessing which column is which, for `init` and for the message about a missing column."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import combinations

from dubclf.dataset.column_profile import (
    GROUP_NAME,
    HALF_OF_PAIR,
    LABEL_NAME,
    NOTE_NAME,
    SOURCE_NAME,
    THE_LABEL,
    ColumnProfile,
    sample_columns,
)
from dubclf.dataset.identity import TextKey, text_key
from dubclf.dataset.leaks import gives_away
from dubclf.reading.nested import are_items_of_one_list
from dubclf.reading.table import Table, name_key
from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr
from dubclf.support.messages import message
from dubclf.support.params import as_yaml

# A guess that gives this share of the rows a twin in another group is a wrong one.
TOO_MANY_TWINS = 1 / 3
# Beside a column that could be the label, one with a smaller share of its cells is not.
LEAST_FILLED = 0.1
# Of the conflicts, what a second text column must end.
CONFLICTS_ENDED = 0.9


class UnclearColumnsError(UserError):
    """`doubt` is the message without its advice on the options of `init`."""

    def __init__(self, doubt: str, options: str = "", naming_helps: bool = True) -> None:
        super().__init__(f"{doubt} {options}".strip())
        self.doubt = doubt
        self.naming_helps = naming_helps and bool(options)


@dataclass
class Columns:
    """The role of each column, as `data` in params.yaml would give it."""

    text: list[str]
    labels: list[str]
    group: str | None
    multi_label: dict[str, str]
    flags: dict[str, list[str]] = field(default_factory=dict)
    where: dict[str, list[str]] = field(default_factory=dict)
    # All the others.
    passed_over: list[str] = field(default_factory=list)
    # The label columns that the file lacks, and the user is to fill.
    new_labels: list[str] = field(default_factory=list)

    def data_block(self, path: str) -> str:
        """The `data:` section of params.yaml."""
        keys: dict[str, object] = {
            "path": path,
            "text": self.text[0] if len(self.text) == 1 else self.text,
            "labels": self.labels,
            "group": self.group,
            **(
                {"where": {name: of[0] if len(of) == 1 else of for name, of in self.where.items()}}
                if self.where
                else {}
            ),
            "rewordings": True,
            "multi_label": self.multi_label,
            "flags": self.flags,
        }
        lines = [f"  {key}: {as_yaml(value)}\n" for key, value in keys.items()]
        if self.new_labels:
            lines.append("  descriptions:\n")
            lines += [f"    {as_yaml(name)}:\n      # a class: what it means\n" for name in self.new_labels]
        if self.passed_over:
            names = "Not used: " + ", ".join(map(as_yaml, self.passed_over))
            lines += [
                f"  # {line}\n" for line in textwrap.wrap(names, 110, break_long_words=False, break_on_hyphens=False)
            ]
        return "data:\n" + "".join(lines)


def guess_columns(
    table: Table, text: Sequence[str] = (), labels: Sequence[str] = (), group: str | None = None, no_group: bool = False
) -> Columns:
    """The roles that are given, with the others guessed from the first rows: the text, the group, then the labels."""
    text_positions = table.positions(text)
    # With the text named, a label that is like no column of the file is a new one. Otherwise it is likely mistyped.
    new_labels = [name for name in labels if text and not (table.has(name) or _is_like_a_column(name, table))]
    label_positions = table.positions([name for name in labels if name not in new_labels])
    group_positions = table.positions([group] if group else [])
    columns = sample_columns(table)
    _check_table(table, columns, needs_labels=not new_labels)
    text_columns = [columns[position] for position in text_positions]
    label_columns = [columns[position] for position in label_positions]
    group_column = columns[group_positions[0]] if group else None
    taken = [*text_columns, *label_columns, group_column]
    # A nested value is judged by its parts.
    wholes = {name.partition(".")[0] for name in table.nested}
    columns = [column for column in columns if column.name and column.name not in wholes]
    free = [column for column in columns if column.cells and column not in taken]

    text_columns = text_columns or _guess_texts(free, table)
    _check_texts(table, text_columns)
    free = [column for column in free if column not in text_columns]
    # The last free column is needed for the label.
    has_spare_column = len(free) > 1 or bool(labels)
    if text_columns and group_column is None and not no_group and has_spare_column:
        group_column = _guess_group(free, text_columns)
    candidates = [column for column in free if column is not group_column and column.could_be_label]
    statuses = [column for column in free if column.good_statuses and (labels or candidates != [column])]
    candidates = [column for column in candidates if column not in statuses] or _flags_of_one_value(free)
    label_columns = label_columns if labels else _one_for_each_question(_guess_labels(candidates), table)
    if not text_columns or not (label_columns or new_labels):
        doubt = tr("Could not tell which columns of {} are the text and the labels.", table.path)
        raise UnclearColumnsError(
            doubt, tr("It has: {}. Name them with --text and --label.", listing(table.header, 40))
        )

    label_names = [column.name for column in label_columns]
    flags = {}
    # Several guessed columns of 0 and 1 are the classes of one multi-label column, which needs a name of its own.
    flag_names = [column.name for column in label_columns if column.is_flag]
    if len(flag_names) > 1 and not labels:
        joint_name, class_columns = _joined(flag_names, table)
        flags[joint_name] = class_columns
        label_names = [*(column.name for column in label_columns if not column.is_flag), joint_name]
    used = [*text_columns, *label_columns, group_column, *statuses]
    return Columns(
        text=[column.name for column in text_columns],
        labels=[*label_names, *new_labels],
        group=group_column.name if group_column else None,
        multi_label={column.name: column.separator for column in label_columns if column.separator},
        flags=flags,
        where={column.name: column.good_statuses for column in statuses},
        passed_over=[column.name for column in columns if column not in used],
        new_labels=new_labels,
    )


def _is_like_a_column(name: str, table: Table) -> bool:
    return bool(get_close_matches(name_key(name), list(map(name_key, table.header)), cutoff=0.8))


def column_that_ends_conflicts(table: Table, text: str, label: str, unused: Container[str]) -> str | None:
    """An unused column which, as the second half of a pair, would tell apart rows with one text and two labels."""
    texts_at, labels_at = table.positions([text, label])
    columns = sample_columns(table)
    keys = [text_key((cell,)) for cell in columns[texts_at].by_row]

    def conflicts(second_halves: list[str]) -> int:
        labelled = {row for row in zip(keys, second_halves, columns[labels_at].by_row, strict=True) if row[-1]}
        return sum(labels > 1 for labels in Counter(row[:-1] for row in labelled).values())

    allowed = (1 - CONFLICTS_ENDED) * conflicts([""] * len(keys))
    possible = [
        column
        for column in columns
        if column.name in unused and column.could_be_text and not gives_away(column.by_row, columns[labels_at].by_row)
    ]
    return next((column.name for column in possible if conflicts(column.by_row) < allowed), None)


def _joined(flag_names: list[str], table: Table) -> tuple[str, list[str]]:
    """A name for the multi-label column that these flags make, and the names that are to be its classes."""
    parents = {name.rpartition(".")[0] for name in flag_names}
    last_parts = [name.rpartition(".")[2] for name in flag_names]
    is_one_object = table.nested.issuperset(flag_names) and len(parents) == 1
    if is_one_object and all(map(table.has, last_parts)) and table.positions(last_parts) == table.positions(flag_names):
        return parents.pop(), last_parts
    return "flags" if "labels" in table.header else "labels", flag_names


def _check_table(table: Table, columns: list[ColumnProfile], needs_labels: bool) -> None:
    if len(columns) == 1 and needs_labels:
        raise UnclearColumnsError(
            tr(
                "{} is no table of texts and labels: it has only one column. It needs a header such as `text,label`, "
                "and under it a line for each text with its label.",
                table.path,
            ),
            tr("To label its texts yourself, name their column with --text and a new one with --label."),
            naming_helps=False,
        )
    if not columns[0].by_row:
        raise UserError(tr("{} has a header and no rows.", table.path))
    has_a_known_name = any(column.is_named_text or column.named(THE_LABEL) for column in columns)
    if not has_a_known_name and any(column.name in column.distinct for column in columns):
        raise UnclearColumnsError(
            tr(
                "{} seems to have no header: its first line is a row like the others ({}). "
                "Add a header line that names the columns, such as `text` and `label`.",
                table.path,
                listing(table.header),
            )
        )


def _check_texts(table: Table, text_columns: list[ColumnProfile]) -> None:
    for column in text_columns:
        if all(cell.startswith('{"') for cell in column.cells):
            parts = [name for name in table.header if name in table.nested and name.startswith(f"{column.name}.")]
            advice = tr("Put the text in a column of its own, or give each row as one object in a .jsonl file.")
            if table.path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
                advice = tr("They are written as strings. Have them written as objects.")
            if parts:
                advice = tr("Name one of its parts as the text: {}.", listing(parts, 20))
            raise UnclearColumnsError(tr("In {}, {!r} holds JSON objects. {}", table.path, column.name, advice))
        if column.is_list_of_texts:
            template = "In {}, {!r} holds a list of texts in each row. Save the file with a row for each text."
            raise UnclearColumnsError(tr(template, table.path, column.name))


def _guess_texts(free: list[ColumnProfile], table: Table) -> list[ColumnProfile]:
    """The column of the text, or the two of a pair. Empty if none could be."""
    named = [column for column in free if column.is_named_text]
    wordy = [column for column in free if (column.is_prose or column.is_list_of_texts) and not column.named(NOTE_NAME)]
    prose = [column for column in free if column in named or column in wordy]
    prose = [column for column in prose if column.is_russian] or prose
    if not prose:
        possible = [column for column in free if column.could_be_text and len(column.distinct) > len(column.cells) / 5]
        return sorted(possible, key=lambda column: column.word_count)[-1:]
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
    raise UnclearColumnsError(doubt, tr("Which is the text? Name it with --text, or give --text twice for a pair."))


def _guess_group(free: list[ColumnProfile], texts: list[ColumnProfile]) -> ColumnProfile | None:
    """Of the columns that are named as groups are, or failing that come in runs, the one with the fewest values."""
    repeating = [column for column in free if 5 <= len(column.distinct) < len(column.cells)]
    possible = [
        column
        for column in repeating
        if not (column.named(LABEL_NAME) or column.is_measure or column.is_prose or column.is_link)
    ]
    named = [column for column in possible if column.named(GROUP_NAME)]
    in_runs = [column for column in possible if column.comes_in_runs]
    by_size = [*sorted(named, key=lambda one: len(one.distinct)), *sorted(in_runs, key=lambda one: len(one.distinct))]
    keys = list(map(text_key, zip(*(column.by_row for column in texts), strict=True)))
    return next((column for column in by_size if not _parts_twins(column, keys)), None)


def _parts_twins(group: ColumnProfile, keys: list[TextKey]) -> bool:
    """Whether too many rows have their text in another group too, as when several people label each text."""
    groups_by_key = defaultdict(set)
    for key, name in zip(keys, group.by_row, strict=True):
        groups_by_key[key].add(name)
    return sum(len(groups_by_key[key] - {""}) > 1 for key in keys) >= TOO_MANY_TWINS * len(keys)


def _guess_labels(candidates: list[ColumnProfile]) -> list[ColumnProfile]:
    candidates = [column for column in candidates if not any(column.checks(other) for other in candidates)]
    least_cells = LEAST_FILLED * max((len(column.cells) for column in candidates), default=0)
    # Where a few rows have been labelled so far, the name still tells.
    candidates = [column for column in candidates if len(column.cells) >= least_cells or column.is_named_label]
    named = [column for column in candidates if column.named(THE_LABEL)]
    # Beside a column of names, one of numbers is more often a count or a rank.
    not_numbers = [
        column for column in candidates if column.is_flag or column.named(LABEL_NAME) or not column.is_numeric
    ]
    not_sources = [column for column in not_numbers if not column.named(SOURCE_NAME)]
    numbers = [column for column in candidates if not column.named(SOURCE_NAME)]
    chosen = named or not_sources or numbers or candidates
    # The names of classes are more use than their numbers.
    return [column for column in chosen if not any(other.spells_out(column) for other in chosen)]


def _flags_of_one_value(free: list[ColumnProfile]) -> list[ColumnProfile]:
    """Some files mark the classes that a row has, and leave the others empty."""
    marks = [column for column in free if column.is_flag and len(column.cells) < len(column.by_row)]
    return marks if len(marks) > 1 else []


def _one_for_each_question(labels: list[ColumnProfile], table: Table) -> list[ColumnProfile]:
    """Columns with the same classes are likely answers to one question, such as a person's and a model's."""
    named = [column for column in labels if column.is_named_label]
    labels = [column for column in labels if column in named or not any(map(column.shares_classes_with, named))]
    for one, other in combinations(labels, 2):
        if one.shares_classes_with(other):
            if are_items_of_one_list(one.name, other.name):
                raise UnclearColumnsError(str(message("shuffled_items", one=one.name, other=other.name)))
            doubt = tr("In {}, {!r} and {!r} have the same classes.", table.path, one.name, other.name)
            raise UnclearColumnsError(doubt, tr("Which is the label? Name it with --label, or give --label twice."))
    return labels
