"""Prediction with many functions on the same support vectors."""

import numpy as np
import pytest
from many_outputs import KINDS, ours, problem, values
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, costs
from widemargin.model.one_vs_rest import MultiLabel, OneVsRest
from widemargin.model.screen import Screen


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_row_depends_on_neither_its_batch_nor_the_threads(kind):
    X, y = problem(kind, rows=1300, outputs=19)
    model = ours(kind, gamma=0.2, n_jobs=2).fit(X, y)
    whole = values(model, X)
    expected = rbf_kernel(X, model.support_vectors_, gamma=0.2) @ model.dual_coef_.T + model.intercept_
    assert_allclose(whole, expected, atol=1e-10)
    model.set_params(n_jobs=1)
    for part in slice(7, 8), slice(3, 140), slice(None):
        assert_array_equal(values(model, X[part]), whole[part])


def test_each_kernel_value_is_computed_once():
    X, y = problem("multilabel")
    counts = []
    model = SVC(kernel=lambda A, B: counts.append(len(A) * len(B)) or rbf_kernel(A, B)).fit(X, y)
    model.predict(X[:9])
    assert counts == [len(X) ** 2, 9 * len(model.support_)]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_screen_is_right_on_the_boundaries(kind, monkeypatch):
    monkeypatch.setattr(costs, "SCREEN_PASS", 0)
    X, y = problem(kind, rows=400)
    model = ours(kind).fit(X, y)

    def exact(rows):
        scores = model.decision_function(rows)
        return model.classes_[scores.argmax(axis=1)] if kind == "ovr" else (scores > 0).astype(int)

    # Bisection takes each pair of rows to within rounding of a boundary, if there is one between them.
    near, far = X[:200], X[200:]
    for _ in range(40):
        middle = (near + far) / 2
        is_same = (exact(middle) == exact(near)).reshape(200, -1).all(axis=1, keepdims=True)
        near, far = np.where(is_same, middle, near), np.where(is_same, far, middle)
    seen, winners = [], Screen.winners
    monkeypatch.setattr(Screen, "winners", lambda *given: seen.append(winners(*given)) or winners(*given))
    for rows in X, near, far:
        assert_array_equal(model.predict(rows), exact(rows))
    assert (seen[0] >= 0).mean() > 0.95
    assert (seen[1] < 0).sum() > 100


def test_a_winner_is_sure_only_beyond_both_errors():
    scores = np.array([[0.5, 0.1, -9], [0.5, 0.3, -9], [-1, -2, np.nan]])
    errors = np.array([0.1, 0.1, np.nan]), np.array([1, 2, 1])
    assert OneVsRest(3).sure_winners(scores, *errors).tolist() == [0, -1, -1]
    assert MultiLabel(3).sure_winners(scores, *errors).tolist() == [[1, -1, 0], [1, 1, 0], [-1, -1, -1]]
