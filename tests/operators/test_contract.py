"""One contract for every operator, and the tiles once more on a processor without AVX-512."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from cases import dtypes_of
from hypothesis import given
from hypothesis import strategies as st
from reference import kernel_matrix

from widemargin.compiled.vectors import PADDING
from widemargin.execution.executor import Settings
from widemargin.execution.local import LocalExecutor
from widemargin.kernels import encoding
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import BUILT_IN, Kernel
from widemargin.operators.base import Submatrix
from widemargin.operators.cached import Cached
from widemargin.operators.given import Custom, Precomputed
from widemargin.operators.linear import Linear, gram_matrix
from widemargin.operators.polynomial import Polynomial
from widemargin.operators.tiled import Tiled
from widemargin.planning.fit import Job, Method

KINDS = ["plain", "mostly zero", "outlier", "far clusters", "year column", "tiny"]


@pytest.fixture(autouse=True, scope="module")
def _small_sparse_stays_sparse():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoding, "dense_if_small", lambda X: X)
        yield


def rows_of(kind, count, width, rng):
    X = rng.random((count, width))
    if kind in ("mostly zero", "year column"):
        X[rng.random(X.shape) < 0.85] = 0
    if kind == "outlier":
        X[0, 0] = 1e9
    if kind == "far clusters":
        X[::2] += 1000
    if kind == "year column":
        X[:, 0] = rng.integers(1990, 2020, count)
    return X * 1e-6 if kind == "tiny" else X


def exact_for(kernel, X, Z):
    return kernel_matrix(kernel.function, X, Z, kernel.gamma, kernel.coef0, kernel.degree)


def assert_contract(operator, exact, rng, square=True):
    rows, columns = (rng.integers(0, count, rng.integers(1, 2 * count)) for count in exact.shape)
    weights, whole, exact = rng.normal(size=len(columns)), exact, exact[np.ix_(rows, columns)]
    for dtype in dtypes_of(operator):
        # The reference is rounded too.
        rounding = (2 if dtype is np.float64 else 1) * operator.rounding(dtype)[rows, None]
        bound = rounding * operator.kernel_norms[columns]
        block = operator.block(rows, columns, dtype)
        assert block.dtype == dtype
        assert (np.abs(block - exact) <= bound).all()
        sums = operator.product(rows, columns, weights, dtype)
        assert (np.abs(sums - exact @ weights) <= bound @ np.abs(weights)).all()
        if square:
            block = operator.square(rows, dtype)
            bound = rounding * operator.kernel_norms[rows]
            assert block.shape[1] % PADDING == 0
            assert np.isfinite(block).all()
            assert (
                np.abs(block[:, : len(rows)] - whole[np.ix_(rows, rows)]) <= np.maximum(bound, bound.T)
            ).all()
    assert (operator.rounding(np.float64) <= 1e-10 * operator.kernel_norms.max()).all(), (
        "the bound holds by being loose"
    )


problems = st.tuples(st.sampled_from(KINDS), st.integers(1, 150), st.integers(1, 70), st.integers(0, 2**31))


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("function", BUILT_IN)
@given(problems, st.sampled_from([0.01, 0.3, 5.0]), st.integers(0, 4))
def test_tiles_stay_within_their_rounding_bound(function, layout, problem, gamma, degree):
    kind, count, width, seed = problem
    rng, kernel = np.random.default_rng(seed), Kernel(function, gamma, 0.5, degree)
    X, others = rows_of(kind, count, width, rng), rows_of(kind, count, width, rng)
    encoded = Encoding(kernel, layout(X))
    assert_contract(Tiled(encoded), exact_for(kernel, X, X), rng)
    assert_contract(Tiled(encoded, layout(others)), exact_for(kernel, others, X), rng, square=False)


def words(count, rng, year=False):
    """A few common features and many rare ones, with one very long row and one empty."""
    X = rng.random((count, 1500)) * (rng.random((count, 1500)) < 1 / np.arange(1, 1501) ** 0.8)
    X[0], X[1] = rng.random(1500) / 8, 0
    if year:
        X[2:, 700] = rng.integers(1990, 1993, count - 2)
    return X


@pytest.mark.parametrize(
    ("function", "year"),
    [*((function, np.float32) for function in BUILT_IN), ("rbf", True), ("laplacian", True)],
)
def test_rare_features_go_through_lists(function, year):
    rng, kernel = np.random.default_rng(0), Kernel(function, 0.2, 0.5, 2)
    X, others = words(300, rng, year), words(40, rng, year)
    encoded, exact = Encoding(kernel, scipy.sparse.csr_array(X)), exact_for(kernel, X, X)
    assert encoded.panels.has_lists
    assert_contract(Tiled(encoded, threads=2), exact, rng)
    assert_contract(Tiled(encoded, others), exact_for(kernel, others, X), rng, square=False)
    # More than a panel of columns, and so many copies of the long row that the lists overflow.
    rows, columns = np.arange(50), np.concatenate([np.zeros(700, int), np.arange(1500) % 300])
    block = Tiled(encoded).block(rows, columns, np.float64)
    np.testing.assert_allclose(block, exact[np.ix_(rows, columns)], rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(
        Tiled(encoded).product(rows, columns, columns + 1.0, np.float64), block @ (columns + 1)
    )


@pytest.mark.parametrize(("degree", "coef0"), [(2, 0.0), (3, 1.0), (4, -0.5)])
def test_a_polynomial_multiplied_out_keeps_the_contract(degree, coef0):
    rng, kernel = np.random.default_rng(0), Kernel("poly", 0.4, coef0, degree)
    X = rng.normal([0, 3], size=(1500, 2))
    operator, exact = Polynomial(Encoding(kernel, X)), exact_for(kernel, X, X)
    assert operator.product_cost(1500, 1500) < Tiled.product_cost(operator, 1500, 1500)
    for _ in range(3):
        assert_contract(operator, exact, rng, square=False)


def test_a_cache_halves_its_float64_products():
    rng, kernel = np.random.default_rng(0), Kernel("rbf", 0.01)
    X = rng.random((900, 400))
    cached, exact = Cached(Tiled(Encoding(kernel, X)), 1 << 22, 2), exact_for(kernel, X, X)
    rows, columns, weights = rng.permutation(900)[:750], rng.integers(0, 900, 1400), rng.normal(size=1400)
    np.testing.assert_allclose(
        cached.product(rows, columns, weights, np.float64), exact[np.ix_(rows, columns)] @ weights
    )
    assert_contract(cached, exact, rng)


@pytest.mark.parametrize("function", BUILT_IN)
def test_the_plain_kernels_match_the_reference(function):
    X, kernel = rows_of("mostly zero", 30, 8, np.random.default_rng(0)), Kernel(function, 0.7, 0.5, 2)
    np.testing.assert_allclose(kernel.matrix(X, X[:9]), exact_for(kernel, X, X[:9]), atol=1e-13)
    np.testing.assert_allclose(kernel.diagonal((X * X).sum(axis=1)), exact_for(kernel, X, X).diagonal())


@given(problems)
def test_the_other_operators_keep_the_contract(problem):
    kind, count, width, seed = problem
    rng, rbf = np.random.default_rng(seed), Kernel("rbf", 0.3)
    X = rows_of(kind, count, width, rng)
    exact, tiled, some = exact_for(rbf, X, X), Tiled(Encoding(rbf, X)), rng.integers(0, count, 2 * count)
    assert_contract(Precomputed(exact), exact, rng)
    assert_contract(Custom(Kernel(lambda A, B: exact_for(rbf, A, B)), X), exact, rng)
    assert_contract(Submatrix(tiled, some, repeats=True), exact[np.ix_(some, some)], rng)
    for room in 0, 2000, 1 << 20:
        cached = Cached(tiled, room)
        for _ in range(2):
            assert_contract(cached, exact, rng)
    for rows in X, scipy.sparse.csr_array(X):
        assert_contract(Linear(Encoding(Kernel("linear"), rows)), X @ X.T, rng)


@pytest.mark.parametrize("function", BUILT_IN)
def test_measured_pairs_serve_every_gamma(function):
    rng = np.random.default_rng(0)
    X = rng.random((450, 200)) / 8
    executor = LocalExecutor(
        X, Kernel(function, 2.0, 0.5, 2), Job(fits=1000), Settings(cache_megabytes=1024, n_jobs=2)
    )
    assert executor.plan.method is Method.DISTANCES
    assert executor.plan.room == (1 << 30) - 8 * 450**2
    for gamma in 2.0, 0.05:
        kernel = Kernel(function, gamma, 0.5, 2)
        assert_contract(executor.with_kernel(kernel).operator, exact_for(kernel, X, X), rng)


@pytest.mark.parametrize("shape", [(20, 3000), (3, 150_000), (1100, 1200)])
def test_the_gram_matrix_has_the_same_bits_on_any_threads(shape):
    X = np.random.default_rng(0).normal(size=shape)
    np.testing.assert_allclose(gram_matrix(X, 1), X @ X.T, atol=1e-8)
    np.testing.assert_array_equal(gram_matrix(X, 1), gram_matrix(X, 2))


def test_a_cache_gives_the_same_bits_whatever_its_room():
    rng = np.random.default_rng(0)
    tiled, rows = Tiled(Encoding(Kernel("rbf", 0.05), rng.random((300, 200)))), np.arange(0, 300, 2)
    calls = [(rng.choice(300, 80, replace=False), rng.normal(size=80)) for _ in range(3)]
    results = []
    for room in 0, 50_000, 1 << 20:
        cached = Cached(tiled, room)
        sums = [cached.product(rows, columns, weights, np.float32) for columns, weights in calls]
        results.append(np.concatenate([*sums, cached.square(rows, np.float32).ravel()]))
    assert all(np.array_equal(results[0], other) for other in results[1:])


def test_features_numbered_in_the_billions():
    rng, kernel = np.random.default_rng(0), Kernel("rbf", 0.4)
    X, others = rows_of("mostly zero", 40, 30, rng), rng.random((9, 30))
    X[:, 7] = 0

    def spread(rows):
        narrow = scipy.sparse.csr_array(rows)
        indices = narrow.indices.astype(np.int64) * 10**9
        return scipy.sparse.csr_array((narrow.data, indices, narrow.indptr), shape=(len(rows), 30 * 10**9))

    assert_contract(
        Tiled(Encoding(kernel, spread(X)), spread(others)), exact_for(kernel, others, X), rng, square=False
    )


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="AVX2 is x86's")
@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="this is that run")
def test_tiles_without_avx512(tmp_path):
    processor = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    options = "-q", "-p", "no:cacheprovider", "-k", "rounding_bound and (rbf or poly or chi2)"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", __file__, *options],
        env=os.environ | processor | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "6 passed" in run.stdout, run.stdout + run.stderr


def test_a_cache_does_not_mirror_a_callers_function():
    rng = np.random.default_rng(0)
    X, everyone = rng.random((80, 3)), np.arange(80)
    lopsided, weights = X @ X.T + X[:, :1], rng.normal(size=40)
    cached = Cached(Submatrix(Custom(Kernel(lambda A, B: A @ B.T + A[:, :1]), X), everyone), 1 << 20)
    for columns in everyone[:40], everyone[40:]:
        np.testing.assert_allclose(
            cached.product(everyone, columns, weights, np.float64), lopsided[:, columns] @ weights
        )
