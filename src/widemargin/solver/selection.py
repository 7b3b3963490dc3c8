"""The passes over a shard's variables: finding the extremes, choosing a block, shrinking and checking."""

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import brief
from widemargin.compiled.vectors import at

# A variable's status is these bits, plus its group times GROUP.
CAN_RISE, CAN_FALL, GROUP = 1, 2, 4
FREE = CAN_RISE | CAN_FALL
BINS = 512
# By a status bit: infinite where the way is barred. A branch on the status would often be mispredicted.
_BARS = np.array([np.inf, 0, 0])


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
            # Each test fails nearly always, and so is predicted, whichever way the status falls.
            if ((bits & ~CAN_FALL) == rises) & (slope < lowest):
                lowest = slope
            if ((bits & ~CAN_RISE) == falls) & (slope > highest):
                highest = slope
        extremes[2 * group], extremes[2 * group + 1] = lowest, highest
        offsets[group] = (
            highest if lowest == np.inf else lowest if highest == -np.inf else (lowest + highest) / 2
        )
        gap = max(gap, highest - lowest)
    return gap


@brief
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

    Each group and direction has `BINS` of `counts`. Bin 0 is for the extreme itself, and the last but two for
    variables that are nearly violating. The last holds those more than `margin` from it, which can be parked:
    their number is returned.
    """
    for rank in range(len(counts)):
        counts[rank] = 0
    for place in range(len(active)):
        variable = at(active, place)
        slope, bits = at(gradient, variable), at(status, variable)
        group = bits >> 2
        lowest, highest = at(extremes, 2 * group), at(extremes, 2 * group + 1)
        up = max(slope - lowest, at(_BARS, bits & CAN_RISE))
        down = max(highest - slope, at(_BARS, bits & CAN_FALL))
        behind, gap = min(up, down), max(highest - lowest, 1e-300)
        depth = min(behind / gap, 1.0) * (BINS - 4) + (behind > 0) if behind <= gap + margin else BINS - 1.0
        rank = (2 * group + (down < up)) * BINS + int(depth)
        ranks[np.uintp(place)] = rank
        counts[np.uintp(rank)] += 1
    parkable = 0
    for side in range(len(extremes)):
        parkable += counts[side * BINS + BINS - 1]
    return parkable


@brief
def split_off_parkable(active: Indices, ranks: Array, staying: Indices, parked: Indices) -> None:
    """Deal the active variables into the two lists, and keep the ranks in step with the first."""
    stayed = 0
    for place in range(len(active)):
        if ranks[place] & BINS - 1 == BINS - 1:
            parked[place - stayed] = active[place]
        else:
            staying[stayed], ranks[stayed] = active[place], ranks[place]
            stayed += 1


@brief
def choose_block(
    active: Indices,
    ranks: Array,
    counts: Array,
    status: Array,
    last_moved: Indices,
    chosen: Array,
    block: Indices,
) -> int:
    """Fill `block`, and return its length. `chosen` is all false, before and after.

    Up to half goes to the free variables that just moved, since they will move again when their neighbours
    do. The rest is shared evenly between groups and directions, so that every variable finds partners.
    Ties are broken as if at random: rows often come sorted.
    """
    free = 0
    for variable in last_moved:
        free += status[variable] & FREE == FREE
    room, credit = len(block), 0
    for variable in last_moved:
        if status[variable] & FREE == FREE:
            credit += min(free, len(block) // 2)
            if credit >= free:
                chosen[variable] = True
                credit -= free
                room -= 1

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
            length += 1
    for variable in last_moved:
        chosen[variable] = False
    return length


@brief
def find_doubtful(
    gradient: Vector, drift: Vector, status: Array, n_groups: int, width: float, doubtful: Indices
) -> int:
    """List the variables whose gradient could in truth be within `width` of an extreme. Return their number."""
    length = 0
    for group in range(n_groups):
        lowest, highest = np.inf, -np.inf
        rises, falls = CAN_RISE + group * GROUP, CAN_FALL + group * GROUP
        for variable in range(len(status)):
            bits, slope, error = at(status, variable), at(gradient, variable), at(drift, variable)
            if ((bits & ~CAN_FALL) == rises) & (slope + error < lowest):
                lowest = slope + error
            if ((bits & ~CAN_RISE) == falls) & (slope - error > highest):
                highest = slope - error
        for variable in range(len(status)):
            bits, slope, error = at(status, variable), at(gradient, variable), at(drift, variable)
            # Written so that NaN, from a float32 overflow, is doubtful.
            low = ((bits & ~CAN_FALL) == rises) & (not slope - error > lowest + width)
            high = ((bits & ~CAN_RISE) == falls) & (not slope + error < highest - width)
            if low | high:
                doubtful[length] = variable
                length += 1
    return length


@brief
def find_overshoot(
    doubtful: Indices, gradient: Vector, drift: Vector, status: Array, extremes: Vector
) -> float:
    """The furthest that a true gradient can lie beyond its group's extremes."""
    furthest = 0.0
    for variable in doubtful:
        bits, slope, error = at(status, variable), at(gradient, variable), at(drift, variable)
        group = bits >> 2
        if bits & CAN_RISE:
            furthest = max(furthest, error - (slope - at(extremes, 2 * group)))
        if bits & CAN_FALL:
            furthest = max(furthest, error - (at(extremes, 2 * group + 1) - slope))
    return furthest


def statuses(coef: Vector, lower: Vector, upper: Vector, groups: Array | None) -> Array:
    bits = (coef < upper) * CAN_RISE + (coef > lower) * CAN_FALL
    return (bits if groups is None else bits + groups * GROUP).astype(np.int8)
