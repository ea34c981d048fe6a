"""The training step, held to stock transformers; early stopping; precision; memory."""

import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.encoder import attention, fit, network, products
from dubclf.classifiers.encoder.compact import expand_tables
from dubclf.classifiers.encoder.dropout import Masks
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.loop import EarlyStopping, Validation
from dubclf.classifiers.encoder.objective import Objective
from dubclf.classifiers.encoder.pretrained import open_pretrained
from dubclf.classifiers.protocol import Epoch, Examples, Task, class_weights
from dubclf.portable.schema import LabelColumn, Schema
from dubclf.portable.tokens import Tokens
from dubclf.support.errors import UserError
from support import ENCODER, TOPICS, URGENCIES, given, make_bert, messages

COLUMNS = [
    LabelColumn(name="topic", classes=list(TOPICS)),
    LabelColumn(name="urgency", classes=list(URGENCIES), separator="|"),
]
SCHEMA = Schema(text_columns=["text"], columns=COLUMNS)


@pytest.fixture(scope="module")
def steady_bert(tmp_path_factory):
    return make_bert(
        tmp_path_factory.mktemp("steady") / "bert", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
    )


def examples(rows, pairs=False):
    """Of very uneven length, with some cells empty."""
    texts = [(" ".join([text] * (1 + at % 4)), *([text[:9]] if pairs else [])) for at, (text, *_) in enumerate(rows)]
    topics = [None if at % 5 == 0 else row[1] for at, row in enumerate(rows)]
    urgencies = [None if at % 5 == 1 else [row[2]] for at, row in enumerate(rows)]
    return Examples(texts, {"topic": COLUMNS[0].target(topics), "urgency": COLUMNS[1].target(urgencies)})


def settings_for(checkpoint, **changes):
    return Encoder(checkpoint=str(checkpoint), **ENCODER | changes)


def start(checkpoint, task=None, **changes):
    settings = settings_for(checkpoint, **changes)
    stepper = fit.start_fit(
        open_pretrained(find_checkpoint(settings), settings), settings, task or Task(SCHEMA, examples(messages(8)))
    )
    stepper.network.dropout.p = 0.0
    return stepper


def gradients(stepper):
    return {name: weight.grad.clone() for name, weight in stepper.network.named_parameters() if weight.grad is not None}


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_logits_gradients_and_saved_weights_are_those_of_stock_dense_training(steady_bert, monkeypatch, pooling, pairs):
    monkeypatch.setattr(attention, "GROUP_COST", 500)
    data = examples(messages(8), pairs)
    stepper = start(steady_bert, Task(SCHEMA, data), pooling=pooling, lr=1e-3, weight_decay=0.5, epochs=3, clip=0.5)
    ours = stepper.network
    assert len(attention.AttentionPlan(stepper.tokens, 4).groups) > 2
    assert len(ours.encoder.get_input_embeddings().weight) < ours.encoder.config.vocab_size / 2

    tokenizer = AutoTokenizer.from_pretrained(steady_bert)
    stock = torch.nn.ModuleDict(
        {"encoder": AutoModel.from_pretrained(steady_bert, add_pooling_layer=False), "heads": copy.deepcopy(ours.heads)}
    )
    plain = [weight for name, weight in stock.named_parameters() if "bias" in name or "LayerNorm" in name]
    decayed = [weight for name, weight in stock.named_parameters() if "bias" not in name and "LayerNorm" not in name]
    optimizer = torch.optim.AdamW(
        [{"params": decayed}, {"params": plain, "weight_decay": 0}], lr=1e-3, weight_decay=0.5
    )
    schedule = get_linear_schedule_with_warmup(optimizer, 1, 6)
    for step in range(6):
        rows = np.random.default_rng(step).permutation(32)[:16]
        inputs = tokenizer(
            *map(list, zip(*(data.texts[row] for row in rows), strict=True)),
            padding=True,
            truncation=True,
            max_length=32,
            return_tensors="pt",
        )
        hidden, mask = stock["encoder"](**inputs).last_hidden_state, inputs["attention_mask"].unsqueeze(-1)
        features = hidden[:, 0] if pooling == "cls" else (hidden * mask).sum(1) / mask.sum(1)
        logits = [head(features) for head in stock["heads"]]
        topic, urgency = (torch.from_numpy(data.targets[name].matrix[rows]) for name in ("topic", "urgency"))
        loss = (
            functional.cross_entropy(logits[0], torch.where(topic.any(1), topic.int().argmax(1), -100))
            + functional.binary_cross_entropy_with_logits(logits[1][urgency.any(1)], urgency[urgency.any(1)].float())
        ) / 2
        loss.backward()
        torch.testing.assert_close(ours(stepper.tokens.take(rows)), logits, atol=1e-5, rtol=0)
        stepper.backward(rows)
        for name, weight in ours.named_parameters():
            expected = stock.get_parameter(name).grad
            if used := getattr(ours.get_submodule(name.rpartition(".")[0]), "used", torch.empty(0)).tolist():
                expected = expected[used]
            torch.testing.assert_close(
                torch.zeros_like(weight) if weight.grad is None else weight.grad, expected, atol=1e-5, rtol=0
            )
        stepper.optimizer.zero_grad()
        stepper.step(rows)
        assert stepper.losses()[-1] == pytest.approx(loss.item(), abs=1e-5)
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 0.5)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    expand_tables(ours.encoder, stepper.decay)
    assert stepper.decay < 0.999
    assert ours.state_dict().keys() == stock.state_dict().keys()
    for name, weight in ours.state_dict().items():
        # A key's bias has no effect, so Adam follows mere rounding noise in it.
        if "key.bias" not in name:
            torch.testing.assert_close(weight, stock.state_dict()[name], atol=2e-5, rtol=0)


def test_attention_with_dropout_has_the_right_gradient():
    tokens = Tokens(np.zeros(9, dtype=int), np.zeros(9, dtype=int), np.array([2, 4, 3]))
    plan = attention.AttentionPlan(tokens, 2)

    def attend(projected):
        torch.manual_seed(0)
        return attention.attend(projected, plan, Masks(0, 0.4))

    projected = torch.randn(9, 12, generator=torch.Generator().manual_seed(0)).requires_grad_()
    with pytest.warns(UserWarning, match="double precision"):
        assert torch.autograd.gradcheck(attend, projected, eps=1e-2, atol=2e-3)


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_dropout_scatters_the_features_as_much_as_stock(bert, monkeypatch, pooling):
    stepper = start(bert, pooling=pooling)
    copies = stepper.tokens.take(np.zeros(3000, dtype=int))
    with torch.no_grad():
        ours = stepper.network.train().features(copies)
        monkeypatch.setattr(network, "can_pack", lambda _: False)
        stock = stepper.network.features(copies)
    torch.testing.assert_close(ours.mean(0), stock.mean(0), atol=0.06, rtol=0)
    assert ours.std(0).mean().item() == pytest.approx(stock.std(0).mean().item(), rel=0.03)


def test_class_weights_balance_the_classes_and_empty_cells_cost_nothing():
    targets = {"topic": COLUMNS[0].target(["оплата"] * 3 + ["возврат", None])}
    assert class_weights(targets["topic"], False, "balanced")[1:] == pytest.approx([2 / 3, 2])
    logits, rows = torch.randn(5, 3, requires_grad=True), np.arange(5)
    loss = Objective(Schema(text_columns=["text"], columns=COLUMNS[:1]), targets, "balanced").loss([logits], rows, rows)
    expected = functional.cross_entropy(logits[:4], torch.tensor([1, 1, 1, 2]), weight=torch.tensor([0, 1, 3.0]))
    assert loss.item() == pytest.approx(expected.item())


def test_labels_that_do_not_match_the_heads_never_reach_the_device():
    with pytest.raises(ValueError, match="3 classes but labels for 4"):
        Objective(SCHEMA, {"topic": given(np.eye(4, dtype=bool))}, "none")


def test_the_best_epochs_weights_are_the_ones_returned(bert, monkeypatch):
    data, results = examples(messages(10)), iter([(0.9, 0.2), (0.8, 0.7), (1.0, 0.5), (1.1, 0.6), (1.2, 0.1)])
    settings = settings_for(bert, patience=3, weight_decay=0.5)
    monkeypatch.setattr(fit, "_validate", lambda *_: Validation(*next(results)))
    stopped, log = fit.fit_encoder(settings, Task(SCHEMA, data, stop=data))
    assert (log.best_epoch, len(log.epochs)) == (2, 5)
    # The final fit's way of getting there: the same schedule, ended at that epoch.
    two_epochs, _ = fit.fit_encoder(settings, Task(SCHEMA, data, last_epoch=2))
    torch.testing.assert_close(stopped.network.state_dict(), two_epochs.network.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("losses", "warm_epochs", "stops_after"), [([1] * 9, 0, 3), ([1] * 9, 3, 5), ([9, 8, 7, 6, 5, 6, 6, 6, 6], 0, 7)]
)
def test_patience_waits_for_warm_up_and_for_a_falling_loss(losses, warm_epochs, stops_after):
    stopping, epochs = EarlyStopping(patience=2), 0
    while not stopping.should_stop:
        stopping.is_best(Epoch(train_loss=0, stop_loss=losses[epochs], stop_score=0.3), warming_up=epochs < warm_epochs)
        epochs += 1
    assert epochs == stops_after


def test_a_probe_starts_the_heads_ahead_of_chance(bert):
    data = examples(messages(40))

    def first_loss(head_init):
        return start(bert, Task(SCHEMA, data), pooling="mean", head_init=head_init).backward(np.arange(160))

    assert first_loss("probe") < 0.9 * first_loss("random")


def with_cpu(monkeypatch, **capabilities):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    monkeypatch.setattr(products, "onednn_is_faster", products.onednn_is_faster.__wrapped__)


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize(
    ("is_native", "precision", "used"), [(True, "auto", "bf16"), (False, "auto", "fp32"), (True, "fp32", "fp32")]
)
def test_a_cpu_trains_in_bf16_only_natively_and_answers_in_fp32(bert, monkeypatch, packed, is_native, precision, used):
    with_cpu(monkeypatch, avx512_bf16=is_native)
    monkeypatch.setattr(network, "can_pack", lambda _: packed)
    seen = set()

    def note_precision(module, inputs, _):
        if "gelu" in type(module).__name__.lower():
            seen.add(inputs[0].dtype)

    data = examples(messages(20))
    with torch.nn.modules.module.register_module_forward_hook(note_precision):
        model, log = fit.fit_encoder(settings_for(bert, precision=precision), Task(SCHEMA, data))
        assert seen == {torch.bfloat16 if used == "bf16" else torch.float32}
        seen.clear()
        model.scores(data.texts)
    assert seen == {torch.float32}
    assert log.device == f"CPU, {used}"
    assert log.epochs[-1].train_loss < 0.6 * log.epochs[0].train_loss
    assert {weight.dtype for weight in model.network.parameters()} == {torch.float32}


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_gradients_in_bf16_are_those_in_fp32_at_each_step_and_in_pieces(steady_bert, monkeypatch, pooling):
    with_cpu(monkeypatch, avx512_bf16=True)
    exact, rounded = (start(steady_bert, pooling=pooling, precision=precision) for precision in ("fp32", "auto"))
    for batch, piece_rows in ((np.arange(16), 16), (np.arange(16, 31), 4), (np.array([3]), 1)):
        rounded.piece_rows = piece_rows
        for stepper in (exact, rounded):
            stepper.optimizer.zero_grad()
            stepper.backward(batch)
        expected, found = gradients(exact), gradients(rounded)
        assert found.keys() == expected.keys()
        for name in (name for name in expected if "key.bias" not in name):
            assert (found[name] - expected[name]).norm() <= 0.08 * expected[name].norm(), name


def test_the_other_fp32_product_gives_the_same_scores(bert, monkeypatch):
    stepper = start(bert)
    with_cpu(monkeypatch)
    usual = stepper.network.score(stepper.tokens)
    monkeypatch.setattr(products, "onednn_is_faster", lambda: True)
    by_onednn = []
    linear = functional.linear
    monkeypatch.setattr(
        functional, "linear", lambda rows, *rest: by_onednn.append(rows.is_mkldnn) or linear(rows, *rest)
    )
    other = stepper.network.score(stepper.tokens)
    assert any(by_onednn)
    torch.testing.assert_close(other, usual, atol=1e-5, rtol=0)


def limit_memory(stepper, monkeypatch, fits):
    forward = stepper.network.forward

    def short_of_memory(tokens):
        if not fits(tokens):
            raise torch.OutOfMemoryError
        return forward(tokens)

    monkeypatch.setattr(stepper.network, "forward", short_of_memory)


@pytest.mark.parametrize(("packed", "needs_checkpointing"), [(True, False), (False, False), (False, True)])
def test_a_split_batch_has_the_whole_batchs_loss_and_gradients(steady_bert, monkeypatch, packed, needs_checkpointing):
    monkeypatch.setattr(network, "can_pack", lambda _: packed)
    batch, notes, task = np.arange(16), [], examples(messages(8))
    whole = start(steady_bert, class_weights="balanced")
    split = start(steady_bert, Task(SCHEMA, task, on_note=notes.append), class_weights="balanced")
    layer_calls = []
    split.network.encoder.encoder.layer[0].intermediate.register_forward_hook(lambda *_: layer_calls.append(1))
    # By tokens, so that it can run out after some pieces have left their gradients.
    limit_memory(
        split,
        monkeypatch,
        lambda tokens: split.checkpointing if needs_checkpointing else len(tokens.ids) <= 42,
    )
    assert split.backward(batch).item() == pytest.approx(whole.backward(batch).item(), abs=1e-6)
    torch.testing.assert_close(gradients(split), gradients(whole), atol=1e-6, rtol=0)
    assert "pieces of 8" in str(notes[0])
    assert ("checkpointing" in str(notes[-1])) == needs_checkpointing
    if needs_checkpointing:
        assert len(layer_calls) == 2 * len(batch), "each row's forward pass is run again for its backward pass"


def test_the_trial_of_the_longest_batch_finds_the_split_and_learns_nothing(bert, monkeypatch):
    stepper = start(bert)
    before = copy.deepcopy(stepper.network.state_dict())
    limit_memory(stepper, monkeypatch, lambda tokens: len(tokens) * tokens.lengths.max() <= 4 * 32)
    stepper.try_longest_batch()
    assert (stepper.piece_rows, gradients(stepper)) == (4, {})
    torch.testing.assert_close(stepper.network.state_dict(), before, atol=0, rtol=0)


def test_a_loss_that_turns_nan_stops_the_fit(bert):
    stepper = start(bert)
    stepper.step(np.arange(8))
    stepper.network.heads[0].weight.data.fill_(float("nan"))
    with pytest.raises(UserError, match=r"loss became NaN or infinite at step 2\. Lower `lr`"):
        stepper.step(np.arange(8))


def test_a_finished_fit_is_freed_without_waiting_for_the_collector(bert, monkeypatch):
    with_cpu(monkeypatch, avx512_bf16=True)
    data = examples(messages(8))
    fit.fit_encoder(settings_for(bert, epochs=1), Task(SCHEMA, data))
    gc.disable()
    try:
        model, _ = fit.fit_encoder(settings_for(bert, epochs=2, precision="auto"), Task(SCHEMA, data, stop=data))
        weights = list(map(weakref.ref, model.network.parameters()))
        del model
        assert not any(weight() is not None for weight in weights)
    finally:
        gc.enable()
