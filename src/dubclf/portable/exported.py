"""What an export holds, run by ONNX Runtime and numpy without torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import require_extra
from .kernel import KernelHead, joined_features
from .ngrams import LinearModel
from .saved import Saved, Scorer, parts_of
from .schema import Floats, Scores
from .text import Text
from .tidying import as_trained
from .tokens import TextTokenizer, Tokens


def input_names(tokenizer: TextTokenizer) -> list[str]:
    """The names of a graph's inputs, in the order of `Tokens.padded`."""
    if tokenizer.token_types:
        return ["input_ids", "attention_mask", "token_type_ids"]
    return ["input_ids", "attention_mask"]


class OnnxEncoder:
    """A fine-tuned encoder, whose graph has an output `logits_<i>` for the i-th label column."""

    def __init__(self, saved: Saved) -> None:
        require_extra("onnx", "onnxruntime")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        try:
            path = str(saved.folder / "model.onnx")
            self.session: Any = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise ValueError(str(error)) from error
        self.saved = saved
        self.tokenizer = TextTokenizer.load(saved.folder, saved.config)

    def run(self, texts: Sequence[Text], outputs: list[str]) -> list[Floats]:
        """The graph's outputs of these names, each with a row for each text."""

        def run_batch(tokens: Tokens) -> list[Floats]:
            padded = tokens.padded(self.saved.config["pad_id"])
            inputs = dict(zip(input_names(self.tokenizer), padded, strict=False))
            return [np.asarray(output) for output in self.session.run(outputs, inputs)]

        return self.tokenizer(texts).in_batches(run_batch)

    def scores(self, texts: Sequence[Text]) -> Scores:
        names = [column.name for column in self.saved.schema.columns]
        logits = self.run(texts, [f"logits_{index}" for index in range(len(names))])
        return dict(zip(names, logits, strict=True))

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return sum(self.tokenizer.truncated(texts))


class OnnxFrozen(OnnxEncoder):
    """A frozen encoder, whose graph has the output `features`, under its kernel head."""

    def __init__(self, saved: Saved) -> None:
        super().__init__(saved)
        self.head = KernelHead.load_head(saved.folder)

    def scores(self, texts: Sequence[Text]) -> Scores:
        return self.head.scores(joined_features(self._features, texts), self.saved.schema)

    def _features(self, halves: list[str]) -> Floats:
        [features] = self.run([(half,) for half in halves], ["features"])
        return features

    def count_truncated(self, texts: Sequence[Text]) -> int:
        by_half = [self.tokenizer.truncated([(half,) for half in halves]) for halves in zip(*texts, strict=True)]
        return sum(map(any, zip(*by_half, strict=True)))


@dataclass(frozen=True)
class Stacked:
    """A stack, whose scores are a weighted sum of its parts'."""

    parts: list[Scorer]
    # For each label column, a weight for each part.
    weights: dict[str, list[float]]

    def scores(self, texts: Sequence[Text]) -> Scores:
        part_scores = [part.scores(texts) for part in self.parts]
        return {
            name: np.tensordot(weights, [scores[name] for scores in part_scores], axes=1)
            for name, weights in self.weights.items()
        }

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return max(part.count_truncated(texts) for part in self.parts)


# What loads each `kind` that the dub_config.json of an export can name.
EXPORTED: dict[str, Callable[[Saved], Scorer]] = {
    "onnx": OnnxEncoder,
    "onnx-frozen": OnnxFrozen,
    "linear": lambda saved: LinearModel.load(saved.folder, saved.schema),
}


def load_parts(saved: Saved, load_one: Callable[[Saved], Scorer]) -> Scorer:
    """The loaded model: a stack of what `load_one` makes of each part, or of a single model just that."""
    parts = parts_of(saved)
    if not parts:
        return as_trained(load_one(saved), saved)
    return Stacked([as_trained(load_one(part), part) for part in parts], saved.config["weights"])
