"""Pairs of small classes are solved in batches, without the working-set loop."""

import numpy as np
import pytest
from cases import (
    CLASSIFIERS,
    assert_same_optimum,
    blobs,
    each,
    make,
    pair_values,
    winners,
)
from reference import kernel_matrix, kkt_gap

from widemargin import SVC
from widemargin.solver.loop import WorkingSetLoop
from widemargin.training import batches


@each(CLASSIFIERS)
def test_many_uneven_classes_in_several_batches(Estimator):
    sizes = [700, 1, 200, *range(3, 40)] if Estimator is SVC else [*range(20, 60)]
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 5)) + np.eye(5)[y % 5]
    weights = 1.0 * (y != 7)
    model = make(Estimator, nu=0.4, decision_function_shape="ovo").fit(X, y, weights)
    assert kkt_gap(model, X, y, weights) <= model.tol
    np.testing.assert_allclose(model.decision_function(X), pair_values(model, X), atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), winners(model, X))
    np.testing.assert_array_equal(model.decision_function(X[500:501]), model.decision_function(X)[500:501])


@each(CLASSIFIERS)
@pytest.mark.parametrize("asymmetry", [0, 1e-7, 3e-3])
def test_small_classes_on_a_callers_matrix(Estimator, asymmetry):
    X, y = blobs(500, 6, 25, 1.0)
    gram = kernel_matrix("rbf", X, X, 1.0)
    gram += asymmetry * np.random.default_rng(0).random(gram.shape)
    model = Estimator(kernel="precomputed").fit(gram, y)
    assert kkt_gap(model, gram, y) == pytest.approx(model.kkt_gap_, abs=1e-9)
    assert model.kkt_gap_ <= model.tol


@each(CLASSIFIERS)
@pytest.mark.parametrize(("count", "n_classes"), [(1200, 6), (200, 2)], ids=["many pairs", "a lone pair"])
def test_small_pairs_skip_the_loop_and_reach_the_same_optimum(
    spy, refit_with_costs, Estimator, count, n_classes
):
    X, y = blobs(count, 6, n_classes, 2.0)
    batched, looped = spy(batches, "solve_batch"), spy(WorkingSetLoop, "run")
    model = Estimator(decision_function_shape="ovo").fit(X, y)
    assert batched
    assert not looped
    batched.clear()
    other = refit_with_costs(model, X, y, BATCHED_CLASS=0, BATCHED_LONE_CLASS=0)
    assert not batched
    assert len(looped) == len(model.intercept_)
    assert_same_optimum(model, other, X, y)


def test_a_lone_pair_has_a_lower_limit_than_one_of_many(spy):
    batched = spy(batches, "solve_batch")
    SVC().fit(*blobs(800, 6, 2, 1.0))
    assert not batched
    SVC().fit(*blobs(1200, 6, 3, 1.0))
    assert batched
