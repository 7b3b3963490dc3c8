"""The operator for built-in kernels: values are computed in registers when they are needed."""

import copy
from functools import partial
from typing import Any, Self

import numpy as np

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.compiled import tiles
from widemargin.compiled.sparse_tiles import sweep_sparse
from widemargin.compiled.threads import parallel_map, share_out
from widemargin.compiled.vectors import PADDING, padded
from widemargin.kernels.encoding import EncodedRows, Encoding
from widemargin.kernels.lines import spread_columns
from widemargin.kernels.operator import Operator, shaped
from widemargin.lazy import cached_property

_NO_WEIGHTS = np.zeros(0)
# The time for a float64 value, against a float32 one.
FLOAT64_EFFORT = 2.3
# Packing a column takes about as long as its values with this many rows.
PACKING_ROWS = 12
# Nanoseconds. A dearer value is copied from its mirror image.
_WORTH_MIRRORING = 1.8


class Tiled(Operator):
    """K between some rows and an encoding's reference rows. By default the rows are those too.

    If `bare`, its values are the distances or inner products that the kernel is a function of.
    """

    def __init__(self, encoding: Encoding, X: Rows = None, threads: int = 1, bare: bool = False) -> None:
        self._encoding, self._threads, self._bare = encoding, threads, bare
        self._right = encoding.reference
        self._left = self._right if X is None else EncodedRows(encoding, X)
        self.is_symmetric = X is None
        self._operands: dict[bool, tuple[Any, ...]] = {}
        self.value_cost, self.sizes = encoding.value_cost, self._right.sizes

    def with_columns(self, Z: Vector) -> Self:
        """K between the same rows and those of Z. The encoding must be dense: a sparse one has no room for them."""
        twin = copy.copy(self)
        twin._right, twin._operands = EncodedRows(self._encoding, Z), {}
        twin.sizes, twin.is_symmetric = twin._right.sizes, False
        return twin

    @cached_property
    def has_fast_form(self) -> bool:  # type: ignore[override]
        if not self._encoding.suits_float32(self.sizes):
            return False
        norms = self._right.store(False).norms
        relative = self._right.rounding(False) < 1e-3 * self.sizes
        return bool(1e-18 < norms.max() < 1e30 and np.count_nonzero(relative) > len(relative) / 2)

    @property
    def row_sizes(self) -> Vector:
        return self._left.sizes

    def rounding(self, precise: bool) -> Vector:
        return self._left.rounding(precise)

    def long_sums(self, columns: int) -> float:
        # One for each panel, which holds a vector's worth of columns at the least.
        return columns / PADDING + 1

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        out = shaped(buffer, len(rows), padded(len(columns)), precise)
        self._sweep(rows, columns, _NO_WEIGHTS, precise, out.ravel(), out.shape[1])
        return out[:, : len(columns)]

    def square(self, rows: Indices, precise: bool, buffer: Array | None = None) -> Array:
        count, cost = len(rows), self._cost(precise)
        if cost < _WORTH_MIRRORING or count**2 * cost < 300e3:
            return super().square(rows, precise, buffer)
        out, places = shaped(buffer, count, padded(count), precise), np.arange(count)
        out[:, count:] = 0
        stripe = padded(min(max(64, count // 12), self._encoding.panels.longest))

        def fill_stripe(start: int) -> None:
            some = slice(start, min(start + stripe, count))
            stride, values = out.shape[1], out[start:, some]
            self._sweep(
                rows[start:], rows[some], _NO_WEIGHTS, precise, out.ravel()[start * stride + start :], stride
            )
            spread_columns(values[stripe:], places[some.stop :], out[some])

        parallel_map(fill_stripe, range(0, count, stripe), self._threads)
        return out

    def _cost(self, precise: bool) -> float:
        return self.value_cost * (FLOAT64_EFFORT if precise else 1)

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        return self._sweep(rows, columns, weights, precise, None, 0)

    def _sweep(
        self, rows: Indices, columns: Indices, weights: Vector, precise: bool, out: Array | None, stride: int
    ) -> Vector:
        encoding, sums = self._encoding, np.zeros(len(rows))
        sweep = sweep_sparse if encoding.sparse else tiles.sweep_dense
        if precise not in self._operands:
            formula = encoding.formula_for(precise)
            named = (
                formula.bare() if self._bare else formula,
                self._left.store(precise),
                self._right.store(precise),
            )
            self._operands[precise] = tuple(map(tuple, named))
        operands = self._operands[precise]

        def run(down: slice, across: slice = slice(0, None)) -> None:
            buffers = encoding.buffers(precise)
            block = buffers[0][1] if out is None else out[(down.start or 0) * stride + (across.start or 0) :]
            sweep(operands, buffers, rows[down], columns[across], weights, sums[down], block, stride)

        work = (len(rows) + PACKING_ROWS) * len(columns) * self._cost(precise)
        if out is not None and len(rows) < 16 * PACKING_ROWS < len(columns):
            # A block has no sums to keep in order, so with few rows each thread packs only its own columns.
            share_out(partial(run, slice(None)), len(columns), work, self._threads, PADDING)
        else:
            share_out(run, len(rows), work, self._threads, tiles.TILE_ROWS)
        return sums
