"""What lives on each worker during a fit on a Dask array: its rows, and its part of the current problem."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.cluster.worker_shard import ShardSummary, WorkerShard, portable_encoding
from widemargin.compiled.threads import thread_count
from widemargin.execution.operators import make_operator, shape_of
from widemargin.kernels.functions import Kernel
from widemargin.planning.fit import Budget, Job, plan_fit
from widemargin.solver.problem import DualProblem


class WorkerLostError(Exception):
    """A worker has gone, or has come back without what it held."""


def keep_worker() -> None:
    """A task that lasts until it is cancelled, and takes none of its worker's threads.

    Calls to an actor are not tasks, so without this an adaptive cluster would retire the worker as idle.
    """
    from distributed import get_worker, secede

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    secede()
    while task.state in ("executing", "long-running") and worker.status.name not in ("closing", "closed"):
        time.sleep(0.1)


class WorkerRows:
    """A Dask actor."""

    def __init__(self, chunks: list[Array], shape: tuple[int, int], threads: int) -> None:
        if odd := [type(chunk).__name__ for chunk in chunks if type(chunk) not in (np.ndarray, np.memmap)]:
            raise TypeError(
                f"A Dask array to fit must have plain NumPy chunks, but X has {odd[0]}. Convert them with "
                "X.map_blocks, or fit on X.compute()."
            )
        self._X = np.ascontiguousarray(np.concatenate(chunks, dtype=np.float64))
        self._threads = thread_count(threads)
        if self._X.shape != shape:
            raise ValueError("The chunks of X do not have the shapes that X.chunks declares.")
        if not np.isfinite(self._X).all():
            raise ValueError("Input X contains NaN or infinity. Drop or fill those cells.")
        self._kernel: Kernel | None = None
        self._shard: WorkerShard | None = None

    def take(self, rows: Indices) -> Vector:
        return self._X[rows]

    def for_each_sample(self, function: Callable[[Vector], Array]) -> Array:
        return function(self._X)

    def encode(self, kernel: Kernel) -> tuple[bool, float]:
        """Return whether float32 suits these rows, and what a value costs."""
        if kernel != self._kernel:
            encoding = portable_encoding(kernel, self._X)
            plan = plan_fit(shape_of(self._X, encoding), kernel, Job(), Budget(0, self._threads, "workers"))
            self._held: Any = make_operator(plan, self._X, kernel, encoding)
            self._kernel, self._encoding = kernel, encoding
        return self._held.supports_float32, self._held.value_cost

    def begin(self, kernel: Kernel, problem: DualProblem, rows: Indices, shrinking: bool) -> ShardSummary:
        self.encode(kernel)
        self._shard = WorkerShard(problem, self._X, self._held, self._encoding, rows, shrinking)
        return self._shard.summary()

    def run(self, method: Callable[..., Any], dtype: FloatType, *arguments: Any) -> tuple[Any, ShardSummary]:
        """One of `WorkerShard`'s methods."""
        if (shard := self._shard) is None:
            raise WorkerLostError
        shard.dtype = dtype
        return method(shard, *arguments), shard.summary()
