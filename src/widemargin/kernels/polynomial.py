"""A polynomial kernel's short cut on narrow rows: multiplied out, a sum over support vectors is one polynomial."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from widemargin.arrays import Indices, Rows, Vector
from widemargin.compiled.threads import raise_if_abandoned, serial_blas
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.tiled import Tiled

_VALUES_AT_ONCE = 1 << 16
# A monomial takes about as long as this many kernel values.
_MONOMIAL_COST = 6


def is_worth_expanding(kernel: Kernel, X: Rows) -> bool:
    """For sums over about as many columns as X has rows."""
    if kernel.function != "poly" or not isinstance(X, np.ndarray) or not 2 <= kernel.degree <= 8:
        return False
    count, width = X.shape
    return count >= max(256, 2 * _MONOMIAL_COST * math.comb(width + kernel.degree - 1, width))


class Expansion:
    """Sums of weight * (gamma x.z + coef0)^degree over some z.

    With a 1 appended to x, and coef0 to gamma z, each term is a power of an inner product. All its factors but one
    are multiplied out into monomials, so that the whole sum is a small matrix between those and x.
    """

    def __init__(self, kernel: Kernel, width: int) -> None:
        monomials = list(itertools.combinations_with_replacement(range(width + 1), kernel.degree - 1))
        repeats = [math.prod(map(math.factorial, Counter(factors).values())) for factors in monomials]
        self._kernel, self._factors = kernel, np.transpose(monomials)
        self._orderings = math.factorial(kernel.degree - 1) / np.array(repeats)
        self.size = len(monomials)

    def matrix(self, Z: Vector, weights: Vector) -> Vector:
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            runs = self._multiplied_out(Z, self._kernel.gamma, self._kernel.coef0)
            return (
                sum((lines * weights[some]) @ products.T for some, lines, products in runs) * self._orderings
            )

    def sums(self, matrix: Vector, X: Vector) -> Vector:
        sums = np.empty(len(X))
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            for some, lines, products in self._multiplied_out(X, 1.0, 1.0):
                sums[some] = np.einsum("ij,ij->j", matrix @ products, lines)
        return sums

    def _multiplied_out(self, X: Vector, scale: float, last: float) -> Iterator[tuple[slice, Vector, Vector]]:
        """Runs of rows, with a line for each scaled feature and for `last`, and one for each monomial of those."""
        step = _VALUES_AT_ONCE // self.size + 64
        for start in range(0, len(X), step):
            raise_if_abandoned()
            some = slice(start, start + step)
            lines = np.empty((X.shape[1] + 1, len(X[some])))
            lines[:-1], lines[-1] = scale * X[some].T, last
            products = lines[self._factors[0]]
            for factors in self._factors[1:]:
                products *= lines[factors]
            yield some, lines, products


class Polynomial(Tiled):
    """A large product takes time in rows plus columns, not rows times columns."""

    def __init__(self, encoding: Encoding, kernel: Kernel, X: Vector, threads: int) -> None:
        super().__init__(encoding, threads=threads)
        self._X, self._expansion = X, Expansion(kernel, X.shape[1])

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        if self.product_cost(len(rows), len(columns)) >= super().product_cost(len(rows), len(columns)):
            return super().product(rows, columns, weights, precise)
        return self._expansion.sums(self._expansion.matrix(self._X[columns], weights), self._X[rows])

    def product_cost(self, rows: int, columns: int) -> float:
        # The tiles have the threads, and less to set up.
        expanded = 2 * _MONOMIAL_COST * self._expansion.size * (rows + columns + 1000)
        return min(rows * columns, expanded) * self.value_cost
