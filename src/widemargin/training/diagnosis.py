"""Why a fit cannot start, and why one fell short. Each interface adds the advice that suits its own options."""

import numpy as np

from widemargin.arrays import Array
from widemargin.kernels.functions import BUILT_IN
from widemargin.solver.problem import Stop
from widemargin.training.fit import Fit

# One against one solves a problem for each pair: twelve million at this limit.
MAX_CLASSES = 5000


def check_nu(nu: float, classes: Array, class_totals: Array, advice: str) -> None:
    """Each class of a pair must be able to hold nu / 2 of the pair's weight."""
    lightest, heaviest = np.where(class_totals > 0, class_totals, np.inf).argmin(), class_totals.argmax()
    largest_nu = 2 * class_totals[lightest] / (class_totals[lightest] + class_totals[heaviest])
    if nu > largest_nu * (1 + 1e-14):
        small, large = classes[[lightest, heaviest]].tolist()
        raise ValueError(
            f"The specified nu is infeasible: class {small!r} (weight {class_totals[lightest]:g}) against class "
            f"{large!r} (weight {class_totals[heaviest]:g}) allows nu up to {largest_nu:.6g}, not {nu}. {advice}"
        )


def fell_short(fit: Fit, tol: float) -> bool:
    return fit.stops != {Stop.CONVERGED} or not fit.kkt_gap <= tol


def obstacle(fit: Fit) -> str:
    """What ended a fit that fell short without reaching a limit on its steps or time."""
    if np.isinf(fit.kkt_gap) or Stop.NO_MARGIN in fit.stops:
        return "it found no margin, so the model means little."
    if Stop.STALLED not in fit.stops:
        return "float64 rounding hides any further progress."
    if fit.trainer.kernel.function in BUILT_IN:
        return "it stopped making progress."
    return "it stopped making progress. Check that the kernel is symmetric."
