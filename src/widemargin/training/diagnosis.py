"""Why a fit cannot start, and why one fell short. Each interface gives its `Wording` for its own options."""

from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.execution.executor import Settings
from widemargin.solver.problem import Stop
from widemargin.training.fit import Fit
from widemargin.training.formulations import Formulation, NuClassification, NuRegression

# One against one solves a problem for each pair: twelve million at this limit.
MAX_CLASSES = 5000


class Wording(NamedTuple):
    too_few_classes: str
    # With `count` and `limit`.
    too_many_classes: str
    lower_nu: str
    # With `gap`, `tol` and `cause`.
    stopped: str
    # What to try when rounding ends a fit: in general, and for a nu classifier.
    rescale: str
    raise_nu: str


def check_problem(
    formulation: Formulation, classes: Array | None, targets: Array, weights: Vector, wording: Wording
) -> None:
    """`weights` include the class weights."""
    if isinstance(formulation, NuRegression) and not formulation.C * float(weights.sum()) < 1e150:
        raise ValueError(
            "NuSVR needs a finite C below 1e150, since its coefficients add up to a multiple of C."
        )
    if classes is None or targets.ndim == 2:
        return
    if len(classes) > MAX_CLASSES:
        raise ValueError(wording.too_many_classes.format(count=len(classes), limit=MAX_CLASSES))
    totals = np.bincount(targets, weights, len(classes))
    if np.count_nonzero(totals) < min(2, len(classes)):
        raise ValueError(wording.too_few_classes)
    if isinstance(formulation, NuClassification):
        # Each class of a pair must be able to hold nu / 2 of the pair's weight.
        lightest, heaviest = np.where(totals > 0, totals, np.inf).argmin(), totals.argmax()
        largest_nu = 2 * totals[lightest] / (totals[lightest] + totals[heaviest])
        if formulation.nu > largest_nu * (1 + 1e-14):
            small, large = classes[[lightest, heaviest]].tolist()
            raise ValueError(
                f"The specified nu is infeasible: class {small!r} (weight {totals[lightest]:g}) against class "
                f"{large!r} (weight {totals[heaviest]:g}) allows nu up to {largest_nu:.6g}, not {formulation.nu}. "
                f"{wording.lower_nu}"
            )


def limit_reached(stops: set[Stop], settings: Settings) -> str | None:
    """The cause, if a limit on time or steps ended a fit."""
    if Stop.MAX_TIME in stops:
        return f"it reached max_time={settings.max_seconds}. Raise that, or fit again with warm_start=True"
    if Stop.MAX_ITER in stops:
        return f"it reached max_iter={settings.max_steps}. Raise that, or scale the data"
    return None


def shortfall(fit: Fit, wording: Wording) -> str:
    """The warning for a fit that has not converged."""
    settings = fit.trainer.spec.settings
    if (cause := limit_reached(fit.stops, settings)) is None:
        advice = wording.raise_nu if isinstance(fit.formulation, NuClassification) else wording.rescale
        cause = f"{_obstacle(fit, settings.tol)} {advice}"
    return wording.stopped.format(gap=fit.kkt_gap, tol=settings.tol, cause=cause)


def _obstacle(fit: Fit, tol: float) -> str:
    """What ended a fit that fell short without reaching a limit on its steps or time."""
    if np.isinf(fit.kkt_gap) or Stop.NO_MARGIN in fit.stops:
        return "it found no margin, so the model means little."
    if fit.kkt_gap <= tol:
        return "float64 rounding is too large here to confirm that gap."
    if Stop.STALLED not in fit.stops:
        return "float64 rounding hides any further progress."
    if fit.trainer.kernel.is_built_in:
        return "it stopped making progress."
    return "it stopped making progress. Check that the kernel is symmetric."
