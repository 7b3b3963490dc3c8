"""What the 18 cases leave out: other paths, generated inputs, small fits and large ones.

Run `python -m benchmarks.breadth [SECTION ...]`. All contenders share this process.
"""

import argparse
import importlib.util
import itertools
import pickle
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numba  # noqa: F401  The timer leaves out runs that compile only if Numba is loaded before it starts.
import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

import widemargin
from benchmarks.cases import CASES
from benchmarks.measure import best_time

Row = tuple[str, ...]


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    return best_time(partial(call, *arguments), enough_seconds=0.4)[0]


def compared(name: str, ours: float, theirs: float) -> Row:
    return name, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.2f}x"


def generated(rows: int, features: int, classes: int = 2, noise: float = 0.3, density: float = 1) -> Any:
    """Classes are bands of a curved function of a few directions. Rows have squared norm about 1."""
    random = np.random.default_rng(0)
    if density < 1:
        X = sparse.random(rows, features, density, "csr", random_state=random) / np.sqrt(
            density * features / 3
        )
    else:
        X = random.normal(size=(rows, features)) / np.sqrt(features)
    hidden = X @ random.normal(size=(features, 2))
    signal = hidden[:, 0] + np.sin(2 * hidden[:, 1]) + noise * random.normal(size=rows)
    return X, signal.argsort().argsort() * classes // rows


def apart(distance: float, X: Any, y: Any) -> Any:
    """The same rows, with each class moved this far from the one before."""
    return X + distance * y[:, None] / np.sqrt(X.shape[1]), y


def text(rows: int, classes: int) -> Any:
    """TF-IDF of 100 words a row, drawn from 50,000 by Zipf's law. A fifth of them depend on the class."""
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    words = (50_000 ** random.random((rows, 100))).astype(int)
    words[:, :20] = (words[:, :20] + 97 * y[:, None]) % 50_000
    counts = sparse.csr_matrix((np.ones(words.size), (np.arange(rows).repeat(100), words.ravel())))
    return TfidfTransformer().fit_transform(counts), y


def paths() -> Iterator[Row]:
    """Seconds beside scikit-learn, on 6,000 rows of 20 features."""
    import pandas as pd

    X, y = generated(6000, 20)
    counts, weights = np.abs(X), np.random.default_rng(0).uniform(0.5, 2, len(y))
    inputs: dict[str, Any] = {
        "precomputed": ({"kernel": "precomputed"}, rbf_kernel(X, gamma=1)),
        "callable": ({"kernel": partial(rbf_kernel, gamma=1)}, X),
        "sigmoid": ({"kernel": "sigmoid", "gamma": 0.1}, X),
        "laplacian": ({"kernel": "laplacian", "gamma": 0.2}, X),
        "chi2": ({"kernel": "chi2", "gamma": 0.3}, counts),
        "weights": ({}, X),
        "float32": ({}, X.astype(np.float32)),
        "Fortran order": ({}, np.asfortranarray(X)),
        "data frame": ({}, pd.DataFrame(X).add_prefix("x")),
    }
    functions = {"laplacian": laplacian_kernel, "chi2": chi2_kernel}
    for name, (parameters, rows) in inputs.items():
        theirs = (
            {"kernel": partial(functions[name], gamma=parameters["gamma"])}
            if name in functions
            else parameters
        )
        models = widemargin.SVC(**parameters), svm.SVC(cache_size=2000, **theirs)
        extra = weights if name == "weights" else None
        yield compared(f"fit, {name}", *(seconds(model.fit, rows, y, extra) for model in models))
        yield compared(f"predict, {name}", *(seconds(model.predict, rows[:2000]) for model in models))
    yield compared("decision_function", *(seconds(model.decision_function, rows[:2000]) for model in models))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        ours = seconds(lambda: widemargin.save(models[0], path)) + seconds(widemargin.load, path)

        def pickled(model: Any) -> Any:
            path.write_bytes(pickle.dumps(model))
            return pickle.loads(path.read_bytes())

        pickling = [seconds(pickled, model) for model in models]
    yield compared("pickle and unpickle", *pickling)
    yield compared("save and load, beside pickle", ours, pickling[1])
    searches = [GridSearchCV(module.SVC(), {"C": [1, 10]}, n_jobs=-1) for module in (widemargin, svm)]
    yield compared(
        "GridSearchCV(n_jobs=-1)", *(seconds(search.fit(X[:2000], y[:2000]).fit, X, y) for search in searches)
    )


def untuned() -> Iterator[Row]:
    """Seconds to fit generated problems, and then to predict 2,000 rows, each beside the fastest peer."""
    few, bands = generated(15_000, 4), generated(4000, 300, 50)
    problems: dict[str, Any] = {
        "12,000 x 2": (generated(12_000, 2), {}),
        "8,000 x 100": (generated(8000, 100), {}),
        "4,000 x 1,000, noisy": (generated(4000, 1000), {}),
        "2,000 x 5,000, noisy": (generated(2000, 5000), {}),
        "10,000 x 512, apart": (apart(0.5, *generated(10_000, 512)), {}),
        "3,000 x 768, 10 classes": (generated(3000, 768, 10), {}),
        "SVR, 4,000 x 300": ((bands[0], bands[1] / bands[1].std()), {"epsilon": 0.1}),
        "8,000 x 500, 10% dense": (generated(8000, 500, density=0.1), {}),
        "5,000 x 200,000, 0.02% dense": (generated(5000, 200_000, density=2e-4), {"gamma": 1}),
        "text, 8,000 rows, 4 classes": (text(8000, 4), {}),
        "text, 6,000 rows, 20 classes, linear": (text(6000, 20), {"kernel": "linear"}),
        "6,000 x 20, 10 classes": (generated(6000, 20, 10), {}),
        "3,000 x 20, 60 classes": (generated(3000, 20, 60), {}),
        "3,000 x 20, 300 classes": (generated(3000, 20, 300), {}),
        "600 x 10, 100 classes": (generated(600, 10, 100), {}),
        "C = 0.001": (generated(10_000, 10), {"C": 1e-3}),
        "C = 10,000": (generated(3000, 10), {"C": 1e4}),
        "nearly diagonal": (generated(6000, 10), {"gamma": 1000}),
        "nearly constant": (generated(6000, 10), {"gamma": 1e-6, "C": 1e5}),
        "linear, 8,000 x 50": (generated(8000, 50), {"kernel": "linear"}),
        "cubic, 12,000 x 6": (generated(12_000, 6), {"kernel": "poly", "coef0": 1}),
        "200,000 x 5, far apart": (apart(8, *generated(200_000, 5)), {}),
        "10,000 x 5, 10 classes, far apart": (apart(8, *generated(10_000, 5, 10)), {}),
        "15,000 rows, 16 distinct": (((few[0] > 0) * 1.0, few[1]), {}),
    }
    peers: list[Any] = [(svm, np.float64)]
    if importlib.util.find_spec("sklearnex"):
        peers.append((importlib.import_module("sklearnex.svm"), np.float32))

    def fit_and_predict(module: Any, X: Any, y: Any, **parameters: Any) -> tuple[float, float]:
        model = (module.SVR if "epsilon" in parameters else module.SVC)(**parameters)
        return seconds(model.fit, X, y), seconds(model.predict, X[:2000])

    for name, ((X, y), parameters) in problems.items():
        fit, predict = fit_and_predict(widemargin, X, y, **parameters)
        times = [
            fit_and_predict(peer, X.astype(dtype), y, cache_size=2000, **parameters) for peer, dtype in peers
        ]
        best_fit, best_predict = np.min(times, axis=0)
        yield *compared(name, fit, best_fit), *compared(name, predict, best_predict)[1:]


def small() -> Iterator[Row]:
    """Seconds for small jobs, beside scikit-learn."""
    kinds = ("SVC", 2), ("SVC", 3), ("NuSVC", 2), ("SVR", 2), ("NuSVR", 2), ("OneClassSVM", 2)
    for (name, classes), rows in itertools.product(kinds, (100, 300, 1000)):
        X, y = generated(rows, 10, classes)
        times = (seconds(getattr(module, name)().fit, X, y) for module in (widemargin, svm))
        yield compared(f"{name}, {rows} rows" + ", 3 classes" * (classes == 3), *times)
    case = CASES["svmguide1"]
    X, y = case.load()
    models = [module.SVC(**case.params).fit(X, y) for module in (widemargin, svm)]
    yield compared(
        "predict one row",
        *(seconds(lambda m: [m.predict(X[:1]) for _ in range(100)], m) / 100 for m in models),
    )


def searchlight() -> Iterator[Row]:
    """Seconds for 5,000 five-fold cross-validations of 40 x 33 problems. The last row fits nothing."""
    from sklearn.dummy import DummyClassifier

    problems, y = np.random.default_rng(0).normal(size=(5000, 40, 33)), np.arange(40) % 2

    def sweep(model: Any) -> None:
        for X in problems:
            cross_val_score(model, X, y, cv=StratifiedKFold(5))

    theirs = seconds(sweep, svm.SVC(kernel="linear"))
    yield compared("SVC", seconds(sweep, widemargin.SVC(kernel="linear")), theirs)
    yield compared("DummyClassifier", seconds(sweep, DummyClassifier()), theirs)


def wide_linear() -> Iterator[Row]:
    """Seconds for a linear fit on 300 x 100,000, beside X @ X.T and scikit-learn's precomputed fit."""
    X, y = generated(300, 100_000)
    # Ours goes first, since BLAS's threads spin for a while after their work.
    ours = best_time(lambda: widemargin.SVC(kernel="linear").fit(X, y))[0]
    yield compared("fit", ours, best_time(lambda: svm.SVC(kernel="precomputed").fit(X @ X.T, y))[0])


def traced(call: Callable[..., Any], *arguments: Any) -> float:
    tracemalloc.start()
    call(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def large() -> Iterator[Row]:
    """How time and allocated memory grow."""
    for rows in 50_000, 500_000:
        X, y = generated(rows, 10, noise=0.05)
        model = widemargin.SVC()
        time, megabytes = seconds(model.fit, X, y), traced(model.fit, X, y)
        cost = f"{time / rows / len(model.support_) * 1e9:.2f} ns a row and support vector"
        yield f"fit {rows:,} rows", f"{time:.3g} s", f"{megabytes:.0f} MB", cost
    X, y = generated(2000, 6, 4, noise=0.05)
    model = widemargin.SVC(C=10).fit(X * 1000 + 2000, y)
    with tempfile.TemporaryDirectory() as folder:
        image = np.memmap(Path(folder, "image"), np.uint16, "w+", shape=(10_000_000, 6))
        image[:] = np.random.default_rng(0).integers(1000, 3000, image.shape, np.uint16)
        for rows in 1_000_000, 10_000_000:
            beyond = traced(model.predict, image[:rows]) - 8 * rows / 1e6
            yield (
                f"predict {rows:,} mapped rows",
                f"{seconds(model.predict, image[:rows]):.3g} s",
                f"{beyond:.0f} MB",
                "beyond the output",
            )


SECTIONS = {section.__name__: section for section in (paths, untuned, small, searchlight, wide_linear, large)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.breadth", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no section called {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    for name in names:
        print(f"\n{name}: {SECTIONS[name].__doc__}")
        for row in SECTIONS[name]():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
