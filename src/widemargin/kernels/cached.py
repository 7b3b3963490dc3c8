"""A cache of whole kernel lines, for values that cost more to compute than to read back."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import raise_if_abandoned, share_out
from widemargin.compiled.vectors import at, padded
from widemargin.kernels.lines import add_lines, gather_block, spread_block
from widemargin.kernels.operator import Operator, float_type, in_whole_vectors, shaped

# Nanoseconds that symmetry must save, to pay for its extra calls.
_WORTH_HALVING = 1e6


def worth_caching(value_cost: float, count: int) -> bool:
    """A value is used about three times. Keeping it costs more in a large problem, whose memory is all fresh."""
    return value_cost > min(2.5 + count / 8000, 6.0)


@compiled
def _assemble(
    lines: Array, slots: Indices, fresh: Array, rows: Indices, columns: Indices, out: Array
) -> None:
    """Take each value from its row's line, or its column's, or else from `fresh`, at the slots' complements."""
    for place in range(len(rows)):
        row, target = rows[place], out[place]
        if slots[row] >= 0:
            line = lines[slots[row]]
            for column in range(len(columns)):
                target[np.uintp(column)] = at(line, at(columns, column))
        else:
            line = fresh[~slots[row]]
            for column in range(len(columns)):
                slot = at(slots, at(columns, column))
                target[np.uintp(column)] = (
                    at(lines, slot * len(slots) + row) if slot >= 0 else at(line, ~slot)
                )


class Cached(Operator):
    """A symmetric operator that keeps the line of each column that a product uses, while there is room.

    Values and the order of sums are the same whatever the room, and so are the results' bits.
    """

    def __init__(self, source: Operator, room_bytes: int, threads: int = 1) -> None:
        self._source, self._room_bytes, self._threads = source, room_bytes, threads
        self.has_fast_form, self.sizes = source.has_fast_form, source.sizes
        # A block's members are mostly new, but a product's columns are soon all held.
        self.value_cost = source.value_cost / 2
        self._everyone = np.arange(len(self.sizes))
        # Columns are computed this many at a time. Twice as many lines are spent on that.
        self._step = padded(min(max(32, min(room_bytes // 64, 1 << 22) // len(self.sizes)), len(self.sizes)))
        self._start_afresh(not source.has_fast_form)

    def _start_afresh(self, precise: bool) -> None:
        count, dtype = len(self.sizes), np.dtype(float_type(precise))
        self._precise, self._used, step = precise, 0, self._step
        self._capacity = max(0, min(count, self._room_bytes // (count * dtype.itemsize) - 2 * step))
        self._slots, self._computed = np.full(count, -1), np.empty(count * step, dtype)
        # The lines past the capacity hold columns that there is no room to keep, while they are in use.
        self._lines = np.empty((self._capacity + step, count), dtype)

    @property
    def row_sizes(self) -> Vector:
        return self._source.row_sizes

    def long_sums(self, columns: int) -> float:
        return columns + self._source.long_sums(columns)

    def rounding(self, precise: bool) -> Vector:
        return self._source.rounding(precise)

    def product_cost(self, rows: int, columns: int) -> float:
        return 0.5 * rows * columns

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        return self._source.block(rows, columns, precise, buffer)

    def square(self, rows: Indices, precise: bool, buffer: Array | None = None) -> Array:
        # Squares come in the precision that the solve is in. A lone check in float64 is only a product.
        if precise != self._precise:
            self._start_afresh(precise)
        slots, columns = self._slots.copy(), in_whole_vectors(rows)
        missing = rows[slots[rows] < 0]
        slots[missing] = ~np.arange(len(missing))
        fresh = self._source.square(missing, precise) if len(missing) else self._lines[:0]
        out = shaped(buffer, len(rows), len(columns), precise)
        share_out(
            lambda part: _assemble(self._lines, slots, fresh, rows[part], columns, out[part]),
            len(rows),
            out.size,
            self._threads,
        )
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        if precise != self._precise:
            return self._product_by_halves(rows, columns, weights, precise)
        sums = np.zeros(len(rows))
        for start in range(0, len(columns), self._step):
            raise_if_abandoned()
            self._add(rows, columns[start : start + self._step], weights[start : start + self._step], sums)
        return sums

    def _product_by_halves(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        """Past the cache. A value between two members of both the rows and the columns is computed once."""
        source, (both, down, across) = self._source, np.intersect1d(rows, columns, return_indices=True)
        # A source may have a quicker way to a product than through its values.
        halved = len(both) ** 2 * source.value_cost / 2
        if source.product_cost(len(both), len(both)) - halved < _WORTH_HALVING:
            return source.product(rows, columns, weights, precise)
        sums, others, shared = np.empty(len(rows)), np.delete(np.arange(len(rows)), down), weights[across]
        sums[others] = source.product(rows[others], columns, weights, precise)
        inner = source.product(both, np.delete(columns, across), np.delete(weights, across), precise)
        step = min(128, padded(len(both) // 12 + 1))
        for start in range(0, len(both), step):
            raise_if_abandoned()
            some, below = slice(start, start + step), slice(start + step, None)
            values = source.block(both[start:], both[some], precise)
            inner[start:] += np.einsum("ij,j->i", values, shared[some])
            inner[some] += np.einsum("i,ij->j", shared[below], values[step:])
        sums[down] = inner
        return sums

    def _add(self, rows: Indices, columns: Indices, weights: Vector, sums: Vector) -> None:
        kept = columns[self._slots[columns] < 0][: self._capacity - self._used]
        self._slots[kept] = self._compute(self._everyone, kept, self._used)
        self._used += len(kept)
        slots = self._slots[columns]
        wanted = rows if len(rows) < len(self._everyone) else self._everyone
        slots[slots < 0] = self._compute(wanted, columns[slots < 0], self._capacity)
        add_lines(self._lines, slots, rows, weights, sums, self._threads)

    def _compute(self, rows: Indices, columns: Indices, first: int) -> Indices:
        """Put the columns' values for these rows in the lines from `first` on, and return those slots."""
        if len(columns):
            lines = self._lines[first : first + len(columns)]
            # A row that has a line of its own has these values in it.
            held = (self._slots[rows] >= 0) & self._source.is_symmetric
            mirrored = shaped(self._computed, int(held.sum()), len(columns), self._precise)
            gather_block(self._lines, self._slots[rows[held]], columns, mirrored, self._threads)
            spread_block(mirrored, rows[held], lines, self._threads)
            if not held.all():
                values = self._source.block(rows[~held], columns, self._precise, self._computed)
                spread_block(values, rows[~held], lines, self._threads)
        return np.arange(first, first + len(columns))
