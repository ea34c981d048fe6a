"""The server's latency and throughput under 16 clients on loopback, across a swap of its model.

python bench/serve.py FILE MODEL_DIR [--seconds 30]

Half-way, the model's folder is replaced as the best stage replaces it, by a copy under another name.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from pathlib import Path

import numpy as np

from common import dubclf_command, publish, read_columns
from dubclf.support.checksums import copy_files, seal
from dubclf.support.files import files_in, new_folder, read_json, write_json

CLIENTS = 16


def client(address: str, texts: list[str], until: float) -> list[tuple[str, float]]:
    """Each request's outcome and latency. A request has one text."""
    connection, outcomes, coming = HTTPConnection(address, timeout=30), [], cycle(texts)
    while (started := time.perf_counter()) < until:
        try:
            connection.request(
                "POST", "/predict", json.dumps({"texts": [next(coming)]}).encode(), {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            body = json.loads(response.read())
            outcome = f"answered by {body['model']}" if response.status == 200 else "failed"
        except (OSError, HTTPException, ValueError):
            connection.close()
            outcome = "failed"
        outcomes.append((outcome, time.perf_counter() - started))
    return outcomes


def install(model: Path, served: Path, name: str) -> None:
    with new_folder(served) as draft:
        copy_files(files_in(model), draft)
        for folder in filter(Path.is_dir, (draft / "stack", draft)):
            write_json(folder / "train_config.json", read_json(folder / "train_config.json") | {"name": name})
            seal(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    [texts] = read_columns(arguments.file, "text")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        served = Path(scratch, "best")
        install(arguments.model, served, "old")
        with subprocess.Popen(
            dubclf_command("serve", "--port", 0, "--model", served), stdout=subprocess.PIPE, encoding="utf-8"
        ) as server:
            try:
                address = server.stdout.readline().strip().removeprefix("http://")
                client(address, texts, time.perf_counter() + 2)
                until = time.perf_counter() + arguments.seconds
                with ThreadPoolExecutor(CLIENTS) as pool:
                    running = [pool.submit(client, address, texts[at::CLIENTS], until) for at in range(CLIENTS)]
                    time.sleep(arguments.seconds / 2)
                    install(arguments.model, served, "new")
            finally:
                server.terminate()
    outcomes, latencies = zip(*(item for done in running for item in done.result()), strict=True)
    result = {
        "requests": {"failed": 0} | Counter(outcomes),
        "requests_a_second": round(len(outcomes) / arguments.seconds),
        "latency_ms": {f"p{share}": round(1000 * np.percentile(latencies, share)) for share in (50, 95, 99, 100)},
    }
    publish(result)


if __name__ == "__main__":
    main()
