"""A linear model's decision values."""

import numpy as np
import scipy.sparse

from widemargin.arrays import Rows, Vector
from widemargin.compiled.threads import serial_blas, share_out, slices
from widemargin.linear.design import Design

# Rows are converted to float64 this many values at a time.
_VALUES_AT_ONCE = 1 << 17


def decision_values(X: Rows, coef: Vector, intercept: Vector, threads: int) -> Vector:
    """X @ coef + intercept, in float64. X is numeric and dense, or canonical CSR."""
    is_sparse, (count, width), out = scipy.sparse.issparse(X), X.shape, np.empty((X.shape[0], coef.shape[1]))
    if len(intercept) == 1 and X.dtype in (np.float32, np.float64) and (is_sparse or X.flags.c_contiguous):
        return Design(X, 1.0, threads).times(np.append(coef, intercept), out[:, 0])[:, None]
    entries, coef = X.nnz / count + 1 if is_sparse else width, np.ascontiguousarray(coef)
    step = max(int(_VALUES_AT_ONCE / entries), 64)

    def run(part: slice) -> None:
        first, stop, _ = part.indices(count)
        for some in slices(stop - first, step):
            rows = slice(first + some.start, min(first + some.stop, stop))
            with np.errstate(all="ignore"):
                np.add(
                    (X if count <= step and stop - first == count else X[rows]) @ coef,
                    intercept,
                    out=out[rows],
                )

    with serial_blas():
        share_out(run, count, count * entries * (0.3 + len(intercept) / 20), threads, step)
    return out
