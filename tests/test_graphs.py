"""The step of fixed shapes, its CUDA graphs on the simulated card, their trial, and each way back to the plain step."""

import gc
import os
import sys
import tempfile
import weakref
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from dubclf.classifiers.encoder import device, fit, fixed_step, graph_trial, graph_verdicts
from dubclf.classifiers.encoder.fixed_step import FixedStepper
from dubclf.classifiers.encoder.lanes import MOST_SHAPES, NOBODY, LanePlan
from dubclf.classifiers.encoder.step import NotFiniteError
from dubclf.classifiers.protocol import Task
from dubclf.fits.settings import NO_GRAPHS
from dubclf.pipeline import restart
from dubclf.portable.tokens import Tokens
from dubclf.support.errors import UserError
from simulated_card import SimulatedCard
from support import ROOT, fitted, make_bert, messages, python
from test_encoder import SCHEMA, examples, settings_for, start, steady_bert  # noqa: F401

ORDER = np.random.default_rng(0).permutation(32)
# Two shapes in turn, and a short last batch.
BATCHES = [ORDER[:12], ORDER[12:24], ORDER[24:27]] * 4


@pytest.fixture
def steady(steady_bert):  # noqa: F811
    """A checkpoint with no dropout."""
    return steady_bert


def learned(stepper):
    for batch in BATCHES:
        stepper.step(batch)
    # The keys' biases have no true gradient, and Adam moves them by rounding alone.
    named = stepper.network.named_parameters()
    weights = [weight.detach().cpu().ravel() for name, weight in named if "key.bias" not in name]
    return stepper.losses(), torch.cat(weights), stepper.decay


def assert_alike(first, second):
    assert first[0] == pytest.approx(second[0], abs=1e-4)
    torch.testing.assert_close(first[1], second[1], atol=2e-4, rtol=0)
    assert first[2] == second[2]


def test_lanes_hold_every_token_once_in_few_shapes_with_little_padding():
    chance = np.random.default_rng(0)
    lengths = chance.integers(3, 40, 1000)
    tokens = Tokens(chance.integers(1, 99, lengths.sum()), chance.integers(0, 2, lengths.sum()), lengths)
    plan = LanePlan.for_epochs(lengths, 32)
    # The last is longer than any that the plan has seen.
    batches = [*np.split(chance.permutation(1000), range(32, 1000, 32)), np.argsort(-lengths)[:32]]
    layouts = [plan.lay_out(tokens.take(batch), pad_id=0) for batch in batches]
    for batch, (ids, type_ids, positions, owners) in zip(batches, layouts, strict=True):
        for number, row in enumerate(batch):
            own = tokens.take(np.array([row]))
            assert len(np.unique(np.nonzero(owners == number)[0])) == 1
            assert np.array_equal(
                np.stack([ids, type_ids, positions])[:, owners == number], [own.ids, own.type_ids, own.positions]
            )
    assert len({layout.shape for layout in layouts[:-1]}) <= MOST_SHAPES
    assert np.concatenate([layout[3].ravel() == NOBODY for layout in layouts[:-1]]).mean() < 0.15


@pytest.mark.parametrize(
    "changes",
    [{"pooling": "cls", "class_weights": "balanced", "clip": 0.1}, {"pooling": "mean", "head_lr": 1e-2, "clip": None}],
)
@pytest.mark.parametrize("pairs", [False, True])
def test_its_loss_gradients_and_weights_are_the_plain_steps_whether_called_or_replayed(steady, changes, pairs):
    def new_stepper(place="cpu"):
        task = Task(SCHEMA, examples(messages(8), pairs), device=place)
        return start(steady, task, batch=12, epochs=4, lr=1e-3, weight_decay=0.3, **changes)

    def first_gradients(stepper):
        seen = []

        def note_them(*_):
            seen.extend(torch.zeros_like(one) if one.grad is None else one.grad.clone() for one in stepper.parameters)

        stepper.optimizer.register_step_pre_hook(note_them)
        stepper.step(BATCHES[-1])
        return seen

    torch.testing.assert_close(first_gradients(FixedStepper.in_place_of(new_stepper())), first_gradients(new_stepper()))
    expected = learned(new_stepper())
    assert_alike(learned(FixedStepper.in_place_of(new_stepper())), expected)
    with SimulatedCard() as card:
        assert_alike(learned(FixedStepper.in_place_of(new_stepper("cuda"))), expected)
    assert (card.captures >= 2, card.replays) == (True, len(BATCHES) - card.captures)


def test_a_replayed_step_asks_little_of_the_host_draws_its_dropout_anew_and_tells_of_a_nan(bert):
    with SimulatedCard() as card:
        stepper = FixedStepper.in_place_of(start(bert, Task(SCHEMA, examples(messages(8)), device="cuda"), lr=1e-12))
        for _ in range(16):
            stepper.step(ORDER[:16])
        calls, waits = card.calls, card.waits.total()
        for _ in range(16):
            stepper.step(ORDER[:16])
        assert (card.calls - calls <= 5 * 16, card.waits.total() - waits) == (True, 1)
        assert len(set(stepper.losses())) > 16
        stepper.network.heads[0].weight.detach().fill_(float("nan"))
        with pytest.raises(UserError, match=r"loss became NaN or infinite at step 33\. Lower `lr`"):
            for _ in range(16):
                stepper.step(ORDER[:16])


class WithANumberForARate(FixedStepper):
    def _load_numbers(self, batch):
        super()._load_numbers(batch)
        for group, rate in zip(self.optimizer.param_groups, self._rates(), strict=True):
            group["lr"] = rate


class WithItsInputRebound(FixedStepper):
    def _load_layout(self, layout):
        self._layouts[layout.shape[1]] = device.upload(layout, self.network.device)


class ReadingItsLoss(FixedStepper):
    def _learn(self, layout):
        super()._learn(layout)
        self._result[0].item()


class KeepingAResultInThePool(FixedStepper):
    """It reads what a graph has made only after the next step, which may be another graph's."""

    def _learn(self, layout):
        super()._learn(layout)
        vars(self).setdefault("made", {})[layout.shape[1]] = self._result * 1

    def _load_layout(self, layout):
        super()._load_layout(layout)
        self.lanes = [*vars(self).get("lanes", []), layout.shape[1]][-2:]

    def _finish_step(self, *_):
        super()._finish_step(*self.made[self.lanes[0]].clone())


def scrambling(words, only_if=lambda stepper: True):
    """A stepper that reverses the gradient of each matrix whose name has these words. That keeps its length."""

    class Scrambling(FixedStepper):
        def _update_weights(self):
            for name, weight in self.network.named_parameters():
                if words in name and weight.ndim > 1 and weight.grad is not None and only_if(self):
                    weight.grad.copy_(weight.grad.flip(1))
            return super()._update_weights()

    return Scrambling


class WithoutGradientsUnderDropout(FixedStepper):
    def _update_weights(self):
        if self.network.dropout.p:
            self.network.encoder.embeddings.word_embeddings.weight.grad.zero_()
            self.network.encoder.embeddings.position_embeddings.weight.grad.zero_()
        return super()._update_weights()


@pytest.mark.parametrize(
    ("faulty", "failure"),
    [
        (FixedStepper, None),
        (WithANumberForARate, "did not learn"),
        (WithItsInputRebound, "did not learn"),
        (scrambling("encoder."), "did not learn"),
        (scrambling("attention"), "did not learn"),
        (scrambling("word_embeddings"), "did not learn"),
        (scrambling("word_embeddings", only_if=lambda stepper: stepper.tokens.lengths.min() == 32), "did not learn"),
        (WithoutGradientsUnderDropout, "did not learn"),
        (ReadingItsLoss, "not permitted when stream is capturing"),
        (KeepingAResultInThePool, "became NaN"),
    ],
)
def test_the_card_shows_each_planted_fault_and_the_trial_refuses_it(bert, monkeypatch, faulty, failure):
    monkeypatch.setattr(graph_trial, "FixedStepper", faulty)
    with SimulatedCard():
        verdict = graph_trial.try_graphs(settings_for(bert, precision="auto"), "cuda")
    assert failure in str(verdict.failure) if failure else verdict.failure is None and verdict.speed > 1


@pytest.mark.parametrize(("faulty", "passes"), [(FixedStepper, True), (scrambling("attention"), False)])
def test_the_trial_of_twelve_layers_records_how_far_the_movements_differ(tmp_path, monkeypatch, faulty, passes):
    monkeypatch.setattr(graph_trial, "FixedStepper", faulty)
    monkeypatch.setattr(graph_trial, "ROUNDS", 4)
    deep = make_bert(tmp_path / "deep", num_hidden_layers=12)
    with SimulatedCard():
        verdict = graph_trial.try_graphs(settings_for(deep, precision="auto"), "cuda")
    assert (verdict.failure is None) == passes
    assert (verdict.movement_gap < graph_trial.MOVEMENT_TOLERANCE) == passes


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUBLAS_STATUS_ALLOC_FAILED in cublasCreate"),
        MemoryError(),
    ],
)
def test_a_lack_of_memory_in_any_words_is_not_held_against_the_card(bert, monkeypatch, error):
    monkeypatch.setattr(graph_trial, "start_fit", mock.Mock(side_effect=error))
    assert not graph_trial.try_graphs(settings_for(bert), "cuda").is_lasting
    with_trial(monkeypatch, f"raise {error!r}")
    with tempfile.TemporaryDirectory() as folder:
        assert not graph_verdicts._verdict_of_child(torch.device("cuda"), Path(folder)).is_lasting


def test_a_fits_graphs_are_gone_before_the_next_fit_starts(graphed, bert, monkeypatch):
    """Left to the collector, they could die during a later fit, and take its cuBLAS workspace with them."""
    with_trial(monkeypatch, PASSING)
    captured = []
    run = fixed_step.Graphs.run

    def noting_graphs(self, *arguments, **options):
        run(self, *arguments, **options)
        captured.extend(map(weakref.ref, self.captured.values()))

    monkeypatch.setattr(fixed_step.Graphs, "run", noting_graphs)
    data = examples(messages(8))
    gc.disable()
    try:
        with SimulatedCard():
            trained = fit.fit_encoder(
                settings_for(bert, epochs=3), Task(SCHEMA, data, data, device="cuda", graphs=True)
            )
            assert trained[1].device.endswith("CUDA graphs")
            assert captured
            assert not any(graph() for graph in captured)
    finally:
        gc.enable()


def test_the_trial_refuses_graphs_that_are_no_faster_and_does_not_hold_a_full_card_against_them(bert, monkeypatch):
    with SimulatedCard(free_bytes=200_000):
        verdict = graph_trial.try_graphs(settings_for(bert), "cuda")
    assert (verdict.failure.id, verdict.is_lasting) == ("graphs_lacked_memory", False)
    with SimulatedCard() as card:
        monkeypatch.setattr(card, "clock", lambda: card.calls + 1000 * card.replays)
        assert graph_trial.try_graphs(settings_for(bert), "cuda").failure.id == "graphs_were_no_faster"


@pytest.fixture
def graphed(project, bert, monkeypatch):
    """A project that asks for graphs, in a process that has told of no verdict yet."""
    monkeypatch.setattr(graph_verdicts, "told", {})
    return project.with_encoder(bert, epochs=2, precision="auto").set(
        runtime={"device": "auto", "graphs": True}, cv__folds=2
    )


def with_trial(monkeypatch, program):
    monkeypatch.setattr(graph_verdicts, "trial_command", lambda _, folder: [sys.executable, "-c", program, folder])


PASSING = "import sys, pathlib; pathlib.Path(sys.argv[1], 'verdict.json').write_text('{\"speed\": 3}')"


def device_of(project):
    return project.json("models/small/train_config.json")["device"]


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("import os; os._exit(9)", "crashed, with the exit status 9"),
        ("raise SystemExit('illegal address')", "exit status 1: illegal address"),
        ("import time; time.sleep(60)", "did not end within"),
    ],
)
def test_a_trial_that_crashes_or_hangs_means_the_plain_step_and_is_not_repeated(graphed, monkeypatch, program, reason):
    with_trial(monkeypatch, program)
    monkeypatch.setattr(graph_verdicts, "TRIAL_SECONDS", 3)
    with SimulatedCard() as card:
        said = graphed.fit("small")
        assert (said.count(reason), card.captures, device_of(graphed)) == (1, 0, "Simulated card, bf16")
        with_trial(monkeypatch, PASSING)
        graph_verdicts.told.clear()
        said = graphed.set(models__small__epochs=1).fit("small")
        assert ("Trying" in said, said.count(reason)) == (False, 1)
        assert "passed their trial on this card. A step with them had 3.0 times" in graphed.attempt("doctor").out
        graph_verdicts.told.clear()
        assert fitted(graphed.set(runtime__graphs=False).fit("small")) == []
        graphed.set(runtime__graphs=True, models__small__epochs=3).fit("small")
    assert (card.replays > 0, device_of(graphed)) == (True, "Simulated card, bf16, CUDA graphs")


def test_a_batch_that_must_be_split_means_the_plain_step(graphed, bert, monkeypatch, capsys):
    with_trial(monkeypatch, PASSING)
    weight_bytes = sum(parameter.nbytes for parameter in start(bert).parameters)
    with SimulatedCard(free_bytes=12 * weight_bytes) as card:
        fit.fit_encoder(settings_for(bert, epochs=1), Task(SCHEMA, examples(messages(8)), device="cuda", graphs=True))
    assert (card.captures, "a whole batch does not fit" in capsys.readouterr().err) == (0, True)


@pytest.mark.parametrize(
    ("error", "is_remembered"),
    [
        (RuntimeError("CUDA error: illegal address"), True),
        (torch.OutOfMemoryError(), False),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), False),
        (NotFiniteError("The loss became NaN"), False),
    ],
)
def test_after_an_error_under_graphs_the_run_goes_on_without_them(graphed, monkeypatch, error, is_remembered):
    def in_this_process(arguments):
        with mock.patch.dict(os.environ, {NO_GRAPHS: "1"}):
            outcomes.append(graphed.run(*arguments))
        return 0

    def fail_in_the_second_fit(self, *arguments, **options):
        seen.add(self)
        if len(seen) > 1:
            raise error
        run(self, *arguments, **options)

    outcomes, seen, run = [], set(), fixed_step.Graphs.run
    with_trial(monkeypatch, PASSING)
    monkeypatch.setattr(fixed_step.Graphs, "run", fail_in_the_second_fit)
    monkeypatch.setattr(restart, "run_without_graphs", in_this_process)
    with SimulatedCard():
        said = graphed.run("train", "--models", "small", "--epochs-override", 1).err
    assert (fitted(said), said.count("starts again in a fresh process")) == (["small fold 1/2"], 1)
    assert fitted(outcomes[0].err) == ["small fold 2/2", "small final fit"]
    assert ("graphs_failed" in graphed.text(".dubclf/graphs.json"), device_of(graphed)) == (
        is_remembered,
        "Simulated card, bf16",
    )


def test_the_fresh_process_is_a_real_one_whose_status_is_the_runs(graphed, monkeypatch):
    with_trial(monkeypatch, PASSING)
    monkeypatch.setattr(fixed_step.Graphs, "run", mock.Mock(side_effect=RuntimeError("CUDA error")))
    graphed.run("prepare")
    with SimulatedCard():
        graphed.run("stage", "cv", "small")
    assert len(graphed.json("reports/cv/small/cv.json")["fits"]) == 2
    assert restart.run_without_graphs(["stage", "cv", "other"]) == 1


def test_a_whole_run_proves_the_card_in_a_child_and_trains_through_graphs(graphed):
    path = os.pathsep.join(str(ROOT / folder) for folder in ("tests/on_card", "tests"))
    said = python(graphed.set(models__small__epochs=8), "-m", "dubclf", "train", PYTHONPATH=path)
    assert (said.count("They passed, at"), device_of(graphed)) == (1, "Simulated card, bf16, CUDA graphs")
    assert (graphed / "reports/summary.md").exists()
