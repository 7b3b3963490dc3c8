"""The KKT gap of Keerthi et al. (2001), and the rule for convergence. Every solver and check uses these."""

from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import brief
from widemargin.compiled.vectors import at
from widemargin.solver.problem import MARGIN, TUBE, Box, DualProblem

# A variable's status is these bits, plus its group times GROUP.
CAN_RISE, CAN_FALL, GROUP = 1, 2, 4
FREE = CAN_RISE | CAN_FALL


@brief
def assign(variables: Indices, values: Vector, coef: Vector, box: Box, status: Array) -> int:
    """Set some coefficients and their status. Return the change in the number of free variables."""
    (lower, upper, groups), freed = box, 0
    for place in range(len(variables)):
        variable, value = np.uintp(variables[place]), values[place]
        bits = (value < upper[variable]) * CAN_RISE + (value > lower[variable]) * CAN_FALL
        freed += int(bits == FREE) - int(status[variable] & FREE == FREE)
        coef[variable], status[variable] = value, bits + groups[variable] * GROUP
    return freed


@brief
def find_extremes(
    active: Indices, gradient: Vector, status: Array, extremes: Vector, offsets: Vector
) -> float:
    """Return the gap. Note each group's lowest gradient that can rise, highest that can fall, and their middle."""
    gap = 0.0
    for group in range(len(offsets)):
        lowest, highest = np.inf, -np.inf
        rises, falls = CAN_RISE + group * GROUP, CAN_FALL + group * GROUP
        for variable in active:
            slope, bits = at(gradient, variable), at(status, variable)
            # A branch on both conditions is nearly always false, and so well predicted, unlike one on the status.
            if ((bits & ~CAN_FALL) == rises) & (slope < lowest):
                lowest = slope
            if ((bits & ~CAN_RISE) == falls) & (slope > highest):
                highest = slope
        extremes[2 * group], extremes[2 * group + 1] = lowest, highest
        middle = (lowest + highest) / 2
        offsets[group] = highest if lowest == np.inf else lowest if highest == -np.inf else middle
        gap = max(gap, highest - lowest)
    return gap


@brief
def unit_size(unit: int, offsets: Vector) -> float:
    """What a problem's tolerance is multiplied by, given its groups' offsets."""
    if unit == MARGIN:
        return max((offsets[0] - offsets[1]) / 2, 0.0)
    # In a tube of no width both of a row's variables may be in use. The model keeps only their difference,
    # whose gap is up to twice theirs. A width under 0.1, well above the usual tolerances, counts as none.
    return 0.5 if unit == TUBE and offsets[1] - offsets[0] < 0.1 else 1.0


@brief
def find_doubtful(
    gradient: Vector, gradient_error: Vector, status: Array, n_groups: int, width: float, doubtful: Indices
) -> int:
    """List the variables whose gradient could in truth be within `width` of an extreme. Return their number."""
    length = 0
    for group in range(n_groups):
        lowest, highest = np.inf, -np.inf
        rises, falls = CAN_RISE + group * GROUP, CAN_FALL + group * GROUP
        for variable in range(len(status)):
            bits, slope, error = at(status, variable), at(gradient, variable), at(gradient_error, variable)
            if ((bits & ~CAN_FALL) == rises) & (slope + error < lowest):
                lowest = slope + error
            if ((bits & ~CAN_RISE) == falls) & (slope - error > highest):
                highest = slope - error
        for variable in range(len(status)):
            bits, slope, error = at(status, variable), at(gradient, variable), at(gradient_error, variable)
            # Written so that NaN, from a float32 overflow, is doubtful.
            low = ((bits & ~CAN_FALL) == rises) & (not slope - error > lowest + width)
            high = ((bits & ~CAN_RISE) == falls) & (not slope + error < highest - width)
            if low | high:
                doubtful[length] = variable
                length += 1
    return length


@brief
def gap_error(doubtful: Indices, gradient: Vector, errors: Vector, status: Array, extremes: Vector) -> float:
    """The most by which the exact gap can be larger: at each end, how far a gradient can lie beyond the extreme."""
    furthest = 0.0
    for variable in doubtful:
        bits, slope, error = at(status, variable), at(gradient, variable), at(errors, variable)
        group = bits >> 2
        if bits & CAN_RISE:
            furthest = max(furthest, error - (slope - at(extremes, 2 * group)))
        if bits & CAN_FALL:
            furthest = max(furthest, error - (at(extremes, 2 * group + 1) - slope))
    return 2 * furthest


def is_optimal(gap: Any, error: Any, tolerance: Any) -> Any:
    """A gap counts only together with the bound on its rounding error."""
    return gap + error <= tolerance


def statuses(problem: DualProblem, coef: Vector) -> Array:
    status, variables = np.zeros(len(coef), np.int8), np.arange(len(coef))
    assign(variables, coef, np.empty(len(coef)), problem.box, status)
    return status


def measure_gap(gradient: Vector, status: Array, n_groups: int) -> tuple[float, Vector, Vector]:
    """`find_extremes` over all variables: the gap, the extremes and the offsets."""
    extremes, offsets = np.empty(2 * n_groups), np.empty(n_groups)
    return find_extremes(np.arange(len(status)), gradient, status, extremes, offsets), extremes, offsets
