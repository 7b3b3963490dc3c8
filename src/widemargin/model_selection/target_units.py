"""The units in which a search solves a regression, so that the targets' own do not matter."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.model import Model

# Up to this typical distance from the median, and this span, the targets' own units suit `tol`.
_LARGEST_TYPICAL, _LARGEST_SPAN = 1e3, 1e8


class TargetUnits(NamedTuple):
    """The solver sees (target - centre) / scale. The default changes nothing."""

    centre: float = 0.0
    # What `tol` is multiplied by, in the targets' own units.
    tol_factor: float = 1.0

    @classmethod
    def of(cls, targets: Vector) -> "TargetUnits":
        """A fixed `tol` would accept a constant model of tiny targets, and be lost in the rounding of huge ones."""
        median, span = float(np.median(targets)), float(np.ptp(targets))
        if not span:
            return cls(median)
        # Not the standard deviation, or one wild target would loosen the fit of all the others.
        typical = float(np.median(np.abs(targets[targets != median] - median)))
        factor = max(min(1.0, span), typical / _LARGEST_TYPICAL, span / _LARGEST_SPAN)
        return cls(median if abs(median) > _LARGEST_TYPICAL * span else 0.0, factor)

    @property
    def scale(self) -> float:
        """A power of two, so that a coefficient at its bound is exactly there in either units."""
        return math.ldexp(0.5, math.frexp(self.tol_factor)[1])

    def standard(self, targets: Array) -> Array:
        return targets if self == TargetUnits() else (targets - self.centre) / self.scale

    def restored(self, model: Model) -> Model:
        """The model of the targets, from the model of their standard form."""
        intercept = model.intercept * self.scale + self.centre
        return dataclasses.replace(model, coef=model.coef * self.scale, intercept=intercept)
