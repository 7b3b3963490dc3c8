"""A model's decision functions as the solver gives them, before they are packed into a `Model`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.model.scheme import Entries
from widemargin.solver.problem import Products, Stop


class FittedFunction(NamedTuple):
    """One decision function, over the caller's rows."""

    support: Indices
    coef: Vector
    intercept: float
    kkt_gap: float
    steps: int
    stop: Stop
    # For a related problem to go on from: the distinct rows, and their products.
    state: tuple[Indices, Products] | None = None


class _Piece(NamedTuple):
    """Some functions' support vectors and coefficients, one function's after another's."""

    functions: Indices
    sizes: Array
    support: Array
    coef: Vector
    state: Any = None


# A stop of 0 is no result yet. The last three say where the support vectors are.
_FIGURES = [("intercept", float), ("kkt_gap", float), ("steps", int), ("stop", np.int8)]
_ROW = np.dtype([*_FIGURES, ("piece", np.int32), ("end", int), ("size", np.int32)])
_ENTRIES_AT_ONCE = 1 << 20


class FittedFunctions:
    """Held by columns: a pair of tiny classes takes less time to solve than to wrap in an object."""

    def __init__(self, count: int) -> None:
        self.table = np.zeros(count, _ROW)
        self._pieces: list[_Piece] = []

    def __iter__(self) -> Iterator[FittedFunction]:
        return map(self.__getitem__, range(len(self.table)))

    def __getitem__(self, function: int) -> FittedFunction:
        intercept, gap, steps, stop, number, end, size = self.table[function].item()
        piece, part = self._pieces[number], slice(end - size, end)
        support = piece.support[part].astype(np.intp, copy=False)
        return FittedFunction(support, piece.coef[part], intercept, gap, steps, Stop(stop), piece.state)

    def get(self, function: int) -> FittedFunction | None:
        return self[function] if self.table["stop"][function] else None

    def __setitem__(self, function: int, fitted: FittedFunction) -> None:
        support, coef, *figures, stop, state = fitted
        self.table[function] = *figures, int(stop), len(self._pieces), len(coef), len(coef)
        self._pieces.append(_Piece(np.array([function]), np.array([len(coef)]), support, coef, state))

    def set_many(self, functions: Array, support: Array, coef: Vector, ends: Array, **figures: Any) -> None:
        """The functions' support vectors and coefficients come one after another, each up to its end."""
        sizes = ends.astype(np.int32)
        sizes[1:] -= sizes[:-1].copy()
        for name, column in {**figures, "piece": len(self._pieces), "end": ends, "size": sizes}.items():
            self.table[name][functions] = column
        self._pieces.append(_Piece(functions, sizes, support, coef))

    def set_entries(self, entries: Entries, **figures: Any) -> None:
        """Each function's entries must lie together."""
        functions, support, coef = entries
        ends = np.flatnonzero(np.diff(functions, append=-1)) + 1
        self.set_many(functions[ends - 1], support, coef, ends, **figures)

    def set_zeros(self, functions: Indices, **figures: Any) -> None:
        """Functions that have no support vectors."""
        self.set_many(functions, functions[:0], np.zeros(0), np.zeros(len(functions), np.intp), **figures)

    def take_over(self, other: "FittedFunctions", wanted: Array) -> None:
        """Copy the functions that are `wanted`, with no steps."""
        self.set_zeros(np.flatnonzero(wanted & (other.table["size"] == 0)))
        for functions, rows, coef in other.entries():
            kept = wanted[functions]
            self.set_entries((functions[kept], rows[kept], coef[kept]))
        for name in "intercept", "kkt_gap", "stop":
            self.table[name][wanted] = other.table[name][wanted]

    def stopped_by(self, stop: int) -> Array:
        return self.table["stop"] == int(stop)

    def entries(self) -> Iterator[Entries]:
        """Every coefficient, some pieces at a time."""
        first = held = 0
        for stop, piece in enumerate(self._pieces, 1):
            held += len(piece.coef)
            if held >= _ENTRIES_AT_ONCE or stop == len(self._pieces):
                yield self._entries_of(first, stop)
                first, held = stop, 0

    def _entries_of(self, first: int, stop: int) -> Entries:
        pieces = self._pieces[first:stop]
        if len(self._pieces) == 1:
            return pieces[0].functions.repeat(pieces[0].sizes), pieces[0].support, pieces[0].coef
        parts = zip(*(piece[:4] for piece in pieces), strict=True)
        functions, sizes, support, coef = map(np.concatenate, parts)
        numbers = np.arange(first, stop).repeat([len(piece.functions) for piece in pieces])
        # A function that was set again has entries in an earlier piece too.
        is_current = self.table["piece"][functions] == numbers
        kept = slice(None) if is_current.all() else is_current.repeat(sizes)
        return functions.repeat(sizes)[kept], support[kept], coef[kept]
