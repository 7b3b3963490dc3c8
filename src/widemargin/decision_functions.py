"""A model's coefficients as decision functions: their sums over kernel values, and their votes."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.pair_sums import STRETCH, add_pair_sums
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.compiled.tiles import TILE_ROWS
from widemargin.compiled.vectors import PADDING, VECTOR_BYTES, aligned_empty, padded
from widemargin.compiled.voting import count_votes
from widemargin.kernels.operator import Operator, float_type, in_whole_vectors
from widemargin.lazy import cached_property

# Kernel values are computed for at least this many columns at a time, and for more if the rows are few.
FEWEST_COLUMNS = 4 * STRETCH
_VALUES_AT_ONCE = 1 << 17


def _kept_if_small(table: Callable[[int], Array]) -> Callable[[int], Array]:
    """A table for thousands of classes takes a hundred megabytes, and must not outlive its model."""
    kept = functools.lru_cache(4)(table)
    return functools.wraps(table)(lambda n_classes: (kept if n_classes <= 512 else table)(n_classes))


@_kept_if_small
def class_pairs(n_classes: int) -> Array:
    """The two classes of each function."""
    return np.array(np.triu_indices(n_classes, 1), np.int32).T.copy()


def pair_number(one: Array, other: Array, n_classes: int) -> Array:
    """The function in which two different classes meet."""
    first, second = np.minimum(one, other), np.maximum(one, other)
    return first * (2 * n_classes - first - 3) // 2 + second - 1


@_kept_if_small
def _pairs_of(n_classes: int) -> Array:
    labels, rivals = np.arange(n_classes, dtype=np.int32)[:, None], np.arange(n_classes - 1, dtype=np.int32)
    return pair_number(labels, rivals + (rivals >= labels), n_classes)


class DecisionFunctions:
    """`coef` and `class_sizes` are as a `Model` has them. Intercepts are left to the caller."""

    def __init__(self, coef: Vector, class_sizes: Indices) -> None:
        self.coef, self.class_sizes, self._ends = coef, class_sizes, class_sizes.cumsum()
        self.count = len(coef) * (len(coef) + 1) // 2
        self._strips: dict[bool, Array] = {}

    @cached_property
    def classes(self) -> list[slice]:
        return [slice(*ends) for ends in itertools.pairwise([0, *self._ends.tolist()])]

    @cached_property
    def pairs(self) -> Array:
        """Each class's functions, in the order of its rivals."""
        return _pairs_of(len(self.class_sizes))

    def __iter__(self) -> Iterator[tuple[Indices, Vector]]:
        """For each function: its support vectors, by position, and their coefficients."""
        places = np.arange(self.coef.shape[1])
        if self.count == 1:
            yield places, self.coef[0]
            return
        for (first, low), (second, high) in itertools.combinations(enumerate(self.classes), 2):
            coef = self.coef[second - 1, low], self.coef[first, high]
            yield np.concatenate([places[low], places[high]]), np.concatenate(coef)

    def sums(self, kernel: Operator, rows: Indices, columns: Indices, precise: bool) -> Vector:
        """K[rows, columns] @ coef for each function, where the operator has the support vectors at `columns`.

        Each kernel value is computed once, for all the functions that it serves in.
        """
        if self.count == 1:
            return kernel.product(rows, columns, self.coef[0].copy(), precise)[:, None]
        sums, coef = np.zeros((len(rows), self.count)), self._in_strips(precise)
        step = min(
            FEWEST_COLUMNS * max(1, _VALUES_AT_ONCE // FEWEST_COLUMNS // len(rows)), padded(len(columns))
        )
        tile, buffer = np.empty(TILE_ROWS * PADDING, coef.dtype), aligned_empty(len(rows) * step, coef.dtype)
        columns = in_whole_vectors(columns)
        for first in range(0, len(columns), max(step, 1)):
            raise_if_abandoned()
            values = kernel.block(rows, columns[first : first + step], precise, buffer).ravel()
            add_pair_sums(values, first, coef, self._ends, self.pairs, tile, sums)
        return sums

    def _in_strips(self, precise: bool) -> Array:
        if precise not in self._strips:
            dtype = np.dtype(float_type(precise))
            (rivals, depth), lanes = self.coef.shape, VECTOR_BYTES // dtype.itemsize
            strips = aligned_empty(padded(rivals, lanes) * depth, dtype)
            strips[:] = 0
            for first in range(0, rivals, lanes):
                some = self.coef[first : first + lanes]
                with np.errstate(over="ignore"):
                    strips[first * depth :][: lanes * depth].reshape(depth, lanes)[:, : len(some)] = some.T
            self._strips[precise] = strips
        return self._strips[precise]

    def joined(self, by_class: list[Vector]) -> Vector:
        """The functions' sums from each class's part in them, which has a column for each rival."""
        if self.count == 1:
            return sum(by_class[1:], by_class[0])
        sums = np.zeros((len(by_class[0]), self.count))
        for pairs, part in zip(self.pairs, by_class, strict=True):
            sums[:, pairs] += part
        return sums

    def serving(self, label: int) -> Indices:
        """The support vectors, by position, that the functions of one class use."""
        used = np.ones(self.coef.shape[1], bool)
        for other, part in enumerate(self.classes):
            if other != label:
                used[part] = self.coef[label - (label > other), part] != 0
        return used.nonzero()[0]

    def restricted(self, places: Indices) -> "DecisionFunctions":
        part = DecisionFunctions(self.coef[:, places], np.diff(places.searchsorted(self._ends), prepend=0))
        part.pairs = self.pairs
        return part

    def scores(self, values: Vector) -> Vector:
        """A column for each class: its votes, plus under a third for its summed decision values."""
        # A value of exactly 0 is a vote for the first class here, as it is in scikit-learn's scores.
        sums = np.zeros((len(values), len(self.class_sizes)))
        votes = self._votes(np.where(values == 0, 1e-300, values), sums=sums)[0]
        return votes + sums / (3 * (np.abs(sums) + 1))

    def winners(self, values: Vector) -> Indices:
        """The first class with the most votes. A single function gives the second unless it is negative."""
        if self.count == 1:
            return (values[:, 0] >= 0).astype(np.intp)
        return self._votes(values)[0].argmax(axis=1)

    def sure_winners(self, values: Vector, rounding: Vector, loads: Vector) -> Indices:
        """`winners`, or -1 where that could change if row i of function j were off by rounding[i] * loads[j]."""
        if self.count == 1:
            return np.where(np.abs(values[:, 0]) > rounding * loads[0], self.winners(values), -1)
        votes, open_votes = self._votes(values, rounding, loads)
        winners, rows = votes.argmax(axis=1), np.arange(len(votes))
        reach = votes + open_votes
        reach[rows, winners] = votes[rows, winners]
        return np.where(reach.argmax(axis=1) == winners, winners, -1)

    def _votes(self, values: Vector, *error: Vector, sums: Vector | None = None) -> Vector:
        """For each row and class: the votes that are certain, and those that are open."""
        rounding, loads = error or (np.zeros(len(values)), np.zeros(self.count))
        tallies = np.zeros((2, len(values), len(self.class_sizes)))
        count_votes(
            np.ascontiguousarray(values),
            rounding,
            loads,
            tallies,
            np.zeros((len(values), 0)) if sums is None else sums,
        )
        return tallies
