"""A warm fit ends at the cold fit's model, whatever changed."""

import numpy as np
import pytest
import scipy.sparse
from cases import CLASSIFIERS, ESTIMATORS, each, make, values
from numpy.testing import assert_allclose
from reference import kkt_gap
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC

_rng = np.random.default_rng(0)
ROWS = _rng.normal(size=(600, 4))
SCORE = ROWS[:, 0] + ROWS[:, 1] ** 2 / 2 + 0.3 * _rng.normal(size=600)
WEIGHTS = _rng.integers(0, 3, 600) * _rng.uniform(0.5, 1.5, 600)


def targets(Estimator, score=SCORE, classes=3):
    edges = np.quantile(score, np.arange(1, classes) / classes)
    return np.digitize(score, edges) if Estimator in CLASSIFIERS else score


def update(model, **parameters):
    return model.set_params(
        **{name: parameters[name] for name in parameters.keys() & model.get_params().keys()}
    )


# What the first fit had, where that differs from the second.
EARLIER_PARAMETERS = {
    "smaller": {"C": 0.01, "nu": 0.3},
    "larger": {"C": 30, "nu": 0.95},
    "epsilon": {"epsilon": 100},
    "kernel": {"kernel": "laplacian"},
    "gamma": {"gamma": 10},
    "class_weight": {"class_weight": {0: 0, 1: 2}},
}
EARLIER_DATA = {
    "fewer rows": lambda X, y: (X[:200], y[:200]),
    "more rows": lambda X, y: (np.r_[X + 1, X], np.r_[y, y]),
    "shuffled": lambda X, y: (X[::-1], y[::-1]),
    "repeated": lambda X, y: (X[:150].repeat(4, axis=0), y[:150].repeat(4)),
    "features": lambda X, y: (X[:, :3], y),
    "sparse": lambda X, y: (scipy.sparse.csr_array(X), y),
    "targets": lambda X, y: (X, 2 - y),
    "classes": lambda X, y: (X, y > 0),
    "weights": lambda X, y: (X, y, WEIGHTS),
}


def assert_matches_a_cold_fit(model, rows, target, weights=None):
    model.set_params(tol=1e-6, decision_function_shape="ovo") if hasattr(
        model, "classes_"
    ) else model.set_params(tol=1e-6)
    model.fit(rows, target, weights)
    assert kkt_gap(model, rows, target, weights) <= 1e-6
    assert_allclose(values(model, ROWS), values(clone(model).fit(rows, target, weights), ROWS), atol=1e-4)


@each(ESTIMATORS)
@pytest.mark.parametrize("change", EARLIER_PARAMETERS)
def test_after_a_change_of_parameters(Estimator, change):
    model = make(Estimator, warm_start=True, **EARLIER_PARAMETERS[change]).fit(ROWS, targets(Estimator))
    model.set_params(**Estimator(warm_start=True).get_params())
    assert_matches_a_cold_fit(model, ROWS, targets(Estimator))


@each(ESTIMATORS)
@pytest.mark.parametrize("change", EARLIER_DATA)
def test_after_a_change_of_data(Estimator, change):
    model = Estimator(warm_start=True).fit(*EARLIER_DATA[change](ROWS, targets(Estimator)))
    assert_matches_a_cold_fit(model, ROWS, targets(Estimator))


@each(ESTIMATORS)
def test_towards_weights_and_repeated_rows(Estimator):
    target = targets(Estimator, classes=2)
    model = Estimator(warm_start=True).fit(ROWS, target)
    assert_matches_a_cold_fit(model, ROWS, target, WEIGHTS)
    assert_matches_a_cold_fit(model, ROWS[:200].repeat(3, axis=0), target[:200].repeat(3))


def test_to_and_from_a_hard_margin():
    target = ROWS[:, 0] > 0
    model = SVC(warm_start=True).fit(ROWS, target)
    for C in np.inf, 0.1:
        assert_matches_a_cold_fit(model.set_params(C=C), ROWS, target)


@each(ESTIMATORS)
@pytest.mark.parametrize(
    ("count", "change"),
    [(600, {"C": 1.2, "nu": 0.52}), (600, {"C": 0.8, "nu": 0.48}), (600, {"tol": 1e-4}), (590, {})],
    ids=["larger", "smaller", "tol", "appended"],
)
def test_a_small_change_takes_fewer_steps(Estimator, count, change):
    target = targets(Estimator)
    model = Estimator(warm_start=True).fit(ROWS[:count], target[:count])
    update(model, **change).fit(ROWS, target)
    assert kkt_gap(model, ROWS, target) <= model.tol
    assert np.sum(model.n_iter_) < np.sum(clone(model).fit(ROWS, target).n_iter_)


@each(ESTIMATORS)
def test_no_change_takes_no_steps(Estimator):
    model = Estimator(warm_start=True).fit(ROWS, targets(Estimator))
    assert np.sum(model.fit(ROWS, targets(Estimator)).n_iter_) == 0
    assert np.sum(model.set_params(warm_start=False).fit(ROWS, targets(Estimator)).n_iter_) > 0


@each(ESTIMATORS)
def test_a_stopped_fit_goes_on(Estimator):
    target = targets(Estimator, classes=2)
    steps = int(np.sum(Estimator().fit(ROWS, target).n_iter_))
    model = Estimator(warm_start=True, max_time=1e-9)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(ROWS, target)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        first_gap = model.set_params(max_time=None, max_iter=steps // 20).fit(ROWS, target).kkt_gap_
    # The path of a fit turns on its last bits, so only a good head start surely saves steps.
    model.set_params(max_iter=-1, tol=0.01).fit(ROWS, target)
    assert model.kkt_gap_ < first_gap
    assert model.set_params(tol=1e-3).fit(ROWS, target).n_iter_ < steps
    assert kkt_gap(model, ROWS, target) <= model.tol
