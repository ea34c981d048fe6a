"""`export --trim`, and how far an inexact export may disagree."""

import json

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

import dubclf
from dubclf.serving import trimming
from dubclf.serving.export import Agreement
from exports import assert_same_probabilities, run_without_dubclf
from support import make_bert, messages

ROWS = [*messages(), ["курьер ёлка qqzz срочно", "доставка", "высокая", "x"]]
TEXTS = [row[0] for row in messages(3, first=70)] + ["qqzz 17"]
FOREIGN = ["καλημέρα κόσμε φίλε", "ελληνικά λόγια", "հայերեն բառեր", "qqzz zzqq 17", "good morning dear friend"]
SPECIAL = ["[PAD]", "[UNK]"]


def with_tokenizer(folder, kind):
    """A tiny BERT whose tokenizer has other alphabets' tokens, and its CLS and SEP after all of them."""
    options = {"vocab_size": 260, "special_tokens": SPECIAL, "show_progress": False}
    model, splitter, decoder, trainer = {
        "wordpiece": (models.WordPiece(), pre_tokenizers.Whitespace(), decoders.WordPiece(), trainers.WordPieceTrainer),
        "unigram": (models.Unigram(), pre_tokenizers.Metaspace(), decoders.Metaspace(), trainers.UnigramTrainer),
        "bpe": (models.BPE(), pre_tokenizers.ByteLevel(), decoders.ByteLevel(), trainers.BpeTrainer),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoder
    options |= {"unk_token": "[UNK]"} if kind == "unigram" else {}
    tokenizer.train_from_iterator([row[0] for row in ROWS] + FOREIGN * 50, trainer(**options))
    tokenizer.add_special_tokens(["[CLS]", "[SEP]"])
    around = [(token, tokenizer.token_to_id(token)) for token in ("[SEP]", "[CLS]")]
    template = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=around)
    tokenizer.post_processor = processors.Sequence([processors.BertProcessing(*around)]) if kind == "bpe" else template
    make_bert(folder)
    (folder / "vocab.txt").unlink()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("tokens", "kind"), [("wordpiece", "encoder"), ("unigram", "frozen"), ("bpe", "frozen")])
def test_a_trimmed_export_gives_the_same_answers_with_fewer_tokens(project, tmp_path, monkeypatch, tokens, kind):
    monkeypatch.setattr(trimming, "ASCII_TOKENS", 0)
    checkpoint = with_tokenizer(tmp_path / "checkpoint", tokens)
    project.write(ROWS).with_encoder(checkpoint, kind=kind, epochs=1).set(cv__folds=2).fit("small")
    project.run("export", "--format", "onnx", "--trim", "--output", "out", "--model", "models/small")
    _, probabilities = run_without_dubclf("out", [*TEXTS, *FOREIGN])
    assert_same_probabilities(probabilities[: len(TEXTS)], dubclf.load("models/small").predict_proba(TEXTS))
    before, after = (Tokenizer.from_file(str(folder / "tokenizer.json")) for folder in (checkpoint, project / "out"))
    assert after.get_vocab_size() < before.get_vocab_size() - 20
    assert "these alphabets: Cyrillic." in project.text("out/README.md")
    assert json.loads(project.text("out/export.json"))["checked"]["largest_gap"] < 1e-4


def test_only_onnx_is_trimmed(trained):
    assert "only for the formats" in trained.refuse("export", "--format", "hf", "--trim", "--output", "out")


@pytest.mark.parametrize(
    ("same", "rows", "is_refused"), [(145, 149, False), (140, 149, True), (975, 1000, False), (965, 1000, True)]
)
def test_an_inexact_export_is_refused_only_when_clearly_below_the_mark(same, rows, is_refused):
    assert Agreement(rows, largest_gap=0.3, same_labels=same / rows).is_clearly_short == is_refused
