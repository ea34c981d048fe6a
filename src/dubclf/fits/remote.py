"""A fit on a worker that shares no disk with the project. The checkpoint and the result travel as bytes."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from dubclf.classifiers.checkpoints import checkpoint_files, find_checkpoint
from dubclf.classifiers.protocol import ignore
from dubclf.classifiers.settings import EncoderSettings, ModelSettings
from dubclf.fits.job import TRAINING_CODE, Job, run_job
from dubclf.support.errors import UserError
from dubclf.support.files import code_digest

Files = dict[str, bytes]


@dataclass(frozen=True)
class Shipment:
    checkpoint: Files
    code: str
    device: str
    threads: int


def make_shipment(settings: ModelSettings, device: str, threads: int) -> Shipment:
    paths = checkpoint_files(find_checkpoint(settings).folder) if isinstance(settings, EncoderSettings) else []
    # Ray shows a task only the card that it was given.
    device = "cpu" if device == "cpu" else "auto"
    return Shipment({path.name: path.read_bytes() for path in paths}, code_digest(*TRAINING_CODE), device, threads)


def fit_on_worker(job: Job, shipment: Shipment) -> Files:
    if code_digest(*TRAINING_CODE) != shipment.code:
        raise UserError("A Ray worker has another version of dubclf. Install the same one on every machine.")
    with tempfile.TemporaryDirectory(prefix="dubclf-", ignore_cleanup_errors=True) as scratch:
        checkpoint, entry = Path(scratch, "checkpoint"), Path(scratch, "entry")
        entry.mkdir()
        if isinstance(job.settings, EncoderSettings):
            unpack(shipment.checkpoint, checkpoint)
            job = replace(job, settings=job.settings.model_copy(update={"checkpoint": str(checkpoint)}))
            use_threads(shipment.threads)
        run_job(job, entry, shipment.device, ignore, ignore)
        return {path.relative_to(entry).as_posix(): path.read_bytes() for path in entry.rglob("*") if path.is_file()}


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def use_threads(threads: int | None) -> None:
    if threads:
        import torch

        torch.set_num_threads(threads)
