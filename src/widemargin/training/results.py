"""A model's problems, as they are handed to a trainer and as they come back."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.solver.problem import Products, Stop


class Result(NamedTuple):
    """One decision function, over the caller's rows."""

    support: Indices
    coef: Vector
    intercept: float
    kkt_gap: float
    steps: int
    stop: Stop
    # No coefficient is held back by C, so a larger C has the same optimum and gap.
    unbound: bool = False
    # For a related problem to go on from: the distinct rows, and their products.
    state: tuple[Indices, Products] | None = None


class Task(NamedTuple):
    """One problem: some distinct rows, their targets, and perhaps an earlier result to start from."""

    rows: Indices
    targets: Vector
    earlier: Result | None = None
    # Those that this fit has already taken on it, which count towards its limit.
    steps: int = 0

    @property
    def is_cold(self) -> bool:
        return self.earlier is None or not len(self.earlier.support)


_FIGURES = [("intercept", float), ("kkt_gap", float), ("steps", int), ("stop", np.int8), ("unbound", bool)]
# A stop of 0 is no result yet. The last three say where the support vectors are.
_ROW = np.dtype([*_FIGURES, ("piece", np.int32), ("end", int), ("size", np.int32)])
_ENTRIES_AT_ONCE = 1 << 20


class Results:
    """A `Result` for each function, held by columns: a pair of tiny classes takes less time to solve than to wrap."""

    def __init__(self, count: int) -> None:
        self.table = np.zeros(count, _ROW)
        self._pieces: list[tuple[Indices, Vector, Any]] = []
        # The functions that each piece was set for, and how many entries each has in it.
        self._owners: list[tuple[Indices, Array]] = []

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, place: int) -> Result:
        intercept, gap, steps, stop, unbound, piece, end, size = self.table[place].item()
        (support, coef, state), part = self._pieces[piece], slice(end - size, end)
        return Result(
            support[part].astype(np.intp, copy=False),
            coef[part],
            intercept,
            gap,
            steps,
            Stop(stop),
            unbound,
            state,
        )

    def get(self, place: int) -> Result | None:
        return self[place] if self.table["stop"][place] else None

    def __setitem__(self, place: int, result: Result) -> None:
        support, coef, intercept, gap, steps, stop, unbound, state = result
        self.table[place] = intercept, gap, steps, stop, unbound, len(self._pieces), len(coef), len(coef)
        self._pieces.append((support, coef, state))
        self._owners.append((np.array([place]), np.array([len(coef)])))

    def set_many(self, places: Indices, support: Array, coef: Vector, ends: Indices, **figures: Any) -> None:
        """The functions' support vectors and coefficients come one after another, each up to its end."""
        sizes = ends.copy()
        sizes[1:] -= ends[:-1]
        for name, column in {**figures, "piece": len(self._pieces), "end": ends, "size": sizes}.items():
            self.table[name][places] = column
        self._pieces.append((support, coef, None))
        self._owners.append((places, sizes.astype(np.int32)))

    def take_over(self, other: "Results", wanted: Array) -> None:
        """Copy the results of the functions that are `wanted`, with no steps."""
        if not wanted.any():
            return
        for owners, rows, coef in other.entries():
            kept = wanted[owners]
            owners = owners[kept]
            ends = np.flatnonzero(np.diff(owners, append=-1)) + 1
            self.set_many(owners[ends - 1], rows[kept], coef[kept], ends)
        self.set_zeros(np.flatnonzero(wanted & (other.table["size"] == 0)))
        for name in "intercept", "kkt_gap", "stop", "unbound":
            self.table[name][wanted] = other.table[name][wanted]

    def set_zeros(self, places: Indices, **figures: Any) -> None:
        """Functions that have no support vectors."""
        self.set_many(places, places[:0], np.zeros(0), np.zeros(len(places), np.intp), **figures)

    @property
    def converged(self) -> Array:
        return self.table["stop"] == Stop.CONVERGED

    @property
    def finished(self) -> Array:
        return self.converged | (self.table["stop"] == Stop.MAX_ITER)

    def entries(self) -> Iterator[tuple[Indices, Indices, Vector]]:
        """Every coefficient, some pieces at a time: its function, its row and its value."""
        first = held = 0
        for stop, (_, coef, _) in enumerate(self._pieces, 1):
            held += len(coef)
            if held >= _ENTRIES_AT_ONCE or stop == len(self._pieces):
                yield self._entries_of(first, stop)
                first, held = stop, 0

    def _entries_of(self, first: int, stop: int) -> tuple[Indices, Indices, Vector]:
        supports, coefs, _ = zip(*self._pieces[first:stop], strict=True)
        places, sizes = (np.concatenate(parts) for parts in zip(*self._owners[first:stop], strict=True))
        pieces = np.arange(first, stop).repeat([len(some) for some, _ in self._owners[first:stop]])
        entries = places.repeat(sizes), np.concatenate(supports), np.concatenate(coefs)
        if (current := self.table["piece"][places] == pieces).all():
            return entries
        # Some results have been replaced.
        owners, rows, coef = (column[current.repeat(sizes)] for column in entries)
        return owners, rows, coef
