"""Texts as token ids, packed end to end. No torch here: exported models use it too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .schema import Floats, Ints
from .text import Text

# No text of this many letters a token still fits, so the rest need not be tokenised.
LETTERS_PER_TOKEN = 30
# Tokens in a batch that is only scored, and how many of them may be padding.
SCORING_TOKENS, MOST_PADDING = 2048, 64


@dataclass(frozen=True)
class Tokens:
    ids: Ints
    type_ids: Ints
    lengths: Ints

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def positions(self) -> Ints:
        return np.arange(len(self.ids)) - np.repeat(self.starts, self.lengths)

    def take(self, rows: Ints) -> "Tokens":
        lengths = self.lengths[rows]
        index = np.arange(lengths.sum()) + np.repeat(self.starts[rows] - (np.cumsum(lengths) - lengths), lengths)
        return Tokens(self.ids[index], self.type_ids[index], lengths)

    def padded(self, pad_id: int) -> tuple[Ints, Ints, Ints]:
        """Ids, attention mask and type ids, each rows by the longest length."""
        real = np.arange(self.lengths.max()) < self.lengths[:, None]
        ids, type_ids = np.full(real.shape, pad_id, dtype=np.int64), np.zeros(real.shape, dtype=np.int64)
        ids[real], type_ids[real] = self.ids, self.type_ids
        return ids, real.astype(np.int64), type_ids

    def in_batches(self, compute: Callable[["Tokens"], list[Floats]]) -> list[Floats]:
        """Compute on batches of like length, and return each result's rows in their own order."""
        order, start, outputs = np.argsort(-self.lengths, kind="stable"), 0, []
        while start < len(order):
            longest = int(self.lengths[order[start]])
            lengths = self.lengths[order[start : start + max(1, SCORING_TOKENS // longest)]]
            size = int(np.searchsorted(np.cumsum(longest - lengths), MOST_PADDING, side="right"))
            outputs.append(compute(self.take(order[start : start + size])))
            start += size
        return [np.concatenate(parts)[np.argsort(order)] for parts in zip(*outputs, strict=True)]


class TextTokenizer:
    def __init__(self, tokenizer_json: str, max_len: int, prefix: str, token_types: bool) -> None:
        self.max_len, self.prefix, self.token_types = max_len, prefix, token_types
        self.backend = Tokenizer.from_str(tokenizer_json)
        self.backend.no_padding()
        # Always stated: ruBert-base's tokenizer has no maximum of its own.
        self.backend.enable_truncation(max_len)

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any]) -> "TextTokenizer":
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
        type_ids = np.zeros_like(ids)
        if self.token_types:
            type_ids = np.fromiter(chain.from_iterable(encoding.type_ids for encoding in encodings), dtype=np.int64)
        return Tokens(ids, type_ids, np.array([len(encoding) for encoding in encodings], dtype=np.int64))

    def truncated(self, texts: Sequence[Text]) -> list[bool]:
        return [bool(encoding.overflowing) for encoding in self._encode(texts)]

    def _encode(self, texts: Sequence[Text]) -> list[Any]:
        letters = LETTERS_PER_TOKEN * self.max_len
        inputs = [
            (self.prefix + text[0][:letters], text[1][:letters]) if len(text) == 2 else self.prefix + text[0][:letters]
            for text in texts
        ]
        return self.backend.encode_batch_fast(inputs)
