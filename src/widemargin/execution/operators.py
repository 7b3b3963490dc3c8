"""The operators that a plan calls for."""

from typing import Any

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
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


def make_operator(
    plan: Plan, X: Any, kernel: Kernel, encoding: Any, distances: Vector | None = None
) -> Operator:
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
            assert distances is not None
            operator = Resident.of_distances(distances, encoding, kernel, threads)
        case Method.RESIDENT:
            tiled = Tiled(encoding, threads=threads)
            operator = Resident(
                tiled.square(np.arange(plan.shape.rows), np.float64), Bounds.of(tiled), threads
            )
        case method:
            operator = {Method.LINEAR: Linear, Method.POLYNOMIAL: Polynomial}.get(method, Tiled)(
                encoding, threads=threads
            )
    if not operator.kernel_norms.max() < 1e150:
        raise ValueError("The kernel values overflow float64. Scale the data, or lower gamma or degree.")
    return operator


def operator_for_problem(
    plan: Plan, own: ProblemPlan, whole: Operator, rows: Indices, variables: int
) -> Operator:
    """With a row for each variable."""
    operator: Operator = Submatrix(whole, rows)
    if own.gathers:
        # Its products read by column, and a caller's matrix may be symmetric only to rounding.
        operator = Resident(np.ascontiguousarray(whole.block(rows, rows, np.float64).T), Bounds.of(operator))
    elif own.caches:
        operator = Cached(operator, plan.cache_bytes, plan.budget.threads)
    if variables == len(rows):
        return operator
    return Submatrix(operator, np.tile(np.arange(len(rows)), variables // len(rows)), repeats=True)
