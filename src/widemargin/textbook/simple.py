"""Simplified SMO, the book's `smoSimple`: each violating row is paired with one other row, at random."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from widemargin.docstrings import documented
from widemargin.kernels.functions import Kernel
from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Choice, Event, Outcome, SweepStart
from widemargin.textbook.inputs import check_positive, start
from widemargin.textbook.pair import update_pair
from widemargin.textbook.result import Result, run

SMALLEST_MOVE = 1e-5


def random_partner(i: int, n_rows: int, rng: np.random.Generator) -> int:
    """Draw any row but i, each as likely as the next, as the book's `selectJrand` does.

    Parameters
    ----------
    i : int
        The row that needs a partner.
    n_rows : int
        The number of rows, at least 2.
    rng : numpy.random.Generator
        The source of random numbers.

    Returns
    -------
    int
        A row number below `n_rows` that is not i.

    See Also
    --------
    smo_simple : Chooses all its partners this way.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin.textbook import random_partner
    >>> rng = np.random.default_rng(0)
    >>> sorted({random_partner(2, 4, rng) for _ in range(100)})
    [0, 1, 3]
    """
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


@documented("TEXTBOOK_SOLVER")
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
    """Train a classifier by the simplified SMO, the book's `smoSimple`.

    Each sweep pairs every violating row with one other, at random. Random partners may keep missing the
    few pairs that can still move, so this often stops short of the optimum. The result's `gap` says by
    how much.

    Parameters
    ----------
    tol : float
        By how much a row must violate its KKT condition to be given a partner.
    max_passes : int
        It stops after this many sweeps in a row have changed nothing.

    See Also
    --------
    smo_platt : Chooses partners with care, and reaches the optimum.
    widemargin.SVC : Solves the same problem, for real work.

    References
    ----------
    .. [1] P. Harrington, "Machine Learning in Action", Manning, 2012, chapter 6.

    Examples
    --------
    >>> from widemargin.textbook import smo_simple
    >>> X, y = [[0], [1], [3], [4]], [-1, -1, 1, 1]
    >>> b, alphas = smo_simple(X, y, C=10, tol=0.001, max_passes=40, random_state=0)
    >>> round(b, 1), alphas.round(1).tolist()
    (-2.0, [0.0, 0.5, 0.5, 0.0])
    """
    check_positive(tol=tol, max_passes=max_passes)
    dual = start(X, y, C, kernel, gamma)
    return run(dual, simple_events(dual, tol, max_passes, np.random.default_rng(random_state)), verbose)
