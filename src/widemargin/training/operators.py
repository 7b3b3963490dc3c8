"""Choosing the operator for a training set, by what the whole job will ask of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.compiled.tiles import Store
from widemargin.kernels.custom import Custom, count_samples, evaluate
from widemargin.kernels.device import OnDevice
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.functions import USES_GAMMA, Kernel
from widemargin.kernels.linear import Linear, gram_matrix, gram_roundings
from widemargin.kernels.operator import Operator, Precomputed
from widemargin.kernels.polynomial import Polynomial, is_worth_expanding
from widemargin.kernels.resident import Bounds, Resident, measure_all_pairs
from widemargin.kernels.rounding import unit_rounding
from widemargin.kernels.tiled import FLOAT64_EFFORT, Tiled

# A kernel function is called once for all pairs up to this many rows.
_FEW_ROWS = 2048
# Nanoseconds that a value takes in all, going to fresh memory and coming back: in a whole matrix, and in a cache.
_KEEPING_COST, _CACHING_COST = 8.0, 12.0
_LISTS_SEARCH_EFFORT = 2.5
# Up to this many rows a class, whole blocks that the pairs share beat the working-set loop.
SMALL_CLASS = 640


class Job(NamedTuple):
    """About `fits` models of `rows` rows. `n_classes` is 0 for a single function."""

    rows: int
    n_classes: int = 0
    fits: float = 1

    @property
    def shares_blocks(self) -> bool:
        return self.n_classes > 2 and self.rows <= SMALL_CLASS * self.n_classes

    @property
    def values_a_model(self) -> float:
        """About how many float32 kernel values are computed if none are kept, or their worth in float64 ones."""
        if self.shares_blocks:
            return 0.55 * FLOAT64_EFFORT * self.rows**2
        each = 2 * self.rows / max(self.n_classes, 2)
        return math.comb(max(self.n_classes, 2), 2) * each * min(FLOAT64_EFFORT * each, max(1100, each / 4))


def refuse_overflow(operator: Operator) -> None:
    if not operator.sizes.max() < 1e150:
        raise ValueError("The kernel values overflow float64. Scale the data, or lower gamma or degree.")


def keeping_all_saves(job: Job, cost: float, support_share: float, free_share: float) -> bool:
    """Whether half of all pairs in float64 cost less than the support vectors' lines and the check of the free ones."""
    lines, checked = support_share * (1 - support_share / 2), free_share * (support_share - free_share / 2)
    # Between them, the class pairs compute the values within a class many times.
    repeats = 2 - 2 / max(job.n_classes, 2)
    return cost + _KEEPING_COST < repeats * (lines * (cost + _CACHING_COST) + 2 * checked * cost)


class Operators:
    """The operator for a kernel on X, at its gamma or any smaller one.

    X is as `Encoding` takes it, a square matrix for "precomputed", or samples for a kernel function.
    """

    def __init__(self, X: Any, kernel: Kernel, device: str, job: Job, room: int, threads: int) -> None:
        self._X, self._kernel, self._device, self._threads = X, kernel, device, threads
        self._measures: Any = None
        self._encoding: Encoding | None = None
        count, function = count_samples(X), kernel.function
        gram_bytes, values = 8 * count**2, job.fits * job.values_a_model
        fits, self.bytes_held = gram_bytes <= 0.75 * room, 0
        if device == "cuda":
            self._first: Operator = OnDevice(kernel, X)
            self._encoding = self._first.encoding
        elif function == "precomputed":
            self._first = Precomputed(X, threads)
        elif callable(function) and fits and (count <= _FEW_ROWS or values > count**2):
            self._first, self.bytes_held = Precomputed(evaluate(function, X, X)), gram_bytes
        elif callable(function):
            self._first = Custom(function, X)
        elif function == "linear" and isinstance(X, np.ndarray) and X.shape[1] >= max(count, 256) and fits:
            gram = gram_matrix(X, threads)
            sizes = np.sqrt(gram.diagonal())
            bounds = Bounds(sizes, sizes, 32 * unit_rounding(True) * sizes, gram_roundings(X.shape[1]))
            self._first, self.bytes_held = Resident(gram, bounds, threads), gram_bytes
        else:
            self._encoding = encoding = Encoding(kernel, X)
            # Half the pairs in float64 and their fresh memory, against what reading them back saves.
            cost = encoding.value_cost
            # A search's products are small, and with rare features they spend most of their time making lists.
            saving = (
                cost * (_LISTS_SEARCH_EFFORT if job.fits > 1 and encoding.panels.has_lists else 1)
                - Resident.value_cost
            )
            if fits and count**2 * (FLOAT64_EFFORT / 2 * cost + _KEEPING_COST) < values * saving:
                self._measures, self.bytes_held = measure_all_pairs(encoding, threads), gram_bytes
            self._first = self._on_encoding(kernel, encoding)

    def store(self) -> Store | None:
        """The rows, where they are plain numbers."""
        return None if self._encoding is None else self._encoding.reference.store(True)

    def at(self, kernel: Kernel) -> Operator:
        if kernel == self._kernel or kernel.function not in USES_GAMMA:
            operator = self._first
        elif self._device == "cuda":
            operator = OnDevice(kernel, self._X)
        else:
            reusable = self._measures is not None and self._encoding
            operator = self._on_encoding(kernel, reusable or Encoding(kernel, self._X))
        refuse_overflow(operator)
        return operator

    def _on_encoding(self, kernel: Kernel, encoding: Encoding) -> Operator:
        if self._measures is None and is_worth_expanding(encoding):
            return Polynomial(encoding, self._threads)
        if self._measures is None:
            return (Linear if kernel.function == "linear" else Tiled)(encoding, threads=self._threads)
        formula = encoding.formula._replace(gamma=kernel.gamma) if kernel.function in USES_GAMMA else None
        # The roundings at the encoding's gamma are no fewer than those at a smaller one, and grow with a larger.
        rows, growth = encoding.reference, max(1, kernel.gamma / max(encoding.kernel.gamma, 1e-300))
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = kernel.sizes(rows.store(True).norms)
            rounding = growth * rows.relative_error(True) * sizes
        return Resident(self._measures, Bounds(sizes, sizes, rounding), self._threads, formula)
