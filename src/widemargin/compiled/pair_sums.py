"""From kernel values to the sums of many decision functions: a matrix product for each group of support vectors."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.tiles import PRODUCT, TILE_ROWS, measure_strip
from widemargin.compiled.vectors import at, filled, lanes, load, store

# Terms are added up in short runs, and runs within a stretch, before they join a float64 sum. Stretches start at
# multiples of their length, so the order is the same however the columns are divided among calls.
_RUN, STRETCH = 32, 256
ROUNDINGS = _RUN + STRETCH // _RUN


@compiled
def add_pair_sums(
    values: Array, first: int, coef: Array, ends: Indices, pairs: Indices, tile: Array, sums: Vector
) -> None:
    """`values` has a row for each of `sums`, and a column for each support vector from `first` on.

    `coef` is by strip of rivals, support vector and lane. The classes stop at `ends`, and `pairs` gives the
    function in which each class meets each rival. Functions that all use every support vector are the rivals of
    a single class.
    """
    count, stride, strip = len(sums), len(values) // len(sums), lanes(coef)
    depth, rivals, last = ends[-1], pairs.shape[1], len(sums) - 1
    for top in range(0, count, TILE_ROWS):
        start, label = first, 0
        while start < min(first + stride, depth):
            while ends[label] <= start:
                label += 1
            stop = min(ends[label], start // STRETCH * STRETCH + STRETCH)
            for rival in range(0, rivals, strip):
                a = b = c = d = e = filled(load(coef, 0), 0.0)
                for run in range(start, stop, _RUN):
                    rows = (
                        top * stride + run - first,
                        min(top + 1, last) * stride + run - first,
                        min(top + 2, last) * stride + run - first,
                        min(top + 3, last) * stride + run - first,
                        min(top + 4, last) * stride + run - first,
                    )
                    part = measure_strip(
                        PRODUCT, values, rows, min(_RUN, stop - run), coef, rival * depth + run * strip
                    )
                    a, b, c, d, e = a + part[0], b + part[1], c + part[2], d + part[3], e + part[4]
                store(tile, 0, a)
                store(tile, strip, b)
                store(tile, 2 * strip, c)
                store(tile, 3 * strip, d)
                store(tile, 4 * strip, e)
                for row in range(min(TILE_ROWS, count - top)):
                    row_sums = sums[top + row]
                    for lane in range(min(strip, rivals - rival)):
                        row_sums[np.uintp(at(pairs, label * rivals + rival + lane))] += at(
                            tile, row * strip + lane
                        )
            start = stop
