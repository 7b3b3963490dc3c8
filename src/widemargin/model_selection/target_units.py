"""The units in which a search solves a regression, so that the targets' own do not matter."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.model import Model

# Up to this typical distance from the median, and this span, the targets' own units suit `tol`.
_LARGEST_TYPICAL, _LARGEST_SPAN = 1e3, 1e8


class TargetUnits(NamedTuple):
    """The solver sees (target - centre) / scale / output_scales. The default changes nothing."""

    # With many outputs, a tuple.
    centre: Any = 0.0
    # What `tol` is multiplied by, in the targets' own units.
    tol_factor: float = 1.0
    # For many outputs, a tuple of powers of two. C, epsilon and `tol` are in the units of the outputs over these.
    output_scales: Any = 1.0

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

    @classmethod
    def of_outputs(cls, targets: Vector, evens_out: bool) -> "TargetUnits":
        """For a column for each output. With `evens_out`, one C and one epsilon can suit them all."""
        scales, varies = np.ones(targets.shape[1]), (spans := np.ptp(targets, axis=0)) > 0
        if evens_out and varies.any():
            # In units of the span, or the squares could overflow or vanish.
            logs = np.log2((targets[:, varies] / spans[varies]).std(axis=0) * spans[varies])
            # Powers of four, so that outputs within a factor of two of the middle one stay as they are.
            scales[varies] = 4.0 ** np.rint((logs - np.sort(logs)[len(logs) // 2]) / 2)
        centres, factors, _ = np.array([cls.of(column) for column in (targets / scales).T]).T
        factor = float(min(factors[varies], default=1.0))
        return cls(tuple((centres * scales).tolist()), factor, tuple(scales.tolist()))

    @property
    def scale(self) -> float:
        """A power of two, so that a coefficient at its bound is exactly there in either units."""
        return math.ldexp(0.5, math.frexp(self.tol_factor)[1])

    def standard(self, targets: Array) -> Array:
        if self == TargetUnits():
            return targets
        return (targets - self.centre) / np.multiply(self.scale, self.output_scales)

    def restored(self, model: Model) -> Model:
        """The model of the targets, from the model of their standard form."""
        scales = np.multiply(self.scale, self.output_scales)
        intercept = model.intercept * scales + self.centre
        return dataclasses.replace(model, coef=model.coef * scales[..., None], intercept=intercept)
