"""Training and cross-validation as `svm-train` defines them."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Indices, Vector
from widemargin.kernels.functions import Kernel
from widemargin.libsvm.machine import CLASSIFIERS, N_MARKS, REGRESSORS, Machine, dense_if_full, is_label
from widemargin.libsvm.rows import DataFile
from widemargin.model import Model, kernel_diagonal
from widemargin.training import formulations
from widemargin.training.calibration import calibrate
from widemargin.training.diagnosis import MAX_CLASSES, check_nu, fell_short, obstacle
from widemargin.training.fit import Fit, fit_model
from widemargin.training.folds import dealt_splits, make_fold
from widemargin.training.trainer import Settings, Trainer

_PROBABILITY_FOLDS = 5


class Options(NamedTuple):
    svm_type: str
    # A gamma of 0 stands for 1 / the largest index.
    kernel: Kernel
    C: float
    nu: float
    epsilon: float
    class_weights: dict[int, float]
    probabilities: bool
    settings: Settings


class Problem:
    """A training file under some options. `on_fit` is shown each model's fit, and the rows' weights in it."""

    def __init__(
        self, data: DataFile, options: Options, n_fits: int, on_fit: Callable[["Problem", Fit, Vector], None]
    ) -> None:
        self.options, self._on_fit, self._y = options, on_fit, data.y
        data.refuse_huge_numbers()
        largest_index = data.X.shape[1] - 1
        kernel = dataclasses.replace(options.kernel, gamma=options.kernel.gamma or 1 / max(largest_index, 1))
        self._serials: Indices | None = None
        if kernel.function == "precomputed":
            serials = data.X[:, 0].toarray().ravel()
            data.refuse(
                ~(is_label(serials) & (serials >= 1) & (serials <= largest_index)),
                f"with -t 4 a row must start with 0:serial_number, from 1 to the largest index, {largest_index}.",
            )
            self._serials = serials.astype(np.intp)
            X = data.kernel_values(self._serials.max()).take(self._serials - 1, axis=1)
        else:
            X = dense_if_full(data.X)

        self.labels: Array | None = None
        self._weights = np.ones(len(data.y))
        if options.svm_type in CLASSIFIERS:
            self.labels, self.targets = _classes(data)
            self._weights = self._class_weights(self.labels)[self.targets]
        else:
            self.targets = data.y if options.svm_type in REGRESSORS else kernel_diagonal(kernel, X)
        self._formulation = self._formulate()
        n_classes = 0 if self.labels is None else len(self.labels)
        n_fits *= 4 if options.probabilities and options.svm_type != "one_class" else 1
        self._trainer = Trainer(X, self.targets, kernel, options.settings, n_classes, n_fits)

    def _class_weights(self, labels: Array) -> Vector:
        given = self.options.class_weights
        for label in sorted(given.keys() - set(labels.tolist())):
            warnings.warn(f"-w{label} has no effect, since no row has the label {label}.", stacklevel=1)
        weights = np.array([given.get(label, 1.0) for label in labels.tolist()])
        if np.count_nonzero(weights) < min(2, len(labels)):
            raise ValueError("the -w options leave fewer than two classes with any weight.")
        return weights

    def _formulate(self) -> formulations.Formulation:
        options = self.options
        if options.svm_type == "nu_svc" and self.labels is not None:
            check_nu(options.nu, self.labels, np.bincount(self.targets), "Lower -n.")
        return {
            "c_svc": formulations.CSVC(options.C),
            "nu_svc": formulations.NuSVC(options.nu),
            "one_class": formulations.OneClass(options.nu),
            "epsilon_svr": formulations.EpsilonSVR(options.C, options.epsilon),
            "nu_svr": formulations.NuSVR(options.C, options.nu),
        }[options.svm_type]

    def train(self) -> Machine:
        machine = self._train(self._weights, self.options.probabilities)
        if self._serials is None:
            return machine
        support = self._serials[machine.model.support] - 1
        return machine._replace(model=dataclasses.replace(machine.model, support=support))

    def cross_validate(self, n_folds: int) -> Vector:
        """Each row's prediction by a model that has not seen it."""
        # Only a classifier's predictions depend on its probabilities.
        probabilities = self.options.probabilities and self.labels is not None
        return self._held_out(self._weights, np.arange(len(self._y)), n_folds, probabilities)

    def _test_rows(self, rows: Indices, n_folds: int) -> list[Indices]:
        """The same folds every time, each with its share of each class."""
        if n_folds >= len(rows):
            return list(rows[:, None])
        strata = np.zeros(len(rows), np.intp) if self.labels is None else self.targets[rows]
        splits = dealt_splits(strata, np.arange(len(rows)), n_folds, np.random.default_rng(0))
        return [rows[test] for _, test in splits]

    def _held_out(self, weights: Vector, rows: Indices, n_folds: int, probabilities: bool) -> Vector:
        if len(rows) < 2:
            raise ValueError("-v, and -b 1 for a regression, need at least two rows.")
        predictions, trainer = np.empty(len(weights)), self._trainer

        def predict(test: Indices) -> None:
            own = weights.copy()
            own[test] = 0
            machine = self._train(own, probabilities)
            predictions[test] = machine.predict(trainer.X[test], trainer.threads, probabilities)[0]

        trainer.map(predict, self._test_rows(rows, n_folds))
        return predictions

    def _train(self, weights: Vector, probabilities: bool) -> Machine:
        trainer, svm_type, tol = self._trainer, self.options.svm_type, self.options.settings.tol
        if trainer.n_classes == 1:
            return Machine(svm_type, _constant_model(trainer.kernel, probabilities), self.labels)
        fit = fit_model(trainer, self.targets, weights, self._formulation)
        if fell_short(fit, tol):
            advice = "Raise -n, or scale" if svm_type == "nu_svc" else "Lower -c or -g, or scale"
            warnings.warn(
                f"the solver stopped at a KKT gap of {fit.kkt_gap:.3g} (-e {tol:g}): {obstacle(fit, tol)} "
                f"{advice} the data with svm-scale.",
                stacklevel=1,
            )
        self._on_fit(self, fit, weights)
        machine, rows = Machine(svm_type, fit.model, self.labels), np.flatnonzero(weights)
        if not probabilities:
            return machine
        if svm_type in REGRESSORS:
            errors = np.abs(self._held_out(weights, rows, _PROBABILITY_FOLDS, False) - self._y)
            return machine._replace(error_scale=_laplace_scale(errors))
        if svm_type == "one_class":
            return machine._replace(marks=_marks(fit.model.decision_values(trainer.X, trainer.threads)[:, 0]))
        tests = self._test_rows(rows, _PROBABILITY_FOLDS)
        folds = [make_fold(np.setdiff1d(rows, test), test, weights) for test in tests]
        sigmoids = calibrate(fit, self.targets, np.sign(weights), folds, tol)
        return machine._replace(model=dataclasses.replace(fit.model, sigmoids=sigmoids))


def _classes(data: DataFile) -> tuple[Array, Array]:
    """The labels in order of first appearance, except that +1 comes before -1, and each row's place among them."""
    data.refuse(
        ~is_label(data.y),
        "the label is {label}, but a class must be a whole number within +-2147483647. For regression, add -s 3.",
    )
    labels, firsts, places = np.unique(data.y.astype(np.int64), return_index=True, return_inverse=True)
    if len(labels) > MAX_CLASSES:
        raise ValueError(
            f"{data.path} has {len(labels):,} distinct labels, and the limit is {MAX_CLASSES:,} classes. "
            "For regression, add -s 3."
        )
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else firsts.argsort()
    return labels[order], order.argsort()[places]


def _constant_model(kernel: Kernel, probabilities: bool) -> Model:
    nothing, sigmoids = np.zeros(0, np.intp), np.zeros((2, 0)) if probabilities else None
    vectors, sizes = sparse.csr_matrix((0, 1)), np.array([0])
    return Model(kernel, vectors, nothing, np.zeros((0, 0)), np.zeros(0), sizes, sigmoids=sigmoids)


def _laplace_scale(errors: Vector) -> float:
    """The mean of the absolute errors, less those beyond five standard deviations of a first such estimate."""
    return float(errors[errors <= 5 * np.sqrt(2) * errors.mean()].mean())


def _marks(values: Vector) -> Vector | None:
    """Each side of 0 is cut into five groups of as many training rows. A mark is midway between a group's ends."""
    outside, inside, groups = values[values < 0], values[values >= 0], N_MARKS // 2
    if min(len(outside), len(inside)) < groups:
        warnings.warn(
            f"probabilities need {groups} rows on each side of the boundary. This model has none.",
            stacklevel=1,
        )
        return None
    shares = np.arange(groups + 1) / groups
    ends = np.concatenate([np.quantile(outside, shares[:-1]), [0], np.quantile(inside, shares[1:])])
    return (ends[:-1] + ends[1:]) / 2
