"""A real Ray of two nodes on loopback."""

import shutil
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from dubclf.fits.cluster import private_ray
from support import fitted


def busy_workers():
    """Of the Ray that this test started."""
    busy = []
    for process in psutil.Process().children(recursive=True):
        try:
            if process.cmdline()[:1] == ["ray::fit_on_worker"]:
                busy.append(process)
        except psutil.Error:
            continue
    return busy


@pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters are for Linux")
def test_two_nodes_give_the_local_results_and_a_killed_worker_costs_only_its_fit(trained, tmp_path, monkeypatch):
    local_logits, local_weights = trained.logits("small"), (trained / "models/small/model.pt").read_bytes()
    shutil.rmtree(".dubclf/fits")
    # The nodes start in a folder of their own, where this relative path leads nowhere.
    shutil.copytree(trained.params["models"]["small"]["checkpoint"], "checkpoint")
    killed = []

    def kill_one_worker():
        deadline = time.monotonic() + 120
        while not killed and time.monotonic() < deadline:
            if len(busy := busy_workers()) == 2:
                time.sleep(1)
                busy[0].kill()
                killed.append(busy[0].pid)
            time.sleep(0.1)

    with private_ray(loopback=True) as ray:
        from ray.cluster_utils import Cluster

        monkeypatch.chdir(tmp_path)
        cluster, node = Cluster(), {"num_cpus": 1, "object_store_memory": 100 * 2**20, "include_dashboard": False}
        try:
            cluster.add_node(**node)
            cluster.add_node(**node)
            assert cluster.address.startswith("127.0.0.1:")
            trained.set(
                models__small__checkpoint="checkpoint",
                runtime__engine="ray",
                runtime__address=cluster.address,
                runtime__threads=1,
            )
            threading.Thread(target=kill_one_worker, daemon=True).start()
            assert len(fitted(trained.fit("small"))) == 4
        finally:
            ray.shutdown()
            cluster.shutdown()
    assert killed
    assert np.array_equal(trained.logits("small"), local_logits)
    assert (trained / "models/small/model.pt").read_bytes() == local_weights
    assert fitted(trained.set(runtime__engine="local").fit("small")) == []
