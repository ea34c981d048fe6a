"""A text's features, from the cache if they are there. The encoder is loaded only if some are not."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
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
from dubclf.support.language import tr

if TYPE_CHECKING:
    from dubclf.classifiers.frozen.layers import LayerMeans

# Raise it when the same text comes to give other features.
FEATURES_VERSION = 1
# Texts are encoded and stored this many at a time.
CHUNK_TEXTS = 512
CARD_CHUNK_TEXTS = 8192
PROGRESS_SECONDS = 10
CACHE_FILE = "features.sqlite"


@dataclass
class Features:
    """Call it with texts to get their features: (texts, features), float32."""

    checkpoint: Checkpoint
    settings: CheckpointSettings
    device: str
    # The folder of features.sqlite. With none, nothing is kept on disk or in memory.
    cache: Path | None
    # Whether the checkpoint lies in a saved model's folder.
    in_model: bool = False
    # Called just before torch is imported.
    on_torch: Callable[[], None] = ignore
    first_token: bool = False
    _in_memory: dict[str, EncodedText] = field(default_factory=dict)

    @cached_property
    def encoder(self) -> "LayerMeans":
        """Loaded at its first use, as importing torch and transformers takes seconds."""
        self.on_torch()
        from dubclf.classifiers.frozen.layers import LayerMeans

        return LayerMeans(self.checkpoint, self.settings, self.device, self.in_model, self.first_token)

    def __call__(self, texts: list[str]) -> Floats:
        if self.cache is None:
            return self.encoder.encode(texts)
        encoded = self.encoded(texts)
        return np.stack([np.frombuffer(encoded[text].vector, dtype=np.float32) for text in texts])

    def encoded(self, texts: list[str]) -> dict[str, EncodedText]:
        """By text, its features and what they took. They come from memory, else the cache, else the encoder."""
        missing = [text for text in dict.fromkeys(texts) if text not in self._in_memory]
        if self.cache is None:
            return {text: encoded for chunk in self._encode_in_chunks(missing) for text, encoded in chunk.items()}
        if missing:
            self._in_memory |= through_cache(self.cache / CACHE_FILE, self._source, missing, self._encode_in_chunks)
        return {text: self._in_memory[text] for text in texts}

    def truncated(self, texts: list[str]) -> set[str]:
        """Those that are too long to be read whole. The cache knows that without the encoder."""
        if self.cache is None:
            return set(compress(texts, self.encoder.tokenizer.truncated([(text,) for text in texts])))
        return {text for text, encoded in self.encoded(texts).items() if encoded.truncated}

    def cached(self, texts: list[str]) -> dict[str, Floats]:
        """By text, the features of those that are in the cache. Nothing is encoded."""
        if self.cache is None or not (self.cache / CACHE_FILE).is_file():
            return {}
        found = through_cache(self.cache / CACHE_FILE, self._source, texts, encode=lambda _: iter(()))
        return {text: np.frombuffer(encoded.vector, dtype=np.float32) for text, encoded in found.items()}

    @property
    def _source(self) -> str:
        """The checkpoint counts by its identity, so that a model's copy of it finds the same vectors."""
        settings = self.settings.model_dump(exclude={"checkpoint", "revision"})
        if self.first_token:
            settings["first_token"] = True
        return digest(FEATURES_VERSION, self.checkpoint.identity, settings)

    def _encode_in_chunks(self, texts: list[str]) -> Iterator[dict[str, EncodedText]]:
        encoder = self.encoder  # its loading must not count in the times below
        last_note = time.perf_counter()
        chunk_size = CARD_CHUNK_TEXTS if encoder.device.type == "cuda" else CHUNK_TEXTS
        for start in range(0, len(texts), chunk_size):
            chunk = texts[start : start + chunk_size]
            started = time.perf_counter()
            vectors = encoder.encode(chunk)
            seconds_per_text = (time.perf_counter() - started) / len(chunk)
            if not np.isfinite(vectors).all():
                raise UserError(
                    tr("{} gives NaN or infinite features. Its weights are damaged.", self.settings.checkpoint)
                )

            truncated = encoder.tokenizer.truncated([(text,) for text in chunk])
            device = encoder.describe_device()
            yield {
                text: EncodedText(is_truncated, seconds_per_text, device, vector.tobytes())
                for text, is_truncated, vector in zip(chunk, truncated, vectors, strict=True)
            }

            texts_left = len(texts) - start - len(chunk)
            if texts_left and time.perf_counter() - last_note > PROGRESS_SECONDS:
                time_left = duration(texts_left * seconds_per_text)
                note(tr("{:,} texts are left to encode, in about {}. Each is encoded once.", texts_left, time_left))
                last_note = time.perf_counter()
