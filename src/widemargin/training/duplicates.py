"""Identical rows as one row with their summed weight. Left apart, copies of one violator fill a whole working set."""

import math
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Arrays, Indices, Vector, read_only
from widemargin.compiled.jit import brief, compiled
from widemargin.compiled.tiles import Store, entries
from widemargin.compiled.vectors import at
from widemargin.kernels.encoding import NO_FEATURES, NO_STARTS

_MIXER = 0x2545F4914F6CDD1D


@compiled
def _find_firsts(store: Store, bits: Array, targets: Array, table: Indices, firsts: Indices) -> None:
    sparse = len(store.starts) > 0
    for row in range(len(firsts)):
        first, stop = entries(store, row)
        digest = targets[row]
        for entry in range(first, stop):
            # Each entry is mixed on its own, so that they need not wait for one another.
            mixed = at(bits, entry) + (at(store.features, entry) if sparse else entry - first) * _MIXER
            mixed = (mixed ^ mixed >> 32) * _MIXER
            digest += mixed ^ mixed >> 29
        digest = (digest ^ digest >> 32) * _MIXER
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


class Merged(NamedTuple):
    """The distinct rows that have some weight, each standing for its copies."""

    duplicates: "Duplicates"
    rows: Indices
    # Both have an entry for every row: the sum over its copies if it is their first, and its own.
    weights: Array
    own_weights: Vector

    def gather(self, rows: Indices, coef: Vector) -> Array:
        """Coefficients of the caller's rows, summed onto the rows that stand for them."""
        firsts = self.duplicates.firsts
        return np.bincount(rows if firsts is None else firsts[rows], coef, len(self.weights))

    def scatter(self, rows: Indices, coef: Vector, C: float) -> tuple[Indices, Vector]:
        """The reverse, without the zeros. Copies are filled in turn, which gives the fewest support vectors."""
        kept, known = coef.nonzero()[0], self.duplicates
        rows, coef = rows[kept], coef[kept]
        if known.firsts is None:
            return rows, coef
        room = int(known.counts[rows].sum())
        copies, shares = out = np.empty(room, np.intp), np.empty(room)
        length = _deal_out(rows, coef, min(C, 1e200), (self.weights, self.own_weights, known.next), out)
        return copies[:length], shares[:length]


class Duplicates:
    """Which rows are copies of an earlier one, with the same target. Without a store, none are."""

    def __init__(self, store: Store | None, targets: Array) -> None:
        self.firsts: Indices | None = None
        if store is None:
            return
        firsts, table = np.empty(len(targets), np.intp), np.full(1 << (2 * len(targets)).bit_length(), -1)
        target_bits = targets.astype(np.float64).view(np.int64)
        _find_firsts(store, store.values.view(np.int64), target_bits, table, firsts)
        self.counts = np.bincount(firsts, minlength=len(firsts))
        if np.count_nonzero(self.counts) < len(firsts):
            in_turn = np.flatnonzero(self.counts[firsts] > 1)
            in_turn = in_turn[np.argsort(firsts[in_turn], kind="stable")]
            self.firsts, self.next = firsts, np.full(len(firsts), -1)
            self.next[in_turn[:-1]] = np.where(np.diff(firsts[in_turn]) == 0, in_turn[1:], -1)

    def split_by(self, targets: Vector) -> "Duplicates":
        """Those of the copies that also have the same one of these targets."""
        if self.firsts is None:
            return self
        keys = read_only(self.firsts.astype(np.float64))
        return Duplicates(Store(keys, NO_STARTS, NO_FEATURES, np.zeros(0), 1), targets)

    def merge(self, weights: Vector) -> Merged:
        totals = weights if self.firsts is None else np.bincount(self.firsts, weights, len(weights))
        return Merged(self, totals.nonzero()[0], totals, weights)


@brief
def _deal_out(rows: Indices, coef: Vector, C: float, known: Arrays, out: Arrays) -> int:
    (totals, weights, next_copy), (copies, shares), length = known, out, 0
    for place in range(len(rows)):
        copy, amount, dealt = rows[place], abs(coef[place]), 0.0
        # Rounding must not take a copy off the bound that its merged row is on.
        amount = np.inf if amount == C * totals[copy] else amount
        while copy >= 0 and amount > C * dealt:
            copies[length] = copy
            shares[length] = math.copysign(min(amount - C * dealt, C * weights[copy]), coef[place])
            length += weights[copy] > 0
            dealt += weights[copy]
            copy = next_copy[copy]
    return length
