"""Each rounding bound, on inputs made to strain it, against long double."""

import numpy as np
import pytest
import scipy.sparse
from cases import dtypes_of
from reference import kernel_matrix

from widemargin import OneClassSVM
from widemargin.execution.executor import Settings
from widemargin.execution.local import LocalExecutor
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import BUILT_IN, Kernel
from widemargin.kernels.rounding import UNDERFLOW_L1, unit_rounding
from widemargin.operators.cached import Cached
from widemargin.operators.given import Precomputed
from widemargin.operators.linear import Linear
from widemargin.operators.polynomial import Polynomial
from widemargin.operators.tiled import Tiled
from widemargin.planning.fit import Job

pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is only float64 here")


def equal_terms(rng):
    return (rng.random((20, 12_000)) < 0.5) * 0.7


def one_large_term_first(rng):
    """Each later term is just under half a unit of the sum, and so is lost whole."""
    rows = np.full((20, 3000), 2.0**-12.01) * (rng.random((20, 1)) < 0.7)
    rows[:, 0] = 1
    return rows


def equal_sparse_terms(rng):
    return (rng.random((20, 12_000)) < 0.1) * 0.7


def close_rows_far_out(rng):
    return 7 + 0.01 * rng.random((40, 64))


def large_rare_features(rng):
    """Pairs of rows nearly coincide, and their norms are a million times their distance or more."""
    rows = (rng.random((20, 3000)) < 0.01) * 10.0 ** rng.integers(1, 9, (20, 1))
    return np.vstack([rows, rows + (rows > 0) * rng.random(rows.shape) / 10])


def underflowing_rows(rng):
    return rng.random((40, 20)) * 10.0 ** rng.choice([0, 0, 0, -10, -21, -23, -30, -44], (40, 1))


STRAINS = [
    equal_terms,
    one_large_term_first,
    equal_sparse_terms,
    close_rows_far_out,
    large_rare_features,
    underflowing_rows,
]


def assert_bounded(operator, exact, weights):
    rows, columns = map(np.arange, exact.shape)
    for dtype in dtypes_of(operator):
        rounding = operator.rounding(dtype)
        kept = np.isfinite(rounding)
        assert kept.any()
        errors = np.abs(operator.block(rows, columns, dtype) - exact)
        summing = operator.long_sums(1) * unit_rounding(np.float64) * operator.row_kernel_norms
        assert (errors <= np.outer(rounding + summing, operator.kernel_norms))[kept].all()
        weighted_l1 = np.abs(weights) @ operator.kernel_norms + (dtype is np.float32) * UNDERFLOW_L1 * len(
            columns
        )
        summing = operator.long_sums(len(columns)) * unit_rounding(np.float64) * operator.row_kernel_norms
        errors = np.abs(operator.product(rows, columns, weights, dtype) - exact @ weights)
        assert (errors <= (rounding + summing) * weighted_l1)[kept].all()


def exact_for(kernel, X, Z):
    X, Z = X.astype(np.longdouble), Z.astype(np.longdouble)
    return kernel_matrix(kernel.function, X, Z, kernel.gamma, kernel.coef0, kernel.degree)


@pytest.mark.parametrize("strain", STRAINS)
@pytest.mark.parametrize("function", BUILT_IN)
def test_values_and_products_keep_their_bounds(function, strain):
    rows = strain(np.random.default_rng(0))
    # A decaying kernel is most sensitive where its exponent is 1.
    gamma = 1.0 if strain in STRAINS[3:] else 1 / (rows**2).sum(axis=1).max()
    kernel = Kernel(function, gamma, -1.0 if function == "sigmoid" else 0.0)
    exact = exact_for(kernel, rows, rows)
    for given in rows, scipy.sparse.csr_array(rows):
        for weight in 0.7, 1e-42:
            assert_bounded(Tiled(Encoding(kernel, given)), exact, np.full(len(rows), weight))
    executor = LocalExecutor(rows, kernel, Job(fits=1e6), Settings(cache_megabytes=1024, n_jobs=1))
    assert_bounded(executor.operator, exact, np.full(len(rows), 0.7))


@pytest.mark.parametrize("function", ["rbf", "laplacian", "chi2"])
def test_large_rare_features_cost_no_panel_rows_and_no_accuracy(function):
    rows, kernel = large_rare_features(np.random.default_rng(0)), Kernel(function, 1.0)
    new = rows.copy()
    new[:, :3] += 0.3 * (rows[:, :3].sum(axis=0) == 0)

    def spread(rows):
        narrow = scipy.sparse.csr_array(rows)
        return scipy.sparse.csr_array((narrow.data, narrow.indices * 1000, narrow.indptr), (40, 3_000_000))

    encoding, everyone = Encoding(kernel, spread(rows)), np.arange(40)
    assert len(encoding.direct_features) < 10
    values = Tiled(encoding, spread(new)).block(everyone, everyone, np.float64)
    np.testing.assert_allclose(values, exact_for(kernel, new, rows).astype(float), atol=1e-12)


def test_long_sums_of_equal_columns():
    rows, kernel = np.full((6000, 2), 0.7), Kernel("poly", 1.0, 1.0)
    weights, everyone = np.full(len(rows), 0.7), np.arange(len(rows))
    for operator, each_value in [
        (Tiled(Encoding(kernel, rows)), exact_for(kernel, rows[:1], rows[:1])),
        (Cached(Tiled(Encoding(kernel, rows)), 0), exact_for(kernel, rows[:1], rows[:1])),
        (Polynomial(Encoding(kernel, rows)), exact_for(kernel, rows[:1], rows[:1])),
        (Linear(Encoding(Kernel("linear"), rows)), exact_for(Kernel("linear"), rows[:1], rows[:1])),
    ]:
        error = (
            operator.product(everyone[:300], everyone, weights, np.float64)
            - each_value[0] * weights[0] * 6000
        )
        summing = operator.long_sums(6000) * unit_rounding(np.float64) * operator.row_kernel_norms[0]
        assert np.abs(error).max() <= (operator.rounding(np.float64)[0] + summing) * (
            weights @ operator.kernel_norms
        )


def test_a_given_matrix_is_not_bounded_by_its_diagonal():
    matrix = 1e9 * np.random.default_rng(0).random((70, 70))
    np.fill_diagonal(matrix, np.arange(70) % 2)
    operator = Precomputed(matrix)
    assert (matrix <= np.outer(operator.row_kernel_norms, operator.kernel_norms)).all()
    assert_bounded(operator, matrix.astype(np.longdouble), np.full(70, 0.7))


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "rbf"])
def test_labels_agree_with_values_on_wide_rows_of_equal_terms(kernel):
    rows = (np.random.default_rng(0).random((100, 30_000)) < 0.5) * 0.7
    model = OneClassSVM(kernel=kernel).fit(rows)
    np.testing.assert_array_equal(model.predict(rows) < 0, model.decision_function(rows) < 0)
