"""How a model is described, in its own folder and in the ledger."""

import datetime
from typing import Any

from pydantic import BaseModel

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.scorecard import Scorecard
from dubclf.classifiers.kinds import KINDS, recorded_entry
from dubclf.release.choice import title_of
from dubclf.support.language import tr
from dubclf.support.messages import Message
from dubclf.support.records import Record


class Answered(BaseModel):
    """Which model answered, and on which snapshot."""

    name: str
    # One for each member of a stack.
    settings: list[dict[str, Any]] = []
    dataset: str
    digest: str
    date: datetime.date
    rows: int
    # Whether rewordings were kept in one fold. Scores under the two rules cannot be compared.
    rewordings: bool = False
    aim: Aim = USUAL_AIM

    @property
    def title(self) -> Message:
        """Made anew each time, so that a model of an earlier release is shown by today's words."""
        return title_of(self.name)

    @property
    def members(self) -> list[str]:
        return self.name.removeprefix("stack of ").split(" + ")

    def changes_since(self, earlier: "Answered") -> list[str]:
        """In words, how this model was made otherwise than that one, its rows aside."""
        changes = []
        if self.name != earlier.name:
            changes.append(tr("the model, which was {}", earlier.title))
        then = earlier._settings_by_member()
        for member, settings in self._settings_by_member().items():
            old = then.get(member, settings)
            changes += [
                f"{member}.{key}: {old[key]} → {new}" for key, new in settings.items() if old.get(key, new) != new
            ]
        return changes + self.aim.changes_since(earlier.aim)

    def _settings_by_member(self) -> dict[str, dict[str, Any]]:
        """With the defaults of the keys that have come since."""
        return {
            member: recorded_entry(settings).model_dump()
            for member, settings in zip(self.members, self.settings, strict=False)
            if settings.get("kind") in KINDS
        }


class Release(Record):
    """A model that is in models/best, or could be."""

    about: Answered
    # Two models with one key are the same model.
    key: str
    # The labelled rows of its labels file, with those that did not train.
    rows_in_file: int
    # The texts that a verdict drops, and that its labels file no longer has.
    dropped_and_gone: int = 0
    # Out of fold.
    scores: Scorecard
    # On the test rows of its day.
    test_score: float | None = None

    @property
    def file_size(self) -> int:
        """It does not fall when the user deletes rows that they have dropped."""
        return self.rows_in_file + self.dropped_and_gone

    @property
    def is_quick(self) -> bool:
        return self.scores["quick"]

    @property
    def columns(self) -> set[str]:
        return set(self.scores["labels"])
