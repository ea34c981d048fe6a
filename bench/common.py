"""What the benchmarks share."""

import argparse
import csv
import io
import json
import os
import platform
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import psutil
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from ruamel.yaml import YAML

from dubclf.analysis.oof import OutOfFold
from dubclf.classifiers.kinds import model_entries
from dubclf.classifiers.protocol import FitLog, Kind
from dubclf.cli import main as command_line
from dubclf.dataset.prepare import prepare
from dubclf.dataset.rows import Rows
from dubclf.dataset.settings import CvSettings, DataSettings
from dubclf.fits.job import Job, Plan, read_log, read_scores, run_job
from dubclf.fits.records import Provenance
from dubclf.fits.training import pool_folds
from dubclf.portable.schema import Scores
from dubclf.reading.files import open_table
from dubclf.support.params import parse_params

T = TypeVar("T")
# The commits of dubclf 0.1 and 0.2.
BASELINE = "a966e43"
PREVIOUS = "77d1aae"


def read_columns(path: Path, *names: str) -> list[list[str]]:
    with open_table(path, names) as table:
        positions, rows = table.positions(names), list(table.rows)
    return [[row.cells[position] for row in rows] for position in positions]


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def publish(result: dict[str, object], output: Path | None = None) -> None:
    machine = f"{platform.platform()}, {os.cpu_count()} cores"
    text = json.dumps(result | {"machine": machine}, indent=2)
    print(text)
    if output:
        output.write_text(text + "\n", encoding="utf-8")


def peak_memory_mb(pid: int | None = None) -> float:
    """By default, this process's."""
    if sys.platform == "win32":
        return psutil.Process(pid).memory_info().peak_wset / 1024**2
    if sys.platform == "linux":
        # getrusage would count the parent's peak too.
        status = Path(f"/proc/{pid or 'self'}/status").read_text(encoding="utf-8")
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
    if pid:
        return psutil.Process(pid).memory_info().rss / 1024**2
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


def in_new_process(work: Callable[..., T], *arguments: object) -> T:
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--label", required=True, action="append")
    parser.add_argument("--group")
    parser.add_argument("--separator", help="makes the label columns multi-label")
    parser.add_argument("--json", type=Path)
    return parser


def prepared_rows(arguments: argparse.Namespace, content: bytes | None = None) -> Rows:
    """The file in five fresh folds, whatever project the benchmark is started from."""
    settings = DataSettings(
        path=str(arguments.file),
        text=["text"],
        labels=arguments.label,
        group=arguments.group,
        multi_label=dict.fromkeys(arguments.label, arguments.separator) if arguments.separator else {},
    )
    content = content or arguments.file.read_bytes()
    with tempfile.TemporaryDirectory() as empty, chdir(empty):
        return prepare(content, settings, CvSettings()).rows


def shipped_entry(name: str, **changes: object) -> Kind:
    params = parse_params((Path(__file__).parent.parent / "params.yaml").read_text(encoding="utf-8"))
    return model_entries(params)[name].model_copy(update=changes)


def fold_job(rows: Rows, entry: Kind, fold: int) -> Job:
    settings = entry.model_dump() | {"stop_fraction": CvSettings().stop_fraction}
    source = Provenance(name="bench", dataset="", rows_digest="", row_count=len(rows), settings=settings)
    return Job(Plan(source, rows, entry.for_rows(len(rows)), None), fold)


def fold_scores(rows: Rows, entry: Kind, fold: int) -> tuple[Scores, FitLog]:
    """One fold, fitted as the cv stage fits it."""
    with tempfile.TemporaryDirectory() as scratch:
        run_job(fold_job(rows, entry, fold), Path(scratch), "cpu")
        return read_scores(Path(scratch), rows), read_log(Path(scratch))


def cross_validated(rows: Rows, settings: Kind) -> OutOfFold:
    return pool_folds(rows, [fold_scores(rows, settings, fold)[0] for fold in range(rows.manifest.folds)])


def as_csv(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8")


def source_of(commit: str, scratch: Path) -> str:
    """The folder to put on PYTHONPATH to run that commit."""
    archive = scratch / f"{commit}.tar"
    subprocess.run(["git", "archive", "-o", archive, commit], cwd=Path(__file__).parent.parent, check=True)
    with tarfile.open(archive) as source:
        source.extractall(scratch / commit, filter="data")
    return str(scratch / commit / "src")


def dubclf_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "dubclf", *map(str, arguments)]


def run_in_process(*arguments: object) -> str:
    """A dubclf command, without the seconds that its imports take. Returns what it prints on standard output."""
    output = io.StringIO()
    errors = io.StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            command_line(list(map(str, arguments)))
    except SystemExit as stop:
        assert not stop.code, errors.getvalue()
    return output.getvalue()


def paint_nothing() -> None:
    """Painting the plots would double the time of a small run, and no judgement rests on them."""
    Figure.savefig = FigureCanvasAgg.print_png = lambda _, file, **__: file.write(b"unpainted")


def set_param(*path: str, value: object) -> None:
    yaml = YAML()
    params = section = yaml.load(Path("params.yaml"))
    for name in path[:-1]:
        section = section[name]
    section[path[-1]] = value
    yaml.dump(params, Path("params.yaml"))
