"""The search that needs no grid: a climb over powers of two, from a start that the data suggests."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Rows, Vector
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import DECAYING, Kernel
from widemargin.kernels.tiled import Tiled
from widemargin.training.folds import Fold
from widemargin.training.study import Cell, Study, Trial, trainer_for

# The coarse search uses about this many rows, or this many for each class.
_SUBSAMPLE, _SUBSAMPLE_PER_CLASS = 2000, 150
# How far the search goes from its start, in powers of two.
_GAMMA_REACH, _C_REACH = 10, 14
# A smaller gain, as a share of the score, does not justify a slower and less regular model.
_WORTHWHILE = 5e-4


class Choices(NamedTuple):
    """The values to try for each parameter. None leaves them to the search."""

    Cs: Sequence[float] | None
    gammas: Sequence[Any] | None
    epsilons: Sequence[Any] | None


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0


def _sample(weights: Vector) -> Any:
    rows = weights.nonzero()[0]
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), 128)).astype(np.intp)]


def typical_gamma(kernel: Kernel, X: Rows, weights: Vector) -> float:
    """One over the median distance between rows or, for a kernel of inner products, their median squared norm."""
    rows = np.arange(len(sample := _sample(weights)))
    measures = Tiled(Encoding(kernel, X[sample]), bare=True).block(rows, rows, True)
    measures = measures[np.triu_indices(len(rows), 1)] if kernel.function in DECAYING else measures.diagonal()
    measures = measures[measures > 1e-12 * measures.mean()] if len(measures) else measures
    return _power_of_two(1 / float(np.median(measures))) if len(measures) else 1.0


def _subsampled(trials: Sequence[Trial]) -> list[Trial] | None:
    """The same folds on some of the rows, or None if there are few. Rare classes keep enough to be learnt."""
    random, smaller = np.random.default_rng(0), []
    for trial in trials:
        n_classes, count = trial.trainer.n_classes, len(trial.targets)
        share: Any = max(_SUBSAMPLE, _SUBSAMPLE_PER_CLASS * n_classes) / np.count_nonzero(trial.fold.weights)
        if share > 0.6:
            return None
        if n_classes:
            share = np.maximum(share, 40 / np.bincount(trial.targets)[trial.targets])
        weights = trial.fold.weights * (random.random(count) < share)
        test = random.permutation(trial.fold.test)[: max(_SUBSAMPLE, 20 * n_classes)]
        smaller.append(trial._replace(fold=Fold(weights, np.sort(test))))
    return smaller


class _Climb:
    def __init__(self, study: Study, choices: Choices, first_gamma: Any, target_scale: float) -> None:
        self.study, self.choices, self.first_gamma, self.target_scale = (
            study,
            choices,
            first_gamma,
            target_scale,
        )
        self._typical_Cs: dict[Any, float] = {}

    def typical_C(self, gamma: Any) -> float:
        """The C at which one row's pull matches the targets' scale, given the rows' spread in kernel space."""
        if gamma not in self._typical_Cs:
            trial = self.study.trials[0]
            rows = _sample(trial.fold.weights)
            values = trainer_for(trial, gamma).operator.block(rows, rows, True)
            spread = abs(float(values.diagonal().mean() - values.mean())) * trial.fold.weights[rows].mean()
            self._typical_Cs[gamma] = _power_of_two(self.target_scale / spread) if spread > 1e-200 else 1.0
        return self._typical_Cs[gamma]

    def gain(self, cell: Cell, over: Cell) -> bool:
        score, rival = self.study.try_cell(cell), self.study.try_cell(over)
        return score > rival + (_WORTHWHILE * abs(rival) if math.isfinite(rival) else 0)

    def along_C(self, start: Cell, factor: float, rival: Cell | None = None) -> Cell:
        """The best C near the start's. The climb is given up once it can hardly reach the rival."""
        if self.choices.Cs is not None:
            return max((start._replace(C=C) for C in sorted(self.choices.Cs)), key=self.study.try_cell)
        score, typical = self.study.try_cell, self.typical_C(start.gamma)
        best = cell = start
        while typical * 2**_C_REACH > cell.C:
            before, previous, cell = score(cell), cell, cell._replace(C=cell.C * factor)
            if self.gain(cell, best):
                best = cell
                if rival is not None and score(cell) + 2 * (score(cell) - before) < score(rival):
                    break
            # Under a small C every model may give one answer to all rows. That plateau is no summit.
            elif not (score(cell) == score(start) == before and 16 * typical > previous.C and rival is None):
                break
        while best.C <= start.C and typical / 2**_C_REACH < best.C and rival is None:
            if not self.gain(cell := best._replace(C=best.C / factor), best):
                break
            best = cell
        return best

    def along_gamma(self, best: Cell, factor: float, C_factor: float) -> Cell:
        if self.choices.gammas is not None:
            others = [
                self.carried(best, gamma, C_factor) for gamma in self.choices.gammas if gamma != best.gamma
            ]
            return max(
                [best, *(self.along_C(cell, C_factor, best) for cell in others)], key=self.study.try_cell
            )
        start = best
        for step in factor, 1 / factor:
            while abs(math.log2(best.gamma * step / self.first_gamma)) <= _GAMMA_REACH:
                cell = self.along_C(self.carried(best, best.gamma * step, C_factor), C_factor, best)
                if not self.gain(cell, best):
                    break
                best = cell
            if best != start:
                break
        return best

    def carried(self, cell: Cell, gamma: Any, C_factor: float) -> Cell:
        """Where to start at another gamma: a narrower kernel needs a smaller C."""
        narrower = not isinstance(gamma, str) and not isinstance(cell.gamma, str) and gamma > cell.gamma
        C = cell.C * self.typical_C(gamma) / self.typical_C(cell.gamma)
        return cell._replace(gamma=gamma, C=min(C, cell.C / C_factor) if narrower else C)

    def among_neighbours(self, best: Cell) -> Cell:
        cells = [best]
        if self.choices.gammas is None:
            cells += [best._replace(gamma=best.gamma * step) for step in (0.5, 2)]
        best = max(cells, key=self.study.try_cell)
        epsilons = self.choices.epsilons or [best.epsilon / 4, best.epsilon * 2]
        return max([best, *(best._replace(epsilon=epsilon) for epsilon in epsilons)], key=self.study.try_cell)


def search(study: Study, choices: Choices, first_gamma: Any) -> Study:
    """Try cells until none nearby is better. Return the study that holds the last word.

    That is `study`, unless time ran out before it had finished a cell and a subsample had.
    """
    trial = study.trials[0]
    regression = not trial.trainer.n_classes
    scale = float(trial.targets[trial.fold.weights > 0].std()) if regression else 1.0
    smaller = _subsampled(study.trials)
    coarse = study if smaller is None else study.on(smaller)
    climb = _Climb(coarse, choices, first_gamma, scale)
    epsilon = choices.epsilons[0] if choices.epsilons else _power_of_two(scale / 8)
    best = climb.along_C(Cell(climb.typical_C(first_gamma) / 2, first_gamma, epsilon), 4)
    best = climb.among_neighbours(climb.along_gamma(best, 4, 4))
    if smaller is not None and not coarse.out_of_time:
        # More rows want a smaller C for the same smoothness, and can afford a narrower kernel.
        climb.study = study
        best = climb.along_C(best._replace(C=best.C / 2), 2, best._replace(C=best.C / 2))
        if choices.gammas is None:
            while climb.gain(cell := best._replace(gamma=2 * best.gamma), best):
                best = cell
    return study if study.finished() else coarse
