"""Many outputs on one kernel, beside scikit-learn's wrappers over widemargin: `python -m benchmarks.outputs`."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import normalize

from benchmarks.datasets import SECTOR, Data
from benchmarks.measure import best_time
from benchmarks.report import figure, machine
from widemargin import SVC, SVR


def bibtex() -> Data:
    """The training rows and then the test rows, each scaled to length 1."""
    path = Path(os.environ.get("WIDEMARGIN_DATA") or "data").expanduser() / "arrays" / "bibtex.npz"
    with np.load(path) as arrays:
        # Given int8, scikit-learn 1.9's wrapper puts more than 128 labels in the wrong order.
        return normalize(sparse.load_npz(path).astype(np.float64)), arrays["y"].astype(int)


def shuffled(read: Callable[[], Data]) -> Data:
    X, y = read()
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def waves(rows: int, features: int, outputs: int) -> Data:
    """Each output is a noisy sine of its own direction."""
    random = np.random.default_rng(0)
    X, directions = random.normal(size=(rows, features)), random.normal(size=(features, outputs))
    return X, np.sin(X @ directions / features**0.5) + 0.1 * random.normal(size=(rows, outputs))


class Case(NamedTuple):
    load: Callable[[], Data]
    training_rows: int
    model: Any


CASES = {
    "bibtex": Case(bibtex, 4880, SVC(C=4, gamma=1)),
    "sector": Case(partial(shuffled, SECTOR.read), 5129, SVC(kernel="linear", C=10, multi_class="ovr")),
    "digits": Case(partial(shuffled, partial(load_digits, return_X_y=True)), 1400, SVC(multi_class="ovr")),
    "iris": Case(partial(shuffled, partial(load_iris, return_X_y=True)), 120, SVC(multi_class="ovr")),
    "waves-wide": Case(partial(waves, 6000, 100, 10), 4000, SVR()),
    "waves-narrow": Case(partial(waves, 6000, 10, 10), 4000, SVR()),
    "waves-small": Case(partial(waves, 300, 10, 4), 200, SVR()),
}


def measure(case: Case) -> list[str]:
    """The seconds to fit and to predict, each with the wrapper's and their ratio, and the two test scores."""
    (X, y), count = case.load(), case.training_rows
    wrapper = OneVsRestClassifier if is_classifier(case.model) else MultiOutputRegressor
    models, cells = [clone(case.model), wrapper(case.model)], []
    for method, arguments in ("fit", (X[:count], y[:count])), ("predict", (X[count:],)):
        ours, theirs = (best_time(partial(getattr(model, method), *arguments))[0] for model in models)
        cells += [figure(ours), figure(theirs), f"{theirs / ours:.1f}x"]
    for model in models:
        if is_classifier(model):
            # With one label a row, this is the accuracy.
            cells.append(f"{f1_score(y[count:], model.predict(X[count:]), average='micro'):.3f}")
        else:
            cells.append(f"{model.score(X[count:], y[count:]):.3f}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.outputs", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    names = parser.parse_args().cases or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"no case called {unknown.pop()}; choose from {', '.join(CASES)}")
    print(", ".join(f"{name}: {value}" for name, value in machine().items()), end="\n\n")
    print("| Case | Fit, s | Wrapper | Ratio | Predict, s | Wrapper | Ratio | Score | Wrapper |")
    print("|---" * 9 + "|")
    for name in names:
        try:
            cells = measure(CASES[name])
        except FileNotFoundError:
            cells = ["skipped: no data"]
        print(f"| {' | '.join([name, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
