"""Small data and helpers that the tests of the estimators share."""

import numpy as np
import pytest

from widemargin import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM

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
