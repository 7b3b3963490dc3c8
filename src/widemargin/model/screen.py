"""Labels for less than the price of float64 decision values. A row is settled only when its label is certain."""

import numpy as np

from widemargin import costs
from widemargin.arrays import FloatType, Indices, Rows, Vector
from widemargin.compiled import pair_sums
from widemargin.compiled.threads import parallel_map, serial_blas
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.rounding import UNDERFLOW_L1, unit_rounding
from widemargin.lazy import cached_property
from widemargin.model import Model
from widemargin.model.coefficients import Coefficients, PairCoefficients
from widemargin.operators.tiled import Tiled

_MOST_TRIES = 4


class Screen:
    """Two short cuts: float32, and trying one class at a time.

    A class that wins all of its own pairs has won, and those use only some of the support vectors.
    """

    def __init__(self, model: Model, encoding: Encoding) -> None:
        self._model, self._encoding, self._columns = model, encoding, np.arange(len(model.support))
        self._row_cost = len(self._columns) * encoding.value_cost

    def winners(self, X: Rows, threads: int) -> Indices | None:
        """Each row's class, or -1 if that takes the float64 values. None if a screen is not worth it."""
        coefficients = self._model.coefficients
        if isinstance(coefficients, PairCoefficients) and self.has_candidates(X.shape[0]):
            return self._try_candidates(coefficients, X, threads)
        cost = (X.shape[0] + costs.PACKING_ROWS) * self._row_cost
        if cost < costs.SCREEN_PASS or not self._float32_settles:
            return None
        values, rounding = self._evaluate(coefficients, self._columns, X, threads, np.float32)
        return self._model.scheme.sure_winners(values, rounding, self._weighted_l1)

    def has_candidates(self, count: int) -> bool:
        """Whether trying one class at a time is quicker, on this many rows."""
        model, plain = self._model, self._row_cost * (count + costs.PACKING_ROWS)
        passes = min(count, 2 * model.scheme.n_groups) + 1
        if model.scheme.n_groups < 3 or plain < 4 * passes * costs.SCREEN_PASS:
            return False
        tried = self._share * self._row_cost * (costs.SCREEN_TRIES * count + costs.PACKING_ROWS * passes)
        return isinstance(model.support_vectors, np.ndarray) and tried < costs.SCREEN_SHARE * plain

    @cached_property
    def _share(self) -> float:
        """Of the support vectors, how many an average class's functions use."""
        coef = self._model.coef
        return (1 + np.count_nonzero(coef) / coef.shape[1]) / (len(coef) + 1)

    @cached_property
    def _weighted_l1(self) -> Vector:
        """For each function, what a row's rounding is multiplied by."""
        coef, norms = self._model.coef, self._encoding.reference.kernel_norms
        combined = self._model.coefficients.combined
        sums = combined(lambda part: np.einsum("ij,j->i", np.abs(coef[:, part]), norms[part])[None])
        return sums[0] + UNDERFLOW_L1 * len(norms)

    @cached_property
    def _float32_settles(self) -> bool:
        if not (kernel := Tiled(self._encoding)).supports_float32:
            return False
        # Decision values are of the order of the margin, which is 1, or of a one-class model's offset.
        typical = np.mean(self._weighted_l1) * np.sort(kernel.rounding(np.float32))[len(self._columns) // 2]
        return bool(typical < (1.0 if self._model.scheme.n_classes else abs(self._model.intercept[0]) / 4))

    def _evaluate(
        self, coefficients: Coefficients, columns: Indices, X: Rows, threads: int, dtype: FloatType
    ) -> tuple[Vector, Vector]:
        """Decision values, and each row's rounding."""
        kernel = Tiled(self._encoding, X, threads)
        values = coefficients.sums(kernel, np.arange(X.shape[0]), columns, dtype)
        values += self._model.intercept
        summing = isinstance(coefficients, PairCoefficients) * pair_sums.ROUNDINGS * unit_rounding(dtype)
        # The float64 sums have at most one addition for each column.
        summing += len(self._columns) * unit_rounding(np.float64)
        rounding = kernel.rounding(dtype) + summing * kernel.row_kernel_norms
        # The bound says nothing of a sum that overflowed. NaN makes every comparison fail.
        rounding = np.where(np.isfinite(np.einsum("ij->i", values)), rounding, np.nan)
        # The values that a label must agree with are rounded too.
        return values, rounding * (2 if dtype is np.float64 else 1)

    @cached_property
    def _classes(self) -> tuple[Vector, list[Indices]]:
        """Each class's mean support vector, and the support vectors that its functions use."""
        coefficients = self._model.coefficients
        assert isinstance(coefficients, PairCoefficients)
        parts = (self._model.support_vectors[part] for part in coefficients.classes)
        means = np.array([part.sum(axis=0) / max(1, len(part)) for part in parts])
        return means, [coefficients.serving(label) for label in range(len(means))]

    def _try_candidates(self, coefficients: PairCoefficients, X: Rows, threads: int) -> Indices:
        """A row first tries the class whose mean is nearest, and then whichever beat its last candidate by most."""
        (means, serving), weighted_l1 = self._classes, self._weighted_l1
        with serial_blas(), np.errstate(all="ignore"):
            candidates = (X @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)
        winners, needs_float64 = np.full(X.shape[0], -1), np.full(X.shape[0], not self._float32_settles)

        def attempt(rows: Indices) -> None:
            label = candidates[rows[0]]
            pairs, columns = coefficients.functions[label], serving[label]
            dtype: FloatType = np.float64 if needs_float64[rows[0]] else np.float32
            # The restricted functions are right only for the candidate's own pairs.
            restricted = coefficients.restricted(columns)
            values, rounding = self._evaluate(restricted, columns, X[rows], threads, dtype)
            leads = values[:, pairs] * np.where(np.arange(len(pairs)) < label, -1, 1)
            with np.errstate(invalid="ignore"):
                winners[rows[(leads > rounding[:, None] * weighted_l1[pairs]).all(axis=1)]] = label
            rivals, ahead = leads.argmin(axis=1), leads.min(axis=1) > 0
            candidates[rows] = np.where(ahead, label, rivals + (rivals >= label))
            needs_float64[rows] |= ahead

        for _ in range(_MOST_TRIES):
            rows = (winners < 0).nonzero()[0]
            kinds = 2 * candidates[rows] + needs_float64[rows]
            groups = [rows[kinds == kind] for kind in np.unique(kinds)]
            parallel_map(attempt, sorted(groups, key=len, reverse=True), threads)
        return winners
