"""What a warm start takes from an earlier solution."""

import numpy as np
import pytest
from cases import assert_same_optimum, blobs

from widemargin import SVC
from widemargin.solver.shard import LocalShard
from widemargin.solver.start import warm_started
from widemargin.training.formulations import CClassification

SIGNS = np.array([1.0, 1, 1, -1, -1, -1])


@pytest.mark.parametrize(
    ("earlier", "factor"),
    [([1, 1, 0.5, -1, -1, -0.5], 4), ([1, 0.5, 0.25, -0.75, -0.5, -0.5], 1)],
    ids=["mostly at the bound", "mostly free"],
)
def test_coefficients_grow_with_c_if_most_were_at_their_bound(earlier, factor):
    problem = warm_started(CClassification(4.0).problem(SIGNS, np.ones(6)), np.array(earlier))
    np.testing.assert_array_equal(problem.start, factor * np.array(earlier))


def test_a_warm_fit_of_overlapping_classes_starts_from_the_rescaled_model(spy):
    X, y = blobs(1000, 3, 2, 0.3)
    model = SVC(C=0.5, warm_start=True).fit(X, y)
    earlier, shards = model.dual_coef_[0], spy(LocalShard, "__init__")
    model.set_params(C=1).fit(X, y)
    start = shards[0].arguments[1].start
    np.testing.assert_allclose(np.sort(start[start != 0]), np.sort(2 * earlier), atol=1e-12)
    assert_same_optimum(model, SVC().fit(X, y), X, y)
