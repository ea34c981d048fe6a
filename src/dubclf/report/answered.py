"""The prepared rows beside answers that were given without seeing them: all that is needed to look for wrong labels."""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.oof import OutOfFold, read_oof
from dubclf.dataset.origins import Origins
from dubclf.dataset.rows import Rows
from dubclf.release.current import Ranking
from dubclf.release.history import History, read_history
from dubclf.release.predictions import StoredAnswers
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.language import tr
from dubclf.support.layout import Layout
from dubclf.support.records import read_record


@dataclass(frozen=True)
class AnsweredRows:
    origins: Origins
    history: History
    # A row that has no answer has its own label there, and a confidence of NaN.
    oof: OutOfFold

    @classmethod
    def read(cls, rows: Rows, layout: Layout) -> "AnsweredRows":
        """With the last run's answers, or while a new run is under way, with those of the model in use."""
        ranking = read_record(Ranking, layout.ranking)
        if ranking is None:
            raise UserError(tr("There are no results to report yet. {}", RUN_AGAIN))
        origins = Origins.read(layout.lines, rows)
        history = read_history(layout)
        try:
            oof = read_oof(layout.blend_oof if ranking.blend else layout.oof(ranking.ranked[0]), rows)
        except UserError:
            if not (history.in_use and history.in_use.predictions):
                raise
            oof = _from_stored_answers(history.in_use.predictions.completed(origins), origins)
        return cls(origins, history, oof)

    @property
    def rows(self) -> Rows:
        return self.origins.rows

    def text(self, row: int) -> str:
        return " || ".join(self.rows.texts[row])


def _from_stored_answers(predictions: StoredAnswers, origins: Origins) -> OutOfFold:
    """Only each answer's confidence is stored, so the rest is shared out as that answer's mistakes have been."""
    positions = predictions.positions_of(origins.rows, relabelled_too=True)
    oof = OutOfFold(logits={}, probabilities={}, predicted={}, confidences={})
    for name, column in origins.columns.items():
        answers = origins.rows.targets[name].matrix.copy()
        confidences = np.full(len(positions), np.nan)
        if predictions.answers_column(name):
            rows = np.flatnonzero(positions >= 0)
            stored = predictions.table.take(positions[rows])
            known = origins.in_classes_of(column, stored[f"pred.{name}"].to_pylist())
            answers[rows[known.given]] = known.matrix[known.given]
            confidences[rows[known.given]] = stored[f"confidence.{name}"].to_numpy()[known.given]
        sureness = confidences[:, None]
        # Answers by true classes. The half leaves a little for mistakes that have not been seen.
        confusions = answers.T.astype(np.float32) @ origins.rows.targets[name].matrix + 0.5
        others = (answers @ confusions + 1e-9) * ~answers
        shares = others / np.maximum(others.sum(axis=1, keepdims=True), 1e-9)
        oof.probabilities[name] = np.where(answers, sureness, (1 - sureness) * shares)
        oof.predicted[name] = answers
        oof.confidences[name] = confidences
    return oof
