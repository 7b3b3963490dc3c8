"""How targets become decision functions, and how those functions' values become an answer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.model.coefficients import Coefficients

# Some coefficients: for each, its function, its row or support vector, and its value.
Entries = tuple[Indices, Indices, Vector]


class Scheme:
    """A function for each column of the targets, trained on all rows. Other schemes are subclasses.

    Support vectors are stored by group. Each has a slot, which is a row of `coef`, for each function that it can
    serve in. Here there is one group, and a function's slot is its number.
    """

    # 0 unless the targets are class labels, which count from 0.
    n_classes = 0
    n_groups = 1
    # Of the rows, in the problem of an average function.
    share = 1.0
    # A decision value times this has LIBSVM's sign, which is positive for the first class.
    first_sign = 1

    def __init__(self, n_functions: int = 1) -> None:
        self.n_functions = self.n_slots = n_functions

    def problems(self, targets: Array, rows: Indices) -> Callable[[int], tuple[Indices, Vector]]:
        """What gives a function's own rows among these, and their targets in its problem."""
        return lambda function: (rows, targets.reshape(len(targets), -1)[rows, function])

    def constants(self, targets: Array, weights: Vector) -> tuple[Indices, Vector]:
        """The functions that the rows with a weight leave nothing to learn for, and their values."""
        return np.zeros(0, np.intp), np.zeros(0)

    def groups_of(self, targets: Array, rows: Indices) -> Indices:
        return np.zeros(len(rows), np.intp)

    def slots_of(self, functions: Any, groups: Array) -> Any:
        return functions

    def functions_of(self, slots: Array, groups: Array) -> Array:
        return slots

    def pack(self, entries: Callable[[], Iterable[Entries]], targets: Array) -> tuple[Array, Vector, Array]:
        """A model's `support`, `coef` and `class_sizes`. The entries are gone through twice, as they may be many."""
        places = np.zeros(len(targets), np.intp)
        for _, rows, _ in entries():
            places[rows] = 1
        groups = self.groups_of(targets, support := places.nonzero()[0])
        support, coef = support[groups.argsort(kind="stable")], np.zeros((self.n_slots, len(support)))
        places[support] = np.arange(len(support))
        for functions, rows, values in entries():
            coef[self.slots_of(functions, self.groups_of(targets, rows)), places[rows]] = values
        return support, coef, np.bincount(groups, minlength=self.n_groups)

    def unpack(self, coef: Vector, class_sizes: Indices) -> Entries:
        """The coefficients that are not 0."""
        slots, vectors = coef.nonzero()
        groups = np.arange(self.n_groups).repeat(class_sizes)[vectors]
        return self.functions_of(slots, groups), vectors, coef[slots, vectors]

    def coefficients(self, coef: Vector, class_sizes: Indices) -> Coefficients:
        return Coefficients(coef)

    def winners(self, values: Vector) -> Indices:
        """Each row's answer, as a place among the labels. A single function gives the second unless it is negative."""
        return (values[:, 0] >= 0).astype(np.intp) if self.n_functions == 1 else values.argmax(axis=1)

    def sure_winners(self, values: Vector, rounding: Vector, weighted_l1: Vector) -> Indices:
        """`winners`, or -1 where that may change if row i of function j is off by rounding[i] * weighted_l1[j]."""
        is_sure = (np.abs(values[:, 0]) > rounding * weighted_l1[0]) & (self.n_functions == 1)
        return np.where(is_sure, self.winners(values), -1)

    def scores(self, values: Vector) -> Vector:
        """A column for each class."""
        return values

    def probabilities(self, values: Vector, sigmoids: Any, class_sizes: Indices) -> Vector:
        """Here, each function's chance of its first class."""
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(values * (self.first_sign * sigmoids[0]) + sigmoids[1]))
