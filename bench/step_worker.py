"""One contender of bench/step.py, in a process of its own, so that it can be an earlier release.

The first line of standard input says what to set up. Each further line has a batch, and is answered with its seconds.
"""

import json
import sys
import time

import numpy as np

from dubclf.classifiers.checkpoints import CheckpointSettings, find_checkpoint
from dubclf.classifiers.encoder.fit import open_for_training, start_fit
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.frozen.layers import LayerMeans
from dubclf.classifiers.protocol import Examples, Task
from dubclf.portable.schema import LabelColumn, Schema


def make_task(texts: list[str], labels: list[int]) -> Task:
    column = LabelColumn(name="label", classes=[str(index) for index in range(max(labels) + 1)])
    examples = Examples([(text,) for text in texts], {"label": column.target(list(map(str, labels)))})
    return Task(Schema(text_columns=["text"], columns=[column]), examples)


def main() -> None:
    setup = json.loads(sys.stdin.readline())
    texts = setup["texts"]
    if "labels" in setup:
        settings = Encoder(**setup["settings"])
        work = start_fit(open_for_training(settings), settings, make_task(texts, setup["labels"])).step
    else:
        frozen = CheckpointSettings(**setup["settings"])
        encoder = LayerMeans(find_checkpoint(frozen), frozen, "cpu", False)

        def work(batch: np.ndarray) -> None:
            encoder.encode([texts[row] for row in batch])

    for line in sys.stdin:
        batch = np.array(json.loads(line))
        started = time.perf_counter()
        work(batch)
        print(time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    main()
