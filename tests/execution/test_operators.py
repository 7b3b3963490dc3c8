"""A fit gets the operators that its plan calls for, and reaches the same optimum with any."""

import numpy as np
import pytest
from cases import assert_same_optimum, blobs, dot

from widemargin import SVC, SVCCV, SVR, costs
from widemargin.execution import local
from widemargin.operators.base import Submatrix
from widemargin.operators.cached import Cached
from widemargin.operators.resident import Resident

NO_CACHE = {"CACHE_FROM": np.inf, "CACHE_ALWAYS": np.inf}


@pytest.fixture
def last_operator(spy):
    """Gives the type of the last problem's. Any pilot's comes earlier."""
    made = spy(local, "problem_operator")
    return lambda: type(made[-1].result)


def test_the_kernel_rows_of_wide_data_are_cached(last_operator, refit_with_costs):
    X, y = blobs(1000, 300, 2, 1.0)
    model = SVC().fit(X, y)
    assert last_operator() is Cached
    other = refit_with_costs(model, X, y, **NO_CACHE)
    assert last_operator() is Submatrix
    assert_same_optimum(model, other, X, y)


def test_those_of_narrow_data_are_not(last_operator):
    SVC().fit(*blobs(1000, 5, 2, 1.0))
    assert last_operator() is Submatrix


@pytest.mark.parametrize(
    ("count", "usual", "figure", "otherwise"),
    [(600, Cached, 0, Submatrix), (2500, Submatrix, np.inf, Cached)],
)
def test_a_linear_fit_has_a_cache_unless_its_rows_are_tall(
    last_operator, refit_with_costs, count, usual, figure, otherwise
):
    X, y = blobs(count, 250, 2, 0.3)
    model = SVC(kernel="linear").fit(X, y)
    assert last_operator() is usual
    other = refit_with_costs(model, X, y, LINEAR_CACHE_ROWS=figure)
    assert last_operator() is otherwise
    assert_same_optimum(model, other, X, y)


def test_a_small_problem_on_wide_rows_is_gathered_into_its_own_matrix(spy, refit_with_costs):
    (X, y), matrices = blobs(150, 150, 2, 0.3), spy(Resident, "__init__")
    problems = spy(local, "problem_operator")
    model = SVR().fit(X, y)
    [own] = [call.arguments[1] for call in problems]
    assert own.gathers
    assert len(matrices) == 1
    other = refit_with_costs(model, X, y, **NO_CACHE)
    assert len(matrices) == 1
    assert_same_optimum(model, other, X, y)


def test_a_kernel_function_is_called_once_on_few_rows(refit_with_costs):
    (X, y), asked = blobs(1500, 5, 2, 1.0), []

    def function(A, B):
        asked.append((len(A), len(B)))
        return dot(A, B)

    model = SVC(kernel=function).fit(X, y)
    assert asked == [(1500, 1500)]
    asked.clear()
    other = refit_with_costs(model, X, y, CALLABLE_ROWS=0)
    assert len(asked) > 1
    assert (1500, 1500) not in asked
    assert_same_optimum(model, other, X, y)


def test_a_search_shares_its_distances_among_gammas(spy, monkeypatch):
    (X, y), measured = blobs(200, 600, 2, 0.1), spy(local, "measure_all_pairs")
    search = SVCCV(Cs=[1, 10], gammas=[0.1, 0.3, 1], cv=3, scoring="roc_auc", refit=False, tol=1e-6)
    shared = search.fit(X, y).cv_results_["mean_test_score"]
    assert len(measured) == 1
    monkeypatch.setattr(costs, "RESIDENT_VALUE", np.inf)
    np.testing.assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], shared)
    assert len(measured) == 1
