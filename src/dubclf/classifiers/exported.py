"""An exported encoder, run by ONNX Runtime without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dubclf.classifiers.encoder.tokens import TextTokenizer, Tokens
from dubclf.classifiers.folder import Saved
from dubclf.dataset.schema import Floats, Schema, Scores
from dubclf.reading.text import Text
from dubclf.support.errors import require_extra

INPUTS = ("input_ids", "attention_mask", "token_type_ids")


@dataclass(frozen=True)
class OnnxModel:
    session: Any
    tokenizer: TextTokenizer
    schema: Schema
    pad_id: int

    def scores(self, texts: Sequence[Text]) -> Scores:
        logits = self.tokenizer(texts).in_batches(lambda batch: self.run(batch, "logits"))
        return {column.name: matrix for column, matrix in zip(self.schema.columns, logits, strict=True)}

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return sum(self.tokenizer.truncated(texts))

    def run(self, tokens: Tokens, output: str) -> list[Floats]:
        """One padded batch's `logits` or `probabilities`, for each label column."""
        feed = dict(zip(INPUTS[: 2 + self.tokenizer.token_types], tokens.padded(self.pad_id), strict=False))
        return list(
            map(np.asarray, self.session.run([f"{output}_{at}" for at in range(len(self.schema.columns))], feed))
        )


def load_onnx(saved: Saved, device: str = "cpu") -> OnnxModel:
    folder, config, schema = saved.folder, saved.config, saved.schema
    require_extra("onnx", "onnxruntime")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    try:
        session = onnxruntime.InferenceSession(str(folder / "model.onnx"), providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base
        raise ValueError(str(error)) from error
    return OnnxModel(session, TextTokenizer.load(folder, config), schema, config["pad_id"])
