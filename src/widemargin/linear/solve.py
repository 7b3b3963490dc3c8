"""Solving a set of linear problems: by coordinate descent while that promises to be quicker, and else by Newton."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from widemargin import costs
from widemargin.compiled import clock
from widemargin.compiled.threads import parallel_map, serial_blas
from widemargin.linear.coordinate_descent import CoordinateDescent, groups, lanes_for, pass_cost
from widemargin.linear.design import Design
from widemargin.linear.hessian import Hessian, factorising_cost
from widemargin.linear.newton import Newton
from widemargin.linear.problem import LinearSolution, ProblemSet
from widemargin.solver.problem import Limits, Stop

Starts = Sequence[LinearSolution | None]
# Told a problem's position, the number of problems, and that problem's gap.
Report = Callable[[int, int, float], None] | None
# Bytes for each row: what all the problems share, and what Newton's method adds for one.
_SHARED_BYTES, _NEWTON_BYTES = 32, 48
# A fit keeps within half the size of X where it can, but always has this many bytes for problems side by side.
_LEAST_ROOM = 16e6


def newton_cost(design: Design, is_squared: bool) -> float:
    """About how many nanoseconds Newton's method takes for one problem."""
    steps, products = (costs.SQUARED_STEPS, costs.SQUARED_PRODUCTS) if is_squared else costs.UNSQUARED_WORK
    one_pass = design.count * design.row_cost
    solving = min(factorising_cost(design, design.count / 8), products * one_pass)
    return steps * (costs.NEWTON_STEP + costs.NEWTON_ROW * design.count + 2 * one_pass + solving)


def descent_budget(design: Design, problems: ProblemSet) -> float:
    """The passes to give coordinate descent: as many as Newton's method would cost, if those may be enough.

    Otherwise a few, which show Newton's method most of the rows that it can leave out, or none.
    """
    loss, count = problems.shared.loss, groups(len(problems.classes))[0].stop
    budget = count * newton_cost(design, loss.is_squared) / pass_cost(design, count)
    curvature = problems.shared.curvature(design.squared_norms)
    # The bound on the passes grows with the curvature, though rows that are nearly independent need far fewer.
    passes = costs.DESCENT_PASSES * (1 + 2 * curvature) * (1 if loss.is_squared else 2)
    is_ample = budget > costs.AMPLE_PASSES
    if budget > passes or (is_ample and 4 * design.width > design.count):
        return budget
    return costs.STARTING_PASSES * is_ample


def _room(design: Design) -> float:
    """Bytes for each row."""
    return max(design.nbytes / 2 / design.count - _SHARED_BYTES, _LEAST_ROOM / design.count)


def descent_plan(design: Design, problems: ProblemSet) -> tuple[list[slice], float]:
    """The groups of problems for coordinate descent, and the budget of each."""
    runs = groups(len(problems.classes), (_room(design) - _NEWTON_BYTES) / 8)
    return runs, descent_budget(design, problems.some(runs[0]) if runs[0].stop == 1 else problems)


def solve_all(
    design: Design, problems: ProblemSet, starts: Starts, limits: Limits, keeps: bool, report: Report = None
) -> list[LinearSolution]:
    """The solutions have their multipliers only if it `keeps` them."""
    shared, count, first = problems.shared, len(starts), Hessian(design)
    # Small problems spend their time in Python, and contend for the GIL.
    is_large = newton_cost(design, shared.loss.is_squared) > costs.THREAD_LINEAR
    runs, budget = descent_plan(design, problems) if limits.max_steps else ([], 0.0)
    room, lane_bytes = _room(design), 8 * lanes_for(runs[-1].stop - runs[-1].start) if budget else 0
    # How many go at once: groups or problems, and then the problems of a group that Newton's method takes over.
    workers = max(1, min(design.threads, int(room / (lane_bytes + _NEWTON_BYTES)))) if is_large else 1
    helpers = (
        max(1, int((room / min(workers, len(runs) or 1) - lane_bytes) / _NEWTON_BYTES)) if is_large else 1
    )
    side_by_side = partial(parallel_map, threads=design.threads, at_once=workers)
    solutions, waiting = list(starts), itertools.count(count, -1)

    def limits_for(function: int, share: int) -> Limits:
        """A class that got no time would have no say, so each gets its share of what is left."""
        now, left = clock.now(), max(next(waiting) for _ in range(share))
        deadline = now + (limits.deadline - now) * min(1, share * workers / max(left, 1))
        return limits._replace(deadline=deadline, listener=report and partial(report, function, count))

    def finish(function: int, start: LinearSolution | None, own: Limits | None = None) -> None:
        if start is None or start.stop is Stop.STALLED:
            newton = Newton(design, problems.problem(function), first.copy(), start)
            start = newton.run(limits_for(function, 1) if own is None else own)
        if report:
            report(function, count, start.gap)
        solutions[function] = (
            start if keeps or start.stop is Stop.MAX_TIME else start._replace(multipliers=None)
        )

    def descend(run: slice) -> None:
        own = limits_for(run.start, run.stop - run.start)
        found = CoordinateDescent(design, problems.some(run), starts[run]).run(own, budget)
        side_by_side(
            lambda lane: finish(run.start + lane, found[lane], own), range(len(found)), at_once=helpers
        )

    with serial_blas(), np.errstate(all="ignore"):
        if budget:
            side_by_side(descend, runs)
        else:
            if count > 1 and not any(starts) and first.is_factorised and not first.is_over_rows:
                # At w = 0 every row is free, so all the classes start from one Gram matrix.
                first.hold(shared.weights, shared.weights > 0)
            side_by_side(lambda function: finish(function, starts[function]), range(count))
        # Those that needed more than their share go on, if others have left some time.
        late = [function for function, one in enumerate(solutions) if one and one.stop is Stop.MAX_TIME]
        if late and clock.now() < limits.deadline:
            resumed = {function: solutions[function]._replace(stop=Stop.STALLED) for function in late}  # type: ignore[union-attr]
            waiting = itertools.count(len(late), -1)
            side_by_side(lambda function: finish(function, resumed[function]), late)
    return solutions  # type: ignore[return-value]
