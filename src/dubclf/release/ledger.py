"""The ledger: the events of a project in order, and what follows from them. It holds no texts and touches no file."""

from typing import TypeVar

import numpy as np

from dubclf.dataset.identity import hash_in
from dubclf.dataset.origins import Origins
from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Bools, Ints
from dubclf.release.decision import ROLLED_BACK
from dubclf.release.events import Acceptance, Alarm, Batch, Event, Exam, Gap, Outcome, Scoring
from dubclf.release.records import Release
from dubclf.support.errors import UserError
from dubclf.support.files import digest
from dubclf.support.language import tr
from dubclf.support.records import Record

# The tables of this many of the latest snapshots are kept, whatever their data sets.
SNAPSHOTS_WITH_TABLES = 5
# A batch of fewer rows than the first is judged again with the next ones, until they have the second between them.
SMALL_BATCH_ROWS = 200
POOLED_ROWS = 400

DatasetEvent = TypeVar("DatasetEvent", Batch, Exam, Alarm, Acceptance)


class Ledger(Record):
    format_version: int = 4
    events: list[Event] = []

    def of(self, dataset: str, kind: type[DatasetEvent]) -> list[DatasetEvent]:
        """The data set's events of one kind, in order."""
        return [event for event in self.events if isinstance(event, kind) and event.dataset == dataset]

    @property
    def outcomes(self) -> list[Outcome]:
        return [event for event in self.events if isinstance(event, Outcome)]

    @property
    def latest_outcome(self) -> Outcome | None:
        return next(reversed(self.outcomes), None)

    @property
    def latest_scoring(self) -> Scoring | None:
        return next(reversed(self.scorings()), None)

    def outcome_for(self, key: str) -> Outcome | None:
        """The latest that left this model in use."""
        return next((outcome for outcome in reversed(self.outcomes) if outcome.in_use.key == key), None)

    def rolled_back_from(self) -> set[str]:
        """The keys of the models that rollbacks have refused since a run or `promote` last changed the model in use."""
        age = {key: position for position, key in enumerate(self.by_age())}
        keys: set[str] = set()
        previous = None
        for outcome in self.outcomes:
            key = outcome.in_use.key
            if outcome.event in ("install", "promote") and key != previous:
                keys.clear()
            if outcome.event == "rollback" and previous and age[previous] > age[key]:
                keys.add(previous)
            if outcome.refusal and ROLLED_BACK in outcome.refusal.reasons:
                keys.add(outcome.refusal.key)
            previous = key
        return keys

    def releases(self) -> dict[str, Release]:
        """Every model that has been in use, by its key. The one that was in use last comes last."""
        releases: dict[str, Release] = {}
        for outcome in self.outcomes:
            releases.pop(outcome.in_use.key, None)
            releases[outcome.in_use.key] = outcome.in_use
        return releases

    def numbers(self) -> dict[str, int]:
        """Each model's number in `dubclf history`, by its key. It gets the next one when it is first in use."""
        numbers: dict[str, int] = {}
        for outcome in self.outcomes:
            if outcome.in_use.key in numbers:
                continue
            if outcome.number is None or outcome.number in numbers.values():
                numbers[outcome.in_use.key] = max(numbers.values(), default=0) + 1
            else:
                numbers[outcome.in_use.key] = outcome.number
        return numbers

    def by_age(self) -> list[str]:
        """The keys of the models that have been in use, the oldest model first.

        That is the order of their numbers, but for a model from before the ledger that a checkout has brought back. It
        has a high number and an early date, and on the same date it counts as the older.
        """
        numbers = self.numbers()
        ages = {}
        for outcome in reversed(self.outcomes):
            key = outcome.in_use.key
            ages[key] = (outcome.in_use.about.date, outcome.event != "found", numbers[key])
        return sorted(ages, key=lambda key: ages[key])

    def scorings(self, dataset: str | None = None) -> list[Scoring]:
        """Each snapshot once, as it was last scored. The one that was scored last comes last."""
        scorings: dict[tuple[str, str], Scoring] = {}
        for event in self.events:
            if isinstance(event, Scoring) and dataset in (None, event.dataset):
                scorings.pop((event.dataset, event.digest), None)
                scorings[event.dataset, event.digest] = event
        return list(scorings.values())

    def tables_needed(self) -> set[str]:
        """The names of the tables of predictions that are still of use."""
        names: list[str | None] = []
        for scoring in self.scorings()[-SNAPSHOTS_WITH_TABLES:]:
            names += [scoring.answers, scoring.before]
        if self.latest_outcome and self.latest_outcome.mark:
            names.append(self.latest_outcome.mark.answers)
        for dataset in {scoring.dataset for scoring in self.scorings()[-SNAPSHOTS_WITH_TABLES:]}:
            # A rollback may bring the last one back, though it is settled.
            alarms = [*self.unsettled_alarms(dataset), *self.of(dataset, Alarm)[-1:]]
            alarmed = {number for alarm in alarms for number in alarm.batches}
            exams = self.of(dataset, Exam)
            of_alarms = [exam for exam in exams if exam.number in alarmed]
            for exam in [*exams[-1:], *self.pool(dataset), *of_alarms, *self.exams_since_install(dataset)]:
                names += [exam.answers, exam.yardstick]
        return {name for name in names if name}

    def exams(self, dataset: str) -> dict[int, Exam]:
        """By the batch's number."""
        return {exam.number: exam for exam in self.of(dataset, Exam)}

    def exams_of_new_rows(self, dataset: str) -> list[Exam]:
        relabelled = {batch.number for batch in self.of(dataset, Batch) if batch.relabelled}
        return [exam for exam in self.of(dataset, Exam) if exam.number not in relabelled]

    def exams_since_install(self, dataset: str) -> list[Exam]:
        """Those of the batches that have come while models were held back."""
        exams: list[Exam] = []
        for event in self.events:
            if isinstance(event, Outcome) and event.event in ("install", "promote"):
                exams.clear()
            elif isinstance(event, Exam) and event.dataset == dataset:
                exams.append(event)
        return exams

    def pool(self, dataset: str) -> list[Exam]:
        """The exams of the last few small batches, which the next batch is judged with. The latest comes last."""
        alarmed = {alarm.number for alarm in self.of(dataset, Alarm)}
        pool: list[Exam] = []
        for exam in reversed(self.exams_of_new_rows(dataset)):
            is_full = sum(pooled.rows for pooled in pool) >= POOLED_ROWS
            if is_full or exam.rows >= SMALL_BATCH_ROWS or exam.number in alarmed:
                break
            if exam.rows:
                pool.insert(0, exam)
        return pool

    def time_made(self, key: str) -> str | None:
        """When the model was first installed, if that is known and was on the day that it was made."""
        outcomes = [event for event in self.events if isinstance(event, Outcome) and event.in_use.key == key]
        made_on = outcomes[-1].in_use.about.date if outcomes else None
        return next((outcome.time for outcome in outcomes if outcome.date == made_on), None)

    def unsettled_alarms(self, dataset: str) -> list[Alarm]:
        """Those that no promotion has settled."""
        accepted = {number for acceptance in self._standing_acceptances(dataset) for number in acceptance.numbers}
        # A batch that was graded again, or in two copies of a project, has several. The latest counts.
        alarms = {alarm.number: alarm for alarm in self.of(dataset, Alarm)}
        return [alarm for number, alarm in alarms.items() if number not in accepted]

    def _standing_acceptances(self, dataset: str) -> list[Acceptance]:
        """A rollback to a model from before a promotion takes that promotion's acceptance back."""
        standing: dict[int, Acceptance] = {}
        first_in_use: dict[str, int] = {}
        for position, event in enumerate(self.events):
            if isinstance(event, Acceptance) and event.dataset == dataset:
                standing[position] = event
            elif isinstance(event, Outcome):
                since = first_in_use.setdefault(event.in_use.key, position)
                if event.event == "rollback":
                    standing = {at: acceptance for at, acceptance in standing.items() if at < since}
        return list(standing.values())

    def batches_under(self, dataset: str, number: int) -> list[int]:
        """The batches that the user knows by this number: those of its alarm, or else the one."""
        latest = self.next_batch_number(dataset) - 1
        if number > latest:
            raise UserError(
                tr("There is no batch {}: the latest is {}. An alarm gives its batch's number.", number, latest)
            )
        return next((alarm.batches for alarm in self.of(dataset, Alarm) if alarm.number == number), [number])

    def numbers_shown(self, dataset: str) -> dict[str, int]:
        """For each row, the number by which the user knows its batch."""
        under_alarm = {number: alarm.number for alarm in self.of(dataset, Alarm) for number in alarm.batches}
        return {row: under_alarm.get(number, number) for row, number in self.known_rows(dataset).items()}

    def members(self, dataset: str, numbers: list[int]) -> set[str]:
        """The places and collected ids of these batches' rows."""
        return {row for batch in self.of(dataset, Batch) if batch.number in numbers for row in batch.rows}

    def rows_in(self, numbers: list[int], origins: Origins) -> Bools:
        """A mask of today's rows that belong to these batches."""
        members = self.members(origins.rows.manifest.dataset, numbers)
        names = zip(origins.rows.places, origins.collected_ids, strict=True)
        return np.array([place in members or collected_id in members for place, collected_id in names])

    def has_recent_gap(self) -> bool:
        """Whether the past was lost, and no new snapshot has come since the run that found that out."""
        for position, event in enumerate(self.events):
            if isinstance(event, Batch):
                return False
            if isinstance(event, Gap):
                return len(Ledger(events=self.events[position:]).scorings()) <= 1
        return False

    def batch_numbers(self, rows: Rows) -> Ints:
        """For each row, the batch that it came in. Rows that the ledger has not seen are the next batch."""
        dataset = rows.manifest.dataset
        known = self.known_rows(dataset)
        places = rows.places
        # A row that has left its place and come back under another group is known by its text.
        present = set(places)
        vacated = {hash_in(place): number for place, number in known.items() if place not in present}
        next_number = self.next_batch_number(dataset)
        numbers = []
        for place, key, group, row_id in zip(places, rows.text_hashes, rows.groups, rows.ids, strict=True):
            # dubclf 0.2 named a row by one digest of its text and group, and 0.1 by its id.
            names = [place] if place in known else [digest(key, group), row_id]
            numbers.append(next((known[name] for name in names if name in known), vacated.get(key, next_number)))
        # Rows that a person has added came in no batch, and stand with the first, which is never examined.
        return np.where(rows.added, 0, np.array(numbers, dtype=np.int64))

    def next_batch_number(self, dataset: str) -> int:
        return max((batch.number for batch in self.of(dataset, Batch)), default=-1) + 1

    def new_batches(self, rows: Rows) -> list[Batch]:
        """The events that would give every one of these rows its place in the ledger."""
        dataset = rows.manifest.dataset
        known = self.known_rows(dataset)
        places_by_batch: dict[int, list[str]] = {}
        for place, number, is_added in zip(rows.places, self.batch_numbers(rows).tolist(), rows.added, strict=True):
            if place not in known and not is_added:
                places_by_batch.setdefault(number, []).append(place)
        return [Batch(dataset=dataset, number=number, rows=places) for number, places in places_by_batch.items()]

    def known_rows(self, dataset: str) -> dict[str, int]:
        """The number of the batch in which each row of the data set first came."""
        known: dict[str, int] = {}
        for batch in reversed(self.of(dataset, Batch)):
            if not batch.relabelled:
                known |= dict.fromkeys(batch.rows, batch.number)
        return known
