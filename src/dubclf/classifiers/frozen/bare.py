"""A BERT's weights in the shape that the packed forward pass reads. Importing transformers takes seconds."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from safetensors.torch import load_file
from torch.nn import functional

from dubclf.support.files import read_json

PLAIN_BERT = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}


class _Part(SimpleNamespace):
    def __call__(self, inputs: Any) -> Any:
        return self.apply(inputs)


def bare_bert(folder: Path, layers: int | None, copied: bool) -> Any:
    """None unless this is a plain BERT in one safetensors file. Unless `copied`, its weights stay mapped from that."""
    config = read_json(folder / "config.json")
    if "model_type" not in config or any(config.get(name, value) != value for name, value in PLAIN_BERT.items()):
        return None
    try:
        weights = {name.removeprefix("bert."): value for name, value in load_file(folder / "model.safetensors").items()}

        def part(name: str) -> _Part:
            own = {
                key: weights[f"{name}.{key}"].float() for key in ("weight", "bias")[: 2 - name.endswith("embeddings")]
            }
            own = {key: value.clone() if copied else value for key, value in own.items()}
            apply: Any = functional.linear if "bias" in own else functional.embedding
            if name.endswith("LayerNorm"):
                apply = partial(functional.layer_norm, normalized_shape=own["bias"].shape, eps=config["layer_norm_eps"])
            return _Part(apply=partial(apply, **own), **own)

        def parts(prefix: str, *names: str, **others: Any) -> SimpleNamespace:
            return SimpleNamespace(**{name: part(f"{prefix}.{name}") for name in names}, **others)

        def layer(prefix: str) -> SimpleNamespace:
            own, output = parts(f"{prefix}.attention.self", "query", "key", "value"), ("dense", "LayerNorm")
            return SimpleNamespace(
                attention=SimpleNamespace(**{"self": own}, output=parts(f"{prefix}.attention.output", *output)),
                intermediate=parts(f"{prefix}.intermediate", "dense", intermediate_act_fn=functional.gelu),
                output=parts(f"{prefix}.output", *output),
            )

        tables = ("word_embeddings", "position_embeddings", "token_type_embeddings")
        stack = [layer(f"encoder.layer.{at}") for at in range(layers or config["num_hidden_layers"])]
        return SimpleNamespace(
            config=SimpleNamespace(**config | PLAIN_BERT),
            embeddings=parts("embeddings", *tables, "LayerNorm"),
            encoder=SimpleNamespace(layer=stack),
        )
    except Exception:  # transformers may yet read it, and otherwise says what is wrong
        return None
