"""A fit at the edge of float64 is within its tolerance in long double, or warns."""

import warnings

import numpy as np
import pytest
import scipy.sparse
import ugly
from cases import REGRESSORS, X, each, y
from reference import kkt_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVDD, SVR, NuSVC
from widemargin.training.audit import Audit

pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is only float64 here")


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
def audits(spy):
    return spy(Audit, "gap")


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("Estimator", "offset"), [(SVC, 6e4), (SVR, 4e4), (NuSVC, 3e5), (SVDD, 2e4)])
def test_long_double_settles_what_the_bound_leaves_open(audits, Estimator, offset, container):
    model = Estimator(kernel="linear", **{"nu": 0.7} if Estimator is NuSVC else {}).fit(
        container(X + offset), y
    )
    assert audits
    assert kkt_gap(model, (X + offset).astype(np.longdouble), y) <= model.tol


def test_a_fit_that_long_double_refutes_warns(monkeypatch):
    monkeypatch.setattr(Audit, "gap", lambda *call: (0.002, 0.0021))
    with pytest.warns(ConvergenceWarning, match="gap of 0.002"):
        SVC(kernel="linear").fit(X + 6e4, y)


@each(REGRESSORS)
def test_targets_far_from_zero(Estimator):
    far = 2.0**42 + X[:, 0]
    model = Estimator(tol=1e-6).fit(X, far)
    assert kkt_gap(model, X.astype(np.longdouble), far) <= model.tol
    np.testing.assert_allclose(model.predict(X) - 2.0**42, Estimator().fit(X, X[:, 0]).predict(X), atol=0.01)
