"""Seeded ugly problems, and an audit of their fits in long double that shares no code with widemargin.

The tests run the first few seeds. `python tests/ugly.py FIRST STOP` runs any others, and prints what fails.
"""

import sys
import time
import warnings
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from cases import CLASSIFIERS, DETECTORS, ESTIMATORS, REGRESSORS, make
from reference import kernel_matrix, kkt_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVDD, NuSVC

KERNELS = ["rbf", "rbf", "linear", "linear", "poly", "poly", "sigmoid", "laplacian", "chi2", "tanimoto"]
FORMS = {
    "dense": np.array,
    "columns": np.asfortranarray,
    "float32": partial(np.array, dtype=np.float32),
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "list": np.ndarray.tolist,
}
SHAPES = [
    (18, 1500),
    (12, 3),
    (60, 2),
    (60, 30),
    (100, 300),
    (300, 5),
    (400, 1),
    (400, 20),
    (500, 70),
    (900, 4),
]


def offset(X, rng):
    return X + 10.0 ** rng.uniform(1, 7)


def offset_column(X, rng):
    X[:, rng.integers(X.shape[1])] += 10.0 ** rng.uniform(2, 10)
    return X


def sentinel_cells(X, rng):
    column = rng.integers(X.shape[1])
    X[:, column] *= rng.integers(2)
    X[rng.integers(len(X), size=rng.integers(1, 4)), column] = rng.choice([999, -9999, 99999999, 4e8, 1e15])
    return X


def equal_terms(X, rng):
    return (rng.choice([0, 1.5]) < X) * rng.choice([0.7, 1, 1 / 3, 20])


def near_duplicates(X, rng):
    return X[rng.integers(len(X) // 3, size=len(X))] * (1 + rng.choice([0, 1e-15, 1e-8, 1e-4]) * X)


def heavy_tails(X, rng):
    return X * np.exp(rng.normal(size=X.shape if rng.random() < 0.5 else (len(X), 1)) * rng.uniform(1, 4))


def unscaled_columns(X, rng):
    return X * 10.0 ** rng.uniform(-4, 4, X.shape[1])


def far_from_one(X, rng):
    return X * 10.0 ** rng.uniform(-9, 6)


def tiny_rows(X, rng):
    X[rng.random(len(X)) < 0.1] *= rng.choice([0, 1e-12, 1e-25, 1e-42])
    return X


def mostly_zero(X, rng):
    return X * (rng.random(X.shape) < rng.choice([0.02, 0.1, 0.2]))


def far_clusters(X, rng):
    X[::2] += 10.0 ** rng.uniform(1, 5)
    return X


FLAWS = [
    *(offset, offset_column, sentinel_cells, equal_terms, near_duplicates, heavy_tails),
    *(unscaled_columns, far_from_one, tiny_rows, mostly_zero, far_clusters),
]


class Problem(NamedTuple):
    estimator: Any
    # What `fit` is given, and the same numbers as a float64 array.
    given: Any
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    story: str


def _lookup(matrix, rows, columns):
    return matrix[np.ix_(np.ravel(rows).astype(int), np.ravel(columns).astype(int))]


def ugly_problem(seed, max_time=2.0):
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    Estimator, kernel, (count, width) = pick(ESTIMATORS), pick(KERNELS), pick(SHAPES)
    X = rng.normal(size=(count, width))
    signal = X[:, :3].sum(axis=1) + pick([0, 0.5, 3]) * rng.normal(size=count)
    y = signal.argsort().argsort() * pick([2, 2, 3, 5]) // count
    if Estimator in REGRESSORS:
        y = signal * pick([1, 1, 1e-4, 1e4]) + pick([0, 0, 1e6, 1e12])
    flaws = [pick(FLAWS) for _ in range(rng.integers(1, 4))]
    for flaw in flaws:
        X = flaw(X, rng)
    form = pick([*FORMS, "csr", "precomputed", "function"])
    X = np.abs(X) if kernel == "chi2" else X
    X = X.clip(-1e30, 1e30).astype(np.float32).astype(float) if form == "float32" else X
    parameters = {
        "kernel": kernel,
        "gamma": pick(["scale", "scale", "auto", 10.0 ** rng.uniform(-8, 4)]),
        "coef0": pick([0, 1, -1]),
        "degree": pick([2, 3, 3, 5]),
        "C": pick([1, 1, 10.0 ** rng.uniform(-6, 7)]),
        "nu": pick([0.01, 0.1, 0.5, 0.8]),
        "epsilon": pick([0.1, 0]),
        "tol": pick([1e-3, 1e-3, 1e-3, 0.1, 2e-5, 1e-8]),
        "shrinking": pick([True, True, False]),
        "cache_size": pick(["auto", "auto", 0.3]),
        "decision_function_shape": "ovo",
        "max_time": max_time,
    }
    weights = pick(
        [None, None, rng.integers(0, 4, count) + (np.arange(count) < 5), np.exp(2 * rng.normal(size=count))]
    )
    if form in FORMS:
        given = FORMS[form](X)
    else:
        gamma = 1 / width if isinstance(parameters["gamma"], str) else parameters["gamma"]
        with np.errstate(all="ignore"):
            matrix = np.nan_to_num(
                kernel_matrix(kernel, X, X, gamma, parameters["coef0"], parameters["degree"])
            )
        matrix = np.triu(matrix) + np.triu(matrix, 1).T
        if form == "function" or Estimator is SVDD:
            given = X = np.arange(count, dtype=float)[:, None]
            parameters["kernel"] = partial(_lookup, matrix)
        else:
            given, X, parameters["kernel"] = matrix.copy(), matrix, "precomputed"
    story = f"seed {seed}: {kernel}, {count} x {width}, {form}, {', '.join(flaw.__name__ for flaw in flaws)}"
    return Problem(make(Estimator, **parameters), given, X, y, weights, story)


def _labels_from_values(model, values):
    if type(model) in DETECTORS:
        return np.where(values < 0, -1, 1)
    if values.ndim == 1:
        return model.classes_[(values >= 0).astype(int)]
    first, second = np.triu_indices(len(model.classes_), 1)
    winners = np.where(values > 0, first, second)
    return model.classes_[[np.bincount(row).argmax() for row in winners]]


def audit(problem):
    """Fit, and assert each promise. Return "converged", "warned", "out of time" or "refused"."""
    model, given, X, y, weights, _ = problem
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit(given, y, weights)
        except ValueError as error:
            if "overflow" in str(error) or (isinstance(model, NuSVC) and "infeasible" in str(error)):
                return "refused"
            raise
    assert [warning.category for warning in caught] == [ConvergenceWarning] * model.fit_status_, caught[
        0
    ].message
    labels = model.predict(given)
    assert np.isfinite(labels).all()
    if type(model) in CLASSIFIERS + DETECTORS:
        assert (labels == _labels_from_values(model, model.decision_function(given))).all(), "labels differ"
    if model.fit_status_:
        return "out of time" if "max_time" in str(caught[0].message) else "warned"
    gap = kkt_gap(model, X.astype(np.longdouble), y, weights)
    assert gap <= model.tol, f"the gap is {gap / model.tol:.3g} times tol"
    assert model.kkt_gap_ <= model.tol
    if type(model) in DETECTORS:
        assert np.average(labels < 0, weights=weights) <= model.nu * (1 + 1e-12), "too many rows are flagged"
    return "converged"


def main(first, stop):
    outcomes = Counter()
    for seed in range(first, stop):
        problem, started = ugly_problem(seed), time.monotonic()
        try:
            outcomes[audit(problem)] += 1
        except Exception as error:
            outcomes["failed"] += 1
            print(problem.story, type(problem.estimator).__name__, repr(error), flush=True)
        if (seconds := time.monotonic() - started) > 5 * problem.estimator.max_time:
            print(problem.story, f"took {seconds:.0f} s", flush=True)
    print(dict(outcomes))
    return outcomes["failed"]


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
