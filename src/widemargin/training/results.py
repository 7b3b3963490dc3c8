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

    @property
    def is_cold(self) -> bool:
        return self.earlier is None or not len(self.earlier.support)


_FIGURES = [("intercept", float), ("kkt_gap", float), ("steps", int), ("stop", np.int8), ("unbound", bool)]
# A stop of 0 is no result yet. The last three say where the support vectors are.
_ROW = np.dtype([*_FIGURES, ("piece", np.int32), ("end", int), ("size", np.int32)])


class Results:
    """A `Result` for each function, held by columns: a pair of tiny classes takes less time to solve than to wrap."""

    def __init__(self, count: int) -> None:
        self.table = np.zeros(count, _ROW)
        self._pieces: list[tuple[Indices, Vector, Any]] = []
        self._owners: list[Indices] = []

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, place: int) -> Result:
        intercept, gap, steps, stop, unbound, piece, end, size = self.table[place].item()
        (support, coef, state), part = self._pieces[piece], slice(end - size, end)
        return Result(support[part], coef[part], intercept, gap, steps, Stop(stop), unbound, state)

    def get(self, place: int) -> Result | None:
        return self[place] if self.table["stop"][place] else None

    def __setitem__(self, place: int, result: Result) -> None:
        support, coef, intercept, gap, steps, stop, unbound, state = result
        self.table[place] = intercept, gap, steps, stop, unbound, len(self._pieces), len(coef), len(coef)
        self._pieces.append((support, coef, state))
        self._owners.append(np.full(len(coef), place))

    def set_many(
        self, places: Indices, support: Indices, coef: Vector, ends: Indices, **figures: Array
    ) -> None:
        """The functions' support vectors and coefficients come one after another, each up to its end."""
        sizes = ends.copy()
        sizes[1:] -= ends[:-1]
        for name, column in {**figures, "piece": len(self._pieces), "end": ends, "size": sizes}.items():
            self.table[name][places] = column
        self._pieces.append((support, coef, None))
        self._owners.append(places.repeat(sizes))

    @property
    def converged(self) -> Array:
        return self.table["stop"] == Stop.CONVERGED

    def entries(self) -> tuple[Indices, Indices, Vector]:
        """Every coefficient: its function, its row and its value."""
        supports, coefs, _ = zip(*self._pieces, strict=True)
        owners, rows, coef = np.concatenate(self._owners), np.concatenate(supports), np.concatenate(coefs)
        if len(coef) == self.table["size"].sum():
            return owners, rows, coef
        # Some results have been replaced.
        current = self.table["piece"][owners] == np.arange(len(coefs)).repeat(list(map(len, coefs)))
        return owners[current], rows[current], coef[current]
