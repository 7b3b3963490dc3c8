"""Each short cut is taken on the data meant for it, and gives what the long way gives."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from cases import CLASSIFIERS, ESTIMATORS, REGRESSORS, each, make, values
from reference import kernel_matrix, kkt_gap

from widemargin import SVC, SVR, OneClassSVM
from widemargin.compiled import threads
from widemargin.kernels.functions import Kernel
from widemargin.model.screen import Screen
from widemargin.operators.resident import Resident
from widemargin.training import trainer
from widemargin.training.fit import fit_model
from widemargin.training.formulations import CClassification
from widemargin.training.trainer import Settings, Trainer


def blobs(count, width, n_classes, spread, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % n_classes
    return (spread * rng.normal(size=(n_classes, width))[y] + rng.normal(size=(count, width))) / width**0.5, y


def pair_values(model, X):
    """One-against-one decision values from the public attributes."""
    K = kernel_matrix(model.kernel, X, model.support_vectors_, model.gamma_, model.coef0, model.degree)
    labels, coef = np.repeat(np.arange(len(model.classes_)), model.n_support_), model.dual_coef_
    pairs = itertools.combinations(range(len(model.classes_)), 2)
    columns = [
        (labels == first) * coef[second - 1] + (labels == second) * coef[first] for first, second in pairs
    ]
    return K @ np.transpose(columns) + model.intercept_


def winners(model, X):
    firsts, seconds = np.triu_indices(len(model.classes_), 1)
    votes = np.where(pair_values(model, X) > 0, firsts, seconds)
    return np.array([np.bincount(row).argmax() for row in votes])


@pytest.fixture
def piloted_starts(monkeypatch):
    starts, piloted = [], trainer.piloted

    def spy(problem, *rest):
        better = piloted(problem, *rest)
        starts.extend([better] if better is not problem else [])
        return better

    monkeypatch.setattr(trainer, "piloted", spy)
    return starts


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_start_from_a_sample_reaches_the_optimum(Estimator, kernel, piloted_starts, monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    X, y = blobs(4300, 3, 2, 0.0)
    X, y = (X + y[:, None] / 2)[y.argsort()], np.sort(y)
    target, weights = y + X[:, 0] if Estimator in REGRESSORS else y, np.linspace(0.5, 2, len(y))
    one, three = (
        make(Estimator, kernel=kernel, C=0.1, nu=0.68, n_jobs=n).fit(X, target, weights) for n in (1, 3)
    )
    assert len(piloted_starts) == 2
    assert kkt_gap(one, X, target, weights) <= one.tol
    np.testing.assert_array_equal(one.dual_coef_, three.dual_coef_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("parameters", [{"max_time": 1e-9}, {"max_iter": 10}, {"C": 1000, "gamma": 30}])
def test_no_sample_is_followed_in_a_short_or_a_close_fit(parameters, piloted_starts):
    SVC(**parameters).fit(*blobs(4300, 6, 2, 0.5))
    assert not piloted_starts


def test_a_class_too_rare_to_sample():
    X, _ = blobs(4300, 3, 2, 0.5)
    y = np.arange(len(X)) < 3
    assert kkt_gap(SVC(class_weight="balanced").fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize(
    ("spread", "megabytes", "kept"), [(0.0, None, True), (0.0, 8, False), (1.0, None, False)]
)
def test_wide_rows_are_kept_whole_only_if_most_are_support_vectors(spread, megabytes, kept):
    X, y = blobs(1200, 600, 2, spread)
    shared = Trainer(X, y, Kernel("rbf", 1.0), Settings(cache_megabytes=megabytes), 2)
    fit_model(shared, y, np.ones(len(y)), CClassification(10.0))
    assert isinstance(shared.operator, Resident) == kept
    assert kkt_gap(SVC(C=10, gamma=1, cache_size=megabytes or "auto").fit(X, y), X, y) <= 1e-3


@each(CLASSIFIERS)
def test_many_uneven_classes_in_several_bundles(Estimator):
    sizes = [700, 1, 200, *range(3, 40)] if Estimator is SVC else [*range(20, 60)]
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 5)) + np.eye(5)[y % 5]
    weights = 1.0 * (y != 7)
    model = make(Estimator, nu=0.4, decision_function_shape="ovo").fit(X, y, weights)
    assert kkt_gap(model, X, y, weights) <= model.tol
    np.testing.assert_allclose(model.decision_function(X), pair_values(model, X), atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), winners(model, X))
    np.testing.assert_array_equal(model.decision_function(X[500:501]), model.decision_function(X)[500:501])


@pytest.fixture(scope="module")
def sparse_in_its_pairs():
    """Classes along a line, so that each has its own support vectors for its neighbours."""
    rng, y = np.random.default_rng(0), np.arange(6000) % 20
    X = np.column_stack([y + 0.5 * rng.normal(size=len(y)), rng.normal(size=(len(y), 250)) / 300])
    return SVC(gamma=0.02).fit(X, y), X


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_trying_one_class_at_a_time_finds_the_winners(sparse_in_its_pairs, container, monkeypatch):
    model, X = sparse_in_its_pairs
    low, high = X[model.predict(X) == 4][:100], X[model.predict(X) == 5][:100]
    for _ in range(25):
        middle = (low + high) / 2
        is_low = (model.model_.functions.winners(model.model_.decision_values(middle)) == 4)[:, None]
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    rows = np.vstack([X[:1500], low, high, 40 * X[:50], np.full((1, X.shape[1]), 1e30)])
    settled, attempt = [], Screen._try_candidates
    monkeypatch.setattr(
        Screen, "_try_candidates", lambda *call: settled.append(attempt(*call)) or settled[-1].copy()
    )
    np.testing.assert_array_equal(model.predict(container(rows)), winners(model, rows))
    # The other rows were made to be hard.
    assert (np.concatenate(settled)[:1500] >= 0).mean() > 0.99


@pytest.mark.parametrize("Estimator", [SVC, SVR, OneClassSVM])
@pytest.mark.parametrize(("degree", "coef0"), [(2, 0.0), (3, -0.3), (5, 1.0)])
def test_a_polynomial_multiplied_out_predicts_the_same(Estimator, degree, coef0):
    X, y = blobs(1500, 2, 2, 0.3)
    model = Estimator(kernel="poly", degree=degree, coef0=coef0, gamma=0.3).fit(X + 1, y)
    assert model.model_._polynomial
    K = kernel_matrix("poly", X, model.support_vectors_, 0.3, coef0, degree)
    for rows in X, scipy.sparse.csr_array(X):
        np.testing.assert_allclose(values(model, rows), K @ model.dual_coef_[0] + model.intercept_, atol=1e-8)
    np.testing.assert_array_equal([values(model, row[None])[0] for row in X[:40]], values(model, X)[:40])
    with pytest.raises(ValueError, match="overflow"):
        model.predict(X * 1e200)


@pytest.mark.parametrize("scale", [1e-110, 1e107])
def test_a_polynomial_multiplied_out_at_an_extreme_scale(scale):
    X, y = blobs(1500, 2, 2, 0.5)
    model = SVC(kernel="poly", coef0=1, C=0.1).fit(X * scale, y)
    assert kkt_gap(model, X * scale, y) <= model.tol


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_sum_that_overflows_float32_settles_no_label(n_classes):
    rng, (X, y) = np.random.default_rng(0), blobs(400, 12, n_classes, 0.5)
    model = SVC(kernel="poly").fit(X, y)
    rows = rng.normal(size=(20_000, 12)) * 10 ** rng.uniform(11, 13.5, (20_000, 1))
    expected = model.decision_function(rows) >= 0 if n_classes == 2 else winners(model, rows)
    np.testing.assert_array_equal(model.predict(rows), expected)


@each(CLASSIFIERS)
@pytest.mark.parametrize("asymmetry", [0, 1e-7, 3e-3])
def test_small_classes_on_a_callers_matrix(Estimator, asymmetry):
    X, y = blobs(500, 6, 25, 1.0)
    gram = kernel_matrix("rbf", X, X, 1.0)
    gram += asymmetry * np.random.default_rng(0).random(gram.shape)
    model = Estimator(kernel="precomputed").fit(gram, y)
    assert kkt_gap(model, gram, y) == pytest.approx(model.kkt_gap_, abs=1e-9)
    assert model.kkt_gap_ <= model.tol


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_many_small_linear_classes_predict_without_w(container):
    X, y = blobs(300, 400, 150, 1.0)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(container(X), y)
    pairs, labels = model.decision_function(X[:30]), model.predict(X[:30])
    assert "_weights" not in vars(model.model_)
    np.testing.assert_allclose(pairs, (model.coef_ @ X[:30].T).T + model.intercept_, atol=1e-10)
    np.testing.assert_array_equal(labels, y[:30])
