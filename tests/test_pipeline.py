"""The pipeline under DVC, in a copy of the checkout: what each change reruns.

Most of a real `dvc repro` goes on starting Python for each stage. So `repro` is for a few whole runs, and the other
tests use `rerun`, which asks `dvc status` about each stage and runs the changed ones in this process.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import chdir, contextmanager
from itertools import count
from pathlib import Path

import grimp
import pytest
from dvc.exceptions import CheckoutError
from dvc.repo import Repo
from ruamel.yaml import YAML

from dubclf.classifiers.linear import Linear
from dubclf.dataset import prepare
from dubclf.pipeline import dvc_cache, stages
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.repro import start_git
from dubclf.pipeline.stages import PREPARE, STAGES
from support import HEADER, ROOT, Project, fitted, messages, python
from test_daily import uneven, verdicts
from test_hand_work import make_test_rows

ONE_MODEL = {"cv@tfidf", "final@tfidf", "best", "evaluate@tfidf", "report"}
IDENTITY = {f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
# As on a Russian Windows, nothing defaults to UTF-8.
NOT_UTF8 = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1251"}


def repro(project):
    """The stages that ran, and the models that were fitted."""
    output = python(project, "-m", "dvc", "repro")
    return set(re.findall(r"Running stage '(.+)'", output)), {fit.split()[0] for fit in fitted(output)}


@contextmanager
def dvc(project):
    with chdir(project.root), Repo(config={"core": {"site_cache_dir": str(project / ".dvc/tmp/site")}}) as repo:
        yield repo


def changed(project):
    """The stages that `dvc status` names."""
    with dvc(project) as repo:
        return set(repo.status())


def rerun_with_output(project):
    """DVC takes a third of a second to parse its own files, so they are read once, and dvc.lock is written once."""
    ran, output = [], ""
    order = [stage.name for stage in STAGES]
    with dvc(project) as repo, repo.lock:
        stages_of_ours = [stage for stage in repo.index.stages if stage.cmd]
        for stage in sorted(stages_of_ours, key=lambda stage: order.index(stage.name.partition("@")[0])):
            if stage.status():
                assert stage.cmd.split()[:2] == ["python", "-m"]
                output += project.run(*stage.cmd.split()[3:]).err
                stage.save()
                stage.commit()
                ran.append(stage)
        if ran:
            ran[0].dvcfile.dump_stages(ran, update_pipeline=False)
    return {stage.name for stage in ran}, output


def rerun(project):
    """As `repro`, and in this process."""
    ran, output = rerun_with_output(project)
    return ran, {fit.split()[0] for fit in fitted(output)}


def git(project, *arguments):
    subprocess.run(["git", *arguments], cwd=project.root, env=os.environ | IDENTITY, check=True, capture_output=True)


def commit(project):
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")


def dvc_checkout(project):
    with dvc(project) as repo:
        repo.checkout(force=True)


def clone_of(project, root):
    commit(project)
    git(project, "clone", project.root, root)
    shutil.copytree(project / ".dvc/cache", root / ".dvc/cache")
    dvc_checkout(Project(root))
    return Project(root)


def settings_in_use(project):
    return project.json("models/best/train_config.json")["settings"]


def edit(project, path):
    with (project / path).open("a", encoding="utf-8") as file:
        file.write("# edited\n")


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("checkout")).write(messages())
    project.set(cv__folds=2, data__labels=["topic"], models__other={"kind": "linear", "c": 0.01})
    shutil.copytree(ROOT / "src", project / "src")  # with its compiled files, which spare each stage a second
    (project / ".dvc").mkdir()
    shutil.copytree(ROOT / "data/checked", project / "data/checked", ignore=shutil.ignore_patterns("[!.]*"))
    for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copyfile(ROOT / name, project / name)
    start_git(project.root)
    assert repro(project) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
    return project


@pytest.fixture
def checkout(reproduced, tmp_path):
    return reproduced.copy(tmp_path / "checkout")


def test_nothing_changed_or_only_runtime(checkout):
    assert changed(checkout.set(runtime__device="auto", runtime__store_gb=1)) == set()


def test_a_file_saved_again_trains_nothing(checkout):
    rows = [*messages()[::-1], *messages(2), ["без метки", "", "", "d1"]]
    checkout.write([[*row, "x"] for row in rows], [*HEADER, "unused"], lineterminator="\r\n")
    assert rerun(checkout) == ({"prepare_data", "best", "report"}, set())


def test_a_model_added_changed_changed_back_and_taken_off_and_then_a_clone(checkout, tmp_path):
    own_stages = {stage.replace("tfidf", "other") for stage in ONE_MODEL}
    assert rerun(checkout.set(run=["tfidf", "other"])) == (own_stages, {"other"})
    assert rerun(checkout.set(models__other__c=5)) == (own_stages, {"other"})
    assert rerun(checkout.set(models__other__c=0.01)) == (own_stages, set())
    assert rerun(checkout.set(run=["other"])) == ({"best", "report"}, set())
    assert "tfidf" not in checkout.text("reports/summary.md").replace("the model, which was tfidf", "")
    assert checkout.json("models/best/train_config.json")["name"] == "other"
    assert changed(clone_of(checkout, tmp_path / "clone")) == set()


def test_report_code_and_settings_train_nothing(checkout):
    edit(checkout, "src/dubclf/report/plots.py")
    assert changed(checkout) == {"evaluate@tfidf", "report"}
    assert rerun(checkout.set(best__baseline=True)) == ({"best", "evaluate@tfidf", "report"}, set())


def test_a_comment_in_every_source_file_refits_nothing_and_a_kinds_new_version_does(checkout, monkeypatch):
    for path in (checkout / "src").rglob("*.py"):
        edit(checkout, path)
    assert fitted(python(checkout, "-m", "src.train")) == []  # the edited files themselves
    assert rerun(checkout) == ({"prepare_data", *ONE_MODEL}, set())
    edit(checkout, "src/dubclf/classifiers/linear.py")
    monkeypatch.setattr(Linear, "VERSION", Linear.VERSION + 1)
    assert rerun(checkout) == (ONE_MODEL, {"tfidf"})


def append_a_late_row():
    content = Path("data/labels.csv").read_bytes()
    if b"late" not in content:
        Path("data/labels.csv").write_bytes(content + b"late,x,,d1\n")


def test_rows_that_come_as_prepare_data_ends_are_named_and_then_taken_up(checkout, monkeypatch):
    monkeypatch.setattr(stages, "publish", lambda *arguments: (prepare.publish(*arguments), append_a_late_row()))
    _, output = rerun_with_output(checkout.write([*messages(), ["без метки", "", "", ""]]))
    assert "changed after its 161 rows were read" in output
    assert "prepare_data" in rerun(checkout)[0]
    assert "late" in {row["text"] for row in checkout.table()}


def test_rows_appended_while_prepare_data_reads(project, monkeypatch):
    first_prepare = prepare.prepare
    monkeypatch.setattr(prepare, "prepare", lambda *arguments: append_a_late_row() or first_prepare(*arguments))
    project.run("prepare")
    assert "late" in {row["text"] for row in project.table()}


def test_new_labels_train_in_the_old_folds_and_going_back_repeats_no_fit(checkout):
    folds, logits = {row["group"]: row["fold"] for row in checkout.table()}, checkout.logits("tfidf")
    checkout.write([[text, topic.replace("возврат", "новый"), *rest] for text, topic, *rest in messages(45)])
    assert rerun(checkout) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
    assert {row["group"]: row["fold"] for row in checkout.table()}.items() > folds.items()
    assert rerun(checkout.write(messages())) == ({"prepare_data", *ONE_MODEL}, set())
    assert (checkout.logits("tfidf") == logits).all()


def test_train_prepares_a_new_snapshot_and_dvc_then_repeats_no_fit(checkout):
    checkout.write(messages(45))
    assert len(fitted(python(checkout, "-m", "src.train", "--models", "tfidf"))) == 3
    assert checkout.json("models/best/train_config.json")["data"]["rows"] == 180
    assert rerun(checkout) == ({"prepare_data", *ONE_MODEL}, set())


def test_the_users_own_file_starts_afresh(checkout):
    assert rerun(checkout.write(messages(30, first=900))) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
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


def test_experiments_in_place_and_queued_face_the_guard_and_have_metrics_and_plots(checkout):
    rows = uneven(60)
    make_test_rows(checkout.write(rows), rows[:3])
    checkout.run(*verdicts(checkout, [rows[5][0], "", "drop", ""]))
    rerun(checkout.set(best__guard=True))
    commit(checkout)
    experiment = [checkout, "-m", "dubclf", "experiment"]
    python(*experiment, "--queue", "-S", "+models.tfidf.c=2e-6", **IDENTITY)
    said = python(*experiment, "--run-all", **IDENTITY)
    assert ("was held back" in said, "Hand work is missing" in said) == (True, False)
    assert "was held back" in python(*experiment, "-S", "+models.tfidf.c=2e-05", **IDENTITY)
    assert checkout.json("models/tfidf/train_config.json")["settings"]["c"] == 2e-5
    assert settings_in_use(checkout)["c"] == 1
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


def test_the_checkouts_dvc_yaml_is_the_one_that_the_list_of_stages_gives(tmp_path):
    (tmp_path / "src/dubclf").mkdir(parents=True)
    shutil.copyfile(ROOT / "params.yaml", tmp_path / "params.yaml")
    update_pipeline(tmp_path)
    assert (tmp_path / "dvc.yaml").read_text(encoding="utf-8") == (ROOT / "dvc.yaml").read_text(encoding="utf-8")


def test_each_stage_depends_on_all_the_code_that_it_imports():
    graph = grimp.build_graph("dubclf", cache_dir=None, exclude_type_checking_imports=True)
    written = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
    for stage in STAGES:
        module = "dubclf." + ("dataset.prepare" if stage is PREPARE else stage.function.partition(":")[0])
        needed = {f"src/dubclf/{name.split('.')[1]}" for name in {module, *graph.find_upstream_modules(module)}}
        assert needed <= set(written[stage.name].get("do", written[stage.name])["deps"]), stage.name


def test_a_pipeline_of_0_1_runs_as_it_is_and_is_then_updated_around_the_users_stage(project):
    project.run("init", "old", "--models", "tfidf")
    old = Project(project / "old").write(messages()).set(cv__folds=2)
    (old / "dvc.yaml").write_bytes((ROOT / "tests/stored/format_1/dvc.yaml.txt").read_bytes())
    assert rerun(old) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
    own = "  mine:\n    # my own\n    cmd: python -c pass\n    deps: [models/best]\n"
    (old / "dvc.yaml").write_bytes((old / "dvc.yaml").read_bytes() + own.encode())
    output = python(old, "-m", "dubclf", "repro")
    assert ("dvc.yaml is now up to date" in output, "stage 'mine'" in output, fitted(output)) == (True, True, [])
    assert own in old.text("dvc.yaml")
    assert not update_pipeline(old.root)


def test_a_project_of_0_2_takes_a_new_snapshot_on_its_own_pipeline(project):
    project.run("init", "old", "--models", "tfidf")
    old = Project(project / "old")
    shutil.copytree(ROOT / "tests/stored/format_2/project", old.root, dirs_exist_ok=True)
    shutil.copyfile(ROOT / "tests/stored/format_2/dvc.yaml.txt", old / "dvc.yaml")
    assert rerun(old) == ({"prepare_data", *ONE_MODEL}, set())
    old.write_bytes((old / "data/labels.csv").read_bytes() + "курьер срочно,доставка,высокая,new\n".encode())
    assert rerun(old) == ({"prepare_data", *ONE_MODEL}, {"tfidf"})
    assert old.json("reports/final_best.json")["bad_batch"]["lines"] == [162, 209]
    assert changed(old) == set()


def test_help_and_stages_with_nothing_to_fit_import_no_torch(trained):
    script = "import sys, dubclf.cli\ntry: dubclf.cli.main({})\nfinally: print('loaded:', [*sys.modules.keys() & {}])"
    assert "loaded: []" in python(trained, "-c", script.format(["--help"], ["numpy", "pydantic", "torch"]))
    assert "loaded: []" in python(trained, "-c", script.format(["train"], ["torch", "transformers"]))


def test_the_guard_and_a_rollback_hold_through_checkouts_and_clones(checkout, tmp_path):
    rerun(checkout.write(uneven(60)).set(best__guard=True))
    clone = clone_of(checkout, tmp_path / "clone")
    rerun(clone.set(models__tfidf__c=1e-6))
    assert (settings_in_use(clone)["c"], "share" in clone.json("reports/final_best.json")["held_back"]) == (1, True)

    rerun(checkout.set(models__tfidf__c=2))
    assert "before you commit" in checkout.run("rollback").err
    assert (rerun(checkout)[1], settings_in_use(checkout)["c"]) == (set(), 1)
    assert changed(checkout) == set()
    shutil.rmtree(checkout / "models/best")
    dvc_checkout(checkout)
    checkout.run("stage", "best")
    assert settings_in_use(checkout)["c"] == 1


def test_after_git_checkout_and_dvc_checkout_the_old_model_is_the_one_in_use(checkout):
    commit(checkout)
    rerun(checkout.set(models__tfidf__c=2))
    commit(checkout)
    git(checkout, "checkout", "HEAD~")
    dvc_checkout(checkout)
    _, first, second = checkout.run("history").out.splitlines()
    assert ("in use" in first, "in use" in second) == (True, False)
    assert "no earlier model" in checkout.refuse("rollback")
    assert changed(checkout) == set()
    checkout.run("rollback", 2)
    assert settings_in_use(checkout)["c"] == 2


def test_a_keep_verdict_reruns_only_the_reading_the_decision_and_the_report(checkout):
    (checkout / "verdicts.csv").write_text(
        f"text,column,verdict,label\n{messages()[0][0]},topic,keep,\n", encoding="utf-8"
    )
    checkout.run("correct", "verdicts.csv")
    assert rerun(checkout) == ({"prepare_data", "best", "report"}, set())
    ignored = subprocess.check_output(["git", "check-ignore", "data/checked/corrections.csv"], cwd=checkout.root)
    assert b"corrections.csv" in ignored


def test_another_language_reruns_only_the_report(checkout):
    assert "report" not in checkout.params
    assert rerun(checkout.set(report__language="ru")) == ({"report"}, set())
    assert checkout.text("reports/summary.md").startswith("# Сводка")


def test_a_clone_says_how_much_hand_work_it_lacks_even_when_no_stage_runs(checkout, tmp_path):
    make_test_rows(checkout, messages()[:3])
    checkout.run(*verdicts(checkout, [messages()[5][0], "topic", "keep", ""]))
    rerun(checkout)
    clone = clone_of(checkout, tmp_path / "clone")
    assert (rerun(clone)[1], len(clone.table())) == (set(), 157)
    said = python(clone, "-m", "dubclf", "repro")
    assert ("Running stage" in said, "(corrections: 1; test rows: 3)" in said.splitlines()[-1]) == (False, True)


def test_a_verdict_is_recorded_while_a_stage_runs_and_the_next_run_takes_it_up(checkout, monkeypatch):
    text = messages()[0][0]
    drop = verdicts(checkout, [text, "", "drop", ""])
    with monkeypatch.context() as patched:
        patched.setattr(stages, "publish", lambda *arguments: (prepare.publish(*arguments), checkout.run(*drop)))
        _, output = rerun_with_output(checkout.write([*messages(), ["без метки", "", "", ""]]))
    assert "lack the latest verdicts" in output
    assert "prepare_data" in rerun(checkout)[0]
    assert text not in {row["text"] for row in checkout.table()}


def test_a_large_cache_is_told_and_cleaning_it_spares_every_snapshot_of_the_labels(checkout, monkeypatch):
    def cached():
        return {path.read_bytes() for path in (checkout / ".dvc/cache/files").rglob("*") if path.is_file()}

    old_weights = (checkout / "models/best/weights.npy").read_bytes()
    snapshots = set()
    for groups in (42, 44):
        snapshots.add((checkout.write(messages(groups)) / "data/labels.csv").read_bytes())
        with dvc(checkout) as repo:
            repo.add("data/labels.csv")
    monkeypatch.setattr(dvc_cache, "LARGE_BYTES", 1000)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(checkout / ".dvc/tmp/site"))
    assert "`dubclf clean` frees" in rerun_with_output(checkout)[1].splitlines()[-1]
    assert old_weights in cached()
    checkout.run("clean")
    assert (old_weights in cached(), snapshots <= cached(), changed(checkout)) == (False, True, set())
    shutil.rmtree(checkout / "models/best")
    dvc_checkout(checkout)
    checkout.run("rollback")
    assert (checkout / "models/best/weights.npy").read_bytes() == old_weights


def cached(project):
    return {path for path in (project / ".dvc/cache/files").rglob("*") if path.is_file()}


@pytest.fixture
def retrained(checkout, monkeypatch):
    """Its first model is committed, and a second one is in use."""
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(checkout / ".dvc/tmp/site"))
    commit(checkout)
    shutil.copytree(checkout / "models/best", checkout / "mine")
    rerun(checkout.set(models__tfidf__c=2))
    return checkout


def test_clean_spares_a_model_that_the_user_gave_to_dvc_on_another_branch(retrained):
    mine = retrained.snapshot("mine")
    git(retrained, "checkout", "-b", "other")
    with dvc(retrained) as repo:
        repo.add("mine")
    git(retrained, "add", "mine.dvc")
    git(retrained, "commit", "-m", "Mine")
    git(retrained, "checkout", "-")
    shutil.rmtree(retrained / "mine")
    retrained.run("clean")
    git(retrained, "checkout", "other")
    dvc_checkout(retrained)
    assert retrained.snapshot("mine") == mine


def test_clean_copes_with_a_lost_listing_a_merge_conflict_and_a_kill(retrained, monkeypatch, tmp_path):
    whole = retrained.copy(tmp_path / "whole")
    whole.run("clean")
    freed = {path.name for path in cached(retrained)} - {path.name for path in cached(whole)}
    lock = retrained.text("dvc.lock")
    (retrained / "dvc.lock").write_text(
        f"<<<<<<< ours\n{lock}=======\n    md5: {'0' * 32}.dir\n>>>>>>>\n", encoding="utf-8"
    )

    def unlink_two(path, missing_ok=False, unlink=Path.unlink, calls=count()):  # noqa: B008
        if "cache" in path.parts and next(calls) == 2:
            raise KeyboardInterrupt
        unlink(path, missing_ok)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "unlink", unlink_two)
        assert retrained.attempt("clean").status == 130
    retrained.run("clean")
    assert len(freed) > 2
    assert {path.name for path in cached(retrained)} == {path.name for path in cached(whole)}


def test_a_checkout_after_clean_gets_the_model_in_use_back_and_installs_no_held_one(checkout, monkeypatch):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(checkout / ".dvc/tmp/site"))
    rerun(checkout.write(uneven(60)).set(best__guard=True))
    rerun(checkout.set(models__tfidf__c=1e-6))
    commit(checkout)
    rerun(checkout.set(models__tfidf__c=2))
    commit(checkout)
    checkout.run("clean")
    git(checkout, "checkout", "HEAD~")
    with pytest.raises(CheckoutError):
        dvc_checkout(checkout)
    assert "models/best is missing" in checkout.run("history").out.replace("\\", "/")
    assert "Held back" in rerun_with_output(checkout)[1]
    assert settings_in_use(checkout)["c"] == 2


@pytest.fixture
def trained_by_hand(checkout):
    """Its model in use is newer than the one that dvc.lock names, and all is committed."""
    checkout.set(models__tfidf__c=2).run("train")
    commit(checkout)
    return checkout


def all_that_a_failure_spares(project):
    summary = {name: project.text(name) for name in ("params.yaml", "reports/summary.md", "reports/final_best.json")}
    return (
        project.snapshot("models/best", ".dubclf/ledger", ".dubclf/models")
        | summary
        | {"HEAD": project.text(".git/HEAD")}
    )


def add_stage(project, program):
    """One of the user's own, after the report."""
    (project / "mine.py").write_text(program, encoding="utf-8")
    stage = "  mine:\n    cmd: python mine.py\n    deps: [reports/summary.md]\n"
    (project / "dvc.yaml").write_text(project.text("dvc.yaml") + stage, encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-S", "+models.tfidf.C=0.5"], "unknown key models.tfidf.C"),
        (["--set-param=models.tfidf.typo=1"], "+models.tfidf.typo=1"),
        (["--queue", "-S", "models.tfidf.c=1,-1"], "found -1"),
        (["-S", "models.tfidf.c=("], "will not do"),
    ],
)
def test_an_experiments_settings_are_checked_before_anything_runs(checkout, options, message):
    before = checkout.set(models__tfidf__c=1).snapshot("models", "reports", ".git")
    assert message in checkout.refuse("experiment", *options)
    assert checkout.snapshot("models", "reports", ".git") == before


def test_an_experiment_that_fails_late_leaves_the_model_the_summary_and_the_settings(trained_by_hand):
    project = trained_by_hand
    add_stage(project, "raise SystemExit(1)")
    before = all_that_a_failure_spares(project)
    said = python(project, "-m", "dubclf", "experiment", "-S", "models.tfidf.c=3", status=255, **IDENTITY)
    assert "models/best is tfidf" in said.replace("\\", "/")
    assert all_that_a_failure_spares(project) == before
    assert "No model is held back" in project.refuse("promote")


@pytest.mark.skipif(sys.platform == "win32", reason="It sends Ctrl-C to a process group.")
def test_ctrl_c_in_an_experiment_leaves_git_on_its_branch_and_the_model_never_leaves(trained_by_hand):
    project = trained_by_hand
    before = all_that_a_failure_spares(project)
    command = [sys.executable, "-m", "dubclf", "experiment", "-S", "models.tfidf.c=3"]
    environment = os.environ | IDENTITY | {"DVC_SITE_CACHE_DIR": str(project / ".dvc/tmp/site")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    # A shell starts its background jobs deaf to Ctrl-C, and their children inherit that.
    listening = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=project.root, env=environment, **listening, **pipes) as process:
        next(line for line in process.stdout if "fitted in" in line)
        assert settings_in_use(project)["c"] == 2
        os.killpg(process.pid, signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert all_that_a_failure_spares(project) == before
