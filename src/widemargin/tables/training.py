"""Tuning and fitting the estimator for an encoded table."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Rows
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.outliers import OneClassSVM
from widemargin.estimators.regressors import SVR
from widemargin.libsvm.fields import quoted
from widemargin.tables.diagnostics.checks import find_cautions
from widemargin.tables.diagnostics.validation import Inspection
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.encoding.dataset import Problem
from widemargin.tables.evaluation import held_out
from widemargin.tables.evaluation.fingerprints import find_copies, fingerprints, remembered
from widemargin.tables.evaluation.scores import beats_the_commonest
from widemargin.tables.features import Date
from widemargin.tables.model import TableModel, for_device
from widemargin.tables.selection.metrics import (
    FEWEST_OF_A_CLASS,
    FOR_QUANTITIES,
    Goal,
    choose_goal,
    is_in_order,
    may_be_a_scale,
)
from widemargin.tables.selection.splitting import Splitting
from widemargin.tables.selection.time_order import chosen_chronology, found_chronology
from widemargin.tables.selection.tuning import Tuned, Tuner
from widemargin.tables.table.cells import spell

DEFAULT_NU = 0.05
# Enough held-out rows to tell what share of new rows an outlier model flags.
_OUTLIER_TEST_ROWS = 400


@dataclass(frozen=True, kw_only=True)
class Settings:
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


def train_model(problem: Problem, settings: Settings) -> TableModel:
    check_settings(problem.target.task, settings)
    prints = fingerprints(problem.X)
    found = find_copies(problem, prints)
    # Groups say more than copies do about which rows belong together.
    copies = None if settings.shuffle or problem.groups is not None else found
    model = (_find_outliers if problem.y is None else _learn_target)(problem, settings, copies)
    estimator = model.estimator.set_params(device="cpu", verbose=False)
    summary = {
        "task": problem.target.task,
        "target": problem.target.name,
        "rows": problem.X.shape[0],
        "features": problem.X.shape[1],
        **{"metric": None, "cv_score": None, "baseline_score": None, "folds": 0, "cautions": []},
        **model.summary,
        "copies": 0 if copies is None else len(copies) - 1 - int(copies.max()),
        **describe_estimator(estimator, problem.target.scale),
        "columns": problem.columns,
    }
    return replace(
        model,
        summary=summary,
        support_lines=None if problem.lines is None else problem.lines[estimator.support_],
        held_out=model.held_out | remembered(prints, found),
    )


def check_settings(task: str, settings: Settings) -> None:
    supervised = "classification", "regression"
    for option, value, tasks in [
        ("-C", settings.C, supervised),
        ("--epsilon", settings.epsilon, ("regression",)),
        ("--nu", settings.nu, ("outliers",)),
        ("--time", settings.time, supervised),
        ("--class-weight", settings.class_weight, ("classification",)),
        (f"--metric {settings.metric}", settings.metric, (supervised[settings.metric in FOR_QUANTITIES],)),
    ]:
        if value is not None and task not in tasks:
            raise ValueError(f"{option} is for {' and '.join(tasks)}, but the task is {task}. See --task.")


def _find_outliers(problem: Problem, settings: Settings, copies: Indices | None) -> TableModel:
    def fitted(rows: Rows) -> OneClassSVM:
        gamma, nu = settings.gamma or "scale", settings.nu or DEFAULT_NU
        return OneClassSVM(kernel=settings.kernel or "rbf", gamma=gamma, nu=nu, device=settings.device).fit(
            rows
        )

    X, flags = for_device(problem.X, settings.device), list[bool]()
    for train, test in Splitting(np.zeros(X.shape[0], np.intp), settings.seed, copies=copies).folds():
        if len(flags) < _OUTLIER_TEST_ROWS:
            flags += (fitted(X[train]).predict(X[test]) < 0).tolist()
    estimator = fitted(X)
    summary = {"outlier_share": float(np.mean(estimator.predict(X) < 0))}
    if flags:
        summary["new_outlier_share"] = float(np.mean(flags))
    return TableModel(problem.encoding, problem.target, estimator, summary)


def _learn_target(problem: Problem, settings: Settings, copies: Indices | None) -> TableModel:
    answers = y = _estimator_targets(problem)
    labels, goal, codes = list[str](), Goal(settings.metric or "r2"), np.zeros(len(y), np.intp)
    if problem.target.task == "classification":
        classes, codes = np.unique(answers, return_inverse=True)
        y, labels = codes, list(map(spell, classes.tolist()))
        sizes = np.bincount(codes)
        goal = choose_goal(
            labels, sizes, settings.metric, settings.class_weight, may_be_a_scale(labels, sizes)
        )
    splitting = _in_time(Splitting(codes, settings.seed, problem.groups, copies), problem, settings)
    columns = zip(problem.encoding.features, problem.encoding.spans, strict=True)
    dates = [span for feature, (_, span) in columns if isinstance(feature, Date) and splitting.chronology]
    given = _given(problem, settings)
    tuner = Tuner(problem.X, y, _kernels(settings), given, dates, settings.device, settings.verbose)
    parameters, tuned = {"kernel": settings.kernel or "rbf", **given}, None
    if folds := splitting.folds():
        tuned = tuner.tune(folds, goal)
        if labels and goal.weights is None and not settings.class_weight:
            tuned = _with_no_class_ignored(tuner, tuned, splitting, labels, settings.metric)
        parameters, goal = {"kernel": tuned.best["kernel"], **tuned.best["params"]}, tuned.goal
    else:
        warnings.warn("there are too few rows to cross-validate, so nothing was tuned.", stacklevel=2)

    estimator = _fit(problem, answers, parameters, goal, splitting, settings)
    encoding = (
        _following_trends(problem.encoding) if dates and estimator.kernel == "linear" else problem.encoding
    )
    model = TableModel(encoding, problem.target, estimator)
    summary: dict[str, Any] = {
        "metric": goal.usual.metric,
        "baseline_score": float(np.bincount(codes).max() / len(codes)) if labels else 0.0,
        "tuned_for": goal.metric,
        "class_weights": None if goal.weights is None else goal.weights.tolist(),
        "time_column": splitting.chronology and splitting.chronology.name,
    }
    if tuned is None:
        return replace(model, summary=summary)
    record = held_out.of_folds(model, tuned, y, splitting)
    summary |= {
        "cv_score": tuned.mean_score(goal.usual, y),
        "folds": len(folds),
        "held_out": record["figures"],
        "cautions": find_cautions(
            Inspection(problem, splitting, tuner, tuned, labels), record, not settings.shuffle
        ),
    }
    return replace(model, summary=summary, trials=tuned.trials, held_out=record)


def _in_time(splitting: Splitting, problem: Problem, settings: Settings) -> Splitting:
    """The splitting that scores on later rows, if that is asked for or the rows are in date order."""
    table, labels = problem.table, splitting.labels
    if settings.time is not None:
        if table is None:
            raise ValueError("this is LIBSVM text, which has no column for --time to name.")
        chronology = chosen_chronology(table, settings.time, problem.target.name)
        if not (forward := replace(splitting, chronology=chronology)).folds():
            raise ValueError(f"by {quoted(chronology.name)}, the earlier rows are too few or of one class.")
        return forward
    if table is None or settings.shuffle or not (found := found_chronology(table, problem.target.name)):
        return splitting
    if len(folds := (forward := replace(splitting, chronology=found)).folds()) < 2:
        return splitting
    # Where one class was collected after another, the dates tell of the collecting and not of the future.
    changes = np.count_nonzero(np.diff(labels[np.argsort(found.times, kind="stable")]))
    later = labels[np.concatenate([test for _, test in folds])]
    return splitting if labels.any() and (changes == labels.max() or not np.ptp(later)) else forward


def _with_no_class_ignored(
    tuner: Tuner, tuned: Tuned, splitting: Splitting, labels: list[str], metric: str | None
) -> Tuned:
    """Tuned again with weights, if the unweighted folds show that a class needs them."""
    truth, balanced, all_sizes = tuner.y[tuned.rows], tuned.goal.balanced, np.bincount(tuner.y)
    if may_be_a_scale(labels, all_sizes) and is_in_order(labels, truth, tuned.predictions):
        return tuned
    if (goal := choose_goal(labels, all_sizes, metric, None, is_scale=False)).weights is not None:
        return tuner.tune(tuned.folds, goal)
    # A smaller class that is hard to tell may be given up for accuracy's sake, without being rare.
    sizes, found = np.bincount(truth), np.bincount(truth, tuned.predictions == truth)
    if metric or not ((sizes >= FEWEST_OF_A_CLASS) & (sizes < 0.8 * sizes.max()) & (3 * found < sizes)).any():
        return tuned
    weighted = tuner.tune(tuned.folds, balanced)
    is_better = weighted.best["score"] > tuned.mean_score(balanced, tuner.y)
    is_real = beats_the_commonest(weighted.predictions, truth, splitting.units[tuned.rows], is_weighted=True)
    return weighted if is_better and is_real else tuned


def _following_trends(encoding: Any) -> TableEncoding:
    """A linear model that won on later rows has shown that its trend holds, so its dates may run on by half."""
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
    if estimator.gamma_:
        facts["gamma"] = estimator.gamma_
    if "epsilon" in parameters:
        facts["epsilon"] = parameters["epsilon"] * target_scale
    if hasattr(estimator, "classes_"):
        facts["classes"] = estimator.classes_.tolist()
    return facts | {
        "support_vectors": len(estimator.support_),
        "kkt_gap": estimator.kkt_gap_,
        "converged": estimator.fit_status_ == 0,
    }


def _estimator_targets(problem: Problem) -> Array:
    y, target = np.asarray(problem.y), problem.target
    if target.task == "regression":
        return (y - target.centre) / target.scale
    if y.dtype != object and not (y % 1).any():
        return y.astype(np.int64)
    # As numbers, classes such as 0.5 would be refused for being a quantity.
    return np.array(list(map(str, y.tolist())))


def _given(problem: Problem, settings: Settings) -> dict[str, Any]:
    epsilon = None if settings.epsilon is None else settings.epsilon / problem.target.scale
    given = {
        "C": settings.C,
        "gamma": None if settings.kernel == "linear" else settings.gamma,
        "epsilon": epsilon,
    }
    return {name: value for name, value in given.items() if value is not None}


def _kernels(settings: Settings) -> list[str]:
    """The simplest first, since it wins a tie."""
    if settings.kernel or settings.gamma:
        return [settings.kernel or "rbf"]
    return ["linear", "rbf"]


def _fit(
    problem: Problem,
    y: Array,
    parameters: dict[str, Any],
    goal: Goal,
    splitting: Splitting,
    settings: Settings,
) -> Any:
    X = for_device(problem.X, settings.device)
    parameters = parameters | {"device": settings.device, "verbose": settings.verbose}
    if problem.target.task == "regression":
        return SVR(**parameters).fit(X, y)
    if goal.weights is not None:
        parameters["class_weight"] = dict(zip(np.unique(y).tolist(), goal.weights.tolist(), strict=True))
    classifier = SVC(**parameters, probability=settings.probabilities, random_state=settings.seed)
    if not settings.probabilities:
        return classifier.fit(X, y)
    # Probabilities are calibrated on rows as new as those that gave the score.
    classifier.set_params(cv=splitting.folds() if splitting.chronology else None)
    return classifier.fit(X, y, groups=splitting.units).set_params(cv=None)
