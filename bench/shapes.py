"""Randomly initialised checkpoints with the shapes and the files of the two ruBERT models. Nothing is downloaded."""

from pathlib import Path

import torch
from tokenizers.implementations import BertWordPieceTokenizer
from transformers import AutoTokenizer, BertConfig, BertForPreTraining

SHAPES = {
    "tiny2": {
        "vocab_size": 83_828,
        "hidden_size": 312,
        "num_hidden_layers": 3,
        "num_attention_heads": 12,
        "intermediate_size": 600,
        "max_position_embeddings": 2048,
    },
    "base": {
        "vocab_size": 120_138,
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "max_position_embeddings": 512,
    },
}
# The settings of params.yaml.
RECIPES = {"tiny2": {"lr": 1e-4, "batch": 64, "epochs": 20}, "base": {"lr": 3e-5, "batch": 32, "epochs": 10}}


def make_checkpoint(folder: Path, shape: str, texts: list[str], **changes: float) -> Path:
    """The vocabulary is learned from `texts`, and filled up to size with tokens that never occur."""
    folder.mkdir(parents=True)
    config = BertConfig(**(SHAPES[shape] | changes))
    learner = BertWordPieceTokenizer(lowercase=shape == "base")
    learner.train_from_iterator(texts, vocab_size=config.vocab_size, min_frequency=3, show_progress=False)
    learned = learner.get_vocab()
    # Sorted, as the learner numbers its tokens differently in every run. The first five are the special ones.
    vocabulary = sorted(learned, key=lambda token: (min(learned[token], 5), token))
    vocabulary += [f"[unused{index}]" for index in range(config.vocab_size - len(vocabulary))]
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8", newline="\n")
    torch.manual_seed(0)
    model = BertForPreTraining(config)
    config.save_pretrained(folder)
    if shape == "base":
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        model.save_pretrained(folder)
        AutoTokenizer.from_pretrained(folder, do_lower_case=False, model_max_length=2048).save_pretrained(folder)
    return folder
