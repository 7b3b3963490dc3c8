"""The rows of a Dask array, dealt out to a cluster's workers, and dealt again if one is lost."""

import collections
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.cluster.sealed import Sealed
from widemargin.cluster.worker import WorkerLostError, WorkerRows, keep_worker

Reply = TypeVar("Reply")
# Seconds without a reply after which the scheduler is asked whether the workers are still there.
_PATIENCE = 0.5
# Seconds to wait when the cluster has no worker, as while it scales up or its only one restarts.
_WAIT_FOR_A_WORKER = 120
_MOST_LOSSES_IN_A_ROW = 5


def is_dask(X: Any) -> bool:
    # An xarray has the method too, and answers None unless Dask backs it.
    return hasattr(type(X), "__dask_graph__") and X.__dask_graph__() is not None


def import_distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise ImportError("Training on a cluster needs Dask: pip install 'widemargin[dask]'.") from error
    return distributed


def check_array(X: Any) -> Any:
    """The same Dask array, in chunks of whole rows."""
    if not hasattr(type(X), "rechunk"):
        raise TypeError(
            f"X is a {type(X).__name__} backed by Dask. Pass a Dask array, such as X.to_dask_array(lengths=True)."
        )
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a Dask array of shape {X.shape}. Reshape your data.")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


class DistributedRows:
    """Row i lives on worker i % n, so that all have the same mix however the rows are sorted."""

    def __init__(self, X: Any) -> None:
        self._X, self.shape = check_array(X), X.shape
        if np.isnan(X.shape).any():
            raise ValueError("The size of X is unknown. Call X.compute_chunk_sizes() first.")
        if not X.size or X.dtype.kind not in "fiub":
            raise ValueError(f"X must hold real numbers, but it has shape {X.shape} and dtype {X.dtype}.")
        distributed = import_distributed()
        try:
            self._client = distributed.Client.current()
        except ValueError as error:
            raise ValueError(
                "X is a Dask array, but there is no cluster to fit it on. "
                "Start a distributed.Client, or pass X.compute()."
            ) from error
        self._workers: list[str] = []
        # The tasks that keep the workers, and those that make their actors.
        self._futures: list[Any] = []
        self._actors: list[Any] = []
        # An attribute, so that `release` can drop it. A traceback would keep a local one, and hold the workers.
        self._computed: Any = None
        # How many times the rows have been dealt. What workers held before the last time is gone.
        self.deals = 0

    @property
    def n_workers(self) -> int:
        return len(self._actors)

    def surviving(self, step: Callable[[], Reply]) -> Reply:
        """Take a step that uses the workers, and take it again on those that are left if one is lost."""
        for _ in range(_MOST_LOSSES_IN_A_ROW):
            try:
                if not self._actors:
                    self._deal()
                return step()
            except WorkerLostError:
                self.release()
        raise RuntimeError(
            f"The fit lost a worker {_MOST_LOSSES_IN_A_ROW} times in a row. See the workers' logs: "
            "they may be running out of memory."
        )

    def ask(self, method: str, arguments: Iterable[Sequence[Any]]) -> list[Any]:
        """Call a method of each `WorkerRows` at once, with its own arguments. Only for use within `surviving`."""
        try:
            calls = zip(self._actors, arguments, strict=False)
            replies = [getattr(actor, method)(*own) for actor, own in calls]
            return list(map(self._wait, replies))
        except OSError as error:
            raise WorkerLostError from error
        except Exception:
            self._check_workers()
            raise

    def split(self, rows: Indices) -> list[Indices]:
        """For each worker, the places in `rows` of those that it holds."""
        owners = rows % self.n_workers
        ends = np.cumsum(np.bincount(owners, minlength=self.n_workers))
        return np.split(np.argsort(owners, kind="stable"), ends[:-1])

    def fetch(self, rows: Indices) -> Vector:
        """Some rows. Only for use within `surviving`."""
        shares, out = self.split(rows), np.empty((len(rows), self.shape[1]))
        parts = self.ask("take", ([rows[share] // self.n_workers] for share in shares))
        for share, part in zip(shares, parts, strict=True):
            out[share] = part
        return out

    def __getitem__(self, rows: Indices) -> Vector:
        return self.surviving(lambda: self.fetch(rows))

    def for_each_sample(self, function: Callable[[Vector], Array]) -> Array:
        parts = self.surviving(lambda: self.ask("for_each_sample", [[function]] * self.n_workers))
        out = np.empty((*parts[0].shape[:-1], self.shape[0]), parts[0].dtype)
        for first, part in enumerate(parts):
            out[..., first :: len(parts)] = part
        return out

    def min(self) -> float:
        return float(self.for_each_sample(_row_minima).min())

    def release(self) -> None:
        futures, self._futures, self._actors, self._computed = self._futures, [], [], None
        if futures and self._client.status == "running":
            self._client.cancel(futures)

    def _deal(self) -> None:
        client = self._client
        threads = client.nthreads() or self._summon_workers()
        self._workers = sorted(threads)[: self.shape[0]]
        for worker in self._workers:
            self._submit(keep_worker, worker, priority=1)
        stride = len(self._workers)
        shares = [self._X[first::stride] for first in range(stride)]
        pieces = [share.to_delayed(optimize_graph=False)[:, 0] for share in shares]
        # In one call, so that each chunk of X is computed once.
        chunks = collections.deque(client.compute([piece for own in pieces for piece in own]))
        self._computed = None
        actors = [
            self._submit(
                WorkerRows, worker, [chunks.popleft() for _ in own], share.shape, threads[worker], actor=True
            )
            for worker, share, own in zip(self._workers, shares, pieces, strict=True)
        ]
        self._actors = list(map(self._wait, actors))
        self.deals += 1

    def _summon_workers(self) -> dict[str, int]:
        """Ask for X, so that an adaptive cluster starts as many workers as that takes. Return their threads."""
        client = self._client
        self._computed = client.persist(self._X)
        while not (threads := client.nthreads()):
            try:
                client.wait_for_workers(1, _WAIT_FOR_A_WORKER)
            except TimeoutError as error:
                message = f"The cluster has had no worker for {_WAIT_FOR_A_WORKER} seconds. Start one, and fit again."
                raise TimeoutError(message) from error
            import_distributed().wait(self._computed)
        return threads

    def _submit(self, function: Callable[..., Any], worker: str, *arguments: Any, **options: Any) -> Any:
        key = f"widemargin-{function.__name__}-{uuid.uuid4().hex}"
        future = self._client.submit(Sealed(function), *arguments, key=key, workers=[worker], **options)
        self._futures.append(future)
        return future

    def _wait(self, reply: Any) -> Any:
        while True:
            try:
                return reply.result(_PATIENCE)
            except TimeoutError:
                if reply.done():
                    return reply.result()
                self._check_workers()

    def _check_workers(self) -> None:
        lost = any(future.status == "lost" for future in self._futures)
        if lost or not self._client.nthreads().keys() >= set(self._workers):
            raise WorkerLostError


def _row_minima(X: Vector) -> Vector:
    return X.min(axis=1)
