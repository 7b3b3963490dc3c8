"""The operator for wide rows of which nearly every pair will be needed: each is measured once, and kept."""

from typing import NamedTuple

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.compiled import tiles
from widemargin.compiled.threads import share_rows, slices
from widemargin.compiled.vectors import padded
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.rounding import unit_rounding
from widemargin.operators.base import Operator, shaped
from widemargin.operators.kernel_rows import add_kernel_rows, gather_block
from widemargin.operators.tiled import Tiled

# A product works through this many values at a time, which stay in the processor's cache.
_VALUES_AT_ONCE = 1 << 16


def measure_all_pairs(encoding: Encoding, threads: int) -> Vector:
    """Distances or inner products, which no gamma has touched yet. The encoding is for the largest gamma."""
    return Tiled(encoding, threads=threads, bare=True).square(np.arange(encoding.reference.count), np.float64)


class Bounds(NamedTuple):
    """What an `Operator` promises of its float64 values."""

    kernel_norms: Vector
    row_kernel_norms: Vector
    rounding: Vector
    long_sums: float = 0

    @staticmethod
    def of(operator: Operator) -> "Bounds":
        norms = operator.kernel_norms, operator.row_kernel_norms
        return Bounds(*norms, operator.rounding(np.float64), operator.long_sums(0))


class Resident(Operator):
    """A symmetric matrix of kernel values, or of distances or inner products that `formula` turns into them.

    Applying the formula costs about as much as reading a value, and lets all gammas share one matrix.
    `bounds` are those of the operator that the values came from.
    """

    value_cost = costs.GATHERED_VALUE

    def __init__(
        self, measures: Vector, bounds: Bounds, threads: int = 1, formula: tiles.Formula | None = None
    ) -> None:
        self.kernel_norms, self._bounds = bounds.kernel_norms, bounds
        self._measures, self._threads = measures, threads
        self._formula = formula and tuple(formula._replace(expanded=False))

    @staticmethod
    def of_distances(measures: Vector, encoding: Encoding, kernel: Kernel, threads: int) -> "Resident":
        """For any gamma, from the result of `measure_all_pairs`."""
        formula = encoding.formula._replace(gamma=kernel.gamma) if kernel.uses_gamma else None
        # The roundings at the encoding's gamma are no fewer than those at a smaller one, and grow with a larger.
        rows, growth = encoding.reference, max(1, kernel.gamma / max(encoding.kernel.gamma, 1e-300))
        with np.errstate(over="ignore", invalid="ignore"):
            norms = kernel.kernel_norms(rows.store(np.float64).norms)
            rounding = growth * rows.relative_error(np.float64) * norms
        return Resident(measures, Bounds(norms, norms, rounding), threads, formula)

    def keep_float32(self) -> None:
        """Keep a rounded copy of the kernel values too. Many problems on a large matrix wait mostly for memory."""
        if self.row_kernel_norms.min() > 1e-9 and self.row_kernel_norms.max() < 1e9:
            self._rounded, self.supports_float32 = np.empty(self._measures.shape, np.float32), True
            share_rows(np.copyto, (), (self._rounded, self._measures), self._rounded.size, self._threads)

    def _matrix(self, dtype: FloatType) -> Array:
        return self._rounded if dtype is np.float32 and self.supports_float32 else self._measures

    @property
    def row_kernel_norms(self) -> Vector:
        return self._bounds.row_kernel_norms

    def rounding(self, dtype: FloatType) -> Vector:
        if self._matrix(dtype) is self._measures:
            return self._bounds.rounding
        # A value is rounded once, and sums are still in float64. The second unit covers underflow.
        return self._bounds.rounding + 2 * unit_rounding(np.float32) * self.row_kernel_norms

    def long_sums(self, columns: int) -> float:
        return columns + self._bounds.long_sums

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        count, matrix = len(rows) * len(columns), self._matrix(dtype)
        buffer = np.empty(padded(count), matrix.dtype) if buffer is None else buffer
        out = shaped(buffer, len(rows), len(columns), dtype)
        gather_block(matrix, rows, columns, out, self._threads)
        if self._formula is not None:
            tiles.shape_in_place(self._formula, buffer, count)
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        # By symmetry a column is a row of the matrix, which is read in order.
        sums, step = np.zeros(len(rows)), _VALUES_AT_ONCE // max(1, len(rows)) + 1
        if self._formula is None:
            add_kernel_rows(self._matrix(dtype), columns, rows, weights, sums, self._threads)
            return sums
        buffer = np.empty(padded(len(rows) * min(step, len(columns))))
        for part in slices(len(columns), step):
            sums += np.einsum("j,ji->i", weights[part], self.block(columns[part], rows, np.float64, buffer))
        return sums
