"""The same rows give the same result in whatever form they come, and are never changed."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from cases import ESTIMATORS, REGRESSORS, X, dot, each, make, values, y
from numpy.testing import assert_allclose, assert_array_equal
from reference import kkt_gap
from sklearn.datasets import load_svmlight_file

from widemargin import SVC, SVDD

_rng = np.random.default_rng(0)
# Small whole numbers, which every type holds exactly. Some rows and the last column are all zeros.
COUNTS = _rng.integers(1, 6, (60, 20)) * (_rng.random((60, 20)) < 0.2) * 1.0
COUNTS[[3, 59]] = COUNTS[:, -1] = 0


def wide_indices(rows):
    matrix = scipy.sparse.csr_array(rows)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def untidy(rows):
    """Each entry as two halves, in descending order, with stored zeros, and read-only."""
    columns = [np.r_[np.flatnonzero(row), np.flatnonzero(row), len(row) - 1][::-1] for row in rows]
    data = np.concatenate([row[some] / 2 for row, some in zip(rows, columns, strict=True)])
    matrix = scipy.sparse.csr_matrix(
        (data, np.concatenate(columns), np.cumsum([0, *map(len, columns)])), rows.shape
    )
    for array in matrix.data, matrix.indices, matrix.indptr:
        array.flags.writeable = False
    return matrix


def stale_flags(rows):
    """Renumbering the columns in place leaves SciPy believing that they are sorted."""
    matrix = scipy.sparse.csr_array(rows[:, ::-1])
    assert matrix.has_canonical_format
    matrix.indices = rows.shape[1] - 1 - matrix.indices
    return matrix


def strided(rows):
    matrix = scipy.sparse.csr_array(rows)
    matrix.data, matrix.indices = matrix.data.repeat(2)[::2], matrix.indices.repeat(2)[::2]
    return matrix


def spare_room(rows):
    matrix = scipy.sparse.csr_array(rows)
    matrix.data, matrix.indices = np.r_[matrix.data, 9.0], np.r_[matrix.indices, np.int32(0)]
    return matrix


FORMS = {
    "int64 indices": wide_indices,
    "untidy": untidy,
    "untidy coo": lambda rows: untidy(rows).tocoo(),
    "stale flags": stale_flags,
    "strided": strided,
    "spare room": spare_room,
    "csc": scipy.sparse.csc_matrix,
    "lil": scipy.sparse.lil_array,
    "dok": scipy.sparse.dok_array,
    "bsr": lambda rows: scipy.sparse.bsr_array(rows, blocksize=(2, 2)),
    "dia": scipy.sparse.dia_array,
    "sparse int8": lambda rows: scipy.sparse.csr_array(rows.astype(np.int8)),
    "sparse frame": lambda rows: pd.DataFrame(rows).astype(pd.SparseDtype(float, 0)),
    "fortran": np.asfortranarray,
    "view": lambda rows: rows.repeat(2, axis=1)[:, ::2],
    "uint8": lambda rows: rows.astype(np.uint8),
    "float16": lambda rows: rows.astype(np.float16),
    "big-endian": lambda rows: rows.astype(">f8"),
    "objects": lambda rows: rows.astype(object),
    "lists": np.ndarray.tolist,
}


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "chi2"])
def test_every_form_gives_the_dense_result_and_is_untouched(Estimator, kernel):
    plain = make(Estimator, kernel=kernel, tol=1e-8, nu=0.7).fit(COUNTS, y)
    expected = values(plain, COUNTS)
    for name, form in FORMS.items():
        rows = form(COUNTS)
        before = pickle.dumps(rows)
        model = make(Estimator, kernel=kernel, tol=1e-8, nu=0.7).fit(rows, y)
        for fitted, new in (model, rows), (model, COUNTS), (plain, rows):
            assert_allclose(values(fitted, new), expected, atol=1e-5, err_msg=name)
        assert pickle.dumps(rows) == before, name


@each(ESTIMATORS)
def test_the_model_does_not_share_the_callers_rows(Estimator):
    rows = X.copy()
    model = Estimator().fit(rows, y)
    rows[:] = 0
    assert_array_equal(values(model, X), values(Estimator().fit(X, y), X))


def test_w8a_with_its_empty_rows(data_folder):
    rows, labels = load_svmlight_file(data_folder / "libsvm" / "w8a.gz")
    rows, labels = rows[::8], labels[::8]
    assert (np.diff(rows.indptr) == 0).sum() > 100
    model = SVC(C=10, gamma=0.05).fit(rows, labels)
    assert kkt_gap(model, rows, labels) <= model.tol


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "laplacian"])
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_row_alone_and_in_a_batch(Estimator, kernel, container):
    rng = np.random.default_rng(0)
    target = np.arange(600) % 3
    rows = container(rng.normal(size=(600, 20)) * (rng.random((600, 20)) < 0.2) + np.eye(20)[target])
    model = Estimator(kernel=kernel).fit(rows, target)
    batch, labels = values(model, rows), model.predict(rows)
    for row in 0, 97, 599:
        assert_allclose(values(model, rows[[row]])[0], batch[row], rtol=1e-12, atol=1e-12)
        assert Estimator in REGRESSORS or model.predict(rows[[row]])[0] == labels[row]


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", dot])
def test_masked_arrays_are_refused(Estimator, kernel):
    masked = np.ma.masked_less(X, -2)
    with pytest.raises(ValueError, match="X is a masked array"):
        Estimator(kernel=kernel).fit(masked, y)
    with pytest.raises(ValueError, match="X is a masked array"):
        Estimator(kernel=kernel).fit(X, y).predict(masked)
    with pytest.raises(ValueError, match="sample_weight is a masked array"):
        Estimator(kernel=kernel).fit(X, y, np.ma.masked_equal(y, 0))


def test_masked_targets_are_refused():
    with pytest.raises(ValueError, match="y is a masked array"):
        SVC().fit(X, np.ma.masked_equal(y, 0))


@each(ESTIMATORS)
def test_a_kernel_function_sees_only_the_support_vectors(Estimator):
    words = [f"{'a' * (row % 7)}{'b' * (row % 5)}{'c' * (row % 3)}" for row in range(60)]
    counts = np.array([[word.count(letter) for letter in "abc"] for word in words])
    target, seen = counts[:, 0] > counts[:, 1], []

    def shared_letters(first, second):
        seen.append(second)
        return dot(*([[word.count(letter) for letter in "abc"] for word in some] for some in (first, second)))

    model = Estimator(kernel=shared_letters, tol=1e-8).fit(words, target)
    assert model.support_vectors_ == [words[row] for row in model.support_]
    assert len(model.support_) < 60
    seen.clear()
    assert_allclose(
        values(model, words),
        values(Estimator(kernel="linear", tol=1e-8).fit(counts, target), counts),
        atol=1e-5,
    )
    # A sphere also needs each new sample against itself.
    assert seen == [model.support_vectors_, *([words] if Estimator is SVDD else [])]


def test_many_classes_of_hashed_features_with_the_linear_kernel():
    rows = scipy.sparse.random(400, 2**20, 2e-5, format="csr", random_state=np.random.default_rng(0))
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(rows, np.arange(400) % 40)
    expected = (rows @ model.coef_.T).toarray() + model.intercept_
    assert model.coef_.format == "csr"
    np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-12)
    np.testing.assert_allclose(model.decision_function(rows[:1]), expected[:1], atol=1e-12)
