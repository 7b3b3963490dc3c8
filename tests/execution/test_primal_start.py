"""Under the linear kernel, tall problems start from the primal's solution, and keep their own optimum and check."""

import numpy as np
import pytest
import scipy.sparse
from cases import blobs, each, make, values
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import kkt_gap
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVCCV, SVR, NuSVC, costs
from widemargin.execution import primal_start


@pytest.fixture
def starts(monkeypatch):
    made, start = [], primal_start.with_primal_start
    monkeypatch.setattr(primal_start, "with_primal_start", lambda *given: made.append(1) or start(*given))
    return made


def data(Estimator, rows=1500, classes=2):
    X, y = blobs(rows, 6, classes, 0.5)
    return X, y if Estimator is SVC else X @ np.arange(6) + np.sin(7 * X[:, 0]) + 50


@each([SVC, SVR])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_the_model_is_libsvms_and_takes_hardly_a_pair_step(Estimator, form, starts):
    X, y = data(Estimator)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(X), p=[0.1, 0.3, 0.3, 0.3])
    model = Estimator(kernel="linear").fit(form(X), y, weights)
    theirs = getattr(svm, Estimator.__name__)(kernel="linear", tol=1e-5).fit(X, y, weights)
    assert starts
    assert np.sum(model.n_iter_) < 50
    assert kkt_gap(model, form(X), y, weights) <= model.tol
    assert_allclose(values(model, X), values(theirs, X), atol=0.01)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.sampled_from([SVC, SVR]), st.sampled_from([1e-3, 1, 100]))
def test_unscaled_and_repeated_rows_converge(seed, Estimator, C):
    random, (X, y) = np.random.default_rng(seed), data(Estimator)
    X = X.round(random.integers(0, 4)) * 10.0 ** random.integers(-2, 3, 6) + random.integers(0, 100, 6)
    model = make(Estimator, kernel="linear", C=C).fit(X, y)
    assert kkt_gap(model, X, y) <= model.tol


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_each_function_has_such_a_start_and_threads_change_no_bit(multi_class, starts):
    X, y = data(SVC, 2400, 3)
    one, two = (SVC(kernel="linear", multi_class=multi_class, n_jobs=n).fit(X, y) for n in (1, 2))
    assert len(starts) == 6
    assert_array_equal(one.dual_coef_, two.dual_coef_)


def test_a_search_scores_the_same_with_it(starts, monkeypatch):
    X, y = data(SVC, 2000)
    scores = SVCCV(kernel="linear", Cs=[0.01, 1]).fit(X, y).cv_results_["mean_test_score"]
    assert len(starts) == 11
    monkeypatch.setattr(costs, "PRIMAL_ROWS", np.inf)
    assert_allclose(
        SVCCV(kernel="linear", Cs=[0.01, 1]).fit(X, y).cv_results_["mean_test_score"], scores, atol=2e-3
    )


def test_the_nu_form_and_a_hard_margin_do_without(starts):
    X, _ = data(SVC)
    y = X[:, 0] > 0
    X[:, 0] += y
    NuSVC(kernel="linear").fit(X, y)
    assert SVC(kernel="linear", C=np.inf).fit(X, y).score(X, y) == 1
    assert not starts


def test_a_fit_that_time_cuts_short_reports_its_true_gap():
    X, y = data(SVC, 5000)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(kernel="linear", max_time=1e-9).fit(X, y)
    assert_allclose(model.kkt_gap_, kkt_gap(model, X, y), rtol=1e-6)


def test_a_column_near_the_limit_of_float64_still_needs_hardly_a_pair_step():
    X, y = data(SVC)
    X[:, 0] = np.random.default_rng(0).uniform(5e3, 5e4, len(X))
    model = SVC(kernel="linear").fit(X, y)
    assert model.n_iter_[0] < 50
    assert kkt_gap(model, X.astype(np.longdouble), y) <= model.tol
