"""What torch and the NVIDIA driver say of this machine, and what is wrong with it."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dubclf.support import nvidia
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.nvidia import Card, torch_advice

GIB = 1024**3
LOW_CARD_MEMORY = 4 * GIB
# A saved model stands in the store, in models/<name>, in models/best and in DVC's cache.
COPIES_OF_A_MODEL = 4
LEAST_DISK_BYTES = GIB // 4
# The oldest driver that runs each major version of CUDA. A Blackwell card, sm_100 and up, needs 570 and CUDA 12.8.
OLDEST_DRIVER = {11: 452, 12: 527, 13: 580}
BLACKWELL_DRIVER = 570


@dataclass(frozen=True)
class Diagnosis:
    level: Literal["ok", "warning", "error"]
    subject: str
    text: str
    fix: str = ""


@dataclass(frozen=True)
class TorchBuild:
    version: str
    cuda: str | None
    architectures: list[str]
    devices: int


def query_torch() -> TorchBuild:
    import torch

    devices = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return TorchBuild(str(torch.__version__), torch.version.cuda, torch.cuda.get_arch_list(), devices)


def diagnose(build: TorchBuild, cards: list[Card], device: str) -> list[Diagnosis]:
    """What to say of torch and the card. A card that torch cannot see is an error only if `device` asks for it."""
    torch = Diagnosis("ok", "torch", f"{build.version}, " + (f"CUDA {build.cuda}" if build.cuda else tr("CPU only")))
    index = int(device.partition(":")[2] or 0)
    if index < len(cards):
        return [torch, *_card_findings(build, cards[index], device)]
    if device.startswith("cuda") and index >= build.devices:
        fix = tr("Set `runtime.device: auto` in params.yaml, or install the NVIDIA driver.")
        return [
            torch,
            Diagnosis("error", tr("card"), tr("`runtime.device` is {}, but there is no such card.", device), fix),
        ]
    return [
        torch,
        Diagnosis("ok", tr("card"), tr("seen by torch") if build.devices else tr("none, so training uses the CPU")),
    ]


def _card_findings(build: TorchBuild, card: Card, device: str) -> list[Diagnosis]:
    if device == "cpu" or not build.devices:
        cause, fix = _why_unused(build, card, device)
        if device.startswith("cuda"):
            return [Diagnosis("error", tr("card"), tr("torch cannot use the {}: {}", card.name, cause), fix)]
        return [
            Diagnosis(
                "warning", tr("card"), tr("TRAINING WILL USE THE CPU while the {} is idle: {}", card.name, cause), fix
            )
        ]
    if not _has_kernels(build.architectures, card.capability):
        text = tr("This torch has no code for the {} (sm_{}{})", card.name, card.capability[0], card.capability[1])
        return [
            Diagnosis(
                "error",
                tr("card"),
                tr('{}, and would say "no kernel image is available".', text),
                torch_advice(card, tr),
            )
        ]
    bf16 = tr("native") if card.capability >= (8, 0) else tr("not native, so training uses fp32")
    return [
        Diagnosis("ok", tr("card"), tr("{}, driver {}", card.name, card.driver)),
        Diagnosis("ok", "bf16", bf16),
        _memory(card),
    ]


def _why_unused(build: TorchBuild, card: Card, device: str) -> tuple[str, str]:
    """The cause, and its fix."""
    if device == "cpu":
        return tr("`runtime.device` is cpu."), tr("Set `runtime.device: auto` in params.yaml to use it.")
    if build.cuda is None:
        return tr("torch {} is a CPU-only build.", build.version), torch_advice(card, tr)
    needed = OLDEST_DRIVER.get(int(build.cuda.partition(".")[0]), max(OLDEST_DRIVER.values()))
    if card.capability >= (10, 0):
        needed = max(needed, BLACKWELL_DRIVER)
    if int(card.driver.partition(".")[0]) < needed:
        cause = tr("driver {} is too old for CUDA {}.", card.driver, build.cuda)
        return cause, tr("That build needs driver {} or newer. {}", needed, torch_advice(card, tr))
    return tr("CUDA did not start."), tr("Unset CUDA_VISIBLE_DEVICES if it is set, and restart after a driver update.")


def _has_kernels(architectures: list[str], capability: tuple[int, int]) -> bool:
    """Compiled code runs on later cards of its generation, and PTX (`compute_`) on all later cards."""
    for architecture in architectures:
        form, _, number = architecture.partition("_")
        built = divmod(int(number.rstrip("af")), 10)
        if built <= capability and (form == "compute" or built[0] == capability[0]):
            return True
    return False


def _memory(card: Card) -> Diagnosis:
    text = tr("{:.1f} of {:.1f} GB free", card.free_bytes / GIB, card.total_bytes / GIB)
    if card.free_bytes >= min(LOW_CARD_MEMORY, card.total_bytes / 2):
        return Diagnosis("ok", tr("card memory"), text)
    fix = tr("Close games, browsers and other models; `nvidia-smi` lists them. Until then training is slower.")
    return Diagnosis("warning", tr("card memory"), tr("Only {}: other programs hold the rest.", text), fix)


def machine_findings(device: str) -> list[Diagnosis]:
    return diagnose(query_torch(), nvidia.query_cards(), device)


def disk_finding(model_bytes: int) -> Diagnosis:
    """Whether the disk has room for a run that saves a model of this size."""
    free = shutil.disk_usage(Path.cwd()).free
    needed = LEAST_DISK_BYTES + COPIES_OF_A_MODEL * model_bytes
    if free >= needed:
        return Diagnosis("ok", tr("disk"), tr("{:.1f} GB free", free / GIB))
    text = tr("Only {:.1f} GB of disk is free, and this run may need {:.1f}.", free / GIB, needed / GIB)
    return Diagnosis("warning", tr("disk"), text, tr("Try `dubclf clean`, or lower `runtime.store_gb`."))


def act_on(findings: list[Diagnosis]) -> None:
    """Print the warnings, and stop at the first error."""
    for finding in findings:
        if finding.level == "error":
            raise UserError(f"{finding.text}\n{finding.fix}")
        if finding.level == "warning":
            rule = "!" * 72
            note("\n".join([rule, tr("Warning: {}", finding.text), finding.fix, rule]), style="bold yellow")


def use_threads(threads: int | None) -> None:
    if threads:
        import torch

        torch.set_num_threads(threads)
