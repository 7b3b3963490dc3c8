"""X for independent problems: left with the scheduler in pieces, and fetched by each worker that needs it.

Nothing is pushed to the workers, so they may come and go at any moment.
"""

import dataclasses
import functools
import math
import pickle
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices
from widemargin.cluster.rows import import_distributed
from widemargin.kernels.functions import Kernel
from widemargin.solver.loop import Limits
from widemargin.solver.problem import DualProblem, Solution
from widemargin.training import memory
from widemargin.training.trainer import Settings, Trainer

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
    outline = pickle.dumps(X, 5, buffer_callback=arrays.append)
    buffers = [np.frombuffer(outline, np.uint8), *(np.frombuffer(array.raw(), np.uint8) for array in arrays)]
    shipment = Shipment(name, tuple(map(len, buffers)), _PIECE_BYTES)
    return shipment, {piece: buffers[buffer][place] for piece, buffer, place in shipment.pieces()}


class Recipe(NamedTuple):
    """`Trainer`'s arguments."""

    kernel: Kernel
    settings: Settings
    n_classes: int
    fits: float


def _limit(worker: Any) -> float:
    return worker.memory_manager.memory_limit or math.inf


def _spare_bytes(worker: Any) -> float:
    return _PAUSE_SHARE * _limit(worker) - worker.monitor.get_process_memory()


class _Resident:
    """X on a worker, and the trainers that its problems share there."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._X: Any = None
        self._recipe: Recipe | None = None

    def trainer(self, worker: Any, shipment: Shipment, recipe: Recipe, gamma: float) -> Trainer:
        size, threads = sum(shipment.sizes), worker.state.nthreads
        # Each gamma has the rows in float32.
        copy = 0 if recipe.kernel.function == "precomputed" else size // 2
        with self._lock:
            if self._X is None:
                self._make_room(worker, size + copy)
                self._X = shipment.fetch(import_distributed().get_client())
            if recipe != self._recipe:
                # As on one machine, the threads share a quarter of the memory, if that much is free.
                share = min(_limit(worker) / 4, (_spare_bytes(worker) - (threads + 1) * copy) / 2) / threads
                wanted = recipe.settings.cache_megabytes or memory.automatic_cache_bytes() / memory.MEGABYTE
                megabytes = min(wanted, max(share, _LEAST_CACHE_BYTES) / memory.MEGABYTE)
                settings = dataclasses.replace(recipe.settings, cache_megabytes=megabytes)
                first = Trainer(self._X, None, recipe.kernel, settings, recipe.n_classes, recipe.fits)
                self._recipe, self._at = recipe, functools.lru_cache(threads + 1)(first.with_gamma)
            return self._at(gamma)

    def _make_room(self, worker: Any, needed: int) -> None:
        if needed > _PAUSE_SHARE * _limit(worker):
            raise MemoryError(
                f"Each worker needs {needed / 1e6:,.0f} MB for X, and may use {_PAUSE_SHARE:.0%} of its "
                f"memory_limit of {_limit(worker) / 1e6:,.0f} MB. Use fewer and larger workers, or a sample of X."
            )
        if needed > _spare_bytes(worker):
            forget([name for name, other in list(_residents.items()) if other is not self])


# On a worker, by the names of their shipments.
_residents: dict[str, _Resident] = {}


def forget(names: list[str]) -> None:
    for name in names:
        _residents.pop(name, None)


def optimise(
    shipment: Shipment, recipe: Recipe, gamma: float, problem: DualProblem, rows: Indices, limits: Limits
) -> Solution:
    """A worker's task. The machines' clocks differ, so the deadline comes as the time that is left."""
    worker, deadline = import_distributed().get_worker(), limits.deadline + time.monotonic()
    trainer = _residents.setdefault(shipment.name, _Resident()).trainer(worker, shipment, recipe, gamma)
    block = min(limits.largest_block, trainer.limits.largest_block)
    solution = trainer.optimise(
        problem, rows, dataclasses.replace(limits, deadline=deadline, largest_block=block), None
    )
    # Dask cannot spill what is held here, and would leave the worker paused for good.
    if _spare_bytes(worker) < 0:
        _residents.clear()
    return solution
