"""What each short cut earns: the time with it turned off, over the time with it on.

With --vary, the time at half and at double a threshold in `widemargin.costs`, over the time at its own value.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks import report
from benchmarks.outputs import waves
from benchmarks.probes import Setting, constants
from benchmarks.workloads import (
    WATCHED,
    Data,
    Workload,
    bundled,
    case,
    compare,
    dense,
    fit,
    targets,
    text,
    thin,
)
from widemargin import costs
from widemargin.compiled.threads import slices
from widemargin.linear.hessian import Hessian
from widemargin.operators.cached import Cached
from widemargin.planning.fit import Method, Plan, ProblemPlan, _choose_method
from widemargin.solver.start import warm_started
from widemargin.training.duplicates import Duplicates


class ShortCut(NamedTuple):
    used: str
    off: Setting
    workloads: list[Workload]


def replanned(change: Callable[[ProblemPlan], ProblemPlan]) -> Setting:
    for_problem = Plan.for_problem
    return {"planning.fit.Plan.for_problem": lambda *arguments: change(for_problem(*arguments))}


def tiled_instead_of(method: Method) -> Setting:
    def choose(*arguments: Any) -> tuple[Method, str]:
        chosen, reason = _choose_method(*arguments)
        return Method.TILED if chosen is method else chosen, reason

    return {"planning.fit._choose_method": choose}


def gram_not_shared() -> Setting:
    """Only the matrix that the classes start from is held without a scale."""
    hold = Hessian.hold
    return {"linear.hessian.Hessian.hold": lambda *arguments: len(arguments) > 3 and hold(*arguments)}


def gram_not_updated() -> Setting:
    """A matrix is updated only for the very array of weights that is in it."""
    hold = Hessian.hold
    return {"linear.hessian.Hessian.hold": lambda own, weights, *rest: hold(own, weights.view(), *rest)}


def near_copies() -> Any:
    """One text in fifty comes again with the other label."""
    X, y = text(8000).load()
    return sparse.vstack([X, X[:160]]), np.concatenate([y, 1 - y[:160]])


def sixteen_distinct() -> Any:
    X, y = dense(15_000, 4).load()
    return (X > 0) * 1.0, y


def labelled(rows: int, features: int, labels: int) -> Data:
    def load() -> Any:
        X, y = waves(rows, features, labels)
        return X, y > 0.5

    return Data(f"{rows:,} x {features:,}, {labels} labels", load)


def search(data: Data, Cs: Sequence[float], *gammas: float) -> Workload:
    return fit(data, "SVCCV", Cs=list(Cs), gammas=list(gammas))


linear, cubic = partial(fit, kernel="linear"), partial(fit, kernel="poly", coef0=1)
linear_svc = partial(fit, model="LinearSVC")
WIDE, LARGE_C = fit(dense(4000, 300), C=100), search(dense(900, 3, 6), [1000, 3000, 10_000, 30_000], 0.3)
MANY_LABELS = fit(labelled(4000, 200, 20))
SMALL_CS = search(dense(5000, 10), [0.01, 0.02, 0.04, 0.08, 0.16], 0.3)

SHORT_CUTS = {
    "float32": ShortCut(
        f"More than {costs.SMALL_PROBLEM} variables, and `tol` from {costs.FLOAT32_TOL:g}",
        constants(FLOAT32_TOL=inf),
        [fit(dense(8000, 100)), case("ijcnn1")],
    ),
    "shrinking": ShortCut(
        "`shrinking=True`",
        replanned(lambda own: own._replace(shrinking=False, max_active=0)),
        [case("svmguide1"), case("ijcnn1"), case("housing")],
    ),
    "few active rows": ShortCut(
        f"Shrinking, from {costs.LARGE_PROBLEM:,} rows, without the cache",
        constants(LARGE_PROBLEM=inf),
        [case("ijcnn1"), case("cod-rna")],
    ),
    "small first working set": ShortCut(
        f"A cold start on more than {costs.SMALL_PROBLEM} variables",
        constants(FIRST_WORKING_SET=1 << 20),
        [fit(dense(10_000, 5, 10, apart=8))],
    ),
    "Newton steps": ShortCut(
        "Pair steps converge slowly", constants(NEWTON=inf), [linear(bundled("breast_cancer"))]
    ),
    "pilot start": ShortCut(
        f"From {costs.PILOT_ROWS:,} rows, with cheap values or a nu form",
        constants(PILOT_ROWS=inf),
        [case("magic-poly"), fit(dense(30_000, 4))],
    ),
    "duplicates merged": ShortCut(
        "A built-in kernel",
        {"training.trainer.Duplicates": lambda store, labels: Duplicates(None, labels)},
        [fit(Data("15,000 rows, 16 distinct", sixteen_distinct)), case("mammography")],
    ),
    "batches": ShortCut(
        f"Three or more classes, of up to {costs.BATCHED_CLASS} rows",
        constants(BATCHED_CLASS=0),
        [fit(dense(3000, 20, 60))],
    ),
    "batch of a lone pair": ShortCut(
        f"Two classes, of up to {costs.BATCHED_LONE_CLASS} rows",
        constants(BATCHED_LONE_CLASS=0),
        [fit(dense(300, 100)), case("heart")],
    ),
    "cache": ShortCut(
        "A value is slower to compute than to read",
        replanned(lambda own: own._replace(caches=False)),
        [WIDE],
    ),
    "working set from the cache": ShortCut(
        "With the cache",
        {"operators.cached.Cached.square": lambda cached, *arguments: cached._source.square(*arguments)},
        [WIDE],
    ),
    "symmetric product": ShortCut(
        "A large float64 check, with the cache", constants(SYMMETRY_SAVING=inf), [WIDE]
    ),
    "small problem gathered": ShortCut(
        f"Up to {costs.SMALL_PROBLEM} rows, in place of the cache",
        replanned(lambda own: own._replace(gathers=False, caches=own.caches or own.gathers)),
        [fit(targets(100, 200), "SVR")],
    ),
    "whole matrix kept": ShortCut(
        "Slow values, and a pilot finds mostly support vectors",
        {"execution.local.LocalExecutor.consult_pilot": lambda *arguments: None},
        [fit(dense(3000, 1000))],
    ),
    "matrix shared by functions": ShortCut(
        "Slow values, and many functions on the same rows",
        tiled_instead_of(Method.RESIDENT)
        | {"execution.local.LocalExecutor.consult_pilot": lambda *arguments: None},
        [MANY_LABELS],
    ),
    "float32 copy of it": ShortCut(
        "With that matrix, if there is room",
        {"operators.resident.Resident.keep_float32": lambda resident: None},
        [MANY_LABELS],
    ),
    "cache shared by functions": ShortCut(
        "The same, where the matrix does not fit",
        {"execution.local.LocalExecutor._take_cache": lambda own: Cached(own.operator, own.plan.cache_bytes)},
        [fit(labelled(8000, 200, 10), cache_size=640)],
    ),
    "kernel function called once": ShortCut(
        f"Up to {costs.CALLABLE_ROWS:,} rows, or many fits",
        constants(CALLABLE_ROWS=0),
        [fit(dense(1500, 20), kernel=rbf_kernel)],
    ),
    "linear through w": ShortCut(
        "The linear kernel", tiled_instead_of(Method.LINEAR), [linear(dense(8000, 50), "NuSVC")]
    ),
    "linear start from the primal": ShortCut(
        f"SVC or SVR, from {costs.PRIMAL_ROWS:,} rows and {costs.PRIMAL_TALLNESS} for each feature",
        constants(PRIMAL_ROWS=inf),
        [case("a9a-linear"), linear(targets(20_000, 10), "SVR")],
    ),
    "linear cache": ShortCut(
        "Linear, on rows about as wide as they are many",
        constants(LINEAR_CACHE_ROWS=0),
        [linear(dense(4000, 1500), C=10)],
    ),
    "no cache for tall linear": ShortCut(
        "Linear, on far more rows than features",
        constants(LINEAR_CACHE_ROWS=inf),
        [linear(dense(8000, 200))],
    ),
    "Gram matrix": ShortCut(
        "Linear, on dense rows that are wider than they are many",
        constants(GRAM_FEATURES=inf),
        [linear(dense(300, 100_000)), linear(dense(1000, 5000))],
    ),
    "polynomial multiplied out": ShortCut(
        "Far fewer monomials than rows",
        constants(POLYNOMIAL_DEGREE=0),
        [cubic(dense(100_000, 4)), cubic(dense(12_000, 6)).predict()],
    ),
    "mirrored square": ShortCut(
        "A large square block of slow values", constants(MIRRORED_VALUE=inf), [fit(dense(1500, 2000))]
    ),
    "block split by columns": ShortCut(
        f"A block of fewer than {costs.FEW_BLOCK_ROWS} rows",
        constants(FEW_BLOCK_ROWS=0),
        [fit(dense(3000, 768, 10)).predict(40)],
    ),
    "mostly-zero dense rows": ShortCut(
        f"An array with under {costs.SPARSE_DENSITY:.0%} non-zeros",
        constants(SPARSE_DENSITY=0),
        [fit(thin(3000, 1000, 0.02, csr=False)), fit(thin(3000, 1000, 0.02, csr=False)).predict()],
    ),
    "all features common": ShortCut(
        "Sparse rows with few rare features",
        constants(ALL_COMMON_LOSS=-inf),
        [case("a9a-csr"), case("a9a-csr").predict()],
    ),
    "expanded distance": ShortCut(
        "Dense RBF rows, unless they are narrow",
        constants(EXPAND_FLOAT32=inf, EXPAND_FLOAT64=inf, EXPAND_PREDICTION=inf),
        [fit(dense(3000, 1000)), fit(dense(3000, 1000)).predict()],
    ),
    "trivial problems on one thread": ShortCut(
        "Class pairs with few support vectors",
        {"planning.fit.Plan.is_trivial": lambda *arguments: False},
        [fit(dense(10_000, 5, 10, apart=8))],
    ),
    "small models on one thread": ShortCut(
        "The folds of a small data set",
        {"planning.fit.Plan.threads_for": lambda plan, models: plan.budget.threads},
        [search(dense(150, 4, 3), [0.1, 1, 10, 100], 0.3, 1)],
    ),
    "distances shared among gammas": ShortCut(
        "A search on slow values",
        tiled_instead_of(Method.DISTANCES),
        [search(dense(1500, 300), [0.1, 1, 10, 100], 0.3, 1)],
    ),
    "unchanged at a larger C": ShortCut(
        "A search, once no coefficient is at its bound",
        {"training.fit._unchanged": lambda *arguments: np.zeros(0, bool)},
        [search(bundled("digits"), [1, 10, 100, 1000], 0.0003, 0.001)],
    ),
    "known products": ShortCut(
        "A search's next C",
        {"training.trainer.warm_started": lambda problem, coef, known=None: warm_started(problem, coef)},
        [SMALL_CS],
    ),
    "rescaled warm start": ShortCut(
        "A new C, with most support vectors at their bound", constants(RESCALE_BOUND_SHARE=inf), [SMALL_CS]
    ),
    "hard pairs skip the batch": ShortCut(
        "A search's next C, after many steps", constants(HARD_STEPS=inf), [LARGE_C]
    ),
    "held-out values in float32": ShortCut(
        "Scoring a fold, if the error is within `tol`",
        {"training.fit.likely_error": lambda *arguments: inf},
        [SMALL_CS],
    ),
    "screen in float32": ShortCut(
        "Labels of many rows",
        {"model.screen.Screen._float32_settles": False},
        [fit(dense(8000, 100)).predict()],
    ),
    "screen by candidates": ShortCut(
        "Labels of many dense rows, from three classes",
        constants(SCREEN_SHARE=0),
        [fit(dense(6000, 200, 10, apart=0.5)).predict()],
    ),
    "coordinate descent": ShortCut(
        "A linear model, if few passes should do",
        {"linear.solve.descent_budget": lambda *arguments: 0},
        [linear_svc(text(8000)), linear_svc(text(8000), loss="hinge")],
    ),
    "coordinate descent as a start": ShortCut(
        f"Otherwise, if Newton's method would cost {costs.AMPLE_PASSES} passes",
        constants(STARTING_PASSES=0),
        [linear_svc(dense(20_000, 800, apart=apart), C=10) for apart in (2, 0)],
    ),
    "several classes in one pass": ShortCut(
        "Coordinate descent, from three classes",
        {"linear.solve.groups": lambda count, room=0: list(slices(count, 1))},
        [linear_svc(text(4000, 16))],
    ),
    "busy rows revisited": ShortCut(
        "Coordinate descent, when a few rows make most of the progress",
        {"linear.coordinate_descent.CoordinateDescent.revisit": lambda *arguments: None},
        [linear_svc(Data("8,000 texts, 160 repeated with the other label", near_copies), C=10)],
    ),
    "Gram matrix shared by classes": ShortCut(
        "A linear model's Newton steps, from three classes",
        gram_not_shared(),
        [linear_svc(dense(20_000, 100, 10, apart=1), C=10)],
    ),
    "Gram matrix updated": ShortCut(
        "Those steps, if fewer rows enter or leave it than are in it",
        gram_not_updated(),
        [linear_svc(dense(50_000, 100), C=10), linear_svc(dense(50_000, 100), C=10, loss="hinge")],
    ),
    "conjugate gradients first": ShortCut(
        f"Those steps, if factorising costs {costs.FEWEST_CG_STEPS} of their iterations",
        constants(FEWEST_CG_STEPS=inf),
        [linear_svc(thin(20_000, 2000, 0.01), C=100)],
    ),
}


USUAL = [case("svmguide1"), case("ijcnn1"), case("abalone-nu"), fit(dense(8000, 100))]
# A limit on the data has workloads within a factor of two of it, where halving or doubling it changes their path.
_THRESHOLDS = {
    "SPARSE_DENSITY": [fit(thin(4000, 200, density, csr=False)) for density in (0.18, 0.35)],
    "SPARSE_FEATURES": [fit(thin(6000, features, 0.2, csr=False)) for features in (12, 24)],
    "COMMON_SHARE": [fit(thin(4000, 500, density)) for density in (0.09, 0.18)],
    "ALL_COMMON_LOSS": [fit(thin(6000, features, 0.02)) for features in (350, 700)],
    "EXPAND_FLOAT32": [fit(dense(8000, features)) for features in (12, 24)],
    "EXPAND_FLOAT64": [fit(dense(6000, features), tol=1e-6) for features in (30, 60)],
    "EXPAND_PREDICTION": [fit(targets(6000, features), "SVR").predict() for features in (4, 9)],
    "MIRRORED_VALUE": [fit(dense(4000, features), C=100) for features in (40, 80)],
    "MIRRORED_BLOCK": [fit(dense(rows, 70)) for rows in (200, 300)],
    "SYMMETRY_SAVING": [fit(dense(rows, 300, apart=0.5), C=100) for rows in (1500, 3000)],
    "FEW_BLOCK_ROWS": [fit(dense(3000, 768, 10)).predict(rows) for rows in (140, 280)],
    "CACHE_FROM CACHE_ROWS": [fit(dense(6000, features), C=10) for features in (105, 130)],
    "CACHE_ALWAYS": [fit(dense(32_000, features, apart=1)) for features in (200, 240)],
    "SHARED_VALUE": [fit(labelled(3000, features, 40)) for features in (25, 60)],
    "LINEAR_CACHE_ROWS": [linear(dense(rows, 400)) for rows in (1500, 3000)],
    "GRAM_FEATURES": [linear(dense(150, features)) for features in (180, 360)],
    "POLYNOMIAL_ROWS": [cubic(dense(rows, 2), C=0.01).predict(rows) for rows in (200, 400)],
    "POLYNOMIAL_DEGREE": [cubic(dense(12_000, 2), degree=degree, gamma=0.1) for degree in (6, 10)],
    "CALLABLE_ROWS": [fit(dense(rows, 20), kernel=rbf_kernel) for rows in (1500, 3000)],
    "SMALL_PROBLEM": [fit(targets(rows, 10), "SVR") for rows in (120, 240)],
    "FLOAT32_TOL": [fit(dense(6000, 20), tol=tol) for tol in (7e-6, 1.4e-5)],
    "FIRST_WORKING_SET": [*SHORT_CUTS["small first working set"].workloads, case("svmguide1")],
    "MIN_WORKING_SET": [fit(dense(3000, 2000, apart=1.5))],
    "MAX_WORKING_SET": [WIDE, fit(dense(8000, 20), C=100)],
    "WORKING_SET_GAIN SHRINK_SHARE": USUAL,
    "LARGE_PROBLEM": [fit(dense(rows, 20), C=10) for rows in (9000, 18_000)],
    "ACTIVE_SHARE": SHORT_CUTS["few active rows"].workloads,
    "PILOT_ROWS": [fit(dense(rows, 10)) for rows in (3000, 6000)],
    "PILOT_VALUE": [fit(dense(8000, features), C=0.1) for features in (30, 70)],
    "PILOT_STRIDE PILOT_BOUND_SHARE": SHORT_CUTS["pilot start"].workloads,
    "PRIMAL_ROWS": [linear(dense(rows, 20)) for rows in (700, 1400)],
    "PRIMAL_TALLNESS": [linear(dense(3000, features)) for features in (210, 420)],
    "BATCHED_CLASS": [fit(dense(2700, 20, 6))],
    "BATCHED_LONE_CLASS": [fit(dense(2 * size, 10)) for size in (110, 220)],
    "MIN_BATCH_ROWS": [fit(dense(1200, 20, 30))],
    "MAX_BATCH_ROWS": [case("letter"), fit(dense(10_000, 20, 100))],
    "HARD_STEPS HARD_STEPS_A_VECTOR": [LARGE_C],
    "RESCALE_BOUND_SHARE": [SMALL_CS, search(dense(2000, 10), [1, 10, 100, 1000], 0.3, 1)],
    "FEW_PAIRS": [fit(dense(3000, 20, classes), warm_start=True) for classes in (20, 30)],
    "SCREEN_TRIES SCREEN_SHARE": [fit(dense(6000, 200, classes, apart=0.5)).predict() for classes in (4, 10)],
    "SQUARED_STEPS DESCENT_PASSES": [linear_svc(dense(20_000, 100), C=C) for C in (0.2, 0.6)],
    "SQUARED_PRODUCTS": [linear_svc(text(4000), C=100)],
    "UNSQUARED_WORK": [linear_svc(dense(20_000, 100), C=C, loss="hinge") for C in (0.4, 1)],
    "AMPLE_PASSES": [linear_svc(dense(20_000, features), C=10) for features in (500, 800)],
    "STARTING_PASSES": SHORT_CUTS["coordinate descent as a start"].workloads,
    "FEWEST_CG_STEPS": [linear_svc(thin(20_000, features, 0.01), C=100) for features in (1100, 1600)],
    "THREAD_LINEAR": [linear_svc(dense(rows, 20, 10), C=10) for rows in (1500, 5000)],
    "THREAD_PART": [case("svmguide1"), fit(dense(1500, 20))],
    "THREAD_PROBLEM": [search(dense(rows, 10), [1, 10], 0.3, 1) for rows in (450, 650)],
    "THREAD_BATCHES": [fit(dense(rows, 10, 6)) for rows in (1000, 1500)],
    "THREAD_CHUNK": [case("letter").predict(1000), fit(dense(2000, 10, 4)).predict(2000)],
}
THRESHOLDS = {name: workloads for names, workloads in _THRESHOLDS.items() for name in names.split()}


def rows(
    labels: list[str], workloads: list[Workload], settings: list[Setting], watched: Sequence[str] = WATCHED
) -> Iterator[str]:
    for workload in workloads:
        try:
            seconds, ratios = compare(workload, settings, watched)
            figures = [
                report.figure(seconds),
                *(f"{ratio:.2f}" if ratio else "no effect" for ratio in ratios),
            ]
        except FileNotFoundError:
            figures = ["skipped: no data"]
        yield f"| {' | '.join([*labels, workload.name, *figures])} |"
        labels = [""] * len(labels)


def turn_off(names: list[str]) -> Iterator[str]:
    yield "| Short cut | When it is used | Case | Seconds | Off / on |\n|---|---|---|---|---|"
    for name in names:
        used, off, workloads = SHORT_CUTS[name]
        yield from rows([name, used], workloads, [off])


def scaled(value: Any, factor: float) -> Any:
    if isinstance(value, tuple):
        return tuple(scaled(part, factor) for part in value)
    return type(value)(value * factor)


def vary(names: list[str]) -> Iterator[str]:
    yield "| Threshold | Case | Seconds | At half | At double |\n|---|---|---|---|---|"
    for name in names:
        value = getattr(costs, name)
        settings = [constants(**{name: scaled(value, factor)}) for factor in (0.5, 2)]
        # A product's parts also depend on which threads are idle, so two runs of it cannot be compared.
        watched = () if name == "THREAD_PART" else WATCHED
        yield from rows(
            [f"{name} = {', '.join(f'{part:g}' for part in np.ravel(value))}"],
            THRESHOLDS[name],
            settings,
            watched,
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.short_cuts", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "words", nargs="*", default=[], metavar="TEXT", help=f"part of: {', '.join(SHORT_CUTS)}"
    )
    choice.add_argument("--vary", nargs="+", choices=THRESHOLDS, metavar="NAME", help=", ".join(THRESHOLDS))
    arguments = parser.parse_args()
    if unknown := [word for word in arguments.words if not any(word in name for name in SHORT_CUTS)]:
        parser.error(f"no short cut has {unknown[0]!r} in its name; --help lists them")
    names = [name for name in SHORT_CUTS if any(word in name for word in arguments.words or [""])]
    print(", ".join(f"{name} {value}" for name, value in report.machine().items()), end="\n\n")
    for line in vary(arguments.vary) if arguments.vary else turn_off(names):
        print(line, flush=True)


if __name__ == "__main__":
    main()
