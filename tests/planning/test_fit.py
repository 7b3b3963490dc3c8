"""The plan for typical data, with no data."""

import time

import pytest

from widemargin import costs
from widemargin.kernels.functions import Kernel
from widemargin.planning.description import describe
from widemargin.planning.fit import Budget, DataShape, Forecast, Job, Method, plan_fit

RBF, LINEAR, POLY, FUNCTION = Kernel("rbf"), Kernel("linear"), Kernel("poly"), Kernel(max)
ONE, SEARCH = Job(is_classifier=True, paired_classes=2), Job(fits=30, is_classifier=True, paired_classes=2)
GIGABYTE = Budget(1 << 30, 4)
MOSTLY_SUPPORT = Forecast(0.95, 0.9)


def dense(rows, features):
    return DataShape(rows, features, True, value_cost=costs.VALUE + costs.FEATURE * features)


TEXT = DataShape(5000, 50_000, False, True, True, value_cost=3.0)
TYPICAL = {
    "narrow": (dense(5000, 10), RBF, ONE, GIGABYTE, Method.TILED),
    "a search of narrow rows": (dense(5000, 10), RBF, SEARCH, GIGABYTE, Method.TILED),
    "wide": (dense(5000, 800), RBF, ONE, GIGABYTE, Method.TILED),
    "a search of wide rows": (dense(5000, 800), RBF, SEARCH, GIGABYTE, Method.DISTANCES),
    "a search of too many wide rows": (dense(50_000, 800), RBF, SEARCH, GIGABYTE, Method.TILED),
    "tall and linear": (dense(50_000, 50), LINEAR, ONE, GIGABYTE, Method.LINEAR),
    "genes": (dense(200, 20_000), LINEAR, ONE, GIGABYTE, Method.GRAM),
    "text": (TEXT, LINEAR, ONE, GIGABYTE, Method.LINEAR),
    "a narrow polynomial": (dense(5000, 4), POLY, ONE, GIGABYTE, Method.POLYNOMIAL),
    "a wide polynomial": (dense(5000, 100), POLY, ONE, GIGABYTE, Method.TILED),
    "precomputed": (DataShape(5000), Kernel("precomputed"), ONE, GIGABYTE, Method.PRECOMPUTED),
    "a function of few rows": (DataShape(1000), FUNCTION, ONE, GIGABYTE, Method.CALLED_ONCE),
    "a function of many rows": (DataShape(50_000), FUNCTION, ONE, GIGABYTE, Method.CALLABLE),
    "cuda": (dense(5000, 800), RBF, SEARCH, GIGABYTE._replace(device="cuda"), Method.CUDA),
    "workers": (dense(5000, 800), RBF, SEARCH, GIGABYTE._replace(device="workers"), Method.TILED),
}


@pytest.mark.parametrize("case", TYPICAL)
def test_the_method_and_its_reason(case):
    *arguments, method = TYPICAL[case]
    plan = plan_fit(*arguments)
    assert plan.method is method
    assert method.value in describe(plan)
    assert plan.reason in describe(plan)


def test_a_plan_depends_on_its_arguments_alone(monkeypatch):
    first = {case: plan_fit(*arguments[:-1]) for case, arguments in TYPICAL.items()}
    with monkeypatch.context() as patch:
        for name in "monotonic", "perf_counter", "time":
            patch.setattr(time, name, None)
        patch.setattr("widemargin.compiled.threads._usable_cores", None)
        patch.setattr("widemargin.planning.memory._memory", None)
        again = {case: plan_fit(*TYPICAL[case][:-1]) for case in reversed(TYPICAL)}
    assert again == first


@pytest.mark.parametrize("case", TYPICAL)
def test_threads_change_nothing_that_bears_on_the_bits(case):
    shape, kernel, job, budget, _ = TYPICAL[case]
    one, many = (plan_fit(shape, kernel, job, budget._replace(threads=threads)) for threads in (1, 64))
    assert (one.method, one.batched_class) == (many.method, many.batched_class)
    assert one.for_problem(shape.rows, job.tol) == many.for_problem(shape.rows, job.tol)


@pytest.mark.parametrize(
    ("shape", "forecast", "awaits", "method"),
    [
        (dense(5000, 800), MOSTLY_SUPPORT, True, Method.RESIDENT),
        (dense(5000, 800), Forecast(0.1, 0.05), True, Method.TILED),
        (dense(5000, 10), MOSTLY_SUPPORT, False, Method.TILED),
        (dense(50_000, 800), MOSTLY_SUPPORT, False, Method.TILED),
    ],
)
def test_a_forecast_decides_whether_dear_values_are_all_kept(shape, forecast, awaits, method):
    assert plan_fit(shape, RBF, ONE, GIGABYTE).awaits_forecast == awaits
    revised = plan_fit(shape, RBF, ONE, GIGABYTE, forecast)
    assert revised.method is method
    assert not revised.awaits_forecast


@pytest.mark.parametrize(
    ("shape", "job", "expected"),
    [
        (dense(200, 10), ONE, set()),
        (dense(200, 200), ONE, {"gathers"}),
        (dense(2000, 10), ONE, {"may_use_float32"}),
        (dense(2000, 10), ONE._replace(tol=1e-8), set()),
        (dense(5000, 10), ONE, {"may_use_float32", "has_pilot"}),
        (dense(5000, 10), ONE._replace(uses_smo=False), {"may_use_float32"}),
        (dense(50_000, 10), ONE, {"may_use_float32", "has_pilot", "max_active"}),
        (dense(50_000, 10), ONE._replace(shrinking=False), {"may_use_float32", "has_pilot"}),
        (dense(50_000, 10), Job(variables_per_row=2), {"may_use_float32", "has_pilot"}),
        (dense(50_000, 800), ONE, {"may_use_float32", "caches"}),
    ],
)
def test_the_short_cuts_for_one_problem(shape, job, expected):
    own = plan_fit(shape, RBF, job, GIGABYTE).for_problem(shape.rows, job.tol)
    names = "gathers", "caches", "may_use_float32", "has_pilot", "max_active"
    assert {name for name in names if getattr(own, name)} == expected


@pytest.mark.parametrize("megabytes", [1, 30, 400, 5000])
def test_a_matrix_the_caches_and_the_working_sets_fit_in_the_budget(megabytes):
    plan = plan_fit(dense(5000, 800), RBF, SEARCH, Budget(megabytes << 20, 8))
    matrix = 8 * 5000**2 * (plan.method is Method.DISTANCES)
    assert (
        matrix + plan.problems_at_once * (plan.cache_bytes + 8 * plan.max_working_set**2) <= megabytes << 20
    )
