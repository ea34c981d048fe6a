"""Where each prepared row came from. It is kept apart from the rows, as none of it should retrain a model."""

import json
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from dubclf.dataset.aliases import Aliases, todays_name
from dubclf.dataset.identity import CollectedId, Place, TextHash
from dubclf.dataset.labels import names_in
from dubclf.dataset.rows import Rows, read_rows
from dubclf.portable.schema import Bools, Label, LabelColumn, Target, Targets
from dubclf.portable.text import class_key
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.tables import read_table


class BulkDrops(BaseModel):
    """The rows that were dropped with a whole batch or range of lines."""

    # A drop names the row's labels, so a row that the collector has relabelled trains again.
    back: list[Place] = []
    still_dropped: list[Place] = []


@dataclass(frozen=True)
class Origins:
    """Its table has `id`, `line`, `family`, `collected_id`, and by label column `collected.` and `checked.NAME`."""

    rows: Rows
    table: pa.Table

    @classmethod
    def read(cls, path: Path, rows: Rows) -> "Origins":
        table = read_table(path)
        if table["id"].to_pylist() != rows.ids:
            raise UserError(tr("{} is not about the prepared rows. {}", path, RUN_AGAIN))
        return cls(rows, table)

    @classmethod
    def last_prepared(cls) -> "Origins | None":
        """Those that the project has now. None if there are none, or a run died while it wrote them."""
        try:
            return cls.read(DEFAULT_LAYOUT.lines, read_rows(DEFAULT_LAYOUT.processed))
        except UserError:
            return None

    @cached_property
    def columns(self) -> dict[str, LabelColumn]:
        return {column.name: column for column in self.rows.schema.columns}

    @cached_property
    def lines(self) -> list[int]:
        """Each row's line in the labels file, or 0 if a person has added it."""
        return self.table["line"].to_pylist()

    @cached_property
    def collected_ids(self) -> list[CollectedId]:
        """dubclf 0.1 and 0.2 had only the row's id."""
        return self.table["collected_id" if "collected_id" in self.table.column_names else "id"].to_pylist()

    @cached_property
    def families(self) -> list[TextHash]:
        """For each row, the first text of its family."""
        return self.table["family"].to_pylist() if "family" in self.table.column_names else self.rows.text_hashes

    def rewords(self, sources: Bools) -> Bools:
        """A mask of the rows that are in a family with one of these."""
        return np.isin(self.families, np.array(self.families)[sources])

    def checked(self, column: str) -> Bools:
        """The rows whose label a person has kept or fixed. dubclf 0.1 had none."""
        if f"checked.{column}" not in self.table.column_names:
            return np.zeros(len(self.rows), dtype=bool)
        return self.table[f"checked.{column}"].to_numpy()

    def taught(self, column: str) -> Bools:
        """The rows whose label a person has given, in place of the collector's or of none."""
        labels = self.rows.table[f"label.{column}"].to_pylist()
        is_changed = np.array(list(map(operator.ne, self.collected_labels(column), labels)), dtype=bool)
        return self.checked(column) & self.rows.targets[column].given & (is_changed | self.rows.added)

    def collected_labels(self, column: str) -> list[Label]:
        """Each row's label as the collector gave it, before any verdict. Earlier releases kept only the final one."""
        if f"collected.{column}" not in self.table.column_names:
            return self.rows.table[f"label.{column}"].to_pylist()
        return self.table[f"collected.{column}"].to_pylist()

    @cached_property
    def collected(self) -> Targets:
        """The collector's labels, in today's classes."""
        columns = self.rows.schema.columns
        return {column.name: self.in_classes_of(column, self.collected_labels(column.name)) for column in columns}

    def in_classes_of(self, column: LabelColumn, labels: Sequence[Label]) -> Target:
        """Labels or answers from another day, with the aliases applied to any name that is no class any more.

        A row is not `given` if it has no label, or has a class that is gone.
        """
        position = {class_key(name): index for index, name in enumerate(column.classes)}
        aliases = self._aliases.get(column.name, {})
        matrix = np.zeros((len(labels), len(column.classes)), dtype=bool)
        given = np.array([label is not None for label in labels], dtype=bool)
        for row, label in enumerate(labels):
            for name in names_in(label):
                key = class_key(todays_name(name, aliases, position))
                if key in position:
                    matrix[row, position[key]] = True
                else:
                    given[row] = False
        return Target(matrix, given).only(given)

    def renaming(self, column: LabelColumn, earlier_classes: list[str]) -> Bools:
        """A matrix of the earlier classes by the column's own, true where the one has become the other."""
        return self.in_classes_of(column, earlier_classes).matrix

    def new_classes(self, column: LabelColumn, earlier_classes: list[str] | None) -> Bools:
        """A mask of the column's classes that an earlier model lacks. If its classes are not known, it lacks none."""
        if earlier_classes is None:
            return np.zeros(len(column.classes), dtype=bool)
        return np.asarray(~self.renaming(column, earlier_classes).any(axis=0))

    @cached_property
    def withdrawn(self) -> set[TextHash]:
        """The texts that the user has taken out of training: test rows, their twins, and dropped rows."""
        return set(self._metadata("withdrawn", default="[]"))

    @cached_property
    def file_digest(self) -> str | None:
        """Of the labels file whose lines these are."""
        return self._metadata("file_digest", default="null")

    @cached_property
    def bulk_drops(self) -> BulkDrops:
        return BulkDrops(**self._metadata("bulk_drops", default="{}"))

    @cached_property
    def _aliases(self) -> dict[str, Aliases]:
        return self._metadata("aliases", default="{}")

    def _metadata(self, name: str, default: str) -> Any:
        return json.loads((self.table.schema.metadata or {}).get(name.encode("ascii"), default))
