"""Queues by name: the one that the options ask for, and all that the review page offers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

from dubclf.analysis.mistakes import confused_pairs
from dubclf.checking.focus import Focus
from dubclf.checking.last_sample import last_sample
from dubclf.checking.queues import FirstLabels, Item, Queues
from dubclf.checking.selection import parse_range
from dubclf.dataset.identity import TextKey, text_key
from dubclf.dataset.naming import find_classes
from dubclf.dataset.test_rows import usual_sample_size
from dubclf.portable.schema import LabelColumn
from dubclf.portable.text import Text
from dubclf.release.alarms import standing_alarms
from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr

PAIRS_OFFERED = 5

Kind = Literal["suspects", "batch", "lines", "pair", "class", "unlabelled", "sample", "input"]


@dataclass
class Queue:
    kind: Kind
    title: str
    make: Callable[[], list[Item]]
    # Its length until it is made, for those that take a while.
    estimate: int | None = None
    # Until then, whether it would have an item of another queue.
    would_have: Callable[[Item], bool] = lambda _: False
    # The number of the batch that it lists, if it is a batch's.
    batch: int | None = None
    # By their positions, the items that have been dealt with: with the verdict that the page gave, or else None.
    done: dict[int, str | None] = field(default_factory=dict)

    @cached_property
    def items(self) -> list[Item]:
        items = self.make()
        self.estimate = None
        return items

    def left(self, gone: Iterable[Item]) -> int:
        """`gone` are the items, of any queue, that the page's verdicts have dealt with."""
        if self.estimate is None:
            return len(self.items) - len(self.done)
        return max(0, self.estimate - sum(map(self.would_have, gone)))

    def positions_of(self, text: Text) -> list[int]:
        """Of its items with that text or nearly that. None until it is made."""
        return self._positions_by_key.get(text_key(text), []) if self.estimate is None else []

    @cached_property
    def _positions_by_key(self) -> dict[TextKey, list[int]]:
        positions = defaultdict(list)
        for position, item in enumerate(self.items):
            positions[text_key(item.text)].append(position)
        return positions


def queue_asked_for(focus: Focus, queues: Queues) -> Queue:
    queue = _queue_named(focus, queues)
    if focus.count is None or queue.kind == "sample":
        return queue
    return replace(queue, make=lambda: queue.make()[: focus.count])


def menu_for(focus: Focus, queues: Queues) -> tuple[list[Queue], int]:
    """The usual queues and the one that is asked for, and that one's position."""
    asked = queue_asked_for(focus, queues)
    menu = [] if isinstance(queues, FirstLabels) else list(_usual_queues(queues))
    names = [(queue.kind, queue.title) for queue in menu]
    if (asked.kind, asked.title) not in names:
        return [*menu, asked], len(menu)
    position = names.index((asked.kind, asked.title))
    menu[position] = asked
    if focus == Focus() and not asked.items:
        position = next((at for at, queue in enumerate(menu) if queue.kind == "unlabelled"), position)
    return menu, position


def _queue_named(focus: Focus, queues: Queues) -> Queue:
    if isinstance(queues, FirstLabels):
        if replace(focus, unlabelled=False, column=None, count=None) != Focus():
            names = listing(repr(column.name) for column in queues.columns)
            raise UserError(tr("No model answers {} yet. Give it its first labels with `dubclf review --web`.", names))
        return Queue("unlabelled", tr("Unlabelled"), queues.unlabelled)
    if focus.source is not None:
        texts = queues.texts_of(focus.source, list(focus.text_columns))
        if focus.sample is not None:
            return Queue("sample", tr("Test sample"), partial(queues.sample_among, list(texts), focus.sample))
        return Queue("input", focus.source.name, partial(queues.from_input, texts))
    if focus.sample is not None:
        return _sample_queue(focus.sample, queues)
    if focus.batch is not None:
        return _batch_queue(focus.batch, queues)
    if focus.lines is not None:
        lines = parse_range(focus.lines)
        return Queue("lines", tr("Lines {}-{}", lines.start, lines.stop - 1), partial(queues.lines, lines))
    if focus.pair is not None:
        column, positions = find_classes(list(focus.pair), queues.columns)
        return _pair_queue(column, positions, queues)
    if focus.class_name is not None:
        column, [position] = find_classes([focus.class_name], queues.columns)
        return _class_queue(column, position, queues)
    if focus.unlabelled:
        return Queue("unlabelled", tr("Unlabelled"), queues.unlabelled)
    return Queue("suspects", tr("Suspects"), queues.suspects)


def _usual_queues(queues: Queues) -> Iterator[Queue]:
    answered = queues.answered
    yield _queue_named(Focus(), queues)
    for alarm in standing_alarms(answered.history, answered.origins):
        yield _batch_queue(alarm.number, queues)
    if unlabelled := _count_unlabelled(queues):
        yield replace(_queue_named(Focus(unlabelled=True), queues), estimate=unlabelled, would_have=_is_unlabelled)
    rest = queues.rest_of_the_last_sample()
    size = last_sample().size if rest else usual_sample_size(len(queues.rows) + len(queues.untouched_texts))
    yield replace(_sample_queue(size, queues), estimate=len(rest) or size * len(queues.columns))
    for column in queues.columns:
        labels = queues.rows.targets[column.name].matrix
        oof = answered.oof
        pairs = confused_pairs(labels, oof.predicted[column.name], oof.probabilities[column.name], 2 * PAIRS_OFFERED)
        either_way = dict.fromkeys(frozenset([pair.labelled, pair.predicted]) for pair in pairs)
        for positions in list(either_way)[:PAIRS_OFFERED]:
            yield _pair_queue(column, positions, queues)
        for position, rows in enumerate(labels.sum(axis=0).tolist()):
            has_class = partial(_has_class, column, column.classes[position])
            yield replace(_class_queue(column, position, queues), estimate=rows, would_have=has_class)


def _is_unlabelled(item: Item) -> bool:
    return not (item.given or item.is_for_test or item.is_from_input)


def _has_class(column: LabelColumn, name: str, item: Item) -> bool:
    classes = item.given.split(column.separator) if column.separator else [item.given]
    return item.column == column.name and name in classes and item.row is not None


def _batch_queue(number: int, queues: Queues) -> Queue:
    return Queue("batch", tr("Batch {}", number), partial(queues.batch, number), batch=number)


def _sample_queue(size: int, queues: Queues) -> Queue:
    return Queue("sample", tr("Test sample"), partial(queues.sample, size))


def _pair_queue(column: LabelColumn, positions: Iterable[int], queues: Queues) -> Queue:
    classes = sorted(positions)
    title = " ↔ ".join(column.classes[position] for position in classes)
    return Queue("pair", _in_column(title, column.name, queues), partial(queues.pair, column, classes))


def _class_queue(column: LabelColumn, position: int, queues: Queues) -> Queue:
    title = _in_column(column.classes[position], column.name, queues)
    return Queue("class", title, partial(queues.of_class, column, position))


def _in_column(title: str, column: str, queues: Queues) -> str:
    return f"{column}: {title}" if len(queues.columns) > 1 else title


def _count_unlabelled(queues: Queues) -> int:
    """At most: twins of labelled rows are left out only when the queue is made."""
    current = queues.current
    texts_by_column = {column.name: current.collected.lacking_labels([column.name]) for column in queues.columns}
    return sum(queues.waits_for_a_label(text, name) for name, texts in texts_by_column.items() for text in texts)
