"""Identical rows as one row with their summed weight. Left apart, copies of one violator fill a whole block."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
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
        self._copies = present[:0]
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
        self._copies = present[np.argsort(self._firsts[present], kind="stable")]
        self._counts = np.bincount(self._firsts[present], minlength=len(weights))
        self._starts = np.cumsum(self._counts) - self._counts

    def gather(self, rows: Indices, coef: Vector) -> Array:
        """Coefficients of the caller's rows, summed onto the rows that stand for them."""
        return np.bincount(self._firsts[rows] if len(self._copies) else rows, coef, len(self.weights))

    def scatter(self, rows: Indices, coef: Vector, C: float) -> tuple[Indices, Vector]:
        """The reverse. Copies are filled one after another, which gives the fewest support vectors."""
        if not len(self._copies) or np.isinf(C):
            return rows, coef
        counts = self._counts[rows]
        owner, heads = np.repeat(np.arange(len(rows)), counts), np.cumsum(counts) - counts
        copies = self._copies[np.arange(len(owner)) + (self._starts[rows] - heads)[owner]]
        weights = self._row_weights[copies]
        before = np.empty(len(copies))
        _weight_before(owner, weights, before)
        amounts = np.clip(np.abs(coef)[owner] - C * before, 0, C * weights)
        amounts = np.where((np.abs(coef) == C * self.weights[rows])[owner], C * weights, amounts)
        return copies[amounts > 0], (np.sign(coef)[owner] * amounts)[amounts > 0]


@compiled
def _weight_before(owner: Indices, weights: Vector, before: Vector) -> None:
    """A running sum that restarts for each owner: differences of one long sum would lose small weights."""
    for place in range(len(owner)):
        before[place] = (
            before[place - 1] + weights[place - 1] if place and owner[place - 1] == owner[place] else 0.0
        )
