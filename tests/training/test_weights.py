"""A weight is a number of copies of a row, for every estimator and every statistic."""

import numpy as np
import pytest
import scipy.sparse
from cases import CLASSIFIERS, DETECTORS, ESTIMATORS, X3, X, dot, each, make, values, y, y3
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import kkt_gap

from widemargin import SVC, SVDD, NuSVC


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", dot])
def test_rows_without_weight_are_as_if_absent(Estimator, kernel):
    rows = X3.copy()
    rows[:10] *= 1e6
    model = Estimator(kernel=kernel, tol=1e-8).fit(rows, y3, np.arange(60) >= 10)
    assert_array_equal(rows[model.support_], model.support_vectors_)
    assert model.support_.min() >= 10
    assert_allclose(
        values(model, X), values(Estimator(kernel=kernel, tol=1e-8).fit(X3[10:], y3[10:]), X), atol=1e-5
    )


@each([cls for cls in ESTIMATORS if cls is not SVDD])
def test_rows_without_weight_in_a_precomputed_kernel(Estimator):
    weights, gram = np.arange(60) >= 10, X3 @ X3.T
    model = Estimator(kernel="precomputed", tol=1e-8).fit(gram, y3, weights)
    twin = Estimator(kernel="linear", tol=1e-8).fit(X3[10:], y3[10:])
    assert_allclose(values(model, gram), values(twin, X3), atol=1e-5)


@each(CLASSIFIERS)
@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize("how", ["sample_weight", "class_weight", "balanced"])
def test_a_class_without_weight_is_kept_and_never_predicted(Estimator, absent, how):
    class_weight = {"class_weight": {absent: 0}, "balanced": "balanced"}.get(how)
    model = Estimator(class_weight=class_weight, gamma=0.2, tol=1e-8)
    model.fit(X3, y3, None if how == "class_weight" else y3 != absent)
    assert list(model.classes_) == [0, 1, 2]
    assert model.n_support_[absent] == 0
    rows = np.r_[X3, 10 * X]
    expected = Estimator(gamma=0.2, tol=1e-8).fit(X3[y3 != absent], y3[y3 != absent]).predict(rows)
    assert_array_equal(model.predict(rows), expected)
    assert_array_equal(model.decision_function(rows).argmax(axis=1), expected)
    assert_array_equal(model.set_params(break_ties=True).predict(rows), expected)


@each(CLASSIFIERS)
def test_one_class_with_weight_is_too_few(Estimator):
    with pytest.raises(ValueError, match="Fewer than two classes"):
        Estimator().fit(X3, y3, y3 == 1)


@each(ESTIMATORS)
@settings(max_examples=8)
@given(seed=st.integers(0, 1000), count=st.sampled_from([40, 300]), sparse=st.booleans())
def test_whole_weights_are_repeated_rows(Estimator, seed, count, sparse):
    rng = np.random.default_rng(seed)
    target = np.arange(count) % 4 % 3
    rows = (rng.normal(size=(count, 12)) + 2 * np.eye(12)[target]) * (rng.random((count, 12)) < 0.25)
    rows[:, 0] += target + rng.random(count) * (target > 0)
    rows, weights = scipy.sparse.csr_array(rows) if sparse else rows, rng.integers(0, 4, count)
    repeats = rng.permutation(np.arange(count).repeat(weights))
    weighted, repeated = (
        make(Estimator, class_weight="balanced", decision_function_shape="ovo", tol=1e-8) for _ in range(2)
    )
    weighted.fit(rows, target, weights)
    repeated.fit(rows[repeats], target[repeats])
    assert weighted.gamma_ == pytest.approx(repeated.gamma_)
    assert_allclose(values(weighted, rows), values(repeated, rows), atol=1e-5)
    assert kkt_gap(repeated, rows[repeats], target[repeats]) <= 2e-8


@each(ESTIMATORS)
@pytest.mark.parametrize(
    "weights", [1e-12, 1e6, 10 ** np.linspace(-6, 1, 60)], ids=["tiny", "huge", "spread"]
)
def test_extreme_weights_reach_the_optimum(Estimator, weights):
    model = make(Estimator, nu=0.1).fit(X3, y3 + X[:, 0] * (Estimator not in CLASSIFIERS), weights)
    assert kkt_gap(model, X3, y3 + X[:, 0] * (Estimator not in CLASSIFIERS), weights) <= model.tol


@each(ESTIMATORS)
@pytest.mark.parametrize("bad", [np.nan, -1, np.inf])
def test_a_bad_weight_is_named(Estimator, bad):
    with pytest.raises(ValueError, match=f"row 7 has {bad}"):
        Estimator().fit(X, y, np.where(np.arange(60) == 7, bad, 1))


@each(ESTIMATORS)
@pytest.mark.parametrize(
    ("weights", "message"),
    [(np.zeros(60), "zero"), (np.ones(59), "60 rows"), (np.ones((60, 1)), "shape"), (1e308, "overflows")],
)
def test_unusable_weights(Estimator, weights, message):
    with pytest.raises(ValueError, match=message):
        Estimator().fit(X, y, weights)


@pytest.mark.parametrize("bad", [np.nan, -1])
def test_a_bad_class_weight(bad):
    with pytest.raises(ValueError, match="class_weight must be finite"):
        SVC(class_weight={0: bad}).fit(X, y)


@each(CLASSIFIERS)
def test_class_weights_act_as_row_weights(Estimator):
    by_class = make(Estimator, class_weight={0: 3}, gamma=0.3, nu=0.3, tol=1e-8).fit(X, y)
    by_row = make(Estimator, gamma=0.3, nu=0.3, tol=1e-8).fit(X, y, np.where(y == 0, 3, 1))
    assert_allclose(values(by_class, X), values(by_row, X), atol=1e-6)
    assert np.abs(values(by_class, X) - values(make(Estimator, gamma=0.3, nu=0.3).fit(X, y), X)).max() > 0.1


def test_balancing_makes_any_nu_feasible():
    rare = np.arange(60) < 5
    assert kkt_gap(NuSVC(nu=0.9, class_weight="balanced").fit(X, rare), X, rare) <= 1e-3


@each(DETECTORS)
def test_nu_bounds_the_weight_of_the_outliers(Estimator):
    weights = np.random.default_rng(0).exponential(size=60)
    assert (
        0 < np.average(Estimator(nu=0.2).fit(X, sample_weight=weights).predict(X) < 0, weights=weights) <= 0.2
    )
