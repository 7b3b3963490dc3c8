"""Weighted Gram matrices of a design's columns, and the Gram matrix of its rows."""

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled, summing
from widemargin.compiled.threads import parallel_map, slices
from widemargin.compiled.vectors import at
from widemargin.linear.design import Design, Layout, add_row, row_dot, span

# Row numbers and weights are gathered for this many rows at a time, to save memory.
_ROWS_AT_ONCE = 1 << 14


@summing
def _gather(X: Layout, rows: Indices, factors: Vector, first_feature: int, out: Vector) -> None:
    """Dense rows, from some feature on, each times its factor."""
    values, _, _, _, width, constant = X
    length = min(out.shape[1], width - first_feature)
    for place in range(len(rows)):
        first, target, factor = span(X, rows[place])[0] + first_feature, out[place], factors[place]
        for feature in range(length):
            target[np.uintp(feature)] = factor * at(values, first + feature)
        if length < len(target):
            target[length] = factor * constant


@summing
def _scatter(X: Layout, rows: Indices, factors: Vector, out: Vector) -> None:
    for place in range(len(rows)):
        add_row(X, rows[place], factors[place], out[place])


@compiled
def _add_sparse_squares(X: Layout, rows: Indices, weights: Vector, out: Vector) -> None:
    values, _, features, _, width, constant = X
    for place in range(len(rows)):
        (first, stop), weight = span(X, rows[place]), weights[place]
        for entry in range(first, stop):
            start, factor = np.intp(at(features, entry)) * (width + 1), weight * at(values, entry)
            for other in range(first, entry + 1):
                out[np.uintp(start + at(features, other))] += factor * at(values, other)
        add_row(X, rows[place], weight * constant, out[width * (width + 1) :])


@summing
def _fill_sparse_products(X: Layout, first: int, row: Vector, out: Vector) -> None:
    for place in range(len(out)):
        add_row(X, first + place, 1.0, row)
        for other in range(first + place + 1):
            out[place, other] = row_dot(X, other, row)
        add_row(X, first + place, -1.0, row)


def _square_costs(design: Design) -> tuple[float, float]:
    by_entries = costs.SPARSE_SQUARE * (design.entries + 3) ** 2 if design.is_sparse else np.inf
    return design.row_cost + costs.DENSE_SQUARE * (design.width + 16) ** 2, by_entries


def square_cost(design: Design) -> float:
    """Nanoseconds to add a row to the columns' Gram matrix: through BLAS, or entry by entry."""
    return min(_square_costs(design))


def add_squares(design: Design, weights: Vector, signs: Array, gram: Vector) -> None:
    """Add X.T @ diag(signs * weights) @ X to the lower triangle. Each sign is -1, 0 or 1."""
    (by_blas, by_entries), X, width = _square_costs(design), design.layout, design.width

    def add(part: slice, out: Vector) -> None:
        for run in slices(len(own := signs[part]), _ROWS_AT_ONCE):
            add_some(own[run].nonzero()[0] + (part.start + run.start), out)

    def add_some(rows: Indices, out: Vector) -> None:
        if by_entries < by_blas:
            return _add_sparse_squares(X, rows, weights[rows] * signs[rows], out.ravel())
        enters, step = signs[rows] > 0, max(1024, min(3 * width, 2048))
        buffer = np.empty((min(step, len(rows)), width))
        for some, combine in (rows[enters], np.add), (rows[~enters], np.subtract):
            for run in slices(len(some), step):
                block, roots = buffer[: len(some[run])], np.sqrt(weights[some[run]])
                if design.is_sparse:
                    block[:] = 0
                    _scatter(X, some[run], roots, block)
                else:
                    _gather(X, some[run], roots, 0, block)
                combine(out, block.T @ block, out=out)

    design.add_up(add, design.parts(np.count_nonzero(signs) * square_cost(design), width**2), gram)


def row_products(design: Design) -> Vector:
    """The lower triangle of X @ X.T."""
    X, count, gram = design.layout, design.count, np.zeros((design.count, design.count))
    if design.is_sparse:

        def fill(part: slice) -> None:
            _fill_sparse_products(X, part.start, np.zeros(design.width), gram[part])

        parallel_map(fill, list(slices(count, 64)), design.threads)
        return gram
    for features in slices(design.width, 1024):
        block = np.empty((count, min(features.stop, design.width) - features.start))
        _gather(X, np.arange(count), np.ones(count), features.start, block)
        gram += block @ block.T
    return gram
