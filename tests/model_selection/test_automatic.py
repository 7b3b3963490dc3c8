"""The search without a grid."""

import numpy as np
import pytest
import scipy.sparse
from cases import X3, X, dot, y, y3
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler

from benchmarks.samples import FULL_GRID, SAMPLES
from widemargin import SVCCV, SVRCV


def checkerboard(count, seed, squares=4):
    rows = np.random.default_rng(seed).uniform(0, squares, size=(count, 2))
    return rows, rows.astype(int).sum(axis=1) % 2


def test_every_reported_score_is_a_full_cross_validation():
    search = SVRCV(tol=1e-7).fit(X, np.sin(X[:, 0]) + y)
    results = search.cv_results_
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        model = svm.SVR(**point, tol=1e-7)
        assert score == pytest.approx(cross_val_score(model, X, np.sin(X[:, 0]) + y).mean(), abs=1e-3)
    assert search.best_score_ == results["mean_test_score"].max()


def test_the_units_of_the_data_do_not_matter():
    target = np.sin(2 * X[:, 0])
    plain, scaled = SVRCV(tol=1e-8).fit(X, target), SVRCV(tol=1e-8 * 2**20).fit(X * 2**10, target * 2**20)
    factors = {"C": 2**20, "epsilon": 2**20, "gamma": 2**-20}
    assert scaled.best_params_ == {name: value * factors[name] for name, value in plain.best_params_.items()}
    assert plain.best_score_ > 0.8


@pytest.mark.parametrize("squares", [4, 8])
def test_it_finds_structure_much_finer_than_the_typical_distance(squares):
    search = SVCCV().fit(*checkerboard(1200, 0, squares))
    assert search.score(*checkerboard(2000, 1, squares)) > (0.95 if squares == 4 else 0.87)


def test_it_climbs_off_the_plateau_where_a_rare_class_is_never_predicted():
    rows = np.random.default_rng(0).normal(size=(1500, 2))
    rare = ((rows - 0.3) ** 2).sum(axis=1) < 0.06
    assert SVCCV().fit(rows, rare).predict(rows)[rare].mean() > 0.8


def test_hopeless_candidates_are_dropped_early(visits):
    digits, labels = load_digits(return_X_y=True)
    search = SVCCV().fit(digits[:500], labels[:500])
    assert search.score(digits[500:], labels[500:]) > 0.88
    assert len(search.cv_results_["params"]) < len({candidate for candidate, _ in visits})
    assert len(visits) < 550 / 5


def test_large_data_is_searched_on_a_subsample_that_keeps_a_rare_class(visits):
    rows, labels = checkerboard(8000, 0, squares=2)
    labels[((rows - 0.5) ** 2).sum(axis=1) < 0.008] = 2
    search = SVCCV().fit(rows, labels)
    sizes = np.array([np.count_nonzero(fold.weights) for _, fold in visits])
    assert (sizes < 2500).mean() > 0.5
    assert sizes[-1] == 6400
    first = visits[0][1].weights
    assert np.count_nonzero(first[labels == 2]) > 0.7 * (labels == 2).sum()
    assert first[labels == 2].sum() / first.sum() == pytest.approx((labels == 2).mean(), rel=0.1)
    assert search.best_score_ > 0.99


def test_time_that_runs_out_on_the_subsample(run_out_after):
    run_out_after(7)
    with pytest.warns(ConvergenceWarning, match="best of 1"):
        assert SVCCV(max_time=60).fit(*checkerboard(5000, 0, squares=2)).best_score_ > 0.9


@pytest.mark.parametrize(
    ("parameters", "rows"),
    [
        *(({"kernel": kernel}, X3) for kernel in ("linear", "poly", "sigmoid", "laplacian", dot)),
        ({"kernel": "chi2"}, np.abs(X3)),
        ({"kernel": "tanimoto"}, np.abs(X3)),
        ({"kernel": "precomputed"}, X3 @ X3.T),
        ({}, scipy.sparse.csr_array(X3)),
        ({"transformer": StandardScaler()}, X3 * [1, 1e4, 1e-4]),
        ({"scoring": "neg_log_loss", "probability": True, "cv": 2}, X3),
        ({"cv": [(np.arange(40), np.arange(40, 60))]}, X3),
    ],
)
def test_every_kind_of_problem(parameters, rows):
    assert (SVCCV(**parameters).fit(rows, y3).predict(rows) == y3).mean() > 0.9


@pytest.mark.parametrize("given", [{"Cs": [0.7, 3]}, {"gammas": ["scale", 0.03]}, {"epsilons": [0.3, 0.07]}])
def test_listed_values_are_kept_to_while_the_rest_are_searched(given):
    search, [(plural, values)] = SVRCV(**given).fit(X, X[:, 0]), given.items()
    assert set(search.cv_results_[f"param_{plural[:-1]}"]) <= set(values)
    assert search.best_score_ > 0.9


def test_constant_data():
    assert SVCCV().fit(np.ones((60, 2)), np.arange(60) < 40).predict([[1, 1]])
    assert SVRCV().fit(X, np.full(60, 3.0)).predict(X) == pytest.approx(3)


@pytest.mark.usefixtures("data_folder")
def test_it_matches_the_full_grid_on_real_data():
    rows, target, *test = SAMPLES["svmguide1"].load()
    rows, target = rows[:600], target[:600]
    assert SVCCV().fit(rows, target).score(*test) > SVCCV(**FULL_GRID).fit(rows, target).score(*test) - 0.005


@pytest.mark.parametrize("unit", [1e-4, 1e-9])
def test_targets_below_the_tolerance_are_still_learnt(unit):
    target = np.sin(X[:, 0]) * unit
    search = SVRCV().fit(X, target)
    assert search.best_score_ > 0.9
    assert search.score(X, target) > 0.95
    assert search.tol == 1e-3
    assert search.kkt_gap_ <= search.best_estimator_.tol == pytest.approx(1e-3 * np.ptp(target), abs=0)
