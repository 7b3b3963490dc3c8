"""The work that a fit saves: on copies of a row, on threads, and by going on from another fit."""

import numpy as np
import pytest
from cases import assert_same_optimum, blobs

from widemargin import SVC, costs
from widemargin.execution.executor import Settings
from widemargin.execution.local import LocalExecutor
from widemargin.kernels.functions import Kernel
from widemargin.model.one_vs_one import OneVsOne
from widemargin.model.predictor import Predictor
from widemargin.operators.tiled import Tiled
from widemargin.solver.loop import WorkingSetLoop
from widemargin.solver.shard import LocalShard
from widemargin.training import batches
from widemargin.training.fit import fit_model, train
from widemargin.training.formulations import CClassification
from widemargin.training.specification import Specification, TrainingSet


def fit_of(X, y, C, fits=1):
    classes = np.unique(y)
    spec = Specification(
        CClassification(C), Kernel("rbf", 1.0), OneVsOne(len(classes)), None, Settings(n_jobs=1)
    )
    return train(spec, TrainingSet(X, y, np.ones(len(y)), classes), fits=fits)


def refit(earlier, C):
    return fit_model(earlier.trainer, earlier.targets, earlier.weights, CClassification(C), earlier)


def assert_matches_a_cold_fit(fit):
    X = fit.trainer.data.X
    cold = fit_of(X, fit.targets, fit.formulation.C)
    assert fit.has_converged
    np.testing.assert_allclose(
        *(Predictor(one.model).decision_values(X) for one in (fit, cold)), rtol=5e-3, atol=5e-3
    )


def test_copies_of_a_row_are_one_variable(spy, refit_with_costs):
    X, y = (part.repeat(3, axis=0) for part in blobs(400, 4, 2, 0.7))
    shards = spy(LocalShard, "__init__")
    model = SVC().fit(X, y)
    other = refit_with_costs(model, X, y, SMALL_PROBLEM=len(X))
    assert [len(call.arguments[1].linear) for call in shards] == [400, 1200]
    assert_same_optimum(model, other, X, y)


@pytest.mark.usefixtures("eight_cores")
def test_trivial_problems_stay_on_one_thread(spy, refit_with_costs):
    (X, y), shared_out = blobs(2800, 3, 4, 10.0), spy(LocalExecutor, "map")
    model = SVC(n_jobs=4).fit(X, y)
    assert sum(len(call.result) for call in shared_out) == 0
    other = refit_with_costs(model, X, y, THREAD_PROBLEM=0)
    assert sum(len(call.result) for call in shared_out) == 6
    np.testing.assert_array_equal(model.dual_coef_, other.dual_coef_)


def test_only_the_functions_that_c_held_back_are_solved_again_at_a_larger_c(spy):
    X, y = blobs(2100, 3, 3, 0.3)
    X[y == 2] += 10
    earlier, looped = fit_of(X, y, 10.0), spy(WorkingSetLoop, "run")
    fit = refit(earlier, 20.0)
    assert len(looped) == 1
    assert (fit.functions.table["steps"] > 0).tolist() == [True, False, False]
    assert_matches_a_cold_fit(fit)


@pytest.mark.parametrize(("fits", "are_known"), [(5, True), (1, False)])
def test_a_fit_that_expects_another_leaves_it_its_products(spy, monkeypatch, fits, are_known):
    earlier, products, at_the_start = fit_of(*blobs(1000, 3, 2, 0.3), 1.0, fits), spy(Tiled, "product"), []
    run = WorkingSetLoop.run

    def noted(loop):
        at_the_start.append(sum(len(call.arguments[2]) for call in products))
        return run(loop)

    monkeypatch.setattr(WorkingSetLoop, "run", noted)
    fit, n_support = refit(earlier, 2.0), len(earlier.model.support)
    assert at_the_start[0] < n_support / 20 if are_known else at_the_start[0] == n_support
    assert_matches_a_cold_fit(fit)


def test_a_pair_that_was_hard_skips_the_batch(spy, monkeypatch):
    X, y = blobs(450, 2, 3, 0.3)
    X[y == 2] += 10
    earlier, batched = fit_of(X, y, 1000.0), spy(batches, "solve_batch")
    # A smaller C, so that no function stays as it is.
    fit = refit(earlier, 900.0)
    assert sum(len(call.result[1]) for call in batched) == 2
    batched.clear()
    monkeypatch.setattr(costs, "HARD_STEPS", np.inf)
    other = refit(earlier, 900.0)
    assert sum(len(call.result[1]) for call in batched) == 3
    assert_matches_a_cold_fit(fit)
    assert_matches_a_cold_fit(other)


@pytest.mark.parametrize(("n_classes", "method"), [(2, "product"), (4, "block")])
@pytest.mark.parametrize(("tol", "dtype"), [(1e-3, np.float32), (1e-9, np.float64)])
def test_held_out_values_are_in_float32_if_that_is_close_enough(spy, n_classes, method, tol, dtype):
    X, y = blobs(800, 5, n_classes, 0.7)
    fit, calls = fit_of(X, y, 1.0), spy(Tiled, method)
    values = np.concatenate([values for _, values in fit.values_at(np.arange(len(X)), tol)])
    assert {argument for call in calls for argument in call.arguments if isinstance(argument, type)} == {
        dtype
    }
    np.testing.assert_allclose(values, Predictor(fit.model).decision_values(X), rtol=0, atol=tol)
