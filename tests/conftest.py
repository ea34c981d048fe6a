import os

# Two test processes share two cores, and models this small gain nothing from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The tests start hundreds of stages, and each would compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from support import Project, make_bert, messages


@pytest.fixture(autouse=True)
def figures_without_pixels(request, monkeypatch):
    """Every figure is built, but painting one takes longer than a small run's training. Some files ask for that too."""
    if not request.node.get_closest_marker("paints"):
        monkeypatch.setattr(FigureCanvasAgg, "print_png", lambda _, file, **__: file.write(b"unpainted"))


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return make_bert(tmp_path_factory.mktemp("bert") / "tiny")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project with one linear model, as the working folder."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path).write(messages())


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory, bert):
    project = Project(tmp_path_factory.mktemp("trained")).write(messages()).with_encoder(bert, epochs=24, patience=6)
    project.run("train")
    return project


@pytest.fixture
def trained(trained_once, tmp_path, monkeypatch):
    """A copy of a project that has trained `tfidf` and the encoder `small`, as the working folder."""
    project = trained_once.copy(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project
