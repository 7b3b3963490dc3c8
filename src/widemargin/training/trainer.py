"""One training set under one kernel: it picks the operator, and solves problems on subsets of the rows."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled.threads import parallel_map, thread_count
from widemargin.kernels.cached import WORTH_CACHING, Cached
from widemargin.kernels.custom import Custom, evaluate
from widemargin.kernels.device import OnDevice
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.linear import Linear, gram_matrix
from widemargin.kernels.operator import Operator, Precomputed, Selection
from widemargin.kernels.tiled import Tiled
from widemargin.solver.loop import Limits, solve
from widemargin.solver.problem import Stop
from widemargin.solver.shard import SMALL
from widemargin.training import memory
from widemargin.training.duplicates import Merged
from widemargin.training.formulations import Formulation
from widemargin.training.warm_start import started_from

# A kernel function is called once for all pairs up to this many rows.
_FEW_ROWS = 2048
# The host's passes over more variables than this would take longer than the card's products.
_MOST_ACTIVE_ON_CARD = 1 << 16


@dataclass(frozen=True)
class Settings:
    """How to run a fit. Only `tol` and the two limits on its length bear on the model."""

    tol: float = 1e-3
    max_steps: int | None = None
    max_seconds: float | None = None
    shrinking: bool = True
    cache_megabytes: float | None = None
    n_jobs: int | None = None
    device: str = "cpu"
    # Told a problem's position, the number of problems, and that problem's gap. Any thread may call it.
    report: Callable[[int, int, float], None] | None = None


class Task(NamedTuple):
    """One problem: some of the trainer's distinct rows, with their targets and perhaps earlier coefficients."""

    rows: Indices
    targets: Vector
    earlier: Vector | None = None


class Result(NamedTuple):
    """One decision function, over the caller's rows."""

    support: Indices
    coef: Vector
    intercept: float
    kkt_gap: float
    steps: int
    stop: Stop


class Trainer:
    def __init__(self, X: Any, targets: Vector, weights: Vector, kernel: Kernel, settings: Settings) -> None:
        """X is as `Encoding` takes it, a square matrix for "precomputed", or samples for a kernel function."""
        self._settings, self._serial = settings, callable(kernel.function)
        deadline = time.monotonic() + (math.inf if settings.max_seconds is None else settings.max_seconds)
        megabytes, count = settings.cache_megabytes, len(weights)
        self._room = memory.automatic_cache_bytes() if megabytes is None else int(megabytes * memory.MEGABYTE)
        self._threads = thread_count(settings.n_jobs)

        store, gram_bytes = None, 8 * count**2
        self._kernel: Operator
        if settings.device == "cuda":
            self._kernel = OnDevice(kernel, X)
            store = self._kernel.encoding.reference.store(True) if count > SMALL else None
        elif kernel.function == "precomputed":
            self._kernel = Precomputed(X)
        elif callable(kernel.function) and count <= _FEW_ROWS and gram_bytes <= self._room / 2:
            self._kernel, self._room = Precomputed(evaluate(kernel.function, X, X)), self._room - gram_bytes
        elif callable(kernel.function):
            self._kernel = Custom(kernel.function, X)
        elif _is_wide_linear(kernel, X) and 2 * gram_bytes <= self._room:
            self._kernel, self._room = Precomputed(gram_matrix(X, self._threads)), self._room - gram_bytes
        else:
            encoding = Encoding(kernel, X)
            self._kernel = (Linear if kernel.function == "linear" else Tiled)(encoding)
            store = encoding.reference.store(True) if count > SMALL else None
        if not self._kernel.sizes.max() < 1e150:
            raise ValueError("The kernel values overflow float64. Scale the data, or lower gamma or degree.")
        self.merged = Merged(store, targets, weights)
        block = memory.largest_block(self._room)
        most_active = _MOST_ACTIVE_ON_CARD if settings.device == "cuda" else None
        self._limits = Limits(
            settings.tol, settings.max_steps, deadline, settings.shrinking, block, most_active
        )

    def solve_all(
        self, formulation: Formulation, tasks: Sequence[Callable[[], Task]], size: int
    ) -> list[Result]:
        """Solve tasks of up to `size` rows. Each is built when its turn comes, as together they may be large."""
        block_bytes = memory.block_bytes(min(2 * size, self._limits.largest_block))
        # One problem to a thread wastes the least, when there are enough of them to share out evenly.
        # A card's products use no threads.
        enough = len(tasks) >= 2 * self._threads or self._settings.device == "cuda"
        at_once = self._threads if enough and not self._serial else 1
        at_once = max(1, min(at_once, self._room // block_bytes))
        kernel = self._kernel.with_threads(self._threads // at_once)
        room = max(0, self._room // at_once - block_bytes)

        def solve_one(place: int) -> Result:
            report = self._settings.report and partial(self._settings.report, place, len(tasks))
            return self._solve(formulation, tasks[place](), kernel, room, report)

        return parallel_map(solve_one, range(len(tasks)), at_once)

    def _solve(self, formulation: Formulation, task: Task, whole: Operator, room: int, report: Any) -> Result:
        rows, count = task.rows, len(task.rows)
        problem = formulation.problem(task.targets, self.merged.weights[rows])
        if task.earlier is not None:
            problem = started_from(problem, task.earlier)

        kernel: Operator = Selection(whole, rows)
        if whole.value_cost > WORTH_CACHING and not isinstance(whole, Linear):
            kernel = Cached(kernel, room)
        if len(problem.linear) > count:
            kernel = Selection(kernel, np.tile(np.arange(count), 2), repeats=True)
        solution = solve(problem, kernel, self._limits, report)

        if (
            np.isinf(formulation.C)
            and solution.stop in (Stop.ROUNDING, Stop.STALLED)
            and solution.kkt_gap > self._limits.tol
        ):
            raise ValueError(
                "C=inf allows no training error, but with this kernel the classes cannot be separated "
                "(or the targets cannot be met within epsilon). Use a finite C."
            )

        coef = solution.coef.reshape(-1, count).sum(axis=0)
        support, coef = self.merged.scatter(rows, coef, formulation.C)
        intercept, gap, scale = formulation.read(problem, solution)
        return Result(support, coef * scale, intercept, gap, solution.steps, solution.stop)


def _is_wide_linear(kernel: Kernel, X: Any) -> bool:
    return kernel.function == "linear" and isinstance(X, np.ndarray) and X.shape[1] >= max(len(X), 256)
