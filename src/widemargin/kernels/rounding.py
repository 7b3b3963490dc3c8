"""How far rounding can move a kernel value in the tile loops. docs/rounding.md derives each figure.

Errors are counted in roundings: multiples of the float type's unit roundoff, times the two rows' kernel norms.
"""

import math
from typing import Any

import numpy as np

from widemargin.arrays import FloatType, Vector
from widemargin.compiled import tiles
from widemargin.compiled.sparse_tiles import CANCELLATION
from widemargin.compiled.tiles import Formula
from widemargin.compiled.vectors import DECAY_ROUNDINGS, PADDING

# The bounds are derived to first order. Up to a relative error of the first, the second covers the rest.
_LARGEST_ERROR, _HIGHER_ORDERS = 0.01, 1.05
# With this added to each weight's share of the weighted L1 norm, a bound on float32 sums covers underflow too.
UNDERFLOW_L1 = 1e-20
OVERFLOW = "The kernel values overflow float64."


def unit_rounding(dtype: FloatType) -> float:
    return 2.0**-53 if dtype is np.float64 else 2.0**-24


def summing_error(additions: float) -> float:
    """The relative error of a term that goes through this many float64 additions, its weight's own included.

    A weight is rounded as a difference, in a row's net sum, and on its way into the model.
    """
    return (additions + 6) * 2.0**-53


def dense_depth(width: int) -> int:
    """The most additions that one feature's term goes through, in a sum that is taken in runs."""
    return min(width, tiles.RUN + width // tiles.RUN)


def expansion_loss(norms: Vector) -> Vector:
    """The most that exp(-t) gamma (norm(x) + norm(z)) can be for any z, given gamma norm(x)."""
    return 2 * norms + 0.86 * np.sqrt(norms) + 0.37


# The same, where close pairs are measured directly.
GUARDED_LOSS = 0.37 * CANCELLATION


def of_decay(depth: Any, norm_depth: Any, loss: Any) -> Any:
    """For exp(-gamma distance). `loss` is 0 if differences are summed directly."""
    return DECAY_ROUNDINGS + 0.37 * (depth + 8) + (depth + norm_depth + 7) * loss


def of_float32_rows(formula: Formula, norms: Vector) -> Vector:
    """What a decaying kernel loses when the rows are stored in float32. `norms` are times gamma."""
    return 2 * norms + 0.37 if formula.term == tiles.ABSOLUTE_DIFFERENCE else 1.72 * np.sqrt(norms) + 0.74


def of_inner_product(formula: Formula, depth: Any, norm_depth: Any) -> Any:
    """For the kernels that are a function of x.z."""
    if formula.shape == tiles.POWER:
        return formula.degree * (depth + 6.0)
    if formula.shape == tiles.TANH:
        return depth + 2.0 * DECAY_ROUNDINGS + 10
    return 2.0 * (depth + norm_depth) + 14


def of_weighting(span: int) -> float:
    """For a weight's conversion and product, a lane's share of a panel, and the sum over the lanes."""
    return 2 + span / PADDING + math.log2(PADDING)


def relative_error(roundings: Any, dtype: FloatType) -> Any:
    """Infinite where there are so many roundings that the derivation no longer holds."""
    error = _HIGHER_ORDERS * unit_rounding(dtype) * roundings
    if isinstance(error, float):
        return error if error <= _LARGEST_ERROR else math.inf
    return np.where(error <= _LARGEST_ERROR, error, np.inf)


def likely_error(rounding: float, l2: float, l1: float, linear: float, dtype: FloatType) -> float:
    """An estimate from two norms of a sum's terms. It is no bound: it says when to stop, never that a fit converged."""
    # Errors of separate terms mostly cancel. But a float64 sum over rows sorted by class grows to half of `l1`
    # before it cancels, and is rounded there. Float32 sums are short.
    return rounding * (l2 / 10 + (l1 / 20 if dtype is np.float64 else 0)) + linear / 10
