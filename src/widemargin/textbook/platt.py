"""The full SMO of Platt (1998), the book's `smoP`: partners are chosen with care, and none is overlooked."""

import warnings
from collections.abc import Generator, Iterator

import numpy as np
from numpy.typing import ArrayLike

from widemargin.arrays import Vector
from widemargin.docstrings import documented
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
        # The step is |E_i - E_j| / |eta|. Only the numerator is compared, since it needs no kernel value.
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
    # The gap adds two rows' violations, so each may be tol / 2. Below rounding error the loop would never end.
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
        # Unbound rows are the likeliest to move, so sweep only those until none does, and then all rows.
        all_rows = not changed
    # If no row is unbound, the last step's b may violate other rows' conditions. The middle of its range is best.
    dual.b = sum(dual.b_range()) / 2


@documented("TEXTBOOK_SOLVER")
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
    """Train a classifier by Platt's full SMO, the book's `smoP`, until the KKT gap is within `tol`.

    It keeps every row's error in a cache, and pairs each violating row with the partner that promises
    the largest step. If that pair cannot move, it tries all the others.

    Parameters
    ----------
    tol : float
        The KKT gap to reach. If rounding error prevents that, a RuntimeWarning says so.

    See Also
    --------
    smo_simple : Chooses partners at random.
    widemargin.SVC : Solves the same problem, for real work.

    References
    ----------
    .. [1] J. C. Platt, "Sequential minimal optimization: a fast algorithm for training support vector
       machines", Microsoft Research report MSR-TR-98-14, 1998.
    .. [2] P. Harrington, "Machine Learning in Action", Manning, 2012, chapter 6.

    Examples
    --------
    No line parts these four points, but the RBF kernel does:

    >>> from widemargin.textbook import smo_platt
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [-1, -1, 1, 1]
    >>> result = smo_platt(X, y, C=10, tol=0.001, kernel="rbf", gamma=1, random_state=0)
    >>> result.predict(X).tolist(), result.gap <= 0.001
    ([-1.0, -1.0, 1.0, 1.0], True)
    """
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
