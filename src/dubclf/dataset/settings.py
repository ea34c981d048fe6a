"""The sections `data` and `cv` of params.yaml."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from dubclf.reading.table import name_key
from dubclf.reading.typed import as_text
from dubclf.support.layout import LABELS_FILE
from dubclf.support.params import Params, Settings, parse


class DataSettings(Settings):
    path: str = Field(default=LABELS_FILE.as_posix(), min_length=1)
    text: list[str] = Field(min_length=1, max_length=2)
    labels: list[str] = Field(min_length=1)
    group: str | None = None
    # Only the rows that have one of these values, in each of these columns, are used.
    where: dict[str, list[str]] = {}
    # Each multi-label column, with the sign that joins its classes.
    multi_label: dict[str, str] = {}
    # Each label that the file holds as one column of 0 and 1 for each class, with those columns.
    flags: dict[str, list[str]] = {}
    # The multi-label columns in which an empty cell is the answer "none of these".
    empty_is_none: list[str] = []
    # For each label column, a new name for each old one. An empty name means no label.
    aliases: dict[str, dict[str, str]] = {}
    # For each label column, what each class means. The file may lack such a column, and such a class may have no rows.
    descriptions: dict[str, dict[str, str]] = {}
    min_class_rows: int = Field(default=1, ge=1)
    on_conflict: Literal["all", "last", "none", "join"] = "all"
    # Whether a text and its rewordings stay in one fold.
    rewordings: bool = False
    twin_similarity: float = Field(default=0.9, ge=0.8, le=1)

    @field_validator("text", "labels", "empty_is_none", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        if value is None:
            return []
        return value if isinstance(value, list) else [value]

    @field_validator("multi_label", "flags", "aliases", mode="before")
    @classmethod
    def _none_is_empty(cls, value: object) -> object:
        return {} if value is None else value

    @field_validator("where", mode="before")
    @classmethod
    def _values_as_cells(cls, value: object) -> object:
        if not isinstance(value, dict):
            return {} if value is None else value
        return {name: list(map(as_text, one if isinstance(one, list) else [one])) for name, one in value.items()}

    @field_validator("descriptions", mode="before")
    @classmethod
    def _names_alone_will_do(cls, value: object) -> object:
        def described(classes: object) -> object:
            if isinstance(classes, list) and all(isinstance(name, str) for name in classes):
                return dict.fromkeys(classes, "")
            if isinstance(classes, dict):
                return {name: "" if words is None else words for name, words in classes.items()}
            return {} if classes is None else classes

        if isinstance(value, dict):
            return {column: described(classes) for column, classes in value.items()}
        return {} if value is None else value

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        if len({name_key(name) for name in self.columns}) < len(self.columns):
            raise ValueError("should name each column once among text, labels and group")
        for key in ("multi_label", "flags", "aliases", "descriptions"):
            for column in getattr(self, key):
                if column not in self.labels:
                    raise ValueError(f"has {column!r} under {key}, which should be one of its labels")
        if not all(self.multi_label.values()):
            raise ValueError("should give each multi_label column a separator")
        if any(len(columns) < 2 for columns in self.flags.values()):
            raise ValueError("should list at least two columns for each entry of flags")
        if self.on_conflict == "join" and not self.multi_label:
            raise ValueError("should have a multi_label column, whose labels `on_conflict: join` can join")
        if not all(map(self.separator, self.empty_is_none)):
            raise ValueError("should have only multi-label columns under empty_is_none")
        return self

    def separator(self, label: str) -> str | None:
        """What joins the classes in a cell of this label column. None unless it is multi-label."""
        if label in self.multi_label:
            return self.multi_label[label]
        return "|" if label in self.flags else None

    @property
    def columns(self) -> list[str]:
        """The columns that are read, the texts first. The group may be one of the texts."""
        columns = list(self.text)
        for label in self.labels:
            columns += self.flags.get(label, [label])
        if self.group and self.group not in self.text:
            columns.append(self.group)
        return columns

    @property
    def required_columns(self) -> list[str]:
        return [*(name for name in self.columns if name not in self.descriptions), *self.where]


def data_settings(params: Params) -> DataSettings:
    return parse(DataSettings, params.get("data"), "data")


class CvSettings(Settings):
    folds: int = Field(default=5, ge=2, le=50)  # a row's twin folds are the bits of one integer
    stratify: bool = False
    stop_fraction: float = Field(default=0.1, gt=0, le=0.5)


def cv_settings(params: Params) -> CvSettings:
    return parse(CvSettings, params.get("cv"), "cv")
