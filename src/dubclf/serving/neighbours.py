"""The prepared rows that are most like a text: by meaning if the project has frozen features, or else by letters."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol

import numpy as np

from dubclf.analysis.similar import SimilarTexts
from dubclf.classifiers.frozen.kind import Frozen, FrozenModel
from dubclf.dataset.rows import Rows
from dubclf.portable.kernel import joined_features, unit_rows
from dubclf.portable.saved import open_saved
from dubclf.portable.schema import Floats
from dubclf.portable.text import Text
from dubclf.portable.tidying import tidy_texts
from dubclf.support.errors import UserError
from dubclf.support.files import read_json
from dubclf.support.layout import DEFAULT_LAYOUT, STATE_FOLDER

# With fewer of the rows in the cache, as in a clone, computing the others would take minutes.
LEAST_CACHED = 0.8

# From the users' texts to those that a model is given.
AsRead = Callable[[list[Text]], list[Text]]


class Neighbours(Protocol):
    def __call__(self, text: Text, count: int) -> list[int]:
        """The positions of up to `count` rows, the closest first."""


def neighbours_among(rows: Rows) -> Neighbours:
    for model, as_read in _frozen_models():
        texts = as_read(rows.texts)
        vectors = model.features.cached([half for text in texts for half in text])
        cached_rows = [row for row, text in enumerate(texts) if all(half in vectors for half in text)]
        if len(cached_rows) >= LEAST_CACHED * len(rows) and model.schema.text_columns == rows.schema.text_columns:
            return _ByFeatures(model, as_read, vectors, rows, cached_rows)
    similar = SimilarTexts([" ".join(text) for text in rows.texts])
    return lambda text, count: [row for row, _ in similar.nearest(" ".join(text), count)]


def _frozen_models() -> Iterator[tuple[FrozenModel, AsRead]]:
    """The project's, the best first. Their encoders are not loaded yet."""
    scored = []
    for config in DEFAULT_LAYOUT.models.glob("[!.]*/train_config.json"):
        # A run may be replacing the folder.
        with suppress(OSError):
            training = read_json(config)
            if training["settings"].get("kind") == "frozen":
                scored.append((-training["metrics"]["cv_score"], config.parent))
    for _, folder in sorted(scored):
        with suppress(UserError, OSError):
            saved = open_saved(folder, STATE_FOLDER)
            yield Frozen.load(saved, "cpu"), tidy_texts if saved.tidies else list


class _ByFeatures:
    """By the cosine that the frozen model's own kernel goes by."""

    def __init__(
        self, model: FrozenModel, as_read: AsRead, vectors: dict[str, Floats], rows: Rows, cached_rows: list[int]
    ) -> None:
        self.model = model
        self.as_read = as_read
        self.vectors = vectors
        self.rows = np.array(cached_rows)
        self.points = self._points([rows.texts[row] for row in cached_rows])

    def __call__(self, text: Text, count: int) -> list[int]:
        cosines = self.points @ self._points([text])[0]
        return self.rows[np.argsort(-cosines, kind="stable")[:count]].tolist()

    def _points(self, texts: list[Text]) -> Floats:
        head = self.model.head
        return unit_rows(joined_features(self._features, self.as_read(texts)), head.centre, head.spread)

    def _features(self, halves: list[str]) -> Floats:
        """Only a text that is no prepared row needs the encoder. Its features are not kept."""
        if all(half in self.vectors for half in halves):
            return np.stack([self.vectors[half] for half in halves])
        return self.model.features.encoder.encode(halves)
