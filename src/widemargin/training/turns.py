"""Sharing a time limit among a model's class pairs. Pairs that were never begun would outvote the solved ones."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

from widemargin.solver.problem import Stop
from widemargin.training.results import Result


def solve_in_turns(
    solve: Callable[[int, Result | None, float], Result],
    places: Sequence[int],
    map_all: Callable[[Callable[[int], Result], Sequence[int]], list[Any]],
    deadline: float,
    at_once: int,
) -> list[Result]:
    """`solve` takes a place, its result so far, and the end of its turn. Time left over goes to further turns."""
    results: dict[int, Result] = {}

    def take_turn(place: int) -> Result:
        now, earlier = time.monotonic(), results.get(place)
        if earlier is not None and now >= deadline:
            return earlier
        result = solve(place, earlier, now + (deadline - now) * min(1, at_once / next(waiting)))
        return result._replace(steps=result.steps + (earlier.steps if earlier else 0))

    unfinished = places
    while unfinished and (not results or time.monotonic() < deadline):
        waiting = itertools.count(len(unfinished), -1)
        results.update(zip(unfinished, map_all(take_turn, unfinished), strict=True))
        unfinished = [place for place in unfinished if results[place].stop is Stop.MAX_TIME]
    return [results[place] for place in places]
