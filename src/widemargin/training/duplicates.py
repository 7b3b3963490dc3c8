"""Identical rows as one row with their summed weight. Left apart, copies of one violator fill a whole block."""

import math

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import brief, compiled
from widemargin.compiled.tiles import Store, entries
from widemargin.compiled.vectors import at
from widemargin.kernels.operator import read_only


@compiled
def _find_firsts(
    store: Store, bits: Array, targets: Array, rows: Indices, table: Indices, firsts: Indices
) -> None:
    sparse = len(store.starts) > 0
    for row in rows:
        first, stop = entries(store, row)
        digest = targets[row]
        for entry in range(first, stop):
            digest = (digest ^ digest >> 29) * 0x2545F4914F6CDD1D + at(bits, entry)
            digest += at(store.features, entry) if sparse else 0
        digest = (digest ^ digest >> 32) * 0x2545F4914F6CDD1D
        slot = digest >> 32
        while True:
            slot = (slot + 1) & (len(table) - 1)
            other = table[slot]
            if other < 0:
                table[slot] = firsts[row] = row
                break
            start, end = entries(store, other)
            same = targets[other] == targets[row] and end - start == stop - first
            step = 0
            while same and step < stop - first:
                same = at(bits, first + step) == at(bits, start + step)
                if sparse and at(store.features, first + step) != at(store.features, start + step):
                    same = False
                step += 1
            if same:
                firsts[row] = other
                break


class Merged:
    """The distinct rows with a positive weight. Rows with different targets are distinct."""

    def __init__(self, store: Store | None, targets: Vector, weights: Vector) -> None:
        """Without a `store` to compare rows in, only those with no weight are left out."""
        self.rows = present = weights.nonzero()[0]
        self.weights: Array = weights
        self._row_weights = weights
        self._next: Indices | None = None
        if store is None:
            return
        self._firsts = np.arange(len(weights))
        table = np.full(1 << (2 * len(present)).bit_length(), -1)
        bits, target_bits = store.values.view(np.int64), read_only(targets.view(np.int64))
        _find_firsts(store, bits, target_bits, present, table, self._firsts)
        distinct = self._firsts[present] == present
        if distinct.all():
            return
        self.rows, self.weights = present[distinct], np.bincount(self._firsts, weights, len(weights))
        self._counts = np.bincount(self._firsts[present], minlength=len(weights))
        in_turn = present[np.argsort(self._firsts[present], kind="stable")]
        self._next = np.full(len(weights), -1)
        self._next[in_turn[:-1]] = np.where(np.diff(self._firsts[in_turn]) == 0, in_turn[1:], -1)

    def gather(self, rows: Indices, coef: Vector) -> Array:
        """Coefficients of the caller's rows, summed onto the rows that stand for them."""
        return np.bincount(rows if self._next is None else self._firsts[rows], coef, len(self.weights))

    def scatter(self, rows: Indices, coef: Vector, C: float) -> tuple[Indices, Vector]:
        """The reverse, without the zeros. Copies are filled in turn, which gives the fewest support vectors."""
        if self._next is None or np.isinf(C):
            return rows[coef != 0], coef[coef != 0]
        room = int(self._counts[rows].sum())
        copies, shares = np.empty(room, np.intp), np.empty(room)
        length = _deal_out(rows, coef, C, self.weights, self._row_weights, self._next, copies, shares)
        return copies[:length].copy(), shares[:length].copy()


@brief
def _deal_out(
    rows: Indices,
    coef: Vector,
    C: float,
    totals: Vector,
    weights: Vector,
    next_copy: Indices,
    copies: Indices,
    shares: Vector,
) -> int:
    length = 0
    for place in range(len(rows)):
        copy, amount, dealt = rows[place], abs(coef[place]), 0.0
        # Rounding must not take a copy off the bound that its merged row is on.
        amount = np.inf if amount == C * totals[copy] else amount
        while copy >= 0 and amount > C * dealt:
            copies[length] = copy
            shares[length] = math.copysign(min(amount - C * dealt, C * weights[copy]), coef[place])
            length += 1
            dealt += weights[copy]
            copy = next_copy[copy]
    return length
