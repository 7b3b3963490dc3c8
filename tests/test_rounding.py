"""Each rounding bound, on inputs made to strain it, against long double."""

import warnings

import numpy as np
import pytest
import scipy.sparse
import ugly
from cases import REGRESSORS, X, each, y
from reference import kernel_matrix, kkt_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVDD, SVR, NuSVC, OneClassSVM
from widemargin.compiled.jit import compiled
from widemargin.compiled.vectors import DECAY_ROUNDINGS, PADDING, decay, load_padded, store
from widemargin.execution.operators import Job, Operators
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import BUILT_IN, Kernel
from widemargin.kernels.rounding import UNDERFLOW_L1, unit_rounding
from widemargin.operators.base import Precomputed
from widemargin.operators.cached import Cached
from widemargin.operators.linear import Linear
from widemargin.operators.polynomial import Polynomial
from widemargin.operators.tiled import Tiled
from widemargin.training import trainer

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
    for precise in (True, False) if operator.supports_float32 else (True,):
        rounding = operator.rounding(precise)
        kept = np.isfinite(rounding)
        assert kept.any()
        errors = np.abs(operator.block(rows, columns, precise) - exact)
        summing = operator.long_sums(1) * unit_rounding(True) * operator.row_kernel_norms
        assert (errors <= np.outer(rounding + summing, operator.sizes))[kept].all()
        load = np.abs(weights) @ operator.sizes + (not precise) * UNDERFLOW_L1 * len(columns)
        summing = operator.long_sums(len(columns)) * unit_rounding(True) * operator.row_kernel_norms
        errors = np.abs(operator.product(rows, columns, weights, precise) - exact @ weights)
        assert (errors <= (rounding + summing) * load)[kept].all()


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
    measured = Operators(rows, kernel, "cpu", Job(len(rows), fits=1e6), 1 << 30, 1)
    assert_bounded(measured.at(kernel), exact, np.full(len(rows), 0.7))


@pytest.mark.parametrize("function", ["rbf", "laplacian", "chi2"])
def test_large_rare_features_cost_no_lines_and_no_accuracy(function):
    rows, kernel = large_rare_features(np.random.default_rng(0)), Kernel(function, 1.0)
    new = rows.copy()
    new[:, :3] += 0.3 * (rows[:, :3].sum(axis=0) == 0)

    def spread(rows):
        narrow = scipy.sparse.csr_array(rows)
        return scipy.sparse.csr_array((narrow.data, narrow.indices * 1000, narrow.indptr), (40, 3_000_000))

    encoding, everyone = Encoding(kernel, spread(rows)), np.arange(40)
    assert len(encoding.direct_features) < 10
    values = Tiled(encoding, spread(new)).block(everyone, everyone, True)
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
        error = operator.product(everyone[:300], everyone, weights, True) - each_value[0] * weights[0] * 6000
        summing = operator.long_sums(6000) * unit_rounding(True) * operator.row_kernel_norms[0]
        assert np.abs(error).max() <= (operator.rounding(True)[0] + summing) * (weights @ operator.sizes)


def test_a_given_matrix_is_not_bounded_by_its_diagonal():
    matrix = 1e9 * np.random.default_rng(0).random((70, 70))
    np.fill_diagonal(matrix, np.arange(70) % 2)
    operator = Precomputed(matrix)
    assert (matrix <= np.outer(operator.row_kernel_norms, operator.sizes)).all()
    assert_bounded(operator, matrix.astype(np.longdouble), np.full(70, 0.7))


@compiled
def _decay_all(values, rate):
    for place in range(0, len(values), PADDING):
        store(values, place, decay(load_padded(values, place), rate))


@pytest.mark.parametrize("precise", [False, True])
def test_the_exponential(precise):
    values = np.random.default_rng(0).uniform(0, 59, 1 << 18).astype(np.float64 if precise else np.float32)
    values[::2] /= 64
    exact = np.exp2(-values.astype(np.longdouble))
    _decay_all(values, 1.0)
    assert np.abs(values / exact - 1).max() <= (DECAY_ROUNDINGS - 1) * unit_rounding(precise)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "rbf"])
def test_labels_agree_with_values_on_wide_rows_of_equal_terms(kernel):
    rows = (np.random.default_rng(0).random((100, 30_000)) < 0.5) * 0.7
    model = OneClassSVM(kernel=kernel).fit(rows)
    np.testing.assert_array_equal(model.predict(rows) < 0, model.decision_function(rows) < 0)


@pytest.mark.parametrize("first", range(0, 120, 10))
def test_ugly_problems(first):
    outcomes = [ugly.audit(ugly.ugly_problem(seed, max_time=0.2)) for seed in range(first, first + 10)]
    assert outcomes.count("converged") >= 4


@pytest.mark.parametrize("offset", 10 ** np.arange(1.5, 3, 0.1))
def test_a_fit_at_the_edge_of_float64_is_within_tol_or_warns(offset):
    rows, labels = np.random.default_rng(0).normal(size=(18, 1500)) + offset, np.arange(18) % 2
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(kernel="poly", coef0=-1, tol=1e-8).fit(rows, labels)
    assert caught or kkt_gap(model, rows.astype(np.longdouble), labels) <= model.tol


@pytest.fixture
def audits(monkeypatch):
    found, audit = [], trainer.audited_gap
    monkeypatch.setattr(trainer, "audited_gap", lambda *call: found.append(audit(*call)) or found[-1])
    return found


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("Estimator", "offset"), [(SVC, 6e4), (SVR, 4e4), (NuSVC, 3e5), (SVDD, 2e4)])
def test_long_double_settles_what_the_bound_leaves_open(audits, Estimator, offset, container):
    model = Estimator(kernel="linear", **{"nu": 0.7} if Estimator is NuSVC else {}).fit(
        container(X + offset), y
    )
    assert audits
    assert kkt_gap(model, (X + offset).astype(np.longdouble), y) <= model.tol


def test_a_fit_that_long_double_refutes_warns(monkeypatch):
    monkeypatch.setattr(trainer, "audited_gap", lambda *call: (0.002, 0.0021))
    with pytest.warns(ConvergenceWarning, match="gap of 0.002"):
        SVC(kernel="linear").fit(X + 6e4, y)


@each(REGRESSORS)
def test_targets_far_from_zero(Estimator):
    far = 2.0**42 + X[:, 0]
    model = Estimator(tol=1e-6).fit(X, far)
    assert kkt_gap(model, X.astype(np.longdouble), far) <= model.tol
    np.testing.assert_allclose(model.predict(X) - 2.0**42, Estimator().fit(X, X[:, 0]).predict(X), atol=0.01)
