"""LinearSVCCV and LinearSVRCV."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from linear_reference import LOSSES, machine, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, normalize

from widemargin import LinearSVCCV, LinearSVRCV
from widemargin.model_selection import cross_fit

CS = [1.0, 0.001, 0.03]
each_loss = pytest.mark.parametrize("loss", LOSSES)


def searcher(loss, **parameters):
    return (LinearSVCCV if "hinge" in loss else LinearSVRCV)(loss=loss, **parameters)


def scores(search):
    return np.array([values for key, values in search.cv_results_.items() if key.startswith("split")])


@each_loss
@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize("is_default", [False, True])
def test_a_grid_scores_as_grid_search_does(loss, is_scaled, is_default):
    X, y = sample(loss, 120, 4, classes=3)
    own = {"class_weight": "balanced"} if "hinge" in loss else {"epsilon": 0.3}
    options = {"tol": 1e-12} | ({} if is_default else own | {"intercept_scaling": 2.0})
    scoring = None if is_default else "f1_macro" if "hinge" in loss else "neg_mean_absolute_error"
    scaler = StandardScaler() if is_scaled else None
    ours = searcher(loss, Cs=CS, cv=3, scoring=scoring, transformer=scaler, **options).fit(X + 2, y)
    steps = Pipeline([("scaler", scaler), ("svm", machine(loss, **options))])
    theirs = GridSearchCV(steps, {"svm__C": CS}, cv=3, scoring=scoring).fit(X + 2, y)
    assert_allclose(scores(ours), scores(theirs), atol=1e-5)
    assert ours.best_index_ == theirs.best_index_
    assert_array_equal(ours.coef_, theirs.best_estimator_[-1].coef_)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


def test_probabilities_can_be_scored():
    X, y = sample("hinge", 300, classes=3)
    search = LinearSVCCV(Cs=CS, cv=3, probability=True, scoring=["neg_log_loss", "accuracy"]).fit(X, y)
    assert search.best_score_ > -0.8
    assert_allclose(search.predict_proba(X).sum(axis=1), 1)


def text():
    rng = np.random.default_rng(0)
    words = (2000 ** rng.random((600, 30))).astype(int).ravel()
    X = scipy.sparse.csr_array((np.ones(len(words)), (np.arange(len(words)) // 30, words)))
    return normalize(X), (X @ rng.normal(size=(X.shape[1], 3))).argmax(axis=1)


def diabetes(factor, offset):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    return X, y * factor + offset


@pytest.mark.parametrize("is_squared", [False, True])
@pytest.mark.parametrize(
    ("loss", "data", "unit"),
    [
        ("hinge", text(), 1),
        ("hinge", load_breast_cancer(return_X_y=True), 1),
        ("epsilon_insensitive", diabetes(1e6, 0), 1e8),
        ("epsilon_insensitive", diabetes(1e-8, 0), 1e-6),
        ("epsilon_insensitive", diabetes(1, 1e4), 1e2),
    ],
)
def test_the_automatic_search_is_as_good_as_a_wide_grid(loss, data, unit, is_squared):
    search = searcher("squared_" * is_squared + loss)
    grid = clone(search).set_params(Cs=(1 if is_squared else unit) * 8.0 ** np.arange(-4, 4)).fit(*data)
    assert search.fit(*data).best_score_ > grid.best_score_ - 0.015


@pytest.mark.parametrize("loss", LOSSES[:3])
@pytest.mark.parametrize("Cs", [None, 2.0 ** np.arange(-4, 2)])
def test_the_path_is_warm_started(loss, Cs, spy):
    fits = spy(cross_fit, "fit_model")
    searcher(loss, Cs=Cs, cv=2).fit(*sample(loss, 600))
    warm = [fit for fit in fits if fit.arguments[-1] is not None]
    assert len(warm) == len(fits) - 2
    if Cs is None:
        # Its steps are long, and save little.
        return
    cold = [cross_fit.fit_model(*fit.arguments[:-1], None) for fit in warm]
    assert sum(fit.result.solutions[0].iterations for fit in warm) < sum(
        fit.solutions[0].iterations for fit in cold
    )


@each_loss
def test_the_same_bits_on_any_number_of_threads(loss):
    X, y = sample(loss, 500, classes=3)
    one, two = (searcher(loss, n_jobs=n_jobs).fit(X, y, np.resize([0, 1, 3], 500)) for n_jobs in (1, 2))
    assert_array_equal(scores(one), scores(two))
    assert_array_equal(one.coef_, two.coef_)


@each_loss
@pytest.mark.parametrize("X", [np.zeros((12, 2)), np.ones((12, 1)), scipy.sparse.csr_array((12, 3))])
def test_rows_that_say_nothing(loss, X):
    assert np.isfinite(searcher(loss).fit(X, np.arange(12) % 2).predict(X)).all()


@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_constant_target(value):
    X, _ = sample("hinge", 50)
    assert_allclose(LinearSVRCV().fit(X, np.full(50, value)).predict(X), value, atol=0.05)
