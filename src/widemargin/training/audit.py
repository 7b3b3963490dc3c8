"""The gap in long double, for when float64 finds it within the tolerance but its rounding bound cannot prove that."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Rows
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.kernels.functions import Kernel
from widemargin.kernels.rounding import unit_rounding
from widemargin.kernels.samples import evaluate, kernel_diagonal, take_samples
from widemargin.solver.gap import GROUP, find_doubtful, gap_error, measure_gap, statuses
from widemargin.solver.problem import DualProblem, Solution

# Where long double is only float64, the bound is no better than before, and the fit warns.
_UNIT = float(np.finfo(np.longdouble).eps) / 2
_VALUES_AT_ONCE = 1 << 18
# A value costs as much as this many features. An audit may take about a second, or as long as a few float64 passes
# over all rows, each of which is some hundred times quicker than one in long double.
_VALUE_COST, _ALWAYS_AFFORDABLE, _AFFORDABLE_SHARE = 20, 3e8, 1 / 16


def _extended(X: Any, rows: Indices) -> Rows:
    return take_samples(X, rows).astype(np.longdouble)


def _squared_norms(X: Rows) -> Array:
    return np.asarray((X.multiply(X) if scipy.sparse.issparse(X) else X * X).sum(axis=1)).ravel()


def _width(kernel: Kernel, X: Any) -> int:
    """About how many features a value is summed over. Sparse rows are made dense a few at a time."""
    if not kernel.is_built_in:
        return 1
    return min(X.shape[1], 16 * int(np.diff(X.indptr).max()) + 1) if scipy.sparse.issparse(X) else X.shape[1]


def _values(kernel: Kernel, X: Any, rows: Indices, columns: Indices) -> tuple[Array, Array]:
    """K[rows, columns], and what each value's rounding error scales with."""
    if not kernel.is_built_in:
        given = (
            X[np.ix_(rows, columns)]
            if kernel.is_precomputed
            else evaluate(kernel.function, take_samples(X, rows), take_samples(X, columns))
        )
        return given.astype(np.longdouble), np.abs(given)
    left, right = _extended(X, rows), _extended(X, columns)
    if scipy.sparse.issparse(left):
        used = np.union1d(left.indices, right.indices)
        left, right = (
            type(part)(
                (part.data, used.searchsorted(part.indices), part.indptr), (part.shape[0], len(used))
            ).toarray()
            for part in (left, right)
        )
    scales = np.outer(kernel.kernel_norms(_squared_norms(left)), kernel.kernel_norms(_squared_norms(right)))
    return kernel.matrix(left, right), scales


def _product(
    kernel: Kernel, X: Any, rows: Indices, columns: Indices, coef: Array, width: int
) -> tuple[Array, Array]:
    """K[rows, columns] @ coef, and the sum of its terms' magnitudes."""
    sums, weighted_l1 = np.zeros((2, len(rows)), np.longdouble)
    step = max(1, min(math.isqrt(_VALUES_AT_ONCE), _VALUES_AT_ONCE // width))
    for top in range(0, len(rows), step):
        for first in range(0, len(columns), step):
            raise_if_abandoned()
            down, across = slice(top, top + step), slice(first, first + step)
            values, scales = _values(kernel, X, rows[down], columns[across])
            sums[down] += values @ coef[across]
            weighted_l1[down] += scales @ np.abs(coef[across])
    return sums, weighted_l1


def audited_gap(
    kernel: Kernel,
    X: Any,
    rows: Indices,
    problem: DualProblem,
    solution: Solution,
    support: Indices,
    coef: Array,
) -> tuple[float, float]:
    """The gap of `coef`, which the model will have for the rows `support`, and the most that it can truly be.

    The problem's variables belong to `rows`. Both results are infinite if finding them would take too long.
    """
    assert solution.products is not None
    status, (_, sums, errors) = statuses(problem, solution.coef), solution.products
    doubtful, n_groups = np.empty(len(status), np.intp), len(solution.offsets)
    count = find_doubtful(problem.linear + sums, errors, status, n_groups, 0.0, doubtful)
    doubtful, width = doubtful[:count], _width(kernel, X)
    row_cost = (width + _VALUE_COST) * len(support)
    if count * row_cost > _ALWAYS_AFFORDABLE and count > _AFFORDABLE_SHARE * len(rows):
        return math.inf, math.inf

    own, linear = rows[doubtful % len(rows)], problem.linear[doubtful]
    sums, weighted_l1 = _product(kernel, X, own, support, coef, width)
    roundings = (width + 8) * max(kernel.degree if kernel.function == "poly" else 0, 4)
    # The linear term was formed in float64, and so was any diagonal in it.
    errors = _UNIT * (roundings + len(support)) * weighted_l1 + 4 * unit_rounding(np.float64) * np.abs(linear)
    if problem.diagonal_weight and kernel.is_built_in:
        for top in range(0, len(own), step := _VALUES_AT_ONCE // width + 1):
            some, part = own[top : top + step], slice(top, top + step)
            norms = _squared_norms(_extended(X, some))
            correction = kernel.diagonal(norms) - kernel_diagonal(kernel, take_samples(X, some))
            sums[part] -= problem.diagonal_weight * correction
            errors[part] += problem.diagonal_weight * _UNIT * roundings * kernel.kernel_norms(norms) ** 2
    # Less their group's offset, the gradients are small enough for float64 to keep all that long double found.
    gradient = (sums + linear - solution.offsets[status[doubtful] // GROUP]).astype(np.float64)
    errors = errors.astype(np.float64) + 2 * unit_rounding(np.float64) * np.abs(gradient)
    gap, extremes, _ = measure_gap(gradient, status[doubtful], n_groups)
    return gap, gap + gap_error(np.arange(count), gradient, errors, status[doubtful], extremes)
