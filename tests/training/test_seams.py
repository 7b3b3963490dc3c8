"""Kinds of model that widemargin does not have, each added from outside by one small class."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from cases import blobs
from reference import kernel_matrix

from widemargin.execution.executor import Settings
from widemargin.kernels.functions import Kernel
from widemargin.model import Model
from widemargin.model.one_vs_one import OneVsOne
from widemargin.model.predictor import Predictor
from widemargin.model_selection.cross_fit import Candidate, Run, cross_fit
from widemargin.model_selection.folds import make_fold
from widemargin.solver.problem import Solution, Stop
from widemargin.solver.start import feasible_start
from widemargin.training.fit import train
from widemargin.training.formulations import Formulation, signed_box
from widemargin.training.specification import Specification, TrainingSet

TOL, GAMMA = 1e-6, 0.7


def trained(formulation, scheme, X, targets, function="rbf", earlier=None):
    spec = Specification(formulation, Kernel(function, GAMMA), scheme, None, Settings(tol=TOL))
    classes = np.arange(scheme.n_classes) if scheme.n_classes else None
    fit = train(spec, TrainingSet(X, targets, np.ones(len(targets)), classes), earlier)
    assert fit.has_converged
    return fit


def coordinate_descent(problem, kernel, plan, limits):
    """A `Solver` for bounds alone: each step moves the variable whose projected gradient is largest."""
    everyone, coef, steps = np.arange(len(problem.linear)), feasible_start(problem).copy(), 0
    matrix = kernel.block(everyone, everyone, np.float64)
    gradient = problem.linear + kernel.product(everyone, everyone, coef, np.float64)
    while True:
        violations = np.maximum(-gradient * (coef < problem.upper), gradient * (coef > problem.lower))
        if violations[worst := violations.argmax()] <= limits.tol:
            return Solution(coef, violations[worst], steps, Stop.CONVERGED, offsets=np.zeros(1))
        wanted = coef[worst] - gradient[worst] / matrix[worst, worst]
        moved = min(max(wanted, problem.lower[worst]), problem.upper[worst])
        gradient += (moved - coef[worst]) * matrix[worst]
        coef[worst], steps = moved, steps + 1


@dataclass(frozen=True)
class WithoutIntercept(Formulation):
    """With no intercept, the dual has no constraint on the coefficients' sum."""

    C: float
    solver = staticmethod(coordinate_descent)

    def problem(self, targets, weights):
        return signed_box(targets * (self.C * weights), -targets, [])


def values_without_intercept(X, signs, C, rows):
    matrix = kernel_matrix("rbf", X, X, GAMMA)
    optimum = scipy.optimize.minimize(
        lambda coef: (coef @ matrix @ coef / 2 - signs @ coef, matrix @ coef - signs),
        np.zeros(len(X)),
        jac=True,
        method="L-BFGS-B",
        bounds=np.sort([0 * signs, C * signs], axis=0).T,
        options={"ftol": 0, "gtol": 1e-9},
    )
    return kernel_matrix("rbf", rows, X, GAMMA) @ optimum.x


# One is small enough for a batch, and one large enough to be searched for duplicates.
@pytest.mark.parametrize("count", [80, 400])
def test_a_formulation_with_its_own_solver(count):
    X, y = blobs(count, 6, 2, 0.7)
    X[-20:] = X[:20]
    model = trained(WithoutIntercept(2.0), OneVsOne(2), X, y).model
    assert model.intercept == 0
    assert abs(model.coef.sum()) > 0.01
    expected = values_without_intercept(X, 2.0 * y - 1, 2.0, X)
    np.testing.assert_allclose(Predictor(model).decision_values(X)[:, 0], expected, atol=1e-4)


def test_another_solver_serves_class_pairs_folds_and_warm_starts():
    (X, y), kept, held_out = blobs(120, 6, 3, 0.7), np.arange(90), np.arange(90, 120)
    whole = trained(WithoutIntercept(1.0), OneVsOne(3), X, y)
    fold = make_fold(whole.trainer, (kept, held_out), y, whole.weights)
    [fit] = cross_fit([Run(fold, [Candidate(C=1), Candidate(C=3)], whole)], lambda fit, *_: fit)
    values = Predictor(fit.model).decision_values(X[held_out])
    for function, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        own = kept[np.isin(y[kept], (first, second))]
        expected = values_without_intercept(X[own], np.where(y[own] == first, 1.0, -1.0), 3.0, X[held_out])
        np.testing.assert_allclose(values[:, function], expected, atol=1e-4)


def test_a_warm_start_without_the_constraint_keeps_the_coefficients():
    X, y = blobs(80, 6, 2, 0.7)
    first = trained(WithoutIntercept(2.0), OneVsOne(2), X, y)
    again = trained(WithoutIntercept(2.0), OneVsOne(2), X, y, earlier=first.model)
    assert first.functions.table["steps"].all()
    assert not again.functions.table["steps"].any()


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("function", ["rbf", "linear", "poly"])
def test_a_model_whose_vectors_are_not_grouped_by_class(function, container):
    rng = np.random.default_rng(0)
    vectors, X, coef, intercept = (rng.normal(size=shape) for shape in [(300, 3), (700, 3), (4, 300), 4])
    model = Model(
        Kernel(function, GAMMA), container(vectors), np.arange(300), coef, intercept, np.array([300])
    )
    expected, predictor = kernel_matrix(function, X, vectors, GAMMA) @ coef.T + intercept, Predictor(model)
    np.testing.assert_allclose(predictor.decision_values(container(X), 2), expected, atol=1e-9)
