"""The working-set loop (Joachims, 1999): which subproblem to solve next, when to check, and when to stop."""

import math

import numpy as np

from widemargin import costs
from widemargin.compiled import clock
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.compiled.vectors import padded
from widemargin.operators.base import Operator
from widemargin.planning.fit import ProblemPlan
from widemargin.solver.gap import is_optimal, unit_size
from widemargin.solver.problem import MARGIN, DualProblem, Limits, Solution, Stop
from widemargin.solver.protocols import Shard
from widemargin.solver.shard import LocalShard
from widemargin.solver.subproblem import SubproblemSolver

# With a likely error past this multiple of the tolerance, a model's own values would be rounded by more than that.
_MOST_ERROR = 2
# Once the gap is small, a margin must show within this multiple of the work so far, or this many nanoseconds.
# One that takes longer is so thin that it stands for a C in the tens of thousands or more.
_MARGIN_PATIENCE, _LEAST_MARGIN_PATIENCE = 4, 200e6
# A detector's tilt orders its boundary rows only to within the gap, so the gap is cut by this further factor.
# That may take as long as the work so far, and this many nanoseconds.
_POLISH, _LEAST_POLISH = 100, 1e6


class _Progress:
    """Why a solve always ends: the gap must keep halving, within an amount of work that grows with its size."""

    def __init__(self, variables: int) -> None:
        self._steps_allowed = 10_000_000 + 5_000 * variables
        self._best, self._steps, self.failed_checks = math.inf, 0, 0

    def note_round(self, gap: float, steps: int, likely_error: float) -> None:
        # Close to the rounding error, steps mostly undo one another.
        self._steps += max(steps, 1000) * (100 if gap < 30 * likely_error else 1)
        if gap < self._best / 2:
            self._best, self._steps = gap, 0

    def reason_to_stop(self) -> Stop | None:
        if self.failed_checks > 50:
            return Stop.ROUNDING
        return Stop.STALLED if self._steps > self._steps_allowed else None


class WorkingSetLoop:
    """Solves a shard's problem to a gap that float64 confirms on every variable."""

    def __init__(self, problem: DualProblem, shard: Shard, plan: ProblemPlan, limits: Limits) -> None:
        self.problem, self.shard, self.plan, self.limits = problem, shard, plan, limits
        count = len(problem.linear)
        self.subproblems = SubproblemSolver(shard.square, min(count, plan.max_working_set))
        # A smaller working set would cost less to compute than the bookkeeping of its round.
        balanced = math.isqrt(int((shard.round_cost + costs.ROUND_VARIABLE * count) / shard.value_cost))
        self.min_working_set = padded(max(costs.MIN_WORKING_SET, balanced))
        self.progress = _Progress(count)
        # Even past the deadline, a warm start runs as long as its first gradient took, so that resuming gains.
        # Any other start but zero is a guess, which takes some rounds to become a sensible model.
        self.least_spent = shard.spent * (2 if problem.is_resumed else 1.3)
        self.steps = self.rounds = 0
        starts_small = count > costs.SMALL_PROBLEM and not problem.is_resumed
        self.most_moved = costs.FIRST_WORKING_SET // 4 if starts_small else count
        # Of the gap. The bound is from the last check.
        self.likely_error = self.error_bound = 0.0
        self.spent_at_unshrink = self.unshrink_gap = self.unshrinking_cost = 0.0
        self.margin_due = self.polish_due = math.inf

    def run(self) -> Solution:
        shard, checked_gap = self.shard, math.inf
        while True:
            stop = self.descend()
            self.error_bound = shard.check()
            self.report()
            self.likely_error = shard.likely_error(np.float64)
            if is_optimal(shard.gap, self.error_bound, self.tolerance()):
                stop = Stop.CONVERGED
            elif stop in (None, Stop.STALLED) and shard.dtype is np.float32:
                # A check corrects the gradient, so float32 can go on for as long as each check finds a gain.
                if stop is Stop.STALLED or not shard.gap < checked_gap / 3:
                    shard.dtype = np.float64
                self.progress, checked_gap, stop = _Progress(len(shard.coef)), shard.gap, None
            elif stop is None and not shard.gap > self.needed_gap():
                stop = Stop.ROUNDING
            self.progress.failed_checks += 1
            # `descend` may find nothing to do, and return before it has looked at the limits.
            if stop := stop or self.reason_to_stop():
                return self.solution(stop)

    def descend(self) -> Stop | None:
        """Solve subproblems until a check is due, or until there is a reason to stop."""
        shard, stuck = self.shard, False
        while True:
            raise_if_abandoned()
            self.report()
            review = self.rounds % 4 == 3
            overdue = review and self.is_unshrinking_overdue()
            if review:
                self.likely_error = shard.likely_error(shard.dtype)
            if stuck or overdue or not shard.gap > max(self.goal(), self.unshrink_gap):
                shard.unshrink()
                self.spent_at_unshrink, self.unshrink_gap, self.unshrinking_cost = self.spent(), 0.0, 0.0
                if stuck or not shard.gap > self.goal():
                    return None
            if stop := self.reason_to_stop():
                return stop
            stuck = not self.take_round()

    def take_round(self) -> int:
        """Select a working set, solve for it, and update the gradient. Return how many variables moved."""
        shard, plan = self.shard, self.plan
        # Keep several violators active for each free variable, or unshrinking undoes what the free ones reach.
        most = plan.max_active and max(plan.max_active, 5 * min(shard.n_free, costs.MAX_WORKING_SET))
        if most and shard.n_active > 4 * most and shard.shrink_to(most):
            self.unshrink_gap = costs.WORKING_SET_GAIN * shard.gap
        # A working set should hold the free variables, which all move together, and as many newcomers.
        # It starts small, as there may be only a dozen support vectors.
        least = min(self.min_working_set, padded(4 * self.most_moved))
        size = min(max(least, 2 * shard.n_free), plan.max_working_set)
        chosen = shard.select_working_set(size)
        gain = 1e-5 if shard.n_active <= min(costs.SMALL_PROBLEM, size) else costs.WORKING_SET_GAIN
        target, remaining = max(0.9 * self.goal(), gain * shard.gap), self.limits.max_steps - self.steps
        if self.problem.tie_width and shard.gap <= self.needed_gap():
            remaining = min(remaining, self.steps // 2 + 3000)
        steps = self.subproblems.solve(chosen, target, remaining, shard.dtype)
        moved = shard.apply(chosen)
        self.steps += steps
        self.rounds += 1
        self.most_moved = max(self.most_moved, moved)
        self.progress.note_round(shard.gap, steps, self.likely_error if shard.dtype is np.float64 else 0.0)
        return moved

    def solution(self, stop: Stop) -> Solution:
        shard, tolerance = self.shard, self.tolerance()
        likely = shard.gap <= tolerance and self.likely_error <= _MOST_ERROR * tolerance
        unproven = tolerance if likely and stop not in (Stop.CONVERGED, Stop.MAX_TIME) else None
        state = shard.offsets, self.unit(), shard.products(), unproven
        return Solution(shard.coef, shard.gap, self.steps, stop, *state)

    def report(self) -> None:
        if self.limits.listener is not None:
            self.limits.listener(self.shard.gap / max(self.tolerance() / self.limits.tol, 1e-300))

    def unit(self) -> float:
        return unit_size(self.problem.unit, self.shard.offsets) if self.problem.unit else 1.0

    def tolerance(self) -> float:
        return self.limits.tol * self.problem.tol_scale * self.unit()

    def goal(self) -> float:
        """The gap at which to check. A tilted problem is solved more closely for as long as that comes cheaply."""
        needed = self.needed_gap()
        if not self.problem.tie_width:
            return needed
        if self.shard.gap <= needed:
            # An earlier solution that is still good enough was polished when it was found.
            due = 2 * self.spent() + _LEAST_POLISH if self.rounds or not self.problem.is_resumed else -1
            self.polish_due = min(self.polish_due, due)
        polished = min(needed, max(needed / _POLISH, self.likely_error))
        return needed if self.spent() > self.polish_due else polished

    def needed_gap(self) -> float:
        """The tolerance, or more where rounding would hide further progress."""
        tolerance = self.tolerance()
        if self.shard.dtype is np.float32:
            return max(0.9 * tolerance, self.likely_error)
        if self.likely_error > _MOST_ERROR * tolerance:
            return self.likely_error / _MOST_ERROR
        return 0.99 * tolerance - min(max(self.likely_error, self.error_bound), tolerance / 2)

    def is_unshrinking_overdue(self) -> bool:
        """Variables shrunk by mistake waste all the work done without them, so that work is kept bounded."""
        allowed = (self.spent() - self.spent_at_unshrink) / 3
        # The cost takes a pass over all variables to find, and hardly ever falls.
        if allowed > self.unshrinking_cost:
            self.unshrinking_cost = self.shard.unshrinking_cost()
        return allowed > self.unshrinking_cost

    def spent(self) -> float:
        return self.shard.spent + self.subproblems.spent

    def reason_to_stop(self) -> Stop | None:
        if self.steps >= self.limits.max_steps:
            return Stop.MAX_ITER
        if self.rounds and self.spent() >= self.least_spent and clock.now() >= self.limits.deadline:
            return Stop.MAX_TIME
        # Without bounds the coefficients may grow for ever, and their rounding shows it first.
        is_noisy = self.shard.dtype is np.float64 and self.likely_error > max(self.limits.tol, 1e-4)
        if is_noisy and np.isinf(self.problem.upper).any():
            return Stop.ROUNDING
        return Stop.NO_MARGIN if self.has_no_margin() else self.progress.reason_to_stop()

    def has_no_margin(self) -> bool:
        """Where classes overlap, the margin of a nu problem falls along with the gap, and may never stop falling."""
        problem, gap = self.problem, self.shard.gap
        # While some variables are shrunk, the gap is only that of the others.
        if problem.unit != MARGIN or not self.rounds or self.shard.n_active < len(problem.linear):
            return False
        if gap < self.unit():
            self.margin_due = math.inf
        elif self.margin_due == math.inf:
            # This is about where LIBSVM stops, whose tolerance is not in units of the margin.
            small = min(self.limits.tol, 1e-3) * float((problem.upper - problem.lower).mean())
            if gap < small and gap < small * self.subproblems.spread():
                self.margin_due = max(_MARGIN_PATIENCE * self.spent(), _LEAST_MARGIN_PATIENCE)
        return self.spent() > self.margin_due


def solve(problem: DualProblem, kernel: Operator, plan: ProblemPlan, limits: Limits) -> Solution:
    """The `Solver` for problems with a sum constraint, in this process."""
    shard = LocalShard(problem, kernel, plan.shrinking, plan.dtype_for(kernel))
    return WorkingSetLoop(problem, shard, plan, limits).run()
