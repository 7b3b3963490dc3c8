"""The operator for built-in kernels: values are computed in registers when they are needed."""

import copy
from functools import partial
from typing import Any, Self

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Rows, Vector
from widemargin.compiled import tiles
from widemargin.compiled.sparse_tiles import sweep_sparse
from widemargin.compiled.threads import parallel_map, share_out
from widemargin.compiled.vectors import PADDING, padded
from widemargin.kernels.encoding import EncodedRows, Encoding
from widemargin.lazy import cached_property
from widemargin.operators.base import Operator, shaped
from widemargin.operators.kernel_rows import spread_columns

_NO_WEIGHTS = np.zeros(0)


class Tiled(Operator):
    """K between some rows and an encoding's reference rows. By default the rows are those too.

    If `bare`, its values are the distances or inner products that the kernel is a function of.
    """

    def __init__(self, encoding: Encoding, X: Rows = None, threads: int = 1, bare: bool = False) -> None:
        self._encoding, self._threads, self._bare = encoding, threads, bare
        self._right = encoding.reference
        self._left = self._right if X is None else EncodedRows(encoding, X)
        self._operands: dict[FloatType, tuple[Any, ...]] = {}
        self.value_cost, self.kernel_norms = encoding.value_cost, self._right.kernel_norms

    def with_columns(self, Z: Vector) -> Self:
        """K between the same rows and those of Z. The encoding must be dense: a sparse one has no room for them."""
        twin: Self = copy.copy(self)
        twin._right, twin._operands = EncodedRows(self._encoding, Z), {}
        twin.kernel_norms = twin._right.kernel_norms
        return twin

    @cached_property
    def supports_float32(self) -> bool:  # type: ignore[override]
        if not self._encoding.suits_float32(self.kernel_norms):
            return False
        norms = self._right.store(np.float32).norms
        relative = self._right.rounding(np.float32) < 1e-3 * self.kernel_norms
        return bool(1e-18 < norms.max() < 1e30 and np.count_nonzero(relative) > len(relative) / 2)

    @property
    def row_kernel_norms(self) -> Vector:
        return self._left.kernel_norms

    def rounding(self, dtype: FloatType) -> Vector:
        return self._left.rounding(dtype)

    def long_sums(self, columns: int) -> float:
        # One for each panel, which holds a vector's worth of columns at the least.
        return columns / PADDING + 1

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        out = shaped(buffer, len(rows), padded(len(columns)), dtype)
        self._sweep(rows, columns, None, dtype, out.ravel(), out.shape[1])
        return out[:, : len(columns)]

    def square(self, rows: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        count, cost = len(rows), self._cost(dtype)
        if cost < costs.MIRRORED_VALUE or count**2 * cost < costs.MIRRORED_BLOCK:
            return super().square(rows, dtype, buffer)
        out, places = shaped(buffer, count, padded(count), dtype), np.arange(count)
        out[:, count:] = 0
        stripe = padded(min(max(64, count // 12), self._encoding.panels.longest))

        def fill_stripe(start: int) -> None:
            some = slice(start, min(start + stripe, count))
            stride, values = out.shape[1], out[start:, some]
            self._sweep(rows[start:], rows[some], None, dtype, out.ravel()[start * stride + start :], stride)
            spread_columns(out[some], values[stripe:], places[some.stop :])

        parallel_map(fill_stripe, range(0, count, stripe), self._threads)
        return out

    def _cost(self, dtype: FloatType) -> float:
        return self.value_cost * (costs.FLOAT64_FACTOR if dtype is np.float64 else 1)

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        return self._sweep(rows, columns, weights, dtype, None, 0)

    def _sweep(
        self, rows: Indices, columns: Indices, weights: Any, dtype: FloatType, out: Array | None, stride: int
    ) -> Vector:
        """The sums, given `weights`. With None for those, the values go to `out`."""
        encoding, sums, weights = self._encoding, np.zeros(len(rows)), weights if out is None else _NO_WEIGHTS
        sweep = sweep_sparse if encoding.sparse else tiles.sweep_dense
        if dtype not in self._operands:
            formula = encoding.formula_for(dtype)
            stores = tuple(self._left.store(dtype)), tuple(self._right.store(dtype))
            self._operands[dtype] = tuple(formula.bare() if self._bare else formula), *stores
        operands = self._operands[dtype]

        def run(down: slice, across: slice = slice(0, None)) -> None:
            buffers = encoding.buffers(dtype)
            block = buffers[0][1] if out is None else out[(down.start or 0) * stride + (across.start or 0) :]
            sweep(operands, buffers, rows[down], columns[across], weights, sums[down], block, stride)

        work = (len(rows) + costs.PACKING_ROWS) * len(columns) * self._cost(dtype)
        if out is not None and len(rows) < costs.FEW_BLOCK_ROWS < len(columns):
            # A block has no sums to keep in order, so with few rows each thread packs only its own columns.
            share_out(partial(run, slice(None)), len(columns), work, self._threads, PADDING)
        else:
            share_out(run, len(rows), work, self._threads, tiles.TILE_ROWS)
        return sums
