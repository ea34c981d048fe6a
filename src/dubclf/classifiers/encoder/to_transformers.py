"""A stock BertForSequenceClassification for each label column."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, BertForSequenceClassification

from dubclf.classifiers.card import transformers_card
from dubclf.classifiers.encoder.model import EncoderModel, load_encoder
from dubclf.portable.saved import Saved, Scorer
from dubclf.portable.schema import Schema, Scores
from dubclf.portable.text import Text
from dubclf.support.errors import UserError
from dubclf.support.files import write_text

# The stock class puts tanh(Wx) between encoder and head, which ours lacks. With W this small a multiple of the
# identity, tanh is linear to within fp32's precision, and the head is scaled back up.
POOLER_SCALE = 2.0**-14
DEVICE_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def check_fits_stock_class(saved: Saved, model: EncoderModel) -> None:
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
    model = load_encoder(saved, "cpu")
    check_fits_stock_class(saved, model)
    encoder, tokenizer = model.network.encoder, AutoTokenizer.from_pretrained(saved.folder)
    width = encoder.config.hidden_size
    for column, head, name in zip(saved.schema.columns, model.network.heads, column_folders(saved.schema), strict=True):
        config = copy.deepcopy(encoder.config)
        config.id2label = dict(enumerate(column.classes))
        config.label2id = {label: index for index, label in enumerate(column.classes)}
        config.problem_type = f"{'multi' if column.multi_label else 'single'}_label_classification"
        temperature, own = saved.calibration[column.name].temperature, head.state_dict()
        weights = {f"bert.{key}": weight for key, weight in encoder.state_dict().items()} | {
            "bert.pooler.dense.weight": torch.eye(width) * POOLER_SCALE,
            "bert.pooler.dense.bias": torch.zeros(width),
            "classifier.weight": own["weight"] / (temperature * POOLER_SCALE),
            "classifier.bias": own["bias"] / temperature,
        }
        BertForSequenceClassification.from_pretrained(
            None, config=config, state_dict=weights, use_kernels=False
        ).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
        write_text(folder / name / "README.md", transformers_card(saved, column))
    return _Stock(saved, folder)


class _Stock(Scorer):
    """The export, as stock transformers runs it."""

    def __init__(self, saved: Saved, folder: Path) -> None:
        folders = [folder / name for name in column_folders(saved.schema)]
        self.tokenizer, self.calibration = AutoTokenizer.from_pretrained(folders[0]), saved.calibration
        # Not mapped from their files, which Windows would then refuse to move.
        load = AutoModelForSequenceClassification.from_pretrained
        self.models = [copy.deepcopy(load(own, use_kernels=False)) for own in folders]

    @torch.no_grad()
    def scores(self, texts: Sequence[Text]) -> Scores:
        inputs = self.tokenizer(
            *map(list, zip(*texts, strict=True)), padding=True, truncation=True, return_tensors="pt"
        )
        # Its heads have the temperature built in.
        columns = zip(self.calibration.items(), self.models, strict=True)
        return {name: stock(**inputs).logits.numpy() * own.temperature for (name, own), stock in columns}
