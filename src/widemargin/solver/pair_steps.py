"""SMO itself: pair steps with second-order selection (Fan, Chen and Lin, 2005), on a working set in memory."""

from typing import Any

import numpy as np

from widemargin.arrays import Array, Arrays
from widemargin.compiled.jit import brief, compiled, inlined
from widemargin.compiled.vectors import at, filled, fma, lane_max, lanes, larger, load, store, where
from widemargin.solver.pair_blocks import fetch_row

# Rows of the work buffer. A penalty is 0 where a variable of the group can move that way, and else infinite.
_GRADIENT, _DIAGONAL, _POSITION, _RISE_PENALTY, _FALL_PENALTY = 0, 1, 2, 3, 5
WORK_ROWS = 7


@brief
def usual_steps(variables: int) -> int:
    """What a well-conditioned working set may need. More steps than this mean that SMO is converging slowly."""
    return 4 * variables + 1000


@inlined
def _set_penalties(work: Array, size: int, group: int, variable: int, can_rise: bool, can_fall: bool) -> None:
    work[(_RISE_PENALTY + group) * size + variable] = 0.0 if can_rise else np.inf
    work[(_FALL_PENALTY + group) * size + variable] = 0.0 if can_fall else np.inf


@inlined
def _winner(scores: Array, positions: Array) -> int:
    return int(lane_max(where(lane_max(scores) > scores, 0.0, positions)))


@compiled
def take_pair_steps(
    kernel: Array, size: int, state: Arrays, target: float, max_steps: int, work: Array, blocks: Any
) -> tuple[int, bool]:
    """Step until each group's gap is within `target`. Return the steps taken, and whether it is.

    `kernel` is flat, with `size` padded values for each variable. `state` is a `WorkingSet` without its variables.
    Its gradient and coefficients are updated in place. The gradient is held in the kernel's float type meanwhile.
    `blocks` is None, or the `PairBlocks` from which `kernel` gets each of its rows when it is first needed.
    """
    gradient, coef, lower, upper, groups = state
    count, n_groups = len(coef), 1
    for variable in range(size):
        work[variable] = work[_DIAGONAL * size + variable] = 0
        work[_POSITION * size + variable] = variable
        for group in range(2):
            _set_penalties(work, size, group, variable, False, False)
    for variable in range(count):
        group, value = groups[variable], coef[variable]
        n_groups = max(n_groups, group + 1)
        work[variable] = gradient[variable]
        work[_DIAGONAL * size + variable] = at(kernel, variable * size + variable)
        _set_penalties(work, size, group, variable, value < upper[variable], value > lower[variable])
    # Curvature below the rounding of the kernel values is noise, and may even be negative.
    resolution = 1e-7 if work.itemsize == 4 else 1e-16
    zero = filled(load(work, 0), 0.0)
    rising = falling = group = settled = steps = 0
    if blocks is not None:
        fetch_row(blocks, kernel, size, 0)
    step = 0.0
    while True:
        # One pass applies the last step and finds the variable that most wants to rise.
        best, winners, penalty = zero - np.inf, zero, (_RISE_PENALTY + group) * size
        for lane in range(0, size, lanes(work)):
            change = load(kernel, rising * size + lane) - load(kernel, falling * size + lane)
            slope = fma(change, step, load(work, lane))
            store(work, lane, slope)
            score = zero - (slope + load(work, penalty + lane))
            winners = where(score > best, load(work, _POSITION * size + lane), winners)
            best = larger(score, best)
        if settled == n_groups or steps == max_steps:
            break
        rising, lowest = _winner(best, winners), -lane_max(best)
        if blocks is not None:
            fetch_row(blocks, kernel, size, rising)
        diagonal = at(work, _DIAGONAL * size + rising)
        flattest = max(resolution * abs(diagonal), 1e-30)

        # Its partner is the one that would lower the objective most: difference^2 / curvature.
        best, winners, gaps, penalty = zero, zero, zero, (_FALL_PENALTY + group) * size
        for lane in range(0, size, lanes(work)):
            difference = larger(load(work, lane) - load(work, penalty + lane) - lowest, zero)
            curvature = fma(load(kernel, rising * size + lane), -2.0, load(work, _DIAGONAL * size + lane))
            score = difference * difference / larger(curvature + diagonal, flattest)
            winners = where(score > best, load(work, _POSITION * size + lane), winners)
            best, gaps = larger(score, best), larger(difference, gaps)

        step = 0.0
        if lane_max(gaps) > target and lane_max(best) > 0:
            falling = _winner(best, winners)
            if blocks is not None:
                fetch_row(blocks, kernel, size, falling)
            between = at(kernel, rising * size + falling)
            bend = np.float64(diagonal) + at(work, _DIAGONAL * size + falling) - 2.0 * between
            headroom, legroom = upper[rising] - coef[rising], coef[falling] - lower[falling]
            step = min((at(work, falling) - lowest) / max(bend, flattest), headroom, legroom)
            # A variable left a rounding short of its bound would count as free, and pin the intercept.
            reach = step * (1 + 1e-12)
            coef[rising] = upper[rising] if reach >= headroom else min(coef[rising] + step, upper[rising])
            coef[falling] = lower[falling] if reach >= legroom else max(coef[falling] - step, lower[falling])
            for moved in rising, falling:
                value = coef[moved]
                _set_penalties(work, size, group, moved, value < upper[moved], value > lower[moved])
            steps += 1
            settled = 0
        else:
            settled += 1
        group = n_groups - 1 - group
    for variable in range(count):
        gradient[variable] = work[variable]
    return steps, settled == n_groups
