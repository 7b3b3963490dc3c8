"""Feasible starts: an arbitrary one, and one near an earlier solution."""

import math

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, Vector
from widemargin.compiled.jit import brief
from widemargin.solver.problem import DualProblem, Products


def scrambled(count: int) -> Array:
    """A 32-bit number for each row. The rows below any limit are spread evenly over all: rows often come sorted."""
    return np.arange(count, dtype=np.uint32) * np.uint32(2654435769)


@brief
def fill_in_order(total: float, amounts: Vector) -> None:
    """Cut signed `amounts` down until their magnitudes add up to `total`, each full before the next begins."""
    used, slack = 0.0, 1e-13 * total
    for place in range(len(amounts)):
        room = min(abs(amounts[place]), total)
        used += room
        # A variable that is full or empty but for rounding must be exactly so, or it would count as free.
        left = total - used
        amount = room if left >= -slack else left + room if left + room > slack else 0.0
        amounts[place] = math.copysign(amount, amounts[place]) if amount else 0.0


def fill(total: float, room: Vector, order: Array | None = None) -> Vector:
    """`fill_in_order` on a copy, by default in a scattered order."""
    order = scrambled(len(room)).argsort() if order is None else order
    amounts, out = room[order], np.zeros(len(room))
    fill_in_order(abs(total), amounts)
    out[order] = amounts
    return out


def feasible_start(problem: DualProblem) -> Vector:
    """The problem's own start, or else an arbitrary one. A group whose total is not 0 has a single sign."""
    if problem.start is not None:
        return problem.start
    start = np.zeros(len(problem.linear))
    for group, total in enumerate(problem.totals.tolist()):
        if total:
            members = problem.groups == group
            start[members] = fill(total, (problem.upper if total > 0 else problem.lower)[members])
    return start


def warm_started(
    problem: DualProblem, row_coef: Vector, known: Products | None = None, rescales: bool = True
) -> DualProblem:
    """The same problem, starting as near to these coefficients as its constraints allow.

    There is one for each row, or one for each variable. `known` are their products, if those are at hand.
    Unless it `rescales`, they were found for these very bounds.
    """
    lower, upper = problem.lower, problem.upper
    bound = lower + upper
    coef = np.resize(row_coef, len(bound))
    coef[np.sign(coef) != np.sign(bound)] = 0
    if not coef.any():
        return problem
    groups, wanted = problem.groups, problem.totals
    fullness = np.abs(coef) / np.abs(bound)
    fullest = fullness.max()
    at_bound = np.count_nonzero(fullness > fullest * (1 - 1e-9))
    if rescales and fullest > 0 and at_bound > costs.RESCALE_BOUND_SHARE * np.count_nonzero(coef):
        # When most support vectors sat on their bound, most will sit on the new one (DeCoste and Wagstaff, 2000).
        coef *= 1 / fullest
        known = known and Products(*(part * (1 / fullest) for part in known))
    elif wanted.any():
        # The nu forms fix the scale, which a fitted model may have lost.
        held = np.bincount(groups, coef)
        coef *= np.divide(wanted, held, out=np.ones(len(held)), where=held != 0)[groups]
    coef = np.where(np.abs(coef) > np.abs(bound) * (1 - 1e-9), bound, coef)

    for group, total in enumerate(wanted):
        # Free variables take up the difference first, then other support vectors, then the rest.
        for among in (lower < coef) & (coef < upper), coef != 0, True:
            members = np.flatnonzero((groups == group) & among)
            lacking = total - coef[groups == group].sum()
            if abs(lacking) <= 1e-14 * np.abs(coef).sum():
                break
            limit = (upper if lacking > 0 else lower)[members]
            room = np.abs(limit - coef[members])
            amounts = fill(abs(lacking), room)
            coef[members] = np.where(amounts == room, limit, coef[members] + np.sign(lacking) * amounts)
    return problem._replace(start=np.clip(coef, lower, upper), known=known, is_resumed=True)
