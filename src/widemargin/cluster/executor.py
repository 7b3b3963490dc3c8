"""The executor for the rows of a Dask array, which solves each problem on all the workers at once."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector, read_only
from widemargin.cluster.rows import DistributedRows, is_dask
from widemargin.cluster.shard import DistributedShard
from widemargin.compiled.tiles import Store
from widemargin.execution.executor import Executor, Settings
from widemargin.execution.local import current_backend
from widemargin.kernels.encoding import NO_FEATURES, NO_STARTS, Encoding
from widemargin.kernels.functions import Kernel
from widemargin.operators.tiled import Tiled
from widemargin.planning.fit import DataShape, Job, plan_fit
from widemargin.solver.loop import WorkingSetLoop
from widemargin.solver.problem import DualProblem, Limits, Solution
from widemargin.solver.protocols import Solver


def require_cpu(settings: Settings) -> None:
    if settings.device != "cpu":
        raise ValueError(f"A fit on a cluster runs on its workers' CPUs, not on device={settings.device!r}.")


def _digests(X: Vector) -> Array:
    digests = b"".join(hashlib.blake2b(row.data, digest_size=16).digest() for row in X)
    return np.frombuffer(digests, np.int64).reshape(-1, 2).T


def _product(kernel: Kernel, Z: Vector, weights: Vector, X: Vector) -> Vector:
    return Tiled(Encoding(kernel, Z), X).product(np.arange(len(X)), np.arange(len(Z)), weights, np.float64)


class DistributedExecutor(Executor):
    operator, slots = None, contextlib.nullcontext()

    def __init__(self, X: DistributedRows, kernel: Kernel, job: Job, settings: Settings) -> None:
        require_cpu(settings)
        if not job.uses_smo:
            raise ValueError("Only SMO can run on the rows of a Dask array. Pass X.compute().")
        self._X, self._kernel, self._settings = X, kernel, settings
        supported, costs = zip(*X.surviving(lambda: X.ask("encode", [[kernel]] * X.n_workers)), strict=True)
        self.supports_float32 = all(supported)
        budget = settings.budget(kernel)._replace(device="workers")
        self.plan = plan_fit(DataShape(X.shape[0], value_cost=max(costs)), kernel, job, budget)
        if settings.announce is not None:
            settings.announce(self.plan)

    def solve(self, solver: Solver, problem: DualProblem, rows: Indices, limits: Limits) -> Solution:
        own = self.plan.for_problem(len(rows), limits.tol)
        shard = DistributedShard(self._X, rows, problem, self._kernel, self.plan, own.dtype_for(self))
        return WorkingSetLoop(problem, shard, own, limits).run()

    def product(self, rows: Indices, columns: Indices, weights: Vector) -> Vector:
        product = partial(_product, self._kernel, self._X[columns], weights)
        # A few rows come to the driver, and for more the columns go to the workers.
        return product(self._X[rows]) if len(rows) <= len(columns) else self._X.for_each_sample(product)[rows]

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], models: float = 1) -> list[Any]:
        return [work(item) for item in items]

    def row_keys(self) -> Store:
        # 128 bits of a hash stand for each row.
        bits = self._X.for_each_sample(_digests).T.ravel().view(np.float64)
        return Store(read_only(bits), NO_STARTS, NO_FEATURES, np.zeros(0), 2)

    def with_kernel(self, kernel: Kernel) -> "DistributedExecutor":
        return DistributedExecutor(self._X, kernel, self.plan.job, self._settings)


@contextlib.contextmanager
def distributed_if_dask(X: Any) -> Iterator[Any]:
    """X, or its `DistributedRows`, which any trainer made within then works on. They leave the workers afterwards."""
    if not is_dask(X):
        yield X
        return
    rows, token = DistributedRows(X), current_backend.set(DistributedExecutor)
    try:
        yield rows
    finally:
        current_backend.reset(token)
        rows.release()
