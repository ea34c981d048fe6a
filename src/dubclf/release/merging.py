"""Joining a project's own ledger with the copy that a checkout or a pull has brought."""

from collections import Counter
from typing import NamedTuple

from dubclf.release.events import Acceptance, Alarm, Batch, Event, Exam, Outcome
from dubclf.release.ledger import Ledger
from dubclf.support.messages import message

# The new number for each batch that needs one, by its data set and its old number.
NewNumbers = dict[tuple[str, int], int]


class Merged(NamedTuple):
    ledger: Ledger
    renumbered: NewNumbers


def merge(copy: Ledger, own: Ledger) -> Merged:
    """The copy's events, and then those that only the own ledger has.

    Two copies of a project may each have given one number to a batch. The copy's numbers stay, since they are those of
    the summary that came with it.
    """
    numbers = _new_numbers(copy, own)
    return Merged(followed_by(copy, [_renumbered(event, numbers) for event in own.events]), numbers)


def followed_by(ledger: Ledger, others: list[Event]) -> Ledger:
    """Its events, and then those of the others that it lacks."""
    unmatched = Counter(event.model_dump_json() for event in ledger.events)
    events = list(ledger.events)
    for event in others:
        content = event.model_dump_json()
        unmatched[content] -= 1
        if unmatched[content] < 0:
            events.append(event)
    return Ledger(events=events)


def _new_numbers(copy: Ledger, own: Ledger) -> NewNumbers:
    """A batch is known by its rows. The first rows of a data set are batch 0 in both, whichever they were."""
    numbers = {}
    for dataset in {event.dataset for event in own.events if isinstance(event, Batch)}:
        in_copy = _rows_by_number(copy, dataset)
        number_in_copy = {rows: number for number, rows in in_copy.items()}
        taken = set(in_copy)
        for number, rows in sorted(_rows_by_number(own, dataset).items()):
            if number == 0 or in_copy.get(number) == rows:
                continue
            new_number = number_in_copy.get(rows) or (max(taken) + 1 if number in taken else number)
            taken.add(new_number)
            if new_number != number:
                numbers[dataset, number] = new_number
    return numbers


def _rows_by_number(ledger: Ledger, dataset: str) -> dict[int, frozenset[str]]:
    """As each batch first came. Later events of its number only follow its rows into other groups."""
    return {batch.number: frozenset(batch.rows) for batch in reversed(ledger.of(dataset, Batch))}


def _renumbered(event: Event, numbers: NewNumbers) -> Event:
    def new(dataset: str, number: int) -> int:
        return numbers.get((dataset, number), number)

    match event:
        case Batch() | Exam():
            return event.model_copy(update={"number": new(event.dataset, event.number)})
        case Alarm():
            return event.model_copy(update={"batches": [new(event.dataset, number) for number in event.batches]})
        case Acceptance():
            return event.model_copy(update={"numbers": [new(event.dataset, number) for number in event.numbers]})
        case Outcome() if event.refusal:
            reasons = []
            for reason in event.refusal.reasons:
                if reason.id == "alarm_stands" and isinstance(number := reason.values["number"], int):
                    reason = message("alarm_stands", number=new(event.in_use.about.dataset, number))
                reasons.append(reason)
            return event.model_copy(update={"refusal": event.refusal.model_copy(update={"reasons": reasons})})
    return event
