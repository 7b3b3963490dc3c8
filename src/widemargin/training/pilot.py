"""A start for a large problem, from the solution on a sample of its rows.

Where most support vectors sit on their bound, the solver spends its rounds finding them, a block at a time. The
sample's model points nearly all of them out at once.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from widemargin.arrays import Indices
from widemargin.kernels.operator import Operator
from widemargin.solver.loop import Limits
from widemargin.solver.problem import DualProblem, Solution
from widemargin.training.formulations import fill, fill_in_order, scattered

_FEWEST_ROWS, _ROWS_FOR_EACH_SAMPLED, _FEWEST_OF_A_SIGN = 4000, 12, 16
# With the whole problem's C for each unit of weight, the sample would be fitted far more closely than the whole.
_SOFTENING = 4.0
# The sample's solution need only be rough.
_TOL, _STEPS_A_ROW = 0.1, 24
# With a smaller share of support vectors on their bound, too many are misplaced for the start to pay.
_WORTH_FOLLOWING = 0.6


def _sampled(problem: DualProblem, variables: Indices, softening: float) -> DualProblem | None:
    """The problem on some variables, which stand in for all others of their sign. None if a sign has too few."""
    bound = problem.lower + problem.upper
    scaled, start = bound[variables], np.zeros(len(variables))
    for side in bound > 0, bound < 0:
        if (own := side[variables]).sum() >= _FEWEST_OF_A_SIGN:
            scaled[own] *= bound[side].sum() / scaled[own].sum() / softening
            start[own] = fill(abs(problem.start[side].sum()), np.abs(scaled[own]))
        elif side.any():
            return None
    return problem._replace(
        linear=problem.linear[variables],
        lower=np.minimum(scaled, 0),
        upper=np.maximum(scaled, 0),
        start=np.sign(scaled) * start,
        groups=None if problem.groups is None else problem.groups[variables],
    )


def piloted(
    problem: DualProblem,
    kernel: Operator,
    rows: Indices,
    limits: Limits,
    optimise: Callable[[DualProblem, Indices, Limits], Solution],
) -> DualProblem:
    """The same problem, with a better start if a sample suggests one. Its variables belong to these `rows`."""
    count, bound = len(rows), problem.lower + problem.upper
    # A fit that may be cut short should have a sensible model all along, and no long first step.
    limited = limits.max_steps is not None or limits.deadline < math.inf
    if count < _FEWEST_ROWS or problem.is_resumed or limited or np.isinf(bound).any():
        return problem
    chosen = np.sort(scattered(count)[: count // _ROWS_FOR_EACH_SAMPLED])
    variables = np.concatenate([chosen + first for first in range(0, len(bound), count)])
    # The nu forms fix each sign's total, and their usual start is arbitrary.
    fixed = problem.start.any()
    if (sample := _sampled(problem, variables, 1.0 if fixed else _SOFTENING)) is None:
        return problem
    rough = dataclasses.replace(limits, tol=max(limits.tol, _TOL), max_steps=_STEPS_A_ROW * len(chosen))
    coef = optimise(sample, rows[chosen], rough).coef
    if not fixed and np.count_nonzero(
        coef == sample.lower + sample.upper
    ) <= _WORTH_FOLLOWING * np.count_nonzero(coef):
        return problem

    net = coef.reshape(-1, len(chosen)).sum(axis=0)
    sums = kernel.product(rows, rows[chosen[net != 0]], net[net != 0], not kernel.has_fast_form)
    # Each sign's total goes to the variables that most want to leave zero.
    order = np.argsort(np.sign(bound) * (problem.linear + np.resize(sums, len(bound))))
    sides = order[bound[order] > 0], order[bound[order] < 0]
    shared = min(_SOFTENING * np.abs(coef).sum() / 2, *(abs(bound[side].sum()) for side in sides))
    start = np.zeros(len(bound))
    for side in sides:
        start[side] = fill_in_order(abs(problem.start[side].sum()) if fixed else shared, np.abs(bound[side]))
    return problem._replace(start=np.sign(bound) * start)
