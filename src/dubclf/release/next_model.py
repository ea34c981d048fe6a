"""Which entry of params.yaml the summary recommends adding, and about how long that would take on a CPU."""

from typing import NamedTuple

from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.protocol import FromCheckpoint, Kind
from dubclf.fits.run import Run
from dubclf.release.choice import Choice
from dubclf.support import nvidia

# How fast two cores take texts through one encoder, for when no model of the project has been timed.
TIMED_CHECKPOINT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LETTERS_A_SECOND = 7000
LETTERS_A_TOKEN = 3
STARTING_SECONDS = 30
# What learning from a text costs, in passes that only read it.
PASSES_A_STEP = 3


class NextModel(NamedTuple):
    name: str
    seconds: float | None


def next_model(choice: Choice, run: Run) -> NextModel | None:
    """A frozen encoder first, and then a fine-tuned one. Those on the `run` list come first."""
    ranked = [model.name for model in choice.models]
    tried = {run.entries[name].ENCODER_USE for name in ranked}
    if {"frozen", "fine-tuned"} <= tried:
        return None
    wanted = "fine-tuned" if "frozen" in tried else "frozen"
    names = [
        name for name in [*run.listed, *run.entries] if name not in ranked and wanted == run.entries[name].ENCODER_USE
    ]
    if not names:
        return None
    if run.runtime.device != "cpu" and nvidia.query_cards():
        return NextModel(names[0], seconds=None)
    name = min(names, key=lambda name: _unfitness_for_a_cpu(run.entries[name]))
    return NextModel(name, _seconds_on_a_cpu(run.entries[name], choice, run))


def _unfitness_for_a_cpu(entry: Kind) -> tuple[bool, bool, bool]:
    """Only the short recipe is quick enough there. A few layers add nothing to frozen features, and the MiniLM does."""
    if not isinstance(entry, Encoder):
        return False, False, False
    return entry.head_init != "probe", entry.layers is not None, entry.checkpoint != TIMED_CHECKPOINT


def _seconds_on_a_cpu(entry: Kind, choice: Choice, run: Run) -> float | None:
    one_pass = _seconds_of_one_pass(entry, choice, run) if isinstance(entry, FromCheckpoint) else None
    if one_pass is None:
        return None
    passes = 1
    if isinstance(entry, Encoder):
        # The folds and the final fit take each row once for each fold.
        passes = run.rows.manifest.folds * PASSES_A_STEP * entry.for_rows(len(run.rows)).epochs
    return STARTING_SECONDS + passes * one_pass


def _seconds_of_one_pass(entry: FromCheckpoint, choice: Choice, run: Run) -> float | None:
    """For its encoder to read all the rows: as a frozen model was timed here, or else as we have timed it."""
    for model in choice.models:
        settings = model.sources[0].settings
        speed = model.members[0].fits[0].rows_per_second
        if speed and (settings.get("checkpoint"), settings.get("layers")) == (entry.checkpoint, entry.layers):
            return len(run.rows) / speed
    if (entry.checkpoint, entry.layers) != (TIMED_CHECKPOINT, None):
        return None
    return (
        sum(min(len(half), LETTERS_A_TOKEN * entry.max_len) for text in run.rows.texts for half in text)
        / LETTERS_A_SECOND
    )
