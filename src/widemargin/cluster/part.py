"""A worker's part of one problem: a shard of its own variables, which the moves of all the others reach."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.kernels.encoding import EncodedRows, Encoding
from widemargin.kernels.operator import Operator
from widemargin.kernels.tiled import Tiled
from widemargin.solver.block import Block
from widemargin.solver.problem import DualProblem
from widemargin.solver.shard import Shard


class DenseEncoding(Encoding):
    """The one layout that can take rows from any machine: the sparse one is sized by its reference rows.

    Each machine still picks its own centre and formula. That is safe because a row's gradient is computed in
    one place, and its rounding bound holds against any columns.
    """

    sparse_density = 0.0


class Moves(NamedTuple):
    """Rows whose coefficient has changed. A row is sent when it first moves, and takes the next slot."""

    slots: Indices
    coef: Vector
    new_rows: Vector


class Standing(NamedTuple):
    """Where a part stands after each request."""

    # Each group's lowest gradient that can rise, and highest that can fall.
    extremes: Vector
    n_active: int
    n_free: int
    spent: float


class Overall(NamedTuple):
    """What the parts' standings come to."""

    extremes: Vector
    offsets: Vector
    gap: float


class _Columns(Operator):
    """K between a part's variables and the rows that have moved, wherever those live."""

    def __init__(self, held: Tiled, encoding: Encoding, rows: Indices) -> None:
        self._held, self._encoding = held, encoding
        # Regression has two variables to a row.
        self._rows, self._repeats = rows, len(np.unique(rows)) < len(rows)
        self._rounding: dict[bool, Vector] = {}
        self.sizes = held.sizes[rows]
        self._moved, self.coef, self.column_sizes = np.empty((0, encoding.width)), np.empty(0), np.empty(0)

    def admit(self, rows: Vector) -> None:
        first, stop = len(self.coef), len(self.coef) + len(rows)
        if stop > len(self._moved):
            old, self._moved = self._moved, np.empty((stop + stop // 2, rows.shape[1]))
            self._moved[:first] = old[:first]
        self._moved[first:stop] = rows
        self.coef = np.concatenate([self.coef, np.zeros(len(rows))])
        self.column_sizes = np.concatenate([self.column_sizes, EncodedRows(self._encoding, rows).sizes])

    def rounding(self, precise: bool) -> Vector:
        if precise not in self._rounding:
            self._rounding[precise] = self._held.rounding(precise)[self._rows]
        return self._rounding[precise]

    def long_sums(self, columns: int) -> float:
        return self._held.long_sums(columns)

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        kernel = self._held.with_columns(self._moved[columns])
        return kernel.block(self._rows[rows], np.arange(len(columns)), precise, buffer)

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        kernel, rows = self._held.with_columns(self._moved[columns]), self._rows[rows]
        distinct, places = np.unique(rows, return_inverse=True) if self._repeats else (rows, slice(None))
        return kernel.product(distinct, np.arange(len(columns)), weights, precise)[places]

    def product_cost(self, rows: int, columns: int) -> float:
        return self._held.product_cost(rows, columns)


class Part(Shard):
    """`rows` gives each variable's row in X, whose operator is `held`. The start arrives as moves."""

    def __init__(
        self, problem: DualProblem, X: Vector, held: Tiled, encoding: Encoding, rows: Indices, shrinking: bool
    ) -> None:
        self._X, self._rows = X, rows
        self._moved, self._reported = _Columns(held, encoding, rows), 0.0
        super().__init__(problem, self._moved, shrinking, precise=True)

    def standing(self) -> Standing:
        spent, self._reported = self.spent - self._reported, self.spent
        return Standing(self._extremes.copy(), self.n_active, self.n_free, spent)

    def offer(self, overall: Overall, size: int) -> tuple[Block, Vector]:
        """The worst violators, and their rows."""
        self._adopt(overall)
        block = self.worst_violators(size)
        return block, self._X[self._rows[block.variables]]

    def keep_only(self, overall: Overall, size: int) -> bool:
        self._adopt(overall)
        return self.narrow(size)

    def follow(self, moves: Moves, variables: Indices, values: Vector) -> None:
        """Take in everyone's moves. `variables` are those of this part that made them."""
        moved = self._moved
        if len(moves.new_rows):
            moved.admit(moves.new_rows)
        changes = moves.coef - moved.coef[moves.slots]
        moved.coef[moves.slots] = moves.coef
        self._set(variables, values)
        self._add(self._active, moves.slots, changes, self._load(moves.slots, changes), self.precise)
        self._last_moved = variables
        self._find_extremes()

    def _adopt(self, overall: Overall) -> None:
        # A violation is measured against the opposite extreme of the whole problem.
        self._extremes[:], self.offsets[:], self.gap = overall

    def _load(self, slots: Indices, changes: Vector) -> float:
        return float((np.abs(changes) * self._moved.column_sizes[slots]).sum())

    def _snapshot(self) -> Vector:
        return self._moved.coef.copy()

    def _moves_since(self, then: Vector) -> tuple[Indices, Vector, float]:
        # Rows that came later were at zero then.
        changes = self._snapshot()
        changes[: len(then)] -= then[: len(changes)]
        slots = changes.nonzero()[0]
        return slots, changes[slots], self._load(slots, changes[slots])
