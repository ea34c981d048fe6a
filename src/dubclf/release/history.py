"""A project's history on disk: its ledger, the tables of predictions that the ledger names, and the model in use.

The ledger is a list of events, which events.py defines: a batch has come, has been examined, or has raised an alarm; a
full run has scored a snapshot of the labels file; a model has gone into models/best or stayed there (an outcome); or
the past was lost (a gap).

It lives in .dubclf/ledger, which neither git nor DVC tracks, so their checkouts erase no event. A copy goes to
reports/history, which DVC carries to a clone. Reading takes the copy's events and then those that only the ledger has,
so either restores the other, and a history that is pulled late still takes effect.
"""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from dubclf.analysis.scorecard import Scorecard
from dubclf.dataset.origins import Origins
from dubclf.dataset.rows import Rows
from dubclf.release import earlier_formats
from dubclf.release.decision import Refusal
from dubclf.release.events import Action, Batch, Gap, Mark, Outcome, ScoredModel, Scoring
from dubclf.release.kept import KeptModels
from dubclf.release.ledger import Ledger
from dubclf.release.merging import NewNumbers, followed_by, merge
from dubclf.release.model import ReleasedModel, read_model
from dubclf.release.predictions import StoredAnswers
from dubclf.release.records import Answered, Release
from dubclf.support.files import read_json, whole_folder, write_json
from dubclf.support.language import Phrase
from dubclf.support.layout import Layout
from dubclf.support.records import read_record

EVENTS = "history.json"
TABLES = "predictions"
IF_DAMAGED = Phrase("Delete that file. If its copy under .dubclf/ledger or reports/history is whole, nothing is lost.")


@dataclass
class History:
    """The `record` methods change it in memory, and `save` writes it."""

    layout: Layout
    ledger: Ledger
    # By their names.
    tables: dict[str, StoredAnswers]
    # Whichever model models/best holds.
    in_use: ReleasedModel | None
    # The project's own batches that this reading has given other numbers. No summary has shown those yet.
    renumbered: NewNumbers
    # The digest of the labels file whose lines the summary gives.
    reported_file: str | None

    @property
    def standing(self) -> Outcome | None:
        """How the model in use came to be there, or to stay."""
        return self.ledger.outcome_for(self.in_use.release.key) if self.in_use else None

    @property
    def refusal(self) -> Refusal | None:
        """What was last refused in favour of the model in use."""
        return self.standing.refusal if self.standing else None

    @property
    def mark(self) -> Mark | None:
        return self.standing.mark if self.standing else None

    def scoring_of(self, rows: Rows) -> Scoring | None:
        """The latest scoring of exactly these rows."""
        scorings = self.ledger.scorings(rows.manifest.dataset)
        return next((scoring for scoring in scorings if scoring.digest == rows.manifest.digest), None)

    def record_scoring(self, origins: Origins, models: dict[str, ScoredModel], best: StoredAnswers) -> None:
        """A full run's scores on these rows."""
        rows = origins.rows
        before = self._to_compare_with(rows, best.about)
        same_rows = self.scoring_of(rows)
        scoring = Scoring(
            dataset=rows.manifest.dataset,
            digest=rows.manifest.digest,
            date=same_rows.date if same_rows else date.today(),
            rows=len(rows),
            best=best.about.name,
            models=models,
            answers=self.add_table(best),
            before=self.add_table(before) if before else None,
            file_digest=origins.file_digest,
        )
        if scoring != self.ledger.latest_scoring:
            self.ledger.events.append(scoring)

    def record_outcome(
        self,
        action: Action,
        in_use: Release,
        refusal: Refusal | None = None,
        test: Scorecard | None = None,
        mark: Mark | None = None,
    ) -> None:
        """Nothing is recorded of a quick run's model, or if all stays as it was."""
        outcome = Outcome(event=action, date=date.today(), in_use=in_use, refusal=refusal, test=test, mark=mark)
        if action != "found":
            outcome.time = f"{datetime.now():%H:%M}"
        latest = self.ledger.latest_outcome
        is_unchanged = latest and all(
            getattr(latest, name) == getattr(outcome, name) for name in ("in_use", "refusal", "test", "mark")
        )
        if not in_use.is_quick and not is_unchanged:
            self.ledger.events.append(outcome)

    def add_table(self, predictions: StoredAnswers) -> str:
        """Returns its name, for an event to hold. `save` keeps the table while `Ledger.tables_needed` has that."""
        self.tables[predictions.name] = predictions
        return predictions.name

    def save(self) -> None:
        if not self.ledger.events:
            return
        needed = self.ledger.tables_needed()
        for folder in (self.layout.ledger, self.layout.history):
            stored = {path.stem: path for path in (folder / TABLES).glob("*.parquet")}
            for name, predictions in self.tables.items():
                if name in needed and name not in stored:
                    predictions.write(folder / TABLES / f"{name}.parquet")
            write_json(folder / EVENTS, self.ledger)
            for name, path in stored.items():
                if name not in needed:
                    path.unlink()

    def _to_compare_with(self, rows: Rows, best: Answered) -> StoredAnswers | None:
        """The predictions that the summary sets this snapshot's beside, to say whether it helped.

        They are those of the model that was in use when the snapshot came or the settings changed, or else
        of the previous snapshot's best.
        """
        dataset = rows.manifest.dataset
        same_rows = self.scoring_of(rows)
        in_use = self.in_use.release.about if self.in_use else None
        has_other_settings = in_use and in_use.digest == best.digest and best.changes_since(in_use)
        if same_rows and same_rows == self.ledger.latest_scoring and not has_other_settings:
            # A rerun: the model in use may by now be this snapshot's own.
            before = self.tables.get(same_rows.before or "")
        elif self.in_use and self.in_use.release.about.dataset == dataset and not self.in_use.release.is_quick:
            before = self.in_use.predictions
        else:
            before = None
        earlier = [scoring for scoring in self.ledger.scorings(dataset) if scoring != same_rows]
        if before is None and earlier:
            return self.tables.get(earlier[-1].answers or "")
        return before


def read_history(layout: Layout) -> History:
    """It writes nothing. A project that has no ledger yet gets one in memory, from whatever it does have."""
    own = read_record(Ledger, layout.ledger / EVENTS, IF_DAMAGED) or Ledger()
    copy = read_record(Ledger, layout.history / EVENTS, IF_DAMAGED) or Ledger()
    is_first_ledger = not own.events and not copy.events
    tables: dict[str, StoredAnswers] = {}
    ledger, renumbered = merge(copy, own)
    if not copy.events:
        # It may be in an earlier format: at an upgrade, or after the checkout of a commit from before one.
        copy, tables = earlier_formats.read_snapshots(layout.history)
        ledger = followed_by(copy, own.events)
    if is_first_ledger:
        ledger.events += earlier_formats.read_installs(layout)
    for folder in (layout.history, layout.ledger):
        for path in (folder / TABLES).glob("*.parquet"):
            if path.stem not in tables:
                tables[path.stem] = StoredAnswers.read(path, IF_DAMAGED)

    best = whole_folder(layout.best)
    in_use = read_model(best) or earlier_formats.read_model_of_format_1(best, ledger, tables)
    # The copy comes and goes with the summary, in a checkout or a pull.
    reported = copy.latest_scoring or own.latest_scoring
    reported_file = (reported and reported.file_digest) or earlier_formats.read_reported_file(layout)
    history = History(layout, ledger, tables, in_use, renumbered, reported_file)
    if is_first_ledger:
        _recover_kept_models(history)
    _notice_the_model_in_use(history)
    if is_first_ledger:
        _notice_a_gap(history)
    return history


def _recover_kept_models(history: History) -> None:
    for release in KeptModels(history.layout.kept).releases():
        if history.ledger.outcome_for(release.key) is None:
            history.record_outcome("found", release)


def _notice_the_model_in_use(history: History) -> None:
    """If it is not the one that the ledger last left there."""
    in_use = history.in_use
    latest = history.ledger.latest_outcome
    if in_use is None or (latest and latest.in_use.key == in_use.release.key):
        return
    standing = history.standing
    # Only an outcome that was read from format 2 has a number, and that format kept a refusal in the folder.
    if standing and standing.number is None:
        history.record_outcome("found", in_use.release, standing.refusal, standing.test, standing.mark)
    else:
        history.record_outcome("found", in_use.release, earlier_formats.read_refusal(in_use.folder))


def _notice_a_gap(history: History) -> None:
    """If there has been a full run, and yet no batch is known. The summary warns of it, as an alarm may be lost.

    The rows of the model in use become the first batch, so that any newer rows are still judged.
    """
    ledger = history.ledger
    if any(isinstance(event, Batch) for event in ledger.events):
        return
    if not ledger.events and not _is_of_a_full_run(history.layout.final_best):
        return
    ledger.events.append(Gap(date=date.today()))
    in_use = history.in_use
    if in_use and in_use.predictions and not in_use.release.is_quick:
        keys = in_use.predictions.table["key"].to_pylist()
        ledger.events.append(Batch(dataset=in_use.release.about.dataset, number=0, rows=keys))


def _is_of_a_full_run(final_best: Path) -> bool:
    """Git keeps reports/final_best.json, so a clone has it even if it has pulled nothing."""
    try:
        return not read_json(final_best)["quick"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return False
