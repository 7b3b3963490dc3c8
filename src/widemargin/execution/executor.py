"""What training asks of the place where it runs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from widemargin.arrays import Indices, Vector
from widemargin.compiled.threads import thread_count
from widemargin.compiled.tiles import Store
from widemargin.kernels.functions import Kernel
from widemargin.operators.base import Operator
from widemargin.planning.fit import Budget, Job, Plan
from widemargin.planning.memory import MEGABYTE, automatic_cache_bytes
from widemargin.solver.problem import DualProblem, Limits, Solution
from widemargin.solver.protocols import Solver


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
    # Told the plan, and again if a pilot changes it.
    announce: Callable[[Plan], None] | None = None
    # Told a problem's position, the number of problems, and that problem's gap. Any thread may call it.
    report: Callable[[int, int, float], None] | None = None

    @property
    def megabytes(self) -> float:
        return self.cache_megabytes or automatic_cache_bytes() / MEGABYTE

    def budget(self, kernel: Kernel) -> Budget:
        threads = 1 if kernel.is_callable else thread_count(self.n_jobs)
        return Budget(int(self.megabytes * MEGABYTE), threads, self.device)


class Executor(Protocol):
    """One training set under one kernel: `LocalExecutor`, or one of the two in `cluster`."""

    plan: Plan
    # None where the rows are not in this process. Batches and held-out values need it.
    operator: Operator | None
    # Held while a problem is being solved, so that those under way fit in the budget.
    slots: AbstractContextManager[Any]

    def solve(self, solver: Solver, problem: DualProblem, rows: Indices, limits: Limits) -> Solution:
        """The problem's variables belong to these rows: one to each, or all the first and then all the second."""

    def product(self, rows: Indices, columns: Indices, weights: Vector) -> Vector:
        """K[rows, columns] @ weights, in float64."""

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], models: float = 1) -> list[Any]:
        """`work` for each item, which fits this many models."""

    def row_keys(self) -> Store:
        """A float64 row for each row, equal to another only if the rows are. The kernel must be built in."""

    def with_kernel(self, kernel: Kernel) -> "Executor":
        """The executor for a smaller gamma, which shares all that does not depend on it."""

    def consult_pilot(self, problem: DualProblem, rows: Indices, limits: Limits) -> None:
        """Plan again with a forecast for this problem, if the plan awaits one."""
        return None


MakeExecutor = Callable[[Any, Kernel, Job, Settings], Executor]
