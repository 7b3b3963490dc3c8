"""Turning an earlier solution into a feasible start for a problem that has changed."""

import numpy as np

from widemargin.arrays import Vector
from widemargin.solver.problem import DualProblem, Products
from widemargin.training.formulations import fill


def started_from(problem: DualProblem, row_coef: Vector, known: Products | None = None) -> DualProblem:
    """The same problem, starting as near to these coefficients as its constraints allow.

    There is one for each row, or one for each variable. `known` are their products, if those are at hand.
    """
    lower, upper = problem.lower, problem.upper
    bound = lower + upper
    coef = np.resize(row_coef, len(bound))
    coef[np.sign(coef) != np.sign(bound)] = 0
    if not coef.any():
        return problem
    groups = np.zeros(len(coef), np.int8) if problem.groups is None else problem.groups
    wanted = np.bincount(groups, problem.start)
    fullness = np.abs(coef) / np.abs(bound)
    fullest = fullness.max()
    if fullest > 0 and np.count_nonzero(fullness > fullest * (1 - 1e-9)) > np.count_nonzero(coef) / 2:
        # When most support vectors sat on their bound, most will sit on the new one.
        coef *= 1 / fullest
        known = known and known.scaled(1 / fullest)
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
