"""What training tells the later stages."""

from typing import Any, Literal

from pydantic import BaseModel

from dubclf.classifiers.kinds import recorded_entry
from dubclf.classifiers.protocol import FitLog, Kind
from dubclf.support.files import digest
from dubclf.support.records import Record

KeyPart = Literal["quick", "rows", "settings", "checkpoint", "version"]


class Quick(BaseModel):
    """The flags that made a run a quick one."""

    epochs: int | None = None
    folds: int | None = None

    def __str__(self) -> str:
        flags = {"--epochs-override": self.epochs, "--folds": self.folds}
        return " ".join(f"{flag} {value}" for flag, value in flags.items() if value is not None)


class Provenance(BaseModel):
    """What a result was made from."""

    name: str
    dataset: str
    rows_digest: str
    row_count: int
    settings: dict[str, Any]
    checkpoint_identity: str | None = None
    kind_version: int = 1
    quick: Quick | None = None
    # False for a model that was trained by name while it was not in `run`.
    in_run: bool = True

    @property
    def entry(self) -> Kind:
        return recorded_entry(self.settings)

    @property
    def is_baseline(self) -> bool:
        """It knows nothing but the user's rows."""
        return self.checkpoint_identity is None

    @property
    def key_parts(self) -> dict[KeyPart, object]:
        """All that decides the result. The names and places of the model and its checkpoint are not here."""
        # Without defaults, so that a release can add a setting.
        settings = self.entry.model_dump(exclude={"checkpoint", "revision"}, exclude_defaults=True)
        return {
            "quick": self.quick.model_dump() if self.quick else None,
            "rows": self.rows_digest,
            "settings": [self.settings["kind"], settings, self.settings.get("stop_fraction")],
            "checkpoint": self.checkpoint_identity,
            "version": self.kind_version,
        }

    @property
    def key(self) -> str:
        """A result is current when this equals the key that its entry has now."""
        return digest(list(self.key_parts.values()))

    @property
    def key_in_format_2(self) -> str:
        """What dubclf 0.2 called the same result. It is only for finding what that release stored."""
        parts = self.key_parts
        return digest(
            {
                "quick run" if self.quick else "full run": str(self.quick),
                "earlier snapshot": parts["rows"],
                "other settings": parts["settings"],
                "other checkpoint": parts["checkpoint"],
                "other version": parts["version"],
            }
        )


class CvRecord(Record):
    source: Provenance
    # These two are macro-F1 whatever the aim, which may change while the fits stay.
    score: float
    fold_scores: list[float]
    metrics: dict[str, dict[str, float]]
    fits: list[FitLog]
    oof_digest: str


class ModelRecord(Record):
    """A finished model. DVC watches this file in place of the predictions and the folder, whose digests it holds."""

    cv: CvRecord
    final: FitLog
    size_bytes: int
    folder_digest: str | None = None
