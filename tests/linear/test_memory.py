"""A linear fit copies neither float32 nor sparse rows, and needs less than half their size beside them."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

from widemargin import LinearSVC
from widemargin.linear import solve

COUNT = 100_000


def sparse_rows(rng, entries, width):
    features = np.arange(entries) * (width // entries) + rng.integers(width // entries, size=(COUNT, entries))
    values, starts = (
        rng.random(features.size) / np.sqrt(entries),
        np.arange(COUNT + 1, dtype=np.int32) * entries,
    )
    return scipy.sparse.csr_array((values, features.ravel().astype(np.int32), starts), shape=(COUNT, width))


@pytest.mark.parametrize(("classes", "loss"), [(2, "hinge"), (4, "squared_hinge"), (4, "hinge")])
@pytest.mark.parametrize(("entries", "width"), [(None, 54), (14, 56), (14, 7000), (40, 7000)])
def test_a_fit_takes_under_half_of_the_rows(entries, width, classes, loss, monkeypatch):
    monkeypatch.setattr(solve, "_LEAST_ROOM", 0)
    rng = np.random.default_rng(0)
    X = sparse_rows(rng, entries, width) if entries else rng.standard_normal((COUNT, width), np.float32)
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if entries else X.nbytes
    y = (X @ rng.normal(size=(width, classes)) + rng.normal(size=(COUNT, classes))).argmax(axis=1)
    # The first fit may compile.
    model = LinearSVC(loss=loss, C=0.1, tol=0.01, n_jobs=2).fit(X, y)
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size / 2 + 1e6
