"""The working-set loop: which block to solve next, when to check, and when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.compiled import clock
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.compiled.vectors import padded
from widemargin.solver.block import BlockSolver, BlockSource
from widemargin.solver.problem import DualProblem, Solution, Stop
from widemargin.solver.shard import SMALL, Shard

Listener = Callable[[float], None] | None
# Takes `Shard`'s arguments, and gives something with its public methods.
MakeShard = Callable[[DualProblem, Any, bool, bool], Any]

LARGEST_BLOCK = 2560
# A block is left once it has cut the gap to this share: beyond that, the variables outside it matter more.
_BLOCK_GAIN = 0.2
# A float32 solve would spend a stricter tolerance on checks.
_STRICTEST_FAST_TOL = 1e-5
# Once the gap is small, a margin must show within this multiple of the work so far, or this many nanoseconds.
# One that takes longer is so thin that it stands for a C in the tens of thousands or more.
_MARGIN_PATIENCE, _LEAST_MARGIN_PATIENCE = 4, 200e6
# A tilt orders the rows on a boundary only as finely as the gap, which is worth cutting by this further factor.
# That may take as long as the work so far, and this many nanoseconds.
_POLISH, _LEAST_POLISH = 100, 1e6


@dataclass(frozen=True)
class Limits:
    tol: float = 1e-3
    max_steps: int | None = None
    # A time of `clock.now`.
    deadline: float = math.inf
    shrinking: bool = True
    largest_block: int = LARGEST_BLOCK
    # If set, rounds work on this many violators at a time, and the other rows catch up in between.
    most_active: int | None = None

    def has_time_for(self, cost: float) -> bool:
        """Whether work of this many nanoseconds on one core, by the cost model, could end before the deadline.

        It takes a quick machine for granted, so that a limit which is not reached changes nothing.
        """
        return clock.now() + cost / 4e9 < self.deadline


class _Patience:
    """Why a solve always ends: the gap must keep halving, within an amount of work that grows with its size."""

    def __init__(self, variables: int) -> None:
        self._steps_allowed = 10_000_000 + 5_000 * variables
        self._best, self._steps, self._failed_checks = math.inf, 0, 0

    def note_round(self, gap: float, steps: int, noise: float) -> None:
        # Close to the rounding error, steps mostly undo one another.
        self._steps += max(steps, 1000) * (100 if gap < 30 * noise else 1)
        if gap < self._best / 2:
            self._best, self._steps = gap, 0

    def note_failed_check(self) -> None:
        self._failed_checks += 1

    def verdict(self) -> Stop | None:
        if self._failed_checks > 50:
            return Stop.ROUNDING
        return Stop.STALLED if self._steps > self._steps_allowed else None


class _Solve:
    def __init__(
        self,
        problem: DualProblem,
        kernel: BlockSource,
        limits: Limits,
        listener: Listener,
        make_shard: MakeShard,
    ) -> None:
        self.problem, self.limits, self.listener = problem, limits, listener
        count = len(problem.linear)
        precise = count <= SMALL or limits.tol < _STRICTEST_FAST_TOL or not kernel.has_fast_form
        self.shard: Shard = make_shard(problem, kernel, limits.shrinking, precise)
        self.blocks = BlockSolver(kernel, min(count, limits.largest_block))
        # A smaller block would cost less to compute than the bookkeeping of its round.
        self.least_block = padded(
            max(128, math.isqrt(int((self.shard.round_cost + 5 * count) / kernel.value_cost)))
        )
        self.patience = _Patience(count)
        # However late it is, going on from an earlier solution must gain more than it takes to set that up.
        # Any other start but zero is a guess, which takes some rounds to become a sensible model.
        self.least_spent = self.shard.spent * (2 if problem.is_resumed else 1.3)
        self.steps = self.rounds = 0
        self.most_moved = 64 if count > SMALL and not problem.is_resumed else count
        # The likely error in the gap, and the bound on it that the last check gave.
        self.noise = self.error = 0.0
        self.spent_at_waking = self.waking_gap = self.waking_cost = 0.0
        self.margin_due = self.polish_due = math.inf

    def run(self) -> Solution:
        shard, checked_gap = self.shard, math.inf
        while True:
            stop = self.descend()
            self.error = shard.check()
            self.report()
            self.noise = shard.noise(precise=True)
            if shard.gap + self.error <= self.tolerance():
                stop = Stop.CONVERGED
            elif stop in (None, Stop.STALLED) and not shard.precise:
                # A check corrects the gradient, so float32 can go on for as long as each check finds a gain.
                shard.precise = stop is Stop.STALLED or not shard.gap < checked_gap / 3
                self.patience, checked_gap, stop = _Patience(len(shard.coef)), shard.gap, None
            elif stop is None and not shard.gap > self.needed_gap():
                stop = Stop.ROUNDING
            self.patience.note_failed_check()
            # `descend` may find nothing to do, and return before it has looked at the limits.
            if stop := stop or self.reason_to_stop():
                return self.solution(stop)

    def solution(self, stop: Stop) -> Solution:
        shard, tolerance = self.shard, self.tolerance()
        likely = shard.gap + self.noise <= tolerance and self.noise <= tolerance / 2
        unproven = tolerance if likely and stop not in (Stop.CONVERGED, Stop.MAX_TIME) else None
        return Solution(shard.coef, shard.offsets, shard.gap, unproven, self.steps, stop, shard.products())

    def report(self) -> None:
        if self.listener is not None:
            self.listener(self.shard.gap / max(self.tolerance() / self.limits.tol, 1e-300))

    def tolerance(self) -> float:
        unit = self.problem.unit
        return self.limits.tol * (1.0 if unit is None else unit(self.shard.offsets))

    def goal(self) -> float:
        """The gap at which to check. A tilted problem is solved more closely for as long as that comes cheaply."""
        needed = self.needed_gap()
        if not self.problem.tie_width:
            return needed
        if self.shard.gap <= needed:
            # An earlier solution that is still good enough has had its turn.
            due = 2 * self.spent() + _LEAST_POLISH if self.rounds or not self.problem.is_resumed else -1
            self.polish_due = min(self.polish_due, due)
        return needed if self.spent() > self.polish_due else min(needed, max(needed / _POLISH, self.noise))

    def needed_gap(self) -> float:
        """The tolerance, or more where rounding would hide further progress."""
        tolerance = self.tolerance()
        if not self.shard.precise:
            return max(0.9 * tolerance, self.noise)
        if self.noise > tolerance / 2:
            return self.noise / 2
        return 0.99 * tolerance - max(self.noise, min(self.error, tolerance / 2))

    def descend(self) -> Stop | None:
        """Solve blocks until a check is due, or until there is a reason to stop."""
        shard, stuck = self.shard, False
        while True:
            raise_if_abandoned()
            self.report()
            review = self.rounds % 4 == 3
            overdue = review and self.overdue()
            if review:
                self.noise = shard.noise(shard.precise)
            if stuck or overdue or not shard.gap > max(self.goal(), self.waking_gap):
                shard.wake()
                self.spent_at_waking, self.waking_gap, self.waking_cost = self.spent(), 0.0, 0.0
                if stuck or not shard.gap > self.goal():
                    return None
            if stop := self.reason_to_stop():
                return stop
            stuck = not self.solve_one_block()

    def overdue(self) -> bool:
        """Variables parked by mistake waste all the work done without them, so that work is kept bounded."""
        allowed = (self.spent() - self.spent_at_waking) / 3
        # The cost takes a pass over all variables to find, and hardly ever falls.
        if allowed > self.waking_cost:
            self.waking_cost = self.shard.waking_cost()
        return allowed > self.waking_cost

    def spent(self) -> float:
        return self.shard.spent + self.blocks.spent

    def reason_to_stop(self) -> Stop | None:
        if self.limits.max_steps is not None and self.steps >= self.limits.max_steps:
            return Stop.MAX_ITER
        if self.rounds and self.spent() >= self.least_spent and clock.now() >= self.limits.deadline:
            return Stop.MAX_TIME
        # Without bounds the coefficients may grow for ever, and their rounding shows it first.
        if (
            self.shard.precise
            and self.noise > max(self.limits.tol, 1e-4)
            and np.isinf(self.problem.upper).any()
        ):
            return Stop.ROUNDING
        return Stop.NO_MARGIN if self.has_no_margin() else self.patience.verdict()

    def has_no_margin(self) -> bool:
        """Where classes overlap, the margin of a nu problem falls along with the gap, and may never stop falling."""
        problem, gap = self.problem, self.shard.gap
        # While some variables are parked, the gap is only that of the others.
        if (
            problem.groups is None
            or problem.unit is None
            or not self.rounds
            or self.shard.n_active < len(problem.linear)
        ):
            return False
        if gap < problem.unit(self.shard.offsets):
            self.margin_due = math.inf
        elif self.margin_due == math.inf:
            # This is about where LIBSVM stops, whose tolerance is not in units of the margin.
            small = min(self.limits.tol, 1e-3) * float((problem.upper - problem.lower).mean())
            if gap < small and gap < small * self.blocks.spread():
                self.margin_due = max(_MARGIN_PATIENCE * self.spent(), _LEAST_MARGIN_PATIENCE)
        return self.spent() > self.margin_due

    def solve_one_block(self) -> int:
        shard, limits = self.shard, self.limits
        # With too little room beside the free variables, they are fitted closely to the wrong neighbours.
        most = limits.most_active and max(limits.most_active, 5 * min(shard.n_free, LARGEST_BLOCK))
        if most and limits.shrinking and shard.n_active > 4 * most and shard.narrow(most):
            self.waking_gap = _BLOCK_GAIN * shard.gap
        # A block should hold the free variables, which all move together, and as many newcomers.
        # It starts small, as there may be only a dozen support vectors.
        least = min(self.least_block, padded(4 * self.most_moved))
        size = min(max(least, 2 * shard.n_free), limits.largest_block)
        block = shard.worst_violators(size)
        gain = 1e-5 if shard.n_active <= min(SMALL, size) else _BLOCK_GAIN
        target = max(0.9 * self.goal(), gain * shard.gap)
        remaining = 1 << 62 if limits.max_steps is None else limits.max_steps - self.steps
        if self.problem.tie_width and shard.gap <= self.needed_gap():
            remaining = min(remaining, self.steps // 2 + 3000)
        steps = self.blocks.solve(block, target, remaining, shard.precise)
        moved = shard.apply(block)
        self.steps += steps
        self.rounds += 1
        self.most_moved = max(self.most_moved, moved)
        self.patience.note_round(shard.gap, steps, self.noise if shard.precise else 0.0)
        return moved


def solve(
    problem: DualProblem,
    kernel: BlockSource,
    limits: Limits,
    listener: Listener = None,
    make_shard: MakeShard = Shard,
) -> Solution:
    """Solve to a gap that float64 confirms on every variable. `listener` is told the gap each round."""
    return _Solve(problem, kernel, limits, listener, make_shard).run()
