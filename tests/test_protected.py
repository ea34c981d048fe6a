"""No command writes over what the user has given it, or over what a project remembers."""

import shutil

import pytest

from support import Project, messages
from test_hand_work import make_test_rows

WRITERS = [
    ["evaluate", "data/labels.csv", "--errors"],
    ["predict", "да", "--output"],
    ["suggest", "data/labels.csv", "--output"],
    ["review", "--output"],
]
PLACES = [
    "data/checked/test.csv",
    "data/checked/new.csv",
    "data/folds.csv",
    "out/../models/best/x.csv",
    ".dubclf/x.csv",
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("protected")).write(messages())
    make_test_rows(project, messages(1, 300))
    project.run("train")
    return project


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0])
def test_no_output_may_be_an_input_or_a_memory(project, command):
    before = project.snapshot(".")
    for place in PLACES:
        assert "never written" in project.refuse(*command, place)
    assert project.snapshot(".") == before


def test_that_holds_from_outside_the_project_too(project, tmp_path):
    command = ["predict", "да", "--model", project / "models/tfidf", "--output"]
    assert "never written" in Project(tmp_path).refuse(*command, project / "data/labels.csv")
    Project(tmp_path).run(*command, project / "out/answers.csv")


def test_an_export_may_not_go_into_a_model(project):
    assert "never written" in project.refuse("export", "--format", "onnx", "--output", "models/best/onnx")


def test_a_labels_file_or_a_checkpoint_where_a_run_writes_is_refused(project, tmp_path, bert):
    copy = project.copy(tmp_path / "copy")
    assert "would write over" in copy.set(data__path="reports/suspect_labels.csv").refuse("train")
    shutil.copytree(bert, copy / "models/small")
    assert "would write over" in copy.set(data__path="data/labels.csv").with_encoder("models/small").refuse("train")


def test_only_review_writes_over_the_usual_sheet(project):
    project.run("train")
    project.run("review", "--lines", "2-3")
    assert "never written" in project.refuse("predict", "--input", "data/labels.csv", "--output", "out/review.xlsx")
    project.run("review", "--lines", "2-3")
