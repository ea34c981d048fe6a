"""The CUDA path, on a simulated card."""

from unittest import mock

import numpy as np
import pytest
import torch

import dubclf
from dubclf.classifiers.encoder import device, fit, objective
from dubclf.classifiers.frozen.layers import LayerMeans
from dubclf.classifiers.protocol import Task
from dubclf.fits import fitter
from dubclf.support import nvidia
from dubclf.support.errors import UserError
from simulated_card import SimulatedCard
from support import TOPICS, fitted, make_bert, messages
from test_encoder import SCHEMA, examples, settings_for, start


def on_card(rows=8, **changes):
    return Task(SCHEMA, examples(messages(rows)), device="cuda", **changes)


def test_a_run_learns_resumes_and_predicts_on_the_card(project, bert, monkeypatch):
    project.with_encoder(bert, precision="auto", pooling="mean", head_init="probe", epochs=5).set(
        runtime__device="cuda", cv__folds=2
    )
    run_job = fitter.run_job

    def stop_in_fold_2(job, *rest):
        if job.fold == 1:
            raise KeyboardInterrupt
        run_job(job, *rest)

    with SimulatedCard() as card:
        with monkeypatch.context() as patched:
            patched.setattr(fitter, "run_job", stop_in_fold_2)
            assert project.attempt("train", "--models", "small").status == 130
        assert fitted(project.fit("small")) == ["small fold 2/2", "small final fit"]
        operations = card.operations
        there = dubclf.load("models/small").predict_proba([row[0] for row in messages(3)])
        assert card.operations > operations
    assert project.json("models/small/train_config.json")["device"] == "Simulated card, bf16"
    assert project.score("small") > 0.6
    for found, expected in zip(
        there, dubclf.load("models/small").predict_proba(row[0] for row in messages(3)), strict=True
    ):
        assert list(found["topic"]) == sorted(TOPICS)
        assert found["topic"] == pytest.approx(expected["topic"], abs=0.05)


def test_a_tensor_on_the_wrong_device_is_caught(bert, monkeypatch):
    monkeypatch.setattr(objective, "upload", lambda array, _: torch.from_numpy(array))
    with SimulatedCard(), pytest.raises(RuntimeError, match="same device"):
        start(bert, on_card())


def test_the_host_waits_less_than_once_a_step_and_the_losses_are_the_cpus(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "HEAD_DROPOUT", 0.0)
    steady = make_bert(tmp_path / "bert", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    settings, stop = settings_for(steady, epochs=4, batch=4, lr=1e-3), examples(messages(3, 50))
    _, expected = fit.fit_encoder(settings, Task(SCHEMA, examples(messages(20)), stop))
    waits = []
    with SimulatedCard() as card:
        _, log = fit.fit_encoder(settings, on_card(20, stop=stop, on_step=lambda _: waits.append(card.waits.total())))
    assert 0 < (waits[-1] - waits[0]) / len(waits) < 0.5
    assert np.array(log.loss_curve) == pytest.approx(np.array(expected.loss_curve), abs=1e-4)
    assert log.best_epoch == expected.best_epoch


def test_a_nan_is_told_with_its_own_step_though_it_is_read_later(bert):
    with SimulatedCard():
        stepper = start(bert, on_card())
        stepper.step(np.arange(8))
        stepper.network.heads[0].weight.detach().fill_(float("nan"))
        with pytest.raises(UserError, match=r"loss became NaN or infinite at step 2\. Lower `lr`"):
            for _ in range(20):
                stepper.step(np.arange(8))


@pytest.fixture(scope="module")
def weight_bytes(bert):
    return sum(parameter.nbytes for parameter in start(bert).parameters)


def test_a_full_card_splits_the_batch_and_finishes(bert, weight_bytes):
    notes = []
    with SimulatedCard(free_bytes=12 * weight_bytes):
        _, log = fit.fit_encoder(settings_for(bert, epochs=3), on_card(on_note=notes.append))
    assert "pieces of 8" in str(notes[0])
    assert log.epochs[-1].train_loss < log.epochs[0].train_loss


def test_gradient_checkpointing_on_the_card_gives_the_same_gradients(bert):
    with SimulatedCard():
        stepper, gradients = start(bert, on_card(), batch=1), []
        for _ in range(2):
            torch.manual_seed(0)
            stepper.optimizer.zero_grad()
            stepper.backward(np.arange(1))
            gradients.append(torch.cat([parameter.grad.ravel() for parameter in stepper.parameters]).cpu())
            if not stepper.checkpointing:
                stepper._use_less_memory()
    assert stepper.checkpointing
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(("room", "message"), [(0.5, "while loading"), (3, "for the optimiser"), (4.7, "a single row")])
def test_each_lack_of_memory_has_its_own_message(bert, weight_bytes, room, message):
    with SimulatedCard(free_bytes=room * weight_bytes), pytest.raises(UserError, match=f"out of memory.* {message}"):
        fit.fit_encoder(settings_for(bert), on_card())


def test_a_model_that_does_not_fit_the_card_is_not_called_damaged(trained):
    with SimulatedCard(free_bytes=1000):
        assert "out of memory while loading the model" in trained.refuse("predict", "да")


@pytest.mark.parametrize(("by_torch", "by_driver"), [(8000, [3000]), (3000, [8000]), (3000, []), (8000, [9, 3000])])
def test_the_cap_goes_by_the_lower_free_figure(monkeypatch, by_torch, by_driver):
    cards = [nvidia.parse_card(f"card, 580.1, 12.0, 16000, {free}") for free in by_driver]
    monkeypatch.setattr(nvidia, "query_cards", lambda *options: cards[1:] if options == ("--id=GPU-b",) else cards)
    with SimulatedCard(free_bytes=by_torch * 1024**2) as card:
        device.cap_to_free_memory(torch.device("cuda:0"))
    assert card.cap_bytes == pytest.approx(2700 * 1024**2)


def test_scores_and_frozen_features_take_one_wait_and_are_the_cpus(bert, monkeypatch):
    monkeypatch.setattr(device, "CARD_BATCH_TOKENS", 500)
    data = examples(messages(30))
    settings = settings_for(bert)

    def computed(place, card=None):
        stepper = start(bert, Task(SCHEMA, data, device=place))
        layers = LayerMeans(settings.find_checkpoint(), settings, place, in_model=False)
        if card:
            card.waits.clear()
        return [*stepper.network.score(stepper.tokens), layers.encode([text for (text,) in data.texts])]

    with SimulatedCard() as card:
        there = computed("cuda", card)
        assert card.waits == {"download": 2}
        with mock.patch.object(device, "_in_large_batches", side_effect=torch.OutOfMemoryError):
            in_small_batches = computed("cuda")
    for matrices in zip(computed("cpu"), there, in_small_batches, strict=True):
        np.testing.assert_allclose(matrices[1:], [matrices[0]] * 2, atol=1e-4)


def test_the_best_weights_stay_on_the_card_only_while_it_has_room(bert, weight_bytes):
    with SimulatedCard() as card:
        stepper = start(bert, on_card())
        assert stepper.copy_weights().is_cuda
        card.cap_bytes = card.peak_bytes + weight_bytes
        assert not stepper.copy_weights().is_cuda
