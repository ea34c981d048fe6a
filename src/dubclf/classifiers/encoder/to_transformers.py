"""A stock BertForSequenceClassification for each label column."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, BertForSequenceClassification

from dubclf.classifiers.card import transformers_card
from dubclf.classifiers.encoder.model import EncoderModel, load_encoder
from dubclf.portable.saved import Saved, Scorer
from dubclf.portable.schema import LabelColumn, Schema, Scores
from dubclf.portable.text import Text
from dubclf.support.errors import UserError
from dubclf.support.files import write_text

# The stock class puts tanh(Wx) between encoder and head, which ours lacks. With W this small a multiple of the
# identity, tanh is linear to within fp32's precision, and the head is scaled back up.
POOLER_SCALE = 2.0**-14
DEVICE_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def check_fits_stock_class(saved: Saved, model: EncoderModel) -> None:
    """Refuse a model that the stock class would run differently."""
    reasons = {
        "it pools by the mean, and the stock class reads the CLS token": saved.config["pooling"] != "cls",
        "it puts a prefix before each text, which the stock pipeline would not": bool(saved.config["prefix"]),
        "its encoder is not a BERT": model.network.encoder.config.model_type != "bert",
    }
    for reason, applies in reasons.items():
        if applies:
            raise UserError(f"This model cannot be written as a stock transformers class: {reason}. Use --format onnx.")


def column_folders(schema: Schema) -> list[str]:
    """The columns' names, as far as folders on any system can have them."""
    names = [re.sub(r"[^\w-]", "_", column.name)[:60] for column in schema.columns]
    usable = len({name.casefold() for name in names}) == len(names) and not any(map(DEVICE_NAME.fullmatch, names))
    return names if usable else [f"{index}_{name}" for index, name in enumerate(names)]


def write_transformers(saved: Saved, folder: Path) -> Scorer:
    """Write a folder for each label column, and return what was written as stock transformers runs it."""
    model = load_encoder(saved, "cpu")
    check_fits_stock_class(saved, model)
    tokenizer = AutoTokenizer.from_pretrained(saved.folder)
    for column, head, name in zip(saved.schema.columns, model.network.heads, column_folders(saved.schema), strict=True):
        temperature = saved.calibration[column.name].temperature
        _stock_classifier(model.network.encoder, head, column, temperature).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
        write_text(folder / name / "README.md", transformers_card(saved, column))
    return _StockExport(saved, folder)


def _stock_classifier(encoder: Any, head: torch.nn.Module, column: LabelColumn, temperature: float) -> Any:
    """A BertForSequenceClassification whose logits are the head's, divided by the temperature."""
    config = copy.deepcopy(encoder.config)
    config.id2label = dict(enumerate(column.classes))
    config.label2id = {label: index for index, label in enumerate(column.classes)}
    config.problem_type = "multi_label_classification" if column.multi_label else "single_label_classification"
    head_weights = head.state_dict()
    weights = {f"bert.{key}": weight for key, weight in encoder.state_dict().items()} | {
        "bert.pooler.dense.weight": torch.eye(config.hidden_size) * POOLER_SCALE,
        "bert.pooler.dense.bias": torch.zeros(config.hidden_size),
        "classifier.weight": head_weights["weight"] / (temperature * POOLER_SCALE),
        "classifier.bias": head_weights["bias"] / temperature,
    }
    return BertForSequenceClassification.from_pretrained(None, config=config, state_dict=weights, use_kernels=False)


class _StockExport(Scorer):
    """The export, as stock transformers runs it."""

    def __init__(self, saved: Saved, folder: Path) -> None:
        folders = [folder / name for name in column_folders(saved.schema)]
        self.tokenizer = AutoTokenizer.from_pretrained(folders[0])
        self.calibration = saved.calibration
        # Not mapped from their files, which Windows would then refuse to move.
        load = AutoModelForSequenceClassification.from_pretrained
        self.models = [copy.deepcopy(load(column_folder, use_kernels=False)) for column_folder in folders]

    @torch.no_grad()
    def scores(self, texts: Sequence[Text]) -> Scores:
        # The tokenizer takes a list of texts, or of pairs a list of each half.
        halves = [list(half) for half in zip(*texts, strict=True)]
        inputs = self.tokenizer(*halves, padding=True, truncation=True, return_tensors="pt")
        scores = {}
        for (name, calibration), model in zip(self.calibration.items(), self.models, strict=True):
            # Its head has the temperature built in, and raw scores do not.
            scores[name] = model(**inputs).logits.numpy() * calibration.temperature
        return scores
