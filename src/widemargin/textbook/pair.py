"""The step that both solvers share: optimise two alphas exactly, holding the others still."""

from functools import partial

from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Attempt, Choice, Outcome

# A difference below this share of the largest alpha is taken for rounding error.
ROUNDING = 1e-12


def clip_alpha(alpha: float, L: float, H: float) -> float:
    """Clip alpha to [L, H]. The book's `clipAlpha` takes the two limits in the other order.

    Parameters
    ----------
    alpha : float
        The value that would be best without limits.
    L : float
        The lower limit.
    H : float
        The upper limit, at least L.

    Returns
    -------
    float
        The nearest value to alpha within the limits.

    See Also
    --------
    smo_simple : Clips in each of its steps.

    Examples
    --------
    >>> from widemargin.textbook import clip_alpha
    >>> clip_alpha(0.9, 0.0, 0.6), clip_alpha(0.25, 0.0, 0.6)
    (0.6, 0.25)
    """
    return min(max(alpha, L), H)


def pair_bounds(alpha_i: float, alpha_j: float, same_label: bool, C: float) -> tuple[float, float]:
    """L and H: the range of alpha_j that keeps both alphas in [0, C] and their signed sum fixed."""
    if same_label:
        return max(0.0, alpha_i + alpha_j - C), min(C, alpha_i + alpha_j)
    return max(0.0, alpha_j - alpha_i), min(C, C + (alpha_j - alpha_i))


def snap_to_bound(alpha: float, C: float, rounding: float) -> float:
    """Put an alpha that is within rounding error of 0 or C exactly there.

    One left at 1e-17 would count as a support vector, and could violate the KKT conditions while being too
    close to its bound for any step to move it.
    """
    if alpha < rounding:
        return 0.0
    return C if alpha > C - rounding else alpha


def update_pair(
    dual: Dual,
    i: int,
    j: int,
    E_i: float,
    E_j: float,
    choice: Choice,
    smallest_move: float,
    try_ends: bool = False,
) -> Attempt:
    """Move alpha_i, alpha_j and b to the pair's best, or else change nothing. The result says which.

    Moving alpha_j by t, and alpha_i to match, changes the objective by `slope * t + eta * t**2 / 2`. With
    eta >= 0 that has no peak: the book skips the pair, while Platt (`try_ends`) takes the better of L and H.
    """
    y, K, C, alphas = dual.y, dual.K, dual.C, dual.alphas
    old_i, old_j = alphas[i], alphas[j]
    L, H = pair_bounds(old_i, old_j, y[i] == y[j], C)
    slope = y[j] * (E_i - E_j)
    eta = 2 * K[i, j] - K[i, i] - K[j, j]
    attempt = partial(Attempt, i, j, choice, (E_i, E_j), (old_i, old_j), L, H, eta)

    if L == H:
        return attempt(Outcome.NO_ROOM)
    if eta < 0:
        new_j = clip_alpha(old_j - slope / eta, L, H)
    else:
        gain, new_j = max((slope * (end - old_j) + eta * (end - old_j) ** 2 / 2, end) for end in (L, H))
        if not try_ends or gain <= smallest_move:
            return attempt(Outcome.NO_PEAK)
    if abs(new_j - old_j) < smallest_move:
        return attempt(Outcome.TOO_SMALL)

    new_i = old_i + y[i] * y[j] * (old_j - new_j)
    rounding = ROUNDING * max(alphas.max(), new_j)
    alphas[i] = snap_to_bound(new_i, C, rounding)
    alphas[j] = snap_to_bound(new_j, C, rounding)

    # b1 puts row i on its margin and b2 puts row j on its own, which is where an unbound row belongs.
    move_i, move_j = y[i] * (alphas[i] - old_i), y[j] * (alphas[j] - old_j)
    b1 = dual.b - E_i - move_i * K[i, i] - move_j * K[i, j]
    b2 = dual.b - E_j - move_i * K[i, j] - move_j * K[j, j]
    dual.b = b1 if 0 < alphas[i] < C else b2 if 0 < alphas[j] < C else (b1 + b2) / 2
    return attempt(Outcome.MOVED)
