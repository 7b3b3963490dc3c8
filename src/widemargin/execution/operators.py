"""The operators that a plan calls for."""

from typing import Any

import numpy as np

from widemargin.arrays import Indices
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.rounding import OVERFLOW
from widemargin.kernels.samples import count_samples, evaluate
from widemargin.operators.base import Operator, Submatrix
from widemargin.operators.cached import Cached
from widemargin.operators.cuda import CudaOperator
from widemargin.operators.given import Custom, Precomputed
from widemargin.operators.linear import Linear, gram_operator
from widemargin.operators.polynomial import Polynomial
from widemargin.operators.resident import Bounds, Resident
from widemargin.operators.tiled import Tiled
from widemargin.planning.fit import DataShape, Method, Plan, ProblemPlan


def shape_of(X: Any, encoding: Encoding | None) -> DataShape:
    if encoding is None:
        return DataShape(count_samples(X))
    loop = encoding.sparse, encoding.panels.has_lists, encoding.value_cost
    return DataShape(X.shape[0], X.shape[1], isinstance(X, np.ndarray), *loop)


def make_operator(plan: Plan, X: Any, kernel: Kernel, encoding: Any, distances: Any = None) -> Operator:
    """For all the rows. X is as `Encoding` takes it, a square matrix, or a kernel function's samples.

    With `distances`, the encoding is the one that they were measured under, for the largest gamma.
    """
    threads = plan.budget.threads
    operator: Operator
    match plan.method:
        case Method.CUDA:
            operator = CudaOperator(kernel, X)
        case Method.PRECOMPUTED:
            operator = Precomputed(X, threads)
        case Method.CALLED_ONCE:
            operator = Precomputed(evaluate(kernel.function, X, X))
        case Method.CALLABLE:
            operator = Custom(kernel, X)
        case Method.GRAM:
            operator = gram_operator(X, threads)
        case Method.DISTANCES:
            operator = Resident.of_distances(distances, encoding, kernel, threads)
        case Method.RESIDENT:
            tiled, rows = Tiled(encoding, threads=threads), np.arange(plan.shape.rows)
            operator = Resident(tiled.square(rows, np.float64), Bounds.of(tiled), threads)
            if plan.keeps_float32:
                operator.keep_float32()
        case method:
            tiled_type = {Method.LINEAR: Linear, Method.POLYNOMIAL: Polynomial}.get(method, Tiled)
            operator = tiled_type(encoding, threads=threads)
    if not operator.kernel_norms.max() < 1e150:
        raise ValueError(f"{OVERFLOW} Scale the data, or lower gamma or degree.")
    return operator


def problem_operator(plan: Plan, own: ProblemPlan, whole: Operator, rows: Indices) -> Operator:
    """With a row for each variable."""
    operator: Operator = Submatrix(whole, rows)
    if own.gathers:
        # Its products read by column, and a caller's matrix may be symmetric only to rounding.
        operator = Resident(np.ascontiguousarray(whole.block(rows, rows, np.float64).T), Bounds.of(operator))
    elif own.caches:
        operator = Cached(operator, plan.cache_bytes, plan.budget.threads)
    if (copies := plan.job.variables_per_row) == 1:
        return operator
    return Submatrix(operator, np.arange(copies * len(rows)) % len(rows), repeats=True)
