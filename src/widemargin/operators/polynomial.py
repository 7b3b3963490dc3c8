"""A polynomial kernel's short cut on narrow rows: multiplied out, a sum over support vectors is one polynomial."""

import itertools
import math
from collections import Counter

import numpy as np

from widemargin import costs
from widemargin.arrays import FloatType, Indices, Vector, read_only
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import serial_blas, share_out, slices
from widemargin.compiled.vectors import PADDING, at, filled, fma, load_padded, store
from widemargin.kernels.encoding import Encoding
from widemargin.operators.tiled import Tiled

_VALUES_AT_ONCE = 1 << 16


@compiled
def _evaluate(matrix: Vector, factors: Indices, X: Vector, scale: float, panel: Vector, sums: Vector) -> None:
    """A row to a lane, so that its value does not depend on the others. `panel` ends with the constant's vector."""
    for top in range(0, len(X), PADDING):
        count = min(PADDING, len(X) - top)
        for lane in range(count):
            for feature in range(X.shape[1]):
                panel[np.uintp((feature + 1) * PADDING + lane)] = scale * at(X[top + lane], feature)
        total = zero = filled(load_padded(panel, 0), 0.0)
        for monomial in range(len(matrix)):
            term = zero
            for variable in range(matrix.shape[1]):
                term = fma(at(matrix[monomial], variable), load_padded(panel, (variable + 1) * PADDING), term)
            for variable in factors[monomial]:
                term = term * load_padded(panel, (variable + 1) * PADDING)
            total = total + term
        store(panel, 0, total)
        for lane in range(count):
            sums[top + lane] = panel[lane]


class Expansion:
    """Sums of weight * (gamma x.z + coef0)^degree over some z.

    With a constant appended to each row, a term is a power of an inner product. All its factors but one are
    multiplied out into monomials, so that the whole sum is a small matrix between those and x.
    """

    def __init__(self, encoding: Encoding) -> None:
        formula, self._value_cost = encoding.formula, encoding.value_cost
        variables = range(encoding.width + 1)
        monomials = list(itertools.combinations_with_replacement(variables, formula.degree - 1))
        repeats = [math.prod(map(math.factorial, Counter(factors).values())) for factors in monomials]
        self._factors, self.size = np.array(monomials), len(monomials)
        self._orderings = math.factorial(formula.degree - 1) / np.array(repeats)
        # Each side takes a square root. One that took all of an extreme gamma would underflow.
        self._scale, self._constant = math.sqrt(formula.gamma), math.sqrt(abs(formula.coef0))
        self._sign = math.copysign(1, formula.coef0)

    def matrix(self, Z: Vector, weights: Vector) -> Vector:
        matrix, step = np.zeros((self.size, Z.shape[1] + 1)), _VALUES_AT_ONCE // self.size + 64
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            for part in slices(len(Z), step):
                some = Z[part]
                panel = np.empty((Z.shape[1] + 1, len(some)))
                panel[:-1], panel[-1] = self._scale * some.T, self._sign * self._constant
                products = panel[self._factors[:, 0]]
                for factors in self._factors.T[1:]:
                    products *= panel[factors]
                matrix += products @ (panel * weights[part]).T
            return matrix * self._orderings[:, None]

    def sums(self, matrix: Vector, X: Vector, threads: int) -> Vector:
        sums = np.empty(len(X))

        def run(part: slice) -> None:
            # The first vector is for the results.
            panel = np.full((X.shape[1] + 2) * PADDING, self._constant)
            _evaluate(matrix, self._factors, read_only(X[part]), self._scale, panel, sums[part])

        share_out(run, len(X), costs.MONOMIAL_ROW * self._value_cost * self.size * len(X), threads)
        return sums


class Polynomial(Tiled):
    """A large product takes time in rows plus columns, not rows times columns."""

    def __init__(self, encoding: Encoding, threads: int = 1) -> None:
        super().__init__(encoding, threads=threads)
        self._expansion = Expansion(encoding)

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        if self.product_cost(len(rows), len(columns)) >= super().product_cost(len(rows), len(columns)):
            return super().product(rows, columns, weights, dtype)
        X, expansion = self._right.given, self._expansion
        return expansion.sums(expansion.matrix(X.take(columns, 0), weights), X.take(rows, 0), self._threads)

    def long_sums(self, columns: int) -> float:
        # Each factor of a monomial is scaled and multiplied, on both sides.
        return columns + self._expansion.size + 8 * self._encoding.formula.degree

    def product_cost(self, rows: int, columns: int) -> float:
        expanded = self._expansion.size * (costs.MONOMIAL_ROW * rows + costs.MONOMIAL_COLUMN * columns)
        return min(rows * columns, expanded + costs.POLYNOMIAL_CALL) * self.value_cost
