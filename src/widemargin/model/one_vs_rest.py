"""A function for each class or label, which tells the rows that have it from all the others."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.model.scheme import Scheme

# Beyond any decision value or logit. Model files and the screen's bounds need finite numbers.
_CERTAIN = 1e30


class AgainstRest(Scheme, ABC):
    """Each function is a binary classifier on all rows. Its two sides are "off", at -1, and "on", at +1."""

    is_classifier, first_sign, untrained_value = True, -1, -1.0
    # The value of a function that no row is on for.
    _never = -1.0

    @abstractmethod
    def is_on(self, targets: Array, function: int) -> Array:
        """For every row."""

    def side_totals(self, targets: Array, weights: Vector) -> Vector:
        """For each function, the weight that is off and the weight that is on."""
        return np.array(
            [np.bincount(self.is_on(targets, one), weights, 2) for one in range(self.n_functions)]
        )

    def problems(self, targets: Array, rows: Indices) -> Callable[[int], tuple[Indices, Vector]]:
        return lambda function: (rows, np.where(self.is_on(targets, function)[rows], 1.0, -1.0))

    def constants(self, targets: Array, weights: Vector) -> tuple[Indices, Vector]:
        totals = self.side_totals(targets, weights)
        functions = np.flatnonzero(~totals.all(axis=1))
        return functions, np.where(totals[functions, 1] > 0, 1.0, self._never)

    def settle_sigmoids(self, sigmoids: Vector, targets: Array, weights: Vector) -> None:
        functions, values = self.constants(targets, weights)
        sigmoids[0, functions], sigmoids[1, functions] = 0.0, np.sign(values) * _CERTAIN


class OneVsRest(AgainstRest):
    """Targets are class labels, and the largest value wins (Rifkin and Klautau, 2004).

    A support vector's group is its class.
    """

    # Every other function may be far below -1, and a class that had no weight must still lose.
    name, _never = "ovr", -_CERTAIN

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.n_classes = self.n_groups = n_classes

    def is_on(self, targets: Array, function: int) -> Array:
        return targets == function

    def groups_of(self, targets: Array, rows: Indices) -> Indices:
        return targets[rows]

    def winners(self, values: Vector) -> Indices:
        """The first class with the largest value."""
        return values.argmax(axis=1)

    def sure_winners(self, values: Vector, rounding: Vector, weighted_l1: Vector) -> Indices:
        errors, winners = rounding[:, None] * weighted_l1, self.winners(values)
        with np.errstate(invalid="ignore"):
            least = np.take_along_axis(values - errors, winners[:, None], 1)
            beaten = np.count_nonzero(values + errors < least, axis=1)
        return np.where(beaten == self.n_classes - 1, winners, -1)

    def probabilities(self, values: Vector, sigmoids: Any, class_sizes: Any = None) -> Vector:
        """The classes' own chances, scaled to add up to 1 (Zadrozny and Elkan, 2002)."""
        # In logarithms, since far from the training rows every chance may underflow.
        logs = -np.logaddexp(0, values * sigmoids[0] - sigmoids[1])
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True)


class MultiLabel(AgainstRest):
    """Targets have a column of 0 and 1 for each label, and so do the answers."""

    name = "multilabel"

    def is_on(self, targets: Array, function: int) -> Array:
        return targets[:, function] > 0

    def winners(self, values: Vector) -> Array:
        """1 for each label whose value is positive."""
        return (values > 0).view(np.int8)

    def sure_winners(self, values: Vector, rounding: Vector, weighted_l1: Vector) -> Array:
        return np.where(np.abs(values) > rounding[:, None] * weighted_l1, self.winners(values), np.int8(-1))

    def probabilities(self, values: Vector, sigmoids: Any, class_sizes: Any = None) -> Vector:
        """Each label's chance of being on."""
        return super().probabilities(values, -sigmoids, class_sizes)
