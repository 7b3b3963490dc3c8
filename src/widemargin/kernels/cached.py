"""A cache of whole kernel lines, for values that cost more to compute than to read back."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import raise_if_abandoned, share_out
from widemargin.compiled.vectors import at, padded
from widemargin.kernels.operator import Operator, float_type, in_whole_vectors, shaped, spread_columns

# Nanoseconds. A value is used about three times. Above this cost, storing it in fresh memory saves time.
WORTH_CACHING = 4.5


@compiled
def _add_lines(lines: Array, slots: Indices, rows: Indices, weights: Vector, sums: Vector) -> None:
    """Add up the lines in order, four to a pass over the sums."""
    whole = len(slots) // 4 * 4
    for first in range(0, whole, 4):
        a, b, c, d = (
            lines[slots[first]],
            lines[slots[first + 1]],
            lines[slots[first + 2]],
            lines[slots[first + 3]],
        )
        s, t, u, v = weights[first], weights[first + 1], weights[first + 2], weights[first + 3]
        for place in range(len(rows)):
            row = at(rows, place)
            sums[np.uintp(place)] = (
                at(sums, place) + s * at(a, row) + t * at(b, row) + u * at(c, row) + v * at(d, row)
            )
    for column in range(whole, len(slots)):
        line, weight = lines[slots[column]], weights[column]
        for place in range(len(rows)):
            sums[np.uintp(place)] += weight * at(line, at(rows, place))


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
        self._step = padded(max(32, min(room_bytes // 64, 1 << 22) // len(self.sizes)))
        self._start_afresh(not source.has_fast_form)

    def _start_afresh(self, precise: bool) -> None:
        count, dtype = len(self.sizes), np.dtype(float_type(precise))
        step = min(self._step, padded(count))
        self._precise, self._used, self._step = precise, 0, step
        self._capacity = max(0, min(count, self._room_bytes // (count * dtype.itemsize) - 2 * step))
        self._slots, self._computed = np.full(count, -1), np.empty(count * step, dtype)
        # The lines past the capacity hold columns that there is no room to keep, while they are in use.
        self._lines = np.empty((self._capacity + step, count), dtype)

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
            return self._source.product(rows, columns, weights, precise)
        sums = np.zeros(len(rows))
        for start in range(0, len(columns), self._step):
            raise_if_abandoned()
            self._add(rows, columns[start : start + self._step], weights[start : start + self._step], sums)
        return sums

    def _add(self, rows: Indices, columns: Indices, weights: Vector, sums: Vector) -> None:
        kept = columns[self._slots[columns] < 0][: self._capacity - self._used]
        self._slots[kept] = self._compute(self._everyone, kept, self._used)
        self._used += len(kept)
        slots = self._slots[columns]
        wanted = rows if len(rows) < len(self._everyone) else self._everyone
        slots[slots < 0] = self._compute(wanted, columns[slots < 0], self._capacity)
        share_out(
            lambda part: _add_lines(self._lines, slots, rows[part], weights, sums[part]),
            len(rows),
            self.product_cost(len(rows), len(columns)),
            self._threads,
        )

    def _compute(self, rows: Indices, columns: Indices, first: int) -> Indices:
        """Put the columns' values for these rows in the lines from `first` on, and return those slots."""
        if len(columns):
            values = self._source.block(rows, columns, self._precise, self._computed)
            lines = self._lines[first : first + len(columns)]
            share_out(
                lambda part: spread_columns(values[part], rows[part], lines),
                len(rows),
                values.size,
                self._threads,
            )
        return np.arange(first, first + len(columns))
