"""The kernel block of a pair of classes, copied together a line at a time: most lines are never needed."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import inlined
from widemargin.compiled.vectors import at


class Quarters(NamedTuple):
    """The values within the first class, between the second and the first, and within the second.

    Each is a corner of a larger matrix, and has that matrix's stride. Or, where there are `places`, `first` is
    a matrix of all values, in which each variable has that row and column.
    """

    first: Vector
    crossed: Vector
    second: Vector
    first_stride: int
    second_stride: int
    # How many variables the first class has.
    split: int
    # For each variable, whether its line has been copied.
    ready: Array
    places: Indices


@inlined
def _copy(source: Vector, start: int, step: int, target: Vector) -> None:
    for place in range(len(target)):
        target[np.uintp(place)] = at(source, start + place * step)


@inlined
def begin_block(quarters: Quarters, kernel: Vector, size: int) -> None:
    """Fill in only the diagonal."""
    for row in range(len(quarters.ready)):
        quarters.ready[row] = False
        if len(quarters.places):
            kernel[row * size + row] = at(quarters.first, quarters.places[row] * (quarters.first_stride + 1))
        elif row < quarters.split:
            kernel[row * size + row] = at(quarters.first, row * (quarters.first_stride + 1))
        else:
            kernel[row * size + row] = at(
                quarters.second, (row - quarters.split) * (quarters.second_stride + 1)
            )


@inlined
def need_line(quarters: Quarters, kernel: Vector, size: int, row: int) -> None:
    if quarters.ready[row]:
        return
    quarters.ready[row] = True
    split, count, stride = quarters.split, len(quarters.ready), quarters.first_stride
    line = kernel[row * size : (row + 1) * size]
    if len(quarters.places):
        source = quarters.first[quarters.places[row] * stride :]
        for column in range(count):
            line[np.uintp(column)] = at(source, at(quarters.places, column))
    elif row < split:
        _copy(quarters.first, row * stride, 1, line[:split])
        _copy(quarters.crossed, row, stride, line[split:count])
    else:
        _copy(quarters.crossed, (row - split) * stride, 1, line[:split])
        _copy(quarters.second, (row - split) * quarters.second_stride, 1, line[split:count])
    for column in range(count, size):
        line[column] = 0.0
