"""An encoder as an ONNX graph: a fine-tuned one with all its heads and their calibration."""

import inspect
import logging
import shutil
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from dubclf.classifiers.encoder.model import load_encoder
from dubclf.classifiers.encoder.network import Network
from dubclf.portable.calibration import Calibration
from dubclf.portable.exported import input_names
from dubclf.portable.saved import Saved
from dubclf.portable.tokens import TextTokenizer

# ONNX cannot hold over 2 GB in one file.
LARGEST_FILE_BYTES = 2 * 10**9


class Graph(nn.Module):
    """What is traced. Its outputs are each label column's probabilities, and then each one's logits."""

    def __init__(self, network: Network, calibrations: list[Calibration]) -> None:
        super().__init__()
        self.network = network
        self.calibrations = calibrations

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits = self.network.logits(self.network.padded_features(input_ids, attention_mask, token_type_ids))
        probabilities = []
        for scores, calibration in zip(logits, self.calibrations, strict=True):
            scaled = scores / calibration.temperature
            probabilities.append(scaled.softmax(dim=1) if calibration.thresholds is None else scaled.sigmoid())
        return (*probabilities, *logits)


def write_encoder(saved: Saved, folder: Path, int8: bool) -> dict[str, Any]:
    """Write a fine-tuned model's graph and tokenizer, and return its dub_config.json."""
    model = load_encoder(saved, "cpu")
    columns = saved.schema.columns
    graph = Graph(model.network, [saved.calibration[column.name] for column in columns])
    outputs = [f"{prefix}_{index}" for prefix in ("probabilities", "logits") for index in range(len(columns))]
    pad_id = model.network.encoder.config.pad_token_id or 0
    config = write_graph(graph, model.tokenizer, pad_id, outputs, folder, int8)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(saved.folder / name, folder / name)
    return saved.config | config | {"kind": "onnx"}


def write_graph(
    module: nn.Module,
    tokenizer: TextTokenizer,
    pad_id: int,
    outputs: list[str],
    folder: Path,
    int8: bool,
    apart: bool = False,
) -> dict[str, Any]:
    """Write model.onnx and tokenizer.json, and return the settings to run them with.

    `outputs` names what the module returns. With `apart` the weights go in a file of their own, which loads faster.
    """
    # The example has padding and no dimension of one, or the exporter would fix those in the graph.
    example = tokenizer([(text,) for text in ("а б", "а б в г д", "а б в")]).padded(pad_id)
    accepted = inspect.signature(module.forward).parameters
    names = [name for name in input_names(tokenizer) if name in accepted]
    is_large = sum(weight.nbytes for weight in module.parameters()) > LARGEST_FILE_BYTES
    logging.disable(logging.WARNING)  # the exporter and the quantiser talk of options that do not apply
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                # With gradients on, T5 fails to trace.
                module.eval().requires_grad_(False),
                tuple(map(torch.from_numpy, example[: len(names)])),
                folder / "model.onnx",
                input_names=names,
                output_names=outputs,
                dynamic_shapes=[{0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}] * len(names),
                dynamo=True,
                external_data=is_large or apart,
                verbose=False,
            )
            if int8:
                _quantise(folder / "model.onnx", is_large)
    finally:
        logging.disable(logging.NOTSET)
    (folder / "tokenizer.json").write_text(tokenizer.backend.to_str(), encoding="utf-8")
    return {"int8": int8, "pad_id": pad_id, "max_len": tokenizer.max_len, "prefix": tokenizer.prefix}


def _quantise(path: Path, is_large: bool) -> None:
    """Rewrite the graph with 8-bit weights, by ONNX Runtime's dynamic quantisation."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    graph = onnx.load(path)
    path.with_suffix(".onnx.data").unlink(missing_ok=True)
    del graph.graph.value_info[:]  # the quantiser infers shapes anew, and trips over the exporter's
    # The heads are Gemm nodes, which it would turn into MatMul and quantise, for no gain in speed.
    heads = [f"{node.name}_MatMul" for node in graph.graph.node if node.op_type == "Gemm"]
    # Signed weights are twice as fast, and with 7 bits cannot saturate on a CPU that has AVX2 and no VNNI.
    with patch.object(onnx.shape_inference, "infer_shapes_path", _infer_shapes_of_file):
        quantize_dynamic(
            graph,
            path,
            weight_type=QuantType.QInt8,
            reduce_range=True,
            per_channel=True,
            nodes_to_exclude=heads,
            use_external_data_format=is_large,
        )


def _infer_shapes_of_file(source: str, target: str) -> None:
    """In place of onnx's own, which on Windows cannot write under a TEMP such as C:\\Users\\Иван. Python can."""
    import onnx

    without_weights = onnx.load(source, load_external_data=False)
    Path(target).write_bytes(onnx.shape_inference.infer_shapes(without_weights).SerializeToString())
