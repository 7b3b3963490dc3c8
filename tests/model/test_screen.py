"""The screen settles labels sooner than float64 does, and settles the same ones."""

import numpy as np
import pytest
import scipy.sparse
from cases import blobs, float64_winners, winners

from widemargin import SVC
from widemargin.model.predictor import Predictor
from widemargin.model.screen import Screen


@pytest.fixture(scope="module")
def sparse_in_its_pairs():
    """Classes along a line, so that each has its own support vectors for its neighbours."""
    rng, y = np.random.default_rng(0), np.arange(6000) % 20
    X = np.column_stack([y + 0.5 * rng.normal(size=len(y)), rng.normal(size=(len(y), 250)) / 300])
    return SVC(gamma=0.02).fit(X, y), X


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_trying_one_class_at_a_time_finds_the_winners(sparse_in_its_pairs, container, monkeypatch):
    model, X = sparse_in_its_pairs
    low, high = X[model.predict(X) == 4][:100], X[model.predict(X) == 5][:100]
    for _ in range(25):
        middle = (low + high) / 2
        is_low = (float64_winners(model, middle) == 4)[:, None]
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    rows = np.vstack([X[:1500], low, high, 40 * X[:50], np.full((1, X.shape[1]), 1e30)])
    settled, attempt = [], Screen._try_candidates
    monkeypatch.setattr(
        Screen, "_try_candidates", lambda *call: settled.append(attempt(*call)) or settled[-1].copy()
    )
    np.testing.assert_array_equal(model.predict(container(rows)), winners(model, rows))
    # The other rows were made to be hard.
    assert (np.concatenate(settled)[:1500] >= 0).mean() > 0.99


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_sum_that_overflows_float32_settles_no_label(n_classes):
    rng, (X, y) = np.random.default_rng(0), blobs(400, 12, n_classes, 0.5)
    model = SVC(kernel="poly").fit(X, y)
    rows = rng.normal(size=(20_000, 12)) * 10 ** rng.uniform(11, 13.5, (20_000, 1))
    expected = model.decision_function(rows) >= 0 if n_classes == 2 else winners(model, rows)
    np.testing.assert_array_equal(model.predict(rows), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_float32_settles_nearly_all_labels(spy, n_classes):
    X, y = blobs(2000, 5, n_classes, 0.5)
    model, passes, exact = SVC().fit(X, y), spy(Screen, "_evaluate"), spy(Predictor, "_exact")
    labels = model.predict(X)
    assert {call.arguments[-1] for call in passes} == {np.float32}
    assert sum(len(call.result) for call in exact) < len(X) / 10
    np.testing.assert_array_equal(labels, float64_winners(model, X))


def test_a_lone_row_is_not_screened(spy):
    X, y = blobs(500, 5, 2, 0.5)
    model, passes = SVC().fit(X, y), spy(Screen, "_evaluate")
    assert model.predict(X[:1]) == float64_winners(model, X[:1])
    assert not passes
