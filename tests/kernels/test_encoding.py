"""Each layout of the rows is chosen for the data meant for it, and gives the kernel's values."""

import numpy as np
import pytest
import scipy.sparse
from cases import assert_same_optimum, blobs
from reference import kernel_matrix

from widemargin import SVC, costs
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.operators import tiled

RBF = Kernel("rbf", 0.5)


def assert_gives_the_kernel(encoding, X):
    everyone, exact = np.arange(len(X)), kernel_matrix("rbf", X, X, RBF.gamma)
    for dtype, error in (np.float64, 1e-12), (np.float32, 1e-4):
        np.testing.assert_allclose(tiled.Tiled(encoding).block(everyone, everyone, dtype), exact, atol=error)


def thinned(count, width, share):
    rng = np.random.default_rng(0)
    return rng.random((count, width)) * (rng.random((count, width)) < share)


def test_dense_rows_that_are_mostly_zero_go_through_the_sparse_loop(spy, refit_with_costs):
    X, sweeps = thinned(500, 60, 0.1), spy(tiled, "sweep_sparse")
    y = X[:, :10].any(axis=1)
    model = SVC().fit(X, y)
    assert sweeps
    sweeps.clear()
    other = refit_with_costs(model, X, y, SPARSE_DENSITY=0)
    assert not sweeps
    assert_same_optimum(model, other, X, y)


@pytest.mark.parametrize(("width", "share"), [(60, 0.5), (8, 0.1)], ids=["full", "narrow"])
def test_other_dense_rows_do_not(width, share):
    assert not Encoding(RBF, thinned(500, width, share)).sparse


def test_a_small_sparse_matrix_goes_through_the_dense_loop():
    assert not Encoding(RBF, scipy.sparse.csr_array(thinned(100, 20, 0.5))).sparse
    assert Encoding(RBF, scipy.sparse.csr_array(thinned(2000, 20, 0.5))).sparse


def test_all_features_count_as_common_where_lists_would_save_little(monkeypatch):
    X = thinned(300, 100, 0.03)
    all_common = Encoding(RBF, scipy.sparse.csr_array(X))
    assert all_common.sparse
    assert not all_common.panels.has_lists
    monkeypatch.setattr(costs, "ALL_COMMON_LOSS", -np.inf)
    with_lists = Encoding(RBF, scipy.sparse.csr_array(X))
    assert with_lists.panels.has_lists
    assert_gives_the_kernel(all_common, X)
    assert_gives_the_kernel(with_lists, X)


@pytest.mark.parametrize(
    ("width", "spread", "in_float32", "in_float64"),
    [(4, 1, False, False), (24, 1, True, False), (100, 1, True, True), (100, 30, False, False)],
)
def test_a_distance_is_expanded_on_wide_rows_of_small_norm(width, spread, in_float32, in_float64):
    X, _ = blobs(100, width, 2, spread)
    encoding = Encoding(RBF, X)
    assert encoding.formula_for(np.float32).expanded == in_float32
    assert encoding.formula_for(np.float64).expanded == in_float64
    assert_gives_the_kernel(encoding, X)


def test_an_expanded_distance_gives_the_same_model(spy, refit_with_costs):
    (X, y), formulas = blobs(500, 100, 2, 0.2), spy(Encoding, "formula_for")
    model = SVC().fit(X, y)
    assert {call.result.expanded for call in formulas} == {True}
    formulas.clear()
    other = refit_with_costs(model, X, y, EXPAND_FLOAT32=np.inf, EXPAND_FLOAT64=np.inf)
    assert {call.result.expanded for call in formulas} == {False}
    assert_same_optimum(model, other, X, y)
