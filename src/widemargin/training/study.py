"""Cross-validating many settings on the same rows. Each fit starts from the one at the C before it."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.solver.problem import Stop
from widemargin.training.fit import Fit, fit_model
from widemargin.training.folds import Fold
from widemargin.training.formulations import Formulation
from widemargin.training.gamma import NamedGammas
from widemargin.training.trainer import Trainer


class Cell(NamedTuple):
    """A point of the grid. A parameter that does not apply is None."""

    C: float
    gamma: Any = None
    epsilon: Any = None


class Trial(NamedTuple):
    """A fold, and the rows that it is a fold of. Trials share a trainer unless each has its own features."""

    trainer: Trainer
    gammas: NamedGammas
    targets: Array
    fold: Fold
    # The rows' weights before class weights, in the training rows and in the test rows.
    sample_weights: Array


class Outcome(NamedTuple):
    # By the name of each metric. The first one ranks the cells.
    scores: dict[str, float]
    fit_seconds: float
    score_seconds: float
    stops: set[Stop]


def trainer_for(trial: Trial, gamma: Any) -> Trainer:
    if gamma is None:
        return trial.trainer
    return trial.trainer.with_gamma(
        trial.gammas.resolve(gamma, trial.sample_weights * (trial.fold.weights > 0))
    )


class Study:
    """`outcomes` has an entry for each cell that was begun, and in it one for each trial that it finished."""

    def __init__(
        self,
        trials: Sequence[Trial],
        formulate: Callable[[Cell], Formulation],
        score: Callable[[Fit, Trial, Cell], dict[str, float]],
        on_fit: Callable[[], None] = lambda: None,
    ) -> None:
        self.trials, self._formulate, self._score, self._on_fit = trials, formulate, score, on_fit
        self.outcomes: dict[Cell, dict[int, Outcome]] = {}
        self.out_of_time = False
        self._latest: dict[Cell, list[Fit]] = {}

    def on(self, trials: Sequence[Trial]) -> "Study":
        return Study(trials, self._formulate, self._score, self._on_fit)

    def finished(self) -> list[Cell]:
        return [cell for cell, outcomes in self.outcomes.items() if len(outcomes) == len(self.trials)]

    def mean_score(self, cell: Cell) -> float:
        """Minus infinity for a cell that is unfinished, or whose score is undefined."""
        scores = [next(iter(outcome.scores.values())) for outcome in self.outcomes.get(cell, {}).values()]
        mean = math.fsum(scores) / len(scores) if len(scores) == len(self.trials) else math.nan
        return -math.inf if math.isnan(mean) else mean

    def run_grid(self, cells: Iterable[Cell]) -> None:
        """Each thread takes one trial up through the Cs of one gamma and epsilon."""
        ladders: dict[Cell, list[Cell]] = {}
        for cell in sorted(dict.fromkeys(cells), key=lambda cell: cell.C):
            ladders.setdefault(cell._replace(C=0), []).append(cell)

        def climb(job: tuple[list[Cell], int]) -> None:
            fit = None
            for cell in job[0]:
                if not self.out_of_time:
                    fit = self._visit(cell, job[1], fit)

        # Large gammas take longest, and so go first.
        jobs = [(ladder, trial) for ladder in reversed(ladders.values()) for trial in range(len(self.trials))]
        self.trials[0].trainer.map(climb, jobs)

    def try_cell(self, cell: Cell) -> float:
        """One cell's mean score, with a trial on each thread."""
        if cell not in self.outcomes and not self.out_of_time:
            ladder = cell._replace(C=0)
            starts: Sequence[Fit | None] = self._latest.pop(ladder, [None] * len(self.trials))
            fits = self.trials[0].trainer.map(
                lambda start: self._visit(cell, *start), list(enumerate(starts))
            )
            # Each ladder's fits hold a converted copy of the rows, so few are kept.
            self._latest = dict([*self._latest.items(), (ladder, fits)][-3:])
        return self.mean_score(cell)

    def _visit(self, cell: Cell, place: int, earlier: Fit | None) -> Fit:
        trial, started = self.trials[place], time.perf_counter()
        trainer = trainer_for(trial, cell.gamma) if earlier is None else earlier.trainer
        fit = fit_model(trainer, trial.targets, trial.fold.weights, self._formulate(cell), earlier)
        fitted = time.perf_counter()
        if Stop.MAX_TIME in fit.stops:
            self.out_of_time = True
        else:
            scores = self._score(fit, trial, cell)
            outcome = Outcome(scores, fitted - started, time.perf_counter() - fitted, fit.stops)
            self.outcomes.setdefault(cell, {})[place] = outcome
        self._on_fit()
        return fit


def default_score(fit: Fit, trial: Trial, tol: float, break_ties: bool = False) -> float:
    """Accuracy, or R squared, on the trial's test rows."""
    model, test = fit.outline, trial.fold.test
    truth, weights = trial.targets[test], trial.sample_weights[test]
    if not (total := weights.sum()):
        return math.nan
    values = (values for _, values in fit.values_at(test, tol / 2))
    if fit.trainer.n_classes:
        by_scores = break_ties and fit.trainer.n_classes > 2
        winners = [
            model.scores_from(part).argmax(axis=1) if by_scores else model.winners_from(part)
            for part in values
        ]
        return float(weights[np.concatenate(winners) == truth].sum() / total)
    errors = (weights * (np.concatenate(list(values))[:, 0] - truth) ** 2).sum()
    spread = (weights * (truth - (weights * truth).sum() / total) ** 2).sum()
    return math.nan if len(test) < 2 else float(1 - errors / spread) if spread else float(errors == 0)
