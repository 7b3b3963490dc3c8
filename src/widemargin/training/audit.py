"""The gap in long double, for when float64 finds it within the tolerance but its rounding bound cannot prove that."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Rows
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.kernels.custom import evaluate, take_samples
from widemargin.kernels.functions import BUILT_IN, Kernel
from widemargin.kernels.rounding import unit_rounding
from widemargin.model import kernel_diagonal
from widemargin.solver import selection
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
    if kernel.function not in BUILT_IN:
        return 1
    return min(X.shape[1], 16 * int(np.diff(X.indptr).max()) + 1) if scipy.sparse.issparse(X) else X.shape[1]


def _values(kernel: Kernel, X: Any, rows: Indices, columns: Indices) -> tuple[Array, Array]:
    """K[rows, columns], and what each value's rounding error scales with."""
    if kernel.function not in BUILT_IN:
        function = kernel.function
        given = (
            evaluate(function, take_samples(X, rows), take_samples(X, columns))
            if callable(function)
            else X[np.ix_(rows, columns)]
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
    sizes = np.outer(kernel.sizes(_squared_norms(left)), kernel.sizes(_squared_norms(right)))
    return kernel.matrix(left, right), sizes


def _product(
    kernel: Kernel, X: Any, rows: Indices, columns: Indices, coef: Array, width: int
) -> tuple[Array, Array]:
    """K[rows, columns] @ coef, and the sum of its terms' sizes."""
    sums, loads = np.zeros((2, len(rows)), np.longdouble)
    step = max(1, min(math.isqrt(_VALUES_AT_ONCE), _VALUES_AT_ONCE // width))
    for top in range(0, len(rows), step):
        for first in range(0, len(columns), step):
            raise_if_abandoned()
            down, across = slice(top, top + step), slice(first, first + step)
            values, sizes = _values(kernel, X, rows[down], columns[across])
            sums[down] += values @ coef[across]
            loads[down] += sizes @ np.abs(coef[across])
    return sums, loads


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
    status = selection.statuses(solution.coef, problem.lower, problem.upper, problem.groups)
    gradient, drift = problem.linear + solution.products.sums, solution.products.drift
    doubtful = np.empty(len(status), np.intp)
    count = selection.find_doubtful(gradient, drift, status, len(solution.offsets), 0.0, doubtful)
    doubtful, width = doubtful[:count], _width(kernel, X)
    row_cost = (width + _VALUE_COST) * len(support)
    if count * row_cost > _ALWAYS_AFFORDABLE and count > _AFFORDABLE_SHARE * len(rows):
        return math.inf, math.inf

    own, linear = rows[doubtful % len(rows)], problem.linear[doubtful]
    sums, loads = _product(kernel, X, own, support, coef, width)
    roundings = (width + 8) * max(kernel.degree if kernel.function == "poly" else 0, 4)
    # The linear term was formed in float64, and so was any diagonal in it.
    errors = _UNIT * (roundings + len(support)) * loads + 4 * unit_rounding(True) * np.abs(linear)
    if problem.diagonal_weight and kernel.function in BUILT_IN:
        for top in range(0, len(own), step := _VALUES_AT_ONCE // width + 1):
            some, part = own[top : top + step], slice(top, top + step)
            norms = _squared_norms(_extended(X, some))
            correction = kernel.diagonal(norms) - kernel_diagonal(kernel, take_samples(X, some))
            sums[part] -= problem.diagonal_weight * correction
            errors[part] += problem.diagonal_weight * _UNIT * roundings * kernel.sizes(norms) ** 2
    gradient, status, gap, bound = sums + linear, status[doubtful], 0.0, 0.0
    for group in range(len(solution.offsets)):
        rises, falls = (
            (status // selection.GROUP == group) & (status & way > 0)
            for way in (selection.CAN_RISE, selection.CAN_FALL)
        )
        if rises.any() and falls.any():
            gap = max(gap, float(gradient[falls].max() - gradient[rises].min()))
            bound = max(bound, float((gradient + errors)[falls].max() - (gradient - errors)[rises].min()))
    return gap, bound
