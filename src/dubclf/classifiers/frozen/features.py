"""A text's features, from the cache if they are there. The encoder is loaded only if some are not."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dubclf.classifiers.checkpoints import Checkpoint, CheckpointSettings
from dubclf.classifiers.frozen.cache import EncodedText, through_cache
from dubclf.classifiers.protocol import ignore
from dubclf.portable.schema import Floats
from dubclf.support.console import duration, note
from dubclf.support.errors import UserError
from dubclf.support.files import digest

if TYPE_CHECKING:
    from dubclf.classifiers.frozen.layers import LayerMeans

# Raise it when the same text comes to give other features.
FEATURES_VERSION = 1
CHUNK_TEXTS = 512
PROGRESS_SECONDS = 10


@dataclass
class Features:
    checkpoint: Checkpoint
    settings: CheckpointSettings
    device: str
    cache: Path | None
    in_model: bool = False
    on_torch: Callable[[], None] = ignore
    _known: dict[str, EncodedText] = field(default_factory=dict)

    @cached_property
    def layers(self) -> "LayerMeans":
        self.on_torch()
        from dubclf.classifiers.frozen.layers import LayerMeans

        return LayerMeans(self.checkpoint, self.settings, self.device, self.in_model)

    def __call__(self, texts: list[str]) -> Floats:
        if self.cache is None:
            return self.layers.of(texts)
        found = self.computed(texts)
        return np.stack([np.frombuffer(found[text].vector, dtype=np.float32) for text in texts])

    def computed(self, texts: list[str]) -> dict[str, EncodedText]:
        missing = [text for text in dict.fromkeys(texts) if text not in self._known]
        if self.cache is None:
            return {text: found for chunk in self._compute(missing) for text, found in chunk.items()}
        if missing:
            settings = self.settings.model_dump(exclude={"checkpoint", "revision"})
            source = digest(FEATURES_VERSION, self.checkpoint.identity, settings)
            self._known |= through_cache(self.cache / "features.sqlite", source, missing, self._compute)
        return {text: self._known[text] for text in texts}

    def _compute(self, texts: list[str]) -> Iterator[dict[str, EncodedText]]:
        layers = self.layers
        told = time.perf_counter()
        for start in range(0, len(texts), CHUNK_TEXTS):
            chunk, started = texts[start : start + CHUNK_TEXTS], time.perf_counter()
            vectors, pace = layers.of(chunk), (time.perf_counter() - started) / len(chunk)
            if not np.isfinite(vectors).all():
                raise UserError(f"{self.settings.checkpoint} gives NaN or infinite features. Its weights are damaged.")
            truncated, device = layers.tokenizer.truncated([(text,) for text in chunk]), layers.describe_device()
            yield {
                text: EncodedText(truncated[at], pace, device, vectors[at].tobytes()) for at, text in enumerate(chunk)
            }
            if (left := len(texts) - start - len(chunk)) and time.perf_counter() - told > PROGRESS_SECONDS:
                note(f"{left:,} texts are left to encode, in about {duration(left * pace)}. Each is encoded once.")
                told = time.perf_counter()
