"""`save_libsvm` and `load_libsvm`."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import NotFittedError

import widemargin
from widemargin import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, load_libsvm, save_libsvm
from widemargin.libsvm.model_file import read_model


def rows(name):
    if ".k" in name:
        X, y = load_svmlight_file(name, zero_based=True)
        X = X.toarray()
        in_turn = X[:, 0].argsort(kind="stable")
        return X[in_turn, 1:], y[in_turn]
    X, y = load_svmlight_file(name, n_features=6)
    return X.toarray(), y


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (SVC(), "two"),
        (SVC(kernel="poly", coef0=1, probability=True), "four"),
        (SVC(kernel="precomputed"), "four.k"),
        (NuSVC(kernel="linear", probability=True), "two"),
        (OneClassSVM(), "two"),
        (SVR(kernel="sigmoid", gamma=0.02), "real"),
        (NuSVR(), "real"),
    ],
    ids=repr,
)
def test_libsvm_serves_our_estimator_and_it_comes_back_exactly(theirs, estimator, data):
    X, _ = rows(f"{data}.t")
    save_libsvm(estimator.fit(*rows(data)), "model")
    theirs(f"svm-predict {data}.t model out")
    assert_allclose(np.loadtxt("out"), estimator.predict(X), atol=1e-10)
    back = load_libsvm("model", n_features=X.shape[1])
    assert type(back) is type(estimator)
    assert np.array_equal(back.model_.coef, estimator.model_.coef)
    assert_allclose(back.predict(X), estimator.predict(X), atol=1e-12)
    if hasattr(estimator, "predict_proba"):
        theirs(f"svm-predict -b 1 {data}.t model out")
        assert_allclose(np.loadtxt("out", skiprows=1)[:, 1:], estimator.predict_proba(X), atol=3e-3)


@pytest.mark.parametrize(
    ("flags", "data"),
    [("-b 1", "two"), ("-b 1", "four"), ("-b 1 -s 1 -t 4", "four.k"), ("-s 2", "two"), ("-s 3 -t 1", "real")],
)
def test_their_model_as_an_estimator(theirs, flags, data):
    theirs(f"svm-train {flags} {data} model")
    theirs(f"svm-predict {data}.t model out")
    X, _ = rows(f"{data}.t")
    estimator = load_libsvm("model", n_features=X.shape[1])
    # Each side gives a tied vote to its own first class.
    clear = np.ones(len(X), bool)
    if "four" in data:
        votes = np.sort(np.rint(estimator.decision_function(X)), axis=1)
        clear = votes[:, -1] > votes[:, -2]
    assert clear.mean() > 0.9
    assert_allclose(estimator.predict(X)[clear], np.loadtxt("out")[clear], atol=1e-10)
    if "-b 1" in flags:
        theirs(f"svm-predict -b 1 {data}.t model out")
        order = read_model("model").labels.argsort()
        assert estimator.classes_.tolist() == sorted(set(rows(data)[1]))
        assert_allclose(estimator.predict_proba(X), np.loadtxt("out", skiprows=1)[:, 1:][:, order], atol=3e-3)

    widemargin.save(estimator, "native")
    for other in widemargin.load("native"), widemargin.to_sklearn(estimator):
        assert_allclose(other.predict(X), estimator.predict(X), atol=1e-10)


@pytest.mark.parametrize("first_index", [0, 1])
def test_values_keep_every_digit(first_index):
    X, y = rows("two")
    estimator = SVC().fit(X[:, :5] + 1e9 / 7, y > 0)
    save_libsvm(estimator, "model", first_index=first_index)
    assert f" {first_index}:142857" in Path("model").read_text()
    back = load_libsvm("model", first_index=first_index)
    assert np.array_equal(back.support_vectors_.toarray(), estimator.support_vectors_)


def test_what_the_format_cannot_hold_is_refused():
    X, y = rows("two")
    for estimator, error, cause in [
        (SVC(), NotFittedError, "not fitted"),
        (SVDD().fit(X), TypeError, "SVDD"),
        (SVC(kernel="laplacian").fit(X, y), ValueError, "laplacian"),
        (SVC().fit(X, y.astype(str)), ValueError, "whole numbers"),
        (SVC().fit(X, y * 2**40), ValueError, "whole numbers"),
    ]:
        with pytest.raises(error, match=cause):
            save_libsvm(estimator, "model")
    assert not Path("model").exists()


def test_what_an_estimator_cannot_hold_is_refused(ours):
    save_libsvm(SVC().fit(*rows("two")), "model", first_index=0)
    with pytest.raises(ValueError, match="first_index=0"):
        load_libsvm("model")
    with pytest.raises(ValueError, match="uses 5 features"):
        load_libsvm("model", first_index=0, n_features=4)
    Path("single").write_text("3 1:1\n")
    ours("svm-train single")
    with pytest.raises(ValueError, match="single class"):
        load_libsvm("single.model")
