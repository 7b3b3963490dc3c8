"""Each of an operator's short cuts computes fewer values, or shares them out better, and gives the same ones."""

import numpy as np
import pytest
import scipy.sparse
from cases import assert_same_optimum, blobs
from reference import kernel_matrix

from widemargin import SVC, costs
from widemargin.compiled import tiles
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.operators import linear
from widemargin.operators.cached import Cached
from widemargin.operators.polynomial import Expansion
from widemargin.operators.tiled import Tiled

WIDE, _ = blobs(900, 400, 2, 0.5)
EXACT, EVERYONE = kernel_matrix("rbf", WIDE, WIDE, 0.5), np.arange(900)
WEIGHTS = np.random.default_rng(0).normal(size=900)


def wide_operator(threads=1):
    return Tiled(Encoding(Kernel("rbf", 0.5), WIDE), threads=threads)


@pytest.fixture
def sweeps(spy):
    return spy(tiles, "sweep_dense")


def shapes(sweeps):
    """The numbers of rows and of columns in each call of the tile loop since the last look."""
    found = [(len(call.arguments[2]), len(call.arguments[3])) for call in sweeps]
    sweeps.clear()
    return found


def values_computed(sweeps):
    return sum(rows * columns for rows, columns in shapes(sweeps))


def test_half_of_a_square_block_is_its_mirror_image(sweeps, monkeypatch):
    mirrored = wide_operator().square(EVERYONE, np.float64)
    assert values_computed(sweeps) < 0.6 * 900**2
    monkeypatch.setattr(costs, "MIRRORED_VALUE", np.inf)
    plain = wide_operator().square(EVERYONE, np.float64)
    assert values_computed(sweeps) >= 900**2
    for block in mirrored, plain:
        np.testing.assert_allclose(block[:, :900], EXACT, atol=1e-12)


def test_a_block_of_few_rows_is_split_among_threads_by_columns(sweeps, monkeypatch):
    by_columns = wide_operator(2).block(EVERYONE[:150], EVERYONE, np.float64)
    rows, columns = zip(*shapes(sweeps), strict=True)
    assert set(rows) == {150}
    assert max(columns) < sum(columns) == 900
    monkeypatch.setattr(costs, "FEW_BLOCK_ROWS", 0)
    by_rows = wide_operator(2).block(EVERYONE[:150], EVERYONE, np.float64)
    assert {columns for _, columns in shapes(sweeps)} == {900}
    np.testing.assert_array_equal(by_columns, by_rows)
    np.testing.assert_allclose(by_columns, EXACT[:150], atol=1e-12)


def test_a_cached_kernel_row_is_computed_once(sweeps):
    cached, columns = Cached(wide_operator(), 1 << 24), EVERYONE[:200]
    cached.product(EVERYONE, columns, np.ones(200), np.float32)
    assert values_computed(sweeps) == 900 * 200
    sums = cached.product(EVERYONE, columns, WEIGHTS[:200], np.float32)
    assert not sweeps
    np.testing.assert_allclose(sums, EXACT[:, columns] @ WEIGHTS[:200], atol=1e-4)


def test_a_working_set_is_assembled_from_the_cache(sweeps):
    cached, variables = Cached(wide_operator(), 1 << 24), EVERYONE[:232]
    cached.product(EVERYONE, EVERYONE[:200], np.ones(200), np.float32)
    sweeps.clear()
    block = cached.square(variables, np.float32)
    assert values_computed(sweeps) == 32 * 32
    np.testing.assert_allclose(block[:, :232], EXACT[:232, :232], atol=1e-5)


def test_a_float64_product_past_the_cache_uses_symmetry(sweeps, monkeypatch):
    halved = Cached(wide_operator(), 1 << 24).product(EVERYONE, EVERYONE, WEIGHTS, np.float64)
    assert values_computed(sweeps) < 0.6 * 900**2
    monkeypatch.setattr(costs, "SYMMETRY_SAVING", np.inf)
    plain = Cached(wide_operator(), 1 << 24).product(EVERYONE, EVERYONE, WEIGHTS, np.float64)
    assert values_computed(sweeps) == 900**2
    for sums in halved, plain:
        np.testing.assert_allclose(sums, EXACT @ WEIGHTS, atol=1e-10)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_a_linear_fit_takes_its_products_through_w(spy, container):
    (X, y), through_w, by_values = (
        blobs(1500, 20, 2, 0.3),
        spy(linear.Linear, "product"),
        spy(Tiled, "product"),
    )
    model = SVC(kernel="linear").fit(container(X), y)
    assert through_w
    assert not by_values
    assert_same_optimum(model, SVC(kernel="poly", degree=1, gamma=1).fit(X, y), X, y)
    assert by_values


def test_linear_rows_that_are_wider_than_many_get_a_gram_matrix(spy, refit_with_costs):
    (X, y), grams = blobs(100, 600, 2, 0.1), spy(linear, "gram_matrix")
    model = SVC(kernel="linear").fit(X, y)
    assert len(grams) == 1
    other = refit_with_costs(model, X, y, GRAM_FEATURES=np.inf)
    assert len(grams) == 1
    assert_same_optimum(model, other, X, y)


def test_a_fit_multiplies_a_polynomial_out(spy, refit_with_costs):
    (X, y), expanded = blobs(3000, 2, 2, 0.3), spy(Expansion, "sums")
    model = SVC(kernel="poly", coef0=1).fit(X, y)
    assert expanded
    expanded.clear()
    other = refit_with_costs(model, X, y, POLYNOMIAL_ROWS=np.inf)
    assert not expanded
    assert_same_optimum(model, other, X, y)
