"""Opening a checkpoint's encoder and tokenizer with transformers, which takes seconds to import."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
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
from dubclf.support.language import tr

# Unused pretraining heads are expected, and missing weights are checked below.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@dataclass(frozen=True)
class Pretrained:
    """A checkpoint that is ready to be fine-tuned."""

    encoder: Any
    # transformers' own tokenizer, which is saved with a model. `tokenizer` is the one that encodes texts.
    stock_tokenizer: Any
    tokenizer: TextTokenizer
    # Whether the first token sees the later ones, as it does not in a GPT.
    looks_ahead: bool

    def fresh_encoder(self) -> Any:
        """A copy to train. It shares the word table, which is most of the weights and is never written."""
        table = self.encoder.get_input_embeddings().weight
        already_copied = {id(table): torch.nn.Parameter(table.detach())}
        return copy.deepcopy(self.encoder, already_copied)


@lru_cache(maxsize=1)
def open_pretrained(checkpoint: Checkpoint, settings: CheckpointSettings) -> Pretrained:
    """The checkpoint's encoder and tokenizer. The last one stays open, so that all folds share one loading."""
    encoder = open_encoder(checkpoint, settings)
    stock_tokenizer = open_stock_tokenizer(checkpoint, settings)
    tokenizer = as_text_tokenizer(stock_tokenizer, encoder.config, settings)
    check_vocabulary(tokenizer, encoder, settings)
    return Pretrained(encoder, stock_tokenizer, tokenizer, looks_ahead(encoder, settings))


def open_encoder(checkpoint: Checkpoint, settings: CheckpointSettings) -> Any:
    """The checkpoint's encoder on the CPU, cut to its first `settings.layers` layers."""
    with _loading(settings):
        config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
        if settings.layers:
            config.num_hidden_layers = settings.layers
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: settings.layers]
        return build_encoder(config, folder=str(checkpoint.folder))


def open_stock_tokenizer(checkpoint: Checkpoint, settings: CheckpointSettings) -> Any:
    """transformers' tokenizer for the checkpoint, with the casing that the settings ask for."""
    options = {"do_lower_case": settings.lowercase, "strip_accents": settings.strip_accents}
    casing = {name: value for name, value in options.items() if value is not None}
    with _loading(settings):
        stock_tokenizer = AutoTokenizer.from_pretrained(
            checkpoint.folder, model_max_length=settings.max_len, trust_remote_code=False, **casing
        )
        normalizer = stock_tokenizer.backend_tokenizer.normalizer
    if casing and not isinstance(normalizer, BertNormalizer):
        raise UserError(
            tr("`lowercase` and `strip_accents` need a WordPiece tokenizer, and {} has none.", settings.checkpoint)
        )
    return stock_tokenizer


def as_text_tokenizer(stock_tokenizer: Any, config: Any, settings: CheckpointSettings) -> TextTokenizer:
    """The same tokenizer in the form that needs no transformers. `config` is its encoder's."""
    gives_token_types = "token_type_ids" in stock_tokenizer.model_input_names
    token_types = gives_token_types and getattr(config, "type_vocab_size", 0) > 1
    with _loading(settings):
        tokenizer_json = stock_tokenizer.backend_tokenizer.to_str()
    return TextTokenizer(tokenizer_json, settings.max_len, settings.prefix, token_types)


def check_vocabulary(tokenizer: TextTokenizer, encoder: Any, settings: CheckpointSettings) -> None:
    """Refuse a tokenizer with tokens for which the encoder has no embedding."""
    if tokenizer.backend.get_vocab_size() > encoder.get_input_embeddings().num_embeddings:
        raise UserError(
            tr("The tokenizer of {} has more tokens than its model. They are not a pair.", settings.checkpoint)
        )


@torch.no_grad()
def looks_ahead(encoder: Any, settings: CheckpointSettings) -> bool:
    """Whether the first token's state depends on the later tokens.

    It is tried on the longest input, so that whatever this architecture cannot do comes out before any training.
    """
    if encoder.config.model_type == "bert":
        return True
    # Two inputs of arbitrary tokens, which have only the first one in common.
    ids = torch.tensor([[5] + [later] * (settings.max_len - 1) for later in (6, 7)])
    with _loading(settings):
        first_states = encoder(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state[:, 0]
    return not torch.allclose(first_states[0], first_states[1], atol=1e-6)


def build_encoder(config: Any, folder: str | None = None, weights: dict[str, torch.Tensor] | None = None) -> Any:
    """The encoder in fp32 with no head and no pooler, from a checkpoint's folder or from a state dict."""
    architecture = _encoder_class(config)
    config.use_cache = False
    options = {}
    if "add_pooling_layer" in inspect.signature(architecture.__init__).parameters:
        options["add_pooling_layer"] = False
    encoder, loading_info = architecture.from_pretrained(
        folder,
        config=config,
        state_dict=weights,
        dtype=torch.float32,
        # Otherwise every switch between training and evaluation on a card asks the hub for native code.
        use_kernels=False,
        output_loading_info=True,
        **options,
    )
    if loading_info["missing_keys"]:
        raise ValueError(tr("it has no weights for {}", listing(sorted(loading_info["missing_keys"]), 3)))
    return encoder


def _encoder_class(config: Any) -> Any:
    if "t5" in config.model_type:
        return MODEL_FOR_TEXT_ENCODING_MAPPING[type(config)]  # its encoder half
    if getattr(config, "is_encoder_decoder", False):
        raise ValueError(tr("it has an encoder and a decoder, and of such models only T5's encoder can be used alone"))
    return MODEL_MAPPING[type(config)]


@contextmanager
def _loading(settings: CheckpointSettings) -> Iterator[None]:
    """Turn any failure into a UserError that names the checkpoint."""
    try:
        yield
    except Exception as error:  # each file's reader has errors of its own
        raise UserError(
            tr("The checkpoint {} could not be loaded: {}", settings.checkpoint, shorten(str(error), 300))
        ) from error
