"""What to fit, and to which rows. Each interface translates its own options into these."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.execution.executor import Settings
from widemargin.kernels.functions import Kernel
from widemargin.lazy import cached_property
from widemargin.model.scheme import Scheme
from widemargin.training.formulations import Formulation
from widemargin.training.gamma import NamedGammas

# A factor for each class, "balanced", or None.
ClassWeights = Vector | str | None


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """X is a C-ordered float64 array, canonical CSR, a kernel function's samples, or rows on a cluster."""

    X: Any
    # Places among the `classes`, quantities, or None for an outlier detector.
    targets: Any
    weights: Vector
    classes: Array | None = None
    # Which rows a calibration must keep in one fold.
    groups: Array | None = None

    @cached_property
    def gammas(self) -> NamedGammas:
        return NamedGammas(self.X)


class Specification(NamedTuple):
    formulation: Formulation
    kernel: Kernel
    scheme: Scheme
    class_weights: ClassWeights = None
    settings: Settings = Settings()

    def weighted(self, targets: Array, weights: Vector) -> Vector:
        """The rows' weights times their classes'."""
        if self.class_weights is None:
            return weights
        totals = np.bincount(targets, weights, self.scheme.n_classes)
        return weights * class_factors(self.class_weights, totals)[targets]


def class_factors(class_weights: ClassWeights, totals: Array) -> Vector:
    """Given each class's total weight."""
    if not isinstance(class_weights, str):
        return np.ones(len(totals)) if class_weights is None else class_weights
    even_share = totals.sum() / np.count_nonzero(totals)
    return np.divide(even_share, totals, out=np.ones(len(totals)), where=totals > 0)
