"""A fitted model as plain arrays, and its predictions.

Decision values are always computed in float64. Labels may come sooner from a screen, and are then the same.
Either way a row's result does not depend on its batch, but for the last bits of the linear kernel's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.compiled.threads import parallel_map, share_out
from widemargin.compiled.voting import couple
from widemargin.decision_functions import FEWEST_COLUMNS, DecisionFunctions
from widemargin.kernels.custom import count_samples, evaluate, evaluate_diagonal, take_samples
from widemargin.kernels.encoding import Encoding, PredictionEncoding, dense_norms
from widemargin.kernels.functions import Kernel
from widemargin.kernels.linear import Weights, is_worth_forming
from widemargin.kernels.operator import Precomputed
from widemargin.kernels.polynomial import Expansion, is_worth_expanding
from widemargin.kernels.tiled import Tiled
from widemargin.lazy import cached_property
from widemargin.screen import Screen

Compute = Callable[[Any, int], Array]
# Rows are converted and evaluated in chunks of about this many numbers, and at most this many.
_CHUNK_VALUES, _LARGEST_CHUNK = 1 << 22, 6 << 20
# Nanoseconds of work for one thread's chunk of a multiclass prediction.
_CHUNK_WORK = 3e6


def rows_at_once(values: int, held: int) -> int:
    """How many rows make a chunk of about `values` numbers, if each needs `held`.

    A chunk's set-up costs as much as a dozen rows do, which is worth some more memory, but not any amount.
    """
    return max(values // held, min(96, _LARGEST_CHUNK // held), 1)


def keep_support_vectors(kernel: Kernel, X: Any, support: Indices, threads: int) -> Any:
    if kernel.function == "precomputed":
        return np.empty((0, 0))
    if callable(kernel.function) or not isinstance(X, np.ndarray):
        return take_samples(X, support)
    # On very wide rows this copy is a good part of the fit.
    vectors = np.empty((len(support), X.shape[1]))
    share_out(
        lambda part: X.take(support[part], 0, vectors[part], "clip"), len(support), vectors.size, threads
    )
    return vectors


def kernel_diagonal(kernel: Kernel, X: Any) -> Vector:
    """K(x, x) for each sample."""
    if callable(kernel.function):
        return evaluate_diagonal(kernel.function, X)
    if kernel.function == "precomputed":
        return X.diagonal().copy()
    with np.errstate(over="ignore", invalid="ignore"):
        squares = X.multiply(X).sum(axis=1) if scipy.sparse.issparse(X) else dense_norms(X)
        return kernel.diagonal(np.asarray(squares).ravel())


@dataclass(frozen=True, eq=False)
class Model:
    """The arrays have scikit-learn's layouts and signs.

    A classifier's support vectors are grouped by class, `class_sizes` to each. Each has a row of `coef` for
    each other class, in order. Any other model has one group and one row.
    """

    kernel: Kernel
    # Dense or CSR. Empty for a precomputed kernel; samples of any kind for a kernel function.
    support_vectors: Any
    support: Indices
    coef: Vector
    intercept: Vector
    class_sizes: Indices
    # The decision value is 2 K @ coef - K(x, x) + intercept, rather than K @ coef + intercept.
    sphere: bool = False
    # Rows A and B, for a classifier with probabilities. The first class of a pair has chance
    # 1 / (1 + exp(A * value + B)), with the value's sign as LIBSVM has it: positive for the first class.
    sigmoids: Vector | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def functions(self) -> DecisionFunctions:
        return DecisionFunctions(self.coef, self.class_sizes)

    @property
    def values_held(self) -> int:
        """How many numbers one row needs at a time, while its kernel values become decision values."""
        return 2 * len(self.intercept) + min(len(self.support), FEWEST_COLUMNS)

    @cached_property
    def _weights(self) -> Weights:
        coef: Any = self.coef
        if len(coef) > 1:
            places, values = zip(*self.functions, strict=True)
            starts = np.cumsum([0, *map(len, places)])
            shape = len(places), len(self.support)
            coef = scipy.sparse.csr_array((np.concatenate(values), np.concatenate(places), starts), shape)
        return Weights(coef, self.support_vectors)

    @property
    def weights(self) -> Rows:
        """The linear kernel's w, a row for each decision function. Sparse if the support vectors are."""
        return self._weights.matrix()

    def decision_values(self, X: Any, threads: int = 1) -> Vector:
        """A column for each decision function. X is numeric and dense, canonical CSR, or a function's samples."""
        return self._in_chunks(self._exact, X, threads, np.empty((count_samples(X), len(self.intercept))))

    def class_scores(self, X: Any, threads: int = 1) -> Vector:
        """A column for each class: its votes, plus under a third for its summed decision values."""
        out = np.empty((count_samples(X), len(self.class_sizes)))
        return self._in_chunks(lambda *chunk: self.functions.scores(self._exact(*chunk)), X, threads, out)

    def predictions(self, X: Any, labels: Array, threads: int = 1) -> Array:
        """The label of the first class with the most votes. A single function gives the second unless negative."""
        out = np.empty(count_samples(X), labels.dtype)

        def compute(chunk: Any, threads: int) -> Array:
            return labels[self._winners(chunk, threads)]

        if self._screen is not None and self._screen.has_candidates(len(out)):
            # Candidates divide a chunk among the threads themselves, and want large ones.
            step = self._rows_that_fit(X, 4 * _CHUNK_VALUES)
            if self._screen.has_candidates(step):
                return self._in_steps(compute, X, threads, out, step, 1)
        return self._in_chunks(compute, X, threads, out)

    def probabilities(self, X: Any, threads: int = 1) -> Vector:
        """A column for each class. The model must have sigmoids."""
        out = np.empty((count_samples(X), len(self.class_sizes)))
        return self._in_chunks(lambda *chunk: self._probabilities_from(self._exact(*chunk)), X, threads, out)

    def _probabilities_from(self, values: Vector) -> Vector:
        assert self.sigmoids is not None
        (slopes, offsets), binary = self.sigmoids, len(self.coef) == 1
        exponents = values * (-slopes if binary else slopes) + offsets
        with np.errstate(over="ignore"):
            chances = 1 / (1 + np.exp(np.hstack([exponents, -exponents]) if binary else exponents))
        if binary:
            return chances
        # A class that had no weight has no support vectors, and no probability.
        present = self.class_sizes > 0 if self.class_sizes.any() else self.class_sizes == 0
        place, size = np.where(present, np.cumsum(present) - 1, -1), np.count_nonzero(present)
        out = np.empty((len(values), len(place)))
        couple(chances, place, np.empty((size + 1, size)), out)
        return out

    def _rows_that_fit(self, X: Any, values: int) -> int:
        held = self.values_held if len(self.coef) > 1 else 4
        if callable(self.kernel.function):
            held += len(self.support)
        else:
            stays_sparse = scipy.sparse.issparse(X) and (not self._is_tiled or self._encoding.sparse)
            held += X.nnz // X.shape[0] if stays_sparse else X.shape[1]
        return rows_at_once(values, held)

    def _in_chunks(self, compute: Compute, X: Any, threads: int, out: Array) -> Array:
        step, many = self._rows_that_fit(X, _CHUNK_VALUES), len(self.coef) > 1
        if many and self._is_tiled:
            step = min(step, max(320, int(_CHUNK_WORK / len(self.support) / self._encoding.value_cost)))
        # A single function's product shares itself out. With many, the work around it needs the threads too.
        at_once = threads if many and not callable(self.kernel.function) else 1
        return self._in_steps(compute, X, threads, out, step, at_once)

    def _in_steps(self, compute: Compute, X: Any, threads: int, out: Array, step: int, at_once: int) -> Array:
        count, function = len(out), self.kernel.function
        if self._is_tiled and X.shape[1] != self.support_vectors.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model has {self.support_vectors.shape[1]}."
            )
        # As many chunks, but even ones.
        step = math.ceil(count / math.ceil(count / step))

        def run(start: int) -> None:
            chunk, stop = X, min(start + step, count)
            if count > step:
                chunk = take_samples(X, np.arange(start, stop)) if callable(function) else X[start:stop]
            if not callable(function) and not scipy.sparse.issparse(chunk):
                chunk = np.ascontiguousarray(chunk, np.float64)
            out[start:stop] = compute(chunk, threads)

        parallel_map(run, range(0, count, step), threads, at_once)
        return out

    @cached_property
    def _is_tiled(self) -> bool:
        function = self.kernel.function
        if not len(self.support) or callable(function) or function == "precomputed":
            return False
        return function != "linear" or not is_worth_forming(self.coef, self.support_vectors)

    @cached_property
    def _encoding(self) -> Encoding:
        return PredictionEncoding(self.kernel, self.support_vectors)

    @cached_property
    def _polynomial(self) -> Callable[[Vector, int], Vector] | None:
        if len(self.coef) > 1 or not is_worth_expanding(self._encoding):
            return None
        expansion = Expansion(self._encoding)
        return partial(expansion.sums, expansion.matrix(self._encoding.reference.given, self.coef[0]))

    @cached_property
    def _screen(self) -> Screen | None:
        if not self._is_tiled or self.sphere or self._polynomial:
            return None
        return Screen(self.functions, self.intercept, self._encoding, self.support_vectors)

    def _winners(self, X: Any, threads: int) -> Indices:
        winners = None if self._screen is None else self._screen.winners(X, threads)
        if winners is None:
            return self.functions.winners(self._exact(X, threads))
        if len(doubtful := (winners < 0).nonzero()[0]):
            winners[doubtful] = self.functions.winners(self._exact(X[doubtful], threads))
        return winners

    def _exact(self, X: Any, threads: int) -> Vector:
        function, count = self.kernel.function, count_samples(X)
        if self._is_tiled:
            sums = self._precise_sums(X, threads)
        elif not len(self.support):
            sums = np.zeros((count, len(self.intercept)))
        elif function == "linear":
            sums = self._weights.products(X)
        else:
            values = evaluate(function, X, self.support_vectors) if callable(function) else X
            columns = np.arange(len(self.support)) if callable(function) else self.support
            sums = self.functions.sums(Precomputed(values, threads), np.arange(count), columns, True)
        if self.sphere:
            sums = 2 * sums - kernel_diagonal(self.kernel, X)[:, None]
        if np.count_nonzero(np.isfinite(sums)) < sums.size:
            raise ValueError(
                "The kernel values overflow float64. Scale these rows as the training rows were."
            )
        sums += self.intercept
        return sums

    def _precise_sums(self, X: Any, threads: int) -> Vector:
        if self._polynomial:
            return self._polynomial(X.toarray() if scipy.sparse.issparse(X) else X, threads)[:, None]
        rows, columns = np.arange(X.shape[0]), np.arange(len(self.support))
        return self.functions.sums(Tiled(self._encoding, X, threads), rows, columns, True)
