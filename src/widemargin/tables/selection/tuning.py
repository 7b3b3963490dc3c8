"""Searching for the best kernel and parameters, and keeping the best one's out-of-fold predictions."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.estimators.progress import counting_bar
from widemargin.estimators.scoring import FoldScorer
from widemargin.estimators.tuned import SVCCV, SVRCV
from widemargin.model import Model
from widemargin.model_selection.folds import FoldData, Split
from widemargin.tables.encoding.blocks import dense, with_block
from widemargin.tables.model import for_device
from widemargin.tables.selection.metrics import Scorer


class FoldResult(NamedTuple):
    # Without its support vectors, which are rows of X.
    bare_model: Model
    predictions: Array
    # Decision values, if there is a single function.
    values: Vector | None
    score: float


@dataclass(frozen=True)
class TuningResult:
    """The best setting, and each fold's model and predictions for it."""

    trials: list[dict[str, Any]]
    best: dict[str, Any]
    scorer: Scorer
    folds: list[Split]
    results: list[FoldResult]
    # Each fold's test rows, as its model took them, are these rows of this matrix.
    X: Rows
    places: list[Indices]

    @property
    def rows(self) -> Indices:
        return np.concatenate([test for _, test in self.folds])

    @property
    def predictions(self) -> Array:
        return np.concatenate([result.predictions for result in self.results])

    def mean_score(self, scorer: Scorer, y: Array) -> float:
        pairs = zip(self.folds, self.results, strict=True)
        return float(np.mean([scorer.score(y[test], result.predictions) for (_, test), result in pairs]))


class _KeepingScorer(FoldScorer):
    """Scores each fit of a search, and keeps the results of the settings that may yet be the best."""

    def __init__(self, scorer: Scorer, on_fit: Callable[[], None]) -> None:
        self._scorer, self._on_fit, self._lock = scorer, on_fit, threading.Lock()
        self.kept: dict[tuple[Any, ...], dict[int, FoldResult]] = {}

    def prepare(self, folds: Sequence[FoldData]) -> list[FoldData]:
        self._folds = list(folds)
        return self._folds

    def of_fold(self, fit: Any, fold: FoldData, parameters: dict[str, Any]) -> dict[str, float]:
        fit, scheme = replace(fit, bare_model=fold.units.restored(fit.bare_model)), fit.trainer.scheme
        chunks = fit.values_at(fold.test, fold.units.scale * fit.trainer.limits.tol / 2)
        if scheme.n_functions > 1:
            values, predictions = None, np.concatenate([scheme.winners(part) for _, part in chunks])
        else:
            values = np.concatenate([part[:, 0] for _, part in chunks])
            predictions = scheme.winners(values[:, None]) if scheme.n_classes else values
        score = self._scorer.score(fold.targets[fold.test], predictions, values)
        # The first steps of a large search are on subsamples, which are other folds.
        for place in (place for place, own in enumerate(self._folds) if own is fold):
            self._keep(
                tuple(parameters.items()), place, FoldResult(fit.bare_model, predictions, values, score)
            )
        self._on_fit()
        return {"score": score}

    def _keep(self, setting: tuple[Any, ...], place: int, result: FoldResult) -> None:
        with self._lock:
            if setting not in self.kept:
                totals = {
                    other: sum(each.score for each in results.values())
                    for other, results in self.kept.items()
                    if len(results) == len(self._folds)
                }
                best = max(totals.values(), default=0)
                self.kept = {key: self.kept[key] for key in totals if np.isclose(totals[key], best)}
            self.kept.setdefault(setting, {})[place] = result


@dataclass(frozen=True)
class Tuner:
    X: Rows
    # A quantity, or classes that count from 0.
    y: Array
    # The simplest first, since it wins a tie.
    kernels: list[str]
    # The parameters that are not to be searched.
    given: dict[str, Any]
    # The features that a nonlinear model clips to the training range: dates, in a table that is in date order.
    clipped: list[slice]
    device: str = "cpu"
    verbose: bool = False

    def tune(self, folds: list[Split], scorer: Scorer) -> TuningResult:
        searches = [self.search(kernel, folds, scorer) for kernel in self.kernels]
        best = max(searches, key=lambda search: search.best["score"])
        return replace(best, trials=[trial for search in searches for trial in search.trials])

    def repeat(self, tuned: TuningResult, folds: list[Split]) -> TuningResult:
        """The best setting on other folds."""
        return replace(self, given=tuned.best["params"]).search(tuned.best["kernel"], folds, tuned.scorer)

    def search(self, kernel: str, folds: list[Split], scorer: Scorer) -> TuningResult:
        X, y, places = self._with_clipped_test_rows(folds, [] if kernel == "linear" else self.clipped)
        options: dict[str, Any] = {f"{name}s": [value] for name, value in self.given.items()}
        if scorer.weights is not None:
            options["class_weight"] = dict(enumerate(scorer.weights.tolist()))
        cv = [(train, test) for (train, _), test in zip(folds, places, strict=True)]
        with counting_bar("fits", None, self.verbose) as advance:
            keeper = _KeepingScorer(scorer, advance)
            options |= {"kernel": kernel, "cv": cv, "scoring": keeper, "refit": False, "device": self.device}
            search = (SVRCV if scorer.sizes is None else SVCCV)(**options).fit(for_device(X, self.device), y)
        scores = search.cv_results_["mean_test_score"].tolist()
        trials = [
            {"kernel": kernel, "params": params, "score": score}
            for params, score in zip(search.cv_results_["params"], scores, strict=True)
        ]
        results = keeper.kept[tuple(search.best_params_.items())]
        in_order = [results[place] for place in range(len(folds))]
        return TuningResult(trials, trials[search.best_index_], scorer, folds, in_order, X, places)

    def _with_clipped_test_rows(
        self, folds: list[Split], clipped: list[slice]
    ) -> tuple[Rows, Array, list[Indices]]:
        """The rows, followed by each fold's test rows as `predict` would clip them; their targets; their places."""
        tests = [test for _, test in folds]
        if not clipped:
            return self.X, self.y, tests
        parts = [self.X]
        for train, test in folds:
            parts.append(self.X[test])
            for span in clipped:
                known = dense(self.X[:, span])
                parts[-1] = with_block(
                    parts[-1], span, known[test].clip(known[train].min(), known[train].max())
                )
        X = sparse.vstack(parts, format="csr") if sparse.issparse(self.X) else np.vstack(parts)
        places = np.split(np.arange(X.shape[0]), np.cumsum([part.shape[0] for part in parts[:-1]]))[1:]
        return X, np.concatenate([self.y, *(self.y[test] for test in tests)]), places
