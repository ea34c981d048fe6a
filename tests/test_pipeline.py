"""The real `dvc repro`, in a copy of the checkout: what each change reruns."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import grimp
import pytest
from ruamel.yaml import YAML

from dubclf.pipeline.repro import start_git
from support import HEADER, ROOT, Project, fitted, messages, python

ONE_MODEL = {"cv@tfidf", "final@tfidf", "best", "evaluate@tfidf", "report"}
# As on a Russian Windows, nothing defaults to UTF-8.
NOT_UTF8 = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1251"}


def repro(project):
    """The stages that ran, and the models that were fitted."""
    output = python(project, "-m", "dvc", "repro")
    return set(re.findall(r"Running stage '(.+)'", output)), {fit.split()[0] for fit in fitted(output)}


def edit(project, path):
    with (project / path).open("a", encoding="utf-8") as file:
        file.write("# edited\n")


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("checkout")).write(messages())
    project.set(cv__folds=2, data__labels=["topic"], models__other={"kind": "linear", "c": 0.01})
    shutil.copytree(ROOT / "src", project / "src")
    (project / ".dvc").mkdir()
    for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copyfile(ROOT / name, project / name)
    start_git(project.root)
    assert repro(project) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
    return project


@pytest.fixture
def checkout(reproduced, tmp_path):
    return reproduced.copy(tmp_path / "checkout")


def test_nothing_changed_or_only_runtime(checkout):
    assert repro(checkout.set(runtime__device="auto", runtime__store_gb=1)) == (set(), set())
    assert "up to date" in python(checkout, "-m", "dvc", "status")


def test_a_file_saved_again_trains_nothing(checkout):
    rows = [*messages()[::-1], *messages(2), ["без метки", "", "", "d1"]]
    checkout.write([[*row, "x"] for row in rows], [*HEADER, "unused"], lineterminator="\r\n")
    assert repro(checkout) == ({"prepare_data", "report"}, set())


def test_a_model_added_changed_changed_back_and_taken_off(checkout):
    own_stages = {stage.replace("tfidf", "other") for stage in ONE_MODEL}
    assert repro(checkout.set(run=["tfidf", "other"])) == (own_stages, {"other"})
    assert repro(checkout.set(models__other__c=5)) == (own_stages, {"other"})
    assert repro(checkout.set(models__other__c=0.01))[1] == set()
    assert repro(checkout.set(run=["other"])) == ({"best", "report"}, set())
    assert "tfidf" not in checkout.text("reports/summary.md")
    assert checkout.json("models/best/train_config.json")["name"] == "other"


def test_report_code_and_settings_train_nothing(checkout):
    edit(checkout, "src/dubclf/report/plots.py")
    assert repro(checkout.set(best__baseline=True)) == ({"best", "evaluate@tfidf", "report"}, set())


def test_training_code_trains_again(checkout):
    edit(checkout, "src/dubclf/classifiers/linear.py")
    assert repro(checkout)[1] == {"tfidf"}


def test_new_labels_train_in_the_old_folds_and_going_back_repeats_no_fit(checkout):
    folds, logits = {row["group"]: row["fold"] for row in checkout.table()}, checkout.logits("tfidf")
    checkout.write([[text, topic.replace("возврат", "новый"), *rest] for text, topic, *rest in messages(45)])
    assert repro(checkout) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
    assert {row["group"]: row["fold"] for row in checkout.table()}.items() > folds.items()
    assert repro(checkout.write(messages()))[1] == set()
    assert (checkout.logits("tfidf") == logits).all()


def test_train_prepares_a_new_snapshot_and_dvc_then_repeats_no_fit(checkout):
    checkout.write(messages(45))
    assert len(fitted(python(checkout, "-m", "src.train", "--models", "tfidf"))) == 3
    assert checkout.json("models/best/train_config.json")["data"]["rows"] == 180
    assert repro(checkout)[1] == set()


def test_rows_appended_while_prepare_data_reads(checkout):
    # A collector that appends just after the stage's first reading.
    with (checkout / "src/dubclf/dataset/prepare.py").open("a", encoding="utf-8") as file:
        file.write(
            "first_prepare = prepare\n"
            "def prepare(content, *settings):\n"
            "    if b'late' not in content:\n"
            "        Path('data/labels.csv').write_bytes(content + b'late,x,,d1\\n')\n"
            "    return first_prepare(content, *settings)\n"
        )
    python(checkout, "-m", "dvc", "repro", "prepare_data")
    assert "late" in {row["text"] for row in checkout.table()}


def test_the_users_own_file_starts_afresh(checkout):
    assert repro(checkout.write(messages(30, first=900))) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
    assert "d1," not in checkout.text("data/folds.csv")
    assert "first snapshot" in checkout.text("reports/summary.md")


def test_a_failed_stage_leaves_the_results(checkout):
    before = checkout.snapshot("models", "reports")
    checkout.write([])
    assert "Traceback" not in python(checkout, "-m", "dvc", "repro", status=255)
    assert checkout.snapshot("models", "reports") == before


def test_dubclf_repro_gets_past_a_lock_file_that_a_kill_left_empty(checkout):
    (checkout / ".dvc/tmp/rwlock").write_bytes(b"")
    assert "up to date" in python(checkout, "-m", "dubclf", "repro")


def test_experiments_metrics_and_plots(checkout):
    identity = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
    }
    for command in (["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=checkout.root, env=os.environ | identity, check=True)
    python(checkout, "-m", "dvc", "exp", "run", "-S", "+models.tfidf.c=2e-05", **identity)
    assert checkout.json("models/best/train_config.json")["settings"]["c"] == 2e-5
    assert "labels.topic.macro_f1" in python(checkout, "-m", "dvc", "metrics", "diff")
    python(checkout, "-m", "dvc", "plots", "show")
    assert "confusion_tfidf" in checkout.text("dvc_plots/index.html")


def test_a_built_wheel_makes_a_working_project_in_a_cyrillic_folder_without_utf8(tmp_path):
    outside = Project(tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.partition("/")[0].partition("-")[0] for name in wheel.namelist()} == {"dubclf"}
        wheel.extractall(tmp_path / "site")
    environment = NOT_UTF8 | {"PYTHONPATH": str(tmp_path / "site")}
    guess = python(outside, "-m", "dubclf", "init", "мой проект", "--models", "tfidf", **environment)
    assert "labels: [topic, urgency]\n  group: dialog" in guess
    project = Project(tmp_path / "мой проект")
    assert "src/" not in project.text("dvc.yaml")
    python(project, "-m", "dubclf", "train", **environment)
    # DVC itself needs a locale that can spell the folder's name, as Windows always has.
    assert not fitted(python(project, "-m", "dubclf", "repro", PATH="", **environment | {"LC_ALL": "C.UTF-8"}))
    (project / "in.txt").write_bytes("Курьер не привёз заказ 😀\n".encode())
    assert '😀", "labels": {"topic": {"label": "доставка"' in python(
        project, "-m", "dubclf", "predict", "--input", "in.txt", **environment
    )
    assert "already has params.yaml" in outside.refuse("init", project.root)


STAGE_MODULES = {
    "prepare_data": ["dataset.prepare"],
    "cv": ["fits.cv", "fits.plan", "fits.store"],
    "final": ["fits.final", "fits.plan", "fits.store"],
    "best": ["release.best"],
    "evaluate": ["report.evaluate"],
    "report": ["report.summary"],
}


def test_each_stage_depends_on_exactly_the_code_that_it_imports():
    """`cli`, `project` and `engines` check, show and dispatch. They decide no output, so no stage depends on them."""
    graph = grimp.build_graph("dubclf", cache_dir=None)
    stages = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
    assert stages.keys() == STAGE_MODULES.keys()
    for name, stage in stages.items():
        assert graph.direct_import_exists(
            importer="dubclf.pipeline.stages", imported=f"dubclf.{STAGE_MODULES[name][0]}"
        )
        modules = {f"dubclf.{module}" for module in STAGE_MODULES[name]}
        imported = modules.union(*map(graph.find_upstream_modules, modules))
        declared = {path for path in stage.get("do", stage)["deps"] if path.startswith("src/")}
        assert declared == {f"src/dubclf/{module.split('.')[1]}" for module in imported}, name


def test_help_and_stages_with_nothing_to_fit_import_no_torch(trained):
    script = "import sys, dubclf.cli\ntry: dubclf.cli.main({})\nfinally: print('loaded:', [*sys.modules.keys() & {}])"
    assert "loaded: []" in python(trained, "-c", script.format(["--help"], ["numpy", "pydantic", "torch"]))
    assert "loaded: []" in python(trained, "-c", script.format(["train"], ["torch", "transformers"]))
