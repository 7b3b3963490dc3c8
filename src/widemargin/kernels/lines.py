"""Reading and writing kernel values that are held in memory, a line for each column."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import share_out
from widemargin.compiled.vectors import at, filled, lane_max, lanes, larger, load, magnitude


@compiled
def gather(matrix: Array, rows: Indices, columns: Indices, out: Array) -> None:
    """Copy matrix[rows, columns] to `out`."""
    for row in range(len(rows)):
        source, target = matrix[rows[row]], out[row]
        for column in range(len(columns)):
            target[np.uintp(column)] = at(source, at(columns, column))


@compiled
def spread_columns(values: Array, places: Indices, lines: Array) -> None:
    """lines[:, places] = values.T, a band of rows at a time, which stays in the first-level cache."""
    for top in range(0, len(places), 32):
        for column in range(len(lines)):
            line = lines[column]
            for row in range(top, min(top + 32, len(places))):
                line[np.uintp(at(places, row))] = values[np.uintp(row), np.uintp(column)]


@compiled
def _add_lines(lines: Array, slots: Indices, rows: Indices, weights: Vector, sums: Vector) -> None:
    """Add up the lines in order, four to a pass over the sums."""
    whole = len(slots) // 4 * 4
    for first in range(0, whole, 4):
        a, b, c, d = (
            lines[slots[first]],
            lines[slots[first + 1]],
            lines[slots[first + 2]],
            lines[slots[first + 3]],
        )
        s, t, u, v = weights[first], weights[first + 1], weights[first + 2], weights[first + 3]
        for place in range(len(rows)):
            row = at(rows, place)
            sums[np.uintp(place)] = (
                at(sums, place) + s * at(a, row) + t * at(b, row) + u * at(c, row) + v * at(d, row)
            )
    for column in range(whole, len(slots)):
        line, weight = lines[slots[column]], weights[column]
        for place in range(len(rows)):
            sums[np.uintp(place)] += weight * at(line, at(rows, place))


@compiled
def _largest_products(matrix: Vector, factors: Vector, out: Vector) -> None:
    whole = len(factors) // lanes(factors) * lanes(factors)
    for row in range(len(out)):
        line, largest = matrix[row], 0.0
        if whole:
            lanewise = filled(load(factors, 0), 0.0)
            for column in range(0, whole, lanes(factors)):
                lanewise = larger(magnitude(load(line, column)) * load(factors, column), lanewise)
            largest = lane_max(lanewise)
        for column in range(whole, len(factors)):
            largest = max(largest, abs(at(line, column)) * at(factors, column))
        out[row] = largest


def largest_ratios(matrix: Vector, sizes: Vector, threads: int) -> Vector:
    """The most that abs(matrix[i, j]) / sizes[j] is in each row."""
    out, factors = np.empty(len(matrix)), 1 / sizes
    share_out(
        lambda part: _largest_products(matrix[part], factors, out[part]), len(out), matrix.size / 2, threads
    )
    return out


def gather_block(matrix: Array, rows: Indices, columns: Indices, out: Array, threads: int) -> None:
    share_out(lambda part: gather(matrix, rows[part], columns, out[part]), len(rows), out.size, threads)


def spread_block(values: Array, places: Indices, lines: Array, threads: int) -> None:
    share_out(
        lambda part: spread_columns(values[part], places[part], lines), len(places), values.size, threads
    )


def add_lines(
    lines: Array, slots: Indices, rows: Indices, weights: Vector, sums: Vector, threads: int
) -> None:
    """sums += weights @ lines[slots, rows]."""
    work = 0.5 * len(rows) * len(slots)
    share_out(
        lambda part: _add_lines(lines, slots, rows[part], weights, sums[part]), len(rows), work, threads
    )
