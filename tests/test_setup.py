"""`run.py`, `init` and `doctor`, with faked answers from the device."""

import importlib.util
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from dubclf.fits import hardware
from dubclf.fits.hardware import TorchBuild
from dubclf.support import nvidia
from dubclf.support.nvidia import parse_card
from support import ROOT, Project, as_csv, messages

CARD = parse_card("NVIDIA GeForce RTX 5070 Ti, 576.88, 12.0, 16303, 12000")
CU128 = TorchBuild("2.11.0+cu128", "12.8", ["sm_75", "sm_86", "sm_90", "sm_120"], devices=1)
CPU_ONLY = TorchBuild("2.13.0+cpu", None, [], devices=0)


@pytest.fixture
def run_py():
    spec = importlib.util.spec_from_file_location("run", ROOT / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def fake_machine(monkeypatch, build, card):
    monkeypatch.setattr(hardware, "query_torch", lambda: build)
    monkeypatch.setattr(nvidia, "query_cards", lambda: [card])


@pytest.mark.parametrize(
    ("build", "card", "status", "said"),
    [
        (
            CU128,
            CARD,
            0,
            ["ok      bf16: native", "ok      labels", "ok      small", "It will train on", "11.7 of 15.9 GB free"],
        ),
        (CU128, replace(CARD, capability=(8, 9)), 0, ["ok      card"]),
        (CU128, replace(CARD, capability=(7, 5)), 0, ["not native"]),
        (CPU_ONLY, CARD, 0, ["is a CPU-only build", "whl/cu128"]),
        (replace(CU128, architectures=["sm_86", "sm_90"]), CARD, 1, ["sm_120", "no kernel image", "whl/cu128"]),
        (replace(CU128, cuda="13.0", devices=0), CARD, 0, ["driver 576.88 is too old for CUDA 13.0", "580"]),
        (CU128, replace(CARD, free_bytes=2**30), 0, ["Only 1.0 of 15.9 GB free: other programs hold the rest"]),
    ],
)
def test_doctor_names_each_fault_and_its_fix(project, bert, monkeypatch, build, card, status, said):
    fake_machine(monkeypatch, build, card)
    outcome = project.with_encoder(bert).set(runtime__device="auto").attempt("doctor")
    assert outcome.status == status
    assert all(words in outcome.out for words in said), outcome.out


def test_doctor_goes_on_past_a_fault_and_writes_nothing_but_a_lock(project):
    project.write([]).with_encoder("./no/such/folder")
    before = project.snapshot(".")
    outcome = project.attempt("doctor")
    assert all(words in outcome.out for words in ("error   labels", "error   small", "HF_ENDPOINT", "disk"))
    (project / ".dubclf/checked.lock").unlink(missing_ok=True)
    assert (outcome.status, project.snapshot(".")) == (1, before)


def test_training_says_loudly_that_the_card_is_idle_and_stops_if_it_would_crash(project, bert, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    project.with_encoder(bert, epochs=1).set(runtime__device="auto")
    fake_machine(monkeypatch, replace(CU128, architectures=["sm_90"]), CARD)
    assert "no kernel image" in project.refuse("train")
    fake_machine(monkeypatch, CPU_ONLY, CARD)
    assert "TRAINING WILL USE THE CPU while the NVIDIA GeForce RTX 5070 Ti is idle" in project.fit("small")


@pytest.mark.parametrize(
    ("driver", "capability", "cuda_works", "installed"),
    [
        ("576.88", (12, 0), False, ["cu128"]),
        ("581.0.5", (12, 0), False, ["cu130"]),
        ("581.0", (6, 1), False, ["cu126"]),
        ("576.88", (12, 0), True, []),
    ],
)
def test_set_up_and_doctor_pick_one_build_for_the_card_and_keep_one_that_works(
    run_py, monkeypatch, tmp_path, driver, capability, cuda_works, installed
):
    commands, card = [], replace(CARD, driver=driver, capability=capability)
    monkeypatch.setattr(run_py, "VENV", tmp_path)
    monkeypatch.setattr(run_py, "succeeds", lambda *_: cuda_works)
    monkeypatch.setattr(run_py, "torch_must_be_replaced", lambda: not cuda_works)
    monkeypatch.setattr(run_py, "run", lambda *command: commands.append(command))
    run_py.install_torch(card)
    assert [command[-1].rpartition("/")[2] for command in commands if "download" in command] == installed
    assert [command[3] for command in commands] == ["download", "uninstall", "install"] * len(installed)
    assert all(hardware.diagnose(CPU_ONLY, [card], "auto")[-1].fix.endswith(index) for index in installed)


@pytest.mark.parametrize(
    ("trial", "is_replaced"),
    [
        ("import os; assert 'CUDA_VISIBLE_DEVICES' not in os.environ, 'not compiled with CUDA'", False),
        ("raise RuntimeError('CUDA error: out of memory')", False),
        ("raise AssertionError('Torch not compiled with CUDA enabled')", True),
        ("raise RuntimeError('CUDA error: no kernel image is available')", True),
        ("import no_such_torch", True),
    ],
)
def test_torch_is_replaced_only_for_a_fault_that_will_last(run_py, monkeypatch, trial, is_replaced):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(run_py, "PYTHON", sys.executable)
    monkeypatch.setattr(run_py, "CUDA_TRIAL", trial)
    assert run_py.torch_must_be_replaced() == is_replaced


def test_a_driver_too_old_for_any_build_is_named():
    assert "from 566.36 to 570.65 or newer" in nvidia.torch_advice(replace(CARD, driver="566.36"))


@pytest.mark.parametrize(
    ("letters", "long_paths", "refused"), [(61, False, False), (62, False, True), (62, True, False)]
)
def test_a_path_too_long_for_torch_is_told_before_any_download(run_py, monkeypatch, letters, long_paths, refused):
    root = Path("x" * letters)
    monkeypatch.setattr(run_py, "WINDOWS_PACKAGES", root / ".venv/Lib/site-packages")
    monkeypatch.setattr(run_py, "long_paths_are_on", lambda: long_paths)
    monkeypatch.setattr(run_py, "install_torch", lambda _: sys.exit("downloading"))
    with pytest.raises(SystemExit, match="Move the folder" if refused else "downloading"):
        run_py.set_up(force=True)


def test_uv_is_handed_pips_settings_or_not_used(run_py, monkeypatch, tmp_path):
    (tmp_path / "pip.ini").write_text("[global]\nindex-url = file:///a\nfind-links = b\n  c\n", encoding="utf-8")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.ini"))
    monkeypatch.setenv("PIP_INDEX_URL", "file:///mine")
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.setattr(run_py, "PYTHON", sys.executable)
    settings = {name: run_py.pip_settings()[name] for name in ("index-url", "find-links")}
    options = " ".join(run_py.uv_options(settings))
    assert "--index-url file:///mine" in options
    assert "--find-links b --find-links c" in options
    assert run_py.uv_options(settings | {"proxy": "anything"}) is None


def test_the_editable_install_spells_any_folder_in_ascii(tmp_path):
    root = tmp_path / "Иван" / "dub clf"
    shutil.copytree(ROOT, root, ignore=lambda _, names: {".venv", ".git", ".mypy_cache", "demo", "out"} & set(names))
    build = "import hatchling.build as build; build.build_editable('.')"
    subprocess.run([sys.executable, "-c", build], cwd=root, check=True)
    with zipfile.ZipFile(next(root.glob("*.whl"))) as wheel:
        [line] = [wheel.read(name).decode("ascii") for name in wheel.namelist() if name.endswith(".pth")]
    found = subprocess.check_output([sys.executable, "-S", "-c", f"{line}import dubclf; print(ascii(dubclf.__file__))"])
    assert found.decode().strip() == ascii(str(root / "src/dubclf/__init__.py"))


@pytest.mark.skipif(sys.prefix != str(ROOT / ".venv"), reason="needs the checkout's own .venv")
def test_a_python_without_dubclf_hands_over_to_the_venv():
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert b"--epochs-override" in subprocess.check_output(
        [sys.executable, "-S", "-m", "src.train", "--help"], cwd=ROOT, env=environment
    )


def test_init_guesses_past_a_collectors_bookkeeping(project):
    rows = [
        [
            f"{at}",
            f"2026-01-05T10:{at % 60:02}",
            group,
            text,
            f"{topic}|доставка" if at % 3 else topic,
            urgency,
            "some-llm",
            f"0.{at % 7}",
        ]
        for at, (text, topic, urgency, group) in enumerate(messages())
    ]
    header = ["id", "ts", "source", "body", "tags", "urgency", "model", "confidence"]
    (project / "mine.csv").write_bytes(as_csv(rows, header, delimiter=";").encode("cp1251"))
    project.run("init", "new", "--data", "mine.csv", "--models", "tfidf,mini")
    made = Project(project / "new")
    assert made.params["run"] == ["tfidf", "mini"]
    assert made.params["data"] == {
        "path": "data/labels.csv",
        "rewordings": True,
        "text": "body",
        "labels": ["tags", "urgency"],
        "group": "source",
        "multi_label": {"tags": "|"},
        "flags": {},
    }
    assert "160 used" in made.run("prepare").err
    assert "has no column 'nope'" in project.refuse("init", "other", "--data", "mine.csv", "--label", "nope")
    assert not (project / "other").exists()


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("serve", ["serve"]),
        ("onnx", ["export", "--format", "onnx", "--output", "out"]),
        ("ray", ["train", "--engine", "ray", "--folds", 2]),
    ],
)
def test_a_missing_extra_gives_its_install_command(trained, monkeypatch, extra, command):
    monkeypatch.setattr("dubclf.portable.errors.find_spec", lambda _: None)
    assert f'pip install -e ".[{extra}]"' in trained.refuse(*command)


def test_a_python_that_is_too_new_is_refused_before_anything_is_made(run_py, tmp_path, monkeypatch):
    monkeypatch.setattr(run_py, "VENV", tmp_path / ".venv")
    monkeypatch.setattr(run_py, "PYTHON", str(tmp_path / ".venv/python"))
    monkeypatch.setattr(run_py, "NEWEST_PYTHON", (3, sys.version_info.minor - 1))
    with pytest.raises(SystemExit, match=f"This is Python 3.{sys.version_info.minor}, .* Nothing was made"):
        run_py.set_up()
    assert not list(tmp_path.iterdir())
