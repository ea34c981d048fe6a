"""The NVIDIA cards of this machine, and the torch for each. `run.py` imports this before anything is installed."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

TORCH_INDEX = "https://download.pytorch.org/whl/"
PINNED_TORCH = "torch==2.13.0"


@dataclass(frozen=True)
class Card:
    name: str
    driver: str
    capability: tuple[int, int]
    total_bytes: int
    free_bytes: int


@dataclass(frozen=True)
class Build:
    """One of torch's wheels for CUDA."""

    requirement: str
    index: str
    oldest_driver: float
    # The compute capabilities that it has code for, with 7.5 as 75.
    capabilities: range

    @property
    def pip_arguments(self) -> list[str]:
        return [self.requirement, "--index-url", TORCH_INDEX + self.index]


# The newest first. PyPI's own torch for Windows has no CUDA.
BUILDS = (
    Build(PINNED_TORCH, "cu130", 580, range(75, 999)),
    Build("torch==2.11.0", "cu128", 570.65, range(75, 999)),
    Build("torch==2.11.0", "cu126", 528, range(0, 100)),
)


def builds_for(card: Card) -> list[Build]:
    """The builds that have code for the card, whatever its driver, the newest first."""
    major, minor = card.capability
    return [build for build in BUILDS if 10 * major + minor in build.capabilities]


def best_build(card: Card) -> Build | None:
    """The newest torch that has code for the card and runs on its driver."""
    driver = float(".".join(card.driver.split(".")[:2]))
    return next((build for build in builds_for(card) if driver >= build.oldest_driver), None)


def torch_advice(card: Card, tr: Callable[..., str] = str.format) -> str:
    """What to do, in a sentence, to get a torch that runs on the card. `tr` may translate it."""
    build = best_build(card)
    if build:
        command = " ".join(["python -m pip install --force-reinstall", *build.pip_arguments])
        return tr("Run `python run.py setup` in the checkout, or: {}", command)
    needed = builds_for(card)[-1].oldest_driver
    return tr("Update the NVIDIA driver from {} to {:g} or newer, and run `python run.py setup`.", card.driver, needed)


def query_cards(*options: str) -> list[Card]:
    """The cards that nvidia-smi lists, or none if it cannot. The driver sees a card even when torch does not."""
    program = shutil.which("nvidia-smi")
    if program is None:
        return []
    query = ["--query-gpu=name,driver_version,compute_cap,memory.total,memory.free", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(
            [program, *query, *options], capture_output=True, encoding="utf-8", timeout=30, check=True
        )
        return [parse_card(line) for line in answer.stdout.splitlines() if line.strip()]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def parse_card(line: str) -> Card:
    """The card on one line of nvidia-smi's answer, which gives memory in MiB."""
    name, driver, capability, total, free = (field.strip() for field in line.rsplit(",", 4))
    major, minor = capability.split(".")
    return Card(name, driver, (int(major), int(minor)), int(total) * 1024**2, int(free) * 1024**2)
