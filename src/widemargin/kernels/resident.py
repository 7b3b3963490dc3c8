"""The operator for wide rows of which nearly every pair will be needed: each is measured once, and kept."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled import tiles
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.compiled.vectors import padded
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.lines import add_lines, gather_block
from widemargin.kernels.operator import Operator, shaped
from widemargin.kernels.tiled import Tiled

# A product works through this many values at a time, which stay in the processor's cache.
_VALUES_AT_ONCE = 1 << 16


def measure_all_pairs(encoding: Encoding, threads: int) -> Vector:
    """Distances or inner products, which no gamma has touched yet. The encoding is for the largest gamma."""
    return Tiled(encoding, threads=threads, bare=True).square(np.arange(encoding.reference.count), True)


class Bounds(NamedTuple):
    """What an `Operator` promises of its float64 values."""

    sizes: Vector
    row_sizes: Vector
    rounding: Vector
    long_sums: float = 0

    @staticmethod
    def of(operator: Operator) -> "Bounds":
        return Bounds(operator.sizes, operator.row_sizes, operator.rounding(True), operator.long_sums(0))


class Resident(Operator):
    """A symmetric matrix of kernel values, or of measures that get the `formula`'s shape on the way out.

    Shaping costs about as much as reading, and lets all gammas share one matrix.
    `bounds` are those of the operator that the values came from.
    """

    value_cost = 2.0

    def __init__(
        self, measures: Vector, bounds: Bounds, threads: int = 1, formula: tiles.Formula | None = None
    ) -> None:
        self.sizes, self._bounds = bounds.sizes, bounds
        self._measures, self._threads = measures, threads
        self._formula = formula and tuple(formula._replace(expanded=False))

    @property
    def row_sizes(self) -> Vector:
        return self._bounds.row_sizes

    def rounding(self, precise: bool) -> Vector:
        return self._bounds.rounding

    def long_sums(self, columns: int) -> float:
        return columns + self._bounds.long_sums

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        count = len(rows) * len(columns)
        buffer = np.empty(padded(count)) if buffer is None else buffer
        out = shaped(buffer, len(rows), len(columns), True)
        gather_block(self._measures, rows, columns, out, self._threads)
        if self._formula is not None:
            tiles.shape_in_place(self._formula, buffer, count)
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        # By symmetry a column is a line of the matrix, which is read in order.
        sums, step = np.zeros(len(rows)), _VALUES_AT_ONCE // max(1, len(rows)) + 1
        if self._formula is None:
            add_lines(self._measures, columns, rows, weights, sums, self._threads)
            return sums
        buffer = np.empty(padded(len(rows) * min(step, len(columns))))
        for start in range(0, len(columns), step):
            raise_if_abandoned()
            lines = self.block(columns[start : start + step], rows, True, buffer)
            sums += np.einsum("j,ji->i", weights[start : start + step], lines)
        return sums
