"""A rough solve on a sample gives a start, or a forecast that changes the plan."""

import numpy as np
import pytest
from cases import (
    ESTIMATORS,
    REGRESSORS,
    assert_same_optimum,
    blobs,
    each,
    make,
)
from reference import kkt_gap

from widemargin import SVC
from widemargin.compiled import threads
from widemargin.execution import local
from widemargin.execution.pilot import Pilot
from widemargin.operators.resident import Resident


@pytest.fixture
def piloted_starts(monkeypatch):
    starts, piloted = [], Pilot.started

    def noted(pilot):
        better = piloted(pilot)
        starts.extend([better] if better is not pilot._problem else [])
        return better

    monkeypatch.setattr(Pilot, "started", noted)
    return starts


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_start_from_a_sample_reaches_the_optimum(Estimator, kernel, piloted_starts, monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    X, y = blobs(4300, 3, 2, 0.0)
    X, y = (X + y[:, None] / 2)[y.argsort()], np.sort(y)
    target, weights = y + X[:, 0] if Estimator in REGRESSORS else y, np.linspace(0.5, 2, len(y))
    one, three = (
        make(Estimator, kernel=kernel, C=0.1, nu=0.68, n_jobs=n).fit(X, target, weights) for n in (1, 3)
    )
    assert len(piloted_starts) == 2
    assert kkt_gap(one, X, target, weights) <= one.tol
    np.testing.assert_array_equal(one.dual_coef_, three.dual_coef_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("parameters", [{"max_time": 1e-9}, {"max_iter": 10}, {"C": 1000, "gamma": 30}])
def test_no_sample_is_followed_in_a_short_or_a_close_fit(parameters, piloted_starts):
    SVC(**parameters).fit(*blobs(4300, 6, 2, 0.5))
    assert not piloted_starts


def test_a_class_too_rare_to_sample():
    X, _ = blobs(4300, 3, 2, 0.5)
    y = np.arange(len(X)) < 3
    assert kkt_gap(SVC(class_weight="balanced").fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize(
    ("spread", "megabytes", "kept"), [(0.0, None, True), (0.0, 8, False), (1.0, None, False)]
)
def test_wide_rows_are_kept_whole_only_if_most_are_support_vectors(spy, spread, megabytes, kept):
    X, y = blobs(1200, 600, 2, spread)
    operators = spy(local, "make_operator")
    assert kkt_gap(SVC(C=10, gamma=1, cache_size=megabytes or "auto").fit(X, y), X, y) <= 1e-3
    assert isinstance(operators[-1].result, Resident) == kept


def test_a_pilots_start_saves_steps_and_gives_the_same_model(piloted_starts, refit_with_costs):
    X, y = blobs(4300, 3, 2, 0.3)
    model = SVC(C=0.1).fit(X, y)
    other = refit_with_costs(model, X, y, PILOT_ROWS=np.inf)
    assert len(piloted_starts) == 1
    assert model.n_iter_ < other.n_iter_
    assert_same_optimum(model, other, X, y)


def test_a_matrix_that_is_kept_gives_the_same_model(spy, refit_with_costs):
    (X, y), operators = blobs(1200, 600, 2, 0.0), spy(local, "make_operator")
    model = SVC(C=10, gamma=1).fit(X, y)
    other = refit_with_costs(model, X, y, RESIDENT_VALUE=np.inf)
    assert [isinstance(call.result, Resident) for call in operators] == [False, True, False]
    assert_same_optimum(model, other, X, y)
