"""Each way of solving a linear problem reaches the optimum, as weak duality proves in plain NumPy."""

import itertools
import math

import numpy as np
import pytest
import scipy.sparse
from linear_reference import LOSSES, fit_and_prove, machine, primals, sample
from sklearn import svm
from sklearn.base import clone

from widemargin import costs
from widemargin.linear import coordinate_descent, hessian, solve
from widemargin.linear.coordinate_descent import CoordinateDescent, groups
from widemargin.linear.hessian import Hessian
from widemargin.linear.newton import Newton

each_loss = pytest.mark.parametrize("loss", LOSSES)
each_form = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
ROUTES = "descent", "handover", "columns", "rows", "gradients"


@pytest.fixture
def take(monkeypatch):
    def force(route):
        budget = {"descent": math.inf, "handover": 2.0}.get(route, 0.0)
        monkeypatch.setattr(solve, "descent_budget", lambda *_: budget)
        monkeypatch.setattr(hessian, "_LARGEST_MATRIX", 0 if route == "gradients" else 4097)

    return force


def problem(loss, route, classes=2):
    X, y = sample(loss, *((40, 90) if route == "rows" else (150, 12)), classes)
    X[abs(X) < 0.7] = 0
    return machine(loss, max_iter=-1, **({} if "hinge" in loss else {"epsilon": 0.2})), X / 3, y


@each_loss
@each_form
@pytest.mark.parametrize("route", ROUTES)
def test_each_route_runs_and_reaches_the_optimum(loss, form, route, take, spy):
    take(route)
    steps = (CoordinateDescent, "run"), (Hessian, "hold"), (Hessian, "_over_rows"), (Hessian, "_iterate")
    calls = {name: spy(owner, name) for owner, name in steps}
    model, X, y = problem(loss, route)
    weights = np.random.default_rng(0).choice([0, 0.01, 1, 5], len(y))
    fit_and_prove(model.set_params(C=0.7, intercept_scaling=2.5, tol=1e-7), form(X), y, weights)
    expected = [{"run"}, {"run", "hold"}, {"hold"}, {"_over_rows"}, {"_iterate"}][ROUTES.index(route)]
    assert {name for name, made in calls.items() if made} == expected


@pytest.mark.parametrize("loss", LOSSES[:2])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 4, 2: 0.1}, {1: 0}])
def test_each_route_with_many_classes(loss, route, class_weight, take):
    take(route)
    model, X, y = problem(loss, route, classes=4)
    fit_and_prove(model.set_params(class_weight=class_weight, fit_intercept=class_weight is None), X, y)


@pytest.mark.parametrize("loss", LOSSES[:2])
@each_form
@pytest.mark.parametrize(("classes", "lanes"), [(3, [8]), (11, [8, 8]), (20, [16, 16])])
def test_classes_share_a_pass(loss, form, classes, lanes, take, spy):
    take("descent")
    runs, (model, X, y) = spy(CoordinateDescent, "run"), problem(loss, "descent")
    fit_and_prove(model, form(X), np.arange(len(y)) % classes)
    assert [run.arguments[0].w.shape[1] for run in runs] == lanes


def test_groups_cover_the_problems_within_their_room():
    for count, room in itertools.product(range(1, 70), [-3, 1, 7.9, 8, 15, 16, math.inf]):
        runs = [range(count)[run] for run in groups(count, room)]
        assert [function for run in runs for function in run] == list(range(count))
        assert all(run and coordinate_descent.lanes_for(len(run)) <= max(room, 1) for run in runs)


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_busy_rows_get_more_turns(loss, take, spy):
    take("descent")
    sweeps, (X, y) = spy(CoordinateDescent, "sweep"), sample(loss, 300, 2000)
    X[:4], y[:4] = X[4:8], 1 - y[4:8]
    fit_and_prove(machine(loss), X / 10, y)
    # The rows are complemented in place as they are shrunk.
    visited = (np.maximum(rows, ~rows) for _, rows in (sweep.arguments for sweep in sweeps))
    assert any(len(set(rows)) < len(rows) for rows in visited)


@pytest.mark.parametrize("loss", ["squared_hinge", "squared_epsilon_insensitive"])
def test_a_squared_loss_falls_back_on_smoothing(loss, spy):
    runs, (X, y) = spy(Newton, "run"), sample(loss, 400, 60, noise=0)
    fit_and_prove(machine(loss, C=1e4, **({} if "hinge" in loss else {"epsilon": 0.5})), X, y)
    assert runs[0].arguments[0].sigma < math.inf


@each_loss
def test_conjugate_gradients_give_way_to_factorising(loss, take, spy, monkeypatch):
    take("columns")
    monkeypatch.setattr(costs, "FEWEST_CG_STEPS", 0)
    iterated, held = spy(Hessian, "_iterate"), spy(Hessian, "hold")
    fit_and_prove(machine(loss), *sample(loss))
    assert iterated
    assert held


@each_loss
@each_form
def test_a_timestamp_moves_a_wide_problem_to_the_columns(loss, form, spy):
    over_rows, held, (X, y) = spy(Hessian, "_over_rows"), spy(Hessian, "hold"), sample(loss, 30, 80)
    X[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    fit_and_prove(machine(loss), form(X), y)
    assert over_rows
    assert held


@each_loss
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("max_iter", [0, 1, 2, 5])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_gap_of_a_fit_that_is_cut_short_is_a_bound(loss, route, max_iter, take):
    model, X, y = problem(loss, route, classes=3)
    best = primals(fit_and_prove(clone(model).set_params(tol=1e-9), X, y), X, y)
    take(route)
    model.set_params(max_iter=max_iter).fit(X, y)
    assert (1 - best / primals(model, X, y)).max() - 1e-12 <= model.duality_gap_ <= 1
    assert model.n_iter_ <= max_iter


@each_loss
@pytest.mark.parametrize("route", ROUTES)
def test_the_same_bits_on_any_number_of_threads(loss, route, take, monkeypatch, eight_cores):
    take(route)
    monkeypatch.setattr(costs, "THREAD_PART", 200)
    monkeypatch.setattr(costs, "THREAD_LINEAR", 0)
    X, y = sample(loss, *((40, 90) if route == "rows" else (400, 6)), classes=10)
    fits = [machine(loss, C=0.02, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 2, 5)]
    assert len({(fit.coef_.tobytes(), fit.intercept_.tobytes(), fit.duality_gap_) for fit in fits}) == 1


OPTIONS = [{}, {"fit_intercept": False}, {"intercept_scaling": 3.0, "C": 0.1}]
CLASS_OPTIONS = [*OPTIONS, {"class_weight": "balanced"}, {"class_weight": {0: 3, 1: 0.5}}]


@pytest.mark.parametrize(
    ("loss", "classes", "options"),
    [
        *itertools.product(LOSSES[:2], [2, 4], CLASS_OPTIONS),
        *itertools.product(LOSSES[2:], [1], [*OPTIONS, {"epsilon": 0.4}]),
    ],
)
def test_the_model_is_scikit_learns(loss, classes, options):
    X, y = sample(loss, 80, 4, classes)
    # Older releases of scikit-learn leave sample weights out of the balance.
    weights = None if options.get("class_weight") == "balanced" else np.resize([0, 0.5, 1, 2], len(y))
    ours = fit_and_prove(machine(loss, tol=1e-12, **options), X, y, weights)
    options = options | {"loss": loss, "dual": "squared" not in loss, "tol": 1e-9, "max_iter": 10**6}
    theirs = getattr(svm, type(ours).__name__)(random_state=0, **options).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4, strict=True)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4, strict=True)
