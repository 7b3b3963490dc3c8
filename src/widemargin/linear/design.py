"""The design matrix: the caller's rows where they lie, and a constant feature. All sums are in float64."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from widemargin import costs
from widemargin.arrays import Array, Indices, Rows, Vector, read_only
from widemargin.compiled.jit import inlined, inlined_summing, summing
from widemargin.compiled.threads import parallel_map, share_out, slices
from widemargin.compiled.vectors import at
from widemargin.lazy import cached_property

# The values; a sparse matrix's row starts and features; the rows in use, if not all; the width; the constant.
Layout = tuple[Array, Array, Array, Indices, int, float]
_NONE = read_only(np.zeros(0, np.int32))
# A sum over the rows has at most this many parts for threads, unless one would keep Ctrl-C waiting for this long.
_MOST_PARTS, _LONGEST_PART = 16, 50e6
# A thread's partial sums may take this much memory before they are added up.
_TOTALS_BYTES = 1 << 19


@inlined
def span(X: Layout, row: int) -> tuple[Any, Any]:
    """Where a row's values lie."""
    _, starts, _, rows, width, _ = X
    row = at(rows, row) if len(rows) else row
    return (
        (np.intp(at(starts, row)), np.intp(at(starts, row + 1)))
        if len(starts)
        else (row * width, (row + 1) * width)
    )


@partial(inlined, fastmath=False)
def _sparse_dot(values: Array, features: Array, first: int, stop: int, w: Vector) -> float:
    # Two sums in turn, so that an addition need not wait for the last. A vector gather is slower than this.
    even = odd = 0.0
    for entry in range(first, stop):
        even, odd = odd, even + at(values, entry) * at(w, at(features, entry))
    return even + odd


@inlined_summing
def row_dot(X: Layout, row: int, w: Vector) -> float:
    (values, starts, features, _, width, constant), (first, stop) = X, span(X, row)
    if len(starts):
        return _sparse_dot(values, features, first, stop, w) + constant * at(w, width)
    total = 0.0
    for feature in range(width):
        total += at(values, first + feature) * at(w, feature)
    return total + constant * at(w, width)


@inlined_summing
def add_row(X: Layout, row: int, factor: float, w: Vector) -> None:
    (values, starts, features, _, width, constant), (first, stop) = X, span(X, row)
    if len(starts):
        for entry in range(first, stop):
            w[np.uintp(at(features, entry))] += factor * at(values, entry)
    else:
        for feature in range(width):
            w[np.uintp(feature)] += factor * at(values, first + feature)
    w[np.uintp(width)] += factor * constant


@summing
def _times(X: Layout, first: int, w: Vector, out: Vector) -> None:
    for place in range(len(out)):
        out[np.uintp(place)] = row_dot(X, first + place, w)


@summing
def _add_rows(X: Layout, first: int, factors: Vector, out: Vector) -> None:
    for place in range(len(factors)):
        if at(factors, place) != 0:
            add_row(X, first + place, at(factors, place), out)


@summing
def _measure(X: Layout, first_row: int, out: Vector) -> None:
    for place in range(len(out)):
        (first, stop), total = span(X, first_row + place), X[5] ** 2
        for entry in range(first, stop):
            total += np.float64(at(X[0], entry)) ** 2
        out[place] = total


class Design:
    """X is C-ordered or canonical CSR, in float32 or float64. Without an intercept, the `constant` is 0.

    Given `rows`, it is the matrix of only those. A result's bits do not depend on the number of threads.
    """

    def __init__(self, X: Rows, constant: float, threads: int = 1, rows: Indices | None = None) -> None:
        self.is_sparse, self.threads = scipy.sparse.issparse(X), threads
        self.count, self.width = X.shape[0] if rows is None else len(rows), X.shape[1] + 1
        arrays: Any = (X.data, X.indptr, X.indices) if self.is_sparse else (X.ravel(), _NONE, _NONE)
        arrays = (*arrays, np.zeros(0, np.intp) if rows is None else rows)
        self.layout: Any = (
            *(read_only(np.ascontiguousarray(a)) for a in arrays),
            X.shape[1],
            float(constant),
        )
        self.nbytes = sum(array.nbytes for array in arrays)
        # In an average row, and the nanoseconds that one row takes in a product.
        self.entries = X.nnz / X.shape[0] if self.is_sparse else X.shape[1]
        self.row_cost = costs.DESIGN_ROW + self.entries * (
            costs.SPARSE_ENTRY if self.is_sparse else costs.DENSE_ENTRY
        )

    @cached_property
    def squared_norms(self) -> Vector:
        norms, work = np.empty(self.count), self.count * self.row_cost
        share_out(
            lambda part: _measure(self.layout, part.start or 0, norms[part]), self.count, work, self.threads
        )
        return norms

    @cached_property
    def largest_squared_norm(self) -> float:
        return float(self.squared_norms.max())

    def parts(self, work: float, overhead: float) -> list[slice]:
        """Runs of rows, for a sum that takes `work` nanoseconds, and the `overhead` more for each part."""
        if work < 2 * costs.THREAD_PART:
            return [slice(0, None)]
        count = min(int(work / max(costs.THREAD_PART, 8 * overhead)) // 2 * 2, _MOST_PARTS)
        step = math.ceil(self.count / max(count, 1, int(work / max(_LONGEST_PART, 8 * overhead))))
        return [slice(start, start + step) for start in range(0, self.count, step)]

    def add_up(self, add: Callable[[slice, Vector], None], parts: list[slice], total: Vector) -> Vector:
        """Have `add(part, out)` add each part's share to the total."""

        def run(part: slice) -> Vector:
            add(part, out := total if part is parts[0] else np.zeros(total.shape))
            return out

        for some in slices(len(parts), self.threads * max(1, _TOTALS_BYTES // total.nbytes)):
            for out in parallel_map(run, parts[some], self.threads):
                if out is not total:
                    total += out
        return total

    def times(self, w: Vector, out: Vector) -> Vector:
        """X @ w."""
        work = self.count * self.row_cost
        share_out(
            lambda part: _times(self.layout, part.start or 0, w, out[part]), self.count, work, self.threads
        )
        return out

    def add_rows(self, factors: Vector, total: Vector, n_used: float | None = None) -> Vector:
        """Add factors @ X to the total. `n_used` is about how many factors are not 0."""
        parts = self.parts(
            (self.count if n_used is None else n_used) * self.row_cost + self.count, self.width
        )
        return self.add_up(
            lambda part, out: _add_rows(self.layout, part.start, factors[part], out), parts, total
        )
