"""The search that needs no grid: a coordinate search over powers of two, from a start that the data suggests."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Indices, Rows, Vector
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import DECAYING, Kernel
from widemargin.model_selection.cross_fit import Candidate, trainer_for
from widemargin.model_selection.race import Race, subsampled
from widemargin.model_selection.study import Study
from widemargin.operators.tiled import Tiled

# How far the search goes from its start, as factors.
_GAMMA_REACH, _C_REACH = 2.0**8, 2.0**12
# A trainer is made for this multiple of the first gamma, which few searches pass.
_HEADROOM = 16
_COARSE, _FINE = 4.0, 2.0


class Choices(NamedTuple):
    """The values to try for each parameter. None leaves them to the search."""

    Cs: Sequence[float] | None
    gammas: Sequence[Any] | None
    epsilons: Sequence[Any] | None

    def grid(self) -> list[Candidate] | None:
        """In `GridSearchCV`'s order, which is alphabetical with the last name changing fastest."""
        if self.Cs is None or self.gammas is None or self.epsilons is None:
            return None
        points = itertools.product(self.Cs, self.epsilons, self.gammas)
        return [Candidate(C, gamma, epsilon) for C, epsilon, gamma in points]


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0


def _some_rows(weights: Vector) -> Indices:
    rows = weights.nonzero()[0]
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), 128)).astype(np.intp)]


def largest_gamma(kernel: Kernel, X: Rows, weights: Vector) -> float:
    """The gamma to make a trainer for. The search starts from it.

    That start is one over the median distance between rows or, for inner products, their median squared norm.
    """
    rows = np.arange(len(sample := _some_rows(weights)))
    encoding = Encoding(Kernel(kernel.function), X[sample])
    measures = Tiled(encoding, bare=True).block(rows, rows, np.float64)
    measures = measures[np.triu_indices(len(rows), 1)] if kernel.function in DECAYING else measures.diagonal()
    measures = measures[measures > 1e-12 * measures.mean()] if len(measures) else measures
    return _HEADROOM * (_power_of_two(1 / float(np.median(measures))) if len(measures) else 1.0)


class _CoordinateSearch:
    """Moves the race's leader, one parameter or one ridge at a time."""

    def __init__(self, study: Study, choices: Choices) -> None:
        self.choices, self.fold, self._trainer_at = choices, study.folds[0], study.trainer_at
        trainer, targets = self.fold.trainer, self.fold.targets[self.fold.weights > 0]
        units, self.target_scale = self.fold.units, 1.0
        if not trainer.scheme.is_classifier:
            self.target_scale = float(units.standard(targets).std(axis=0).mean()) * units.scale
        self._typical_Cs: dict[Any, float] = {}
        gamma = trainer.kernel.gamma / _HEADROOM if choices.gammas is None else choices.gammas[0]
        epsilon = _power_of_two(self.target_scale / 8) if choices.epsilons is None else choices.epsilons[0]
        C = self.typical_C(gamma) if choices.Cs is None else min(choices.Cs)
        self.first = Candidate(C, gamma, epsilon)
        self.race = Race(study, self.first)

    def typical_C(self, gamma: Any) -> float:
        if gamma not in self._typical_Cs:
            weights, trainer = self.fold.weights, trainer_for(self.fold, gamma, self._trainer_at)
            typical = trainer.typical_C(_some_rows(weights), weights, self.target_scale)
            self._typical_Cs[gamma] = _power_of_two(typical)
        return self._typical_Cs[gamma]

    def within_reach(self, candidate: Candidate) -> bool:
        def near(value: float, start: float, reach: float) -> bool:
            return start / reach <= value <= start * reach

        if self.choices.gammas is None and not near(candidate.gamma, self.first.gamma, _GAMMA_REACH):
            return False
        return self.choices.Cs is not None or near(candidate.C, self.typical_C(candidate.gamma), _C_REACH)

    def challenge(self, candidate: Candidate) -> bool:
        return self.within_reach(candidate) and self.race.challenge(candidate)

    def along_C(self, start: Candidate, step: float) -> None:
        """Raise C from the start for as long as that may yet beat the leader."""
        race = self.race
        if self.choices.Cs is not None:
            for C in sorted(self.choices.Cs):
                self.challenge(start._replace(C=C))
            return
        self.challenge(candidate := start)
        while self.within_reach(higher := candidate._replace(C=candidate.C * step)):
            if not self.challenge(higher):
                gain, behind = race.lead(higher, candidate), race.lead(race.leader, higher)
                # Under a small C every model may give one answer to all rows. That tie says nothing of a larger C.
                plateau = gain == 0 == behind and 64 * self.typical_C(candidate.gamma) > higher.C
                # Gains fall as C grows, so a path that is still far behind will stay behind.
                if not plateau and not 2 * gain > max(behind, 0):
                    return
            candidate = higher

    def climb(self, name: str, factor: float) -> None:
        """Multiply one of the leader's parameters by the factor for as long as that wins, if it is free to move."""
        moving = getattr(self.choices, f"{name}s") is None
        while moving:
            leader = self.race.leader
            moving = self.challenge(leader._replace(**{name: getattr(leader, name) * factor}))

    def along_gamma(self, step: float) -> None:
        race = self.race
        if self.choices.gammas is not None:
            for gamma in self.choices.gammas:
                self.along_C(race.leader._replace(gamma=gamma, C=self.typical_C(gamma)), step)
            return
        centre = race.leader
        for factor in step, 1 / step:
            while True:
                before = race.leader
                # Good candidates lie on a ridge, along which a narrower kernel goes with a smaller C.
                C = before.C / step if factor > 1 else before.C
                self.along_C(before._replace(gamma=before.gamma * factor, C=C), step)
                if race.leader.gamma == before.gamma:
                    break
            if race.leader.gamma != centre.gamma:
                return

    def along_epsilon(self) -> None:
        leader = self.race.leader
        for epsilon in self.choices.epsilons or [leader.epsilon * 2, leader.epsilon / 4]:
            self.challenge(leader._replace(epsilon=epsilon))

    def coarsely(self) -> None:
        self.along_C(self.first, _COARSE)
        self.along_gamma(_COARSE)
        self.climb("C", 1 / _COARSE)
        self.along_epsilon()

    def finely(self) -> None:
        """More rows can afford a narrower kernel, so that is the direction to look in."""
        self.climb("gamma", _FINE)
        self.climb("C", _FINE)


def _in_grid_order(candidate: Candidate) -> tuple[Any, ...]:
    return candidate.C, candidate.epsilon, isinstance(candidate.gamma, str), candidate.gamma


def search(study: Study, choices: Choices) -> tuple[Study, list[Candidate]]:
    """Try candidates until none nearby is better. Return the deciding study, and its finished candidates.

    If time runs out early, that study may be of a subsample, or the one candidate may be the unscored first guess.
    """
    smaller = subsampled(study.folds)
    coarse = study if smaller is None else study.on(smaller)
    walk = _CoordinateSearch(coarse, choices)
    walk.coarsely()
    if smaller is not None and not coarse.out_of_time:
        walk.race = Race(study, walk.race.leader)
    walk.finely()
    last = study if study.finished() else coarse
    last.out_of_time = study.out_of_time or coarse.out_of_time
    return last, sorted(last.finished() or [walk.first], key=_in_grid_order)
