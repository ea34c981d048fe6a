"""What can happen to a project, as its ledger records it. No event holds a text."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from dubclf.analysis.aim import Measure
from dubclf.analysis.exam import Kind
from dubclf.analysis.scorecard import Scorecard
from dubclf.release.decision import Refusal
from dubclf.release.records import Release

# A run installs or holds, and the user promotes or rolls back. A model is found when something else has put it in
# models/best, such as `dvc checkout`.
Action = Literal["install", "hold", "promote", "rollback", "found"]


class Batch(BaseModel):
    """Rows that came in one snapshot. The first rows of a data set are batch 0."""

    event: Literal["batch"] = "batch"
    dataset: str
    number: int
    # Their places (see `Rows.places`). Rows that were known only from a model's predictions go by their ids or keys.
    rows: list[str]
    # Such a batch is of old rows that the collector has given other labels. They go by `Origins.collected_ids`.
    relabelled: bool = False


class Exam(BaseModel):
    """A batch has been answered by a model that had not learned its labels, or no model could answer it."""

    event: Literal["exam"] = "exam"
    dataset: str
    number: int
    # The names of two tables of predictions: those answers, and that model's out-of-fold answers for its own rows.
    answers: str | None = None
    yardstick: str | None = None
    # The rows that were answered, and in each label column the share of the collector's labels that it agreed with.
    rows: int = 0
    accuracy: dict[str, float] = {}


class Flaw(BaseModel):
    """What an exam found in one label column."""

    column: str
    kind: Kind
    # Of a pair: the class that the rows look like, and the class that they are labelled with.
    pair: tuple[str, str] | None = None
    # Of a default label.
    label: str | None = None
    # So many of the `judged` rows show it, where so many were expected.
    rows: int
    judged: int
    expected: float


class Alarm(BaseModel):
    """A batch has failed its exam. `alarms.py` works out whether that still stands."""

    event: Literal["alarm"] = "alarm"
    dataset: str
    # The batches that were judged together, the earliest first. The user knows them all by the last one's number.
    batches: list[int]
    # The best account of it first.
    flaws: list[Flaw]

    @property
    def number(self) -> int:
        return self.batches[-1]


class Acceptance(BaseModel):
    """The user has promoted a model while these alarms stood, which settles them."""

    event: Literal["acceptance"] = "acceptance"
    dataset: str
    numbers: list[int]


class ScoredModel(BaseModel):
    score: float
    measure: Measure = "macro_f1"
    # One for each member of a stack.
    settings: list[dict[str, Any]]


class Scoring(BaseModel):
    """A full run has scored its models on these rows."""

    event: Literal["snapshot"] = "snapshot"
    dataset: str
    digest: str
    date: datetime.date
    rows: int
    best: str
    models: dict[str, ScoredModel]
    # The names of two tables of predictions: the best model's, and those that this snapshot is compared with.
    answers: str | None = None
    before: str | None = None
    # Of the labels file, whose lines the run's summary gives.
    file_digest: str | None = None


class Mark(BaseModel):
    """The best that the installed models have reached. The guard compares with it, so small losses cannot add up."""

    # The name of the best model's table of predictions. None if the model in use is the best.
    answers: str | None
    # The greatest `Release.file_size`.
    largest_file: int


class Outcome(BaseModel):
    """What models/best was left holding, and how that came about."""

    event: Action
    date: datetime.date
    in_use: Release
    # The model that it was preferred to.
    refusal: Refusal | None = None
    # With a refusal: how the model in use does on the test rows of that day.
    test: Scorecard | None = None
    # With none, the mark starts afresh from the model in use.
    mark: Mark | None = None
    # The number that dubclf 0.2 gave the model in use.
    number: int | None = None
    # Of day, such as "18:05". Earlier releases kept none.
    time: str | None = None


class Gap(BaseModel):
    """The project had a past when its ledger began, and nothing was left to tell its batches from."""

    event: Literal["gap"] = "gap"
    date: datetime.date


Event = Annotated[Batch | Exam | Alarm | Acceptance | Scoring | Outcome | Gap, Field(discriminator="event")]
