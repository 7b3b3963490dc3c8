"""A fitted model as plain arrays. `predictor.py` makes its predictions."""

from dataclasses import dataclass
from typing import Any

from widemargin.arrays import Indices, Vector
from widemargin.kernels.functions import Kernel
from widemargin.lazy import cached_property
from widemargin.model.coefficients import Coefficients
from widemargin.model.one_vs_one import OneVsOne
from widemargin.model.scheme import Scheme


# Pickles from version 0.1.0 call this class by this name, with its first eight fields.
@dataclass(frozen=True, eq=False)
class Model:
    """The arrays have scikit-learn's layouts and signs. `class_sizes` counts the support vectors in each group."""

    kernel: Kernel
    # Dense or CSR. Empty for a precomputed kernel; samples of any kind for a kernel function.
    support_vectors: Any
    support: Indices
    coef: Vector
    intercept: Vector
    class_sizes: Indices
    # The decision value is 2 K @ coef - K(x, x) + intercept, rather than K @ coef + intercept.
    sphere: bool = False
    # Rows A and B, for a classifier with probabilities. A function's first class has the chance
    # 1 / (1 + exp(A * value + B)), where the value has LIBSVM's sign.
    sigmoids: Vector | None = None
    # By default, one against one if there are several groups.
    scheme: Scheme = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.scheme is None:
            groups = len(self.class_sizes)
            vars(self)["scheme"] = OneVsOne(groups) if groups > 1 else Scheme(len(self.coef))

    @cached_property
    def coefficients(self) -> Coefficients:
        return self.scheme.coefficients(self.coef, self.class_sizes)
