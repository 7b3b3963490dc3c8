"""Tuning and fitting the estimator for an encoded table."""

import contextvars
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Rows
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.outliers import OneClassSVM
from widemargin.estimators.progress import shows_plan
from widemargin.estimators.regressors import SVR
from widemargin.libsvm.fields import quoted
from widemargin.tables.diagnostics.checks import find_warnings
from widemargin.tables.diagnostics.validation import ValidationRun
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.encoding.dataset import Dataset
from widemargin.tables.evaluation import held_out
from widemargin.tables.evaluation.fingerprints import find_copies, fingerprint_record, fingerprints
from widemargin.tables.evaluation.scores import beats_majority_class
from widemargin.tables.features import Date
from widemargin.tables.model import TableModel, for_device, has_support
from widemargin.tables.selection.metrics import (
    FEWEST_OF_A_CLASS,
    FOR_QUANTITIES,
    Scorer,
    choose_scorer,
    is_in_order,
    may_be_ordinal,
)
from widemargin.tables.selection.splitter import Splitter
from widemargin.tables.selection.time_order import chosen_time_order, detect_time_order
from widemargin.tables.selection.tuning import Tuner, TuningResult
from widemargin.tables.table.cells import spell

DEFAULT_NU = 0.05
# Enough held-out rows to tell what share of new rows an outlier model flags.
_OUTLIER_TEST_ROWS = 400


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """Whatever is None is tuned, or worked out from the table."""

    kernel: str | None = None
    C: float | None = None
    gamma: float | str | None = None
    epsilon: float | None = None
    """In the target's units."""
    nu: float | None = None
    metric: str | None = None
    class_weight: str | dict[str, float] | None = None
    time: str | None = None
    shuffle: bool = False
    probabilities: bool = True
    seed: int = 0
    device: str = "cpu"
    verbose: bool = False


def train_model(dataset: Dataset, options: TrainingOptions) -> TableModel:
    check_options(dataset.target.task, options)
    hashes = fingerprints(dataset.X)
    found = find_copies(dataset, hashes)
    # The user's groups take precedence over detected duplicates.
    copies = None if options.shuffle or dataset.groups is not None else found
    model = (_fit_outliers if dataset.y is None else _fit_supervised)(dataset, options, copies)
    estimator = model.estimator.set_params(device="cpu", verbose=False)
    summary = {
        "task": dataset.target.task,
        "target": dataset.target.name,
        "rows": dataset.X.shape[0],
        "features": dataset.X.shape[1],
        **{"metric": None, "cv_score": None, "baseline_score": None, "folds": 0, "cautions": []},
        **model.summary,
        "copies": 0 if copies is None else len(copies) - 1 - int(copies.max()),
        **describe_estimator(estimator, dataset.target.scale),
        "columns": dataset.columns,
    }
    return replace(
        model,
        summary=summary,
        support_lines=None if dataset.lines is None else dataset.lines[estimator.support_],
        held_out=model.held_out | fingerprint_record(hashes, found),
    )


def check_options(task: str, options: TrainingOptions) -> None:
    supervised = "classification", "regression"
    for option, value, tasks in [
        ("-C", options.C, supervised),
        ("--epsilon", options.epsilon, ("regression",)),
        ("--nu", options.nu, ("outliers",)),
        ("--time", options.time, supervised),
        ("--class-weight", options.class_weight, ("classification",)),
        (f"--metric {options.metric}", options.metric, (supervised[options.metric in FOR_QUANTITIES],)),
    ]:
        if value is not None and task not in tasks:
            raise ValueError(f"{option} is for {' and '.join(tasks)}, but the task is {task}. See --task.")


def _fit_outliers(dataset: Dataset, options: TrainingOptions, copies: Indices | None) -> TableModel:
    def fitted(rows: Rows) -> OneClassSVM:
        gamma, nu = options.gamma or "scale", options.nu or DEFAULT_NU
        return OneClassSVM(kernel=options.kernel or "rbf", gamma=gamma, nu=nu, device=options.device).fit(
            rows
        )

    X, flags = for_device(dataset.X, options.device), list[bool]()
    for train, test in Splitter(np.zeros(X.shape[0], np.intp), options.seed, copies=copies).folds():
        if len(flags) < _OUTLIER_TEST_ROWS:
            flags += (fitted(X[train]).predict(X[test]) < 0).tolist()
    estimator = fitted(X)
    summary = {"outlier_share": float(np.mean(estimator.predict(X) < 0))}
    if flags:
        summary["new_outlier_share"] = float(np.mean(flags))
    return TableModel(dataset.encoding, dataset.target, estimator, summary)


def _fit_supervised(dataset: Dataset, options: TrainingOptions, copies: Indices | None) -> TableModel:
    answers = y = _estimator_targets(dataset)
    labels, scorer, codes = list[str](), Scorer(options.metric or "r2"), np.zeros(len(y), np.intp)
    if dataset.target.task == "classification":
        classes, codes = np.unique(answers, return_inverse=True)
        y, labels = codes, list(map(spell, classes.tolist()))
        sizes = np.bincount(codes)
        scorer = choose_scorer(
            labels, sizes, options.metric, options.class_weight, may_be_ordinal(labels, sizes)
        )
    splitter = _with_time_order(Splitter(codes, options.seed, dataset.groups, copies), dataset, options)
    columns = zip(dataset.encoding.features, dataset.encoding.spans, strict=True)
    dates = [span for feature, (_, span) in columns if isinstance(feature, Date) and splitter.time_order]
    given = _given(dataset, options)
    tuner = Tuner(dataset.X, y, _kernels(options), given, dates, options.device, options.verbose)
    parameters, tuned = {"kernel": options.kernel or "rbf", **given}, None
    if folds := splitter.folds():
        tuned = tuner.tune(folds, scorer)
        if labels and scorer.weights is None and not options.class_weight:
            tuned = _with_no_class_ignored(tuner, tuned, splitter, labels, options.metric)
        parameters, scorer = {"kernel": tuned.best["kernel"], **tuned.best["params"]}, tuned.scorer
    else:
        warnings.warn("there are too few rows to cross-validate, so nothing was tuned.", stacklevel=2)

    (context := contextvars.copy_context()).run(shows_plan.set, False)
    estimator = context.run(_fit, dataset, answers, parameters, scorer, splitter, options)
    encoding = (
        _with_extrapolated_dates(dataset.encoding)
        if dates and estimator.kernel == "linear"
        else dataset.encoding
    )
    model = TableModel(encoding, dataset.target, estimator)
    summary: dict[str, Any] = {
        "metric": scorer.reported.metric,
        "baseline_score": float(np.bincount(codes).max() / len(codes)) if labels else 0.0,
        "tuned_for": scorer.metric,
        "class_weights": None if scorer.weights is None else scorer.weights.tolist(),
        "time_column": splitter.time_order and splitter.time_order.name,
    }
    if tuned is None:
        return replace(model, summary=summary)
    record = held_out.evaluate_folds(model, tuned, y, splitter)
    summary |= {
        "cv_score": tuned.mean_score(scorer.reported, y),
        "folds": len(folds),
        "held_out": record["figures"],
        "cautions": find_warnings(
            ValidationRun(dataset, splitter, tuner, tuned, labels), record, not options.shuffle
        ),
    }
    return replace(model, summary=summary, trials=tuned.trials, held_out=record)


def _with_time_order(splitter: Splitter, dataset: Dataset, options: TrainingOptions) -> Splitter:
    """The splitter that scores on later rows, if that is asked for or the rows are in date order."""
    table, labels = dataset.table, splitter.labels
    if options.time is not None:
        if table is None:
            raise ValueError("this is LIBSVM text, which has no column for --time to name.")
        time_order = chosen_time_order(table, options.time, dataset.target.name)
        if not (forward := replace(splitter, time_order=time_order)).folds():
            raise ValueError(f"by {quoted(time_order.name)}, the earlier rows are too few or of one class.")
        return forward
    if table is None or options.shuffle or not (found := detect_time_order(table, dataset.target.name)):
        return splitter
    if len(folds := (forward := replace(splitter, time_order=found)).folds()) < 2:
        return splitter
    # If one class was collected after another, the dates reflect the collection and the task is no forecast.
    changes = np.count_nonzero(np.diff(labels[np.argsort(found.times, kind="stable")]))
    later = labels[np.concatenate([test for _, test in folds])]
    return splitter if labels.any() and (changes == labels.max() or not np.ptp(later)) else forward


def _with_no_class_ignored(
    tuner: Tuner, tuned: TuningResult, splitter: Splitter, labels: list[str], metric: str | None
) -> TuningResult:
    """Tuned again with weights, if the unweighted folds show that a class needs them."""
    truth, balanced, all_sizes = tuner.y[tuned.rows], tuned.scorer.balanced, np.bincount(tuner.y)
    if may_be_ordinal(labels, all_sizes) and is_in_order(labels, truth, tuned.predictions):
        return tuned
    if (scorer := choose_scorer(labels, all_sizes, metric, None, is_ordinal=False)).weights is not None:
        return tuner.tune(tuned.folds, scorer)
    # Tuning for accuracy may also ignore a smaller class that is not rare, if it is hard to separate.
    sizes, found = np.bincount(truth), np.bincount(truth, tuned.predictions == truth)
    if metric or not ((sizes >= FEWEST_OF_A_CLASS) & (sizes < 0.8 * sizes.max()) & (3 * found < sizes)).any():
        return tuned
    weighted = tuner.tune(tuned.folds, balanced)
    is_better = weighted.best["score"] > tuned.mean_score(balanced, tuner.y)
    is_real = beats_majority_class(weighted.predictions, truth, splitter.units[tuned.rows], is_weighted=True)
    return weighted if is_better and is_real else tuned


def _with_extrapolated_dates(encoding: Any) -> TableEncoding:
    """Extend each date's range by half: a linear model that won on later rows has shown that it extrapolates."""
    features = [
        replace(each, span=(each.span[0], each.span[1] + (each.span[1] - each.span[0]) / 2))
        if isinstance(each, Date) and each.span
        else each
        for each in encoding.features
    ]
    return replace(encoding, features=features)


def describe_estimator(estimator: Any, target_scale: float = 1.0) -> dict[str, Any]:
    parameters = estimator.get_params()
    facts = {name: parameters[name] for name in ("kernel", "C", "nu") if name in parameters}
    if getattr(estimator, "gamma_", 0):
        facts["gamma"] = estimator.gamma_
    if "epsilon" in parameters:
        facts["epsilon"] = parameters["epsilon"] * target_scale
    if hasattr(estimator, "classes_"):
        facts["classes"] = estimator.classes_.tolist()
    if not has_support(estimator):
        gap = estimator.duality_gap_
        return facts | {
            "class": type(estimator).__name__,
            "duality_gap": gap,
            "converged": gap <= estimator.tol,
        }
    return facts | {
        "support_vectors": len(estimator.support_),
        "kkt_gap": estimator.kkt_gap_,
        "converged": estimator.fit_status_ == 0,
    }


def _estimator_targets(dataset: Dataset) -> Array:
    y, target = np.asarray(dataset.y), dataset.target
    if target.task == "regression":
        return (y - target.centre) / target.scale
    if y.dtype != object and not (y % 1).any():
        return y.astype(np.int64)
    # As numbers, classes such as 0.5 would be refused for being a quantity.
    return np.array(list(map(str, y.tolist())))


def _given(dataset: Dataset, options: TrainingOptions) -> dict[str, Any]:
    epsilon = None if options.epsilon is None else options.epsilon / dataset.target.scale
    given = {
        "C": options.C,
        "gamma": None if options.kernel == "linear" else options.gamma,
        "epsilon": epsilon,
    }
    return {name: value for name, value in given.items() if value is not None}


def _kernels(options: TrainingOptions) -> list[str]:
    """The simplest first, since it wins a tie."""
    if options.kernel or options.gamma:
        return [options.kernel or "rbf"]
    return ["linear", "rbf"]


def _fit(
    dataset: Dataset,
    y: Array,
    parameters: dict[str, Any],
    scorer: Scorer,
    splitter: Splitter,
    options: TrainingOptions,
) -> Any:
    X = for_device(dataset.X, options.device)
    parameters = parameters | {"device": options.device, "verbose": options.verbose}
    if dataset.target.task == "regression":
        return SVR(**parameters).fit(X, y)
    if scorer.weights is not None:
        parameters["class_weight"] = dict(zip(np.unique(y).tolist(), scorer.weights.tolist(), strict=True))
    classifier = SVC(**parameters, probability=options.probabilities, random_state=options.seed)
    if not options.probabilities:
        return classifier.fit(X, y)
    # Calibration respects the same groups and time order as the folds that gave the score.
    classifier.set_params(cv=splitter.folds() if splitter.time_order else None)
    return classifier.fit(X, y, groups=splitter.units).set_params(cv=None)
