"""Measure the figures under a heading of `widemargin.costs`, on one core. Times are in nanoseconds."""

import argparse
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np
from scipy import optimize, sparse
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from benchmarks import report
from benchmarks.breadth import generated, text
from benchmarks.measure import best_time
from benchmarks.probes import Call, Figures, applied, constants, print_beside_constants, record, total
from widemargin import SVC, LinearSVC
from widemargin.arrays import FloatType
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import Kernel
from widemargin.linear.coordinate_descent import CoordinateDescent
from widemargin.linear.design import Design
from widemargin.linear.gram import add_squares
from widemargin.linear.hessian import _solver
from widemargin.linear.losses import Loss
from widemargin.linear.problem import LinearProblem, ProblemSet
from widemargin.operators.base import Operator
from widemargin.operators.cached import Cached
from widemargin.operators.given import Custom, Precomputed
from widemargin.operators.linear import Linear
from widemargin.operators.polynomial import Expansion
from widemargin.operators.tiled import Tiled
from widemargin.solver.newton import take_newton_step

ROWS = 4096
ENOUGH_SECONDS = 0.3
STEPS = "solver.subproblem.take_pair_steps"


def nanoseconds(call: Callable[..., Any], *arguments: Any) -> float:
    return 1e9 * best_time(partial(call, *arguments), ENOUGH_SECONDS)[0]


def product_time(operator: Operator, rows: int, columns: int, dtype: FloatType = np.float32) -> float:
    return nanoseconds(operator.product, np.arange(rows), np.arange(columns), np.ones(columns), dtype)


def value_time(operator: Operator, dtype: FloatType = np.float32) -> float:
    return product_time(operator, ROWS, ROWS // 2, dtype) / (ROWS * ROWS // 2)


def encoded(features: int, function: str = "rbf") -> Encoding:
    return Encoding(Kernel(function, coef0=1), np.abs(generated(ROWS, features)[0]))


def sparse_value_time(features: int, entries: int) -> float:
    """Two such rows have `entries**2 / features` matches."""
    X = sparse.random(ROWS, features, entries / features, "csr", random_state=np.random.default_rng(0))
    return value_time(Tiled(Encoding(Kernel("rbf", 1 / entries), X)))


def line(measure: Callable[[int], float], low: int, high: int) -> tuple[float, float]:
    """The intercept and the slope."""
    first = measure(low)
    slope = (measure(high) - first) / (high - low)
    return first - low * slope, slope


def fitted_calls(X: Any, y: Any, *paths: str, **params: Any) -> list[list[Call]]:
    """Of the quickest of several fits, by the time in these functions."""
    fit = partial(SVC(n_jobs=1, **params).fit, X, y)
    return min((record(fit, *paths) for _ in range(3)), key=lambda calls: total(*calls))


def values() -> Figures:
    def dense(function: str, features: int) -> float:
        return value_time(Tiled(encoded(features, function)))

    value, feature = line(partial(dense, "rbf"), 2, 10)[0], line(partial(dense, "rbf"), 32, 128)[1]
    yield from [("VALUE", value), ("FEATURE", feature)]
    yield "COMMON_ENTRY", (common := line(partial(sparse_value_time, 200), 40, 100)[1])
    yield "RARE_ENTRY", line(lambda entries: sparse_value_time(5 * entries**2, entries), 25, 100)[1]
    yield "RARE_MATCH", line(lambda matches: sparse_value_time(10_000 // matches, 100), 1, 8)[1]
    yield "SPILL_FACTOR", (sparse_value_time(1500, 300) - value) / 300 / common
    for function in "laplacian", "chi2":
        yield f"KERNEL_FACTORS {function}", line(partial(dense, function), 32, 128)[1] / feature
    tiled = Tiled(encoded(100))
    yield "FLOAT64_FACTOR", value_time(tiled, np.float64) / value_time(tiled)
    packing, row = line(lambda rows: product_time(tiled, rows, ROWS), 24, 384)
    yield "PACKING_ROWS", packing / row
    words = Tiled(Encoding(Kernel(), text(ROWS, 2)[0]))
    yield "SMALL_PRODUCT_FACTOR", product_time(words, ROWS // 4, 128) / (32 * ROWS) / value_time(words)
    yield "CALLABLE_VALUE", value_time(Custom(Kernel(rbf_kernel), generated(ROWS, 20)[0]))


def memory() -> Figures:
    everyone, tiled = np.arange(ROWS), Tiled(encoded(4))
    some, matrix = np.random.default_rng(0).choice(ROWS, ROWS // 4, False), tiled.square(everyone, np.float64)
    gathering = nanoseconds(Precomputed(matrix).square, np.sort(some), np.float64, np.empty(ROWS**2))
    yield "GATHERED_VALUE", gathering / len(some) ** 2
    yield "CACHED_PRODUCT", value_time(Cached(tiled, 1 << 30))

    # How often a value is read depends on the solve, so these two come from whole fits.
    X, y = generated(ROWS, 300)
    square = partial(nanoseconds, tiled.square, everyone, np.float64)
    with applied({"planning.fit._keeping_saves": lambda *arguments: True} | constants(CACHE_ALWAYS=0)):
        reads = fitted_calls(X, y, *(f"operators.resident.Resident.{name}" for name in ("block", "product")))
    yield "RESIDENT_VALUE", (square() - square(matrix.ravel()) + 1e9 * total(*reads)) / ROWS**2
    with applied({"planning.fit._keeping_saves": lambda *arguments: False} | constants(CACHE_ALWAYS=0)):
        names = "spread_columns", "add_kernel_rows", "_assemble"
        calls = fitted_calls(X, y, *(f"operators.cached.{name}" for name in names))
    written = sum(call.arguments[0] * call.arguments[2] for call in calls[0])
    yield "CACHED_VALUE", 1e9 * total(*calls) / written


def products() -> Figures:
    encoding = encoded(50, "linear")
    yield "LINEAR_ROW", product_time(Linear(encoding), ROWS, ROWS) / (2 * ROWS) / value_time(Tiled(encoding))
    encoding = encoded(8, "poly")
    expansion, X, value = Expansion(encoding), encoding.reference.given, value_time(Tiled(encoding))

    def expanded(rows: int, columns: int) -> float:
        weights = np.ones(columns)
        return (
            nanoseconds(lambda: expansion.sums(expansion.matrix(X[:columns], weights), X[:rows], 1)) / value
        )

    call = expanded(1, 1)
    yield "MONOMIAL_ROW", (expanded(ROWS, 1) - call) / ROWS / expansion.size
    yield "MONOMIAL_COLUMN", (expanded(1, ROWS) - call) / ROWS / expansion.size
    yield "POLYNOMIAL_CALL", call


def solver() -> Figures:
    def round_time(rows: int) -> float:
        """What is left of the loop's time without the kernel values and the pair steps."""
        names = "solver.loop.WorkingSetLoop.run", "compiled.tiles.sweep_dense", STEPS
        with applied(constants(PILOT_ROWS=inf, NEWTON=inf, BATCHED_LONE_CLASS=0)):
            loop, sweeps, steps = fitted_calls(*generated(rows, 4), *names, shrinking=False)
        return 1e9 * (total(loop) - total(sweeps, steps)) / len(steps)

    def step_time(row_bytes: int) -> float:
        """The problem is one working set in float64."""
        with applied(constants(SMALL_PROBLEM=inf, BATCHED_LONE_CLASS=0, NEWTON=inf)):
            model, data = SVC(C=100), generated(row_bytes // 8, 10, noise=1)
            return (
                1e9
                * min(total(*record(partial(model.fit, *data), STEPS)) for _ in range(3))
                / model.n_iter_[0]
            )

    yield from zip(("ROUND", "ROUND_VARIABLE"), line(round_time, ROWS // 2, 10 * ROWS), strict=True)
    yield from zip(("STEP", "STEP_BYTE"), line(step_time, 1024, 4 * ROWS), strict=True)

    def newton_time(free: int) -> float:
        """The optimum lies beyond the bounds of one variable in twenty."""
        kernel, groups = rbf_kernel(generated(free, 10)[0], gamma=1), np.zeros(free, np.int8)
        gradient, ones = kernel @ np.random.default_rng(0).normal(0, 0.5, free), np.ones(free)
        return nanoseconds(
            lambda: take_newton_step(kernel, gradient.copy(), 0 * ones, -ones, ones, groups, np.arange(free))
        )

    # Least squares on the relative errors.
    sizes = [ROWS // share for share in (256, 64, 16, 8, 4, 2)]
    terms = np.array([free ** np.array([0.0, 2, 3]) / newton_time(free) for free in sizes])
    factors = optimize.nnls(terms, np.ones(len(terms)))[0]
    yield from zip(("NEWTON", "NEWTON_SQUARE", "NEWTON_CUBE"), factors, strict=True)

    yield "BATCHED_PAIR", nanoseconds(SVC(n_jobs=1).fit, *generated(600, 4, 200)) / (200 * 199 / 2)
    X, y = generated(300, 10, 3)
    model = SVC(n_jobs=1).fit(X, y)
    with applied(constants(SCREEN_PASS=0, SCREEN_SHARE=inf)):
        names = "model.screen.Screen.winners", "model.screen.Screen._evaluate"
        screens, passes = min(
            (record(partial(model.predict, X[:12]), *names) for _ in range(20)),
            key=lambda calls: total(*calls),
        )
    yield "SCREEN_PASS", 1e9 * total(screens) / len(passes)


def linear() -> Figures:
    def tall(features: int, entries: int = 0) -> Design:
        """Dense, unless a row has only about so many entries."""
        return Design(generated(8 * ROWS, features, density=entries / features or 1)[0], 1)

    def row_time(design: Design) -> float:
        return nanoseconds(design.times, np.ones(design.width), np.empty(design.count)) / design.count

    def square_time(design: Design) -> float:
        arrays = np.ones(design.count), np.ones(design.count, np.int8), np.zeros((design.width,) * 2)
        return nanoseconds(add_squares, design, *arrays) / design.count

    def factorising_time(size: int) -> float:
        """For each entry of the matrix."""
        ones = np.ones(size)
        return nanoseconds(_solver, np.eye(size).copy, ones, ones) / size**2

    def step_time(rows: int) -> float:
        """What is left of Newton's time without the products and the Gram matrix."""
        fit = partial(LinearSVC(loss="hinge", n_jobs=1).fit, *generated(rows, 4))
        names = "newton.Newton.run", "newton.Newton.descend", "design.Design.times", "design.Design.add_up"
        with applied(constants(DESCENT_PASSES=inf, AMPLE_PASSES=inf)):
            fits = [record(fit, *(f"linear.{name}" for name in names)) for _ in range(5)]
        return 1e9 * min((total(run) - total(*others)) / len(steps) for run, steps, *others in fits)

    def pass_time(lanes: int, entries: int) -> float:
        """For each row, in the first pass, where nearly all of them move."""
        design, rows = tall(1000, entries), np.random.default_rng(0).permutation(8 * ROWS)
        shared = LinearProblem(
            np.asarray(rows % (lanes + 1), float), np.ones(len(rows)), 1.0, Loss(True, True)
        )
        problems = ProblemSet(shared, np.arange(float(lanes)), np.ones(lanes))

        def first_pass() -> None:
            CoordinateDescent(design, problems, [None] * lanes).sweep(rows.copy(), moves=True)

        return nanoseconds(first_pass) / len(rows)

    yield "DESIGN_ROW", line(lambda features: row_time(tall(features)), 8, 32)[0]
    yield "DENSE_ENTRY", line(lambda features: row_time(tall(features)), 32, 256)[1]
    yield "SPARSE_ENTRY", line(lambda entries: row_time(tall(1000, entries)), 10, 100)[1]
    yield "DENSE_SQUARE", (square_time(design := tall(200)) - row_time(design)) / (design.width + 16) ** 2
    yield "SPARSE_SQUARE", square_time(tall(200, 15)) / (15 + 3) ** 2
    yield "CHOLESKY", line(factorising_time, ROWS // 8, ROWS // 2)[1]
    yield from zip(("NEWTON_STEP", "NEWTON_ROW"), line(step_time, ROWS // 8, 16 * ROWS), strict=True)
    yield "COORDINATE_ROW", line(partial(pass_time, 1), 10, 50)[0]
    yield "LANES_ENTRY", line(partial(pass_time, 16), 10, 100)[1] / 2


HEADINGS = {heading.__name__: heading for heading in (values, memory, products, solver, linear)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.costs", description=__doc__)
    parser.add_argument("headings", nargs="*", metavar="HEADING", help=", ".join(HEADINGS))
    names = parser.parse_args().headings or list(HEADINGS)
    if unknown := set(names) - set(HEADINGS):
        parser.error(f"no heading called {unknown.pop()}; choose from {', '.join(HEADINGS)}")
    print(", ".join(f"{name} {value}" for name, value in report.machine().items()))
    with threadpool_limits(1):
        for name in names:
            print_beside_constants(HEADINGS[name]())


if __name__ == "__main__":
    main()
