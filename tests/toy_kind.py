"""A whole kind of model in one file: each class scores the words that it has been seen with."""

from dataclasses import dataclass

import numpy as np

from dubclf.classifiers.protocol import FitLog, Kind, Model
from dubclf.support.files import json_bytes, read_json


@dataclass
class WordCounts(Model):
    # For each label column and class, each word's share of its rows.
    shares: dict

    def scores(self, texts):
        words = [" ".join(text).split() for text in texts]
        return {
            name: np.array(
                [[max((of.get(word, 0) for word in row), default=0) - 0.5 for of in classes] for row in words]
            )
            for name, classes in self.shares.items()
        }

    def save(self, folder):
        (folder / "shares.json").write_bytes(json_bytes(self.shares))
        return {}


class Toy(Kind):
    VERSION = 1
    smoothing: float = 3.0

    def fit(self, task):
        rows = [set(" ".join(text).split()) for text in task.train.texts]
        seen = {word: np.array([word in row for row in rows]) for word in sorted(set().union(*rows))}
        shares = {
            name: [
                {word: (has & positive).sum() / (has.sum() + self.smoothing) for word, has in seen.items()}
                for positive in target.matrix.T
            ]
            for name, target in task.train.targets.items()
        }
        return WordCounts(shares), FitLog()

    @classmethod
    def load(cls, saved, device):
        return WordCounts(read_json(saved.folder / "shares.json"))

    def describe(self):
        return "word counts"
