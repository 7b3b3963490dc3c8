"""The four losses as one, with its dual. Every linear solver, and the check, uses these.

A problem is to minimise |w|^2 / 2 + C sum(weight * loss(target - w.x)). Each row has a multiplier, and at the optimum
w = C sum(weight * multiplier * x).
"""

import math
from typing import NamedTuple

from widemargin.compiled.jit import inlined_summing


class Loss(NamedTuple):
    """The part of a residual beyond epsilon, or its square.

    If `is_one_sided`, targets are -1 and +1 and a residual counts only on its target's side: that is the hinge loss.
    """

    is_squared: bool
    is_one_sided: bool
    epsilon: float = 0.0


@inlined_summing
def beyond(residual: float, epsilon: float) -> float:
    return residual - min(max(residual, -epsilon), epsilon)


@inlined_summing
def bounds(target: float, loss: Loss) -> tuple[float, float]:
    """Of a row's multiplier."""
    is_squared, is_one_sided, _ = loss
    cap = math.inf if is_squared else 1.0
    return 0.0 if is_one_sided & (target > 0) else -cap, 0.0 if is_one_sided & (target < 0) else cap


@inlined_summing
def best_multiplier(residual: float, slope: float, target: float, loss: Loss) -> float:
    """The slope times the residual's excess, within the bounds. With a slope of 2 it is a squared loss's derivative."""
    low, high = bounds(target, loss)
    return min(max(slope * beyond(residual, loss[2]), low), high)


@inlined_summing
def is_free(multiplier: float, target: float, loss: Loss) -> bool:
    low, high = bounds(target, loss)
    return (low < multiplier) & (multiplier < high) & ((multiplier != 0) | (loss[2] == 0))


@inlined_summing
def loss_and_gap(residual: float, multiplier: float, target: float, loss: Loss) -> tuple[float, float]:
    """A row's loss, and its term of the duality gap, which is never negative."""
    is_squared, is_one_sided, epsilon = loss
    excess = max(target * residual, 0.0) if is_one_sided else abs(beyond(residual, epsilon))
    value, conjugate = (excess * excess, multiplier * multiplier / 4) if is_squared else (excess, 0.0)
    return value, value - multiplier * residual + epsilon * abs(multiplier) + conjugate
