"""Fitting and scoring, described in the same words by every command."""

import sys
import time
from typing import Any

import numpy as np
from numba.core import event

from widemargin.arrays import Array, Rows


def fit_and_describe(estimator: Any, X: Rows, y: Array) -> dict[str, str]:
    """Fit, with a progress bar on a terminal, and return the facts to show."""
    start = time.perf_counter()
    with event.install_recorder("numba:compile") as compilations:
        estimator.set_params(verbose=sys.stderr.isatty()).fit(X, y).set_params(verbose=False)
    seconds = time.perf_counter() - start
    gamma = "" if estimator.kernel == "linear" else f", gamma={estimator.gamma_:.4g}"
    verdict = "within" if estimator.fit_status_ == 0 else "NOT within"
    return {
        "Trained on": f"{X.shape[0]:,} rows, {X.shape[1]:,} features, {len(estimator.classes_):,} classes",
        "Model": f"{type(estimator).__name__}, {estimator.kernel} kernel, C={estimator.C:g}{gamma}",
        "Support vectors": f"{len(estimator.support_):,}",
        "KKT gap": f"{estimator.kkt_gap_:.3g}, {verdict} the tolerance of {estimator.tol:g}",
        "Time": f"{seconds:.2f} s" + (", with compiling" if compilations.buffer else ""),
    }


def describe_accuracy(predictions: Array, labels: Array) -> str:
    n_right = np.count_nonzero(predictions == labels)
    return f"{n_right / len(labels):.2%} ({n_right:,} of {len(labels):,} rows)"
