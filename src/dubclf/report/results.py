"""All that the report is made from, read once."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dubclf.analysis.intervals import Measures, Resampling
from dubclf.analysis.mistakes import majority_predictions
from dubclf.analysis.oof import OutOfFold, read_oof
from dubclf.analysis.scorecard import Scorecard
from dubclf.dataset.account import Account
from dubclf.dataset.origins import Origins
from dubclf.dataset.rows import Rows
from dubclf.fits.records import ModelRecord, Provenance
from dubclf.portable.schema import Ints
from dubclf.release.alarms import StandingAlarm, standing_alarms
from dubclf.release.choice import joint_name, joint_title
from dubclf.release.current import Ranking, find_record
from dubclf.release.decision import LEAST_TEST_ROWS
from dubclf.release.grading import ExamResult, exam_result
from dubclf.release.history import read_history
from dubclf.report.answered import AnsweredRows
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.language import tr
from dubclf.support.layout import Layout
from dubclf.support.messages import Message, message
from dubclf.support.records import read_record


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
        raise UserError(tr("{} has no finished fit. {}", name, RUN_AGAIN))
    return record


class Results:
    def __init__(self, rows: Rows, layout: Layout) -> None:
        ranking = read_record(Ranking, layout.ranking)
        account = read_record(Account, layout.account)
        if ranking is None or account is None:
            raise UserError(tr("There are no results to report yet. {}", RUN_AGAIN))
        self.rows = rows
        self.layout = layout
        self.ranking = ranking
        self.account = account
        self.history = read_history(layout)
        self.aim = ranking.settings.whole_aim
        self.resampling = Resampling(rows.groups, aim=self.aim)
        self.origins = Origins.read(layout.lines, rows)

        # The single models, the best score first, and then their stack or blend.
        self.models = [self._result([name], layout.oof(name)) for name in ranking.ranked]
        self.all = list(self.models)
        self.blend = None
        if ranking.blend:
            is_stack = ranking.settings.stack or bool(self.aim.recall)
            self.blend = self._result(ranking.blend.parts, layout.blend_oof, is_stack)
            self.all.append(self.blend)
        # The run's choice, which is in models/best unless it is `held_back`.
        self.best = next(result for result in self.all if result.name == ranking.best)
        self.root = next((model for model in self.models if model.name == ranking.root), None)
        self.baseline = next((model for model in self.models if model.source.is_baseline), None)

    @property
    def held_back(self) -> Message | None:
        """Why models/best holds another model than the run's choice, if it does."""
        in_use = self.history.in_use
        if in_use is None or self.ranking.key == in_use.release.key:
            return None
        if not self.ranking.key:
            # A ranking of dubclf 0.1, which held nothing back. It can describe only the model that it installed.
            about = in_use.release.about
            if (about.name, about.digest) == (self.ranking.best, self.rows.manifest.digest):
                return None
            raise UserError(
                tr("The latest ranking is of dubclf 0.1, and {} has changed. {}", self.layout.best, RUN_AGAIN)
            )
        refusal = self.history.refusal
        if refusal and refusal.key == self.ranking.key:
            return refusal.reasons[0]
        return message("put_in_place")

    @property
    def leading_test(self) -> Scorecard | None:
        """The choice's scores on the test rows, if there are enough of them to count for more than its CV score."""
        test = self.ranking.test
        return test if test and test["rows"] >= LEAST_TEST_ROWS else None

    @cached_property
    def batches(self) -> Ints:
        """For each row, the number of the batch that it came in. A quick run has only one."""
        if self.ranking.quick:
            return np.zeros(len(self.rows), dtype=np.int64)
        return self.history.ledger.batch_numbers(self.rows)

    @cached_property
    def alarms(self) -> list[StandingAlarm]:
        """The bad batches, the latest first. A quick run judges none."""
        return [] if self.ranking.quick else standing_alarms(self.history, self.origins)

    @cached_property
    def exam(self) -> ExamResult | None:
        """That of the latest batch of new rows, if a model could answer any of them."""
        exam = self.history.ledger.exams(self.rows.manifest.dataset).get(int(self.batches.max()))
        return exam_result(exam, self.history, self.origins) if exam and exam.rows else None

    @cached_property
    def majority(self) -> Measures:
        """What always answering the commonest class would score."""
        targets = self.rows.targets
        predicted = {name: majority_predictions(truth) for name, truth in targets.items()}
        return self.resampling.measure(targets, predicted)

    @property
    def measures(self) -> dict[str, Measures]:
        return {result.title: result.measures for result in self.all} | {tr("majority class"): self.majority}

    @cached_property
    def answered(self) -> AnsweredRows:
        """With the stack's answers if there is one: unlike models that agree against a label are better evidence."""
        return AnsweredRows(self.origins, self.history, (self.blend or self.models[0]).oof)

    @property
    def lines(self) -> list[int]:
        return self.origins.lines

    def text(self, row: int) -> str:
        return self.answered.text(row)

    def _result(self, parts: list[str], oof_path: Path, is_stack: bool = False) -> Result:
        records = [read_model_record(part, self.layout) for part in parts]
        oof = read_oof(oof_path, self.rows)
        measures = self.resampling.measure(self.rows.targets, oof.predicted)
        return Result(joint_name(parts, is_stack), str(joint_title(parts, is_stack)), records, oof, measures)
