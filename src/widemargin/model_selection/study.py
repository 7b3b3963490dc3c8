"""Cross-validating many candidates on the same folds, and keeping their scores."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Vector
from widemargin.compiled import clock
from widemargin.model_selection.cross_fit import Candidate, Run, at_gamma, cross_fit
from widemargin.model_selection.folds import FoldData
from widemargin.model_selection.metrics import micro_f1
from widemargin.solver.problem import Stop
from widemargin.training.base import BaseFit

# By the name of each metric. The first one ranks the candidates.
Scores = dict[str, float]
Score = Callable[[BaseFit, FoldData, Candidate], Scores]


class FoldScore(NamedTuple):
    scores: Scores
    fit_seconds: float
    score_seconds: float
    stops: set[Stop]


class Study:
    """`results` has an entry for each candidate that was begun, and in it one for each fold that it finished."""

    def __init__(self, folds: Sequence[FoldData], score: Score, on_fit: Callable[[], None]) -> None:
        self.folds, self._score, self._on_fit = folds, score, on_fit
        self.results: dict[Candidate, dict[int, FoldScore]] = {}
        self.out_of_time = False
        # A trainer holds a converted copy of the rows, so few are kept.
        self.trainer_at = functools.lru_cache(len({fold.trainer for fold in folds}) + 1)(at_gamma)

    def on(self, folds: Sequence[FoldData]) -> "Study":
        return Study(folds, self._score, self._on_fit)

    def finished(self) -> list[Candidate]:
        return [candidate for candidate, own in self.results.items() if len(own) == len(self.folds)]

    def metrics(self) -> list[str]:
        return next((list(one.scores) for own in self.results.values() for one in own.values()), [])

    def scores(self, candidate: Candidate) -> Vector:
        """The deciding metric in each fold, or NaN."""
        scores = np.full(len(self.folds), np.nan)
        for number, result in self.results.get(candidate, {}).items():
            scores[number] = next(iter(result.scores.values()))
        return scores

    def run_grid(self, candidates: Iterable[Candidate]) -> None:
        """Each run takes one fold along the rising Cs of one gamma and epsilon."""
        paths: dict[Candidate, list[Candidate]] = {}
        for candidate in sorted(dict.fromkeys(candidates), key=lambda candidate: candidate.C):
            paths.setdefault(candidate._replace(C=0), []).append(candidate)
        # Large gammas take longest, and so go first.
        pairs = itertools.product(reversed(paths.values()), enumerate(self.folds))
        self.run([Run(fold, path, None, number) for path, (number, fold) in pairs])

    def run(self, runs: list[Run], fits: dict[int, BaseFit] | None = None) -> None:
        """Each run has its fold's number. `fits` receives their last fits, by that number."""

        def assess(fit: BaseFit, run: Run, candidate: Candidate) -> None:
            # By the clock, since a small problem is solved in the one round that it gets however late it is.
            if clock.now() >= fit.trainer.limits.deadline or Stop.MAX_TIME in fit.stops:
                self.out_of_time = True
            else:
                started, scores = time.perf_counter(), self._score(fit, run.fold, candidate)
                result = FoldScore(scores, fit.seconds, time.perf_counter() - started, fit.stops)
                self.results.setdefault(candidate, {})[run.number] = result
            if fits is not None:
                fits[run.number] = fit
            self._on_fit()

        cross_fit(runs, assess, lambda: not self.out_of_time, self.trainer_at)


def default_score(fit: BaseFit, fold: FoldData, break_ties: bool = False) -> float:
    """Accuracy, micro-averaged F1 for many labels, or R squared, on the test rows of a fold that has its metric."""
    assert fold.metric is not None
    scheme, truth = fit.trainer.scheme, fit.targets[fold.test]
    values = (values for _, values in fit.values_at(fold.test, fit.trainer.limits.tol / 2))
    if not scheme.is_classifier:
        return fold.metric.score((np.concatenate(list(values)).reshape(truth.shape) - truth) ** 2)
    by_scores = break_ties and scheme.n_classes > 2
    winners = [scheme.scores(part).argmax(axis=1) if by_scores else scheme.winners(part) for part in values]
    if truth.ndim == 2:
        return micro_f1(truth, np.concatenate(winners), fold.metric.weights)
    return fold.metric.score(np.concatenate(winners) != truth)
