"""Each of the working-set loop's short cuts is taken on the problems meant for it, and leads to the same optimum."""

import numpy as np
import pytest
from cases import assert_same_optimum, blobs

from widemargin import SVC, SVR, costs
from widemargin.operators.tiled import Tiled
from widemargin.solver import subproblem
from widemargin.solver.shard import LocalShard

X, y = blobs(2000, 5, 2, 0.7)


def dtypes(products):
    return [call.arguments[-1] for call in products]


def test_a_solve_runs_in_float32_and_is_checked_in_float64(spy, refit_with_costs):
    products = spy(Tiled, "product")
    model = SVC().fit(X, y)
    assert dtypes(products)[0] is np.float32
    assert dtypes(products)[-1] is np.float64
    products.clear()
    other = refit_with_costs(model, X, y, FLOAT32_TOL=np.inf)
    assert set(dtypes(products)) == {np.float64}
    assert_same_optimum(model, other, X, y)


@pytest.mark.parametrize(("count", "tol"), [(2000, 1e-7), (100, 1e-3)], ids=["strict", "small"])
def test_a_strict_or_small_solve_runs_in_float64(spy, count, tol):
    products = spy(Tiled, "product")
    SVR(tol=tol).fit(X[:count], y[:count])
    assert set(dtypes(products)) == {np.float64}


def test_shrinking_leaves_rows_out_of_products(spy):
    products = spy(Tiled, "product")

    def fewest_rows():
        return min(len(call.arguments[1]) for call in products if call.arguments[-1] is np.float32)

    model = SVC().fit(X, y)
    assert fewest_rows() < len(X) / 2
    products.clear()
    other = SVC(shrinking=False).fit(X, y)
    assert fewest_rows() == len(X)
    assert_same_optimum(model, other, X, y)


def test_a_large_problem_has_only_some_rows_active_at_a_time(spy, refit_with_costs):
    (X, y), shrinks = blobs(costs.LARGE_PROBLEM, 4, 2, 1.5), spy(LocalShard, "shrink_to")
    model = SVC(C=10).fit(X, y)
    assert any(call.result for call in shrinks)
    shrinks.clear()
    other = refit_with_costs(model, X, y, LARGE_PROBLEM=np.inf)
    assert not shrinks
    assert_same_optimum(model, other, X, y)


def test_newton_steps_shorten_an_ill_conditioned_solve(spy, refit_with_costs):
    (X, y), newton_steps = blobs(400, 2, 2, 0.7), spy(subproblem, "take_newton_step")
    model = SVC(C=1000).fit(X, y)
    assert newton_steps
    newton_steps.clear()
    other = refit_with_costs(model, X, y, NEWTON=np.inf)
    assert not newton_steps
    assert model.n_iter_ < other.n_iter_ / 2
    assert_same_optimum(model, other, X, y)


def test_the_first_working_set_is_small(spy, refit_with_costs):
    chosen, size = spy(LocalShard, "select_working_set"), costs.FIRST_WORKING_SET
    model = SVC().fit(X, y)
    assert len(chosen[0].result.variables) == size
    chosen.clear()
    other = refit_with_costs(model, X, y, FIRST_WORKING_SET=1 << 20)
    assert len(chosen[0].result.variables) > size
    assert_same_optimum(model, other, X, y)
