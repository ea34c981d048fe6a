"""Opening a checkpoint with transformers. The last one stays open, so that all folds share one loading."""

import copy
import inspect
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
import transformers
from tokenizers.normalizers import BertNormalizer
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, MODEL_MAPPING, AutoConfig, AutoTokenizer

from dubclf.classifiers.checkpoints import Checkpoint, CheckpointSettings
from dubclf.portable.tokens import TextTokenizer
from dubclf.support.errors import UserError, listing, shorten

# Unused pretraining heads are expected, and missing weights are checked below.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@dataclass(frozen=True)
class Pretrained:
    encoder: Any
    stock_tokenizer: Any
    tokenizer: TextTokenizer
    # Whether the first token sees the later ones, as it does not in a GPT.
    looks_ahead: bool

    def fresh_encoder(self) -> Any:
        """A copy to train. It shares the word table, which is most of the weights and is never written."""
        table = self.encoder.get_input_embeddings().weight
        return copy.deepcopy(self.encoder, {id(table): torch.nn.Parameter(table.detach())})


@lru_cache(maxsize=1)
def open_pretrained(checkpoint: Checkpoint, settings: CheckpointSettings) -> Pretrained:
    casing = {"do_lower_case": settings.lowercase, "strip_accents": settings.strip_accents}
    casing = {key: value for key, value in casing.items() if value is not None}
    try:
        config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
        if settings.layers:
            config.num_hidden_layers = settings.layers
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: settings.layers]
        stock_tokenizer = AutoTokenizer.from_pretrained(
            checkpoint.folder, model_max_length=settings.max_len, trust_remote_code=False, **casing
        )
        tokenizer_json = stock_tokenizer.backend_tokenizer.to_str()
        encoder = build_encoder(config, folder=str(checkpoint.folder))
        looks_ahead = config.model_type == "bert" or _looks_ahead(encoder, settings.max_len)
    except Exception as error:  # each file's reader has errors of its own
        raise UserError(
            f"The checkpoint {settings.checkpoint} could not be loaded: {shorten(str(error), 300)}"
        ) from error
    if casing and not isinstance(stock_tokenizer.backend_tokenizer.normalizer, BertNormalizer):
        raise UserError(
            f"`lowercase` and `strip_accents` need a WordPiece tokenizer, and {settings.checkpoint} has none."
        )
    if len(stock_tokenizer) > encoder.get_input_embeddings().num_embeddings:
        raise UserError(f"The tokenizer of {settings.checkpoint} has more tokens than its model. They are not a pair.")
    token_types = "token_type_ids" in stock_tokenizer.model_input_names and getattr(config, "type_vocab_size", 0) > 1
    tokenizer = TextTokenizer(tokenizer_json, settings.max_len, settings.prefix, token_types)
    return Pretrained(encoder, stock_tokenizer, tokenizer, looks_ahead)


@torch.no_grad()
def _looks_ahead(encoder: Any, length: int) -> bool:
    """Tried on the longest input, so that whatever this architecture cannot do comes out before any training."""
    ids = torch.tensor([[5] + [later] * (length - 1) for later in (6, 7)])
    first, second = encoder(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state[:, 0]
    return not torch.allclose(first, second, atol=1e-6)


def build_encoder(config: Any, folder: str | None = None, weights: dict[str, torch.Tensor] | None = None) -> Any:
    """The bare encoder in fp32, from a checkpoint's folder or from a state dict."""
    # Of a T5 this takes the encoder half.
    mapping = MODEL_FOR_TEXT_ENCODING_MAPPING if "t5" in config.model_type else MODEL_MAPPING
    if getattr(config, "is_encoder_decoder", False) and mapping is MODEL_MAPPING:
        raise ValueError("it has an encoder and a decoder, and of such models only T5's encoder can be used alone")
    architecture, config.use_cache = mapping[type(config)], False
    has_pooler = "add_pooling_layer" in inspect.signature(architecture.__init__).parameters
    encoder, loading = architecture.from_pretrained(
        folder,
        config=config,
        state_dict=weights,
        dtype=torch.float32,
        # Otherwise every switch between training and evaluation on a card asks the hub for native code.
        use_kernels=False,
        output_loading_info=True,
        **({"add_pooling_layer": False} if has_pooler else {}),
    )
    if loading["missing_keys"]:
        raise ValueError(f"it has no weights for {listing(sorted(loading['missing_keys']), 3)}")
    return encoder
