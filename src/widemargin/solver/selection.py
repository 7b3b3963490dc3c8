"""The passes over a shard's active variables: finding the extremes, choosing a block, and shrinking."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.vectors import at

# A variable's status is these bits, plus its group times GROUP.
CAN_RISE, CAN_FALL, GROUP = 1, 2, 4
FREE = CAN_RISE | CAN_FALL
BINS = 512


@compiled
def find_extremes(active: Indices, gradient: Vector, status: Array, extremes: Vector) -> None:
    """For each group: the lowest gradient that can rise, and the highest that can fall."""
    for group in range(len(extremes)):
        lowest, highest = np.inf, -np.inf
        rises, falls = CAN_RISE + group * GROUP, CAN_FALL + group * GROUP
        for variable in active:
            slope, bits = at(gradient, variable), at(status, variable)
            # Each test fails nearly always, and so is predicted, whichever way the status falls.
            if ((bits & ~CAN_FALL) == rises) & (slope < lowest):
                lowest = slope
            if ((bits & ~CAN_RISE) == falls) & (slope > highest):
                highest = slope
        extremes[group, 0], extremes[group, 1] = lowest, highest


@compiled
def rank_violations(
    active: Indices,
    gradient: Vector,
    status: Array,
    extremes: Vector,
    margin: float,
    ranks: Array,
    counts: Array,
) -> int:
    """Sort the active variables into bins, by the gap that each makes with its group's opposite extreme.

    Each group and direction has a row of `counts`. Bin 0 is for the extreme itself, and the last but one for
    variables that are nearly violating. The last holds those more than `margin` from it, which can be
    parked: their number is returned.
    """
    for place in range(len(active)):
        variable = at(active, place)
        slope, bits = at(gradient, variable), at(status, variable)
        group = bits >> 2
        lowest, highest = at(extremes, 2 * group), at(extremes, 2 * group + 1)
        up = slope - lowest if bits & CAN_RISE else np.inf
        down = highest - slope if bits & CAN_FALL else np.inf
        behind, gap = min(up, down), max(highest - lowest, 1e-300)
        depth = min(behind / gap, 1.0) * (BINS - 4) + (behind > 0) if behind <= gap + margin else BINS - 1.0
        rank = (2 * group + (down < up)) * BINS + int(depth)
        ranks[place] = rank
        counts[np.uintp(rank)] += 1
    parkable = 0
    for side in range(len(counts) // BINS):
        parkable += counts[side * BINS + BINS - 1]
    return parkable


@compiled
def choose_block(
    active: Indices, ranks: Array, counts: Array, room: int, chosen: Array, block: Indices
) -> int:
    """Fill `block` with the variables already `chosen` and `room` more, and return its length.

    The room is shared evenly between groups and directions, so that every variable finds partners. Within a
    bin that does not fit, variables are taken at even intervals: rows often come sorted, and tied.
    """
    sides = len(counts) // (2 * BINS)
    quotas = counts[sides * BINS :]
    for turn in range(2):
        for side in range(sides):
            share = room // (sides - side) if turn == 0 else room
            for rank in range(side * BINS, side * BINS + BINS - 1):
                extra = min(counts[rank] - quotas[rank], share)
                quotas[rank] += extra
                share -= extra
                room -= extra
    length = 0
    for place in range(len(active)):
        variable, rank = at(active, place), at(ranks, place)
        take = chosen[np.uintp(variable)]
        if at(quotas, rank):
            take |= (place * 2654435769 & 0xFFFFFFFF) * counts[rank] >> 32 < quotas[rank]
            counts[rank] -= 1
            quotas[rank] -= take
        if take and length < len(block):
            block[length] = variable
            chosen[variable] = False
            length += 1
    return length


@compiled
def find_doubtful(gradient: Vector, drift: Vector, status: Array, n_groups: int, doubtful: Indices) -> int:
    """List the variables whose gradient has drifted, and could in truth be an extreme. Return their number."""
    length = 0
    for group in range(n_groups):
        lowest, highest = np.inf, -np.inf
        for variable in range(len(status)):
            if status[variable] >> 2 == group:
                if status[variable] & CAN_RISE and gradient[variable] + drift[variable] < lowest:
                    lowest = gradient[variable] + drift[variable]
                if status[variable] & CAN_FALL and gradient[variable] - drift[variable] > highest:
                    highest = gradient[variable] - drift[variable]
        for variable in range(len(status)):
            # Written so that NaN, from a float32 overflow, is doubtful.
            low = status[variable] & CAN_RISE and not gradient[variable] - drift[variable] > lowest
            high = status[variable] & CAN_FALL and not gradient[variable] + drift[variable] < highest
            if (low or high) and status[variable] >> 2 == group and drift[variable] != 0:
                doubtful[length] = variable
                length += 1
    return length
