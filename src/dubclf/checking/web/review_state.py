"""The review page's state: its queues, how far each has got, and what can be undone. All its tabs share it."""

import threading
from dataclasses import dataclass, replace

from dubclf.checking.menu import Queue
from dubclf.checking.queues import Item, Queues
from dubclf.checking.web.batches import judge_batch, news_of_the_alarm
from dubclf.checking.web.shapes import (
    AlarmNews,
    BatchVerdict,
    ColumnChoices,
    Example,
    JudgeRequest,
    MenuEntry,
    PageView,
    QueueChoice,
    QueuePosition,
    ShownItem,
    ShownPosition,
    Similar,
    Staleness,
    Undo,
)
from dubclf.dataset.hand_work.applying import started_classes
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.hand_work.recording import Recorder
from dubclf.dataset.hand_work.sheet_rows import SheetRow
from dubclf.dataset.hand_work.store import HandWorkStore
from dubclf.dataset.hand_work.verdicts import Verdict
from dubclf.dataset.hand_work.work import HandWork, TextState
from dubclf.dataset.identity import sheet_key
from dubclf.dataset.labels import descriptions_of
from dubclf.portable.schema import LabelColumn
from dubclf.portable.text import Text, clean
from dubclf.support.errors import UserError, listing, shorten
from dubclf.support.files import digest
from dubclf.support.language import tr

RECENT_SUSPECTS = 20
# A column with more classes than digits offers only the likeliest few.
DIGITS = 9
LIKELY_CLASSES = 5
SIMILAR_ROWS = 3
SIMILAR_LENGTH = 300


@dataclass(frozen=True)
class Change:
    """What one verdict has done to all that the hand work has on its text."""

    text: Text
    before: TextState
    after: TextState
    warnings: list[str]
    # None for an example of the person's own.
    place: QueuePosition | None
    is_for_test: bool


class ReviewState:
    """Each public method answers one request, and several threads may call them at once."""

    def __init__(self, store: HandWorkStore, queues: Queues, menu: list[Queue]) -> None:
        self.store = store
        self.collected = queues.current.collected
        self.queues = queues
        self.menu = menu
        self._columns = {column.name: column for column in queues.columns}
        self._lock = threading.Lock()
        # By their numbers. One that is undone leaves.
        self._recorded: dict[int, Change] = {}
        self._next_number = 0
        self._batches_judged = 0

    @property
    def verdict_count(self) -> int:
        return len(self._recorded) + self._batches_judged

    @property
    def has_only_test_rows(self) -> bool:
        return not self._batches_judged and all(change.is_for_test for change in self._recorded.values())

    def show(self, place: QueuePosition) -> PageView:
        """The first item at this place or after it that still waits for a verdict."""
        # Making a queue can take a model's loading, which must not hold up the other tabs.
        items = self._queue(place.queue).items
        with self._lock:
            self._take_up(self.store.current())
            return self._view(place.queue, self._first_pending(place.queue, range(max(place.index, 0), len(items))))

    def check(self, shown: ShownPosition) -> Staleness:
        with self._lock:
            self._take_up(self.store.current())
            return Staleness(stale=self._staleness(shown))

    def judge(self, request: JudgeRequest) -> PageView:
        """Save the verdict, and go on to the next item. If the item is stale, show it again instead."""
        item = self._item(request)
        queue = self._queue(request.queue)
        row = self._as_sheet_row(request, item)
        with self._lock:
            with self.store.changing() as work:
                self._take_up(work)
                if stale := self._staleness(request):
                    return self._view(request.queue, request.index).model_copy(update={"stale": stale})
                change = self._record(row, request.new_classes, QueuePosition(queue=request.queue, index=request.index))
            queue.done.pop(request.index, None)
            queue.done[request.index] = row.word
            self._update_queues(item.text)
            following = self._first_pending(request.queue, range(request.index + 1, len(queue.items)))
            return self._view_after(change, following)

    def add(self, example: Example) -> PageView:
        text = tuple(map(clean, example.text))
        if len(text) != len(self.queues.schema.text_columns) or example.column not in self._columns:
            raise UserError(tr("The page is out of date. Reload it."))
        label = _as_cell(example.classes, self._columns[example.column])
        with self._lock:
            with self.store.changing() as work:
                self._take_up(work)
                change = self._record(SheetRow(text, example.column, Verdict.ADD, label), example.new_classes, None)
            return self._view_after(change, following=None)

    def undo(self, request: Undo) -> PageView:
        """Take the verdict back, and show its item again."""
        with self._lock:
            change = self._recorded.get(request.change)
            if change is None:
                raise UserError(tr("The page is out of date. Reload it."))
            with self.store.changing() as work:
                self._take_up(work)
                if work.state_of(change.text) != change.after:
                    raise UserError(tr("This text has been given another verdict since, so yours was not undone."))
                work.restore(change.text, change.before)
            del self._recorded[request.change]
            if change.place is None:
                return self._view(0, None)
            self.menu[change.place.queue].done.pop(change.place.index, None)
            # The verdict may have dealt with other items too, as one on a whole row does.
            self._update_queues(change.text)
            view = self._view(change.place.queue, change.place.index)
            if earlier := self.queues.hand_work_on(self._item(change.place)):
                view.warnings.append(tr("What it had before stands again: {}.", listing(earlier)))
            return view

    def alarm(self, request: QueueChoice) -> AlarmNews:
        """It is asked for apart, since it takes as long as preparing the rows."""
        return news_of_the_alarm(self._batch_of(request.queue), self.queues.answered.history)

    def judge_batch(self, request: BatchVerdict) -> PageView:
        number = self._batch_of(request.queue)
        items = self._queue(request.queue).items
        with self._lock:
            with self.store.changing() as work:
                self._take_up(work)
                said = judge_batch(number, request.verdict, self.queues.current)
            self._batches_judged += 1
            for text in {item.text for item in items}:
                self._update_queues(text)
            view = self._view(request.queue, self._first_pending(request.queue, range(len(items))))
            return view.model_copy(update={"warnings": [said, *self.store.warnings]})

    def similar(self, place: QueuePosition) -> Similar:
        """It is asked for apart, since the first answer waits until all the texts are indexed."""
        rows = self.queues.similar_rows(self._item(place), SIMILAR_ROWS)
        return Similar(rows=[(row.label, shorten(row.text, SIMILAR_LENGTH), row.line) for row in rows])

    def close(self) -> None:
        with self._lock:
            self.store.close()

    def _record(self, row: SheetRow, new_classes: list[str], place: QueuePosition | None) -> Change:
        work = self.queues.current.work
        before = work.state_of(row.text)
        recorder = Recorder(work, self.collected, new_classes)
        recorder.record_one(row)
        return Change(row.text, before, work.state_of(row.text), recorder.warnings(), place, row.is_for_test)

    def _batch_of(self, position: int) -> int:
        number = self._queue(position).batch
        if number is None:
            raise UserError(tr("The page is out of date. Reload it."))
        return number

    def _update_queues(self, text: Text) -> None:
        """Mark the items of this text that need no verdict any more, and unmark those that need one again."""
        for queue in self.menu:
            for index in queue.positions_of(text):
                if not self.queues.is_pending(queue.items[index]):
                    queue.done.setdefault(index, None)
                elif queue.done.get(index) is None:
                    queue.done.pop(index, None)

    def _staleness(self, shown: ShownPosition) -> str | None:
        hand_work = self.queues.hand_work_on(self._item(shown))
        if shown.stamp in (None, digest(hand_work)):
            return None
        now = listing(hand_work) if hand_work else tr("its verdict was taken back")
        return tr("This row has changed in another tab or program: {}.", now)

    def _take_up(self, work: HandWork) -> None:
        self.queues.current = CurrentRows(self.collected, work)

    def _queue(self, position: int) -> Queue:
        if position not in range(len(self.menu)):
            raise UserError(tr("The page is out of date. Reload it."))
        return self.menu[position]

    def _item(self, place: QueuePosition) -> Item:
        items = self._queue(place.queue).items
        if place.index not in range(len(items)):
            raise UserError(tr("The page is out of date. Reload it."))
        return items[place.index]

    def _as_sheet_row(self, request: JudgeRequest, item: Item) -> SheetRow:
        column = self._columns[item.column]
        if request.verdict == "drop_row":
            # A test row's own label says nothing of the collector's.
            given = "" if item.is_for_test else item.given
            return SheetRow(item.text, "", Verdict.DROP, given=given, given_in=item.column)
        row = SheetRow(
            item.text,
            item.column,
            request.verdict,
            given=item.given,
            is_for_test=item.is_for_test,
            is_from_input=item.is_from_input,
            group=item.group,
            stamped_key=sheet_key(item.text),
        )
        if request.verdict != "fix":
            return row
        if sorted(request.classes) == _classes_in(item.given, column):
            return replace(row, word=Verdict.KEEP)
        return replace(row, label=_as_cell(request.classes, column))

    def _first_pending(self, position: int, indexes: range) -> int | None:
        """Items that another queue or program has dealt with are marked as done on the way."""
        queue = self.menu[position]
        for index in indexes:
            if index not in queue.done and self.queues.is_pending(queue.items[index]):
                return index
            queue.done.setdefault(index, None)
        return None

    def _view_after(self, change: Change, following: int | None) -> PageView:
        number = None
        warnings = [*change.warnings, *self.store.warnings]
        if change.before == change.after:
            # An undo would take nothing back.
            warnings.append(tr("That verdict was recorded already."))
        else:
            number = self._next_number
            self._next_number += 1
            self._recorded[number] = change
        view = self._view(change.place.queue if change.place else 0, following)
        return view.model_copy(update={"change": number, "warnings": warnings})

    def _view(self, position: int, index: int | None) -> PageView:
        queue = self.menu[position]
        verdicts = [verdict for verdict in queue.done.values() if verdict and queue.kind == "suspects"]
        places = [change.place for change in self._recorded.values() if change.place]
        gone = [self._item(place) for place in places if self.menu[place.queue].done.get(place.index) != Verdict.KEEP]
        return PageView(
            menu=[MenuEntry(kind=entry.kind, title=entry.title, left=entry.left(gone)) for entry in self.menu],
            columns=list(map(self._with_todays_classes, self._columns.values())),
            queue=position,
            done=len(queue.done),
            card=None if index is None else self._card(queue.items[index], index),
            were_wrong=[verdict != "keep" for verdict in verdicts[-RECENT_SUSPECTS:]],
            recorded=self.verdict_count,
            has_only_test_rows=self.has_only_test_rows,
        )

    def _with_todays_classes(self, column: LabelColumn) -> ColumnChoices:
        reader = self.collected.readers[column.name]
        work = self.queues.current.work
        own = {reader.key(name): name for name in work.named_classes(reader)} | started_classes(
            work.corrections, reader
        )
        classes = sorted({*reader.names, *(name for key, name in own.items() if key and not reader.has(key))})
        return ColumnChoices(
            name=column.name,
            is_multi_label=column.multi_label,
            classes=classes,
            new_classes=[name for name in classes if name not in column.classes and not reader.has(reader.key(name))],
            descriptions=descriptions_of(reader, classes, work.settings),
        )

    def _card(self, item: Item, index: int) -> ShownItem:
        column = self._columns[item.column]
        return ShownItem(
            index=index,
            text=list(item.text),
            column=item.column,
            is_for_test=item.is_for_test,
            line=item.line,
            stamp=digest(self.queues.hand_work_on(item)),
            given=_classes_in(item.given, column),
            suggested=_classes_in(item.suggested, column),
            likely=self.queues.likely_classes(item, DIGITS if len(column.classes) <= DIGITS else LIKELY_CLASSES),
        )


def _classes_in(cell: str, column: LabelColumn) -> list[str] | None:
    """The reverse of `LabelColumn.as_cell`, sorted."""
    if not cell:
        return None
    if not column.separator:
        return [cell]
    return [] if cell == "[]" else sorted(cell.split(column.separator))


def _as_cell(classes: list[str], column: LabelColumn) -> str:
    names = list(map(clean, classes))
    return column.as_cell(names if column.multi_label else "".join(names[:1]))
