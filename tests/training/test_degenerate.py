"""Problems at the edge of what has a solution."""

import numpy as np
import pytest
import scipy.sparse
from cases import CLASSIFIERS, DETECTORS, ESTIMATORS, REGRESSORS, X, each, values, y
from numpy.testing import assert_allclose, assert_array_equal
from reference import kkt_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR

NO_INFORMATION = {
    "constant": (np.full((60, 3), 0.1), y),
    "zero": (np.zeros((60, 3)), y),
    "empty sparse": (scipy.sparse.csr_array((60, 3)), y),
    "rounding": (1 + 1e-15 * X, y),
    "opposite labels": (np.r_[X, X], np.r_[y, 1 - y]),
}


def test_an_infeasible_nu_is_refused_before_any_kernel_value():
    def kernel(A, B):
        pytest.fail("The kernel was evaluated.")

    labels = np.array(["rare"] * 5 + ["some"] * 20 + ["usual"] * 35)
    with pytest.raises(ValueError, match=r"'rare'.*'usual'.*up to 0\.25,"):
        NuSVC(kernel=kernel).fit(X, labels)
    assert kkt_gap(NuSVC(nu=0.25).fit(X, labels), X, labels) <= 1e-3


@each([NuSVC, NuSVR, *DETECTORS])
@pytest.mark.parametrize("nu", [1, 1e-9])
def test_the_ends_of_nu(Estimator, nu):
    target = np.arange(60) % 2
    model = Estimator(nu=nu, gamma=2).fit(X, target)
    assert np.isfinite(values(model, X)).all()
    assert kkt_gap(model, X, target) <= model.tol


@each(DETECTORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian", "chi2", "tanimoto"])
@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.2])
@pytest.mark.parametrize("count", [300, 1500])
def test_at_most_the_share_nu_is_flagged(Estimator, kernel, nu, count):
    rows = np.random.default_rng(0).random((count, 4))
    model = Estimator(kernel=kernel, nu=nu).fit(rows)
    flagged = model.predict(rows) < 0
    assert flagged.mean() <= nu <= len(model.support_) / count
    assert_array_equal(flagged, model.decision_function(rows) < 0)


@each(DETECTORS)
def test_repeated_rows_on_the_boundary_are_inliers(Estimator):
    rows = np.random.default_rng(0).integers(0, 2, (2000, 3))
    assert (Estimator(nu=0.05).fit(rows).predict(rows) == 1).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed", lambda A, B: A @ B.T])
def test_a_regression_without_support_vectors(kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    model = SVR(kernel=kernel).fit(rows, 0.05 * y)
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(model.predict(rows), 0.025)


@each(REGRESSORS)
@pytest.mark.parametrize("count", [1, 60])
def test_a_constant_target(Estimator, count):
    assert_allclose(Estimator().fit(X[:count], np.full(count, 3.0)).predict(X), 3)


@each(DETECTORS)
def test_one_row_is_its_own_inlier(Estimator):
    assert list(Estimator().fit(X[:1]).predict(X[:2])) == [1, -1]


@each([cls for cls in ESTIMATORS if cls is not NuSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("case", NO_INFORMATION)
def test_rows_that_say_nothing(Estimator, kernel, case):
    rows, target = NO_INFORMATION[case]
    model = Estimator(kernel=kernel).fit(rows, target)
    assert model.gamma_ <= 1
    assert kkt_gap(model, rows, target) <= model.tol
    if Estimator in DETECTORS:
        assert (model.predict(rows) < 0).mean() <= model.nu
    else:
        assert np.ptp(values(model, rows)) <= 2 * model.tol


def test_constant_rows_predict_the_larger_class():
    assert_array_equal(SVC().fit(np.ones((60, 3)), np.arange(60) < 50).predict(np.ones((2, 3))), True)


@pytest.mark.parametrize("case", NO_INFORMATION)
def test_rows_that_say_nothing_leave_nu_no_margin(case):
    with pytest.warns(ConvergenceWarning, match="classes overlap"):
        model = NuSVC().fit(*NO_INFORMATION[case])
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X)).all()


@each(ESTIMATORS)
def test_a_small_spread_that_is_real_is_used(Estimator):
    shifted = Estimator(tol=1e-6).fit(1 + 1e-9 * X, y)
    assert_allclose(values(shifted, 1 + 1e-9 * X), values(Estimator(tol=1e-6).fit(X, y), X), atol=1e-4)


@each(CLASSIFIERS)
@pytest.mark.parametrize("labels", [np.arange(30_000), np.arange(30_000.0), np.arange(30_000).astype(str)])
def test_a_label_for_every_row(Estimator, labels):
    with pytest.raises(ValueError, match=r"30,000 distinct labels.*regression"):
        Estimator().fit(np.zeros((30_000, 1)), labels)


@pytest.mark.parametrize("gamma", [3, 10, 1e300])
@pytest.mark.parametrize("C", [1, 100])
def test_a_tube_of_no_width(gamma, C):
    model = NuSVR(gamma=gamma, C=C).fit(X, y)
    assert kkt_gap(model, X, y) - 1e-12 <= model.kkt_gap_ <= model.tol
