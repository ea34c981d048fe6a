"""Frozen features: their cache, their head, and the encoders that a user may name."""

import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import dubclf
from dubclf.classifiers.checkpoints import CheckpointSettings, find_checkpoint
from dubclf.classifiers.frozen import cache, features, layers, ridge
from dubclf.classifiers.frozen.kind import Frozen
from dubclf.classifiers.protocol import TRIAL_TEXT, Examples, Task
from dubclf.portable.kernel import unit_rows
from dubclf.portable.saved import open_saved
from dubclf.portable.schema import LabelColumn, Schema, Target
from dubclf.support import checksums
from dubclf.support.errors import UserError
from simulated_card import SimulatedCard
from support import as_csv, given, make_bert, messages, python
from test_kinds import task as contract_task

CACHE = ".dubclf/features.sqlite"


@pytest.fixture
def frozen(project, bert):
    return project.set(run=["frozen"], models__frozen={"kind": "frozen", "checkpoint": str(bert)})


@pytest.fixture
def encoded(monkeypatch):
    """The rows' texts that reach an encoder."""
    seen = []
    encode = layers.LayerMeans.encode

    def record_and_encode(self, texts):
        seen.extend(text for text in texts if text != TRIAL_TEXT)
        return encode(self, texts)

    monkeypatch.setattr(layers.LayerMeans, "encode", record_and_encode)
    return seen


def test_a_texts_features_are_computed_once(frozen, encoded):
    frozen.fit("frozen")
    assert sorted(encoded) == sorted(row[0] for row in messages())
    frozen.write([[text, topic.upper(), *rest] for text, topic, *rest in messages(41)]).fit("frozen")
    assert len(encoded) == 164
    assert frozen.score("frozen") > 0.7
    frozen.set(models__frozen__prefix="да ").fit("frozen")
    assert len(encoded) == 2 * 164


def test_the_exam_finds_all_features_in_the_cache_and_loads_no_encoder(frozen, monkeypatch):
    frozen.fit("frozen")
    frozen.run("stage", "best")
    frozen.write(messages(42)).fit("frozen")
    monkeypatch.delattr(layers, "LayerMeans")
    frozen.run("stage", "best")
    frozen.run("stage", "report")
    events = frozen.json("reports/history/history.json")["events"]
    assert [event["rows"] for event in events if event["event"] == "exam"][-1] == 8


def test_the_cache_keeps_what_a_stopped_run_had_and_outlives_damage(frozen, encoded, monkeypatch):
    monkeypatch.setattr(features, "CHUNK_TEXTS", 30)
    with monkeypatch.context() as patched:
        patched.setattr(layers.LayerMeans, "describe_device", lambda _: "CPU" if len(encoded) < 70 else sys.exit(130))
        assert frozen.attempt("train").status == 130
    frozen.fit("frozen")
    assert len(encoded) == 160 + 30
    (frozen / CACHE).write_bytes(b"x" * 5000)
    assert "features are computed again" in frozen.write(messages(41)).fit("frozen")


def scores_with_cache(bert, folder):
    model, _ = Frozen(checkpoint=str(bert)).fit(replace(contract_task(), cache=folder))
    return model.scores(contract_task().train.texts)["topic"]


def stored_vectors(path):
    with closing(sqlite3.connect(path)) as database:
        return [vector for (vector,) in database.execute("SELECT vector FROM vectors")]


def alter(path, statements):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(statements)


@pytest.mark.parametrize(
    "damage",
    [lambda vector: vector[:3] + bytes([vector[3] ^ 0x40]) + vector[4:], lambda vector: b"\xff" * 8 + vector[8:]],
    ids=["one bit", "NaN"],
)
def test_damaged_vectors_are_computed_again_and_the_scores_stay(bert, tmp_path, encoded, capsys, damage):
    clean = scores_with_cache(bert, tmp_path)
    path = tmp_path / "features.sqlite"
    content = path.read_bytes()
    for vector in stored_vectors(path)[:5]:
        content = content.replace(vector, damage(vector))
    path.write_bytes(content)
    encoded.clear()
    for _ in range(2):  # the second time, the cache is sound again
        assert scores_with_cache(bert, tmp_path) == pytest.approx(clean, abs=1e-4)
        assert len(encoded) == 5
    assert "".join(capsys.readouterr()).count("damaged for 5 of the texts") == 1


@pytest.mark.parametrize(
    "change",
    [
        "truncated = 1",
        "seconds = 0",
        "device = CAST(x'ff' AS TEXT)",
        "vector = NULL",
        "vector = substr(vector, 5)",
        "(truncated, seconds, device, vector, checksum) = "
        "(SELECT truncated, seconds, device, vector, checksum FROM vectors WHERE rowid = 2)",
    ],
)
def test_the_checksum_covers_the_whole_row(bert, tmp_path, encoded, change):
    scores_with_cache(bert, tmp_path)
    alter(tmp_path / "features.sqlite", f"UPDATE vectors SET {change} WHERE rowid = 1")
    first_text = encoded[0]
    encoded.clear()
    scores_with_cache(bert, tmp_path)
    assert encoded == [first_text]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"checksum)", b"checksun)"),
        lambda content: content.replace(b"CREATE TABLE", b"CREATE \xffABLE"),
    ],
    ids=["cut short", "a column's name", "not UTF-8"],
)
def test_a_file_that_sqlite_cannot_read_is_begun_anew(bert, tmp_path, capsys, damage):
    clean = scores_with_cache(bert, tmp_path)
    path = tmp_path / "features.sqlite"
    vectors = stored_vectors(path)
    path.write_bytes(damage(path.read_bytes()))
    assert scores_with_cache(bert, tmp_path) == pytest.approx(clean, abs=1e-4)
    assert "is damaged" in "".join(capsys.readouterr())
    assert stored_vectors(path) == vectors


def test_a_cache_that_is_only_out_of_reach_is_not_deleted(bert, tmp_path):
    (tmp_path / "features.sqlite").mkdir()
    with pytest.raises(UserError, match="cannot be used"):
        scores_with_cache(bert, tmp_path)


def test_a_cache_without_checksums_is_not_trusted(bert, tmp_path, encoded):
    clean = scores_with_cache(bert, tmp_path)
    text_count = len(encoded)
    as_0_2_left_it_and_damaged = """
        CREATE TABLE features (key TEXT UNIQUE, truncated, seconds, device, vector BLOB);
        INSERT INTO features SELECT key, truncated, seconds, device, zeroblob(length(vector)) FROM vectors;
        DROP TABLE vectors;
    """
    alter(tmp_path / "features.sqlite", as_0_2_left_it_and_damaged)
    for _ in range(2):
        assert scores_with_cache(bert, tmp_path) == pytest.approx(clean, abs=1e-4)
        assert len(encoded) == 2 * text_count


def test_the_cache_keeps_to_its_size(frozen, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 100 * 64 * 4)
    frozen.fit("frozen")
    with closing(sqlite3.connect(CACHE)) as database:
        assert database.execute("SELECT count(*) FROM vectors").fetchone() == (100,)


def test_the_model_needs_neither_checkpoint_nor_cache_and_unchanged_weights_are_not_copied(frozen, bert, monkeypatch):
    monkeypatch.setattr(checksums, "REMEMBERED_BYTES", 50_000)
    monkeypatch.setattr("dubclf.portable.files.REMEMBERED_BYTES", 50_000)
    shutil.copytree(bert, "mine")
    frozen.set(models__frozen__checkpoint="mine").run("train")
    weights = [f"models/{name}/checkpoint/model.safetensors" for name in ("frozen", "best")]
    before = [Path(path).stat().st_ino for path in weights]
    frozen.write(messages(44)).run("train")
    assert [Path(path).stat().st_ino for path in weights] == before
    assert len(set(before)) == 2
    assert frozen.json("models/best/dub_config.json")["format_version"] == 2
    assert not any(messages()[0][0].encode() in content for content in frozen.snapshot("models/best").values())
    for folder in ("mine", ".dubclf"):
        shutil.rmtree(folder)
    assert dubclf.load().predict(["курьер посылка срочно"])[0]["topic"] == "доставка"
    assert not (frozen / ".dubclf").exists()


def test_features_are_the_mean_states_after_each_quarter_on_the_cpu_and_the_card(tmp_path):
    folder = make_bert(tmp_path / "bert", num_hidden_layers=6)
    texts = ["курьер", "карта потом позже чек"]
    stock = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def stock_features(text):
        states = stock(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states
        return np.hstack([states[layer][0].mean(0) for layer in (2, 3, 5, 6)])

    def our_features(device):
        settings = CheckpointSettings(checkpoint=str(folder))
        return layers.LayerMeans(find_checkpoint(settings), settings, device, in_model=False).encode(texts)

    expected = np.stack([stock_features(text) for text in texts])
    assert our_features("cpu") == pytest.approx(expected, abs=1e-5)
    with SimulatedCard() as card:
        assert our_features("cuda") == pytest.approx(expected, abs=1e-5)
        assert card.operations


def test_the_head_is_kernel_ridge_and_landmarks_come_close(monkeypatch):
    generator = np.random.default_rng(0)
    classes = generator.integers(3, size=900)
    values = (generator.normal(size=(900, 12)) + 2 * np.eye(12)[classes]).astype(np.float32)
    schema = Schema(text_columns=["t"], columns=[LabelColumn(name="a", classes=list("xyz"))])
    target = np.eye(3)[classes]
    task = Task(schema, Examples([("",)] * 800, {"a": given(target[:800] > 0)}))
    monkeypatch.setattr(ridge, "RIDGES", (1.0,) * 3)
    rows = (values - values[:800].mean(0)) / values[:800].std(0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    kernel = np.exp(rows @ rows[:800].T - 1)
    mean = target[:800].mean(0)
    expected = kernel[800:] @ np.linalg.solve(kernel[:800] + np.eye(800), target[:800] - mean) + mean
    for exact_rows, tolerance in ((800, 1e-3), (799, 0.06)):
        monkeypatch.setattr(ridge, "EXACT_ROWS", exact_rows)
        monkeypatch.setattr(ridge, "LANDMARKS", 300)
        head = ridge.fit_head(values[:800], task, "none", 0)
        assert head.scores(values[800:], schema)["a"] / ridge.SCALE + 0.5 == pytest.approx(expected, abs=tolerance)
    assert len(head.landmarks) == 300


@pytest.mark.parametrize("exact_rows", [300, 299])
def test_each_column_is_fitted_as_if_it_were_alone(monkeypatch, exact_rows):
    monkeypatch.setattr(ridge, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(ridge, "LANDMARKS", 100)
    generator = np.random.default_rng(0)
    values = generator.normal(size=(300, 6)).astype(np.float32)
    labelled = np.arange(300) % 3 > 0
    # The first two share their rows, and call for ridges far apart.
    targets = {
        "clear": given(values[:, :2] > 0),
        "noise": given(generator.random((300, 2)) > 0.5),
        "partial": Target((values[:, 2:4] > 0) & labelled[:, None], labelled),
    }

    def scores(*names):
        columns = [LabelColumn(name=name, classes=["x", "y"], separator="|") for name in names]
        task = Task(Schema(text_columns=["t"], columns=columns), Examples([("",)] * 300, targets))
        return ridge.fit_head(values, task, "none", 0).scores(values, task.schema)

    for name, together in scores(*targets).items():
        assert together == pytest.approx(scores(name)[name], abs=1e-2)


def test_the_halves_of_a_pair_are_compared(frozen):
    words = ["курьер", "карта", "брак", "адрес", "чек", "обмен", "трек", "счёт"]
    rows = [
        [f"{one} {'я' * at}", f"{other} {'ю' * at}"]
        for at in range(1, 4)
        for one in words
        for other in (*words[at::3], one, one + " да")
    ]
    rows = [[one, other, str(one.split()[0] == other.split()[0])] for one, other in rows]
    frozen.write(rows, ["a", "b", "same"]).set(data={"text": ["a", "b"], "labels": "same", "twin_similarity": 1}).fit(
        "frozen"
    )
    assert frozen.score("frozen") > 0.8


def other_architecture(folder, name):
    make_bert(folder)
    shape = {"vocab_size": 400, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    t5 = transformers.T5Config(vocab_size=400, d_model=32, d_kv=16, d_ff=48, num_layers=2, num_heads=2)
    torch.manual_seed(0)
    make = {
        "t5 encoder": lambda: transformers.T5EncoderModel(t5),
        "t5": lambda: transformers.T5ForConditionalGeneration(t5),
        "gpt2": lambda: transformers.GPT2Model(transformers.GPT2Config(n_positions=64, **shape)),
        "roberta": lambda: transformers.RobertaModel(
            transformers.RobertaConfig(pad_token_id=3, max_position_embeddings=66, **shape)
        ),
        "bart": lambda: transformers.BartModel(
            transformers.BartConfig(vocab_size=400, d_model=16, encoder_layers=1, decoder_layers=1)
        ),
    }
    make[name]().save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("name", "kind"), [("t5 encoder", "frozen"), ("t5", "encoder"), ("gpt2", "frozen")])
def test_other_architectures_train_and_predict(project, tmp_path, name, kind):
    project.with_encoder(other_architecture(tmp_path / "other", name), kind=kind, epochs=10, lr=1e-2).fit("small")
    assert project.score("small") > 0.55
    first, second = dubclf.load("models/small").predict_proba(["курьер срочно", "карта потом"])
    assert first["topic"]["доставка"] > second["topic"]["доставка"]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gpt2", {}, "Set `pooling: mean`"),
        ("roberta", {"max_len": 64}, "at most 62 tokens"),
        ("bart", {"kind": "frozen"}, "an encoder and a decoder"),
    ],
)
def test_what_cannot_work_is_refused_plainly_by_doctor_too(project, tmp_path, name, changes, message):
    project.with_encoder(other_architecture(tmp_path / "other", name), **changes).set(run=["small"])
    assert message in project.refuse("train")
    assert message in project.attempt("doctor").out


def test_a_tokenizer_that_is_too_large_for_its_encoder_is_refused(tmp_path):
    folder = make_bert(tmp_path / "bert")
    config = transformers.BertConfig.from_pretrained(folder, vocab_size=10)
    transformers.BertModel(config).save_pretrained(folder)
    with pytest.raises(UserError, match="not a pair"):
        Frozen(checkpoint=str(folder), max_len=32).try_out()


def test_a_tokenizer_that_needs_sentencepiece_names_the_command(project, tmp_path, monkeypatch):
    monkeypatch.setattr("dubclf.classifiers.checkpoints.find_spec", lambda _: None)
    folder = make_bert(tmp_path / "other", files="base")
    (folder / "vocab.txt").rename(folder / "spiece.model")
    assert "pip install sentencepiece" in project.with_encoder(folder).refuse("train")


def test_only_a_new_text_needs_torch_and_transformers(frozen):
    script = (
        "import sys, dubclf.cli\n"
        "try: dubclf.cli.main(['train'])\n"
        "finally: print('loaded:', sorted(sys.modules.keys() & {'torch', 'transformers'}))"
    )
    (frozen / "data/checked").mkdir()
    (frozen / "data/checked/test.csv").write_text(as_csv(messages(5, 300)), encoding="utf-8")
    assert "loaded: ['torch', 'transformers']" in python(
        frozen.set(run=["tfidf", "frozen"], best={"stack": True, "guard": True}), "-c", script
    )
    (frozen / "data/checked/corrections.csv").write_text(
        f"text,column,verdict,label\n{messages()[0][0]},,drop,\n", encoding="utf-8"
    )
    output = python(frozen, "-c", script)
    assert "frozen final fit: fitted" in output
    assert "loaded: []" in output


def test_the_first_tokens_state_follows_the_means_and_has_a_cache_of_its_own(bert, tmp_path):
    settings = CheckpointSettings(checkpoint=str(bert))
    texts = [row[0] for row in messages(2)]
    means, both = (
        features.Features(find_checkpoint(settings), settings, "cpu", tmp_path, first_token=first_token)(texts)
        for first_token in (False, True)
    )
    inputs = transformers.AutoTokenizer.from_pretrained(bert)(texts, padding=True, return_tensors="pt")
    first_states = transformers.AutoModel.from_pretrained(bert)(**inputs).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(both, np.hstack([means, first_states]), atol=1e-5)


@pytest.mark.parametrize("files", ["tiny2", "base", "t5"])
def test_a_model_holds_only_the_layers_that_it_keeps_and_answers_as_with_them_all(project, tmp_path, files):
    folder = other_architecture(tmp_path / "c", files) if files == "t5" else make_bert(tmp_path / "c", files)
    project.set(models__cut={"kind": "frozen", "checkpoint": str(folder), "layers": 1}, cv__folds=2).fit("cut")
    names = " ".join(safetensors.torch.load_file(project / "models/cut/checkpoint/model.safetensors"))
    first, second = ("block.0.", "block.1.") if files == "t5" else ("layer.0.", "layer.1.")
    assert (first in names, second in names) == (True, False)
    texts = [row[0] for row in messages(2, 300)]
    whole = shutil.copytree(project / "models/cut", tmp_path / "whole", ignore=shutil.ignore_patterns("check*"))
    shutil.copytree(folder, whole / "checkpoint")
    assert dubclf.load(project / "models/cut").predict_proba(texts) == dubclf.load(whole).predict_proba(texts)


def test_similar_rows_go_by_the_projects_frozen_features_and_without_them_by_letters(frozen, encoded):
    def similar_to(text):
        [record] = frozen.run("predict", "--explain", "--model", "models/tfidf", text).records
        return [row["text"] for row in record["labels"]["topic"]["why"]["similar"]]

    frozen.set(run=["tfidf", "frozen"]).run("train")
    texts = [row["text"] for row in frozen.table()]
    model = Frozen.load(open_saved(Path("models/frozen")), "cpu")
    points = unit_rows(model.features([*texts, "щщщ ююю"]), model.head.centre, model.head.spread)
    by_features = [[texts[row] for row in np.argsort(-points[:-1] @ point)[:3]] for point in points]
    assert similar_to("щщщ ююю") == by_features[-1]

    encoded.clear()
    frozen.run("review", "--lines", "2", "--column", "topic", "--output", "sheet.csv")
    assert (encoded, f": {by_features[texts.index(messages()[0][0])][1]} (" in frozen.text("sheet.csv")) == ([], True)
    (frozen / ".dubclf/features.sqlite").unlink()
    assert similar_to("щщщ ююю") == []
