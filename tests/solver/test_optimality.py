"""A converged model meets its tolerance, as independent float64 code finds it, and matches scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse
from cases import ESTIMATORS, REGRESSORS, each, float64_winners, make, values
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import kernel_matrix, kkt_gap
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from widemargin import SVC, SVDD, NuSVC


def problem(Estimator, count, width, seed, n_classes=2, zeros=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, width)) * (rng.random((count, width)) >= zeros)
    signal = X[:, :3].sum(axis=1) + rng.normal(size=count) / 2
    return X, signal if Estimator in REGRESSORS else signal.argsort().argsort() * n_classes // count


def assert_checked(model, X, y, weights=None):
    gap = kkt_gap(model, X, y, weights)
    assert model.fit_status_ == 0
    assert gap <= model.tol
    assert model.kkt_gap_ == pytest.approx(gap, abs=model.tol / 100)


@each(ESTIMATORS)
@settings(max_examples=25)
@given(
    count=st.sampled_from([12, 90, 700]),
    width=st.sampled_from([5, 40, 250]),
    seed=st.integers(0, 2**31),
    kernel=st.sampled_from(["rbf", "linear", "poly", "laplacian"]),
    C=st.sampled_from([0.05, 1, 30]),
    tol=st.sampled_from([1e-2, 1e-3, 1e-7]),
    n_classes=st.integers(2, 4),
    sparse=st.booleans(),
    shrinking=st.booleans(),
    weighted=st.booleans(),
)
def test_random_problems(Estimator, count, width, seed, n_classes, sparse, weighted, **parameters):
    X, y = problem(Estimator, count, width, seed, n_classes, zeros=0.8 * (sparse and width > 5))
    weights = np.random.default_rng(seed).uniform(0.7, 1.3, count) if weighted else None
    model = make(Estimator, nu=0.7, coef0=1.0, **parameters)
    model.fit(scipy.sparse.csr_array(X) if sparse else X, y, weights)
    assert kkt_gap(model, X, y, weights) <= model.kkt_gap_ + model.tol / 100 <= 1.01 * model.tol


@each([Estimator for Estimator in ESTIMATORS if Estimator is not SVDD])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_model_is_scikit_learns(Estimator, kernel, n_classes):
    X, y = problem(Estimator, 500, 4, 0, n_classes)
    parameters = {"kernel": kernel, "tol": 1e-6, "coef0": 1.0, "nu": 0.6, "decision_function_shape": "ovo"}
    ours, theirs = (
        make(cls, **parameters).fit(X + 0.5, y) for cls in (Estimator, getattr(svm, Estimator.__name__))
    )
    # scikit-learn keeps its kernel values in float32.
    np.testing.assert_allclose(values(ours, X), values(theirs, X), atol=3e-3, rtol=1e-3)
    assert len(np.setxor1d(ours.support_, theirs.support_)) <= 4


@each(ESTIMATORS)
def test_every_way_of_giving_the_kernel_gives_one_model(Estimator):
    X, y = problem(Estimator, 600, 300, 1, zeros=0.6)
    sparse, gram = scipy.sparse.csr_array(X), kernel_matrix("rbf", X, X, 0.005)
    expected = values(make(Estimator, gamma=0.005, tol=1e-8).fit(X, y), X)
    ways = [
        ({"gamma": 0.005}, sparse),
        ({"gamma": 0.005, "cache_size": 0.05}, X),
        ({"kernel": lambda A, B: kernel_matrix("rbf", A, B, 0.005), "cache_size": 3}, X),
        *([] if Estimator is SVDD else [({"kernel": "precomputed"}, gram)]),
    ]
    for parameters, rows in ways:
        model = make(Estimator, tol=1e-8, **parameters).fit(rows, y)
        np.testing.assert_allclose(values(model, rows), expected, atol=1e-6)


def awkward(kind):
    X, y = problem(SVC, 1500, 20, 2, zeros=0.8 if "sparse" in kind else 0)
    if "1e9" in kind:
        X[7, 3] = 1e9
    if "clusters" in kind:
        X[::2, 5] += 1000
    if "year" in kind:
        X[:, 9] = np.random.default_rng(0).integers(1995, 2005, len(X))
    if "timestamp" in kind:
        X[:, 9] = 1.7e9 + np.random.default_rng(0).normal(size=len(X))
    order = y.argsort() if "sorted" in kind else np.arange(len(y))
    return scipy.sparse.csr_array(X[order]) if "sparse" in kind else X[order], y[order]


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize(
    ("kind", "C", "gamma"),
    [
        ("1e9", 10, 0.05),
        ("clusters", 10, 0.05),
        ("year", 10, 0.05),
        ("timestamp", 10, 0.05),
        ("sorted", 1000, 0.005),
        ("sorted", 2.0**15, 2.0**-15),
        ("nearly diagonal", 10, 50),
    ],
)
def test_inputs_that_defeat_float32(layout, kind, C, gamma):
    X, y = awkward(f"{layout} {kind}")
    model = SVC(C=C, gamma=gamma).fit(X, y)
    assert_checked(model, X, y)
    exact = kernel_matrix("rbf", X, model.support_vectors_, gamma) @ model.model_.coef[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), exact, atol=1e-6)
    np.testing.assert_array_equal(model.predict(X), exact >= 0)


def test_duplicate_rows_are_merged_and_dealt_out_again():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (6000, 4)).astype(float)
    y, weights = (X.sum(axis=1) + rng.normal(size=6000) > 2).astype(int), rng.integers(0, 3, 6000) * 0.37
    model = SVC().fit(X, y, weights)
    assert_checked(model, X, y, weights)
    assert model.n_iter_[0] < 500


def test_a_margin_lost_in_rounding_is_not_called_converged():
    X = np.random.default_rng(0).normal(size=(400, 1))
    with pytest.warns(ConvergenceWarning, match="margin"):
        model = NuSVC(nu=0.1).fit(X, np.arange(400) % 2)
    assert model.fit_status_ == 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_labels_on_the_boundary_are_those_of_float64(n_classes):
    X, y = problem(SVC, 900, 6, 3, n_classes)
    model = SVC(C=5).fit(X, y)
    labels = model.predict(X)
    low, high = X[labels == 0][:150], X[labels == 1][:150]
    for _ in range(30):
        middle = (low + high) / 2
        is_low = (float64_winners(model, middle) == 0)[:, None]
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    assert (model.predict(low) == 0).all()
    assert (model.predict(high) != 0).all()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_row_alone_agrees_with_its_batch(n_classes):
    X, y = problem(SVC, 700, 50, 4, n_classes)
    model = SVC(C=5).fit(X, y)
    X[0] = 1e30
    for method in model.predict, model.decision_function:
        np.testing.assert_allclose(
            np.concatenate([method(row[None]) for row in X[:20]]), method(X)[:20], atol=1e-9
        )


def test_the_books_optimum(data_folder):
    table = np.loadtxt(data_folder / "book" / "testSet.txt")
    model = SVC(kernel="linear", C=0.6).fit(table[:, :2], table[:, 2])
    assert sorted(model.support_) == [17, 29, 55]
    np.testing.assert_allclose(model.coef_, [[0.814396, -0.272499]], atol=1e-3)
    np.testing.assert_allclose(model.intercept_, [-3.83785], atol=2e-3)


@pytest.mark.parametrize(
    ("name", "standardise", "C", "gamma"),
    [("svmguide1", False, 1, 0.25), ("german.numer", False, 100, 1e-3), ("magic04.gz", True, 1000, 0.1)],
)
def test_real_data(data_folder, name, standardise, C, gamma):
    X, y = load_svmlight_file(data_folder / "libsvm" / name)
    X = scale(X.toarray()) if standardise else X
    assert_checked(SVC(C=C, gamma=gamma).fit(X, y), X, y)


def test_real_sparse_data_with_empty_rows(data_folder):
    X, y = load_svmlight_file(data_folder / "libsvm" / "w8a.gz")
    X, y = X[::4], y[::4]
    assert_checked(SVC(C=64, gamma=2**-7).fit(X, y), X, y)


@pytest.mark.parametrize("C", [1, 1e4])
def test_many_classes_of_every_size(C):
    sizes = [1, 2, 7, 40, 40, 200, 700]
    X = np.random.default_rng(0).normal(size=(sum(sizes), 3))
    y, weights = np.repeat(np.arange(len(sizes)), sizes), 1 + np.arange(sum(sizes)) % 3
    assert_checked(SVC(C=C).fit(X + y[:, None], y, weights), X + y[:, None], y, weights)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("weighted", [False, True])
def test_nu_pairs_of_small_classes_need_no_loop(monkeypatch, kernel, weighted):
    monkeypatch.delattr("widemargin.solver.loop.WorkingSetLoop")
    X, y = np.random.default_rng(0).normal(size=(200, 6)), np.arange(200) % 17
    weights = np.random.default_rng(1).uniform(0.5, 2, 200) if weighted else None
    assert_checked(NuSVC(kernel=kernel).fit(X, y, weights), X, y, weights)
