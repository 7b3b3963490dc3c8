"""The fold loop, which searches, calibration, permutation tests and `svm-train -v` all use."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from widemargin.model_selection.folds import FoldData
from widemargin.training.base import BaseTrainer
from widemargin.training.fit import fit_model
from widemargin.training.specification import Specification

Assessment = TypeVar("Assessment")
AtGamma = Callable[[BaseTrainer, float], BaseTrainer]
# Runs are taken up this many at a time, or as many as have this many rows in all: leave-one-out has one for each row.
_RUNS_AT_ONCE, _ROWS_AT_ONCE = 256, 1 << 20


class Candidate(NamedTuple):
    """A setting to try. None leaves a parameter as the earlier fit, or else the specification, has it."""

    C: Any = None
    gamma: Any = None
    epsilon: Any = None

    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(self._asdict().items()) if value is not None}

    def divided_by(self, scale: float) -> "Candidate":
        """The same setting for targets that are divided by `scale`."""
        return self if self.epsilon is None else Candidate(self.C / scale, self.gamma, self.epsilon / scale)

    def applied_to(self, formulation: Any) -> Any:
        given = ("C", self.C), ("epsilon", self.epsilon)
        changes = {name: float(value) for name, value in given if value is not None}
        return type(formulation)(**vars(formulation) | changes)


class Run(NamedTuple):
    """Fits of one fold at one gamma. Each starts from the one before it, and the first from `earlier`."""

    fold: FoldData
    candidates: Sequence[Candidate] = (Candidate(),)
    earlier: Any = None
    # For the caller's own use.
    number: int = 0


def gammas_at_once(spec: Specification) -> int:
    """Where runs come one at a time: the trainer's own, the best so far, the last two, and the next."""
    return 5 if spec.kernel.uses_gamma else 1


def at_gamma(trainer: BaseTrainer, gamma: float) -> BaseTrainer:
    return trainer.with_gamma(gamma)


def trainer_for(fold: FoldData, gamma: Any, at: AtGamma = at_gamma) -> BaseTrainer:
    """A gamma that is a name takes its value from the training rows."""
    trainer = fold.trainer
    return trainer if gamma is None else at(trainer, trainer.data.gammas.resolve(gamma, fold.sample_weights))


def cross_fit(
    runs: Iterable[Run],
    assess: Callable[[Any, Run, Candidate], Assessment],
    is_wanted: Callable[[], bool] = lambda: True,
    at: AtGamma = at_gamma,
) -> list[Assessment]:
    """Fit and `assess` each run's candidates, for as long as that `is_wanted`. Runs go side by side.

    The result has the last assessment of each run that made one.
    """

    def carry_out(run: Run) -> list[Assessment]:
        fold, fit, last = run.fold, run.earlier, []
        for candidate in itertools.takewhile(lambda _: is_wanted(), run.candidates):
            trainer: Any = trainer_for(fold, candidate.gamma, at) if fit is None else fit.trainer
            formulation = trainer.spec.formulation if fit is None else fit.formulation
            formulation = candidate.divided_by(fold.units.scale).applied_to(formulation)
            fit = fit_model(trainer, fold.units.standard(fold.targets), fold.weights, formulation, fit)
            last = [assess(fit, run, candidate)]
        return last

    assessments: list[Assessment] = []
    for first in (waiting := iter(runs)):
        more = itertools.islice(waiting, max(_RUNS_AT_ONCE, _ROWS_AT_ONCE // len(first.fold.weights)))
        assessments += itertools.chain(*first.fold.trainer.map(carry_out, [first, *more]))
    return assessments
