"""The gap in long double, for when float64 finds it within the tolerance but its rounding bound cannot prove that."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Rows
from widemargin.compiled.threads import slices
from widemargin.kernels.functions import Kernel
from widemargin.kernels.rounding import unit_rounding
from widemargin.kernels.samples import evaluate, kernel_diagonal, take_samples
from widemargin.solver.gap import GROUP, find_doubtful, gap_error, measure_gap, statuses
from widemargin.solver.problem import DualProblem, Solution

# Where long double is only float64, the bound is no better than before, and the fit warns.
_UNIT, _FLOAT64_UNIT = float(np.finfo(np.longdouble).eps) / 2, unit_rounding(np.float64)
_VALUES_AT_ONCE = 1 << 18
# A value costs as much as this many features. An audit may take about a second, or as long as a few float64 passes
# over all rows, each of which is some hundred times quicker than one in long double.
_VALUE_COST, _ALWAYS_AFFORDABLE, _AFFORDABLE_SHARE = 20, 3e8, 1 / 16


def _squared_norms(X: Rows) -> Array:
    return np.asarray((X.multiply(X) if scipy.sparse.issparse(X) else X * X).sum(axis=1)).ravel()


class Audit:
    """For a model with the coefficients `coef` on the rows `support` of X."""

    def __init__(self, kernel: Kernel, X: Any, support: Indices, coef: Array) -> None:
        self._kernel, self._X, self._support, self._coef = kernel, X, support, coef
        # About how many features a value is summed over. Sparse rows are made dense a few at a time.
        self._width = X.shape[1] if kernel.is_built_in else 1
        if kernel.is_built_in and scipy.sparse.issparse(X):
            self._width = min(X.shape[1], 16 * int(np.diff(X.indptr).max()) + 1)

    def gap(self, problem: DualProblem, rows: Indices, solution: Solution) -> tuple[float, float]:
        """The model's gap, and the most that it can truly be. Both are infinite if finding them would take too long.

        The problem's variables belong to `rows`.
        """
        assert solution.products is not None
        kernel, width, n_support = self._kernel, self._width, len(self._support)
        status, (_, sums, errors) = statuses(problem, solution.coef), solution.products
        doubtful, n_groups = np.empty(len(status), np.intp), len(solution.offsets)
        count = find_doubtful(problem.linear + sums, errors, status, n_groups, 0.0, doubtful)
        doubtful, row_cost = doubtful[:count], (width + _VALUE_COST) * n_support
        if count * row_cost > _ALWAYS_AFFORDABLE and count > _AFFORDABLE_SHARE * len(rows):
            return math.inf, math.inf

        own, linear, status = rows[doubtful % len(rows)], problem.linear[doubtful], status[doubtful]
        sums, weighted_l1 = self._product(own)
        roundings = (width + 8) * max(kernel.degree if kernel.function == "poly" else 0, 4)
        # The linear term was formed in float64, and so was any diagonal in it.
        errors = _UNIT * (roundings + n_support) * weighted_l1 + 4 * _FLOAT64_UNIT * np.abs(linear)
        if problem.diagonal_weight and kernel.is_built_in:
            for part in slices(count, _VALUES_AT_ONCE // width + 1):
                norms = _squared_norms((some := self._X[own[part]]).astype(np.longdouble))
                correction = kernel.diagonal(norms) - kernel_diagonal(kernel, some)
                sums[part] -= problem.diagonal_weight * correction
                errors[part] += problem.diagonal_weight * _UNIT * roundings * kernel.kernel_norms(norms) ** 2
        # Less their group's offset, the gradients are small enough for float64 to keep all that long double found.
        gradient = (sums + linear - solution.offsets[status // GROUP]).astype(np.float64)
        errors = errors.astype(np.float64) + 2 * _FLOAT64_UNIT * np.abs(gradient)
        gap, extremes, _ = measure_gap(gradient, status, n_groups)
        return gap, gap + gap_error(np.arange(count), gradient, errors, status, extremes)

    def _product(self, rows: Indices) -> tuple[Array, Array]:
        """K[rows, support] @ coef, and the sum of its terms' magnitudes."""
        sums, weighted_l1 = np.zeros((2, len(rows)), np.longdouble)
        step = max(1, min(math.isqrt(_VALUES_AT_ONCE), _VALUES_AT_ONCE // self._width))
        for down in slices(len(rows), step):
            for across in slices(len(self._support), step):
                values, scales = self._values(rows[down], self._support[across])
                sums[down] += values @ self._coef[across]
                weighted_l1[down] += scales @ np.abs(self._coef[across])
        return sums, weighted_l1

    def _values(self, rows: Indices, columns: Indices) -> tuple[Array, Array]:
        """K[rows, columns], and what each value's rounding error scales with."""
        kernel, X = self._kernel, self._X
        if kernel.is_precomputed:
            return (given := X[np.ix_(rows, columns)].astype(np.longdouble)), np.abs(given)
        if kernel.is_callable:
            given = evaluate(kernel.function, take_samples(X, rows), take_samples(X, columns))
            return given.astype(np.longdouble), np.abs(given)
        if scipy.sparse.issparse(both := X[np.concatenate([rows, columns])].astype(np.longdouble)):
            used, places = np.unique(both.indices, return_inverse=True)
            both = type(both)((both.data, places, both.indptr), (both.shape[0], len(used))).toarray()
        norms, split = kernel.kernel_norms(_squared_norms(both)), len(rows)
        return kernel.matrix(both[:split], both[split:]), np.outer(norms[:split], norms[split:])
