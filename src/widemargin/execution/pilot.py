"""Solving a large problem roughly on a sample of its rows first, to learn what kind it is and where to start.

Where most support vectors sit on their bound, the solver spends its rounds finding them, a working set at a time.
The sample's model points nearly all of them out at once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin import costs
from widemargin.arrays import Indices, Vector
from widemargin.compiled import clock
from widemargin.operators.base import Operator
from widemargin.planning.fit import Forecast
from widemargin.solver.problem import DualProblem, Limits, Solution, Stop
from widemargin.solver.start import fill, scrambled

SolveOnRows = Callable[[DualProblem, Indices, Limits], Solution]

_FEWEST_OF_A_SIGN = 16
# Given the whole problem's total C, the sample would be fitted far more closely than the whole.
_SOFTENING = 4.0
_TOL, _STEPS_A_ROW = 0.1, 24
# Of a time limit. A whole fit takes many times longer than its pilot, so one that needs more will be cut short anyway.
_SHARE_OF_THE_TIME = 1 / 4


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


class Pilot:
    """A rough solution on some of the `rows` that a problem's variables belong to.

    `support` and `free` are the shares of the sample that are support vectors, and free ones. There is no
    `solution` if the problem cannot be sampled, or not in time.
    """

    solution: Any = None
    support = free = 0.0

    def __init__(
        self, problem: DualProblem, kernel: Operator, rows: Indices, limits: Limits, solve: SolveOnRows
    ) -> None:
        self._problem, self._kernel, self._rows, self._limits = problem, kernel, rows, limits
        places = (scrambled(len(rows)) < 2**32 // costs.PILOT_STRIDE).nonzero()[0]
        variables = np.concatenate([places + first for first in range(0, len(problem.linear), len(rows))])
        if np.isinf(problem.upper).any() or (sample := _sample_problem(problem, variables)) is None:
            return
        self._sampled, count, now = rows[places], len(places), clock.now()
        deadline = now + (limits.deadline - now) * _SHARE_OF_THE_TIME
        solution = solve(sample, self._sampled, Limits(max(limits.tol, _TOL), _STEPS_A_ROW * count, deadline))
        if solution.stop is not Stop.MAX_TIME:
            self.solution, self.support = solution, np.count_nonzero(coef := solution.coef) / count
            self.free = np.count_nonzero((sample.lower < coef) & (coef < sample.upper)) / count

    def forecast(self, is_classifier: bool) -> Forecast:
        if not self.support:
            return Forecast(0.0, 0.0)
        # A sample has a larger share of support vectors than the whole does. On wide rows it says little.
        problem, support = self._problem, self.support**2
        if is_classifier:
            # The hinge loss on other rows is close to the whole problem's share.
            places = (scrambled(len(self._rows)) >= 2**32 - 2**32 // costs.PILOT_STRIDE).nonzero()[0]
            shortfalls = self.solution.offsets[problem.groups[places]] - self._gradient(places)
            losses = np.maximum(np.sign(problem.lower + problem.upper)[places] * shortfalls, 0)
            support = min(support, float(losses.mean()) / max(self.solution.unit, 1e-300))
        return Forecast(support, support * self.free / self.support)

    def started(self) -> DualProblem:
        """The same problem, with a better start if the sample suggests one."""
        problem, solution, limits, count = self._problem, self.solution, self._limits, len(self._rows)
        if solution is None:
            return problem
        if starts_at_zero := not problem.totals.any():
            # This start is a poor model for the first rounds, and its gradient is one long product. If a
            # limit will surely cut the fit short, zero is better.
            cost = 2 * self._kernel.product_cost(count, int(self.support * count))
            is_mostly_bound = self.free < (1 - costs.PILOT_BOUND_SHARE) * self.support
            if not is_mostly_bound or limits.max_steps < solution.steps or not limits.has_time_for(cost):
                return problem

        # Each sign's total goes to the variables that violate most under the sample's model.
        bound = problem.lower + problem.upper
        order = np.argsort(np.sign(bound) * self._gradient(np.arange(count)))
        sides = order[bound[order] > 0], order[bound[order] < 0]
        expected = min(_SOFTENING * np.abs(solution.coef).sum() / 2, *(abs(bound[s].sum()) for s in sides))
        total = expected if starts_at_zero else float(abs(problem.totals[0]))
        return problem._replace(start=fill(total, bound, sides[0]) + fill(total, bound, sides[1]))

    def _gradient(self, places: Indices) -> Vector:
        """That of the sample's model, for the variables of the rows at `places`."""
        net = self.solution.coef.reshape(-1, len(self._sampled)).sum(axis=0)
        dtype = np.float32 if self._kernel.supports_float32 else np.float64
        sums = self._kernel.product(self._rows[places], self._sampled[net != 0], net[net != 0], dtype)
        return (self._problem.linear.reshape(-1, len(self._rows))[:, places] + sums).ravel()
