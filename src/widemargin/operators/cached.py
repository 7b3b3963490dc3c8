"""A cache of whole kernel rows, for values that cost more to compute than to read back."""

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import share_rows, slices
from widemargin.compiled.vectors import at, padded
from widemargin.operators.base import Operator, in_whole_vectors, shaped
from widemargin.operators.kernel_rows import add_kernel_rows, spread_columns


@compiled
def _assemble(cache: Array, fresh: Array, slots: Array, columns: Indices, rows: Indices, out: Array) -> None:
    """Take each value from the cache if its row or column is there, or else from `fresh` at the slot's complement."""
    for place in range(len(rows)):
        row, target = rows[place], out[place]
        if slots[row] >= 0:
            kernel_row = cache[slots[row]]
            for column in range(len(columns)):
                target[np.uintp(column)] = at(kernel_row, at(columns, column))
        else:
            kernel_row = fresh[~slots[row]]
            for column in range(len(columns)):
                slot = at(slots, at(columns, column))
                value = at(cache, slot * len(slots) + row) if slot >= 0 else at(kernel_row, ~slot)
                target[np.uintp(column)] = value


class Cached(Operator):
    """A symmetric operator that keeps the kernel row of each column that a product uses, while there is room.

    Values and the order of sums are the same whatever the room, and so are the results' bits.
    """

    def __init__(self, source: Operator, room_bytes: int, threads: int = 1) -> None:
        self._source, self._room_bytes, self._threads = source, room_bytes, threads
        self.supports_float32, self.kernel_norms = source.supports_float32, source.kernel_norms
        # Half price: a working set's kernel rows are mostly not cached yet, while a product's soon all are.
        self.value_cost = source.value_cost / 2
        self._everyone = np.arange(count := len(self.kernel_norms))
        # Columns are computed this many at a time. That takes the room of twice as many kernel rows.
        self._step = padded(min(max(32, min(room_bytes // 64, 1 << 22) // count), count))
        self._start_afresh(np.float32 if source.supports_float32 else np.float64)

    def _start_afresh(self, dtype: FloatType) -> None:
        count, step = len(self.kernel_norms), self._step
        self._dtype, self._used = dtype, 0
        self._capacity = max(0, min(count, self._room_bytes // (count * np.dtype(dtype).itemsize) - 2 * step))
        self._slots, self._computed = np.full(count, -1), np.empty(count * step, dtype)
        # The slots past the capacity hold columns that there is no room to keep, while they are in use.
        self._cache = np.empty((self._capacity + step, count), dtype)

    @property
    def row_kernel_norms(self) -> Vector:
        return self._source.row_kernel_norms

    def long_sums(self, columns: int) -> float:
        return columns + self._source.long_sums(columns)

    def rounding(self, dtype: FloatType) -> Vector:
        return self._source.rounding(dtype)

    def product_cost(self, rows: int, columns: int) -> float:
        return costs.CACHED_PRODUCT * rows * columns

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        return self._source.block(rows, columns, dtype, buffer)

    def square(self, rows: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        # Squares come in the precision that the solve is in. A lone check in float64 is only a product.
        if dtype != self._dtype:
            self._start_afresh(dtype)
        slots, columns = self._slots.copy(), in_whole_vectors(rows)
        missing = rows[slots[rows] < 0]
        slots[missing] = ~np.arange(len(missing))
        fresh = self._source.square(missing, dtype) if len(missing) else self._cache[:0]
        out = shaped(buffer, len(rows), len(columns), dtype)
        share_rows(_assemble, (self._cache, fresh, slots, columns), (rows, out), out.size, self._threads)
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        if dtype != self._dtype:
            return self._by_symmetry(rows, columns, weights, dtype)
        sums = np.zeros(len(rows))
        for part in slices(len(columns), self._step):
            self._add(rows, columns[part], weights[part], sums)
        return sums

    def _by_symmetry(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        """Without the cache. A value between two members of both the rows and the columns is computed once."""
        source, (both, down, across) = self._source, np.intersect1d(rows, columns, return_indices=True)
        # A source may have a quicker way to a product than through its values.
        halved = len(both) ** 2 * source.value_cost / 2
        if source.product_cost(len(both), len(both)) - halved < costs.SYMMETRY_SAVING:
            return source.product(rows, columns, weights, dtype)
        sums, others, shared = np.empty(len(rows)), np.delete(np.arange(len(rows)), down), weights[across]
        sums[others] = source.product(rows[others], columns, weights, dtype)
        inner = source.product(both, np.delete(columns, across), np.delete(weights, across), dtype)
        step = min(128, padded(len(both) // 12 + 1))
        for some in slices(len(both), step):
            values = source.block(both[some.start :], both[some], dtype)
            inner[some.start :] += np.einsum("ij,j->i", values, shared[some])
            inner[some] += np.einsum("i,ij->j", shared[some.stop :], values[step:])
        sums[down] = inner
        return sums

    def _add(self, rows: Indices, columns: Indices, weights: Vector, sums: Vector) -> None:
        kept = columns[self._slots[columns] < 0][: self._capacity - self._used]
        self._slots[kept] = self._compute(self._everyone, kept, self._used)
        self._used += len(kept)
        slots = self._slots[columns]
        wanted = rows if len(rows) < len(self._everyone) else self._everyone
        slots[slots < 0] = self._compute(wanted, columns[slots < 0], self._capacity)
        add_kernel_rows(self._cache, slots, rows, weights, sums, self._threads)

    def _compute(self, rows: Indices, columns: Indices, first: int) -> Indices:
        """Put the columns' values for these rows in the slots from `first` on, and return those."""
        if len(columns):
            values = self._source.block(rows, columns, self._dtype, self._computed)
            target = self._cache[first : first + len(columns)]
            share_rows(spread_columns, (target,), (values, rows), values.size, self._threads)
        return np.arange(first, first + len(columns))
