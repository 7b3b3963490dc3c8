"""A worker's part of one problem: a shard of its own variables, which the moves of all the others reach."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.kernels.encoding import EncodedRows, Encoding
from widemargin.kernels.functions import Kernel
from widemargin.lazy import cached_property
from widemargin.operators.base import Operator
from widemargin.operators.tiled import Tiled
from widemargin.solver.problem import DualProblem
from widemargin.solver.shard import LocalShard, Moves
from widemargin.solver.subproblem import WorkingSet


def portable_encoding(kernel: Kernel, X: Vector) -> Encoding:
    """The dense layout can take columns from any machine. The sparse one is sized by its reference rows.

    Each machine still picks its own centre and formula. That is safe because a row's gradient is computed in
    one place, and its rounding bound holds against any columns.
    """
    return Encoding(kernel, X, dense=True)


class Update(NamedTuple):
    """Rows whose coefficient has changed. A row is sent when it first moves, and takes the next slot."""

    slots: Indices
    coef: Vector
    new_rows: Vector


class ShardSummary(NamedTuple):
    """What a worker adds to each reply. `spent` is since the last one."""

    extremes: Vector
    n_active: int
    n_free: int
    spent: float


# The whole problem's extremes, offsets and gap.
Overall = tuple[Vector, Vector, float]


class _MovedRows(Operator):
    """A shard's `Columns`, and K between its variables and them: the rows that have moved, wherever those live."""

    def __init__(self, held: Tiled, encoding: Encoding, rows: Indices) -> None:
        self._held, self._encoding = held, encoding
        # Regression has two variables to a row.
        self._rows, self._repeats = rows, len(np.unique(rows)) < len(rows)
        self._rounding: dict[FloatType, Vector] = {}
        self._moved, self._coef, self.kernel_norms = np.empty((0, encoding.width)), np.empty(0), np.empty(0)

    @cached_property
    def row_kernel_norms(self) -> Vector:
        return self._held.kernel_norms[self._rows]

    def apply(self, update: Update) -> Moves:
        first, stop, rows = len(self._coef), len(self._coef) + len(update.new_rows), update.new_rows
        if stop > len(self._moved):
            old, self._moved = self._moved, np.empty((stop + stop // 2, rows.shape[1]))
            self._moved[:first] = old[:first]
        if len(rows):
            self._moved[first:stop], self._coef = rows, np.concatenate([self._coef, np.zeros(len(rows))])
            self.kernel_norms = np.append(self.kernel_norms, EncodedRows(self._encoding, rows).kernel_norms)
        changes, self._coef[update.slots] = update.coef - self._coef[update.slots], update.coef
        return self._moves(update.slots, changes)

    def snapshot(self) -> Vector:
        return self._coef.copy()

    def moves_since(self, snapshot: Vector) -> Moves:
        # Rows that came later were at zero then.
        changes = self.snapshot()
        changes[: len(snapshot)] -= snapshot[: len(changes)]
        return self._moves(slots := changes.nonzero()[0], changes[slots])

    def _moves(self, slots: Indices, changes: Vector) -> Moves:
        return slots, changes, float((np.abs(changes) * self.kernel_norms[slots]).sum())

    def rounding(self, dtype: FloatType) -> Vector:
        if dtype not in self._rounding:
            self._rounding[dtype] = self._held.rounding(dtype)[self._rows]
        return self._rounding[dtype]

    def long_sums(self, columns: int) -> float:
        return self._held.long_sums(columns)

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        kernel = self._held.with_columns(self._moved[columns])
        return kernel.block(self._rows[rows], np.arange(len(columns)), dtype, buffer)

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        kernel, rows = self._held.with_columns(self._moved[columns]), self._rows[rows]
        distinct, places = np.unique(rows, return_inverse=True) if self._repeats else (rows, slice(None))
        return kernel.product(distinct, np.arange(len(columns)), weights, dtype)[places]

    def product_cost(self, rows: int, columns: int) -> float:
        return self._held.product_cost(rows, columns)


class WorkerShard(LocalShard):
    """`rows` gives each variable's row in X, whose operator is `held`. The start arrives as updates."""

    columns: _MovedRows

    def __init__(
        self, problem: DualProblem, X: Vector, held: Tiled, encoding: Encoding, rows: Indices, shrinking: bool
    ) -> None:
        self._X, self._rows, self.columns = X, rows, _MovedRows(held, encoding, rows)
        super().__init__(problem, self.columns, shrinking, np.float64)

    def summary(self) -> ShardSummary:
        spent, self.spent = self.spent, 0.0
        return ShardSummary(self.extremes.copy(), self.n_active, self.n_free, spent)

    def offer(self, overall: Overall, size: int) -> tuple[WorkingSet, Vector]:
        """The worst violators, and their rows. A violation is measured against the whole problem's extremes."""
        self.extremes[:], self.offsets[:], self.gap = overall
        chosen = self.select_working_set(size)
        return chosen, self._X[self._rows[chosen.variables]]

    def keep_only(self, overall: Overall, size: int) -> bool:
        self.extremes[:], self.offsets[:], self.gap = overall
        return self.shrink_to(size)

    def follow(self, update: Update, variables: Indices, values: Vector) -> None:
        """Take in everyone's moves. `variables` are those of this shard that made some."""
        self.apply_moves(self.columns.apply(update), variables, values)
