"""What the user wants of a model. The score, its interval, the stack, the guard and the report all go by it."""

from collections.abc import Mapping
from statistics import mean
from typing import Literal

from pydantic import BaseModel, ConfigDict

from dubclf.portable.schema import Schema
from dubclf.portable.text import class_key
from dubclf.support.errors import UserError, class_listing, listing
from dubclf.support.language import tr

Measure = Literal["macro_f1", "accuracy"]


class Aim(BaseModel):
    model_config = ConfigDict(frozen=True)

    measure: Measure = "macro_f1"
    # By label column and class, the share of that class's rows that must be found.
    recall: dict[str, dict[str, float]] = {}

    @property
    def name(self) -> str:
        return tr("accuracy") if self.measure == "accuracy" else "macro-F1"

    @property
    def in_words(self) -> str:
        if self.measure == "accuracy":
            return tr("accuracy, in which every row counts alike")
        return tr("macro-F1, in which every class counts alike")

    def score_from(self, metrics: Mapping[str, Mapping[str, float]]) -> float:
        """The score, given each label column's `accuracy` and `macro_f1`."""
        return mean(of_column[self.measure] for of_column in metrics.values())

    def promised(self, schema: Schema) -> dict[str, dict[int, float]]:
        """`recall`, with each class by its position. A column or a class that the rows lack is refused."""
        classes = {column.name: column.classes for column in schema.columns}
        promised: dict[str, dict[int, float]] = {}
        for column, shares in self.recall.items():
            if column not in classes:
                template = "params.yaml: `best.recall` names the column {!r}. The label columns are: {}."
                raise UserError(tr(template, column, listing(classes)))
            keys = list(map(class_key, classes[column]))
            for name, share in shares.items():
                if class_key(name) not in keys:
                    template = "params.yaml: `best.recall` names the class «{}», which {!r} does not have. It has: {}."
                    raise UserError(tr(template, name, column, class_listing(classes[column], 30)))
                promised.setdefault(column, {})[keys.index(class_key(name))] = share
        return promised

    def changes_since(self, other: "Aim") -> list[str]:
        """Each setting that differs, with its old and new value."""
        old, new = other._settings(), self._settings()
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        return [f"best.{key}: {old.get(key, '—')} → {new.get(key, '—')}" for key in changed]

    def _settings(self) -> dict[str, object]:
        recall = {f"recall.{column}.{name}": share for column, of in self.recall.items() for name, share in of.items()}
        return {"aim": self.measure, **recall}

    def promises_anew(self, other: "Aim") -> bool:
        """Whether it has a recall that the other did not. A lower one costs more, if only it can be promised."""
        return any(
            share != other.recall.get(column, {}).get(name)
            for column, shares in self.recall.items()
            for name, share in shares.items()
        )


USUAL_AIM = Aim()
