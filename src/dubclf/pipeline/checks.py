"""What is checked before any training, so that no evening is lost to a fault that could be seen at once."""

import shutil
from pathlib import Path

from dubclf.classifiers.checkpoints import UnavailableError, checkpoint_files, find_checkpoint
from dubclf.classifiers.settings import EncoderSettings, model_entries, run_list
from dubclf.dataset.cv_settings import cv_settings
from dubclf.dataset.settings import data_settings
from dubclf.fits import hardware
from dubclf.fits.hardware import GIB, Finding
from dubclf.fits.settings import runtime_settings
from dubclf.release.settings import best_settings
from dubclf.support import nvidia
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.params import Params, read_params

# A saved model stands in the store, in models/<name>, in models/best and in DVC's cache.
COPIES_OF_A_MODEL = 4
LEAST_DISK_BYTES = GIB // 4


def checked_params() -> Params:
    """params.yaml with every section checked, whichever of them this command uses."""
    params = read_params()
    for check in (run_list, data_settings, cv_settings, best_settings, runtime_settings):
        check(params)
    return params


def encoders(params: Params, names: list[str]) -> dict[str, EncoderSettings]:
    entries = model_entries(params)
    return {name: settings for name in names if isinstance(settings := entries[name], EncoderSettings)}


def check_checkpoints(params: Params, names: list[str]) -> None:
    faults = {}
    for name, settings in encoders(params, names).items():
        try:
            find_checkpoint(settings)
        except UnavailableError as error:
            faults[name] = error
    if faults:
        listed = "".join(f"  {name}: {error}\n" for name, error in faults.items())
        raise UserError(
            f"No encoder was trained, because a checkpoint cannot be had:\n{listed}{ways_out(list(faults))}"
        )


def ways_out(names: list[str]) -> str:
    others = "[tfidf]" if "mini" in names else "[tfidf, mini]"
    return (
        "There are three ways out:\n"
        f"  1. Put the model's files in a local folder, and name it in params.yaml as `models.{names[0]}.checkpoint`.\n"
        "  2. Set the environment variable HF_ENDPOINT to a mirror of the model hub that you can reach.\n"
        "  3. Train other models. Paste this over the `run:` line of params.yaml:\n\n"
        f"run: {others}"
    )


def machine_findings(params: Params) -> list[Finding]:
    return hardware.diagnose(hardware.query_torch(), nvidia.query_cards(), runtime_settings(params).device)


def disk_finding(model_bytes: int) -> Finding:
    free, needed = shutil.disk_usage(Path.cwd()).free, LEAST_DISK_BYTES + COPIES_OF_A_MODEL * model_bytes
    if free >= needed:
        return Finding("ok", "disk", f"{free / GIB:.1f} GB free")
    text = f"Only {free / GIB:.1f} GB of disk is free, and this run may need {needed / GIB:.1f}."
    return Finding("warning", "disk", text, "Free some with `dvc gc --workspace`, or lower `runtime.store_gb`.")


def weights_size(settings: EncoderSettings) -> int:
    return sum(path.stat().st_size for path in checkpoint_files(find_checkpoint(settings).folder))


def act_on(findings: list[Finding]) -> None:
    for finding in findings:
        if finding.level == "error":
            raise UserError(f"{finding.text}\n{finding.fix}")
        if finding.level == "warning":
            rule = "!" * 72
            note(f"{rule}\nWarning: {finding.text}\n{finding.fix}\n{rule}", style="bold yellow")
