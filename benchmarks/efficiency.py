"""Whether to work on the algorithm or on the loop: `python -m benchmarks.efficiency [CASE ...]`.

For each case: the kernel values computed over rows x support vectors, the rate of their multiply-adds over the
matrix-multiply rate, and the gain from using every core.
"""

import sys
from collections import Counter
from time import perf_counter
from typing import Any
from unittest import mock

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import widemargin
from benchmarks.breadth import seconds
from benchmarks.cases import CASES
from widemargin.operators.tiled import Tiled


def count_values(model: Any, X: Any, y: Any) -> Counter[str]:
    """Fit, and total the values that the tile loops compute and the time that they take."""
    totals: Any = Counter()
    sweep = Tiled._sweep

    def counting(operator: Tiled, rows: Any, columns: Any, weights: Any, precise: bool, *out: Any) -> Any:
        start, values = perf_counter(), len(rows) * len(columns)
        sums = sweep(operator, rows, columns, weights, precise, *out)
        totals.update(values=values, float32_values=values * (1 + precise), seconds=perf_counter() - start)
        return sums

    with mock.patch.object(Tiled, "_sweep", counting):
        model.fit(X, y)
    return totals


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
    for name in sys.argv[1:] or [name for name, case in CASES.items() if not case.only_when_named]:
        X, y = CASES[name].load()
        model = getattr(widemargin, CASES[name].model)(**CASES[name].params)
        on_all, on_one = seconds(model.fit, X, y), seconds(model.set_params(n_jobs=1).fit, X, y)
        totals = count_values(model, X, y)
        terms = (X.nnz if sparse.issparse(X) else np.count_nonzero(X)) / len(y)
        terms = terms if sparse.issparse(X) or terms < 0.3 * X.shape[1] else X.shape[1]
        rate = totals["float32_values"] * terms / totals["seconds"] / multiply_rate
        work = totals["values"] / len(y) / len(model.support_)
        print(f"| {name} | {work:.2f} | {rate:.0%} | {on_one / on_all:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
