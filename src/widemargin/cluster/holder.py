"""What lives on each worker during a fit on a Dask array: its rows, and its part of the current problem."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.cluster.part import DenseEncoding, Part, Standing
from widemargin.compiled.threads import thread_count
from widemargin.kernels.functions import Kernel
from widemargin.kernels.linear import Linear
from widemargin.kernels.tiled import Tiled
from widemargin.solver.problem import DualProblem
from widemargin.training.operators import refuse_overflow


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


class Holder:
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
        self._part: Part | None = None

    def take(self, rows: Indices) -> Vector:
        return self._X[rows]

    def for_each_sample(self, function: Callable[[Vector], Array]) -> Array:
        return function(self._X)

    def encode(self, kernel: Kernel) -> tuple[bool, float]:
        """Return whether float32 suits these rows, and what a value costs."""
        if kernel != self._kernel:
            self._kernel, self._encoding = kernel, DenseEncoding(kernel, self._X)
            self._held = (Linear if kernel.function == "linear" else Tiled)(
                self._encoding, threads=self._threads
            )
        refuse_overflow(self._held)
        return self._held.has_fast_form, self._held.value_cost

    def begin(self, kernel: Kernel, problem: DualProblem, rows: Indices, shrinking: bool) -> Standing:
        self.encode(kernel)
        self._part = Part(problem, self._X, self._held, self._encoding, rows, shrinking)
        return self._part.standing()

    def run(self, method: str, precise: bool, *arguments: Any) -> tuple[Any, Standing]:
        """One of the part's methods."""
        if (part := self._part) is None:
            raise WorkerLostError
        part.precise = precise
        return getattr(part, method)(*arguments), part.standing()
