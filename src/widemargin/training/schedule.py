"""The order in which a model's problems are solved, and how they share a time limit.

Every class pair must get some of the time: one that was never begun still votes, and arbitrarily.
"""

import itertools

from widemargin import costs
from widemargin.arrays import Array, Vector
from widemargin.compiled import clock
from widemargin.solver.problem import Stop
from widemargin.training.formulations import Formulation
from widemargin.training.results import FittedFunction, FittedFunctions
from widemargin.training.trainer import Trainer


def is_too_late(trainer: Trainer, formulation: Formulation) -> bool:
    """Whether a problem that has not been begun must stay at zero."""
    gap = formulation.gap_at_zero or 0
    can_stay = trainer.scheme.n_functions > costs.FEW_PAIRS and trainer.limits.tol < gap
    return can_stay and clock.now() >= trainer.limits.deadline


def solve_all(
    trainer: Trainer,
    formulation: Formulation,
    targets: Array,
    weights: Vector,
    functions: list[int],
    fitted: FittedFunctions,
    starts: FittedFunctions | None,
) -> None:
    """Solve the `functions` into `fitted`. Each goes on from what that holds already, or else from `starts`."""
    executor, deadline, share = trainer.executor, trainer.limits.deadline, 1 / trainer.scheme.n_functions
    results: dict[int, FittedFunction | None] = dict.fromkeys(functions)
    task_of = trainer.tasks(targets, weights)

    def solve(function: int, until: float) -> FittedFunction | None:
        so_far = results[function] or fitted.get(function)
        earlier = so_far or (None if starts is None else starts.get(function))
        with executor.slots:
            if (earlier is None or not len(earlier.support)) and is_too_late(trainer, formulation):
                return None
            task = task_of(function)._replace(earlier=earlier, steps=so_far.steps if so_far else 0)
            return trainer.solve(formulation, task, until)

    # The first half of the time is spent as if there were no limit, so that a generous one changes nothing.
    half_time = (clock.now() + deadline) / 2 if len(functions) > 1 else deadline

    def begin(function: int) -> FittedFunction | None:
        return solve(function, half_time) if clock.now() < half_time else None

    def take_turn(function: int) -> FittedFunction | None:
        now, threads = clock.now(), executor.plan.budget.threads
        if results[function] is not None and now >= deadline:
            return results[function]
        return solve(function, now + (deadline - now) * min(1, threads / next(waiting)))

    if executor.plan.awaits_forecast and len(functions) * share > 1 / 2:
        _, merged, rows, own, *_ = task_of(functions[0])
        executor.consult_pilot(formulation.problem(own, merged.weights[rows]), rows, trainer.limits)
    # Problems stay on this thread for as long as they seem too small to share out.
    done, n_support = 0, None
    while done < len(functions) and executor.plan.is_trivial(n_support) and (last := begin(functions[done])):
        results[functions[done]], done, n_support = last, done + 1, len(last.support)
    if rest := functions[done:]:
        results.update(zip(rest, executor.map(begin, rest, share), strict=True))

    while unfinished := [key for key, one in results.items() if not one or one.stop is Stop.MAX_TIME]:
        unfinished.sort(key=lambda function: results[function] is not None)
        waiting = itertools.count(len(unfinished), -1)
        results.update(zip(unfinished, executor.map(take_turn, unfinished, share), strict=True))
        if clock.now() >= deadline:
            break
    for function, one in results.items():
        if one is not None:
            fitted[function] = one
