"""What to fit, and to which rows. Each interface translates its own options into these."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.execution.executor import Settings
from widemargin.kernels.functions import Kernel
from widemargin.lazy import cached_property
from widemargin.model.one_vs_rest import AgainstRest
from widemargin.model.scheme import Scheme
from widemargin.training.gamma import NamedGammas

# A factor for each class, "balanced", or None.
ClassWeights = Vector | str | None


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """X is a C-ordered float64 array, canonical CSR, a kernel function's samples, or rows on a cluster."""

    X: Any
    # Places among the `classes`, quantities, or None for an outlier detector. With many outputs, a column for each:
    # quantities, or 0 and 1 for each of the `classes`.
    targets: Any
    weights: Vector
    classes: Array | None = None
    # Which rows a calibration must keep in one fold.
    groups: Array | None = None

    @cached_property
    def gammas(self) -> NamedGammas:
        return NamedGammas(self.X)


class Specification(NamedTuple):
    # A `Formulation`, or a `LinearFormulation`.
    formulation: Any
    kernel: Kernel
    scheme: Scheme
    class_weights: ClassWeights = None
    settings: Settings = Settings()
    # For a scheme against the rest, class weights within each function's own problem: factors for its two sides,
    # off and on, in a row for each function or one for all.
    side_weights: ClassWeights = None

    def weighted(self, targets: Array, weights: Vector) -> Vector:
        """The rows' weights times their classes'."""
        if self.class_weights is None:
            return weights
        totals = np.bincount(targets, weights, self.scheme.n_classes)
        return weights * class_factors(self.class_weights, totals)[targets]

    def side_factors(self, targets: Array, weights: Vector) -> Vector | None:
        """What `side_weights` come to, with a row for each function."""
        if self.side_weights is None:
            return None
        assert isinstance(self.scheme, AgainstRest)
        if not isinstance(self.side_weights, str):
            return np.broadcast_to(self.side_weights, (self.scheme.n_functions, 2))
        totals = self.scheme.side_totals(targets, weights)
        return np.array([class_factors(self.side_weights, own) for own in totals])


def class_factors(class_weights: ClassWeights, totals: Array) -> Vector:
    """Given each class's total weight."""
    if not isinstance(class_weights, str):
        return np.ones(len(totals)) if class_weights is None else class_weights
    even_share = totals.sum() / np.count_nonzero(totals)
    return np.divide(even_share, totals, out=np.ones(len(totals)), where=totals > 0)
