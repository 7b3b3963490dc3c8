"""One against one: a decision function for each pair of classes, and a vote among them (Hsu and Lin, 2002)."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.voting import count_votes, couple
from widemargin.lazy import cached_property
from widemargin.model.coefficients import Coefficients, PairCoefficients
from widemargin.model.scheme import Scheme


class OneVsOne(Scheme):
    """Pairs are in the order (0, 1), (0, 2), ..., (1, 2), ... A support vector's group is its class.

    As in scikit-learn, a positive value means the pair's first class, except that with two classes it means the second.
    """

    name, is_classifier = "ovo", True

    def __init__(self, n_classes: int) -> None:
        self.n_classes = self.n_groups = n_classes
        self.n_functions, self.n_slots, self.share = math.comb(n_classes, 2), n_classes - 1, 2 / n_classes
        self.first_sign = -1 if n_classes == 2 else 1

    @cached_property
    def pairs(self) -> Array:
        """The two classes of each function."""
        classes = np.arange(self.n_classes)
        return np.array((classes[:, None] < classes).nonzero(), np.int32).T

    def members(self, labels: Indices, rows: Indices) -> list[Indices]:
        """Each class's rows among these."""
        own = labels[rows]
        ends = np.bincount(own, minlength=self.n_classes).cumsum().tolist()
        # Short integers are sorted in linear time.
        rows = rows[own.astype(np.uint16).argsort(kind="stable")]
        return [rows[start:stop] for start, stop in itertools.pairwise([0, *ends])]

    def problems(self, targets: Array, rows: Indices) -> Callable[[int], tuple[Indices, Vector]]:
        members, signs = self.members(targets, rows), np.array([1.0, -1.0]) * self.first_sign

        def problem(function: int) -> tuple[Indices, Vector]:
            both = [members[label] for label in self.pairs[function]]
            return np.concatenate(both), signs.repeat(list(map(len, both)))

        return problem

    def constants(self, targets: Array, weights: Vector) -> tuple[Indices, Vector]:
        absent = np.bincount(targets, weights, self.n_classes) == 0
        if not np.count_nonzero(absent):
            return super().constants(targets, weights)
        functions = np.flatnonzero(absent[self.pairs].any(axis=1))
        return functions, np.where(absent[self.pairs[functions, 0]], -1.0, 1.0) * self.first_sign

    def groups_of(self, targets: Array, rows: Indices) -> Indices:
        return targets[rows]

    def slots_of(self, functions: Any, groups: Array) -> Array:
        firsts, seconds = self.pairs.T
        return np.where(firsts[functions] == groups, seconds[functions] - 1, firsts[functions])

    def functions_of(self, slots: Array, groups: Array) -> Array:
        rivals = slots + (slots >= groups)
        first, second = np.minimum(groups, rivals), np.maximum(groups, rivals)
        return first * (2 * self.n_classes - first - 3) // 2 + second - 1

    def coefficients(self, coef: Vector, class_sizes: Indices) -> Coefficients:
        is_single = self.n_functions == 1
        return Coefficients(coef) if is_single else PairCoefficients(coef, class_sizes, self._slot_functions)

    @cached_property
    def _slot_functions(self) -> Array:
        classes = np.arange(self.n_classes, dtype=np.int32)
        return self.functions_of(classes[:-1], classes[:, None])

    def winners(self, values: Vector) -> Indices:
        """The first class with the most votes."""
        return super().winners(values) if self.n_functions == 1 else self._votes(values)[0].argmax(axis=1)

    def sure_winners(self, values: Vector, rounding: Vector, weighted_l1: Vector) -> Indices:
        if self.n_functions == 1:
            return super().sure_winners(values, rounding, weighted_l1)
        votes, open_votes = self._votes(values, rounding, weighted_l1)
        winners, rows = votes.argmax(axis=1), np.arange(len(votes))
        reach = votes + open_votes
        reach[rows, winners] = votes[rows, winners]
        return np.where(reach.argmax(axis=1) == winners, winners, -1)

    def scores(self, values: Vector) -> Vector:
        """Each class's votes, plus under a third for its summed decision values."""
        # A value of exactly 0 is a vote for the first class here, as it is in scikit-learn's scores.
        sums = np.zeros((len(values), self.n_classes))
        votes = self._votes(np.where(values == 0, 1e-300, values), sums=sums)[0]
        return votes + sums / (3 * (np.abs(sums) + 1))

    def probabilities(self, values: Vector, sigmoids: Any, class_sizes: Indices) -> Vector:
        """A column for each class."""
        chances = super().probabilities(values, sigmoids, class_sizes)
        if self.n_functions == 1:
            return np.hstack([chances, super().probabilities(values, -sigmoids, class_sizes)])
        # A class that had no weight has no support vectors, and no probability.
        present = class_sizes > 0 if class_sizes.any() else class_sizes == 0
        place, size = np.where(present, np.cumsum(present) - 1, -1), np.count_nonzero(present)
        out = np.empty((len(values), self.n_classes))
        couple(chances, place, np.empty((size + 1, size)), out)
        return out

    def _votes(self, values: Vector, *error: Vector, sums: Vector | None = None) -> Vector:
        """For each row and class: the votes that are certain, and those that are open."""
        rounding, weighted_l1 = error or (np.zeros(len(values)), np.zeros(self.n_functions))
        tallies = np.zeros((2, len(values), self.n_classes))
        sums = np.zeros((len(values), 0)) if sums is None else sums
        count_votes(np.ascontiguousarray(values), rounding, weighted_l1, tallies, sums)
        return tallies
