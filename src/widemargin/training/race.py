"""Comparing cells with the best one so far at the least cost: on few folds, and on few rows."""

import math
from collections.abc import Sequence

import numpy as np

from widemargin.training.fit import Fit
from widemargin.training.folds import Fold
from widemargin.training.study import Cell, Study, Trial

# A subsample has about this many training rows, or this many for each class, and keeps this many of a rare class.
_SUBSAMPLE, _SUBSAMPLE_PER_CLASS, _FEWEST_OF_A_CLASS = 2000, 150, 100
# A smaller gain, as a share of the score, does not justify going on to slower and less regular models.
_WORTHWHILE = 2e-4
# A challenger runs this many folds before it can be dropped.
_FIRST_HEAT = 2


def subsampled(trials: Sequence[Trial]) -> list[Trial] | None:
    """The same folds with some of their training rows, or None if they have few."""
    random, smaller = np.random.default_rng(0), []
    for trial in trials:
        n_classes, weights = trial.trainer.n_classes, trial.fold.weights
        size = max(_SUBSAMPLE, _SUBSAMPLE_PER_CLASS * n_classes)
        if (share := size / np.count_nonzero(weights)) > 0.6:
            return None
        chances = np.full(len(weights), share)
        if n_classes:
            counts = np.bincount(trial.targets, weights > 0)[trial.targets]
            chances = np.clip(_FEWEST_OF_A_CLASS / np.maximum(counts, 1), share, 1)
        # The rows kept of a rare class count for less, so that the classes keep their proportions.
        weights = weights * (random.random(len(weights)) < chances) * share / chances
        test = trial.fold.test
        if n_classes:
            # Enough to hold the rarest class too, or a score that weighs it would be mostly chance.
            rarest = np.unique(trial.targets[test], return_counts=True)[1].min()
            size = max(size, _FEWEST_OF_A_CLASS * len(test) // rarest)
        kept = np.sort(random.permutation(len(test))[:size])
        fold = Fold(weights, test[kept], trial.fold.sample_weights * (weights > 0))
        smaller.append(trial._replace(fold=fold, marking=trial.marking and trial.marking.of_some(kept)))
    return smaller


class Race:
    """`leader` is the best cell so far. Each fit starts from its trial's latest at the same gamma."""

    def __init__(self, study: Study, leader: Cell) -> None:
        self.study, self.leader = study, leader
        self._latest: dict[object, dict[int, Fit]] = {}
        self._run(leader, range(len(study.trials)))

    def lead(self, cell: Cell, rival: Cell) -> float:
        """How far ahead a cell is on the folds that both have run. One with no score is behind any other."""
        own, other = self.study.scores(cell), self.study.scores(rival)
        both = np.isfinite(own) & np.isfinite(other)
        if not both.any():
            return math.inf if np.isfinite(own).any() else -math.inf
        return float((own[both] - other[both]).mean())

    def challenge(self, cell: Cell) -> bool:
        """Try a cell, and return whether it took the lead."""
        study, places = self.study, range(len(self.study.trials))
        if cell in study.outcomes or study.out_of_time:
            return False
        heat = max(_FIRST_HEAT, len(places) // 3)
        self._run(cell, places[:heat])
        if self._is_hopeless(cell):
            return False
        self._run(cell, places[heat:])
        margin = _WORTHWHILE * np.nan_to_num(np.abs(study.scores(self.leader)).mean(), posinf=0)
        won = not study.out_of_time and self.lead(cell, self.leader) > margin
        if won:
            self.leader = cell
        return won

    def _is_hopeless(self, cell: Cell) -> bool:
        """Behind in each fold so far, and on average by more than the standard error of the leader's score."""
        own, best = self.study.scores(cell), self.study.scores(self.leader)
        if not np.isfinite(best).all() or not (run := np.isfinite(own)).any():
            return False
        deficits = best[run] - own[run]
        return bool(deficits.min() > 0 and deficits.mean() > best.std() / math.sqrt(len(best)))

    def _run(self, cell: Cell, places: Sequence[int]) -> None:
        # A fit holds a converted copy of the rows, so only two gammas keep theirs.
        wanted = cell.gamma, self.leader.gamma
        self._latest = {gamma: self._latest.get(gamma, {}) for gamma in wanted}
        latest = self._latest[cell.gamma]

        def run(place: int) -> None:
            if not self.study.out_of_time:
                latest[place] = self.study.visit(cell, place, latest.get(place))

        self.study.trials[0].trainer.map(run, places)
