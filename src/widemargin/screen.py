"""Labels for less than the price of float64 decision values. A row is settled only when its label is certain."""

import numpy as np

from widemargin.arrays import Indices, Rows, Vector
from widemargin.compiled import pair_sums
from widemargin.compiled.threads import parallel_map, serial_blas
from widemargin.decision_functions import DecisionFunctions
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.rounding import UNDERFLOW_LOAD, unit_rounding
from widemargin.kernels.tiled import PACKING_ROWS, Tiled
from widemargin.lazy import cached_property

# Nanoseconds that a pass over some rows takes to set up.
_PASS_COST = 100e3
# The passes that a row takes with its candidates, on average and at most.
_USUAL_TRIES, _MOST_TRIES = 1.5, 4


class Screen:
    """Two short cuts: float32, and trying one class at a time.

    A class that wins all of its own pairs has won, and those use only some of the support vectors.
    """

    def __init__(
        self, functions: DecisionFunctions, intercept: Vector, encoding: Encoding, vectors: Rows
    ) -> None:
        self._functions, self._intercept = functions, intercept
        self._encoding, self._vectors = encoding, vectors
        self._columns = np.arange(vectors.shape[0])
        self._row_cost = len(self._columns) * encoding.value_cost

    def winners(self, X: Rows, threads: int) -> Indices | None:
        """Each row's class, or -1 if that takes the float64 values. None if a screen is not worth it."""
        if self.has_candidates(X.shape[0]):
            return self._try_candidates(X, threads)
        if (X.shape[0] + PACKING_ROWS) * self._row_cost < _PASS_COST or not self._float32_settles:
            return None
        values, rounding = self._evaluate(self._functions, self._columns, X, threads, False)
        return self._functions.sure_winners(values, rounding, self._loads)

    def has_candidates(self, count: int) -> bool:
        """Whether trying one class at a time is quicker, on this many rows."""
        plain = self._row_cost * (count + PACKING_ROWS)
        passes = min(count, 2 * len(self._functions.class_sizes)) + 1
        if (
            self._functions.count == 1
            or not isinstance(self._vectors, np.ndarray)
            or plain < 4 * passes * _PASS_COST
        ):
            return False
        return self._share * self._row_cost * (_USUAL_TRIES * count + PACKING_ROWS * passes) < 0.7 * plain

    @cached_property
    def _share(self) -> float:
        """Of the support vectors, how many an average class's functions use."""
        coef = self._functions.coef
        return (1 + np.count_nonzero(coef) / coef.shape[1]) / (len(coef) + 1)

    @cached_property
    def _loads(self) -> Vector:
        """For each function, what a row's rounding is multiplied by."""
        coef, sizes = self._functions.coef, self._encoding.reference.sizes
        by_class = [
            np.einsum("ij,j->i", np.abs(coef[:, part]), sizes[part])[None] for part in self._functions.classes
        ]
        return self._functions.joined(by_class)[0] + UNDERFLOW_LOAD * len(sizes)

    @cached_property
    def _float32_settles(self) -> bool:
        if not (kernel := Tiled(self._encoding)).has_fast_form:
            return False
        # Decision values are of the order of the margin, which is 1, or of a one-class model's offset.
        typical = float(np.mean(self._loads) * np.sort(kernel.rounding(False))[len(self._columns) // 2])
        return typical < (1.0 if len(self._functions.class_sizes) > 1 else abs(self._intercept[0]) / 4)

    def _evaluate(
        self, functions: DecisionFunctions, columns: Indices, X: Rows, threads: int, precise: bool
    ) -> tuple[Vector, Vector]:
        """Decision values, and each row's rounding."""
        kernel = Tiled(self._encoding, X, threads)
        values, rounding = (
            functions.sums(kernel, np.arange(X.shape[0]), columns, precise),
            kernel.rounding(precise),
        )
        # The last term is for the float64 sums, which have at most one addition for each column.
        summing = (functions.count > 1) * pair_sums.ROUNDINGS * unit_rounding(precise)
        rounding = rounding + (summing + len(self._columns) * unit_rounding(True)) * kernel.row_sizes
        values += self._intercept
        # The bound says nothing of a sum that overflowed. NaN makes every comparison fail.
        rounding = np.where(np.isfinite(np.einsum("ij->i", values)), rounding, np.nan)
        # The values that a label must agree with are rounded too.
        return values, (1 + precise) * rounding

    @cached_property
    def _means(self) -> Vector:
        parts = (self._vectors[part] for part in self._functions.classes)
        return np.array([part.sum(axis=0) / max(1, len(part)) for part in parts])

    @cached_property
    def _serving(self) -> list[Indices]:
        return [self._functions.serving(label) for label in range(len(self._means))]

    def _try_candidates(self, X: Rows, threads: int) -> Indices:
        """A row first tries the class whose mean is nearest, and then whichever beat its last candidate by most."""
        serving, loads, n_classes = self._serving, self._loads, len(self._means)
        with serial_blas(), np.errstate(all="ignore"):
            candidates = (X @ self._means.T - (self._means**2).sum(axis=1) / 2).argmax(axis=1)
        winners, precise = np.full(len(candidates), -1), np.full(len(candidates), not self._float32_settles)

        def attempt(rows: Indices) -> None:
            label, pairs = candidates[rows[0]], self._functions.pairs[candidates[rows[0]]]
            # These functions are right only for the candidate's own pairs.
            functions, columns = self._functions.restricted(serving[label]), serving[label]
            values, rounding = self._evaluate(functions, columns, X[rows], threads, bool(precise[rows[0]]))
            leads = values[:, pairs] * np.where(np.arange(n_classes - 1) < label, -1, 1)
            with np.errstate(invalid="ignore"):
                winners[rows[(leads > rounding[:, None] * loads[pairs]).all(axis=1)]] = label
            rivals, ahead = leads.argmin(axis=1), leads.min(axis=1) > 0
            candidates[rows] = np.where(ahead, label, rivals + (rivals >= label))
            precise[rows] |= ahead

        for _ in range(_MOST_TRIES):
            rows = (winners < 0).nonzero()[0]
            kinds = 2 * candidates[rows] + precise[rows]
            groups = [rows[kinds == kind] for kind in np.unique(kinds)]
            parallel_map(attempt, sorted(groups, key=len, reverse=True), threads)
        return winners
