"""The lines that `svm-train` prints for each decision function."""

import itertools

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.libsvm.machine import libsvm_sign
from widemargin.libsvm.problem import Problem
from widemargin.training.fit import Fit
from widemargin.training.results import Result


def summarise(problem: Problem, fit: Fit, weights: Vector) -> str:
    rows = np.flatnonzero(weights)
    if problem.labels is None:
        return _describe(problem, fit, fit.results[0], weights, rows)
    members = [rows[problem.targets[rows] == label] for label in range(len(problem.labels))]
    pairs = zip(fit.results, itertools.combinations(members, 2), strict=True)
    blocks = [_describe(problem, fit, result, weights, np.concatenate(pair)) for result, pair in pairs]
    return "\n".join([*blocks, f"Total nSV = {len(fit.outline.support)}"])


def _describe(problem: Problem, fit: Fit, result: Result, weights: Vector, rows: Indices) -> str:
    options, support, coef = problem.options, result.support, result.coef
    sums = fit.trainer.operator.product(support, support, coef, True) if len(support) else coef
    objective, sizes, targets = coef @ sums / 2, np.abs(coef), problem.targets[support]
    mean_size = sizes.sum() / max(len(rows), 1)
    # The nu form finds the model that this C would give.
    C = mean_size / options.nu if options.svm_type == "nu_svc" else fit.formulation.C
    is_bound = sizes >= C * weights[support] * (1 - 1e-9)

    equivalent = ""
    match options.svm_type:
        case "c_svc":
            objective -= sizes.sum()
            if len(rows) and np.ptp(weights[rows]) == 0:
                equivalent = f"nu = {mean_size / (C * weights[rows[0]]):f}\n"
        case "nu_svc":
            equivalent = f"C = {C:f}\n"
        case "epsilon_svr":
            objective += options.epsilon * sizes.sum() - coef @ targets
            equivalent = f"nu = {mean_size / C:f}\n"
        case "nu_svr":
            objective -= coef @ targets
            # Free support vectors lie on the edge of the tube, and the others no nearer than that.
            distances = np.sign(coef) * (targets - sums - result.intercept)
            edge = distances if is_bound.all() else distances[~is_bound]
            equivalent = f"epsilon = {edge.min() if len(edge) else 0:f}\n"
    rho = -libsvm_sign(fit.outline.class_sizes) * result.intercept + 0
    return (
        f"*\noptimization finished, #iter = {result.steps}\n{equivalent}"
        f"obj = {objective:f}, rho = {rho:f}\nnSV = {len(support)}, nBSV = {np.count_nonzero(is_bound)}"
    )
