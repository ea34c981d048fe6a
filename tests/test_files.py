"""Writing results where Windows may refuse a rename, and a run may die."""

import errno
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
import torch

import dubclf
from dubclf.classifiers.linear import Linear
from dubclf.portable.ngrams import LinearModel
from dubclf.support import files
from support import fitted, messages

TEXTS = ["курьер срочно", "карта потом", "брак позже"]


@pytest.fixture
def refuse(monkeypatch):
    """Refuse the renames for which `refused(source, target)` holds."""
    monkeypatch.setattr(files, "RETRY_SECONDS", 0.3)
    rule = [lambda *_: False]

    def refusing(rename):
        def attempt(source, target):
            if rule[0](Path(source), Path(target)):
                raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
            return rename(source, target)

        return attempt

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    return lambda refused: rule.__setitem__(0, refused)


@pytest.fixture
def with_best(project):
    project.fit("tfidf")
    project.run("stage", "best")
    return project


def test_a_rename_that_is_refused_for_a_moment_is_tried_again(with_best, refuse):
    attempts = []
    refuse(lambda *paths: attempts.append(paths) or attempts.count(paths) == 1)
    with_best.set(models__tfidf__c=2).fit("tfidf")
    with_best.run("stage", "best")
    assert len(attempts) > 10
    assert with_best.json("models/best/train_config.json")["settings"]["c"] == 2


@pytest.mark.parametrize("source", ["best", ".best.draft", "tfidf", ".tfidf.draft"])
def test_a_lasting_refusal_keeps_the_fit_and_the_old_model_and_names_the_known_folder(with_best, refuse, source):
    name = source.strip(".").removesuffix(".draft")
    before = with_best.snapshot(f"models/{name}")
    refuse(lambda path, _: path == Path("models", source))
    message = with_best.set(models__tfidf__c=2).refuse("train")
    assert message.startswith(f"{Path('models', name)} cannot be opened or replaced")
    assert with_best.snapshot(f"models/{name}") == before
    refuse(lambda *_: False)
    assert fitted(with_best.fit("tfidf")) == []


def test_a_finished_fit_needs_no_rename(project, refuse):
    refuse(lambda path, _: "fits" in path.parts and ".dubclf" in path.parts)
    assert len(fitted(project.fit("tfidf"))) == 4


@pytest.mark.parametrize("source", ["best", ".best.draft"])
def test_a_death_between_the_renames_leaves_a_whole_best_model(with_best, refuse, source):
    def die(path, _):
        if path.name == source:
            raise KeyboardInterrupt

    before = dubclf.load().predict_proba(TEXTS)
    with_best.set(models__tfidf__c=2).fit("tfidf")
    refuse(die)
    assert with_best.attempt("stage", "best").status == 130
    assert dubclf.load().predict_proba(TEXTS) == before
    refuse(lambda *_: False)
    with_best.run("stage", "best")
    assert dubclf.load().predict_proba(TEXTS) != before
    assert not list(Path("models").glob(".*"))


def test_a_full_disk_loses_nothing(with_best, monkeypatch):
    before = with_best.snapshot("models", "data")

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "The disk is full" in with_best.set(models__tfidf__c=2).refuse("train")
    assert with_best.snapshot("models", "data") == before


def test_a_report_open_in_excel_costs_no_training(project, refuse):
    refuse(lambda _, target: target.suffix == ".xlsx")
    assert "suspect_labels.xlsx cannot be opened or replaced" in project.write(messages(noise=0.3)).refuse("train")
    refuse(lambda *_: False)
    assert fitted(project.run("train").err) == []


def test_every_csv_for_people_has_the_bom_that_excel_needs(project):
    project.write([*messages(noise=0.3), ["без метки", "", "", ""]]).run("train")
    project.run("predict", "да", "--output", "said.csv")
    project.run("suggest", "--output", "next.csv")
    for path in ("reports/suspect_labels.csv", "said.csv", "next.csv"):
        assert (project / path).read_bytes().startswith(b"\xef\xbb\xbftext,")


def test_retraining_goes_on_in_a_folder_that_onedrive_marks_read_only(project, monkeypatch):
    def rmdir_as_on_windows(path, *, dir_fd=None):
        if not os.stat(path, dir_fd=dir_fd).st_mode & stat.S_IWRITE:
            raise PermissionError(errno.EACCES, "Access is denied", path)
        rmdir(path, dir_fd=dir_fd)

    def mark_and_remove(folder, **options):
        """Only a folder that is already empty is marked, as a mark on Linux would protect its files too."""
        for inner in sorted([folder, *folder.rglob("*")], reverse=True):
            if inner.is_file():
                inner.unlink()
        if not any(folder.iterdir()):
            folder.chmod(stat.S_IREAD | stat.S_IEXEC)
        rmtree(folder, **options)

    rmdir, rmtree = os.rmdir, shutil.rmtree
    monkeypatch.setattr(os, "rmdir", rmdir_as_on_windows)
    monkeypatch.setattr(shutil, "rmtree", lambda folder, **options: mark_and_remove(Path(folder), **options))
    for c in (1, 2, 3):
        project.set(models__tfidf__c=c, runtime__store_gb=1e-9).run("train")
    assert sorted(path.name for path in (project / "models").iterdir()) == ["best", "tfidf"]
    assert len(list((project / ".dubclf/fits").iterdir())) <= 2


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize("step", ["fit", "load"])
def test_a_lack_of_the_computers_memory_is_a_message_and_no_damage(with_best, monkeypatch, library, step):
    monkeypatch.setattr(Linear if step == "fit" else LinearModel, step, lambda *_: library.empty(2**58))
    command = ["train"] if step == "fit" else ["predict", "да"]
    said = with_best.set(models__tfidf__c=2).refuse(*command)
    assert said.startswith("The computer ran out of memory")
    assert "`batch`" not in said
