"""Cross-validating many settings on the same rows. Each fit starts from the one at the C before it."""

import functools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.solver.problem import Stop
from widemargin.training.fit import Fit, fit_model
from widemargin.training.folds import Fold
from widemargin.training.formulations import Formulation
from widemargin.training.gamma import NamedGammas
from widemargin.training.marking import Marking
from widemargin.training.target_units import TargetUnits
from widemargin.training.trainer import Trainer


class Cell(NamedTuple):
    """A point of the grid. A parameter that does not apply is None."""

    C: float
    gamma: Any = None
    epsilon: Any = None

    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(self._asdict().items()) if value is not None}

    def divided_by(self, scale: float) -> "Cell":
        """The same setting for targets that are divided by `scale`."""
        return self if self.epsilon is None else Cell(self.C / scale, self.gamma, self.epsilon / scale)


class Trial(NamedTuple):
    """A fold, and the rows that it is a fold of. Trials share a trainer unless each has its own features."""

    trainer: Trainer
    gammas: NamedGammas
    targets: Array
    fold: Fold
    # The rows' weights before class weights, in the training rows and in the test rows.
    sample_weights: Array
    # Which rows a calibration within the fold must keep together.
    groups: Array | None = None
    # The targets and the cells are in the user's units, and the fits in these.
    units: TargetUnits = TargetUnits()
    marking: Marking | None = None


class Outcome(NamedTuple):
    # By the name of each metric. The first one ranks the cells.
    scores: dict[str, float]
    fit_seconds: float
    score_seconds: float
    stops: set[Stop]


def trainer_for(
    trial: Trial, gamma: Any, at: Callable[[Trainer, float], Trainer] = Trainer.with_gamma
) -> Trainer:
    """A gamma that is a name takes its value from the training rows."""
    if gamma is None:
        return trial.trainer
    return at(trial.trainer, trial.gammas.resolve(gamma, trial.fold.sample_weights))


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
        # A trainer holds a converted copy of the rows, so few are kept.
        self._trainer_at = functools.lru_cache(len({trial.trainer for trial in trials}) + 1)(
            Trainer.with_gamma
        )

    def on(self, trials: Sequence[Trial]) -> "Study":
        return Study(trials, self._formulate, self._score, self._on_fit)

    def finished(self) -> list[Cell]:
        return [cell for cell, outcomes in self.outcomes.items() if len(outcomes) == len(self.trials)]

    def metrics(self) -> list[str]:
        return next(
            (list(one.scores) for outcomes in self.outcomes.values() for one in outcomes.values()), []
        )

    def scores(self, cell: Cell) -> Vector:
        """The deciding metric in each trial, or NaN."""
        scores = np.full(len(self.trials), np.nan)
        for place, outcome in self.outcomes.get(cell, {}).items():
            scores[place] = next(iter(outcome.scores.values()))
        return scores

    def run_grid(self, cells: Iterable[Cell]) -> None:
        """Each thread takes one trial up through the Cs of one gamma and epsilon."""
        ladders: dict[Cell, list[Cell]] = {}
        for cell in sorted(dict.fromkeys(cells), key=lambda cell: cell.C):
            ladders.setdefault(cell._replace(C=0), []).append(cell)

        def climb(job: tuple[list[Cell], int]) -> None:
            fit = None
            for cell in job[0]:
                if not self.out_of_time:
                    fit = self.visit(cell, job[1], fit)

        # Large gammas take longest, and so go first.
        jobs = [(ladder, trial) for ladder in reversed(ladders.values()) for trial in range(len(self.trials))]
        self.trials[0].trainer.map(climb, jobs)

    def visit(self, cell: Cell, place: int, earlier: Fit | None) -> Fit:
        """Fit and score one cell in one trial. `earlier` is a fit of that trial at the same gamma."""
        trial, started = self.trials[place], time.perf_counter()
        trainer = trainer_for(trial, cell.gamma, self._trainer_at) if earlier is None else earlier.trainer
        formulation = self._formulate(cell.divided_by(trial.units.scale))
        fit = fit_model(
            trainer, trial.units.standard(trial.targets), trial.fold.weights, formulation, earlier
        )
        fitted = time.perf_counter()
        # By the clock, since a small problem is solved in the one round that it gets however late it is.
        if time.monotonic() >= trainer.limits.deadline or Stop.MAX_TIME in fit.stops:
            self.out_of_time = True
        else:
            scores = self._score(fit, trial, cell)
            outcome = Outcome(scores, fitted - started, time.perf_counter() - fitted, fit.stops)
            self.outcomes.setdefault(cell, {})[place] = outcome
        self._on_fit()
        return fit


def default_score(fit: Fit, trial: Trial, break_ties: bool = False) -> float:
    """Accuracy, or R squared, on the test rows of a trial that has its marking."""
    assert trial.marking is not None
    model, test = fit.outline, trial.fold.test
    truth = trial.units.standard(trial.targets[test])
    values = (values for _, values in fit.values_at(test, fit.trainer.limits.tol / 2))
    if not fit.trainer.n_classes:
        return trial.marking.score((np.concatenate(list(values))[:, 0] - truth) ** 2)
    by_scores = break_ties and fit.trainer.n_classes > 2
    winners = [
        model.functions.scores(part).argmax(axis=1) if by_scores else model.functions.winners(part)
        for part in values
    ]
    return trial.marking.score(np.concatenate(winners) != truth)
