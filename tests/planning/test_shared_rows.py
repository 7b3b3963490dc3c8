"""Functions on the same rows share their kernel values, in a matrix or in a cache."""

import numpy as np
import pytest
from many_outputs import ours, problem, values, wrapped
from numpy.testing import assert_allclose, assert_array_equal

from widemargin import costs
from widemargin.kernels.functions import Kernel
from widemargin.operators.cached import Cached
from widemargin.operators.resident import Bounds, Resident
from widemargin.planning.description import describe
from widemargin.planning.fit import Budget, DataShape, Job, Method, plan_fit


@pytest.mark.parametrize(
    ("value_cost", "megabytes", "job", "method", "keeps_float32"),
    [
        (4, 1500, Job(150), Method.RESIDENT, True),
        (4, 1500, Job(150, tol=1e-7), Method.RESIDENT, False),
        (4, 300, Job(150), Method.RESIDENT, False),
        (4, 200, Job(150), Method.TILED, False),
        (0.6, 1500, Job(150), Method.TILED, False),
        (4, 1600, Job(150, fits=15, gammas=4), Method.RESIDENT, True),
        (4, 600, Job(150, fits=15, gammas=4), Method.DISTANCES, False),
        (40, 1600, Job(2, fits=15, gammas=4), Method.DISTANCES, False),
    ],
)
def test_the_plan(value_cost, megabytes, job, method, keeps_float32):
    shape = DataShape(5000, 100, True, value_cost=value_cost)
    plan = plan_fit(shape, Kernel("rbf", 1.0), job, Budget(megabytes << 20, 2))
    assert (plan.method, plan.keeps_float32) == (method, keeps_float32)
    assert plan.room >= plan.budget.memory / 4
    assert f"{job.functions} problems of 5,000 rows" in describe(plan)


@pytest.mark.parametrize("kind", ["multilabel", "svr"])
@pytest.mark.parametrize(("cache_size", "words"), [(100, "all the decision functions"), (2, "passed on")])
def test_shared_values_give_the_same_model(kind, cache_size, words, capsys, monkeypatch):
    monkeypatch.setattr(costs, "FEATURE", 1.0)
    X, y = problem(kind, rows=500, features=20, outputs=8)
    made, start = [], Cached.__init__
    monkeypatch.setattr(Cached, "__init__", lambda *given: made.append(start(*given)))
    model = ours(kind, cache_size=cache_size, n_jobs=1, verbose=True).fit(X, y)
    assert words in capsys.readouterr().err
    assert len(made) == (words == "passed on")
    assert_allclose(values(model, X), values(wrapped(kind, tol=1e-6).fit(X, y), X), atol=5e-3)
    # What a cache holds, from other functions or threads, changes no bit.
    reversed_order = ours(kind, cache_size=cache_size, n_jobs=2).fit(X, y[:, ::-1])
    assert_array_equal(reversed_order.dual_coef_[::-1], model.dual_coef_)


def test_the_float32_copy_keeps_within_its_bound():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3)) * 10.0 ** random.uniform(-4, 4, (200, 1))
    matrix, norms, rows = X @ X.T, np.linalg.norm(X, axis=1), np.arange(200)
    operator = Resident(matrix, Bounds(norms, norms, 0 * norms))
    operator.keep_float32()
    errors = np.abs(operator.block(rows, rows, np.float32) - matrix)
    assert errors.any()
    assert (errors <= np.outer(operator.rounding(np.float32), norms)).all()
    assert_array_equal(operator.block(rows, rows, np.float64), matrix)
