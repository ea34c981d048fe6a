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
from .tokens import TextTokenizer, Tokens

INPUTS = ("input_ids", "attention_mask", "token_type_ids")


class OnnxEncoder:
    def __init__(self, saved: Saved) -> None:
        require_extra("onnx", "onnxruntime")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        try:
            path = str(saved.folder / "model.onnx")
            self.session: Any = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise ValueError(str(error)) from error
        self.saved, self.tokenizer = saved, TextTokenizer.load(saved.folder, saved.config)

    def run(self, texts: Sequence[Text], outputs: list[str]) -> list[Floats]:
        def run_batch(tokens: Tokens) -> list[Floats]:
            inputs = zip(
                INPUTS[: 2 + self.tokenizer.token_types], tokens.padded(self.saved.config["pad_id"]), strict=False
            )
            return list(map(np.asarray, self.session.run(outputs, dict(inputs))))

        return self.tokenizer(texts).in_batches(run_batch)

    def scores(self, texts: Sequence[Text]) -> Scores:
        names = [column.name for column in self.saved.schema.columns]
        return dict(zip(names, self.run(texts, [f"logits_{at}" for at in range(len(names))]), strict=True))

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return sum(self.tokenizer.truncated(texts))


class OnnxFrozen(OnnxEncoder):
    def __init__(self, saved: Saved) -> None:
        super().__init__(saved)
        self.head = KernelHead.load_head(saved.folder)

    def scores(self, texts: Sequence[Text]) -> Scores:
        features = joined_features(lambda halves: self.run([(half,) for half in halves], ["features"])[0], texts)
        return self.head.scores(features, self.saved.schema)

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return sum(any(self.tokenizer.truncated([(half,) for half in text])) for text in texts)


@dataclass(frozen=True)
class Stacked:
    parts: list[Scorer]
    weights: dict[str, list[float]]

    def scores(self, texts: Sequence[Text]) -> Scores:
        parts = [part.scores(texts) for part in self.parts]
        return {
            name: np.tensordot(weights, [part[name] for part in parts], 1) for name, weights in self.weights.items()
        }

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return max(part.count_truncated(texts) for part in self.parts)


EXPORTED: dict[str, Callable[[Saved], Scorer]] = {
    "onnx": OnnxEncoder,
    "onnx-frozen": OnnxFrozen,
    "linear": lambda saved: LinearModel.load(saved.folder, saved.schema),
}


def load_parts(saved: Saved, load_one: Callable[[Saved], Scorer]) -> Scorer:
    parts = parts_of(saved)
    return Stacked(list(map(load_one, parts)), saved.config["weights"]) if parts else load_one(saved)
