"""The two layouts of a model's coefficients, and their sums over kernel values. Intercepts are left to the caller."""

import itertools
from collections.abc import Callable

import numpy as np

from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.compiled.pair_sums import STRETCH, add_pair_sums
from widemargin.compiled.threads import slices
from widemargin.compiled.tiles import TILE_ROWS
from widemargin.compiled.vectors import PADDING, VECTOR_BYTES, aligned_empty, padded
from widemargin.operators.base import Operator, in_whole_vectors

# Kernel values are computed for at least this many columns at a time, and for more if the rows are few.
_FEWEST_COLUMNS = 4 * STRETCH
_VALUES_AT_ONCE = 1 << 17


class Coefficients:
    """A row of `coef` for each decision function. The support vectors may be in any order."""

    def __init__(self, coef: Vector) -> None:
        self.coef = coef
        # How many numbers one row needs at a time, while its kernel values become decision values.
        self.numbers_held = 4 * len(coef)

    def sums(self, kernel: Operator, rows: Indices, columns: Indices, dtype: FloatType) -> Vector:
        """K[rows, columns] @ coef for each function, where the operator has the support vectors at `columns`."""
        return np.array([kernel.product(rows, columns, own.copy(), dtype) for own in self.coef]).T

    def combined(self, product: Callable[[slice], Vector]) -> Vector:
        """The same, given a matrix's `product` with `coef[:, part].T` for any part of the support vectors."""
        return product(slice(None))


class PairCoefficients(Coefficients):
    """LIBSVM's layout: support vectors are grouped by class, and each has a row of `coef` for each other class.

    `functions` gives the function in which each class meets each of those.
    """

    def __init__(self, coef: Vector, class_sizes: Indices, functions: Array) -> None:
        self.coef, self.functions, self._ends = coef, functions, class_sizes.cumsum()
        self.classes = [slice(*ends) for ends in itertools.pairwise([0, *self._ends.tolist()])]
        self.numbers_held = functions.size + min(coef.shape[1], _FEWEST_COLUMNS)
        self._strips: dict[FloatType, Array] = {}

    def sums(self, kernel: Operator, rows: Indices, columns: Indices, dtype: FloatType) -> Vector:
        # Each kernel value is computed once, for all the functions that it serves in.
        sums, coef = np.zeros((len(rows), self.functions.size // 2)), self._in_strips(dtype)
        step = _FEWEST_COLUMNS * max(1, _VALUES_AT_ONCE // _FEWEST_COLUMNS // len(rows))
        step = min(step, padded(len(columns)))
        tile, buffer = np.empty(TILE_ROWS * PADDING, coef.dtype), aligned_empty(len(rows) * step, coef.dtype)
        columns = in_whole_vectors(columns)
        for part in slices(len(columns), max(step, 1)):
            values = kernel.block(rows, columns[part], dtype, buffer).ravel()
            add_pair_sums(values, part.start, coef, self._ends, self.functions, tile, sums)
        return sums

    def _in_strips(self, dtype: FloatType) -> Array:
        if dtype not in self._strips:
            (rivals, depth), lanes = self.coef.shape, VECTOR_BYTES // np.dtype(dtype).itemsize
            strips = aligned_empty(padded(rivals, lanes) * depth, dtype)
            strips[:] = 0
            for first in range(0, rivals, lanes):
                some = self.coef[first : first + lanes]
                with np.errstate(over="ignore"):
                    strips[first * depth :][: lanes * depth].reshape(depth, lanes)[:, : len(some)] = some.T
            self._strips[dtype] = strips
        return self._strips[dtype]

    def combined(self, product: Callable[[slice], Vector]) -> Vector:
        parts = map(product, self.classes)
        first = next(parts)
        sums = np.zeros((len(first), self.functions.size // 2))
        for functions, part in zip(self.functions, itertools.chain([first], parts), strict=True):
            sums[:, functions] += part
        return sums

    def serving(self, label: int) -> Indices:
        """The support vectors, by position, that the functions of one class use."""
        used = np.ones(self.coef.shape[1], bool)
        for other, part in enumerate(self.classes):
            if other != label:
                used[part] = self.coef[label - (label > other), part] != 0
        return used.nonzero()[0]

    def restricted(self, places: Indices) -> "PairCoefficients":
        sizes = np.diff(places.searchsorted(self._ends), prepend=0)
        return PairCoefficients(self.coef[:, places], sizes, self.functions)
