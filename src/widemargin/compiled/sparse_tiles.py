"""The tile loop for sparse rows. It sums each pair's *overlap*, to which only their shared features add.

A common feature has a row of the panel, and costs a few vector operations for each row that has it. A rare one
has a list of the columns that have it, and costs only where a row and a column meet. Which features are common
is fixed beforehand, so a value does not depend on the rows or the columns that come with it.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled, inlined
from widemargin.compiled.tiles import (
    PRODUCT,
    SQUARED_DIFFERENCE,
    TILE_ROWS,
    Formula,
    Scratch,
    Store,
    add_term,
    finish,
    named,
    pack_margins,
)
from widemargin.compiled.vectors import (
    PADDING,
    WIDE,
    at,
    filled,
    fma,
    lane_max,
    lanes,
    load,
    load_padded,
    load_wide,
    magnitude,
    store,
)

# A row with a large norm measures a pair directly if their norms are more than this many times their distance.
CANCELLATION = 16.0


class Index(NamedTuple):
    """What a thread needs beside its `Scratch`. Between panels, no feature has a list."""

    # Two numbers a feature. A rare one's list stops at the first, and has the second's length.
    # A common one has its panel row as the complement of the first.
    places: Array
    # The lists: each entry's column in the panel, and its value.
    columns: Array
    values: Array
    # The same two for one row: all its rare entries' lists end to end, each value as an overlap.
    met_columns: Array
    overlaps: Array
    # One row's common entries: where each one's panel row starts, and its value.
    starts: Array
    factors: Array
    # One row's values on the first panel rows. Those features are too large to expand: differences are taken directly.
    direct: Array
    # A row whose norm is past this is guarded against cancellation.
    largest_norm: float
    # Any feature from this number on is one that no column has, and may stand anywhere in its row.
    known: int

    @staticmethod
    def empty(
        width: int,
        common: Indices,
        direct: int,
        most_entries: int,
        dtype: np.dtype,
        largest_norm: float,
        known: int,
    ) -> "Index":
        places = np.zeros(2 * width, np.int32)
        places[2 * common] = ~np.arange(len(common))
        # A list is read and written a whole vector at a time.
        room = most_entries + PADDING + 1
        return Index(
            places,
            columns=np.zeros(room, np.uint16),
            values=np.zeros(room, dtype),
            met_columns=np.empty(room, np.uint16),
            overlaps=np.empty(room, dtype),
            starts=np.empty(len(common) + 1, np.intp),
            factors=np.empty(len(common) + 1, dtype),
            direct=np.zeros(direct, dtype),
            largest_norm=largest_norm,
            known=known,
        )


@inlined
def _fitting(right: Store, columns: Indices, room: int) -> int:
    """How many of the columns have room in the lists: all, unless long ones repeat, and then whole vectors."""
    for lane in range(len(columns)):
        room -= at(right.starts, at(columns, lane) + 1) - at(right.starts, at(columns, lane))
        if room < 0:
            return lane // PADDING * PADDING
    return len(columns)


@inlined
def _pack(right: Store, columns: Indices, scratch: Scratch, index: Index) -> None:
    """The panel is a run of strips, each of which has one wide vector for each common feature."""
    panel, places = scratch.panel, index.places
    strip, depth = WIDE * lanes(panel), len(index.starts) - 1
    for place in range(0, (len(columns) + strip - 1) // strip * strip * depth, strip):
        store(panel, place, filled(load_wide(scratch.tile, 0), 0.0))
    for column in columns:
        for entry in range(at(right.starts, column), at(right.starts, column + 1)):
            feature = 2 * at(right.features, entry)
            places[np.uintp(feature + 1)] += at(places, feature) == 0
    # Place 0 means that a feature has no list yet.
    used = 1
    for lane in range(len(columns)):
        column, first = at(columns, lane), lane // strip * strip * depth + lane % strip
        for entry in range(at(right.starts, column), at(right.starts, column + 1)):
            feature, value = np.uintp(2 * at(right.features, entry)), at(right.values, entry)
            place = at(places, feature)
            if place < 0:
                panel[np.uintp(first + ~place * strip)] = value
                continue
            fresh = place == 0
            place, used = place + fresh * used, used + fresh * at(places, feature + np.uintp(1))
            index.columns[np.uintp(place)], index.values[np.uintp(place)] = lane, value
            places[feature] = place + 1


@inlined
def _unpack(right: Store, columns: Indices, places: Array) -> None:
    for column in columns:
        for entry in range(at(right.starts, column), at(right.starts, column + 1)):
            feature = 2 * at(right.features, entry)
            places[np.uintp(feature)], places[np.uintp(feature + 1)] = min(at(places, feature), 0), 0


@inlined
def _add_overlap(term: int, x: Any, z: Any, total: Any) -> Any:
    if term <= SQUARED_DIFFERENCE:
        return fma(x, z, total)
    return fma(magnitude(z) + abs(x) - add_term(term, x, z, filled(z, 0.0)), 0.5, total)


@inlined
def _measure(
    term: int, direct: int, left: Store, row: int, count: int, panel: Array, tile: Array, index: Index
) -> None:
    """The row's overlap with each column, less half their distance over the direct features."""
    first, stop, strip = at(left.starts, row), at(left.starts, row + 1), WIDE * lanes(panel)
    common = 0
    for entry in range(first, stop):
        slot, x = ~at(index.places, 2 * at(left.features, entry)), at(left.values, entry)
        index.starts[np.uintp(common)], index.factors[np.uintp(common)] = slot * strip, x
        common += slot >= direct
        if 0 <= slot < direct:
            index.direct[slot] = x
    # Given a count instead of this end mark, LLVM unrolls the short loop, and mispredicts more branches.
    index.starts[np.uintp(common)] = -1
    for column in range(0, count, strip):
        start = column * (len(index.starts) - 1)
        total = zero = filled(load_wide(tile, 0), 0.0)
        entry = 0
        while at(index.starts, entry) >= 0:
            z = load_wide(panel, start + at(index.starts, entry))
            total = _add_overlap(term, at(index.factors, entry), z, total)
            entry += 1
        for slot in range(direct):
            z = load_wide(panel, start + slot * strip)
            total = fma(add_term(term, at(index.direct, slot), z, zero), -0.5, total)
        store(tile, column, total)
    for slot in range(direct):
        index.direct[slot] = 0
    # Copying a vector too much, to be overwritten, is cheaper than a loop whose length is a surprise.
    met = 0
    for entry in range(first, stop if common < stop - first else first):
        feature, x = 2 * at(left.features, entry), at(left.values, entry)
        end, length = max(at(index.places, feature), 0), at(index.places, feature + 1)
        met += length
        while True:
            z = load_padded(index.values, end - length)
            store(index.overlaps, met - length, _add_overlap(term, x, z, filled(z, 0.0)))
            store(index.met_columns, met - length, load_padded(index.columns, end - length))
            length -= PADDING
            if length <= 0:
                break
    for place in range(met):
        tile[np.uintp(at(index.met_columns, place))] += at(index.overlaps, place)


@inlined
def _distance(term: int, left: Store, row: int, right: Store, column: int, known: int, zero: Any) -> float:
    """Of one pair, from their differences. Every lane of the vector does the same."""
    entry, stop = at(left.starts, row), at(left.starts, row + 1)
    other, end = at(right.starts, column), at(right.starts, column + 1)
    total = zero
    while entry < stop or other < end:
        mine = at(left.features, entry) if entry < stop else known
        theirs = at(right.features, other) if other < end else known
        lone = entry < stop and mine >= known
        has_x, has_z = lone or mine <= theirs, not lone and theirs <= mine
        x, z = at(left.values, entry) if has_x else 0.0, at(right.values, other) if has_z else 0.0
        total = add_term(term, x, filled(zero, z), total)
        entry, other = entry + has_x, other + has_z
    return lane_max(total)


@inlined
def _to_distances(
    term: int, left: Store, row: int, right: Store, columns: Indices, norms: Array, tile: Array, index: Index
) -> None:
    """Turn one row's overlaps into distances. For a row that is not guarded, they are those that `finish` finds."""
    norm = at(left.norms, row)
    for lane in range(0, len(columns), PADDING):
        store(tile, lane, magnitude(fma(load_padded(tile, lane), -2.0, load_padded(norms, lane) + norm)))
    for lane in range(len(columns) if norm > index.largest_norm else 0):
        if not at(norms, lane) + norm < CANCELLATION * at(tile, lane):
            zero = filled(load(tile, 0), 0.0)
            tile[lane] = _distance(term, left, row, right, at(columns, lane), index.known, zero)


@compiled
def sweep_sparse(
    operands: Any,
    buffers: Any,
    rows: Indices,
    columns: Indices,
    weights: Vector,
    sums: Vector,
    block: Array,
    stride: int,
) -> None:
    """As `sweep_dense`."""
    formula, left, right, scratch = named(operands, buffers)
    index, span = Index(*buffers[1]), len(scratch.norms)
    first = 0
    while first < len(columns):
        count = pack_margins(right, columns, weights, first, scratch)
        count = _fitting(right, columns[first : first + count], len(index.columns) - PADDING - 1)
        _pack(right, columns[first : first + count], scratch, index)
        for top in range(0, len(rows), TILE_ROWS):
            some, out = rows[top : top + TILE_ROWS], block[top * stride + first :] if stride else scratch.tile
            guarded = False
            for place in range(len(some)):
                row, tile = at(some, place), scratch.tile[place * span :]
                # The usual case is named in constants, so that its loops have no branch inside.
                if formula.term <= SQUARED_DIFFERENCE and len(index.direct) == 0:
                    _measure(PRODUCT, 0, left, row, count, scratch.panel, tile, index)
                else:
                    _measure(formula.term, len(index.direct), left, row, count, scratch.panel, tile, index)
                guarded |= at(left.norms, row) > index.largest_norm
            for place in range(len(some) if guarded else 0):
                packed, tile = columns[first : first + count], scratch.tile[place * span :]
                _to_distances(formula.term, left, at(some, place), right, packed, scratch.norms, tile, index)
            term, shape, expanded, gamma, coef0, degree = formula
            rest = Formula(term, shape, expanded and not guarded, gamma, coef0, degree)
            finish(rest, scratch, count, left.norms, some, sums[top:], out, stride)
        _unpack(right, columns[first : first + count], index.places)
        first += count
