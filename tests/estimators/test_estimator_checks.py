"""scikit-learn's checks of its estimator interface."""

import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import (
    SVC,
    SVDD,
    SVR,
    LinearSVC,
    LinearSVCCV,
    LinearSVR,
    LinearSVRCV,
    NuSVC,
    NuSVR,
    OneClassSVM,
)

ESTIMATORS = [SVC(), NuSVC(nu=0.3), SVR(), NuSVR(), OneClassSVM(), SVDD()]
ESTIMATORS += [
    SVC(kernel="precomputed"),
    SVR(kernel="precomputed"),
    SVC(kernel="linear"),
    SVC(multi_class="ovr"),
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVR(),
    LinearSVR(loss="squared_epsilon_insensitive"),
    LinearSVCCV(Cs=[1, 10], cv=2),
    LinearSVRCV(Cs=[1, 10], cv=2),
]


def expected_failures(estimator):
    if isinstance(estimator, NuSVC):
        return {"check_class_weight_classifiers": "Its class weights make any usual nu infeasible."}
    return {}


# Some checks fit NuSVC to random labels, where it rightly warns that there is no margin.
@pytest.mark.filterwarnings("ignore:.*leave a margin:sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_check(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        # These compare two fits to seven digits.
        estimator = clone(estimator).set_params(tol=1e-10)
    check(estimator)
