"""The ledger: what `history`, `rollback`, `promote` and the summary make of checkouts, clones, kills and losses."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import dubclf
from dubclf.analysis import stacking
from dubclf.fits import stack
from dubclf.release import choice, install
from dubclf.support.wording import WORDING
from support import Project, as_csv, messages
from test_daily import best, mislabelled, opening, uneven, worsen
from test_hand_work import make_test_rows

# All that git and DVC carry, and put back in a checkout.
CARRIED = ("data", "models", "reports")


@pytest.fixture
def guarded(project):
    return project.set(best={"stack": False, "guard": True}, cv__folds=2)


def choose(project):
    """A run up to the best stage, without the slower report."""
    return project.fit("tfidf") + project.run("stage", "best").err


def listed(project):
    """The numbers in `history`, with a star on the one in use."""
    lines = [line for line in project.run("history").out.splitlines()[1:] if line.split()[0].isdigit()]
    return [line.split()[0] + ("*" if line.endswith("<- in use") else "") for line in lines]


def rows_in_use(project):
    return project.json("models/best/train_config.json")["data"]["rows"]


def commit(project, place):
    place.mkdir()
    shutil.copyfile(project / "params.yaml", place / "params.yaml")
    for name in CARRIED:
        shutil.copytree(project / name, place / name)
    return place


def check_out(project, place):
    for name in CARRIED:
        shutil.rmtree(project / name)
        shutil.copytree(place / name, project / name)


def test_a_rollback_across_a_new_label_column_installs_the_model_that_it_names(guarded):
    choose(guarded.set(data__labels=["topic"]))
    choose(guarded.set(data__labels=["topic", "urgency"]))
    output = guarded.run("rollback").err
    assert ("is now model 1" in output, "does not answer urgency" in output) == (True, True)
    for _ in range(2):
        assert (listed(guarded), list(dubclf.load().predict(["курьер"])[0])) == (["1*", "2"], ["topic"])
        assert "rolled back" in opening(guarded)
        assert list(best(guarded)["in_use"]["labels"]) == ["topic"]
        guarded.run("train")
    guarded.run("promote")
    assert (listed(guarded), list(dubclf.load().predict(["курьер"])[0])) == (["1", "2*"], ["topic", "urgency"])
    assert best(guarded)["held_back"] is None


def test_a_rollback_never_installs_the_model_that_was_held_back(guarded):
    choose(guarded.write(uneven(60)).set(data__labels=["topic"]))
    choose(guarded.set(data__labels=["topic", "urgency"]))
    assert "Held back" in choose(worsen(guarded))
    guarded.run("rollback")
    assert "Held back" in choose(guarded)
    assert (listed(guarded), guarded.json("models/best/train_config.json")["settings"]["c"]) == (["1*", "2"], 1)


def test_promote_installs_what_was_held_back_whatever_the_settings_are_now_but_not_after_new_rows(guarded):
    choose(guarded.write(uneven(60)))
    choose(worsen(guarded))
    guarded.set(models__tfidf__c=3, best__stack=True).run("promote")
    assert guarded.json("models/best/train_config.json")["settings"]["c"] == 1e-6
    guarded.run("rollback")
    guarded.write(uneven(70)).fit("tfidf")
    assert "have changed since the latest run" in guarded.refuse("promote")
    assert listed(guarded) == ["1*", "2"]


@pytest.mark.parametrize("with_ledger", [True, False])
def test_after_a_checkout_the_old_model_is_marked_and_a_newer_one_is_not_called_earlier(guarded, tmp_path, with_ledger):
    choose(guarded)
    first = commit(guarded, tmp_path / "first")
    choose(guarded.write(messages(42)))
    second = commit(guarded, tmp_path / "second")
    if not with_ledger:
        # The first model is then from before the ledger, as in a project that has been upgraded.
        for folder in (".dubclf", "reports/history", "models/best", first / "reports/history"):
            shutil.rmtree(folder)
    for groups in (44, 46, 48):
        choose(guarded.write(messages(groups)))
    check_out(guarded, first)
    assert listed(guarded) == (["1*", "3", "4", "5"] if with_ledger else ["1", "2", "3", "4*"])
    assert "no earlier model" in guarded.refuse("rollback")
    assert "in use already" in guarded.refuse("rollback", 1 if with_ledger else 4)
    assert rows_in_use(guarded) == 160

    guarded.run("rollback", 3)
    assert rows_in_use(guarded) == (176 if with_ledger else 192)
    if with_ledger:
        check_out(guarded, second)
        assert "is now model 1" in guarded.run("rollback").err


@pytest.fixture
def alarmed(guarded):
    choose(guarded.write(messages(60)))
    guarded.write([*messages(60), *mislabelled(messages(15, 60), every=2)]).set(best__guard=False).run("train")
    assert best(guarded)["bad_batch"]["lines"] == [242, 301]
    return guarded


def test_an_alarm_outlasts_the_loss_of_the_ledger_or_of_its_copy_and_the_loss_of_both_is_told(alarmed):
    summary = alarmed.text("reports/summary.md")
    for folder in ("reports/history", ".dubclf/ledger"):
        shutil.rmtree(folder)
        alarmed.run("stage", "report")
        assert alarmed.text("reports/summary.md") == summary
        alarmed.run("stage", "best")
    assert alarmed.snapshot("reports/history").keys() == {
        name.replace(".dubclf/ledger", "reports/history") for name in alarmed.snapshot(".dubclf/ledger")
    }

    for folder in ("reports/history", ".dubclf/ledger"):
        shutil.rmtree(folder / Path("predictions"))
    alarmed.run("train")
    assert best(alarmed)["bad_batch"]["lines"] == [242, 301]
    assert "no longer kept" in alarmed.text("reports/summary.md")

    for folder in ("reports/history", ".dubclf/ledger"):
        shutil.rmtree(folder)
    for _ in range(2):
        assert "history of this project is lost" in alarmed.run("train").err
        assert "history of this project is lost" in opening(alarmed)
    assert listed(alarmed) == ["1", "2*"]
    alarmed.write([*messages(60), *mislabelled(messages(15, 60), every=2), *messages(10, 75)]).run("train")
    assert "is lost" not in alarmed.text("reports/summary.md")


def test_rows_keep_their_batches_under_other_groups(alarmed):
    alarmed.set(data__group=None).run("train")
    assert best(alarmed)["bad_batch"]["lines"] == [242, 301]


def test_a_clone_carries_on_from_the_copy_and_its_events_come_back(alarmed, tmp_path):
    alarmed.run("rollback")
    clone = Project(commit(alarmed, tmp_path / "clone"))
    clone.run("train")
    assert (listed(clone), best(clone)["bad_batch"]["lines"]) == (["1*"], [242, 301])
    assert "rolled back" in clone.text("reports/summary.md")
    choose(clone.write(messages(70)))
    check_out(alarmed, clone.root)
    assert listed(alarmed) == ["1", "2", "3*"]


def test_a_first_run_a_quick_run_and_a_new_data_set_have_lost_nothing(guarded):
    output = guarded.run("train", "--folds", 3).err
    assert not Path(".dubclf/ledger").exists()
    output += guarded.run("train").err
    assert "first snapshot" in guarded.text("reports/summary.md")
    output += guarded.run("train", "--folds", 3).err
    output += guarded.write(messages(30, 900)).run("train").err
    assert "lost" not in output


def test_a_rerun_adds_no_event_and_the_ledger_holds_no_text(guarded):
    (guarded / "data/checked").mkdir()
    (guarded / "data/checked/test.csv").write_text(as_csv(messages(5, 300)), encoding="utf-8")
    for step in (lambda: None, lambda: guarded.write(messages(42)), lambda: guarded.write(messages(20))):
        step()
        choose(guarded)
        ledger = guarded.snapshot(".dubclf/ledger")
        guarded.run("stage", "best")
        assert guarded.snapshot(".dubclf/ledger") == ledger
    events = guarded.text(".dubclf/ledger/history.json")
    assert '"event": "hold"' in events
    assert not any(text in events for text, *_ in messages())


def test_a_change_to_the_stacks_code_gives_a_new_model_that_faces_the_guard(guarded, monkeypatch):
    def upside_down(*arguments):
        fitted = stacking.fit_stack(*arguments)
        return replace(fitted, weights={name: [-weight] for name, [weight] in fitted.weights.items()})

    # The stack of this one weak model wins, since it makes up for the classes' sizes.
    choose(guarded.write(uneven(60)).set(best__stack=True, models__tfidf__c=0.1))
    before = guarded.snapshot("models/best")
    assert "models/best/stack/dub_config.json" in before

    monkeypatch.setattr(stacking, "VERSION", stacking.VERSION + 1)
    with monkeypatch.context() as patched:
        patched.setitem(stack.FITS, "stack", upside_down)
        # So that it still wins.
        join = choice._join
        patched.setattr(choice, "_join", lambda *arguments: replace(join(*arguments), score=1.0))
        patched.setattr(stacking.Stack, "has_learned", True)
        assert "Held back: tfidf (tuned)" in choose(guarded)
    monkeypatch.setattr(stacking, "VERSION", stacking.VERSION + 1)
    choose(guarded)
    assert listed(guarded) == ["1", "2*"]
    guarded.run("rollback")
    assert guarded.snapshot("models/best") == before


def test_no_key_depends_on_the_wording(guarded, monkeypatch):
    choose(guarded.write(uneven(60)).set(best__stack=True, models__tfidf__c=0.1))
    monkeypatch.setitem(WORDING, "tuned", "ensemble of {members}")
    assert "is ensemble of tfidf" in choose(guarded)
    assert listed(guarded) == ["1*"]


def test_a_run_that_dies_before_the_swap_leaves_the_old_model_named_as_in_use(guarded, monkeypatch):
    choose(guarded)
    guarded.write(messages(42)).fit("tfidf")
    with monkeypatch.context() as patched:
        patched.setattr(install, "replace_folder", die)
        assert guarded.attempt("stage", "best").status == 130
    assert listed(guarded) == ["1*"]
    guarded.run("stage", "report")
    assert (best(guarded)["in_use"]["rows"], "did not finish" in opening(guarded)) == (160, True)
    choose(guarded)
    assert listed(guarded) == ["1", "2*"]


@pytest.mark.parametrize(("language", "warning"), [("en", "may describe an earlier model"), ("ru", "прежнюю модель")])
def test_a_summary_that_a_killed_run_has_outdated_says_so_until_it_is_written_again(guarded, language, warning):
    def times_warned():
        return [guarded.text(f"reports/summary.{form}").count(warning) for form in ("md", "html")]

    guarded.set(report__language=language).run("train")
    choose(guarded)
    choose(guarded.write(messages(20)))
    assert times_warned() == [0, 0]  # it is still that of the model in use
    for groups in (42, 44):
        choose(guarded.write(messages(groups)))
        assert times_warned() == [1, 1]
    assert warning in guarded.text("reports/summary.md").splitlines()[0]
    guarded.run("stage", "report")
    assert times_warned() == [0, 0]


def test_a_ranking_of_0_1_is_reported_only_while_its_model_is_in_use(guarded):
    choose(guarded)
    choose(guarded.write(messages(42)))
    ranking = guarded.json("reports/ranking/ranking.json")
    del ranking["key"]
    (guarded / "reports/ranking/ranking.json").write_text(json.dumps(ranking), encoding="utf-8")
    guarded.run("stage", "report")
    assert "could not be brought up to date" in guarded.run("rollback").err
    assert guarded.text("reports/summary.md").startswith("**This summary may describe an earlier model")


def die(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("loss", [shutil.rmtree, lambda folder: (folder / "weights.npy").write_bytes(b"cut")])
def test_a_lost_model_in_use_is_put_back_and_the_held_one_stays_held(guarded, loss):
    choose(guarded.write(uneven(60)))
    choose(worsen(guarded))
    before = guarded.snapshot("models/best")
    loss(guarded / "models/best")
    assert listed(guarded) == ["1*"]
    said = choose(guarded)
    assert "model 1 is put back" in said
    assert "Held back" in said
    assert guarded.snapshot("models/best") == before


def test_a_quick_run_leaves_the_model_in_use_though_the_reports_are_gone(guarded):
    choose(guarded)
    before = guarded.snapshot("models/best")
    shutil.rmtree(guarded / "reports")
    guarded.run("train", "--folds", 3)
    assert guarded.snapshot("models/best") == before


@pytest.mark.parametrize("is_held_first", [False, True])
def test_a_rollback_outlasts_a_held_run_on_a_half_copied_file(guarded, is_held_first):
    choose(guarded.write(messages(60)))
    choose(guarded.write(messages(70)))
    if is_held_first:
        choose(guarded.write(messages(20)))
    guarded.run("rollback")
    assert "Held back" in choose(guarded.write(messages(20)))
    assert "Held back" in choose(guarded.write(messages(70)))
    assert listed(guarded) == ["1*", "2"]
    assert "Held back" not in choose(guarded.write(messages(75)))
    assert "Held back" not in choose(guarded.write(messages(70)))


def test_going_forward_again_refuses_no_older_model(guarded):
    for groups in (40, 42):
        choose(guarded.write(messages(groups)))
    guarded.run("rollback")
    guarded.run("rollback", 2)
    assert "Held back" not in choose(guarded.write(messages(40)))


def test_a_standing_rollback_tries_only_the_stacks_that_there_have_been(guarded, monkeypatch):
    models = {f"m{number}": {"kind": "linear", "c": number + 1} for number in range(5)}
    guarded.set(best__stack=True, models=models, run=list(models), data__labels=["topic"])
    for groups in (40, 42):
        guarded.write(messages(groups)).run("train")
    guarded.run("rollback")
    keys = []
    monkeypatch.setattr(choice, "digest", lambda *parts, digest=choice.digest: keys.append(parts) or digest(*parts))
    assert "Held back" in guarded.run("stage", "best").err
    assert len(keys) < 20


def test_a_rollback_to_a_model_that_has_trained_on_todays_test_rows_says_so(guarded):
    choose(guarded)
    choose(guarded.write(messages(42)))
    make_test_rows(guarded, [*messages(2), *messages(1, 300)])
    assert "Model 1 has trained on 8 of your 12 test rows" in guarded.run("rollback").err
    choose(guarded)
    assert "flatter" not in guarded.run("rollback", 3).err
    guarded.run("rollback", 2)
    assert "trained on some of your test rows (8)" in opening(guarded)


def test_lines_are_known_by_the_ledger_and_not_by_the_report(guarded):
    guarded.run("train")
    (guarded / "reports/final_best.json").unlink()
    assert "Dropping 2 rows" in guarded.run("correct", "--drop-lines", "2-3").err
    guarded.write(messages()[::-1]).run("prepare")
    assert "has changed since the report" in guarded.refuse("correct", "--drop-lines", "2-3")


def test_two_copies_batches_with_one_number_are_told_apart_after_a_pull(guarded, tmp_path):
    first, good, bad = messages(60), messages(15, 100), mislabelled(messages(15, 200), every=2)
    guarded.write(first).run("train")
    other = guarded.copy(tmp_path.with_name(tmp_path.name + "-other"))
    other.write(first + good).run("train")
    guarded.write(first + bad).run("train")
    assert best(guarded)["bad_batch"]["number"] == 1

    check_out(guarded, other.root)
    guarded.write(first + good + bad)
    assert "two batches have had the number 1" in guarded.refuse("correct", "--drop-batch", 1)
    assert "Batch 1 is now batch 2" in guarded.run("train").err
    assert best(guarded)["bad_batch"] == {"lines": [302, 361], "number": 2, "kind": "many_wrong"}
    assert "Dropping 60 rows" in guarded.run("correct", "--drop-batch", 2).err
    guarded.run("train")
    assert {row["text"] for row in guarded.table()} == {row[0] for row in first + good}

    check_out(other, guarded.root)
    assert "is now batch" not in other.run("train").err
    assert other.json(".dubclf/ledger/history.json") == guarded.json(".dubclf/ledger/history.json")


def test_the_same_batch_in_two_copies_keeps_its_number_and_raises_one_alarm(guarded, tmp_path):
    guarded.write(messages(60)).run("train")
    other = guarded.copy(tmp_path.with_name(tmp_path.name + "-other"))
    choose(other.set(models__tfidf__c=2))
    for copy in (guarded, other):
        copy.write(messages(60) + mislabelled(messages(15, 200), every=2)).run("train")
    check_out(guarded, other.root)
    said = guarded.run("train").err
    assert "is now batch" not in said
    assert said.count("Bad batch") == 1


def test_after_a_pull_lines_are_those_of_the_pulled_summary(guarded, tmp_path):
    guarded.run("train")
    other = guarded.copy(tmp_path.with_name(tmp_path.name + "-other"))
    other.write(messages(42)[::-1]).run("train")
    guarded.write(messages(44)).run("train")
    check_out(guarded, other.root)
    assert "Dropping 2 rows" in guarded.run("correct", "--drop-lines", "2-3").err
