"""The prepared rows: all that training knows of the labels file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.dataset.identity import Place, RowId, TextHash, TextKey, hash_of_key, place_of, text_key
from dubclf.dataset.snapshot import MADE_UP_GROUP
from dubclf.portable.schema import Bools, Ints, Schema, Targets
from dubclf.portable.text import Text
from dubclf.support.errors import shorten
from dubclf.support.files import write_json
from dubclf.support.records import Record, check_version
from dubclf.support.tables import read_table, write_table

TEXT_FIELDS = ("text", "text_pair")


class Manifest(Record):
    """`dataset` is the same for all snapshots of one file; `digest` changes with anything in the rows."""

    dataset: str
    digest: str
    folds: int
    labels: Schema
    twin_similarity: float = 0.9
    rewordings: bool = False


@dataclass(frozen=True)
class Rows:
    """The rows in the order of their ids. Each list and array here has one item for each row.

    The table's columns are `id`, the text's hash in `key`, the `TEXT_FIELDS`, `group`, `fold`, a `label.NAME` for each
    label column, and `twin_folds`, which has a bit for each other fold that holds a twin or a rewording of the row.
    If a person has added rows, `added` tells them. If some groups have joined those that they reword, `own_group` has
    each row's group in the file.
    """

    manifest: Manifest
    table: pa.Table

    def __len__(self) -> int:
        return self.table.num_rows

    @property
    def schema(self) -> Schema:
        return self.manifest.labels

    @cached_property
    def ids(self) -> list[RowId]:
        return self.table["id"].to_pylist()

    @cached_property
    def texts(self) -> list[Text]:
        fields = TEXT_FIELDS[: len(self.schema.text_columns)]
        return list(zip(*(self.table[field].to_pylist() for field in fields), strict=True))

    @cached_property
    def text_keys(self) -> list[TextKey]:
        return list(map(text_key, self.texts))

    @cached_property
    def text_hashes(self) -> list[TextHash]:
        if "key" in self.table.column_names:
            return self.table["key"].to_pylist()
        return list(map(hash_of_key, self.text_keys))

    @cached_property
    def groups(self) -> list[str]:
        return self.table["group"].to_pylist()

    @cached_property
    def own_groups(self) -> list[str]:
        return self.table["own_group"].to_pylist() if "own_group" in self.table.column_names else self.groups

    @cached_property
    def places(self) -> list[Place]:
        return list(map(place_of, self.text_hashes, self.own_groups))

    @cached_property
    def added(self) -> Bools:
        if "added" not in self.table.column_names:
            return np.zeros(len(self), dtype=bool)
        return self.table["added"].to_numpy()

    @cached_property
    def folds(self) -> Ints:
        return self.table["fold"].to_numpy()

    @cached_property
    def targets(self) -> Targets:
        """For each label column, a matrix of rows by classes and a mask of the rows that have a label."""
        columns = self.schema.columns
        return {column.name: column.target(self.table[f"label.{column.name}"].to_pylist()) for column in columns}

    @cached_property
    def can_be_scored(self) -> bool:
        """Whether, in some label column, at least half of the rows have classes that their fold's fit can learn."""
        for target in self.targets.values():
            learnable = np.zeros(len(self), dtype=bool)
            for fold in range(self.manifest.folds):
                unlearned = ~target.matrix[self.trains(fold)].any(axis=0)
                learnable |= (self.folds == fold) & ~target.matrix[:, unlearned].any(axis=1)
            if learnable[target.given].mean() >= 0.5:
                return True
        return False

    def group_in_words(self, group: str) -> str:
        """Its name, if the user gave it one, and otherwise its first text."""
        if not MADE_UP_GROUP.fullmatch(group):
            return group
        return f"«{shorten(' | '.join(self.texts[self.groups.index(group)]), 60)}»"

    def trains(self, fold: int) -> Bools:
        """A mask of the rows that the fit scored on `fold` may learn from: neither its own nor their twins."""
        twin_in_fold = (self.table["twin_folds"].to_numpy() >> fold) & 1 == 1
        return (self.folds != fold) & ~twin_in_fold


def write_rows(folder: Path, rows: Rows) -> None:
    # The manifest rides in the table too, so that a reader never pairs one snapshot's rows with another's classes.
    metadata = {"dubclf": rows.manifest.model_dump_json()}
    write_table(folder / "rows.parquet", rows.table.replace_schema_metadata(metadata))
    write_json(folder / "manifest.json", rows.manifest)


def read_rows(folder: Path) -> Rows:
    table = read_table(folder / "rows.parquet")
    manifest = Manifest.model_validate_json(table.schema.metadata[b"dubclf"])
    check_version(folder, manifest.format_version, 1)
    return Rows(manifest, table)
