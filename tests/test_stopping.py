"""A fit always ends, and says truly how."""

import warnings

import numpy as np
import pytest
from cases import ESTIMATORS, X, each, make, values, y
from reference import kkt_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM


@each(ESTIMATORS)
@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_unscaled_linear_fits_reach_the_optimum(Estimator, scale):
    model = Estimator(kernel="linear").fit(X * scale, y)
    assert kkt_gap(model, X * scale, y) <= model.tol


@each(ESTIMATORS)
@pytest.mark.parametrize(
    ("rows", "target", "parameters"),
    [
        ([[0, 33333], [1, 33333]], [0, 1], {"kernel": "poly", "degree": 2, "gamma": 1}),
        (X + 1000, y, {"kernel": "poly"}),
        (X + 1e6, y, {"kernel": "linear"}),
    ],
)
def test_data_far_from_the_origin_converges_or_blames_its_scale(Estimator, rows, target, parameters):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = Estimator(**parameters).fit(rows, target)
    assert np.isfinite(values(model, rows)).all()
    assert [warning.category for warning in caught] == [ConvergenceWarning] * model.fit_status_
    assert "scale of the data" in str(caught[0].message) if caught else model.kkt_gap_ <= model.tol


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_overflow_is_an_error(Estimator, kernel):
    with pytest.raises(ValueError, match="overflow"):
        Estimator(kernel=kernel).fit(X * 1e160, y)


@each([SVC, SVR])
@pytest.mark.parametrize(
    ("rows", "target", "kernel"),
    [([[0], [1], [2]], [0, 1, 0], "linear"), (X, y, "poly"), (np.r_[X, X], np.r_[y, 1 - y], "rbf")],
)
def test_a_hard_margin_that_does_not_exist(Estimator, rows, target, kernel):
    with pytest.raises(ValueError, match="cannot be separated"):
        Estimator(C=np.inf, kernel=kernel).fit(rows, target)


@pytest.mark.parametrize(
    ("rows", "target", "kernel"),
    [(X, X[:, 0] > 0, "linear"), (X * 1e-6, X[:, 0] > 0, "linear"), (X, y, "rbf")],
)
def test_a_hard_margin_that_exists(rows, target, kernel):
    model = SVC(C=np.inf, kernel=kernel).fit(rows, target)
    assert ((2 * target - 1) * model.decision_function(rows)).min() == pytest.approx(1, abs=model.tol)


def test_an_infinite_c_in_regression():
    assert np.abs(SVR(C=np.inf, gamma=2).fit(X, y).predict(X) - y).max() <= 0.1 + 1e-3
    with pytest.raises(ValueError, match="finite C"):
        NuSVR(C=np.inf).fit(X, y)


@each(ESTIMATORS)
def test_the_sigmoid_kernel_ends_at_a_stationary_point(Estimator):
    model = make(Estimator, kernel="sigmoid", gamma=2, coef0=-1, C=100).fit(X, y)
    assert kkt_gap(model, X, y) <= model.tol


@each([SVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("negative_definite", [False, True])
def test_an_indefinite_matrix_ends_at_a_stationary_point(Estimator, negative_definite):
    noise = np.random.default_rng(1).normal(size=(60, 60))
    matrix = -noise @ noise.T if negative_definite else noise + noise.T
    model = Estimator(kernel="precomputed").fit(matrix, y)
    assert kkt_gap(model, matrix, y) <= model.tol


def test_an_indefinite_matrix_may_leave_nu_no_margin():
    with pytest.warns(ConvergenceWarning, match="no margin"):
        model = NuSVC(kernel="precomputed").fit(-X @ X.T, y)
    assert kkt_gap(model, -X @ X.T, y) <= model.tol


def test_a_matrix_that_is_not_symmetric():
    with pytest.warns(ConvergenceWarning, match="symmetric"):
        SVC(kernel="precomputed").fit(np.random.default_rng(1).normal(size=(60, 60)), y)


@each(ESTIMATORS)
def test_max_iter_reports_the_true_gap(Estimator):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = make(Estimator, max_iter=1, nu=0.75).fit(X, y)
    assert model.fit_status_ == 1
    assert model.n_iter_ == 1
    # Early on, both of a row's NuSVR variables may be positive, and the reference sees only their difference.
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, X, y), rel=0.1 if Estimator is NuSVR else 1e-6)
    assert model.kkt_gap_ > model.tol


@each(ESTIMATORS)
def test_max_time_leaves_a_usable_model(Estimator):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = Estimator(max_time=1e-9).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(values(model, X)).all()


@each([cls for cls in ESTIMATORS if cls not in (OneClassSVM, SVDD)])
def test_a_tolerance_below_rounding(Estimator):
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = Estimator(tol=1e-17).fit(X, y)
    assert kkt_gap(model, X, y) < 1e-12


def test_pairs_not_begun_in_time_cost_no_solve(monkeypatch):
    monkeypatch.delattr("widemargin.training.trainer.solve")
    labels = np.arange(len(X)) % 12
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(max_time=1e-12).fit(X, labels)
    assert model.kkt_gap_ == kkt_gap(model, X, labels) == 2
    assert set(model.predict(X)) <= set(labels)


@each(ESTIMATORS)
def test_the_warning_points_at_the_callers_line(Estimator):
    with pytest.warns(ConvergenceWarning) as caught:
        Estimator(max_iter=1).fit(X, y)
    assert caught[0].filename == __file__
