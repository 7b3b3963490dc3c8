"""A model as LIBSVM thinks of one, and what it predicts."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin import costs
from widemargin.arrays import Array, Rows, Vector
from widemargin.libsvm.rows import renumbered
from widemargin.model import Model
from widemargin.model.predictor import predictor_for

# In the order of the numbers that -s and -t take.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
CLASSIFIERS, REGRESSORS = SVM_TYPES[:2], SVM_TYPES[3:]
# The chance of being normal, below, between and above a one-class model's marks.
_NORMAL_CHANCES = np.array([0.001, *np.arange(1, 10) / 10, 0.999])
N_MARKS = len(_NORMAL_CHANCES) - 1


def is_label(numbers: Vector) -> Array:
    """LIBSVM keeps a class label in a C int."""
    return (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**31)


def dense_if_full(X: Rows) -> Rows:
    """The format lists values one by one however few are zero, and then an array is quicker."""
    is_full = sparse.issparse(X) and X.nnz >= costs.SPARSE_DENSITY * X.shape[0] * X.shape[1]
    return X.toarray() if is_full else X


class Machine(NamedTuple):
    """With a precomputed kernel, `model.support` holds serial numbers less one."""

    svm_type: str
    model: Model
    # A classifier's labels, in the order of the model's classes. There may be only one.
    labels: Array | None = None
    # With probabilities, the scale of a regression's Laplace-distributed error.
    error_scale: float | None = None
    # With probabilities, a one-class model's decision values at which the chance of being normal steps up.
    marks: Vector | None = None

    @property
    def has_probabilities(self) -> bool:
        return any(part is not None for part in (self.model.sigmoids, self.error_scale, self.marks))

    def predict(self, X: Rows, threads: int, probabilities: bool = False) -> tuple[Array, Vector | None]:
        """A label or estimate for each row and, if asked for and not a regression, a chance for each class."""
        if self.labels is not None and len(self.labels) == 1:
            return self.labels.repeat(X.shape[0]), np.ones((X.shape[0], 1)) if probabilities else None
        model, X = self._on_common_columns(X)
        predictor = predictor_for(model)
        if self.labels is not None:
            if not probabilities:
                return predictor.predictions(X, self.labels, threads), None
            chances = predictor.probabilities(X, threads)
            return self.labels[chances.argmax(axis=1)], chances
        values = predictor.decision_values(X, threads)[:, 0]
        if self.svm_type in REGRESSORS:
            return values, None
        verdicts = np.where(values > 0, 1, -1)
        if not probabilities or self.marks is None:
            return verdicts, None
        normal = _NORMAL_CHANCES[np.searchsorted(self.marks, values, side="right")]
        return verdicts, np.column_stack([normal, 1 - normal])

    def _on_common_columns(self, X: Rows) -> tuple[Model, Rows]:
        """Either side may use indices that the other never does. They are zero there, and count in a distance."""
        if not sparse.issparse(X):
            return self.model, X
        sides = sparse.csr_matrix(self.model.support_vectors), X
        width = max(side.shape[1] for side in sides)
        indices = [side.indices for side in sides]
        if width > sum(map(len, indices)) + 1:
            # Without the gaps, so that one large index does not make everything that wide.
            used = np.union1d(*indices)
            width, indices = len(used) + 1, [np.searchsorted(used, own) for own in indices]
        vectors, X = (renumbered(side, own, width) for side, own in zip(sides, indices, strict=True))
        return dataclasses.replace(self.model, support_vectors=dense_if_full(vectors)), X


def regression_scores(estimates: Vector, truth: Vector) -> tuple[float, float]:
    """The mean squared error and the squared correlation, which is NaN if either side is constant."""
    with np.errstate(all="ignore"):
        varies = np.ptp(estimates) > 0 and np.ptp(truth) > 0
        correlation = np.corrcoef(estimates, truth)[0, 1] if varies else np.nan
        return float(np.mean((estimates - truth) ** 2)), float(correlation**2)
