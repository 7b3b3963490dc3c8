"""X for independent problems: left with the scheduler in pieces, and fetched by each worker that needs it.

Nothing is pushed to the workers, so they may come and go at any moment.
"""

import dataclasses
import functools
import math
import pickle
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.cluster.rows import import_distributed
from widemargin.compiled import clock
from widemargin.execution.executor import Settings
from widemargin.execution.local import LocalExecutor
from widemargin.kernels.functions import Kernel
from widemargin.planning import memory
from widemargin.planning.fit import Job
from widemargin.solver.problem import Limits, Solution

# A message has to stay below 4 GiB, and whoever handles one holds it twice for a moment.
_PIECE_BYTES = 32 * memory.MEGABYTE
# At this share of its memory limit, Dask by default gives a worker no more tasks.
_PAUSE_SHARE = 0.8
_LEAST_CACHE_BYTES = 16 * memory.MEGABYTE


class Shipment(NamedTuple):
    """How to put X together from the scheduler's datasets."""

    name: str
    # The bytes in its pickle, and in each of its arrays.
    sizes: tuple[int, ...]
    piece_bytes: int

    def pieces(self) -> Iterator[tuple[str, int, slice]]:
        """Each one's name, the buffer that it is a part of, and its place there."""
        for buffer, size in enumerate(self.sizes):
            for start in range(0, size, self.piece_bytes):
                yield f"{self.name}-{buffer}-{start}", buffer, slice(start, start + self.piece_bytes)

    def fetch(self, client: Any) -> Any:
        buffers = [np.empty(size, np.uint8) for size in self.sizes]
        for name, buffer, place in self.pieces():
            buffers[buffer][place] = client.get_dataset(name)
        return pickle.loads(buffers[0].data, buffers=buffers[1:])


def pack(name: str, X: Any) -> tuple[Shipment, dict[str, Array]]:
    """The pieces, by name, are views of X."""
    arrays: list[pickle.PickleBuffer] = []
    header = pickle.dumps(X, 5, buffer_callback=arrays.append)
    buffers = [np.frombuffer(header, np.uint8), *(np.frombuffer(array.raw(), np.uint8) for array in arrays)]
    shipment = Shipment(name, tuple(map(len, buffers)), _PIECE_BYTES)
    return shipment, {piece: buffers[buffer][place] for piece, buffer, place in shipment.pieces()}


# `LocalExecutor`'s arguments after X.
Recipe = tuple[Kernel, Job, Settings]


def _limit(worker: Any) -> float:
    return worker.memory_manager.memory_limit or math.inf


def _spare_bytes(worker: Any) -> float:
    return _PAUSE_SHARE * _limit(worker) - worker.monitor.get_process_memory()


class _Delivery:
    """X on a worker, and the executors that its problems share there."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._X: Any = None
        self._recipe: Recipe | None = None

    def executor(self, worker: Any, shipment: Shipment, recipe: Recipe, kernel: Kernel) -> LocalExecutor:
        size, threads = sum(shipment.sizes), worker.state.nthreads
        # Each gamma has the rows in float32.
        copy = 0 if kernel.is_precomputed else size // 2
        with self._lock:
            if self._X is None:
                self._make_room(worker, size + copy)
                self._X = shipment.fetch(import_distributed().get_client())
            if recipe != self._recipe:
                # As on one machine, the threads share a quarter of the memory, if that much is free.
                share = min(_limit(worker) / 4, (_spare_bytes(worker) - (threads + 1) * copy) / 2) / threads
                megabytes = min(recipe[2].megabytes, max(share, _LEAST_CACHE_BYTES) / memory.MEGABYTE)
                settings = dataclasses.replace(recipe[2], cache_megabytes=megabytes)
                first = LocalExecutor(self._X, *recipe[:2], settings)
                self._recipe, self._at = recipe, functools.lru_cache(threads + 1)(first.with_kernel)
            return self._at(kernel)

    def _make_room(self, worker: Any, needed: int) -> None:
        if needed > _PAUSE_SHARE * _limit(worker):
            raise MemoryError(
                f"Each worker needs {needed / 1e6:,.0f} MB for X, and may use {_PAUSE_SHARE:.0%} of its "
                f"memory_limit of {_limit(worker) / 1e6:,.0f} MB. Use fewer and larger workers, or a sample of X."
            )
        if needed > _spare_bytes(worker):
            forget([name for name, other in list(_deliveries.items()) if other is not self])


# On a worker, by the names of their shipments.
_deliveries: dict[str, _Delivery] = {}


def forget(names: list[str]) -> None:
    for name in names:
        _deliveries.pop(name, None)


def solve(shipment: Shipment, recipe: Recipe, kernel: Kernel, limits: Limits, *task: Any) -> Solution:
    """`Executor.solve`, on a worker. The machines' clocks differ, so the deadline comes as the time that is left."""
    solver, problem, rows = task
    worker, deadline = import_distributed().get_worker(), limits.deadline + clock.now()
    executor = _deliveries.setdefault(shipment.name, _Delivery()).executor(worker, shipment, recipe, kernel)
    solution = executor.solve(solver, problem, rows, limits._replace(deadline=deadline))
    # Dask cannot spill what is held here, and would leave the worker paused for good.
    if _spare_bytes(worker) < 0:
        _deliveries.clear()
    return solution
