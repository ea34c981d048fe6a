"""Once its checkpoints are on disk, no command opens a connection."""

import os
import shutil

import pytest

from support import ROOT, python

# Every Python process of the test starts with this. It refuses a connection before anything is sent.
WATCH = """
import sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        with open({log!r}, "a", encoding="utf-8") as log:
            print(event, arguments, file=log)
        raise OSError("no network")
sys.addaudithook(watch)
"""
COMMANDS = """
import contextlib, dubclf.cli, simulated_card
with simulated_card.SimulatedCard() if {card} else contextlib.nullcontext():
    for command in {commands}:
        try:
            dubclf.cli.main(command.split())
        except SystemExit as stop:
            assert not stop.code, command
"""


@pytest.fixture
def watched(project, bert, tmp_path):
    """A project whose checkpoint is in the hub's cache, and a way to run Python in it."""
    repository, commit = tmp_path / "hub/models--someone--bert", "0" * 40
    shutil.copytree(bert, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit, encoding="utf-8")
    project.with_encoder("someone/bert", epochs=2).set(cv__folds=2, run=["small"], runtime__device="auto")
    log = tmp_path / "connections.txt"
    (tmp_path / "watch").mkdir()
    (tmp_path / "watch/sitecustomize.py").write_text(WATCH.format(log=str(log)), encoding="utf-8")
    paths = os.pathsep.join([str(tmp_path / "watch"), str(ROOT / "tests")])

    def connections(*arguments, status=0):
        python(
            project, *arguments, status=status, PYTHONPATH=paths, HF_HUB_CACHE=str(tmp_path / "hub"), HF_HUB_OFFLINE="0"
        )
        return log.read_text(encoding="utf-8") if log.exists() else ""

    return connections


@pytest.mark.parametrize("card", [False, True])
def test_no_command_opens_a_connection(project, watched, card):
    (project / "pool.txt").write_text("курьер и карта\n", encoding="utf-8")
    commands = ["doctor", "train", "predict да", "suggest pool.txt"]
    if not card:
        commands += ["export --format hf --output out", "init other --models tfidf"]
    assert watched("-c", COMMANDS.format(card=card, commands=commands)) == ""
    assert ("Simulated card" in project.text("reports/summary.md")) == card


def test_dvc_opens_none_either_and_the_watch_would_see_one(project, watched):
    project.run("init", "other", "--models", "tfidf")
    assert watched("-c", "import os, dubclf.cli; os.chdir('other'); dubclf.cli.main(['repro', 'prepare_data'])") == ""
    assert "getaddrinfo" in watched("-c", "import socket; socket.getaddrinfo('localhost', 1)", status=1)
