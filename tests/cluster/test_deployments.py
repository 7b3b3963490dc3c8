"""Clusters as they are deployed: adaptive, short of memory, or with a bare scheduler. All are on the loopback."""

import contextlib
import subprocess
import sys
import time

import dask.array as da
import numpy as np
import pytest
from cases import X3, X, y, y3
from distributed import Client
from reference import kkt_gap
from sklearn.preprocessing import StandardScaler

from benchmarks.cluster import loopback_cluster
from widemargin import SVC, SVRCV, on_cluster
from widemargin.cluster import rows, shipment
from widemargin.cluster.rows import DistributedRows
from widemargin.kernels.functions import Kernel

# A regression, since small classes would be solved on the driver.
GRID = {"Cs": [1, 10], "gammas": [0.3], "epsilons": [0.1], "cv": 2}


def assert_searches_on(client, **options):
    with on_cluster(client):
        search = SVRCV(**GRID, **options).fit(X, y)
    expected = SVRCV(**GRID, **options).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_array_equal(search.cv_results_["mean_test_score"], expected)


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("The cluster never got there.")


def test_an_adaptive_cluster_starts_a_worker_and_keeps_it_for_just_the_fit(monkeypatch):
    with loopback_cluster(0) as client:
        monkeypatch.setattr(rows, "_WAIT_FOR_A_WORKER", 0.1)
        with pytest.raises(TimeoutError, match="no worker") as kept:
            SVC().fit(da.from_array(X), y)
        monkeypatch.undo()

        ask, targets = DistributedRows.ask, []

        def watched(self, method, arguments):
            targets.append(client.sync(client.scheduler.adaptive_target))
            return ask(self, method, arguments)

        monkeypatch.setattr(DistributedRows, "ask", watched)
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert kkt_gap(SVC().fit(da.from_array(X, (25, -1)), y), X, y) <= 1e-3
        assert set(targets) == {1}
        wait_until(lambda: not client.nthreads())
        assert kept.traceback, "Even a traceback must not hold a worker."
        assert_searches_on(client)


def test_a_workers_memory_limit_counts():
    def set_limit(limit, dask_worker):
        dask_worker.memory_manager.memory_limit = limit

    def rooms():
        return [held._at(Kernel("rbf", 0.3)).plan.room for held in shipment._deliveries.values()]

    with loopback_cluster(1, memory_limit="900MB") as client:
        for options in {}, {"cache_size": 4000}, {"transformer": StandardScaler(), "cache_size": 4000}:
            with on_cluster(client):
                SVRCV(**GRID, **options).fit(X, y)
                [held] = client.run(rooms).values()
            assert 16 * 2**20 <= min(held) <= max(held) <= 900e6 / 4

        # Only the limit that widemargin reads is lowered, so Dask neither pauses nor ends the worker.
        client.run(lambda dask_worker: dask_worker.periodic_callbacks["memory_monitor"].stop())
        client.run(set_limit, 10**6)
        with on_cluster(client):
            SVRCV(**GRID).fit(X, y)
            assert list(client.run(rooms).values()) == [[]]
            with pytest.raises(MemoryError, match="needs 1 MB for X"):
                SVRCV(**GRID).fit(np.tile(X, 600), y)


BARE_SCHEDULER = """
import asyncio, sys
sys.modules["widemargin"] = None
from distributed import Scheduler

async def serve():
    async with Scheduler(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(serve())
"""


@contextlib.contextmanager
def python(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_scheduler_needs_no_widemargin():
    options = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard --no-nanny --nthreads 1"
    with python("-c", BARE_SCHEDULER) as scheduler:
        address = scheduler.stdout.readline().strip()
        with (
            python("-m", "distributed.cli.dask_worker", address, *options.split()),
            Client(address) as client,
        ):
            assert_searches_on(client)
            model = SVC().fit(da.from_array(X3, (25, -1)), y3)
            assert kkt_gap(model, X3, y3) <= model.tol
            assert np.array_equal(model.predict(da.from_array(X3, (25, -1))).compute(), model.predict(X3))
