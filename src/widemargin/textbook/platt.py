"""The full SMO of Platt (1998), the book's `smoP`: partners are chosen with care, and none is overlooked."""

import warnings
from collections.abc import Generator, Iterator

import numpy as np
from numpy.typing import ArrayLike

from widemargin.arrays import Vector
from widemargin.kernels.functions import Kernel
from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Choice, Event, Outcome, SweepStart
from widemargin.textbook.inputs import check_positive, start
from widemargin.textbook.pair import ROUNDING, update_pair
from widemargin.textbook.result import Result, run


def partners(dual: Dual, i: int, errors: Vector, rng: np.random.Generator) -> Iterator[tuple[int, Choice]]:
    """The second-choice heuristic and its two fallbacks: every row but i, the most promising first."""
    unbound = dual.unbound()
    others = unbound[unbound != i]
    if len(others):
        # The step is |E_i - E_j| / |eta|, and the numerator needs no kernel value.
        best = others[np.argmax(np.abs(errors[i] - errors[others]))]
        yield int(best), Choice.LARGEST_STEP
        for j in rng.permutation(others[others != best]):
            yield int(j), Choice.ANY_UNBOUND
    for j in rng.permutation(np.setdiff1d(np.arange(len(errors)), [i, *others])):
        yield int(j), Choice.ANY_ROW


def examine(dual: Dual, i: int, errors: Vector, rng: np.random.Generator) -> Generator[Event, None, bool]:
    """Try partners for row i until one pair moves, and keep the error cache up to date."""
    y, K, alphas, old_b = dual.y, dual.K, dual.alphas, dual.b
    smallest_move = ROUNDING * alphas.max()
    for j, choice in partners(dual, i, errors, rng):
        attempt = update_pair(dual, i, j, errors[i], errors[j], choice, smallest_move, try_ends=True)
        yield attempt
        if attempt.outcome is Outcome.MOVED:
            old_i, old_j = attempt.before
            errors += y[i] * (alphas[i] - old_i) * K[i] + y[j] * (alphas[j] - old_j) * K[j] + (dual.b - old_b)
            return True
    return False


def platt_events(dual: Dual, tol: float, rng: np.random.Generator) -> Iterator[Event]:
    """The algorithm. It changes `dual` in place, and yields after each thing that it does."""
    # The gap is between two rows, so each is allowed half of it. Chasing rounding error would never end.
    row_tol = max(tol / 2, ROUNDING)
    all_rows = True
    while True:
        yield SweepStart(all_rows)
        if all_rows:
            errors = dual.errors()  # afresh, so that rounding cannot build up in the cache
        changed = 0
        for i in range(len(errors)) if all_rows else dual.unbound().tolist():
            if dual.violates(i, errors[i], row_tol):
                changed += yield from examine(dual, i, errors, rng)
        if all_rows and not changed:
            break
        # Stay on the unbound rows, where most of the work is, until they agree with each other.
        all_rows = not changed
    # With no unbound row to pin it, the last pair's b may suit that pair alone.
    dual.b = sum(dual.b_range()) / 2


def smo_platt(
    X: ArrayLike,
    y: ArrayLike,
    C: float,
    tol: float,
    *,
    kernel: str | Kernel = "linear",
    gamma: float | None = None,
    random_state: int | np.random.Generator | None = None,
    verbose: bool = False,
) -> Result:
    """Train on labels of -1 and +1 until the KKT gap is within `tol`."""
    check_positive(tol=tol)
    dual = start(X, y, C, kernel, gamma)
    result = run(dual, platt_events(dual, tol, np.random.default_rng(random_state)), verbose)
    if result.gap > tol:
        warnings.warn(
            f"The remaining moves are lost in rounding, with a gap of {result.gap:.3g} against tol={tol:g}. "
            "Scale the columns of X, or raise tol.",
            RuntimeWarning,
            stacklevel=2,
        )
    return result
