"""Tuning and fitting the estimator for an encoded table."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Rows
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.outliers import OneClassSVM
from widemargin.estimators.regressors import SVR
from widemargin.estimators.tuned import SVCCV, SVRCV
from widemargin.tables.model import TableModel, for_device
from widemargin.tables.problem import Problem
from widemargin.training.folds import dealt_splits

N_FOLDS = 5
DEFAULT_NU = 0.05


@dataclass(frozen=True)
class Settings:
    """Whatever is None is tuned."""

    kernel: str | None = None
    C: float | None = None
    gamma: float | str | None = None
    epsilon: float | None = None
    """In the target's units."""
    nu: float | None = None
    probabilities: bool = True
    seed: int = 0
    device: str = "cpu"
    verbose: bool = False


def train_model(problem: Problem, settings: Settings) -> TableModel:
    task, X = problem.target.task, for_device(problem.X, settings.device)
    check_settings(task, settings)
    trials: list[dict[str, Any]] = []
    scores: dict[str, Any] = {"metric": None, "cv_score": None, "baseline_score": None, "folds": 0}
    if problem.y is None:
        gamma, nu = settings.gamma or "scale", settings.nu or DEFAULT_NU
        estimator: Any = OneClassSVM(
            kernel=settings.kernel or "rbf", gamma=gamma, nu=nu, device=settings.device
        ).fit(X)
        scores["outlier_share"] = float(np.mean(estimator.predict(X) < 0))
    else:
        y = _estimator_targets(problem)
        codes = np.unique(y, return_inverse=True)[1] if task == "classification" else None
        folds = _folds(len(y), codes, problem.groups, settings.seed)
        given = _given(problem, settings)
        best: dict[str, Any] = {"kernel": settings.kernel or "rbf", "params": {}, "score": None}
        if folds:
            trials, best = _search(X, y if codes is None else codes, folds, given, task, settings)
        else:
            warnings.warn("there are too few rows to cross-validate, so nothing was tuned.", stacklevel=2)
        estimator = _fit(X, y, problem, {"kernel": best["kernel"], **given, **best["params"]}, settings)
        baseline = 0.0 if codes is None else float(np.bincount(codes).max() / len(codes))
        metric = "r2" if codes is None else "accuracy"
        scores = {
            "metric": metric,
            "cv_score": best["score"],
            "baseline_score": baseline,
            "folds": len(folds),
        }
    summary = {
        "task": task,
        "target": problem.target.name,
        "rows": X.shape[0],
        "features": X.shape[1],
        **scores,
        **describe_estimator(estimator, problem.target.scale),
        "columns": problem.columns,
    }
    lines = None if problem.lines is None else problem.lines[estimator.support_]
    return TableModel(
        problem.encoding, problem.target, estimator.set_params(device="cpu"), summary, trials, lines
    )


def check_settings(task: str, settings: Settings) -> None:
    for option, is_given, tasks in [
        ("-C", settings.C is not None, ("classification", "regression")),
        ("--epsilon", settings.epsilon is not None, ("regression",)),
        ("--nu", settings.nu is not None, ("outliers",)),
    ]:
        if is_given and task not in tasks:
            raise ValueError(f"{option} is for {' and '.join(tasks)}, but the task is {task}. See --task.")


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


def _folds(
    count: int, codes: Indices | None, groups: Indices | None, seed: int
) -> list[tuple[Indices, Indices]]:
    """Shuffled, since files often come sorted; each class spread evenly, and each group in one fold."""
    n_folds = min(N_FOLDS, count // 2)
    if n_folds < 2:
        return []
    labels = np.zeros(count, np.intp) if codes is None else codes
    units = np.arange(count) if groups is None else groups
    folds = dealt_splits(labels, units, n_folds, np.random.RandomState(seed))
    # R² needs two rows to score, and a classifier two classes to learn.
    return [
        (train, test)
        for train, test in folds
        if (len(test) > 1 if codes is None else np.ptp(codes[train]) > 0)
    ]


def _kernels(settings: Settings) -> list[str]:
    """The simplest first, since it wins a tie."""
    if settings.kernel or settings.gamma:
        return [settings.kernel or "rbf"]
    return ["linear", "rbf"]


def _search(
    X: Rows, y: Array, folds: list[Any], given: dict[str, Any], task: str, settings: Settings
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Every setting tried, and the best."""
    trials, winners = [], []
    grids: dict[str, Any] = {f"{name}s": [value] for name, value in given.items()}
    for kernel in _kernels(settings):
        options: dict[str, Any] = {
            "kernel": kernel,
            "cv": folds,
            "refit": False,
            "device": settings.device,
            "verbose": settings.verbose,
        }
        search = (SVRCV if task == "regression" else SVCCV)(**grids, **options).fit(X, y)
        results = zip(
            search.cv_results_["params"], search.cv_results_["mean_test_score"].tolist(), strict=True
        )
        tried = [{"kernel": kernel, "params": params, "score": score} for params, score in results]
        trials += tried
        winners.append(tried[search.best_index_])
    return trials, max(winners, key=lambda trial: trial["score"])


def _fit(X: Rows, y: Array, problem: Problem, parameters: dict[str, Any], settings: Settings) -> Any:
    parameters |= {"device": settings.device, "verbose": settings.verbose}
    if problem.target.task == "regression":
        return SVR(**parameters).fit(X, y).set_params(verbose=False)
    classifier = SVC(**parameters, probability=settings.probabilities, random_state=settings.seed)
    return classifier.fit(X, y, groups=problem.groups if settings.probabilities else None).set_params(
        verbose=False
    )
