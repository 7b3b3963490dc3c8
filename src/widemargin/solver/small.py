"""Many small problems in one compiled call. Each is a single float64 block, solved by the same pair steps.

The problems have some variables in common, as one class has in its pairs with the others. A round of the
working-set loop would take longer in Python than such a problem takes to solve.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled, inlined
from widemargin.compiled.vectors import PADDING, aligned_empty, at, padded
from widemargin.solver.pair_steps import WORK_ROWS, take_pair_steps, usual_steps
from widemargin.solver.problem import DualProblem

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
def _assemble(common: Vector, crossed: Vector, own: Vector, count: int, size: int, kernel: Vector) -> None:
    shared = len(common)
    extra = count - shared
    for row in range(count):
        line = kernel[row * size : (row + 1) * size]
        if row < shared:
            for column in range(shared):
                line[np.uintp(column)] = at(common, row * shared + column)
            for column in range(extra):
                line[np.uintp(shared + column)] = at(crossed, column * shared + row)
        else:
            for column in range(shared):
                line[np.uintp(column)] = at(crossed, (row - shared) * shared + column)
            for column in range(extra):
                line[np.uintp(shared + column)] = at(own, (row - shared) * extra + column)
        for column in range(count, size):
            line[column] = 0.0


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
def _refresh(kernel: Vector, size: int, linear: Vector, coef: Vector, gradient: Vector) -> None:
    for row in range(len(coef)):
        gradient[row] = linear[row]
    for row in range(len(coef)):
        weight = coef[row]
        for column in range(len(coef) if weight != 0 else 0):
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
    common: Vector,
    crossed: Vector,
    own: Vector,
    starts: Indices,
    problem: Vector,
    halves: Vector,
    target: float,
    buffer: Vector,
    groups: Array,
    variables: Indices,
    values: Vector,
    figures: Vector,
) -> None:
    shared, found, own_start = len(common), 0, 0
    for number in range(len(figures)):
        first = starts[number]
        extra = starts[number + 1] - first
        count = shared + extra
        size = (count + PADDING - 1) // PADDING * PADDING
        gradient, coef = buffer[:count], buffer[size : size + count]
        lower, upper = buffer[2 * size : 2 * size + count], buffer[3 * size : 3 * size + count]
        linear, half = buffer[4 * size : 4 * size + count], halves[number]
        work, kernel = buffer[5 * size : (5 + WORK_ROWS) * size], buffer[(5 + WORK_ROWS) * size :]
        _assemble(common, crossed[first:], own[own_start:], count, size, kernel)
        own_start += extra * extra
        for row in range(count):
            source = row + first * (row >= shared)
            linear[row], lower[row], upper[row] = problem[0, source], problem[1, source], problem[2, source]
            groups[row] = half > 0 and lower[row] < 0
        for start, stop in (0, shared), (shared, count):
            _fill(half, coef[start:stop], lower[start:stop], upper[start:stop])

        # A problem that needs more is ill-conditioned, and wants shrinking and Newton steps.
        most, steps = usual_steps(count), 0
        offset, gap, unit = 0.0, np.inf, 1.0
        for stage in range(_STAGES + 1):
            _refresh(kernel, size, linear, coef, gradient)
            offset, gap = _offset_and_gap(gradient, coef, lower, upper, groups, 0)
            goal = target
            if half > 0:
                other, other_gap = _offset_and_gap(gradient, coef, lower, upper, groups, 1)
                offset, gap, unit = (offset + other) / 2, max(gap, other_gap), (offset - other) / 2
                goal = max(0.9 * target * unit, _STAGE_GAIN * gap)
            if gap <= target * unit or steps == most or stage == (_STAGES if half > 0 else 1):
                break
            left = most - steps
            steps += take_pair_steps(kernel, size, gradient, coef, lower, upper, groups, goal, left, work)[0]
        if not 0 < unit < np.inf:
            gap, unit = np.inf, 1.0

        load = fullness = 0.0
        for row in range(count):
            source = row + first * (row >= shared)
            if coef[row] != 0:
                variables[found], values[found] = source, coef[row] / unit
                load += abs(coef[row]) * problem[3, source]
                fullness = max(fullness, coef[row] / (lower[row] + upper[row]))
                found += 1
        line = figures[number]
        line[1], line[2], line[3] = offset / unit, gap / unit, load / unit
        line[0], line[4], line[5] = found, fullness, steps


def attempt_each(
    problem: DualProblem,
    halves: Vector,
    sizes: Vector,
    common: Vector,
    crossed: Vector,
    own: list[Vector],
    target: float,
    kept: Any,
) -> Attempts:
    """`problem` lists the common variables and then each problem's own.

    A problem whose half is 0 has one group, and starts at zero. In any other, the common variables have one sign
    and its own the other, and each sign is a group whose magnitudes add up to the half.

    The kernel values are `common` among the former, `own` within each of the latter, and `crossed` between.
    `kept` is a thread-local, on which the block's memory waits for the next call: fresh memory is slow.
    """
    starts = np.cumsum([0, *map(len, own)])
    size, room = padded(len(common) + max(map(len, own))), len(common) * len(own) + len(crossed)
    variables, values, figures = np.empty(room, np.intp), np.empty(room), np.empty((len(own), 6))
    if len(getattr(kept, "buffer", ())) < (needed := (5 + WORK_ROWS + size) * size):
        kept.buffer = aligned_empty(needed, np.float64)
    _solve_each(
        common,
        np.ascontiguousarray(crossed),
        np.concatenate(own, axis=None),
        starts,
        np.array([problem.linear, problem.lower, problem.upper, sizes]),
        halves,
        target,
        kept.buffer,
        np.zeros(size, np.int8),
        variables,
        values,
        figures,
    )
    found = int(figures[-1, 0])
    return Attempts(variables[:found], values[:found], *figures.T)
