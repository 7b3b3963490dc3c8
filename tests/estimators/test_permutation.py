"""permutation_test_score gives what scikit-learn's gives over scikit-learn's estimators."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from cases import CLASSIFIERS, REGRESSORS, X3, X, each, y, y3
from sklearn import model_selection, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, NuSVC, permutation_test_score
from widemargin.operators import linear

GROUPS = np.arange(60) // 10
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, 60)


def assert_same_test(Estimator, parameters, rows, target, **options):
    options, model = {"n_permutations": 4} | options, Estimator(tol=1e-7, **parameters)
    ours = permutation_test_score(model, rows, target, **options)
    peer = getattr(svm, Estimator.__name__)(tol=1e-7, **parameters)
    theirs = model_selection.permutation_test_score(peer, rows, target, **options)
    np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs), atol=1e-4)
    assert not hasattr(model, "n_features_in_")


@each(CLASSIFIERS + REGRESSORS)
@pytest.mark.parametrize(("rows", "target"), [(X, y), (X3, y3)])
def test_each_estimator(Estimator, rows, target):
    assert_same_test(Estimator, {"gamma": 2}, rows, target)


@pytest.mark.parametrize(
    ("parameters", "rows"),
    [
        ({}, scipy.sparse.csr_matrix(X)),
        ({}, pd.DataFrame(X, columns=list("abc"))),
        ({"kernel": "precomputed"}, rbf_kernel(X)),
        ({"kernel": rbf_kernel}, X),
        ({"class_weight": "balanced"}, X),
    ],
)
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_forms_of_data(parameters, rows, scoring):
    assert_same_test(SVC, parameters, rows, np.array(["yes", "no"])[y], scoring=scoring, n_permutations=2)


@pytest.mark.parametrize(
    "options",
    [
        {"groups": GROUPS, "cv": model_selection.LeaveOneGroupOut()},
        {"groups": pd.Series(list("zyxabc")).repeat(10), "cv": model_selection.GroupKFold(2)},
        {"cv": model_selection.StratifiedKFold(3, shuffle=True, random_state=1), "random_state": 5},
        {"cv": [(np.arange(40), np.arange(40, 60))], "n_permutations": 33, "n_jobs": 2},
        {"params": {"sample_weight": WEIGHTS}},
    ],
)
def test_options(options):
    assert_same_test(SVC, {"gamma": 0.5}, X, np.array(["yes", "no"])[y], **options)


def test_the_kernel_is_computed_once_and_no_estimator_is_fitted(monkeypatch):
    wide, calls, gram_matrix = np.random.default_rng(0).normal(size=(60, 500)), [], linear.gram_matrix
    monkeypatch.setattr(linear, "gram_matrix", lambda *given: calls.append(1) or gram_matrix(*given))
    monkeypatch.setattr(SVC, "fit", lambda *_: pytest.fail("An estimator was fitted."))
    assert_same_test(SVC, {"kernel": "linear"}, wide, y)
    assert len(calls) == 1


def test_other_estimators_go_to_scikit_learn():
    pipeline = make_pipeline(StandardScaler(), SVC())
    ours, theirs = (
        function(pipeline, X, y, n_permutations=2)
        for function in (permutation_test_score, model_selection.permutation_test_score)
    )
    np.testing.assert_array_equal(np.hstack(ours), np.hstack(theirs))


def test_metadata_routing():
    options = {"cv": model_selection.GroupKFold(2), "params": {"groups": GROUPS}}
    with sklearn.config_context(enable_metadata_routing=True):
        assert_same_test(SVC, {}, X, y, **options)


def test_what_goes_wrong_is_said():
    with pytest.raises(ValueError, match="n_permutations"):
        permutation_test_score(SVC(), X, y, n_permutations=0)
    with pytest.raises(ValueError, match="single metric"):
        permutation_test_score(SVC(), X, y, scoring=["f1"])
    with pytest.raises(ValueError, match="infeasible"):
        permutation_test_score(NuSVC(), X, np.arange(60) < 10)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        permutation_test_score(SVC(max_iter=1), X, y, n_permutations=1)
