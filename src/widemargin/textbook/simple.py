"""Simplified SMO, the book's `smoSimple`: each violating row is paired with one other row, at random."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from widemargin.kernels.functions import Kernel
from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Choice, Event, Outcome, SweepStart
from widemargin.textbook.inputs import check_positive, start
from widemargin.textbook.pair import update_pair
from widemargin.textbook.result import Result, run

SMALLEST_MOVE = 1e-5


def random_partner(i: int, n_rows: int, rng: np.random.Generator) -> int:
    """Any row but i, each as likely as the next."""
    return int(i + rng.integers(1, n_rows)) % n_rows


def simple_events(dual: Dual, tol: float, max_passes: int, rng: np.random.Generator) -> Iterator[Event]:
    """The algorithm. It changes `dual` in place, and yields after each thing that it does."""
    n_rows = len(dual.y)
    quiet_passes = 0
    while quiet_passes < max_passes:
        yield SweepStart()
        changed = 0
        for i in range(n_rows):
            E_i = dual.error(i)
            if dual.violates(i, E_i, tol):
                j = random_partner(i, n_rows, rng)
                attempt = update_pair(dual, i, j, E_i, dual.error(j), Choice.RANDOM, SMALLEST_MOVE)
                changed += attempt.outcome is Outcome.MOVED
                yield attempt
        quiet_passes = 0 if changed else quiet_passes + 1


def smo_simple(
    X: ArrayLike,
    y: ArrayLike,
    C: float,
    tol: float,
    max_passes: int,
    *,
    kernel: str | Kernel = "linear",
    gamma: float | None = None,
    random_state: int | np.random.Generator | None = None,
    verbose: bool = False,
) -> Result:
    """Train on labels of -1 and +1 until `max_passes` sweeps in a row change nothing.

    Random partners may keep missing the few pairs that can still move, so this often stops short of the
    optimum. The result's `gap` says by how much.
    """
    check_positive(tol=tol, max_passes=max_passes)
    dual = start(X, y, C, kernel, gamma)
    return run(dual, simple_events(dual, tol, max_passes, np.random.default_rng(random_state)), verbose)
