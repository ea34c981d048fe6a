"""A checkpoint's files without the weights of the layers that `layers` leaves out."""

import re
from pathlib import Path

from dubclf.classifiers.checkpoints import Checkpoint, weight_files
from dubclf.support.files import digest, new_file
from dubclf.support.layout import STATE_FOLDER

# As in `encoder.layer.3.`, `layers.3.`, T5's `block.3.` and GPT-2's `h.3.`.
LAYER_NUMBER = re.compile(r"(?:^|\.)(?:layers?|block|h)\.(\d+)\.")


def cut_files(checkpoint: Checkpoint, layers: int) -> dict[str, Path]:
    """By name. The cut weights are written once, and kept for the next snapshot."""
    weights = STATE_FOLDER / "cut" / f"{digest(checkpoint.identity, layers)}.safetensors"
    if not weights.is_file():
        _write_kept_weights(checkpoint, layers, weights)
    others = {name: path for name, path in checkpoint.files.items() if not re.search(r"\.safetensors|\.bin", name)}
    return others | {"model.safetensors": weights}


def _write_kept_weights(checkpoint: Checkpoint, layers: int, target: Path) -> None:
    import torch
    from safetensors.torch import load_file, save

    kept = {}
    for path in weight_files(checkpoint.folder):
        if path.suffix == ".json":
            continue
        if path.suffix == ".safetensors":
            tensors = load_file(path)
        else:
            with path.open("rb") as file:
                tensors = torch.load(file, map_location="cpu", weights_only=True)
        for name, tensor in tensors.items():
            layer = LAYER_NUMBER.search(name)
            if layer is None or int(layer[1]) < layers:
                kept[name] = tensor
    # Tied weights share their memory in a .bin file. The first of them is enough.
    by_memory = {(tensor.data_ptr(), tensor.shape): name for name, tensor in reversed(kept.items())}
    with new_file(target) as draft:
        draft.write_bytes(
            save({name: kept[name].clone().contiguous() for name in by_memory.values()}, {"format": "pt"})
        )
