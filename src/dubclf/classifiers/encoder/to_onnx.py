"""All heads in one ONNX graph, with their calibration."""

import logging
import shutil
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from dubclf.analysis.calibration import Calibration
from dubclf.classifiers.encoder.card import onnx_card
from dubclf.classifiers.encoder.model import load_encoder
from dubclf.classifiers.encoder.network import Network
from dubclf.classifiers.exported import INPUTS, load_onnx
from dubclf.classifiers.folder import Saved, describe_model, open_saved
from dubclf.classifiers.protocol import Runner
from dubclf.support.files import write_text

KEPT_FILES = ("tokenizer.json", "tokenizer_config.json", "calibration.json", "train_config.json")


class Graph(nn.Module):
    def __init__(self, network: Network, calibrations: list[Calibration]) -> None:
        super().__init__()
        self.network, self.calibrations = network, calibrations

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits = self.network.logits(self.network.padded_features(input_ids, attention_mask, token_type_ids))
        probabilities = [
            (scores / fitted.temperature).softmax(dim=1)
            if fitted.thresholds is None
            else (scores / fitted.temperature).sigmoid()
            for scores, fitted in zip(logits, self.calibrations, strict=True)
        ]
        return (*probabilities, *logits)


def write_onnx(saved: Saved, folder: Path, int8: bool) -> Runner:
    model = load_encoder(saved, "cpu")
    columns, pad_id = saved.schema.columns, model.network.encoder.config.pad_token_id or 0
    # The example has padding and no dimension of one, or the exporter would fix those in the graph.
    example = model.tokenizer([(text,) * len(saved.schema.text_columns) for text in ("а", "а б в г", "а б")])
    inputs = tuple(map(torch.from_numpy, example.padded(pad_id)))[: 2 + model.tokenizer.token_types]
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    logging.disable(logging.WARNING)  # the exporter and the quantiser talk of options that do not apply
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                Graph(model.network, [saved.calibration[column.name] for column in columns]).eval(),
                inputs,
                folder / "model.onnx",
                input_names=INPUTS[: len(inputs)],
                output_names=[f"{kind}_{at}" for kind in ("probabilities", "logits") for at in range(len(columns))],
                dynamic_shapes=[free] * len(inputs),
                dynamo=True,
                external_data=False,
                verbose=False,
            )
            if int8:
                _quantise(folder / "model.onnx")
    finally:
        logging.disable(logging.NOTSET)
    for name in KEPT_FILES:
        shutil.copyfile(saved.folder / name, folder / name)
    describe_model(folder, saved.schema, saved.config | {"kind": "onnx", "int8": int8, "pad_id": pad_id})
    write_text(folder / "README.md", onnx_card(saved))
    exported = load_onnx(open_saved(folder))
    return lambda texts: exported.run(exported.tokenizer(texts), "probabilities")


def _quantise(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    graph = onnx.load(path)
    del graph.graph.value_info[:]  # the quantiser infers shapes anew, and trips over the exporter's
    # The heads are Gemm nodes, which it would turn into MatMul and quantise, for no gain in speed.
    heads = [f"{node.name}_MatMul" for node in graph.graph.node if node.op_type == "Gemm"]
    # Unsigned weights, as signed ones can saturate on a CPU with AVX2 and no VNNI.
    quantize_dynamic(graph, path, weight_type=QuantType.QUInt8, per_channel=True, nodes_to_exclude=heads)
