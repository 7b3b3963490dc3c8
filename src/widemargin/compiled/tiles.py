"""Kernel values, a tile at a time, in float32 or float64 as the rows are stored.

A kernel is a sum of one *term* for each feature, followed by a scalar *shape*. A span of columns is packed
into a panel, a lane for each column. The rows then stream past it, straight from where they are stored, so
any subset of rows costs nothing to set up, and a row's result never depends on which rows come with it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled, inlined
from widemargin.compiled.vectors import (
    PADDING,
    SQUARE,
    at,
    decay,
    filled,
    fma,
    lane_sum,
    lanes,
    load,
    load_padded,
    magnitude,
    store,
    transpose_square,
    where,
)

PRODUCT, SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE, CHI_SQUARED = (np.intp(term) for term in range(4))
POWER, DECAY, TANH, TANIMOTO, DISTANCE = range(5)
# Ten of AVX2's sixteen registers accumulate. With twelve, LLVM spills one and the loop is a third slower.
TILE_ROWS = 5
# A dense row's terms are added up in runs of this many, so that k of them lose RUN + k / RUN roundings and not k.
RUN = 64
_LOG2_E = math.log2(math.e)


class Formula(NamedTuple):
    term: int
    shape: int
    # A distance is summed as norm(x) + norm(z) - 2 overlap(x, z). That skips zeros and saves a subtraction,
    # but cancels when the norms are large.
    expanded: bool
    gamma: float
    coef0: float
    degree: int

    def bare(self) -> "Formula":
        """The formula for the distance or inner product itself, before gamma comes in."""
        shape = {DECAY: DISTANCE, TANIMOTO: TANIMOTO}.get(self.shape, POWER)
        return self._replace(shape=shape, gamma=1.0, coef0=0.0, degree=1)


class Store(NamedTuple):
    """Rows in one float type. Sparse rows are CSR; dense ones lie end to end and have no `starts`."""

    values: Array
    starts: Array
    features: Array
    norms: Array
    width: int


class Scratch(NamedTuple):
    """One thread's buffers. The length of `norms` and `weights` is the span of a panel."""

    panel: Array
    tile: Array
    norms: Array
    weights: Array


@inlined
def entries(store: Store, row: int) -> tuple[int, int]:
    """Where the row's values start and stop."""
    if len(store.starts):
        return at(store.starts, row), at(store.starts, row + 1)
    return row * store.width, (row + 1) * store.width


@inlined
def add_term(term: int, x: Any, z: Any, total: Any) -> Any:
    if term == PRODUCT:
        return fma(x, z, total)
    difference = z - x
    if term == SQUARED_DIFFERENCE:
        return fma(difference, difference, total)
    if term == ABSOLUTE_DIFFERENCE:
        return total + magnitude(difference)
    return fma(difference, difference / where(z + x > 0.0, z + x, 1.0), total)


@inlined
def measure_strip(term: int, values: Array, rows: Any, width: int, panel: Array, start: int) -> Any:
    a = b = c = d = e = filled(load(panel, 0), 0.0)
    for feature in range(width):
        z = load(panel, start + feature * lanes(panel))
        a = add_term(term, at(values, rows[0] + feature), z, a)
        b = add_term(term, at(values, rows[1] + feature), z, b)
        c = add_term(term, at(values, rows[2] + feature), z, c)
        d = add_term(term, at(values, rows[3] + feature), z, d)
        e = add_term(term, at(values, rows[4] + feature), z, e)
    return a, b, c, d, e


@inlined
def _measure_dense(term: int, left: Store, rows: Indices, top: int, count: int, scratch: Scratch) -> None:
    values, width = left.values, left.width
    panel, tile, span = scratch.panel, scratch.tile, len(scratch.norms)
    last = len(rows) - 1
    a, b = at(rows, top) * width, at(rows, min(top + 1, last)) * width
    c, d = at(rows, min(top + 2, last)) * width, at(rows, min(top + 3, last)) * width
    e = at(rows, min(top + 4, last)) * width
    for first in range(0, width, RUN):
        starts, length = (a + first, b + first, c + first, d + first, e + first), min(RUN, width - first)
        for column in range(0, count, lanes(panel)):
            start = column * width + first * lanes(panel)
            # Each call names its term as a constant, and so becomes a loop with no branch inside.
            if term == PRODUCT:
                sums = measure_strip(PRODUCT, values, starts, length, panel, start)
            elif term == SQUARED_DIFFERENCE:
                sums = measure_strip(SQUARED_DIFFERENCE, values, starts, length, panel, start)
            elif term == ABSOLUTE_DIFFERENCE:
                sums = measure_strip(ABSOLUTE_DIFFERENCE, values, starts, length, panel, start)
            else:
                sums = measure_strip(CHI_SQUARED, values, starts, length, panel, start)
            if first:
                sums = (
                    sums[0] + load(tile, column),
                    sums[1] + load(tile, column + span),
                    sums[2] + load(tile, column + 2 * span),
                    sums[3] + load(tile, column + 3 * span),
                    sums[4] + load(tile, column + 4 * span),
                )
            store(tile, column, sums[0])
            store(tile, column + span, sums[1])
            store(tile, column + 2 * span, sums[2])
            store(tile, column + 3 * span, sums[3])
            store(tile, column + 4 * span, sums[4])


@compiled
def measure_norms(values: Array, width: int, squares: bool, norms: Array) -> None:
    """Each dense row's sum of squares or of magnitudes, taken in float64 and in runs."""
    for row in range(len(norms)):
        total = 0.0
        for first in range(row * width, (row + 1) * width, RUN):
            part = 0.0
            for place in range(first, min(first + RUN, (row + 1) * width)):
                size = np.float64(abs(at(values, place)))
                part += size * (size if squares else 1.0)
            total += part
        norms[row] = total


@inlined
def _shape(formula: Formula, value: Any, norms: Any) -> Any:
    if formula.shape == DECAY or formula.shape == DISTANCE:
        if formula.expanded:
            # Only rounding makes it negative.
            value = magnitude(fma(value, -2.0, norms))
        return decay(value, _LOG2_E * formula.gamma) if formula.shape == DECAY else value
    if formula.shape == TANIMOTO:
        return where(norms - value > 0.0, value / (norms - value), 1.0)
    value = fma(value, formula.gamma, formula.coef0)
    if formula.shape == TANH:
        tail = decay(magnitude(value), 2 * _LOG2_E)
        return where(value > 0.0, 1.0 - tail, tail - 1.0) / (1.0 + tail)
    power, degree = filled(value, 1.0), formula.degree
    while degree:
        if degree & 1:
            power = power * value
        value = value * value
        degree >>= 1
    return power


@inlined
def _shape_all(formula: Formula, measures: Vector, count: int) -> None:
    for place in range(0, count, PADDING):
        value = load_padded(measures, place)
        store(measures, place, _shape(formula, value, value))


@compiled
def shape_in_place(fields: Any, measures: Vector, count: int) -> None:
    """Turn the first `count` distances or inner products into kernel values. `fields` are a `Formula`'s."""
    formula = Formula(*fields)
    if formula.shape == DECAY:
        _shape_all(Formula(formula.term, DECAY, False, formula.gamma, 0.0, 0), measures, count)
    else:
        _shape_all(formula, measures, count)


@inlined
def _finish_as(
    formula: Formula,
    scratch: Scratch,
    count: int,
    norms: Array,
    rows: Indices,
    sums: Vector,
    out: Array,
    stride: int,
) -> None:
    for row in range(len(rows)):
        start, norm = row * len(scratch.norms), at(norms, at(rows, row))
        total = filled(load_padded(out, 0), 0.0)
        for column in range(0, count, PADDING):
            value = load_padded(scratch.tile, start + column)
            value = _shape(formula, value, load_padded(scratch.norms, column) + norm)
            store(out, row * stride + column, value)
            total = fma(value, load_padded(scratch.weights, column), total)
        sums[np.uintp(row)] += lane_sum(total)


@inlined
def finish(
    formula: Formula,
    scratch: Scratch,
    count: int,
    norms: Array,
    rows: Indices,
    sums: Vector,
    out: Array,
    stride: int,
) -> None:
    """Turn the tile into kernel values, put them in `out`, and add each row's weighted sum to `sums`."""
    # Naming the commonest shapes as constants leaves their loops with no branch inside.
    term, shape, expanded, gamma, _, _ = formula
    if shape == DECAY and expanded:
        _finish_as(Formula(term, DECAY, True, gamma, 0.0, 0), scratch, count, norms, rows, sums, out, stride)
    elif shape == DECAY:
        _finish_as(Formula(term, DECAY, False, gamma, 0.0, 0), scratch, count, norms, rows, sums, out, stride)
    else:
        _finish_as(formula, scratch, count, norms, rows, sums, out, stride)


@inlined
def pack_margins(right: Store, columns: Indices, weights: Vector, first: int, scratch: Scratch) -> int:
    count = min(len(scratch.norms), len(columns) - first)
    for lane in range(len(scratch.norms)):
        scratch.norms[lane] = at(right.norms, at(columns, first + min(lane, count - 1)))
        scratch.weights[lane] = at(weights, first + lane) if first + lane < len(weights) else 0.0
    return count


@inlined
def _pack_dense(right: Store, columns: Indices, whole: int, panel: Array) -> None:
    """The panel is a run of strips, each with a vector for each feature. The last column fills the spare lanes."""
    width, strip, last = right.width, lanes(panel), len(columns) - 1
    squared = width // SQUARE * SQUARE
    for lane in range(0, whole, SQUARE):
        target = lane // strip * strip * width + lane % strip
        a, b = at(columns, min(lane, last)) * width, at(columns, min(lane + 1, last)) * width
        c, d = at(columns, min(lane + 2, last)) * width, at(columns, min(lane + 3, last)) * width
        for feature in range(0, squared, SQUARE):
            sources = a + feature, b + feature, c + feature, d + feature
            transpose_square(right.values, sources, panel, target + feature * strip)
        for feature in range(squared, width):
            for step, source in enumerate((a, b, c, d)):
                panel[np.uintp(target + feature * strip + step)] = at(right.values, source + feature)


@inlined
def named(operands: Any, buffers: Any) -> tuple[Formula, Store, Store, Scratch]:
    """These arrive as plain tuples, which Numba takes from Python several times sooner than named ones."""
    return Formula(*operands[0]), Store(*operands[1]), Store(*operands[2]), Scratch(*buffers[0])


@compiled
def sweep_dense(
    operands: Any,
    buffers: Any,
    rows: Indices,
    columns: Indices,
    weights: Vector,
    sums: Vector,
    block: Array,
    stride: int,
) -> None:
    """Add K[rows, columns] @ weights to `sums`. Given a `stride`, also write the values to `block`."""
    formula, left, right, scratch = named(operands, buffers)
    span, term = len(scratch.norms), PRODUCT if formula.expanded else formula.term
    for first in range(0, len(columns), span):
        count = pack_margins(right, columns, weights, first, scratch)
        whole = (count + PADDING - 1) // PADDING * PADDING
        _pack_dense(right, columns[first : first + count], whole, scratch.panel)
        for top in range(0, len(rows), TILE_ROWS):
            _measure_dense(term, left, rows, top, whole, scratch)
            some, out = rows[top : top + TILE_ROWS], block[top * stride + first :] if stride else scratch.tile
            finish(formula, scratch, count, left.norms, some, sums[top:], out, stride)
