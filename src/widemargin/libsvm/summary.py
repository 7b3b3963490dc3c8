"""The lines that `svm-train` prints for each decision function."""

import numpy as np

from widemargin.arrays import Indices
from widemargin.libsvm.training import Options
from widemargin.training.fit import Fit
from widemargin.training.results import FittedFunction


def summarise(options: Options, fit: Fit) -> str:
    problem_of = fit.trainer.scheme.problems(fit.targets, np.flatnonzero(fit.weights))
    lines = [
        _describe(options, fit, result, problem_of(number)[0]) for number, result in enumerate(fit.functions)
    ]
    total = [f"Total nSV = {len(fit.bare_model.support)}"] if fit.trainer.scheme.n_classes else []
    return "\n".join(lines + total)


def _describe(options: Options, fit: Fit, result: FittedFunction, rows: Indices) -> str:
    support, coef, weights = result.support, result.coef, fit.weights
    sums = fit.trainer.executor.product(support, support, coef) if len(support) else coef
    objective, sizes, targets = coef @ sums / 2, np.abs(coef), fit.targets[support]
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
    rho = -fit.trainer.scheme.first_sign * result.intercept + 0
    return (
        f"*\noptimization finished, #iter = {result.steps}\n{equivalent}"
        f"obj = {objective:f}, rho = {rho:f}\nnSV = {len(support)}, nBSV = {np.count_nonzero(is_bound)}"
    )
