"""Time one fit on one and on two one-thread Dask workers: python -m benchmarks.cluster [--rows N]."""

import argparse
import contextlib
import warnings
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from benchmarks.gpu import clouds
from benchmarks.probes import print_beside_constants, record, total
from widemargin import SVC

PARAMETERS: dict[str, Any] = {"C": 1, "gamma": 0.01, "n_jobs": 1}
SOLVE = "solver.subproblem.SubproblemSolver.solve"
REQUESTS = [
    f"cluster.shard.DistributedShard.{name}"
    for name in ("select_working_set", "apply", "likely_error", "unshrinking_cost")
]


@contextlib.contextmanager
def loopback_cluster(workers: int, **more: Any) -> Iterator[Any]:
    """Worker processes of one thread each. The scheduler's status pages get a free port, and no dashboard."""
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options, **more) as cluster,
        Client(cluster) as client,
    ):
        yield client


def timed_fit(X: Any, y: np.ndarray) -> str:
    model, start = SVC(**PARAMETERS), perf_counter()
    (rounds,) = record(partial(model.fit, X, y), SOLVE)
    return (
        f"fit {perf_counter() - start:.1f} s, {len(rounds)} rounds, {total(rounds):.1f} s on working sets, "
        f"gap {model.kkt_gap_:.2e}, {len(model.support_):,} support vectors"
    )


def fixed_cost(X: np.ndarray, y: np.ndarray) -> float:
    """Seconds that a round's requests take when a tiny working set leaves them almost nothing to compute."""
    model = SVC(**PARAMETERS).set_params(C=100, cache_size=0.02)
    fit = partial(model.fit, da.from_array(X[:1000]), y[:1000])
    rounds, *requests = record(fit, SOLVE, *REQUESTS)
    return total(*requests) / len(rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2], help="0 is a fit without Dask")
    arguments = parser.parse_args()
    # X reaches the workers before the clock starts.
    warnings.filterwarnings("ignore", "Sending large graph")
    X, y = clouds(arguments.rows)
    figures = []
    for workers in arguments.workers:
        with loopback_cluster(workers) if workers else contextlib.nullcontext() as client:
            rows = client.persist(da.from_array(X, (10_000, -1))) if client else X
            SVC(**PARAMETERS).fit(rows[:15_000], y[:15_000])
            if client:
                wait(rows)
            print(f"{workers} workers: {timed_fit(rows, y)}", flush=True)
            if workers:
                figures.append(("CLUSTER_ROUND", 1e9 * fixed_cost(X, y)))
                print(f"  {figures[-1][1] / 1e6:.1f} ms a round", flush=True)
    print_beside_constants(sorted(figures)[:1])


if __name__ == "__main__":
    main()
