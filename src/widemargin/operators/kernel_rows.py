"""Reading and writing kernel values that are held in memory, a kernel row at a time."""

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import share_rows
from widemargin.compiled.vectors import at, filled, lane_max, lanes, larger, load, magnitude


@compiled
def gather(matrix: Array, columns: Indices, rows: Indices, out: Array) -> None:
    """Copy matrix[rows, columns] to `out`."""
    for row in range(len(rows)):
        source, target = matrix[rows[row]], out[row]
        for column in range(len(columns)):
            target[np.uintp(column)] = at(source, at(columns, column))


@compiled
def spread_columns(kernel_rows: Array, values: Array, places: Indices) -> None:
    """kernel_rows[:, places] = values.T, a band of rows at a time, which stays in the first-level cache."""
    for top in range(0, len(places), 32):
        for column in range(len(kernel_rows)):
            kernel_row = kernel_rows[column]
            for row in range(top, min(top + 32, len(places))):
                kernel_row[np.uintp(at(places, row))] = values[np.uintp(row), np.uintp(column)]


@compiled
def _add_kernel_rows(matrix: Array, slots: Indices, weights: Vector, rows: Indices, sums: Vector) -> None:
    """Add up the kernel rows in order, four to a pass over the sums."""
    whole = len(slots) // 4 * 4
    for first in range(0, whole, 4):
        a, b = matrix[slots[first]], matrix[slots[first + 1]]
        c, d = matrix[slots[first + 2]], matrix[slots[first + 3]]
        s, t, u, v = weights[first], weights[first + 1], weights[first + 2], weights[first + 3]
        for place in range(len(rows)):
            row, total = at(rows, place), at(sums, place)
            sums[np.uintp(place)] = total + s * at(a, row) + t * at(b, row) + u * at(c, row) + v * at(d, row)
    for column in range(whole, len(slots)):
        kernel_row, weight = matrix[slots[column]], weights[column]
        for place in range(len(rows)):
            sums[np.uintp(place)] += weight * at(kernel_row, at(rows, place))


@compiled
def _largest_products(factors: Vector, matrix: Vector, out: Vector) -> None:
    whole = len(factors) // lanes(factors) * lanes(factors)
    for row in range(len(out)):
        kernel_row, largest = matrix[row], 0.0
        if whole:
            lanewise = filled(load(factors, 0), 0.0)
            for column in range(0, whole, lanes(factors)):
                lanewise = larger(magnitude(load(kernel_row, column)) * load(factors, column), lanewise)
            largest = lane_max(lanewise)
        for column in range(whole, len(factors)):
            largest = max(largest, abs(at(kernel_row, column)) * at(factors, column))
        out[row] = largest


def largest_ratios(matrix: Vector, kernel_norms: Vector, threads: int) -> Vector:
    """The most that abs(matrix[i, j]) / kernel_norms[j] is in each row."""
    out = np.empty(len(matrix))
    share_rows(_largest_products, (1 / kernel_norms,), (matrix, out), matrix.size / 2, threads)
    return out


def gather_block(matrix: Array, rows: Indices, columns: Indices, out: Array, threads: int) -> None:
    share_rows(gather, (matrix, columns), (rows, out), out.size, threads)


def add_kernel_rows(
    matrix: Array, slots: Indices, rows: Indices, weights: Vector, sums: Vector, threads: int
) -> None:
    """sums += weights @ matrix[slots, rows]."""
    work = costs.CACHED_PRODUCT * len(rows) * len(slots)
    share_rows(_add_kernel_rows, (matrix, slots, weights), (rows, sums), work, threads)
