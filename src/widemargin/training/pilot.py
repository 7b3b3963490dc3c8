"""Solving a large problem roughly on a sample of its rows first, to learn what kind it is and where to start.

Where most support vectors sit on their bound, the solver spends its rounds finding them, a block at a time. The
sample's model points nearly all of them out at once.
"""

import dataclasses
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.kernels.operator import Operator
from widemargin.solver.loop import Limits
from widemargin.solver.problem import DualProblem, Solution, Stop
from widemargin.training.formulations import fill, fill_in_order, scrambled

Optimise = Callable[[DualProblem, Indices, Limits], Solution]

_ROWS_FOR_EACH_SAMPLED, _FEWEST_OF_A_SIGN = 12, 16
# Given the whole problem's total C, the sample would be fitted far more closely than the whole.
_SOFTENING = 4.0
_TOL, _STEPS_A_ROW = 0.1, 24
# A smaller problem takes too few rounds to gain from a start.
_FEWEST_ROWS = 4000
# With a smaller share of support vectors on their bound, too many are misplaced for the start to pay.
_WORTH_FOLLOWING = 0.6
# Nanoseconds. With dearer values, the rounds saved cost less than the misplaced support vectors do.
_DEAREST_VALUE = 1.5
# Of a time limit. A whole fit takes many times longer than its pilot, so one that needs more will be cut short anyway.
_SHARE_OF_THE_TIME = 1 / 4


class Pilot(NamedTuple):
    # Places among the problem's rows.
    sampled: Indices
    coef: Vector
    offsets: Vector
    # The shares of the sample's rows that are support vectors, and that are free ones.
    support_share: float
    free_share: float
    steps: int

    def gradient(self, problem: DualProblem, kernel: Operator, rows: Indices, places: Indices) -> Vector:
        """The sample's model's, for the variables of the rows at `places`."""
        net = self.coef.reshape(-1, len(self.sampled)).sum(axis=0)
        sums = kernel.product(
            rows[places], rows[self.sampled[net != 0]], net[net != 0], not kernel.has_fast_form
        )
        return (problem.linear.reshape(-1, len(rows))[:, places] + sums).ravel()

    def hinge_loss(self, problem: DualProblem, kernel: Operator, rows: Indices) -> float:
        """A classifier's, on rows outside the sample. It is close to the whole problem's share of support vectors."""
        places = (scrambled(len(rows)) >= 2**32 - 2**32 // _ROWS_FOR_EACH_SAMPLED).nonzero()[0]
        offsets = self.offsets if problem.groups is None else self.offsets[problem.groups[places]]
        signs = np.sign(problem.lower + problem.upper)[places]
        losses = np.maximum(signs * (offsets - self.gradient(problem, kernel, rows, places)), 0)
        return float(losses.mean()) / max(problem.unit(self.offsets) if problem.unit else 1.0, 1e-300)


def _restricted(problem: DualProblem, variables: Indices) -> DualProblem | None:
    """The problem on some variables, which stand in for all others of their sign. None if a sign has too few."""
    bound = problem.lower + problem.upper
    scaled, start = bound[variables], np.zeros(len(variables))
    for side in bound > 0, bound < 0:
        if (own := side[variables]).sum() >= _FEWEST_OF_A_SIGN:
            total = abs(problem.start[side].sum())
            scaled[own] *= bound[side].sum() / scaled[own].sum() / (1 if total else _SOFTENING)
            start[own] = fill(total, np.abs(scaled[own]))
        elif side.any():
            return None
    return problem._replace(
        linear=problem.linear[variables],
        lower=np.minimum(scaled, 0),
        upper=np.maximum(scaled, 0),
        start=np.sign(scaled) * start,
        groups=None if problem.groups is None else problem.groups[variables],
    )


def run_pilot(problem: DualProblem, rows: Indices, limits: Limits, optimise: Optimise) -> Pilot | None:
    """The problem's variables belong to these `rows`. None if it cannot be sampled, or not in time."""
    sampled = (scrambled(len(rows)) < 2**32 // _ROWS_FOR_EACH_SAMPLED).nonzero()[0]
    variables = np.concatenate([sampled + first for first in range(0, len(problem.linear), len(rows))])
    if np.isinf(problem.upper).any() or (sample := _restricted(problem, variables)) is None:
        return None
    now = time.monotonic()
    rough = dataclasses.replace(
        limits,
        tol=max(limits.tol, _TOL),
        max_steps=_STEPS_A_ROW * len(sampled),
        deadline=now + (limits.deadline - now) * _SHARE_OF_THE_TIME,
    )
    coef, offsets, *_, steps, stop, _ = optimise(sample, rows[sampled], rough)
    if stop is Stop.MAX_TIME:
        return None
    free = (sample.lower < coef) & (coef < sample.upper)
    shares = np.count_nonzero(coef) / len(sampled), np.count_nonzero(free) / len(sampled)
    return Pilot(sampled, coef, offsets, *shares, steps)


def piloted(
    problem: DualProblem, kernel: Operator, rows: Indices, limits: Limits, optimise: Optimise
) -> DualProblem:
    """The same problem, with a better start if a sample suggests one."""
    if len(rows) < _FEWEST_ROWS or problem.is_resumed:
        return problem
    # The nu forms fix each sign's total, and their usual start is arbitrary.
    fixed = problem.start.any()
    if not fixed and kernel.product_cost(len(rows), len(rows)) > _DEAREST_VALUE * len(rows) ** 2:
        return problem
    pilot = run_pilot(problem, rows, limits, optimise)
    if pilot is None or not (fixed or pilot.free_share < (1 - _WORTH_FOLLOWING) * pilot.support_share):
        return problem
    # This start is a poor model until some rounds have mended it, and its gradient is one long product. If a limit
    # will surely cut the fit short, zero is better. The nu forms have no such choice.
    cost = 2 * kernel.product_cost(len(rows), int(pilot.support_share * len(rows)))
    too_few_steps = limits.max_steps is not None and limits.max_steps < pilot.steps
    if not fixed and (too_few_steps or not limits.has_time_for(cost)):
        return problem

    # Each sign's total goes to the variables that most want to leave zero.
    bound = problem.lower + problem.upper
    order = np.argsort(np.sign(bound) * pilot.gradient(problem, kernel, rows, np.arange(len(rows))))
    sides = order[bound[order] > 0], order[bound[order] < 0]
    shared = min(_SOFTENING * np.abs(pilot.coef).sum() / 2, *(abs(bound[side].sum()) for side in sides))
    start = np.zeros(len(bound))
    for side in sides:
        start[side] = fill_in_order(abs(problem.start[side].sum()) if fixed else shared, np.abs(bound[side]))
    return problem._replace(start=np.sign(bound) * start)
