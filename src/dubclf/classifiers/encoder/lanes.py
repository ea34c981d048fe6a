"""A batch in a fixed shape: its rows lie end to end in lanes of one width, so only the number of lanes varies."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np

from dubclf.portable.schema import Ints
from dubclf.portable.tokens import Tokens

LEAST_WIDTH = 64
# Fast attention kernels want the rows of their mask to be multiples of this.
WIDTH_GRAIN = 16
# Each shape is one CUDA graph.
MOST_SHAPES = 6
BATCHES_SAMPLED = 200
# The largest shape has this much more than any sampled batch needed.
HEADROOM = 1.15
# The owner of a token that is padding.
NOBODY = -1


@dataclass(frozen=True)
class LanePlan:
    """The shapes that one fit's batches take."""

    width: int
    # In ascending order.
    lane_counts: list[int]

    @classmethod
    def for_batches(cls, lengths: Ints, batches: list[Ints]) -> Self:
        """The few shapes that waste least on batches like these. `lengths` has every row's number of tokens."""
        width = max(LEAST_WIDTH, WIDTH_GRAIN * math.ceil(lengths.max() / WIDTH_GRAIN))
        needs = [int(_starts(lengths[batch], width).max()) // width + 1 for batch in batches]
        return cls(width, [*_least_wasteful(needs, MOST_SHAPES - 1), math.ceil(HEADROOM * max(needs))])

    @classmethod
    def for_epochs(cls, lengths: Ints, batch_rows: int) -> Self:
        """For shuffled epochs of these rows, each with a short last batch."""
        shuffler = np.random.default_rng(0)
        batches: list[Ints] = []
        while len(batches) < BATCHES_SAMPLED:
            batches += np.split(shuffler.permutation(len(lengths)), range(batch_rows, len(lengths), batch_rows))
        return cls.for_batches(lengths, batches[-2 * BATCHES_SAMPLED :])

    def lay_out(self, tokens: Tokens, pad_id: int) -> Ints:
        """Each token's id, type, position in its own row, and row: (4, lanes, width).

        It has the fewest planned lanes that hold the rows, or in the rare case that none do, as many as they need.
        """
        starts = _starts(tokens.lengths, self.width)
        needed = int(starts.max()) // self.width + 1
        lanes = [*self.lane_counts, needed][bisect_left(self.lane_counts, needed)]
        layout = np.repeat(np.array([[pad_id], [0], [0], [NOBODY]], dtype=np.int64), lanes * self.width, axis=1)
        owners = np.repeat(np.arange(len(tokens)), tokens.lengths)
        layout[:, starts[owners] + tokens.positions] = [tokens.ids, tokens.type_ids, tokens.positions, owners]
        return layout.reshape(4, lanes, self.width)


def _starts(lengths: Ints, width: int) -> Ints:
    """Where each row begins, counted through all the lanes. This is first-fit-decreasing bin packing."""
    starts = np.zeros(len(lengths), dtype=np.int64)
    filled: list[int] = []
    for row, length in sorted(enumerate(lengths.tolist()), key=lambda pair: -pair[1]):
        lane = next((lane for lane, used in enumerate(filled) if used + length <= width), len(filled))
        if lane == len(filled):
            filled.append(0)
        starts[row] = lane * width + filled[lane]
        filled[lane] += length
    return starts


def _least_wasteful(needs: list[int], count: int) -> list[int]:
    """Up to `count` lane counts that cover all the needs. The one that is missed least goes, again and again."""
    sizes, batches = (values.tolist() for values in np.unique(needs, return_counts=True))
    while len(sizes) > count:
        cheapest = min(range(len(sizes) - 1), key=lambda at: batches[at] * (sizes[at + 1] - sizes[at]))
        batches[cheapest + 1] += batches[cheapest]
        del sizes[cheapest], batches[cheapest]
    return sizes
