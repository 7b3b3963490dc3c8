"""Time device="cuda" beside device="cpu": python -m benchmarks.gpu [CASE ...] [--devices cuda cpu]."""

import argparse
import math
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.breadth import generated
from benchmarks.costs import line, nanoseconds, product_time
from benchmarks.datasets import FASHION, Data
from benchmarks.gap import kkt_gap
from benchmarks.measure import best_time
from benchmarks.probes import Figures, constants, print_beside_constants
from benchmarks.report import times
from widemargin import SVC, costs
from widemargin.kernels.functions import Kernel
from widemargin.operators.cuda import CudaOperator

PREDICT_ROWS = 50_000
DEVICE_ROWS = 1 << 16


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


def device_costs() -> Figures:
    def operator(features: int, function: str = "rbf") -> CudaOperator:
        return CudaOperator(Kernel(function), generated(DEVICE_ROWS, features)[0])

    def value_time(function: str, features: int) -> float:
        shape = DEVICE_ROWS, DEVICE_ROWS // 16
        return product_time(operator(features, function), *shape) / math.prod(shape)

    narrow, some = operator(8), np.arange(DEVICE_ROWS // 32)
    yield from zip(
        ("CUDA_CALL", "CUDA_ROW"),
        line(lambda rows: product_time(narrow, rows, 8), 8, DEVICE_ROWS),
        strict=True,
    )
    yield from zip(("CUDA_VALUE", "CUDA_FEATURE"), line(partial(value_time, "rbf"), 8, 512), strict=True)
    yield "CUDA_DIRECT_FEATURE", line(partial(value_time, "laplacian"), 8, 64)[1]
    yield "CUDA_BLOCK_VALUE", nanoseconds(narrow.square, some, np.float32) / len(some) ** 2


def vary_max_active() -> str:
    load, parameters = CASES["million"]
    settings = [constants(MAX_ACTIVE=limit) for limit in (costs.MAX_ACTIVE // 2, 2 * costs.MAX_ACTIVE)]
    _, ratios = workloads.compare(
        workloads.fit(workloads.Data("million", load), "SVC", device="cuda", **parameters), settings
    )
    return f"MAX_ACTIVE = {costs.MAX_ACTIVE}, time at half and at double: {', '.join(map(times, ratios))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--devices", nargs="+", choices=["cuda", "cpu"], default=["cuda", "cpu"])
    parser.add_argument(
        "--costs", action="store_true", help="measure the device's figures in widemargin.costs"
    )
    arguments = parser.parse_args()
    if arguments.costs:
        print_beside_constants(device_costs())
        print(f"\n{vary_max_active()}")
        return
    for name in arguments.cases or CASES:
        load, parameters = CASES[name]
        X, y = load()
        for device in arguments.devices:
            print(f"{name}, {device}: {measure(X, y, device=device, **parameters)}", flush=True)


if __name__ == "__main__":
    main()
