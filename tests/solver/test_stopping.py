"""A fit always ends, and says truly how."""

import time
import warnings

import numpy as np
import pytest
from cases import ESTIMATORS, X, each, make, values, y
from reference import kkt_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.solver.shard import LocalShard
from widemargin.training import batches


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
    rows, labels = overlapping_classes()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = Estimator(max_time=1e-9).fit(rows, labels % 2)
    assert model.fit_status_ == 1
    assert np.isfinite(values(model, rows)).all()


@each([cls for cls in ESTIMATORS if cls not in (OneClassSVM, SVDD)])
def test_a_tolerance_below_rounding(Estimator):
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = Estimator(tol=1e-17).fit(X, y)
    assert kkt_gap(model, X, y) < 1e-12


def test_hundreds_of_pairs_not_begun_in_time_cost_no_solve(monkeypatch):
    monkeypatch.delattr("widemargin.solver.loop.WorkingSetLoop")
    monkeypatch.setattr(batches, "_GRACE", 0)
    labels = np.arange(len(X)) % 30
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(max_time=1e-12).fit(X, labels)
    assert model.kkt_gap_ == kkt_gap(model, X, labels) == 2
    assert set(model.predict(X)) <= set(labels)


def overlapping_classes():
    rng, labels = np.random.default_rng(0), np.arange(4200) % 6
    return rng.normal(size=(4200, 6)) + 3 * np.eye(6)[labels], labels


@pytest.fixture
def ticking(monkeypatch):
    """A clock that gains a second each round, and stands still otherwise."""
    now, apply = [0.0], LocalShard.apply

    def tick(shard, working_set):
        now[0] += 1
        return apply(shard, working_set)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(LocalShard, "apply", tick)


@pytest.mark.parametrize("max_time", [0.5, 31])
def test_every_pair_gets_a_share_of_the_time(ticking, max_time):
    rows, labels = overlapping_classes()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(max_time=max_time, n_jobs=1).fit(rows, labels)
    assert model.n_iter_.all()
    assert time.monotonic() == max(max_time, 15)
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, rows, labels))
    assert model.score(rows, labels) > (0.85 if max_time > 1 else 0.6)


def test_time_that_easy_pairs_leave_goes_to_a_hard_one(ticking):
    rows, labels = overlapping_classes()
    rows[:, 0] += 30 * np.maximum(labels, 1)
    SVC(C=100, gamma=0.2, n_jobs=1, max_time=1e9).fit(rows, labels)
    model = SVC(C=100, gamma=0.2, n_jobs=1, max_time=time.monotonic() + 10).fit(rows, labels)
    assert kkt_gap(model, rows, labels) <= model.tol


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each([SVC, NuSVC])
def test_warm_starts_converge_however_short_the_time(Estimator):
    (rows, labels), model = overlapping_classes(), Estimator(max_time=1e-9, warm_start=True)
    assert any(model.fit(rows, labels).fit_status_ == 0 for _ in range(20))
    assert kkt_gap(model, rows, labels) <= model.tol


@each(ESTIMATORS)
def test_the_warning_points_at_the_callers_line(Estimator):
    with pytest.warns(ConvergenceWarning) as caught:
        Estimator(max_iter=1).fit(X, y)
    assert caught[0].filename == __file__


def many_classes(count, each):
    rng, labels = np.random.default_rng(0), np.arange(count * each) % count
    return 5 * rng.normal(size=(count, 8))[labels] + 0.3 * rng.normal(size=(len(labels), 8)), labels


def noisy(count, width):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, width))
    return rows, rows[:, 0] + rng.normal(size=count) > 0


@pytest.mark.parametrize("limit", [{"max_iter": 10**6}, {"max_time": 1000}])
@pytest.mark.parametrize(
    ("Estimator", "data"),
    [
        (SVC, many_classes(150, 3)),
        (NuSVC, many_classes(150, 3)),
        (SVC, overlapping_classes()),
        (SVC, noisy(4500, 3)),
        (SVR, noisy(4500, 3)),
        (OneClassSVM, noisy(4500, 3)),
        (SVC, noisy(1200, 400)),
    ],
)
def test_a_limit_that_is_not_reached_changes_no_bit(Estimator, data, limit):
    free, limited = Estimator().fit(*data), Estimator(**limit).fit(*data)
    for name in "dual_coef_", "intercept_", "n_iter_":
        np.testing.assert_array_equal(getattr(limited, name), getattr(free, name))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("Estimator", "parameters"),
    [
        *((cls, limit) for cls in (SVC, NuSVC) for limit in ({"max_iter": 2}, {"max_time": 0.5})),
        (SVC, {"C": np.inf}),
        (SVC, {"warm_start": True}),
    ],
)
def test_no_parameter_sends_many_small_pairs_through_the_loop(monkeypatch, Estimator, parameters):
    monkeypatch.delattr("widemargin.solver.loop.WorkingSetLoop")
    # Time is up by a tenth of a second from the second look at the clock.
    looks = iter([0.0])
    monkeypatch.setattr(time, "monotonic", lambda: next(looks, 0.6))
    rows, labels = many_classes(60, 3)
    model = Estimator(**parameters).fit(rows, labels)
    if model.warm_start:
        model.fit(rows, labels)
    assert model.score(rows, labels) == 1
    assert model.n_iter_.max() <= parameters.get("max_iter", np.inf)
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, rows, labels), abs=1e-9)


@pytest.mark.parametrize(("count", "width", "nu"), [(8000, 4, 0.2), (4000, 2, 0.3)])
def test_a_margin_that_keeps_falling_is_given_up(count, width, nu):
    with pytest.warns(ConvergenceWarning, match="no margin"):
        # Without giving up, these take many millions of steps.
        assert NuSVC(nu=nu, max_iter=4 * 10**6).fit(*noisy(count, width)).n_iter_ < 4 * 10**6


def test_a_thin_margin_is_found():
    rows, labels = noisy(2000, 4)
    model = NuSVC(nu=0.4).fit(rows, labels)
    assert np.abs(model.dual_coef_).max() > 1e4
    assert kkt_gap(model, rows, labels) <= model.tol


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("parameters", [{}, {"max_time": 5}])
def test_checks_that_keep_failing_end_the_fit(monkeypatch, parameters):
    """Whatever a check says, no way round the loop escapes the deadline and the patience."""
    check, checks = LocalShard.check, []

    def never_sure(shard):
        checks.append(check(shard))
        assert len(checks) < 200
        shard.gap = 0.0
        return np.inf

    monkeypatch.setattr(LocalShard, "check", never_sure)
    monkeypatch.setattr(time, "monotonic", lambda: 10.0 * len(checks))
    SVC(**parameters).fit(*noisy(500, 3))
    assert 1 <= len(checks) <= (1 if parameters else 60)


def test_steps_before_the_loop_count_towards_max_iter():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert SVC(C=1e6, max_iter=2300).fit(*noisy(300, 2)).n_iter_ == 2300
