"""A cache of whole kernel lines, for values that cost more to compute than to read back."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.compiled.vectors import at
from widemargin.kernels.operator import Operator, float_type, gather, shaped

# Nanoseconds. Storing a value in fresh memory and reading it back a few times costs about this.
WORTH_CACHING = 6.0


@compiled
def _add_lines(
    lines: Array, slots: Indices, fresh: Array, rows: Indices, weights: Vector, sums: Vector
) -> None:
    """Add up the columns in order, each from its slot of `lines` or, with slot -1, from the next of `fresh`."""
    used = 0
    for column in range(len(slots)):
        weight = weights[column]
        if slots[column] >= 0:
            line = lines[slots[column]]
            for place in range(len(rows)):
                sums[np.uintp(place)] += weight * at(line, at(rows, place))
        else:
            for place in range(len(rows)):
                sums[place] += weight * fresh[place, used]
            used += 1


class Cached(Operator):
    """A symmetric operator that keeps the line of each column that a product uses, while there is room.

    Values and the order of sums are the same whatever the room, and so are the results' bits.
    """

    def __init__(self, source: Operator, room_bytes: int) -> None:
        # Values that are being computed, in two copies, take their share of the room too.
        self._values_at_once = min(room_bytes // 64, 1 << 22)
        self._source, self._room_bytes = source, room_bytes - 16 * self._values_at_once
        self.has_fast_form, self.sizes = source.has_fast_form, source.sizes
        # A block's members are mostly new, but a product's columns are soon all held.
        self.value_cost = source.value_cost / 2
        self._everyone = np.arange(len(self.sizes))
        self._start_afresh(not source.has_fast_form)

    def _start_afresh(self, precise: bool) -> None:
        count, dtype = len(self.sizes), np.dtype(float_type(precise))
        self._precise, self._used = precise, 0
        self._slots = np.full(count, -1)
        self._lines = np.empty((min(count, self._room_bytes // (count * dtype.itemsize)), count), dtype)

    def rounding(self, precise: bool) -> Vector:
        return self._source.rounding(precise)

    def product_cost(self, rows: int, columns: int) -> float:
        return float(rows * columns)

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        # Blocks come in the precision that the solve is in. A lone check in float64 is only a product.
        if precise != self._precise:
            self._start_afresh(precise)
        out, slots = shaped(buffer, len(rows), len(columns), precise), self._slots[rows]
        gather(self._lines, slots, columns, out)
        if len(missing := (slots < 0).nonzero()[0]):
            out[missing] = self._source.block(columns, rows[missing], precise).T
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        if precise != self._precise:
            return self._source.product(rows, columns, weights, precise)
        sums, step = np.zeros(len(rows)), max(32, self._values_at_once // len(self.sizes))
        for start in range(0, len(columns), step):
            raise_if_abandoned()
            some = columns[start : start + step]
            self._keep(some[self._slots[some] < 0][: len(self._lines) - self._used])
            slots = self._slots[some]
            fresh = self._lines[:0]
            if (slots < 0).any():
                fresh = np.ascontiguousarray(self._source.block(rows, some[slots < 0], precise))
            _add_lines(self._lines, slots, fresh, rows, weights[start : start + step], sums)
        return sums

    def _keep(self, columns: Indices) -> None:
        if len(columns):
            first, self._used = self._used, self._used + len(columns)
            self._lines[first : self._used] = self._source.block(self._everyone, columns, self._precise).T
            self._slots[columns] = np.arange(first, self._used)
