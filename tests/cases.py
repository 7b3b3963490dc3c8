"""Small data and helpers that the tests of all layers share."""

import itertools

import numpy as np
import pytest
from reference import kernel_matrix, kkt_gap

from widemargin import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.model.predictor import predictor_for

CLASSIFIERS, REGRESSORS, DETECTORS = [SVC, NuSVC], [SVR, NuSVR], [OneClassSVM, SVDD]
ESTIMATORS = CLASSIFIERS + REGRESSORS + DETECTORS

_rng = np.random.default_rng(0)
X = _rng.normal(size=(60, 3))
y = (X[:, 0] + 0.7 * _rng.normal(size=60) > 0).astype(int)
y3 = np.arange(60) % 3
X3 = X + 3 * np.eye(3)[y3]
for _array in X, y, y3, X3:
    _array.flags.writeable = False


def each(classes):
    return pytest.mark.parametrize("Estimator", classes)


def make(Estimator, **parameters):
    """An estimator with those of the parameters that it takes."""
    known = Estimator().get_params()
    return Estimator(**{name: value for name, value in parameters.items() if name in known})


def values(model, rows):
    """The real-valued output of any estimator."""
    return getattr(model, "decision_function", model.predict)(rows)


def dot(A, B):
    return np.asarray(A) @ np.asarray(B).T


def blobs(count, width, n_classes, spread, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % n_classes
    return (spread * rng.normal(size=(n_classes, width))[y] + rng.normal(size=(count, width))) / width**0.5, y


def pair_values(model, X):
    """One-against-one decision values from the public attributes."""
    K = kernel_matrix(model.kernel, X, model.support_vectors_, model.gamma_, model.coef0, model.degree)
    labels, coef = np.repeat(np.arange(len(model.classes_)), model.n_support_), model.dual_coef_
    pairs = itertools.combinations(range(len(model.classes_)), 2)
    columns = [
        (labels == first) * coef[second - 1] + (labels == second) * coef[first] for first, second in pairs
    ]
    return K @ np.transpose(columns) + model.intercept_


def winners(model, X):
    firsts, seconds = np.triu_indices(len(model.classes_), 1)
    votes = np.where(pair_values(model, X) > 0, firsts, seconds)
    return np.array([np.bincount(row).argmax() for row in votes])


def float64_winners(model, X):
    """Each row's place among the classes, with no screen."""
    return model.model_.scheme.winners(predictor_for(model.model_).decision_values(X))


def dtypes_of(operator):
    return (np.float64, np.float32) if operator.supports_float32 else (np.float64,)


def assert_same_optimum(model, other, X, y=None):
    """Two fits of one problem, each by its own way."""
    for each_model in model, other:
        assert kkt_gap(each_model, X, y) <= each_model.tol
    # The gap bounds the optimality conditions, and the values only to within a small multiple.
    np.testing.assert_allclose(values(model, X), values(other, X), rtol=5 * model.tol, atol=5 * model.tol)
