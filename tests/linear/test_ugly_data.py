"""Linear fits converge on unscaled and degenerate data. Where float64 cannot show that, they say so."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_reference import (
    EXTREME,
    LOSSES,
    ORDINARY,
    Objective,
    fit_and_prove,
    machine,
    objectives,
    primals,
    sample,
    ugly_problem,
    weight_vectors,
)
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import LinearSVC, LinearSVR


@pytest.mark.parametrize("kind", ORDINARY)
def test_default_settings_converge(kind):
    for seed in range(24):
        fit_and_prove(*ugly_problem(seed, [kind]))


@settings(max_examples=150)
@given(
    st.integers(0, 10**6), st.lists(st.sampled_from(ORDINARY + EXTREME), min_size=1, max_size=4, unique=True)
)
def test_any_fit_ends_and_tells_the_truth(seed, kinds):
    model, X, y, weights = ugly_problem(seed, kinds)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.set_params(max_iter=-1).fit(X, y, weights)
    assert [warning.category for warning in caught] == [ConvergenceWarning] * (model.duality_gap_ > model.tol)
    with warnings.catch_warnings(action="ignore"):
        rival = clone(model).set_params(tol=1e-11, max_iter=300).fit(X, y, weights)
    ours, theirs = primals(model, X, y, weights), primals(rival, X, y, weights)
    # Rounding in the residuals, which a gap in float64 cannot see.
    slack = list(map(Objective.rounding, objectives(model, X, y, weights), weight_vectors(model)))
    assert (ours - theirs <= model.duality_gap_ * ours + slack).all()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("apart", [0, 100, 1e6])
def test_two_timestamps(loss, apart):
    X, y = sample(loss, 2000)
    created = 1.7e9 + 1e7 * X[:, 0]
    fit_and_prove(machine(loss), np.column_stack([X[:, 2:], created, created + apart * X[:, 1]]), y)


@pytest.mark.parametrize("loss", LOSSES)
def test_nanoseconds_hide_the_gap_but_leave_a_good_model(loss):
    X, y = sample(loss, 2000)
    seconds = np.column_stack([X, 1.7e9 + 1e7 * np.random.default_rng(1).random(len(X))])
    with pytest.warns(ConvergenceWarning, match="float64 rounding"):
        model = machine(loss).fit(nanoseconds := seconds * ([1] * 8 + [1e9]), y)
    np.testing.assert_allclose(
        primals(model, nanoseconds, y), primals(clone(model).fit(seconds, y), seconds, y), 1e-3
    )


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "squared_epsilon_insensitive"])
def test_wide_rows_of_large_counts(loss):
    X, y = sample(loss, 60, 5000)
    model = fit_and_prove(machine(loss), X := np.exp(X + np.random.default_rng(0).normal(7, 2, 5000)), y)
    assert model.score(X, y) > 0.999


@pytest.mark.parametrize("loss", LOSSES)
def test_text_with_a_timestamp(loss):
    rng = np.random.default_rng(0)
    words = (4500 ** rng.random(4000)).astype(int)
    X = scipy.sparse.csr_array((np.ones(4000), (np.arange(4000) // 10, words)), shape=(400, 4500))
    y = X @ rng.normal(size=4500)
    X = scipy.sparse.hstack([X, 1.7e9 + 1e7 * rng.random((400, 1))], format="csr")
    fit_and_prove(machine(loss), X, y > 0 if "hinge" in loss else y)


def test_many_steps_that_move_neither_bound_are_not_taken_for_rounding():
    fit_and_prove(*ugly_problem(2037, ["intercept_scaling", "opposites"]))
    fit_and_prove(*ugly_problem(4057, ["opposites", "counts", "constant"]))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_nothing_but_zeros(loss, fit_intercept):
    model = fit_and_prove(machine(loss, fit_intercept=fit_intercept), np.zeros((5, 2)), [0, 1, 1, 1, 0])
    assert not model.coef_.any()


@pytest.mark.parametrize(
    ("model", "x_scale", "y_scale"),
    [
        (LinearSVR(loss=LOSSES[3]), 1, 1e200),
        (LinearSVR(loss=LOSSES[3]), 1, 1e-200),
        (LinearSVR(), 1e200, 1),
        (LinearSVC(C=1e308), 1, 1),
    ],
)
def test_what_float64_cannot_hold_is_refused(model, x_scale, y_scale):
    X, y = sample("hinge")
    with pytest.raises(ValueError, match="float64"):
        model.fit(X * x_scale, y * y_scale)
