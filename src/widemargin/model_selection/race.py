"""Comparing candidates with the best so far on few folds and few rows: a race (Maron and Moore, 1997)."""

import math
from collections.abc import Sequence

import numpy as np

from widemargin.model_selection.cross_fit import Candidate, Run
from widemargin.model_selection.folds import FoldData
from widemargin.model_selection.study import Study
from widemargin.training.base import BaseFit

# A subsample has about this many training rows, or this many for each class, and keeps this many of a rare class.
_SUBSAMPLE, _SUBSAMPLE_PER_CLASS, _FEWEST_OF_A_CLASS = 2000, 150, 100
# A smaller gain, as a share of the score, does not justify going on to slower and less regular models.
_WORTHWHILE = 2e-4
# A challenger runs this many folds before it can be dropped.
_FIRST_FOLDS = 2


def subsampled(folds: Sequence[FoldData]) -> list[FoldData] | None:
    """The same folds with some of their training rows, or None if they have few."""
    random, smaller = np.random.default_rng(0), []
    for fold in folds:
        n_classes, weights = fold.trainer.scheme.n_classes, fold.weights
        size = max(_SUBSAMPLE, _SUBSAMPLE_PER_CLASS * n_classes)
        if (share := size / np.count_nonzero(weights)) > 0.6:
            return None
        chances = np.full(len(weights), share)
        if n_classes:
            counts = np.bincount(fold.targets, weights > 0)[fold.targets]
            chances = np.clip(_FEWEST_OF_A_CLASS / np.maximum(counts, 1), share, 1)
        # The rows kept of a rare class count for less, so that the classes keep their proportions.
        weights = weights * (random.random(len(weights)) < chances) * share / chances
        test = fold.test
        if n_classes:
            # Enough to hold the rarest class too, or a score that weighs it would be mostly chance.
            rarest = np.unique(fold.targets[test], return_counts=True)[1].min()
            size = max(size, _FEWEST_OF_A_CLASS * len(test) // rarest)
        kept = np.sort(random.permutation(len(test))[:size])
        own, metric = fold.sample_weights * (weights > 0), fold.metric and fold.metric.of_some(kept)
        smaller.append(fold._replace(weights=weights, sample_weights=own, test=test[kept], metric=metric))
    return smaller


class Race:
    """`leader` is the best candidate so far. Each fit starts from its fold's latest at the same gamma."""

    def __init__(self, study: Study, leader: Candidate) -> None:
        self.study, self.leader = study, leader
        self._latest: dict[object, dict[int, BaseFit]] = {}
        self._run(leader, range(len(study.folds)))

    def lead(self, candidate: Candidate, rival: Candidate) -> float:
        """How far ahead a candidate is on the folds that both have run. One with no score is behind any other."""
        own, other = self.study.scores(candidate), self.study.scores(rival)
        both = np.isfinite(own) & np.isfinite(other)
        if not both.any():
            return math.inf if np.isfinite(own).any() else -math.inf
        return float((own[both] - other[both]).mean())

    def challenge(self, candidate: Candidate) -> bool:
        """Try a candidate, and return whether it took the lead."""
        study, places = self.study, range(len(self.study.folds))
        if candidate in study.results or study.out_of_time:
            return False
        first = max(_FIRST_FOLDS, len(places) // 3)
        self._run(candidate, places[:first])
        if self._is_hopeless(candidate):
            return False
        self._run(candidate, places[first:])
        margin = _WORTHWHILE * np.nan_to_num(np.abs(study.scores(self.leader)).mean(), posinf=0)
        won = not study.out_of_time and self.lead(candidate, self.leader) > margin
        if won:
            self.leader = candidate
        return won

    def _is_hopeless(self, candidate: Candidate) -> bool:
        """Behind in each fold so far, and on average by more than the standard error of the leader's score."""
        own, best = self.study.scores(candidate), self.study.scores(self.leader)
        if not np.isfinite(best).all() or not (run := np.isfinite(own)).any():
            return False
        deficits = best[run] - own[run]
        return bool(deficits.min() > 0 and deficits.mean() > best.std() / math.sqrt(len(best)))

    def _run(self, candidate: Candidate, places: Sequence[int]) -> None:
        # A fit holds a converted copy of the rows, so only two gammas keep theirs.
        wanted = candidate.gamma, self.leader.gamma
        self._latest = {gamma: self._latest.get(gamma, {}) for gamma in wanted}
        latest, folds = self._latest[candidate.gamma], self.study.folds
        self.study.run([Run(folds[place], [candidate], latest.get(place), place) for place in places], latest)
