"""Texts as token ids, packed end to end. No torch here: exported models use it too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from .schema import Floats, Ints
from .text import Text

# Tokens are shorter than this on average, so letters past max_len times as many need not be tokenised.
LETTERS_PER_TOKEN = 30
# A batch that is only scored has at most this many tokens, padding included, and at most this many of padding.
SCORING_TOKENS = 2048
MAX_PADDING = 64


class PaddedTokens(NamedTuple):
    """An encoder's inputs, in the order of its arguments. Each is (texts, the longest text's length)."""

    ids: Ints
    attention_mask: Ints
    type_ids: Ints


@dataclass(frozen=True)
class Tokens:
    """The tokens of some texts, one text after another with no padding. Its `len` is the number of texts."""

    # (tokens,)
    ids: Ints
    # (tokens,) Which half of a pair the token is in, or all 0 for an encoder that is not told.
    type_ids: Ints
    # (texts,)
    lengths: Ints

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        """Where each text's first token is: (texts,)."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def positions(self) -> Ints:
        """Each token's position within its own text: (tokens,)."""
        return np.arange(len(self.ids)) - np.repeat(self.starts, self.lengths)

    def take(self, rows: Ints) -> "Tokens":
        """The tokens of these texts, in this order."""
        lengths = self.lengths[rows]
        new_starts = np.cumsum(lengths) - lengths
        # A text's tokens all move by the same distance.
        sources = np.arange(lengths.sum()) + np.repeat(self.starts[rows] - new_starts, lengths)
        return Tokens(self.ids[sources], self.type_ids[sources], lengths)

    def padded(self, pad_id: int) -> PaddedTokens:
        """A row for each text, padded on the right."""
        is_token = np.arange(self.lengths.max()) < self.lengths[:, None]
        ids = np.full(is_token.shape, pad_id, dtype=np.int64)
        ids[is_token] = self.ids
        type_ids = np.zeros(is_token.shape, dtype=np.int64)
        type_ids[is_token] = self.type_ids
        return PaddedTokens(ids, is_token.astype(np.int64), type_ids)

    def in_batches(self, compute: Callable[["Tokens"], list[Floats]]) -> list[Floats]:
        """What `compute` would return for all the texts, though it is given only batches of texts of like length.

        Each array that it returns must have a row for each text of its batch.
        """
        if not len(self):
            return []
        batches = self.batches(SCORING_TOKENS, MAX_PADDING)
        results = [compute(self.take(batch)) for batch in batches]
        original_order = np.argsort(np.concatenate(batches))
        return [np.concatenate(parts)[original_order] for parts in zip(*results, strict=True)]

    def batches(self, most_tokens: int, most_padding: int) -> list[Ints]:
        """The texts' numbers, the longest first, cut into the longest runs that keep to these limits once padded."""
        remaining = np.argsort(-self.lengths, kind="stable")
        batches = []
        while len(remaining):
            longest = int(self.lengths[remaining[0]])
            candidates = remaining[: max(1, most_tokens // longest)]
            padding_so_far = np.cumsum(longest - self.lengths[candidates])
            batches.append(candidates[padding_so_far <= most_padding])
            remaining = remaining[len(batches[-1]) :]
        return batches


class TextTokenizer:
    """Turns texts or pairs into `Tokens`, cut to `max_len`. It needs the tokenizers library and not transformers.

    `prefix` goes before each text, or before the first half of a pair. `token_types` says whether the encoder is told
    which half a token is in.
    """

    def __init__(self, tokenizer_json: str, max_len: int, prefix: str, token_types: bool) -> None:
        self.max_len = max_len
        self.prefix = prefix
        self.token_types = token_types
        self.backend = Tokenizer.from_str(tokenizer_json)
        self.backend.no_padding()
        # Always stated: ruBert-base's tokenizer has no maximum of its own.
        self.backend.enable_truncation(max_len)

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any]) -> "TextTokenizer":
        """The folder's tokenizer.json, with the other arguments from `config`. A damaged file is a ValueError."""
        tokenizer_json = (folder / "tokenizer.json").read_text(encoding="utf-8")
        try:
            return cls(tokenizer_json, config["max_len"], config["prefix"], config["token_types"])
        except Exception as error:  # the tokenizers library raises nothing narrower
            raise ValueError(f"tokenizer.json: {error}") from error

    def __call__(self, texts: Sequence[Text]) -> Tokens:
        encodings = self._encode(texts)
        for encoding in encodings:
            encoding.pad(1)  # without special tokens, an empty text would have none
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), dtype=np.int64)
        if self.token_types:
            type_ids = np.fromiter(chain.from_iterable(encoding.type_ids for encoding in encodings), dtype=np.int64)
        else:
            type_ids = np.zeros_like(ids)
        lengths = np.array([len(encoding) for encoding in encodings], dtype=np.int64)
        return Tokens(ids, type_ids, lengths)

    def truncated(self, texts: Sequence[Text]) -> list[bool]:
        """For each text, whether it has more tokens than `max_len`."""
        return [bool(encoding.overflowing) for encoding in self._encode(texts)]

    def _encode(self, texts: Sequence[Text]) -> list[Any]:
        return self.backend.encode_batch_fast([self._backend_input(text) for text in texts])

    def _backend_input(self, text: Text) -> str | tuple[str, str]:
        max_letters = LETTERS_PER_TOKEN * self.max_len
        first = self.prefix + text[0][:max_letters]
        if len(text) == 2:
            return first, text[1][:max_letters]
        return first
