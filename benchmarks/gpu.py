"""Time device="cuda" beside device="cpu": python -m benchmarks.gpu [CASE ...] [--devices cuda cpu]."""

import argparse
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.datasets import FASHION, Data
from benchmarks.gap import kkt_gap
from benchmarks.measure import best_time
from widemargin import SVC

PREDICT_ROWS = 50_000


def fashion() -> Data:
    X, y = FASHION.read()
    return X / 255, y


def clouds(count: int = 1_000_000) -> Data:
    """Twenty overlapping Gaussian clouds in 50 dimensions, ten to a class."""
    rng = np.random.default_rng(0)
    centres, cloud = rng.normal(0, 0.6, (20, 50)), rng.integers(20, size=count)
    return centres[cloud] + rng.normal(size=(count, 50)), cloud % 2


CASES = {"fashion": (fashion, {"C": 10, "gamma": 0.02}), "million": (clouds, {"C": 1, "gamma": 0.01})}


class CardExpansion:
    """RBF sums for `kkt_gap` in plain float64 CuPy, sharing no code with widemargin. NumPy would take minutes."""

    def __init__(self, model: Any, X: Any) -> None:
        self.gamma, self.vectors = model.gamma, X[model.support_]

    def at(self, X: Any, weights: np.ndarray) -> np.ndarray:
        import cupy

        rows, vectors, factors = cupy.asarray(X), cupy.asarray(self.vectors), cupy.asarray(weights)
        norms, sums = (vectors**2).sum(axis=1), []
        for part in cupy.array_split(rows, len(rows) // 1000 + 1):
            distances = (part**2).sum(axis=1)[:, None] + norms - (2 * part) @ vectors.T
            sums.append(cupy.exp(-self.gamma * distances) @ factors)
        return cupy.concatenate(sums).get()


def measure(X: Any, y: np.ndarray, **parameters: Any) -> str:
    sample = slice(None, None, len(y) // 5000 + 1)
    start = perf_counter()
    SVC(**parameters).fit(X[sample], y[sample]).predict(X[sample])
    warm_up = perf_counter() - start
    fit, runs, model = best_time(lambda: SVC(**parameters).fit(X, y))
    predict, _, _ = best_time(lambda: model.predict(X[:PREDICT_ROWS]))
    return (
        f"fit {fit:.2f} s (best of {runs}), gap {kkt_gap(model, X, y, CardExpansion):.2e}, "
        f"{len(model.support_):,} support vectors, predict {predict:.3f} s, warm-up {warm_up:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--devices", nargs="+", choices=["cuda", "cpu"], default=["cuda", "cpu"])
    arguments = parser.parse_args()
    for name in arguments.cases or CASES:
        load, parameters = CASES[name]
        X, y = load()
        for device in arguments.devices:
            print(f"{name}, {device}: {measure(X, y, device=device, **parameters)}", flush=True)


if __name__ == "__main__":
    main()
