"""Steps and seconds of the simplified method, Platt's and the engine on one file."""

import argparse
import time

import numpy as np

from widemargin import SVC
from widemargin.kernels.functions import Kernel
from widemargin.textbook import load_dataset, smo_platt, smo_simple

TOL = 1e-3
ROW = "{:<12}{:>12}{:>12}{:>10}{:>10}{:>14}"


def timed(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="examples labelled -1 and +1")
    parser.add_argument("-C", type=float, default=1.0)
    parser.add_argument("--gamma", type=float, help="use the RBF kernel, not the linear one")
    parser.add_argument("--runs", type=int, default=5, help="report medians over so many seeds")
    arguments = parser.parse_args()
    X, y = load_dataset(arguments.file)
    C, gamma = arguments.C, arguments.gamma
    kernel = {"kernel": "rbf", "gamma": gamma} if gamma else {"kernel": "linear"}

    def textbook(solver, *stopping):
        for seed in range(arguments.runs):
            result, seconds = timed(solver, X, y, C, *stopping, **kernel, random_state=seed)
            yield result.steps, result.skips, seconds, result.gap, result.objective

    def engine():
        model = SVC(C=C, tol=TOL, **kernel).fit(X, y)  # the first fit loads the compiled code
        coef, vectors = model.dual_coef_[0], X[model.support_]
        K = Kernel(kernel["kernel"], gamma).matrix(vectors, vectors)
        objective = np.abs(coef).sum() - coef @ K @ coef / 2
        for _ in range(arguments.runs):
            _, seconds = timed(model.fit, X, y)
            yield np.sum(model.n_iter_), 0, seconds, np.max(model.kkt_gap_), objective

    print(ROW.format("solver", "steps", "skips", "seconds", "gap", "objective"))
    runs = {
        "smo_simple": textbook(smo_simple, TOL, 40),
        "smo_platt": textbook(smo_platt, TOL),
        "SVC": engine(),
    }
    for name, figures in runs.items():
        medians = np.median(list(figures), axis=0)
        print(ROW.format(name, *map(format, medians, [",.0f", ",.0f", ".3g", ".2g", ".6g"])), flush=True)


if __name__ == "__main__":
    main()
