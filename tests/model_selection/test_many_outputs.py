"""Searches and permutation tests with many classes, labels or outputs."""

import numpy as np
import pytest
from many_outputs import ours, problem, wrapped
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone
from sklearn.metrics import f1_score, r2_score
from sklearn.preprocessing import StandardScaler

from widemargin import SVCCV, SVRCV, costs, permutation_test_score
from widemargin.estimators.splits import default_folds


@pytest.mark.parametrize(
    ("kind", "scoring", "theirs", "shared"),
    [
        ("ovr", None, "accuracy", {}),
        ("ovr", None, "balanced_accuracy", {"class_weight": "balanced"}),
        ("multilabel", None, "f1_micro", {}),
        ("multilabel", None, "f1_micro", {"class_weight": {0: 0.1, 1: 0.3}}),
        ("multilabel", "accuracy", "accuracy", {"class_weight": "balanced"}),
        ("multilabel", "roc_auc", "roc_auc", {}),
        ("svr", None, "r2", {}),
        ("svr", "neg_mean_absolute_error", "neg_mean_absolute_error", {}),
    ],
)
@pytest.mark.parametrize("feature_cost", [costs.FEATURE, 1.0])
def test_a_grid_scores_as_the_wrapper_does(kind, scoring, theirs, shared, feature_cost, monkeypatch):
    monkeypatch.setattr(costs, "FEATURE", feature_cost)
    X, y = problem(kind, outputs=6)
    Cs, gammas, shared = [0.5, 4, 40], [0.05, 0.5], shared | {"tol": 1e-7}
    search = SVRCV(epsilons=[0.1]) if kind == "svr" else SVCCV(multi_class="ovr")
    search.set_params(Cs=Cs, gammas=gammas, cv=3, scoring=scoring, **shared).fit(X, y)
    grid = {"estimator__C": Cs, "estimator__gamma": gammas}
    reference = model_selection.GridSearchCV(wrapped(kind, **shared), grid, cv=3, scoring=theirs).fit(X, y)
    assert_allclose(
        search.cv_results_["mean_test_score"], reference.cv_results_["mean_test_score"], atol=1e-4
    )
    assert search.score(X, y) == pytest.approx(reference.score(X, y), abs=1e-4)


@pytest.mark.parametrize("transformer", [None, StandardScaler()])
def test_the_automatic_search_on_sparse_labels(transformer):
    X, y = problem("multilabel", rows=200, outputs=12)
    y[:, 0], y[:, 1] = 1, np.arange(200) == 0
    search = SVCCV(transformer=transformer, probability=True)
    search.fit(X, sparse.csr_array(y), 1 + np.arange(200) % 2, groups=np.arange(200) // 2)
    assert search.best_score_ > 0.8
    assert sparse.issparse(search.predict(X))
    assert search.predict_proba(X).shape == y.shape
    assert search.score(X, sparse.csr_array(y)) == f1_score(y, search.predict(X).toarray(), average="micro")


def test_default_folds_spread_rare_labels_and_keep_groups():
    y, groups = np.zeros((100, 3), np.int8), np.arange(100) // 2
    y[:50, 0] = y[:10, 1] = y[90:, 2] = 1
    for train, test in default_folds(y, groups, True, None):
        assert y[test].sum(axis=0).tolist() == [10, 2, 2]
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: r2_score(y, model.predict(X))])
def test_outputs_of_very_different_scales(scoring):
    X, y = problem("svr", rows=300)
    scaled = y * [1e-6, 1, 1e7, 0] + [0, 1e9, 0, 3]
    plain, search = (SVRCV(scoring=scoring).fit(X[:150], own[:150]) for own in (y, scaled))
    assert plain.output_scales_.tolist() == [1] * 4
    expected = r2_score(y[150:], plain.predict(X[150:]), multioutput="raw_values")[:3]
    assert_allclose(
        r2_score(scaled[150:], search.predict(X[150:]), multioutput="raw_values")[:3], expected, atol=0.06
    )
    assert (search.predict(X)[:, 3] == 3).all()
    again = clone(search.best_estimator_).fit(X[:150], scaled[:150] / search.output_scales_)
    assert_allclose(again.predict(X), search.predict(X) / search.output_scales_, atol=0.01, rtol=0)


@pytest.mark.parametrize("kind", ["ovr", "multilabel", "svr"])
def test_permutations(kind):
    X, y = problem(kind, rows=60)
    given = sparse.csr_array(y) if kind == "multilabel" else y
    found = permutation_test_score(ours(kind, tol=1e-7), X, given, n_permutations=3, cv=3)
    expected = model_selection.permutation_test_score(wrapped(kind, tol=1e-7), X, y, n_permutations=3, cv=3)
    assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-4)


def test_the_threads_change_no_score(monkeypatch):
    monkeypatch.setattr(costs, "FEATURE", 1.0)
    X, y = problem("multilabel", rows=450, outputs=8)
    one, two = (SVCCV(Cs=[1, 4], gammas=[0.1, "scale"], n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
