"""All that the report is made from, read once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dubclf.analysis.intervals import Measures, Resampling
from dubclf.analysis.mistakes import majority_predictions
from dubclf.analysis.oof import OutOfFold, read_oof
from dubclf.dataset.account import Account
from dubclf.dataset.rows import Rows
from dubclf.fits.records import ModelRecord, Provenance
from dubclf.portable.schema import Bools
from dubclf.release.choice import joint_title
from dubclf.release.current import Ranking, find_record
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.language import tr
from dubclf.support.layout import Layout
from dubclf.support.messages import Message, verbatim
from dubclf.support.records import read_record
from dubclf.support.tables import read_table


@dataclass(frozen=True)
class Result:
    """A model, or a stack of several."""

    name: str
    # The name in the report's language.
    title: str
    parts: list[ModelRecord]
    oof: OutOfFold
    measures: Measures

    @property
    def source(self) -> Provenance:
        return self.parts[0].cv.source

    @property
    def truncated_rows(self) -> int:
        return max(sum(fit.truncated_rows for fit in part.cv.fits) for part in self.parts)


def read_model_record(name: str, layout: Layout) -> ModelRecord:
    if (record := find_record(name, layout)) is None:
        raise UserError(f"{name} has no finished fit. {RUN_AGAIN}")
    return record


class Results:
    def __init__(self, rows: Rows, layout: Layout) -> None:
        ranking, account = read_record(Ranking, layout.ranking), read_record(Account, layout.account)
        if ranking is None or account is None:
            raise UserError(f"There are no results to report yet. {RUN_AGAIN}")
        self.rows, self.layout, self.ranking, self.account = rows, layout, ranking, account
        self.resampling, self._lines = Resampling(rows.groups), read_table(layout.lines)
        self.models = [
            self._result(verbatim(name), [name], read_oof(layout.oof(name), rows)) for name in ranking.ranked
        ]
        blend = ranking.blend
        self.blend = None
        if blend:
            title = joint_title(blend.parts, ranking.settings.stack)
            self.blend = self._result(title, blend.parts, read_oof(layout.blend_oof, rows))
        self.all = [*self.models, *([self.blend] if self.blend else [])]
        self.best = next(result for result in self.all if result.name == ranking.best)
        self.root = next((model for model in self.models if model.name == ranking.root), None)
        self.baseline = next((model for model in self.models if model.source.is_baseline), None)

    @cached_property
    def majority(self) -> Measures:
        targets = self.rows.targets
        predicted = {name: majority_predictions(truth.matrix, self.rows.folds) for name, truth in targets.items()}
        return self.resampling.measure(targets, predicted)

    @property
    def measures(self) -> dict[str, Measures]:
        return {result.title: result.measures for result in self.all} | {tr("majority class"): self.majority}

    @property
    def judge(self) -> Result:
        """Unlike models that agree against a label are better evidence than one."""
        return self.blend or self.models[0]

    @cached_property
    def lines(self) -> list[int]:
        """Each row's line in the labels file."""
        return self._lines["line"].to_pylist()

    def checked(self, column: str) -> Bools:
        """The rows whose label a person has kept or fixed."""
        known = f"checked.{column}" in self._lines.column_names
        return self._lines[f"checked.{column}"].to_numpy() if known else np.zeros(len(self.rows), dtype=bool)

    def text(self, row: int) -> str:
        return " || ".join(self.rows.texts[row])

    def _result(self, title: Message, parts: list[str], oof: OutOfFold) -> Result:
        records = [read_model_record(part, self.layout) for part in parts]
        return Result(
            title.english, str(title), records, oof, self.resampling.measure(self.rows.targets, oof.predicted)
        )
