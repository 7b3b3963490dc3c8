"""Whether to work on the algorithm or on the loop: `python -m benchmarks.efficiency [CASE ...]`.

For each case: the kernel values computed over rows x support vectors, the rate of their multiply-adds over the
matrix-multiply rate, and the gain from using every core. Then the cost model's figures for the number of values,
beside their medians over these cases.
"""

import sys
from collections import defaultdict
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import widemargin
from benchmarks.breadth import seconds
from benchmarks.cases import CASES
from benchmarks.probes import print_beside_constants, record, total
from widemargin import costs


def predicted_by(model: Any, rows: int, values: float, float64_values: float) -> tuple[str, float]:
    """The figure in `widemargin.costs` that stands for such a fit's number of values, and what it would have to be."""
    classes = len(model.classes_) if hasattr(model, "classes_") else 2
    if classes > 2 and rows <= costs.BATCHED_CLASS * classes:
        return "BATCHED_MATRIX_SHARE", values / rows**2
    each = 2 * rows / classes
    for_a_row = (values + (costs.FLOAT64_FACTOR - 1) * float64_values) / rows / (classes - 1)
    is_small = each * costs.MATRIX_SHARE < costs.ROW_VALUES
    return ("ROW_VALUES", for_a_row) if is_small else ("MATRIX_SHARE", for_a_row / each)


def main() -> None:
    square = np.ones((1500, 1500), np.float32)
    with threadpool_limits(1):
        multiply_rate = len(square) ** 3 / seconds(np.matmul, square, square)
    print(
        f"One core multiplies float32 matrices at {multiply_rate / 1e9:.0f} billion multiply-adds a second.\n"
    )
    print(
        "| Case | Values over rows x support vectors | Share of that rate | All cores over one |\n|---|---|---|---|"
    )
    figures = defaultdict(list)
    for name in sys.argv[1:] or [name for name, case in CASES.items() if not case.only_when_named]:
        try:
            X, y = CASES[name].load()
        except FileNotFoundError:
            print(f"| {name} | skipped: no data |")
            continue
        model = getattr(widemargin, CASES[name].model)(**CASES[name].params)
        on_all, on_one = seconds(model.fit, X, y), seconds(model.set_params(n_jobs=1).fit, X, y)
        (sweeps,) = record(partial(model.fit, X, y), "operators.tiled.Tiled._sweep")
        sizes = [(rows * columns, dtype) for (_, rows, columns, _, dtype, *_), *_ in sweeps]
        values, in_float64 = (
            sum(size for size, _ in sizes),
            sum(size for size, dtype in sizes if dtype is np.float64),
        )
        terms = (X.nnz if sparse.issparse(X) else np.count_nonzero(X)) / len(y)
        terms = terms if sparse.issparse(X) or terms < 0.3 * X.shape[1] else X.shape[1]
        rate = (values + in_float64) * terms / total(sweeps) / multiply_rate
        work = values / len(y) / len(model.support_)
        print(f"| {name} | {work:.2f} | {rate:.0%} | {on_one / on_all:.2f}x |", flush=True)
        # The other kernels' products need no values.
        if model.kernel == "rbf":
            figure, measured = predicted_by(model, len(y), values, in_float64)
            figures[figure].append(measured)
    print_beside_constants((figure, median(measured)) for figure, measured in figures.items())


if __name__ == "__main__":
    main()
