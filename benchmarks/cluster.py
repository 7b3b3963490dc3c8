"""Time one fit on one and on two one-thread Dask workers: python -m benchmarks.cluster [--rows N]."""

import argparse
import collections
import contextlib
import warnings
from collections.abc import Iterator
from time import perf_counter
from typing import Any
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from benchmarks.gpu import clouds
from widemargin import SVC
from widemargin.cluster.shard import DistributedShard
from widemargin.solver.subproblem import SubproblemSolver

PARAMETERS: dict[str, Any] = {"C": 1, "gamma": 0.01, "n_jobs": 1}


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


def timed_fit(X: Any, y: np.ndarray, **changes: Any) -> tuple[Any, dict[str, list[float]]]:
    """The model, and the seconds of the fit, of each block's solve, and of each request to the workers."""
    seconds: dict[str, list[float]] = collections.defaultdict(list)

    def timing(owner: type, name: str) -> Any:
        original = getattr(owner, name)

        def timed(*arguments: Any, **named: Any) -> Any:
            start = perf_counter()
            result = original(*arguments, **named)
            seconds[name].append(perf_counter() - start)
            return result

        return mock.patch.object(owner, name, timed)

    with contextlib.ExitStack() as stack:
        stack.enter_context(timing(SVC, "fit"))
        stack.enter_context(timing(SubproblemSolver, "solve"))
        for request in "select_working_set", "apply", "noise", "unshrinking_cost":
            stack.enter_context(timing(DistributedShard, request))
        return SVC(**PARAMETERS | changes).fit(X, y), seconds


def describe(model: Any, seconds: dict[str, list[float]]) -> str:
    return (
        f"fit {seconds['fit'][0]:.1f} s, {len(seconds['solve'])} rounds, {sum(seconds['solve']):.1f} s on blocks, "
        f"gap {model.kkt_gap_:.2e}, {len(model.support_):,} support vectors"
    )


def fixed_cost(X: np.ndarray, y: np.ndarray) -> float:
    """Seconds that a round's requests take when a tiny block on few rows leaves them almost nothing to compute."""
    _, seconds = timed_fit(da.from_array(X[:1000]), y[:1000], C=100, cache_size=0.02)
    requests = sum(sum(times) for name, times in seconds.items() if name not in ("fit", "solve"))
    return requests / len(seconds["solve"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2], help="0 is a fit without Dask")
    arguments = parser.parse_args()
    # X reaches the workers before the clock starts.
    warnings.filterwarnings("ignore", "Sending large graph")
    X, y = clouds(arguments.rows)
    for workers in arguments.workers:
        with loopback_cluster(workers) if workers else contextlib.nullcontext() as client:
            rows = client.persist(da.from_array(X, (10_000, -1))) if client else X
            SVC(**PARAMETERS).fit(rows[:15_000], y[:15_000])
            if client:
                wait(rows)
            line = f"{workers} workers: {describe(*timed_fit(rows, y))}"
            print(line + (f", {1e3 * fixed_cost(X, y):.1f} ms a round" if workers else ""), flush=True)


if __name__ == "__main__":
    main()
