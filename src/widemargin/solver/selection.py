"""The passes over a shard's variables that choose a working set, and the variables to shrink."""

import numpy as np

from widemargin.arrays import Array, Arrays, Indices
from widemargin.compiled.jit import brief
from widemargin.compiled.vectors import at
from widemargin.solver.gap import CAN_FALL, CAN_RISE, FREE

BINS = 512
# Indexed by a status bit: infinite if the variable cannot move that way. A branch would often be mispredicted.
_BARS = np.array([np.inf, 0, 0])


@brief
def rank_violations(active: Indices, state: Arrays, margin: float, ranks: Array, counts: Array) -> int:
    """Sort the active variables into bins, by the gap that each makes with its group's opposite extreme.

    Each group and direction has `BINS` of `counts`. Bin 0 is for the extreme itself, and the last but two for
    variables that are nearly violating. The last holds those more than `margin` from it, which can be shrunk:
    their number is returned. `state` is the gradient, the status and the extremes.
    """
    gradient, status, extremes = state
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
    shrinkable = 0
    for side in range(len(extremes)):
        shrinkable += counts[side * BINS + BINS - 1]
    return shrinkable


@brief
def split_off_shrinkable(active: Indices, ranks: Array, staying: Indices, shrunk: Indices) -> None:
    """Deal the active variables into the two lists, and keep the ranks in step with the first."""
    stayed = 0
    for place in range(len(active)):
        if ranks[place] & BINS - 1 == BINS - 1:
            shrunk[place - stayed] = active[place]
        else:
            staying[stayed], ranks[stayed] = active[place], ranks[place]
            stayed += 1


@brief
def choose_working_set(active: Indices, state: Arrays, last_moved: Indices, working_set: Indices) -> int:
    """Fill `working_set`, and return its length. `chosen` is all false, before and after.

    Up to half goes to the free variables that just moved, since they will move again when their neighbours
    do. The rest is shared evenly between groups and directions, so that every variable finds partners.
    Ties are broken as if at random: rows often come sorted.
    """
    (ranks, counts, status, chosen), free = state, 0
    for variable in last_moved:
        free += status[variable] & FREE == FREE
    room, credit = len(working_set), 0
    for variable in last_moved:
        if status[variable] & FREE == FREE:
            credit += min(free, len(working_set) // 2)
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
        if take and length < len(working_set):
            working_set[length] = variable
            length += 1
    for variable in last_moved:
        chosen[variable] = False
    return length
