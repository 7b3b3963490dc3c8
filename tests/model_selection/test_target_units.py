"""A regression search finds the same model whatever the units and the offset of its targets."""

import numpy as np
import pytest
from reference import kkt_gap
from sklearn import svm
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler

import widemargin
from widemargin import SVRCV

X, y = load_diabetes(return_X_y=True)
each_unit = pytest.mark.parametrize(
    ("unit", "offset"), [(1e7, 0), (1e60, 0), (1e-9, 0), (1e-60, 0), (1, 1e15), (1e-9, -1e4), (1e9, 1.7e18)]
)


def grid(unit):
    return {"Cs": [30 * unit, 300 * unit], "gammas": [4], "epsilons": [8 * unit]}


@each_unit
def test_the_automatic_search(unit, offset):
    search = SVRCV().fit(X, y * unit + offset)
    assert search.best_score_ == pytest.approx(0.495, abs=0.005)
    assert search.score(X, y * unit + offset) > 0.54
    assert search.fit_status_ == 0


@each_unit
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_a_listed_grid(unit, offset, scoring):
    search = SVRCV(**grid(unit), scoring=scoring).fit(X, y * unit + offset)
    peers = [svm.SVR(C=C, gamma=4, epsilon=8) for C in (30, 300)]
    expected = [cross_val_score(peer, X, y, scoring=scoring).mean() for peer in peers]
    scores = search.cv_results_["mean_test_score"] / (unit if scoring else 1)
    np.testing.assert_allclose(scores, expected, rtol=3e-3)
    guess = (search.predict(X) - offset) / unit
    np.testing.assert_allclose(guess, peers[search.best_index_].fit(X, y).predict(X), atol=1)


@pytest.mark.parametrize("unit", [1e7, 1e-9])
@pytest.mark.parametrize("transformer", [None, StandardScaler(with_mean=False, with_std=False)])
def test_the_best_model_is_in_the_targets_units(unit, transformer, tmp_path):
    search = SVRCV(**grid(unit), transformer=transformer).fit(X, list(y * unit))
    best = search.best_estimator_ if transformer is None else search.best_estimator_[-1]
    assert search.best_params_.items() <= best.get_params().items()
    assert np.abs(best.dual_coef_).max() == best.C
    assert best.kkt_gap_ == pytest.approx(kkt_gap(best, X, y * unit), abs=1e-9 * unit)
    assert best.kkt_gap_ <= best.tol
    widemargin.save(best, tmp_path / "model")
    np.testing.assert_array_equal(widemargin.load(tmp_path / "model").predict(X), search.predict(X))


def test_one_wild_target_does_not_loosen_the_fit_of_the_rest():
    assert SVRCV(**grid(1)).fit(X, np.where(np.arange(len(y)), y, 99_999_999)).best_estimator_.tol == 1e-3
