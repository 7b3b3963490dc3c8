"""Time searches, probabilities and the permutation test beside their peers, and compare what they find."""

import argparse
import importlib
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from statistics import mean
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import model_selection, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss

from benchmarks import datasets, report
from benchmarks.cases import CASES, Case
from benchmarks.samples import FULL_GRID, SAMPLES, Sample
from widemargin import SVC, SVCCV, SVR, SVRCV, permutation_test_score

SMALL_GRID = {"Cs": [0.25, 1, 4, 16], "gammas": [2**-7, 2**-5, 2**-3]}
PEER_CACHE = {"cache_size": 2000}


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    value = call()
    return perf_counter() - start, value


def compare(
    ours: Callable[[], Any], peers: Mapping[str, Callable[[], Any]], describe: Callable[[Any], str]
) -> None:
    """Ours runs once beforehand, to load its compiled code."""
    ours()
    seconds, value = timed(ours)
    print(f"  {'widemargin':<32}{seconds:8.3f} s          {describe(value)}", flush=True)
    for name, peer in peers.items():
        theirs, value = timed(peer)
        print(f"  {name:<32}{theirs:8.3f} s {theirs / seconds:6.2f}x  {describe(value)}", flush=True)


def searcher(regression: bool, grid: dict[str, Any]) -> Any:
    return SVRCV(**grid, epsilons=[0.1] if grid else None) if regression else SVCCV(**grid)


def grid_search(source: Case | Sample, grid: dict[str, Any], regression: bool = False) -> None:
    X, y = source.load()[:2]
    plain = {"scikit-learn": (svm.SVR if regression else svm.SVC)(**PEER_CACHE)}
    plain["widemargin"] = SVR() if regression else SVC()
    points, peers = {"C": grid["Cs"], "gamma": grid["gammas"]}, {}
    for name, model in plain.items():
        # joblib keeps its workers, which this starts and warms up.
        model_selection.cross_val_score(model, X[::2], y[::2], cv=2, n_jobs=-1)
        peers[f"GridSearchCV, {name}"] = partial(
            model_selection.GridSearchCV(model, points, n_jobs=-1).fit, X, y
        )
    compare(partial(searcher(regression, grid).fit, X, y), peers, lambda found: f"{found.best_score_:.4f}")


def automatic() -> None:
    gains, shares = [], []
    for name, sample in SAMPLES.items():
        X, y, *test = sample.load()
        searcher(sample.regression, {}).fit(X, y)
        quick, found = timed(partial(searcher(sample.regression, {}).fit, X, y))
        slow, best = timed(partial(searcher(sample.regression, FULL_GRID).fit, X, y))
        ours, full = found.score(*test), best.score(*test)
        gains.append(100 * (ours - full))
        shares.append(quick / slow)
        print(
            f"  {name:<12}{len(y):6} rows  {ours:.4f} in {quick:.2f} s, grid {full:.4f} in {slow:.2f} s",
            flush=True,
        )
    print(
        f"  mean: {mean(gains):+.2f} points, in {mean(shares):.3f} of the grid's time (most: {max(shares):.3f})"
    )


def permutation() -> None:
    X, y = np.random.default_rng(0).normal(size=(200, 20_000)), np.arange(200) % 2
    peer = partial(model_selection.permutation_test_score, svm.SVC(kernel="precomputed"), X @ X.T, y)
    compare(
        partial(permutation_test_score, SVC(kernel="linear"), X, y, n_permutations=1000),
        {"scikit-learn, given X @ X.T": partial(peer, n_permutations=1000, n_jobs=-1)},
        lambda result: f"p = {result[2]:.3f}",
    )


def calibration() -> None:
    X, y = Case(datasets.MAGIC, "SVC", {}, standardise=True).load()
    setting: dict[str, Any] = {"C": 10, "gamma": 0.1}
    peers = {"widemargin, no probabilities": partial(SVC(**setting).fit, X, y)}
    try:
        fastest = importlib.import_module("sklearnex.svm").SVC(**setting, **PEER_CACHE, n_jobs=-1)
    except ImportError:
        peers["scikit-learn"] = partial(svm.SVC(**setting, **PEER_CACHE, probability=True).fit, X, y)
    else:
        peers["CalibratedClassifierCV, intelex"] = partial(
            CalibratedClassifierCV(fastest, ensemble=False).fit, X, y
        )
    compare(partial(SVC(**setting, probability=True).fit, X, y), peers, lambda model: "")


def coupling() -> None:
    case = CASES["letter"]
    X, y = case.load()
    ours, theirs = (cls(**case.params, probability=True).fit(X, y).predict_proba for cls in (SVC, svm.SVC))
    compare(partial(ours, X[:5000]), {"scikit-learn": partial(theirs, X[:5000])}, lambda chances: "")


def log_losses() -> None:
    cases: list[tuple[str, Sample, dict[str, Any]]] = [
        ("svmguide1", SAMPLES["svmguide1"], {"C": 2, "gamma": 0.5}),
        ("magic04", Sample(datasets.MAGIC, 5000), {"C": 10, "gamma": 0.1}),
        ("reuters", SAMPLES["reuters"], {"C": 10, "gamma": 1}),
        ("letter", Sample(datasets.LETTER, 5000), {"C": 16, "gamma": 0.125}),
        ("mammography", SAMPLES["mammography"], {"class_weight": "balanced"}),
    ]
    for name, sample, setting in cases:
        X, y, test_X, test_y = sample.load()
        models = (cls(**setting, probability=True, random_state=0).fit(X, y) for cls in (SVC, svm.SVC))
        ours, theirs = (log_loss(test_y, model.predict_proba(test_X)) for model in models)
        print(f"  {name:<12}{ours:.4f}, scikit-learn {theirs:.4f} ({ours / theirs - 1:+.1%})", flush=True)


MEASUREMENTS: dict[str, Callable[[], None]] = {
    "grid": partial(grid_search, CASES["svmguide1"], FULL_GRID),
    "grid-large": partial(grid_search, Sample(datasets.MAGIC, 10_000), SMALL_GRID),
    "grid-multiclass": partial(grid_search, Sample(datasets.LETTER, 4000), SMALL_GRID),
    "grid-regression": partial(
        grid_search, Sample(datasets.HOUSING, 4000, regression=True), SMALL_GRID, True
    ),
    "automatic": automatic,
    "permutation": permutation,
    "calibration": calibration,
    "coupling": coupling,
    "log-loss": log_losses,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASUREMENTS))
    names = parser.parse_args().names or list(MEASUREMENTS)
    if unknown := [name for name in names if name not in MEASUREMENTS]:
        parser.error(f"no measurement called {unknown[0]}; choose from {', '.join(MEASUREMENTS)}")
    warnings.filterwarnings("ignore", ".*probability.*deprecated", FutureWarning)
    print(", ".join(f"{name} {value}" for name, value in report.machine().items()))
    for name in names:
        print(f"\n{name}", flush=True)
        try:
            MEASUREMENTS[name]()
        except FileNotFoundError as error:
            print(f"  skipped, {error}")


if __name__ == "__main__":
    main()
