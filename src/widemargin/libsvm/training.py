"""`svm-train`'s options and training file as a specification and a training set, and what it adds to a fit."""

import dataclasses
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Indices, Vector
from widemargin.execution.executor import Settings
from widemargin.kernels.functions import Kernel
from widemargin.libsvm.machine import (
    CLASSIFIERS,
    N_MARKS,
    REGRESSORS,
    SVM_TYPES,
    Machine,
    dense_if_full,
    is_label,
)
from widemargin.libsvm.rows import DataFile
from widemargin.model import Model
from widemargin.model.one_vs_one import OneVsOne
from widemargin.model.predictor import predictor_for
from widemargin.model.scheme import Scheme
from widemargin.model_selection.calibration import CALIBRATED_FITS, USUAL_FOLDS, calibrate
from widemargin.model_selection.cross_fit import Candidate, Run, cross_fit
from widemargin.model_selection.folds import Split, dealt_splits, make_fold
from widemargin.training.detectors import OneClass
from widemargin.training.diagnosis import Wording, check_problem, shortfall
from widemargin.training.fit import Fit, train
from widemargin.training.formulations import (
    CClassification,
    EpsilonRegression,
    Formulation,
    NuClassification,
    NuRegression,
)
from widemargin.training.specification import Specification, TrainingSet
from widemargin.training.trainer import Trainer

_FORMULATIONS: dict[str, type[Formulation]] = dict(
    zip(
        SVM_TYPES, (CClassification, NuClassification, OneClass, EpsilonRegression, NuRegression), strict=True
    )
)
_WORDING = Wording(
    too_few_classes="the -w options leave fewer than two classes with any weight.",
    too_many_classes="the training file has {count:,} distinct labels, and the limit is {limit:,} classes. "
    "For regression, add -s 3.",
    lower_nu="Lower -n.",
    stopped="the solver stopped at a KKT gap of {gap:.3g} (-e {tol:g}): {cause} the data with svm-scale.",
    rescale="Lower -c or -g, or scale",
    raise_nu="Raise -n, or scale",
)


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


class TrainingFile:
    """A training file under some options. It will `say` a summary of each model's fit, but not a calibration's."""

    def __init__(
        self,
        data: DataFile,
        options: Options,
        summarise: Callable[[Options, Fit], str],
        say: Callable[[str], None],
    ) -> None:
        self._options, self._summarise, self._say = options, summarise, say
        data.refuse_huge_numbers()
        largest_index = data.X.shape[1] - 1
        kernel = dataclasses.replace(options.kernel, gamma=options.kernel.gamma or 1 / max(largest_index, 1))
        self._serials: Indices | None = None
        if kernel.is_precomputed:
            serials = data.X[:, 0].toarray().ravel()
            data.refuse(
                ~(is_label(serials) & (serials >= 1) & (serials <= largest_index)),
                f"with -t 4 a row must start with 0:serial_number, from 1 to the largest index, {largest_index}.",
            )
            self._serials = serials.astype(np.intp)
            X = data.kernel_values(self._serials.max()).take(self._serials - 1, axis=1)
        else:
            X = dense_if_full(data.X)

        self.labels: Array | None
        self.labels, targets = _classes(data) if options.svm_type in CLASSIFIERS else (None, data.y)
        self._data = TrainingSet(X, targets, np.ones(len(targets)), self.labels)
        formulation = _FORMULATIONS[options.svm_type].of(options)
        self._spec = Specification(formulation, kernel, Scheme(), settings=options.settings)
        if self.labels is not None:
            given, labels = options.class_weights, self.labels.tolist()
            for label in sorted(given.keys() - set(labels)):
                warnings.warn(f"-w{label} has no effect, since no row has the label {label}.", stacklevel=1)
            weights = np.array([given.get(label, 1.0) for label in labels])
            self._spec = self._spec._replace(scheme=OneVsOne(len(labels)), class_weights=weights)
        check_problem(
            formulation, self.labels, targets, self._spec.weighted(targets, self._data.weights), _WORDING
        )
        self._fits = CALIBRATED_FITS if options.probabilities and options.svm_type != "one_class" else 1

    def train(self) -> Machine:
        svm_type, probabilities = self._options.svm_type, self._options.probabilities
        if not self._spec.scheme.n_functions:
            return Machine(svm_type, _constant_model(self._spec.kernel, probabilities), self.labels)
        fit = train(self._spec, self._data, fits=self._fits)
        self._announce(*self._account(fit))
        machine = self._machine(fit, self._data.weights, probabilities)
        if self._serials is None:
            return machine
        support = self._serials[machine.model.support] - 1
        return machine._replace(model=dataclasses.replace(machine.model, support=support))

    def cross_validate(self, n_folds: int) -> Vector:
        """Each row's prediction by a model that has not seen it."""
        # Only a classifier's predictions depend on its probabilities.
        probabilities = self._options.probabilities and self.labels is not None
        return self._held_out(Trainer(self._spec, self._data, n_folds * self._fits), n_folds, probabilities)

    def _splits(self, n_folds: int, weights: Vector) -> Iterator[Split]:
        """The same folds every time, each with its share of each class, of the rows that have a weight."""
        rows = weights.nonzero()[0]
        if n_folds >= len(rows):
            return ((np.delete(rows, place), rows[place : place + 1]) for place in range(len(rows)))
        strata = np.zeros(len(rows), np.intp) if self.labels is None else self._data.targets[rows]
        splits = dealt_splits(strata, np.arange(len(rows)), n_folds, np.random.default_rng(0))
        return ((rows[train], rows[test]) for train, test in splits)

    def _held_out(self, trainer: Trainer, n_folds: int, probabilities: bool) -> Vector:
        X, weights, threads = self._data.X, self._data.weights, trainer.executor.plan.budget.threads
        if len(weights) < 2:
            raise ValueError("-v, and -b 1 for a regression, need at least two rows.")
        if self.labels is not None and len(self.labels) == 1:
            return self.labels.repeat(len(weights))
        predictions, accounts, turn, lock = np.empty(len(weights)), {}, 0, threading.Lock()

        def predict(fit: Fit, run: Run, _: Candidate) -> None:
            nonlocal turn
            accounts[run.number] = self._account(fit)
            # Folds end in any order. Each is announced as soon as those before it have been.
            with lock:
                while turn in accounts:
                    self._announce(*accounts.pop(turn))
                    turn += 1
            machine = self._machine(fit, run.fold.sample_weights, probabilities)
            predictions[run.fold.test] = machine.predict(X[run.fold.test], threads, probabilities)[0]

        folds = (
            make_fold(trainer, split, trainer.targets, weights) for split in self._splits(n_folds, weights)
        )
        cross_fit((Run(fold, number=number) for number, fold in enumerate(folds)), predict)
        return predictions

    def _account(self, fit: Fit) -> tuple[str, str]:
        return "" if fit.has_converged else shortfall(fit, _WORDING), self._summarise(self._options, fit)

    def _announce(self, warning: str, summary: str) -> None:
        if warning:
            warnings.warn(warning, stacklevel=1)
        self._say(summary)

    def _machine(self, fit: Fit, sample_weights: Vector, probabilities: bool) -> Machine:
        svm_type, threads = self._options.svm_type, fit.trainer.executor.plan.budget.threads
        if probabilities and self.labels is not None:
            fit, _ = calibrate(fit, sample_weights, lambda weights: list(self._splits(USUAL_FOLDS, weights)))
        machine = Machine(svm_type, fit.model, self.labels)
        if probabilities and svm_type in REGRESSORS:
            errors = np.abs(self._held_out(fit.trainer, USUAL_FOLDS, False) - fit.targets)
            return machine._replace(error_scale=_laplace_scale(errors))
        if probabilities and svm_type == "one_class":
            return machine._replace(
                marks=_marks(predictor_for(fit.model).decision_values(self._data.X, threads)[:, 0])
            )
        return machine


def _classes(data: DataFile) -> tuple[Array, Array]:
    """The labels in order of first appearance, except that +1 comes before -1, and each row's place among them."""
    data.refuse(
        ~is_label(data.y),
        "the label is {label}, but a class must be a whole number within +-2147483647. For regression, add -s 3.",
    )
    labels, firsts, places = np.unique(data.y.astype(np.int64), return_index=True, return_inverse=True)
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
