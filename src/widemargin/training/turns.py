"""Sharing a time limit among a model's class pairs. Pairs that were never begun would outvote the solved ones."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

from widemargin.solver.problem import Stop
from widemargin.training.results import Result


def solve_in_turns(
    solve: Callable[[int, Result | None, float], Result | None],
    results: dict[int, Result | None],
    map_all: Callable[[Callable[[int], Result | None], Sequence[int]], list[Any]],
    deadline: float,
    at_once: int,
) -> None:
    """Go on with the `results` that are missing or were cut short. Time left over goes to further turns.

    `solve` takes a place, its result so far, and the end of its turn.
    """

    def take_turn(place: int) -> Result | None:
        now, earlier = time.monotonic(), results[place]
        if earlier is not None and now >= deadline:
            return earlier
        result = solve(place, earlier, now + (deadline - now) * min(1, at_once / next(waiting)))
        return result and result._replace(steps=result.steps + (earlier.steps if earlier else 0))

    while unfinished := [place for place, one in results.items() if not one or one.stop is Stop.MAX_TIME]:
        unfinished.sort(key=lambda place: results[place] is not None)
        waiting = itertools.count(len(unfinished), -1)
        results.update(zip(unfinished, map_all(take_turn, unfinished), strict=True))
        if time.monotonic() >= deadline:
            return
