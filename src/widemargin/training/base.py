"""What model selection needs of a trainer and of a fit, for kernel machines and linear ones alike."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled import clock
from widemargin.solver.problem import Limits, Stop
from widemargin.training.specification import Specification, TrainingSet

# `values_at` holds about this many numbers at a time.
HELD_OUT_VALUES = 1 << 21


class BaseTrainer(ABC):
    """What all the fits on one training set share. `fit.fit_model` makes one."""

    def __init__(self, spec: Specification, data: TrainingSet) -> None:
        self.spec, self.data, self.kernel, self.scheme = spec, data, spec.kernel, spec.scheme
        settings = spec.settings
        deadline = clock.now() + (math.inf if settings.max_seconds is None else settings.max_seconds)
        max_steps = Limits().max_steps if settings.max_steps is None else settings.max_steps
        self.limits = Limits(settings.tol, max_steps, deadline)

    @abstractmethod
    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """`work` for each item, which fits a model or a few."""

    @abstractmethod
    def typical_C(self, rows: Indices, weights: Vector, target_scale: float) -> float:
        """The C at which one row's effect matches the targets' scale, judged by a sample of the rows."""

    @abstractmethod
    def describe(self) -> str:
        """The plan, in words."""

    def with_gamma(self, gamma: float) -> Self:
        """The trainer for a smaller gamma, which shares all that does not depend on it."""
        return self


class BaseFit(ABC):
    """`weights` include the class weights."""

    trainer: Any
    targets: Array
    weights: Vector
    formulation: Any
    seconds: float

    @property
    @abstractmethod
    def stops(self) -> set[Stop]: ...

    @property
    def has_converged(self) -> bool:
        return self.stops == {Stop.CONVERGED}

    @abstractmethod
    def values_at(self, rows: Indices, tol: float) -> Iterator[tuple[Indices, Vector]]:
        """Decision values of some of the trainer's rows, in chunks, with a likely error below `tol`."""

    @abstractmethod
    def with_sigmoids(self, sigmoids: Vector) -> Self: ...
