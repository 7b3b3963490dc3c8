"""Solving a large problem roughly on a sample of its rows first, to learn what kind it is and where to start.

Where most support vectors sit on their bound, the solver spends its rounds finding them, a working set at a time.
The sample's model points nearly all of them out at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from widemargin import costs
from widemargin.arrays import Indices, Vector
from widemargin.compiled import clock
from widemargin.operators.base import Operator
from widemargin.planning.fit import Forecast
from widemargin.solver.problem import DualProblem, Limits, Listener, Solution, Stop
from widemargin.solver.start import fill, scrambled

SolveOnRows = Callable[[DualProblem, Indices, Limits, Listener], Solution]

_FEWEST_OF_A_SIGN = 16
# Given the whole problem's total C, the sample would be fitted far more closely than the whole.
_SOFTENING = 4.0
_TOL, _STEPS_A_ROW = 0.1, 24
# Of a time limit. A whole fit takes many times longer than its pilot, so one that needs more will be cut short anyway.
_SHARE_OF_THE_TIME = 1 / 4


class _Pilot(NamedTuple):
    # Places among the problem's rows.
    sampled: Indices
    solution: Solution
    # The shares of the sample's rows that are support vectors, and that are free ones.
    support_share: float
    free_share: float

    def gradient(self, problem: DualProblem, kernel: Operator, rows: Indices, places: Indices) -> Vector:
        """That of the sample's model, for the variables of the rows at `places`."""
        net = self.solution.coef.reshape(-1, len(self.sampled)).sum(axis=0)
        dtype = np.float32 if kernel.supports_float32 else np.float64
        sums = kernel.product(rows[places], rows[self.sampled[net != 0]], net[net != 0], dtype)
        return (problem.linear.reshape(-1, len(rows))[:, places] + sums).ravel()


def _sample_problem(problem: DualProblem, variables: Indices) -> DualProblem | None:
    """The problem on some variables, which stand in for all others of their sign. None if a sign has too few."""
    bound, softening = problem.lower + problem.upper, 1 if problem.totals.any() else _SOFTENING
    scaled = bound[variables]
    for side in bound > 0, bound < 0:
        if (own := side[variables]).sum() >= _FEWEST_OF_A_SIGN:
            scaled[own] *= bound[side].sum() / scaled[own].sum() / softening
        elif side.any():
            return None
    return problem.restricted(variables)._replace(lower=np.minimum(scaled, 0), upper=np.maximum(scaled, 0))


def _run_pilot(problem: DualProblem, rows: Indices, limits: Limits, solve: SolveOnRows) -> _Pilot | None:
    """The problem's variables belong to these `rows`. None if it cannot be sampled, or not in time."""
    sampled = (scrambled(len(rows)) < 2**32 // costs.PILOT_STRIDE).nonzero()[0]
    variables = np.concatenate([sampled + first for first in range(0, len(problem.linear), len(rows))])
    if np.isinf(problem.upper).any() or (sample := _sample_problem(problem, variables)) is None:
        return None
    now = clock.now()
    deadline = now + (limits.deadline - now) * _SHARE_OF_THE_TIME
    solution = solve(
        sample, rows[sampled], Limits(max(limits.tol, _TOL), _STEPS_A_ROW * len(sampled), deadline), None
    )
    if solution.stop is Stop.MAX_TIME:
        return None
    free = (sample.lower < solution.coef) & (solution.coef < sample.upper)
    return _Pilot(
        sampled,
        solution,
        np.count_nonzero(solution.coef) / len(sampled),
        np.count_nonzero(free) / len(sampled),
    )


def forecast(
    problem: DualProblem,
    kernel: Operator,
    rows: Indices,
    limits: Limits,
    solve: SolveOnRows,
    is_classifier: bool,
) -> Forecast:
    pilot = _run_pilot(problem, rows, limits, solve)
    if pilot is None or not pilot.support_share:
        return Forecast(0.0, 0.0)
    # A sample has a larger share of support vectors than the whole does. On wide rows it says little.
    support = pilot.support_share**2
    if is_classifier:
        # The hinge loss on other rows is close to the whole problem's share.
        places = (scrambled(len(rows)) >= 2**32 - 2**32 // costs.PILOT_STRIDE).nonzero()[0]
        offsets, signs = (
            pilot.solution.offsets[problem.groups[places]],
            np.sign(problem.lower + problem.upper)[places],
        )
        losses = np.maximum(signs * (offsets - pilot.gradient(problem, kernel, rows, places)), 0)
        support = min(support, float(losses.mean()) / max(pilot.solution.unit, 1e-300))
    return Forecast(support, support * pilot.free_share / pilot.support_share)


def with_pilot_start(
    problem: DualProblem, kernel: Operator, rows: Indices, limits: Limits, solve: SolveOnRows
) -> DualProblem:
    """The same problem, with a better start if a sample suggests one."""
    if (pilot := _run_pilot(problem, rows, limits, solve)) is None:
        return problem
    if starts_at_zero := not problem.totals.any():
        # This start is a poor model until some rounds have mended it, and its gradient is one long product. If a
        # limit will surely cut the fit short, zero is better.
        cost = 2 * kernel.product_cost(len(rows), int(pilot.support_share * len(rows)))
        is_mostly_bound = pilot.free_share < (1 - costs.PILOT_BOUND_SHARE) * pilot.support_share
        if not is_mostly_bound or limits.max_steps < pilot.solution.steps or not limits.has_time_for(cost):
            return problem

    # Each sign's total goes to the variables that most want to leave zero.
    bound = problem.lower + problem.upper
    order = np.argsort(np.sign(bound) * pilot.gradient(problem, kernel, rows, np.arange(len(rows))))
    sides = order[bound[order] > 0], order[bound[order] < 0]
    total = float(abs(problem.totals[0]))
    if starts_at_zero:
        total = min(
            _SOFTENING * np.abs(pilot.solution.coef).sum() / 2, *(abs(bound[side].sum()) for side in sides)
        )
    return problem._replace(start=fill(total, bound, sides[0]) + fill(total, bound, sides[1]))
