"""A sparse matrix whose arrays do not fit together is refused, before any compiled code follows its indices."""

import itertools

import numpy as np
import pytest
from cases import values
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from widemargin import SVC, SVCCV, OneClassSVM, from_sklearn, permutation_test_score
from widemargin.sparse_input import checked_csr
from widemargin.tables.model import TableModel
from widemargin.textbook.inputs import as_rows

_rng = np.random.default_rng(0)
DENSE, y = _rng.integers(1, 6, (12, 8)) * (_rng.random((12, 8)) < 0.4) * 1.0, np.arange(12) % 2
ARRAYS = {
    "csr": ["data", "indices", "indptr"],
    "csc": ["data", "indices", "indptr"],
    "bsr": ["data", "indices", "indptr"],
    "coo": ["data", "row", "col"],
    "dia": ["data", "offsets"],
    "lil": ["data", "rows"],
}


def matrix(form, kind=sparse.csr_array):
    return kind(DENSE).tobsr((2, 2)) if form == "bsr" else kind(DENSE).asformat(form)


def changed(form, name, change):
    X = matrix(form)
    setattr(X, name, change(getattr(X, name)))
    return X


def put(place, value):
    def change(array):
        array[place] = value
        return array

    return change


def with_key(key):
    X = matrix("dok")
    X.setdefault(key, 1.0)
    return X


def faults():
    for form, name in [(form, name) for form, names in ARRAYS.items() for name in names]:
        yield f"{form} {name} short", changed(form, name, lambda array: array[:-1])
        yield f"{form} {name} long", changed(form, name, lambda array: np.concatenate([array, array[-1:]]))
        yield f"{form} {name} nested", changed(form, name, lambda array: array[None])
        if name in ("indices", "indptr", "row", "col"):
            for place, value in itertools.product([0, 2, -1], [-1, -(2**31), 99, 2**31 - 1]):
                yield f"{form} {name}[{place}] = {value}", changed(form, name, put(place, value))
    for form, width in ("csr", 8), ("csc", 12), ("bsr", 4):
        yield f"{form} one past the end", changed(form, "indices", put(3, width))
        yield f"{form} ending at 0", changed(form, "indptr", put(-1, 0))
        yield f"{form} fractions", changed(form, "indices", lambda array: array + 0.5)
    yield "bsr blocks that do not tile", changed("bsr", "data", lambda data: np.ones((len(data), 2, 3)))
    yield "bsr empty blocks", changed("bsr", "data", lambda data: data[:, :0])
    yield "dia repeated", changed("dia", "offsets", np.zeros_like)
    for column in -1, 8, 10**9, 2**32, 10**30, "a":
        X = matrix("lil")
        X.rows[0][-1] = column
        yield f"lil column {column}", X
    for name in "rows", "data":
        yield f"lil one long list of {name}", changed("lil", name, put(3, [1] * 100_000))


FAULTS = dict(faults())


def linear(A, B):
    return A @ B.T


@pytest.mark.parametrize("kernel", ["rbf", linear])
def test_every_fault_is_refused_in_fit_and_predict(kernel):
    fitted = SVC(kernel=kernel).fit(matrix("csr"), y)
    for name, X in FAULTS.items():
        for use in lambda X: SVC(kernel=kernel).fit(X, y), fitted.predict, OneClassSVM(kernel=kernel).fit:
            with pytest.raises(ValueError, match=f"{name[:3].upper()} matrix of shape .* is not valid"):
                use(X)


@pytest.mark.parametrize("key", [(12, 0), (0, 8), (-1, 0), (0, 2**40)])
def test_a_dictionary_with_a_key_out_of_range(key):
    try:
        X = with_key(key)
    except IndexError:
        X = matrix("dok")
        X._dict[key] = 1.0
    with pytest.raises(ValueError, match=r"DOK matrix .* is not valid"):
        SVC().fit(X, y)


def test_searches_and_conversion_check_too():
    X, theirs = FAULTS["coo row[2] = 2147483647"], svm.SVC().fit(matrix("csr"), y)
    search = SVCCV(Cs=[1], gammas=[1], cv=2, transformer=MaxAbsScaler()).fit(matrix("csr"), y)
    theirs.support_vectors_.indices[0] = 10**9
    for use in (
        lambda: SVCCV(cv=2).fit(X, y),
        lambda: permutation_test_score(SVC(), X, y, cv=2),
        lambda: from_sklearn(theirs),
        lambda: clone(search).fit(X, y),
        lambda: search.predict(X),
        lambda: search.decision_function(X),
        lambda: search.score(X, y),
        lambda: permutation_test_score(make_pipeline(MaxAbsScaler(), SVC()), X, y, cv=2),
        lambda: TableModel.around(search.best_estimator_[-1]).predict(X),
        lambda: as_rows(X),
    ):
        with pytest.raises(ValueError, match="is not valid"):
            use()


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("form", [*ARRAYS, "dok"])
def test_a_sound_matrix_keeps_its_values_and_its_kind(form, kind):
    rows = checked_csr(matrix(form, kind))
    assert type(rows) is kind
    np.testing.assert_array_equal(rows.toarray(), DENSE)
    assert checked_csr(kind((3, 4)).asformat(form)).nnz == 0
    found, expected = SVC(kernel=linear).fit(matrix(form, kind), y), SVC(kernel=linear).fit(DENSE, y)
    np.testing.assert_allclose(values(found, matrix(form, kind)), values(expected, DENSE), atol=1e-9)


@pytest.mark.parametrize("offset", [8, -12, 2**31 - 1, -(2**31)])
def test_a_diagonal_outside_the_matrix_is_empty(offset):
    X = sparse.dia_array((np.ones((2, 8)), [0, 1]), shape=(12, 8))
    X.offsets[1] = offset
    np.testing.assert_array_equal(checked_csr(X).toarray(), np.eye(12, 8))
