"""Many small problems in one compiled call. Each is a single float64 working set, solved by the same pair steps.

A round of the working-set loop would take longer in Python than such a problem takes to solve.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Arrays, Indices, Vector, read_only
from widemargin.compiled.jit import compiled, inlined
from widemargin.compiled.vectors import PADDING, aligned_empty, at, padded
from widemargin.kernels.rounding import summing_error
from widemargin.solver.gap import assign, find_extremes, is_optimal, unit_size
from widemargin.solver.pair_blocks import PairBlocks, fetch_diagonal, fetch_row
from widemargin.solver.pair_steps import WORK_ROWS, take_pair_steps, usual_steps
from widemargin.solver.problem import ABSOLUTE, DualProblem, Limits, Solution, Stop
from widemargin.solver.start import fill_in_order

# A nu problem's tolerance scales with its margin, which is known only near the optimum. So the gap is cut in
# stages: by this factor, this many times at most.
_STAGE_GAIN, _STAGES = 0.03, 8


class Batch(NamedTuple):
    """Problems that take their variables from one `DualProblem`, whose totals have a row for each of them."""

    problem: DualProblem
    # For each problem, where its two runs of variables start and stop. A run lies in one group.
    runs: Indices
    # As in `PairBlocks`, for all the first runs and all the second, and the variables at which those begin.
    blocks: tuple[Vector, Vector, Vector]
    origins: tuple[int, int]
    # Empty, or each variable's place in the whole matrix that the blocks then are.
    places: Array
    # Each variable's kernel norm, and the most that a gradient is off by for each unit of their weighted L1 norm.
    kernel_norms: Vector
    rounding: float


@inlined
def _find_gradient(
    blocks: PairBlocks, kernel: Vector, size: int, linear: Vector, coef: Vector, gradient: Vector
) -> None:
    for row in range(len(coef)):
        gradient[row] = linear[row]
    for row in range(len(coef)):
        weight = coef[row]
        if weight != 0:
            fetch_row(blocks, kernel, size, row)
            for column in range(len(coef)):
                gradient[np.uintp(column)] += weight * at(kernel, row * size + column)


@compiled
def _solve_each(
    problem: Any, runs: Indices, values: Arrays, layout: Any, limits: Any, buffers: Arrays, results: Arrays
) -> None:
    (all_linear, all_lower, all_upper, all_groups, totals, unit, norms), (target, max_steps) = problem, limits
    (buffer, flags, numbers), (first_origin, second_origin, first_stride, second_stride) = buffers, layout
    (support, support_coef, figures), all_places, found = results, values[3], 0
    for number in range(len(runs)):
        first, second = runs[number, 0], runs[number, 2]
        split = runs[number, 1] - first
        count = split + runs[number, 3] - second
        size, everyone = (count + PADDING - 1) // PADDING * PADDING, numbers[:count]
        gradient, coef = buffer[:count], buffer[size : size + count]
        lower, upper = buffer[2 * size : 2 * size + count], buffer[3 * size : 3 * size + count]
        linear, extremes = buffer[4 * size : 4 * size + count], buffer[5 * size : 6 * size]
        work, kernel = buffer[6 * size : (6 + WORK_ROWS) * size], buffer[(6 + WORK_ROWS) * size :]
        groups, status, offsets = flags[count:], flags[2 * count :], figures[number, 5:]
        places = numbers[len(numbers) // 2 :][: count if len(all_places) else 0]
        for row in range(count):
            source = first + row if row < split else second + row - split
            linear[row], lower[row], upper[row] = all_linear[source], all_lower[source], all_upper[source]
            groups[row], coef[row] = all_groups[source], lower[row] + upper[row]
            if len(places):
                places[row] = all_places[source]
        for start, stop in (0, split), (split, count):
            fill_in_order(abs(totals[number, groups[start]]), coef[start:stop])
        across, down = (0, 0) if len(places) else (first - first_origin, second - second_origin)
        blocks = PairBlocks(
            values[0][across * first_stride + across :],
            values[1][down * first_stride + across :],
            values[2][down * second_stride + down :],
            places,
            first_stride,
            second_stride,
            split,
            flags[:count],
        )
        fetch_diagonal(blocks, kernel, size)

        # A problem that needs more is ill-conditioned, and wants shrinking and Newton steps.
        most, steps, gap, scale = min(usual_steps(count), max_steps), 0, np.inf, 1.0
        for stages_left in range(1 if unit == ABSOLUTE else _STAGES, -1, -1):
            _find_gradient(blocks, kernel, size, linear, coef, gradient)
            assign(everyone, coef, coef, (lower, upper, groups), status)
            gap = find_extremes(everyone, gradient, status, extremes, offsets)
            scale = unit_size(unit, offsets)
            if gap <= target * scale or steps == most or not stages_left:
                break
            goal = target if unit == ABSOLUTE else max(0.9 * target * scale, _STAGE_GAIN * gap)
            state = gradient, coef, lower, upper, groups
            steps += take_pair_steps(kernel, size, state, goal, most - steps, work, blocks)[0]

        weighted_l1 = 0.0
        for row in range(count):
            if coef[row] != 0:
                source = first + row if row < split else second + row - split
                support[found], support_coef[found] = source, coef[row]
                weighted_l1 += abs(coef[row]) * norms[source]
                found += 1
        own = figures[number]
        own[0], own[1], own[2], own[3], own[4] = found, gap, scale, weighted_l1, steps


def solve_batch(batch: Batch, limits: Limits, kept: Any) -> tuple[Array, Indices, Solution]:
    """The variables that are not 0, one problem's after another's; where each problem's end; and the solution.

    A problem that has `STALLED` needs the working-set loop. `kept` is a thread-local, which keeps the kernel's
    buffer for the next call, as fresh memory is slow to touch.
    """
    problem, runs, blocks = batch.problem, batch.runs, batch.blocks
    counts = (runs[:, 1::2] - runs[:, ::2]).sum(axis=1).tolist()
    size, room = padded(max(counts)), sum(counts)
    if len(getattr(kept, "buffer", ())) < (needed := (6 + WORK_ROWS + size) * size):
        kept.buffer = aligned_empty(needed + needed // 4, np.float64)
    support, coef = np.empty(room, np.intp), np.empty(room)
    figures = np.empty((len(runs), 5 + problem.totals.shape[1]))
    terms, values = (*problem[:6], batch.kernel_norms), [read_only(block.ravel()) for block in blocks]
    layout, goal = (*batch.origins, blocks[0].shape[1], blocks[2].shape[1]), 0.9 * limits.tol
    buffers = kept.buffer, np.zeros(3 * size, np.int8), np.arange(2 * size)
    out = support, coef, figures
    _solve_each(terms, runs, (*values, batch.places), layout, (goal, limits.max_steps), buffers, out)
    (ends, gaps, units, weighted_l1, steps), offsets = figures.T[:5], figures.T[5:]
    # A gap is the difference of two gradients. The last term is for adding the linear term, of at most one unit.
    errors = 2 * batch.rounding * weighted_l1 + 4 * summing_error(size) * units
    proven = is_optimal(gaps, errors, limits.tol * units) & (units > 0)
    # NumPy is slow to convert an enum's members.
    stops = np.where(steps < limits.max_steps, Stop.STALLED.value, Stop.MAX_ITER.value)
    stops[proven] = Stop.CONVERGED.value
    found = int(ends[-1])
    return support[:found], ends.astype(np.intp), Solution(coef[:found], gaps, steps, stops, offsets, units)
