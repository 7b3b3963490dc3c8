"""Trainers whose problems are solved on a cluster, and the choice between them and the local one."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.cluster.composite import Composite, Offered
from widemargin.cluster.farm import FarmTrainer, current_farm
from widemargin.cluster.rows import SpreadRows
from widemargin.compiled.tiles import Store
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.operator import read_only
from widemargin.kernels.tiled import Tiled
from widemargin.solver.loop import Limits, solve
from widemargin.solver.problem import DualProblem, Solution
from widemargin.training.operators import Job
from widemargin.training.trainer import Settings, Trainer


def _digests(X: Vector) -> Array:
    digests = b"".join(hashlib.blake2b(row.data, digest_size=16).digest() for row in X)
    return np.frombuffer(digests, np.int64).reshape(-1, 2).T


def _kernel_sums(kernel: Kernel, Z: Vector, weights: Vector, X: Vector) -> Vector:
    return Tiled(Encoding(kernel, Z), X).product(np.arange(len(X)), np.arange(len(Z)), weights, True)


class _WorkersOperators:
    """Stands in for `Operators`. The workers have the operators, and the driver only a source of blocks."""

    bytes_held = 0

    def __init__(self, X: SpreadRows, kernel: Kernel, device: str, job: Job, room: int, threads: int) -> None:
        self._X, self._threads = X, threads

    def store(self) -> Store:
        """Only duplicates are looked for in this, so 128 bits of a hash can stand for each row."""
        bits = self._X.for_each_sample(_digests).T.ravel().view(np.float64)
        starts, features = read_only(np.zeros(0, np.int64)), read_only(np.zeros(0, np.int32))
        return Store(read_only(bits), starts, features, np.zeros(0), 2)

    def at(self, kernel: Kernel) -> Offered:
        X = self._X
        fast, costs = zip(*X.surviving(lambda: X.ask("encode", [[kernel]] * X.n_workers)), strict=True)
        return Offered(kernel, all(fast), max(costs), self._threads)


class SpreadTrainer(Trainer):
    """Solves each problem on all the workers at once."""

    _make_operators = _WorkersOperators

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], share: float = 1) -> list[Any]:
        return [work(item) for item in items]

    def optimise(self, problem: DualProblem, rows: Indices, limits: Limits, report: Any) -> Solution:
        limits = self._limits_for(limits, len(rows), len(problem.linear))
        return solve(problem, self.operator, limits, report, partial(Composite, self.X, rows))

    def kernel_sums(self, rows: Indices, places: Indices, weights: Vector) -> Vector:
        return self.X.for_each_sample(partial(_kernel_sums, self.kernel, self.X[rows[places]], weights))[rows]

    def _computes_each_value(self, count: int) -> bool:
        return self.kernel.function != "linear"


def make_trainer(
    X: Any, targets: Array | None, kernel: Kernel, settings: Settings, n_classes: int = 0, fits: float = 1
) -> Trainer:
    """Takes `Trainer`'s arguments. A cluster is used for `SpreadRows`, and for several fits in `on_cluster`."""
    farm, spread = current_farm.get(), isinstance(X, SpreadRows)
    if not spread and (farm is None or (n_classes <= 2 and fits <= 1)):
        return Trainer(X, targets, kernel, settings, n_classes, fits)
    if settings.device != "cpu":
        raise ValueError(f"A fit on a cluster runs on its workers' CPUs, not on device={settings.device!r}.")
    if callable(kernel.function):
        raise ValueError("A fit on a cluster cannot use a kernel function. Use a built-in kernel.")
    if farm is None or spread:
        return SpreadTrainer(X, targets, kernel, settings, n_classes, fits)
    return FarmTrainer(farm, X, targets, kernel, settings, n_classes, fits)
