"""A Newton step on the free variables, for when pair steps converge slowly.

Pair steps need about as many iterations as the kernel's condition number, which a large C or unscaled data
makes enormous. This step does not depend on it.
"""

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled, inlined
from widemargin.compiled.threads import serial_blas
from widemargin.compiled.vectors import at
from widemargin.operators.kernel_rows import gather

# These two keep one step to a fraction of a second.
MAX_FREE = 2304
_MAX_BOUNDS_MET = 768


def newton_cost(free: int) -> float:
    """About how many nanoseconds a step on this many variables takes."""
    return costs.NEWTON + costs.NEWTON_SQUARE * free**2 + costs.NEWTON_CUBE * free**3


@inlined
def _add_multiple(target: Vector, weight: float, source: Vector) -> None:
    for place in range(len(target)):
        target[np.uintp(place)] += weight * at(source, place)


@inlined
def _sum(values: Vector, first: int, stop: int) -> float:
    total = 0.0
    for place in range(first, stop):
        total += at(values, place)
    return total


@compiled
def _follow_path(
    inverse: Vector, path: Vector, coef: Vector, lower: Vector, upper: Vector, groups: Array, basis: Vector
) -> None:
    """Move `coef` along `path`, holding each group's sum and then each variable that meets a bound.

    Each new constraint projects the rest of the path, in the metric of `inverse`. `basis` receives the
    constraints' directions, orthonormal in that metric, so one costs no new factorisation.
    """
    count, n_groups = len(coef), groups[-1] + 1
    for row in range(count):  # LAPACK fills only the upper half.
        for column in range(row):
            inverse[row, column] = inverse[column, row]
    held = 0
    for constraint in range(len(basis)):
        # A constraint fixes the sum over first:stop, which is a group or a single variable.
        first, stop = held, held + 1
        if constraint < n_groups:
            first = stop = 0
            for variable in range(count):
                first += groups[variable] < constraint
                stop += groups[variable] <= constraint
        direction = basis[constraint]
        for variable in range(count):
            direction[variable] = 0.0
        for variable in range(first, stop):
            _add_multiple(direction, 1.0, inverse[variable])
        for earlier in range(constraint):
            _add_multiple(direction, -_sum(basis[earlier], first, stop), basis[earlier])
        length, excess = _sum(direction, first, stop), _sum(path, first, stop)
        if not length > 0:
            return
        scale = 1 / np.sqrt(length)
        for variable in range(count):
            path[variable] -= direction[variable] * (excess / length)
            direction[variable] *= scale
        if constraint < n_groups - 1:
            continue

        share, held = 1.0, -1
        for variable in range(count):
            room = (upper[variable] if path[variable] > 0 else lower[variable]) - coef[variable]
            if lower[variable] < upper[variable] and abs(room) < share * abs(path[variable]):
                share, held = room / path[variable], variable
        for variable in range(count):
            moved = coef[variable] + share * path[variable]
            coef[variable] = min(max(moved, lower[variable]), upper[variable])
            if variable == held:
                coef[held] = lower[held] = upper[held] = upper[held] if path[held] > 0 else lower[held]
            path[variable] *= 1 - share
        if held < 0:
            return


def take_newton_step(
    kernel: Array, gradient: Vector, coef: Vector, lower: Vector, upper: Vector, groups: Array, free: Indices
) -> None:
    """Update `coef` and `gradient` in place, unless the step would not lower the objective."""
    from scipy.linalg import lapack

    free = free[np.argsort(groups[free], kind="stable")]
    member = (groups[free] - groups[free[0]]).astype(np.int8)
    hessian = np.empty((len(free), len(free)))
    gather(kernel, free, free, hessian)
    # The ridge outweighs the rounding of the kernel values, and turns a flat direction into a long, finite one.
    ridge = 2e-7 * np.sqrt(len(free)) if kernel.dtype == np.float32 else 1e-11
    diagonal = hessian.diagonal()
    np.fill_diagonal(hessian, diagonal + ridge * np.where(diagonal > 0, diagonal, diagonal.max()))
    start, low, high = coef[free], lower[free], upper[free]
    moved = start.copy()
    with serial_blas(), np.errstate(all="ignore"):
        factor, indefinite = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)
        if indefinite:
            return
        path = -lapack.dpotrs(factor, gradient[free], lower=True)[0]
        inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
        basis = np.empty((min(len(free), _MAX_BOUNDS_MET), len(free)))
        _follow_path(inverse, path, moved, low.copy(), high.copy(), member, basis)

        # The inverse is ill-conditioned, so the sums are a little off. The variable with most room absorbs that.
        for group in range(member[-1] + 1):
            freest = np.argmax(np.where(member == group, np.minimum(high - moved, moved - low), -1))
            moved[freest] -= (moved - start)[member == group].sum()
        moves = np.zeros(len(coef))
        moves[free] = moved - start
        change = np.einsum("i,ij->j", moves, kernel)[: len(coef)]
        gain = -(moved - start) @ (gradient[free] + change[free] / 2)
    if gain > 0 and np.all((low <= moved) & (moved <= high)):
        coef[free] = moved
        gradient += change
