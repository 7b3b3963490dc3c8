"""Many small problems in one compiled call. Each is a single float64 block, solved by the same pair steps.

Each problem is a pair of classes. A round of the working-set loop would take longer in Python than such a
problem takes to solve.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled, inlined
from widemargin.compiled.pair_lines import Quarters, begin_block, need_line
from widemargin.compiled.vectors import PADDING, aligned_empty, at, padded
from widemargin.kernels.operator import read_only
from widemargin.solver.pair_steps import WORK_ROWS, take_pair_steps, usual_steps

# A margin is only known as it is approached, so the gap is cut in stages: by this factor, this many times at most.
_STAGE_GAIN, _STAGES = 0.03, 8


class Attempts(NamedTuple):
    """Where each problem got to: its non-zero coefficients, and the gap computed afresh from them.

    With two groups, all is in units of the margin between their offsets. If there is none, the gap is infinite.
    """

    # These two hold the problems one after another, each up to its end.
    variables: Indices
    coef: Vector
    ends: Vector
    offsets: Vector
    kkt_gaps: Vector
    # The sum of the coefficients' magnitudes, each times its variable's size.
    loads: Vector
    # The largest share of its bound that a coefficient takes.
    fullness: Vector
    steps: Vector


@inlined
def _fill(total: float, coef: Vector, lower: Vector, upper: Vector) -> None:
    """Put the first variables on their bounds until their magnitudes add up to `total`."""
    left, slack = total, 1e-13 * total
    for row in range(len(coef)):
        bound = lower[row] + upper[row]
        # A variable that is full or empty but for rounding must be exactly so, or it would count as free.
        coef[row] = 0.0 if left <= slack else bound if abs(bound) <= left + slack else np.sign(bound) * left
        left -= abs(coef[row])


@inlined
def _refresh(
    quarters: Quarters,
    kernel: Vector,
    size: int,
    linear: Vector,
    coef: Vector,
    gradient: Vector,
    support: Indices,
) -> None:
    """The gradient, afresh. `support` is room for a list."""
    found, places = 0, quarters.places
    for row in range(len(coef)):
        gradient[row], support[found] = linear[row], row
        found += coef[row] != 0
    # A caller's matrix may not be symmetric. The gap is then the one that its rows give, as in prediction.
    for row in range(len(places)):
        source, total = quarters.first[places[row] * quarters.first_stride :], 0.0
        for column in support[:found]:
            total += at(coef, column) * at(source, at(places, column))
        gradient[row] += total
    for row in support[: 0 if len(places) else found]:
        need_line(quarters, kernel, size, row)
        weight = coef[row]
        for column in range(len(coef)):
            gradient[np.uintp(column)] += weight * at(kernel, row * size + column)


@inlined
def _offset_and_gap(
    gradient: Vector, coef: Vector, lower: Vector, upper: Vector, groups: Array, group: int
) -> tuple[float, float]:
    lowest, highest = np.inf, -np.inf
    for row in range(len(coef)):
        if groups[row] == group and coef[row] < upper[row]:
            lowest = min(lowest, gradient[row])
        if groups[row] == group and coef[row] > lower[row]:
            highest = max(highest, gradient[row])
    return (lowest + highest) / 2, max(highest - lowest, 0.0)


@compiled
def _solve_each(
    problems: Any,
    blocks: Any,
    rows: Indices,
    places: Indices,
    strides: tuple[int, int],
    origins: tuple[int, int],
    target: float,
    max_steps: int,
    buffer: Vector,
    flags: Array,
    support: Indices,
    values: Vector,
    figures: Vector,
) -> None:
    (variables, starts, pairs, halves, sign), found = problems, 0
    for number in range(len(pairs)):
        first, second = starts[pairs[number, 0]], starts[pairs[number, 1]]
        split = starts[pairs[number, 0] + 1] - first
        count = split + starts[pairs[number, 1] + 1] - second
        size = (count + PADDING - 1) // PADDING * PADDING
        gradient, coef = buffer[:count], buffer[size : size + count]
        lower, upper = buffer[2 * size : 2 * size + count], buffer[3 * size : 3 * size + count]
        linear, half = buffer[4 * size : 4 * size + count], halves[number]
        work, kernel = buffer[5 * size : (5 + WORK_ROWS) * size], buffer[(5 + WORK_ROWS) * size :]
        groups = flags[count:]
        for row in range(count):
            source, side = (first + row, sign) if row < split else (second + row - split, -sign)
            linear[row], bound = side * variables[0, source], side * variables[1, source]
            lower[row], upper[row], groups[row] = min(bound, 0.0), max(bound, 0.0), half > 0 and side < 0
            places[row] = rows[source] if len(rows) else 0
        across, down = (0, 0) if len(rows) else (first - origins[0], second - origins[1])
        quarters = Quarters(
            blocks[0][across * strides[0] + across :],
            blocks[1][down * strides[0] + across :],
            blocks[2][down * strides[1] + down :],
            strides[0],
            strides[1],
            split,
            flags[:count],
            places[: count if len(rows) else 0],
        )
        begin_block(quarters, kernel, size)
        for start, stop in (0, split), (split, count):
            _fill(half, coef[start:stop], lower[start:stop], upper[start:stop])

        # A problem that needs more is ill-conditioned, and wants shrinking and Newton steps.
        most, steps = min(usual_steps(count), max_steps), 0
        offset, gap, unit = 0.0, np.inf, 1.0
        for stage in range(_STAGES + 1):
            _refresh(quarters, kernel, size, linear, coef, gradient, support[found:])
            offset, gap = _offset_and_gap(gradient, coef, lower, upper, groups, 0)
            goal = target
            if half > 0:
                other, other_gap = _offset_and_gap(gradient, coef, lower, upper, groups, 1)
                offset, gap, unit = (offset + other) / 2, max(gap, other_gap), (offset - other) / 2
                goal = max(0.9 * target * unit, _STAGE_GAIN * gap)
            if gap <= target * unit or steps == most or stage == (_STAGES if half > 0 else 1):
                break
            left = most - steps
            steps += take_pair_steps(
                kernel, size, gradient, coef, lower, upper, groups, goal, left, work, quarters
            )[0]
        if not 0 < unit < np.inf:
            gap, unit = np.inf, 1.0

        load = fullness = 0.0
        for row in range(count):
            source = first + row if row < split else second + row - split
            if coef[row] != 0:
                support[found], values[found] = source, coef[row] / unit
                load += abs(coef[row]) * variables[2, source]
                fullness = max(fullness, coef[row] / (lower[row] + upper[row]))
                found += 1
        line = figures[number]
        line[1], line[2], line[3] = offset / unit, gap / unit, load / unit
        line[0], line[4], line[5] = found, fullness, steps


def attempt_each(
    problems: tuple[Vector, Indices, Indices, Vector, float],
    blocks: tuple[Vector, Vector, Vector],
    origins: tuple[int, int],
    rows: Indices,
    target: float,
    max_steps: int,
    kept: Any,
) -> Attempts:
    """`problems` holds the variables, where each class starts among them, the pairs, their halves, and a sign.

    The variables' rows are the linear term, the bound and the size that each would have in a positive class.
    A pair's first class has the sign, and its second the opposite. A pair whose half is 0 has one group, and starts
    at zero. In any other, each class is a group whose magnitudes add up to the half.

    `blocks` are as in `Quarters`, for two runs of variables that begin at `origins`. If there are `rows`,
    they are the variables' in a matrix of all values, which stands for every block.
    `kept` is a thread-local, on which the block's memory waits for the next call: fresh memory is slow.
    """
    _, starts, pairs, _, _ = problems
    counts = (starts[pairs + 1] - starts[pairs]).sum(axis=1).tolist()
    size, room = padded(max(counts)), sum(counts)
    support, values, figures = np.empty(room, np.intp), np.empty(room), np.empty((len(pairs), 6))
    if len(getattr(kept, "buffer", ())) < (needed := (5 + WORK_ROWS + size) * size):
        kept.buffer = aligned_empty(needed + needed // 4, np.float64)
    flat, strides = (
        tuple(read_only(block.ravel()) for block in blocks),
        (blocks[0].shape[1], blocks[2].shape[1]),
    )
    buffers = kept.buffer, np.zeros(2 * size, np.int8), support, values, figures
    _solve_each(problems, flat, rows, np.empty(size, np.intp), strides, origins, target, max_steps, *buffers)
    found = int(figures[-1, 0])
    return Attempts(support[:found].copy(), values[:found].copy(), *figures.T)
