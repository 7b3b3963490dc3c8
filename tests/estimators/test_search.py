"""How a search runs: threads, limits, interruption, devices, bad input, and scikit-learn's interface."""

import _thread
import itertools
import pickle
import sys
import tracemalloc

import numpy as np
import pytest
from cases import X3, X, y, y3
from cuda_stand_in import NumPyAsCuPy
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import widemargin
from widemargin import SVC, SVCCV, SVRCV, permutation_test_score, plot_search

GRID = {"Cs": [0.3, 4], "gammas": [0.1, 0.9]}
_random = np.random.default_rng(0)
MANY = _random.normal(size=(1500, 6))
MANY_Y = MANY[:, 0] * MANY[:, 1] + 0.3 * _random.normal(size=1500)


def scores(search):
    return np.array([values for key, values in search.cv_results_.items() if key.startswith("split")])


@parametrize_with_checks(
    [SVCCV(Cs=[1, 10], gammas=["scale"], cv=2), SVRCV(Cs=[1, 10], gammas=["scale"], epsilons=[0.1], cv=2)]
)
def test_check(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = clone(estimator).set_params(tol=1e-10)
    check(estimator)


@pytest.mark.parametrize(
    ("search", "target"),
    [(SVRCV(**GRID, epsilons=[0.1], cv=3), MANY_Y), (SVCCV(cv=3), np.digitize(MANY_Y, [-0.5, 0.5]))],
)
def test_the_same_bits_on_any_number_of_threads(search, target):
    one, two = (clone(search).set_params(n_jobs=n_jobs).fit(MANY, target) for n_jobs in (1, 2))
    np.testing.assert_array_equal(scores(one), scores(two))
    np.testing.assert_array_equal(one.dual_coef_, two.dual_coef_)


@pytest.mark.parametrize("grid", [GRID, {}])
def test_ctrl_c_leaves_the_search_as_it_was(grid):
    search, calls = SVCCV(**grid).fit(X, y), itertools.count(1)
    before = search.decision_function(X)

    def interrupting(model, rows, target):
        if next(calls) == 2:
            _thread.interrupt_main()
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        search.set_params(scoring=interrupting).fit(MANY, MANY_Y > 0)
    assert next(calls) < 10
    np.testing.assert_array_equal(search.decision_function(X), before)
    assert search.set_params(scoring=None).fit(X3, y3).score(X3, y3) > 0.9


@pytest.mark.parametrize("transformer", [None, StandardScaler()])
def test_the_memory_cap_holds(transformer):
    rows = np.random.default_rng(0).normal(size=(2000, 40))
    search = SVCCV(**GRID, cv=3, transformer=transformer, cache_size=4, n_jobs=2)
    search.fit(rows[:900], rows[:900, 0] > 0)
    tracemalloc.start()
    search.fit(rows, rows[:, 0] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The matrix of all pairs would take 32 MB. The rows are copied for each fold, and each thread's gamma.
    assert peak < 4 * 2**20 + (8 if transformer is None else 18) * rows.nbytes


def test_a_grid_that_runs_out_of_time_chooses_among_what_it_scored(run_out_after):
    full = SVCCV(**GRID).fit(X, y)
    run_out_after(10)
    with pytest.warns(ConvergenceWarning, match="max_time=60.* best of 2 settings"):
        search = SVCCV(**GRID, max_time=60, n_jobs=1).fit(X, y)
    done = np.isfinite(search.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(scores(search)[:, done], scores(full)[:, done])
    assert done[search.best_index_]
    with pytest.raises(ValueError, match="ran out before one candidate"):
        search.fit(X, y)


@pytest.mark.parametrize(("fits", "outcome"), [(0, "first guess"), (3, "first guess"), (7, "best of 1")])
def test_an_automatic_search_that_runs_out_of_time_gives_a_model(run_out_after, fits, outcome):
    run_out_after(fits)
    with pytest.warns(ConvergenceWarning, match=outcome):
        search = SVCCV(max_time=60).fit(X3, y3)
    assert search.score(X3, y3) > 0.9
    assert search.fit_status_ == 0
    assert np.isnan(search.best_score_) == (outcome == "first guess")


def test_no_time_at_all():
    with pytest.warns(ConvergenceWarning, match="max_time=1e-09"):
        assert SVRCV(max_time=1e-9).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9


def test_candidates_that_stop_short_are_reported():
    with pytest.warns(ConvergenceWarning, match="4 of 4 settings were not solved.*Raise max_iter=2"):
        SVCCV(**GRID, max_iter=2, refit=False).fit(X, y)


@pytest.mark.parametrize("max_iter", [-1, 10**9])
def test_no_warning_blames_a_limit_that_was_not_reached(max_iter):
    options = {"tol": 1e-18, "max_iter": max_iter}
    for run in (
        lambda: SVCCV(Cs=[1], gammas=[1], cv=2, **options).fit(X, y),
        lambda: permutation_test_score(SVC(**options), X, y, cv=2, n_permutations=1),
    ):
        with pytest.warns(ConvergenceWarning) as caught:
            run()
        assert "raise tol" in str(caught[-1].message)
        assert not any("max_" in str(warning.message) for warning in caught)


def test_progress_bars(capsys):
    SVCCV(**GRID).fit(X, y)
    assert capsys.readouterr() == ("", "")
    for run, text in [
        (lambda: SVCCV(**GRID, verbose=True).fit(X, y), "20 of 20"),
        (lambda: SVRCV(verbose=1).fit(X, y), "fits"),
        (lambda: permutation_test_score(SVC(), X, y, n_permutations=3, verbose=1), "4 of 4"),
    ]:
        run()
        out, err = capsys.readouterr()
        assert text in err
        assert not out


@pytest.mark.parametrize(
    "run",
    [
        lambda device: scores(SVCCV(**GRID, tol=1e-6, device=device).fit(X3, y3)),
        lambda device: scores(SVRCV(cv=2, tol=1e-7, device=device).fit(X, y)),
        lambda device: SVC(probability=True, tol=1e-7, device=device).fit(X3, y3).predict_proba(X),
        lambda device: permutation_test_score(SVC(tol=1e-6, device=device), X, y, n_permutations=2)[1],
    ],
)
def test_on_a_cuda_device(monkeypatch, run):
    expected = run("cpu")
    monkeypatch.setitem(sys.modules, "cupy", NumPyAsCuPy())
    np.testing.assert_allclose(run("cuda"), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"Cs": 10}, "Cs must be a list"),
        ({"Cs": np.array(10)}, "Cs must be a list"),
        ({"Cs": []}, "Cs must be a list"),
        ({"gammas": "scale"}, "gammas must be a list"),
        ({"Cs": [1, -1]}, "'C' parameter of SVCCV"),
        ({"gammas": [np.nan]}, "'gamma' parameter"),
        ({"kernel": "linear", "gammas": [1]}, "has no gamma"),
        ({"kernel": "precomputed", "transformer": StandardScaler()}, "precomputed kernel has none"),
        ({"transformer": "scale"}, "fit_transform"),
        ({"transformer": StandardScaler(), "tol": 0}, "'tol' parameter of SVCCV"),
        ({"cv": 1}, "'cv' parameter"),
        ({"cv": [([0, 1, 2], [99])]}, "Fold 0 of cv does not list rows"),
        ({"cv": [(np.arange(60), np.arange(0))]}, "no test rows"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": ["f1", "recall"], "refit": "accuracy"}, "names none of the metrics"),
        ({"refit": "accuracy_", "scoring": ["f1"]}, "names none of the metrics"),
        ({"refit": None}, "refit must be"),
        ({"refit": lambda results: 1000}, "refit must return a row"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**parameters).fit(X, y)


def test_bad_data():
    with pytest.raises(ValueError, match="groups has shape"):
        SVCCV().fit(X, y, groups=[1, 2])
    with pytest.raises(ValueError, match="training rows of one fold have weight 0"):
        SVRCV().fit(X, y, sample_weight=np.arange(60) < 5)
    with pytest.warns(UserWarning, match="Every setting's score is NaN"):
        SVCCV(scoring=lambda *_: np.nan).fit(X, y)


def test_without_refit_there_is_no_model():
    search = SVCCV(**GRID).fit(X, y).set_params(refit=False).fit(X, y)
    assert search.best_params_ in search.cv_results_["params"]
    with pytest.raises(NotFittedError, match="refit=False"):
        search.predict(X)


def test_keeping_a_search(tmp_path):
    search = SVCCV(**GRID, probability=True).fit(X, y)
    with pytest.raises(TypeError, match="best_estimator_"):
        widemargin.save(search, tmp_path / "model")
    widemargin.save(search.best_estimator_, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(search)), widemargin.load(tmp_path / "model"):
        np.testing.assert_array_equal(copy.predict_proba(X), search.predict_proba(X))


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def test_the_plot_shows_each_cell_at_its_best_epsilon(ax):
    search = SVRCV(Cs=[4, 0.3, 1], gammas=[0.1, "scale"], epsilons=[0.1, 0.4]).fit(X, X[:, 0] ** 2)
    assert plot_search(search, ax) is ax
    expected = search.cv_results_["mean_test_score"].reshape(3, 2, 2).max(axis=1)[[1, 2, 0]].T
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.1", "scale"]
    assert tuple(ax.lines[0].get_xydata()[0][::-1]) == np.unravel_index(expected.argmax(), expected.shape)


def test_the_plot_without_gamma_is_a_curve_of_the_deciding_metric(ax):
    search = SVCCV(Cs=[0.01, 1], kernel="linear", scoring=["accuracy", "roc_auc"], refit="roc_auc").fit(X, y)
    plot_search(search, ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), search.cv_results_["mean_test_roc_auc"])
    with pytest.raises(ValueError, match="not fitted"):
        plot_search(SVCCV(), ax)
