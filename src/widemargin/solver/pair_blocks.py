"""The kernel matrix of a pair of classes, copied together a row at a time: most rows are never needed."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import inlined
from widemargin.compiled.vectors import at


class PairBlocks(NamedTuple):
    """The values within the first class, between the two, and within the second. Each is part of a larger matrix.

    `between` has a row for each variable of the second class. If there are `places`, `first` is instead the caller's
    whole matrix, in which they give each variable's row and column.
    """

    first: Vector
    between: Vector
    second: Vector
    places: Indices
    # Of the first two, and of the last.
    first_stride: int
    second_stride: int
    # How many variables the first class has.
    split: int
    # For each variable, whether its row has been copied.
    ready: Array


@inlined
def _copy(source: Vector, start: int, step: int, target: Vector) -> None:
    for place in range(len(target)):
        target[np.uintp(place)] = at(source, start + place * step)


@inlined
def fetch_diagonal(blocks: PairBlocks, kernel: Vector, size: int) -> None:
    for row in range(len(blocks.ready)):
        blocks.ready[row] = False
        if len(blocks.places):
            kernel[row * size + row] = at(blocks.first, blocks.places[row] * (blocks.first_stride + 1))
        elif row < blocks.split:
            kernel[row * size + row] = at(blocks.first, row * (blocks.first_stride + 1))
        else:
            kernel[row * size + row] = at(blocks.second, (row - blocks.split) * (blocks.second_stride + 1))


@inlined
def fetch_row(blocks: PairBlocks, kernel: Vector, size: int, row: int) -> None:
    if blocks.ready[row]:
        return
    blocks.ready[row] = True
    split, count, stride = blocks.split, len(blocks.ready), blocks.first_stride
    target = kernel[row * size : (row + 1) * size]
    if len(blocks.places):
        # A column: the solver adds up columns, and the gap of a caller's matrix is defined by its rows.
        for other in range(count):
            target[np.uintp(other)] = at(blocks.first, at(blocks.places, other) * stride + blocks.places[row])
    elif row < split:
        _copy(blocks.first, row * stride, 1, target[:split])
        _copy(blocks.between, row, stride, target[split:count])
    else:
        _copy(blocks.between, (row - split) * stride, 1, target[:split])
        _copy(blocks.second, (row - split) * blocks.second_stride, 1, target[split:count])
    for column in range(count, size):
        target[column] = 0.0
