"""A fitted model as plain arrays, and its predictions.

Decision values are always computed in float64. Labels are first screened in float32, and a row goes back to
float64 when rounding could have changed its label. Either way a row's result does not depend on its batch.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.compiled.threads import parallel_map, serial_blas, share_out
from widemargin.compiled.voting import count_votes, couple
from widemargin.kernels.custom import count_samples, evaluate, evaluate_diagonal, take_samples
from widemargin.kernels.encoding import Encoding, PredictionEncoding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.linear import Weights
from widemargin.kernels.operator import Operator
from widemargin.kernels.tiled import Tiled

# Nanoseconds of work for one thread's chunk of a multiclass prediction.
_CHUNK_WORK = 3e6
# Nanoseconds of work below which a screen costs more to set up than it saves.
_WORTH_SCREENING = 60e3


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
        squares = X.multiply(X).sum(axis=1) if scipy.sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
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

    # Rows are converted and evaluated in chunks of about this many numbers.
    _chunk_values = 1 << 21

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _classes(self) -> list[slice]:
        return [slice(*ends) for ends in itertools.pairwise([0, *np.cumsum(self.class_sizes).tolist()])]

    def functions(self) -> Iterator[tuple[Indices, Vector]]:
        """For each decision function: its support vectors, by position, and their coefficients."""
        places = np.arange(len(self.support))
        if len(self.coef) == 1:
            yield places, self.coef[0]
            return
        for (first, low), (second, high) in itertools.combinations(enumerate(self._classes), 2):
            coef = self.coef[second - 1, low], self.coef[first, high]
            yield np.concatenate([places[low], places[high]]), np.concatenate(coef)

    @property
    def values_held(self) -> int:
        """How many numbers one row needs at a time, while its kernel values become decision values."""
        return 4 * len(self.intercept) + int(self.class_sizes.max())

    @cached_property
    def _weights(self) -> Weights:
        coef: Any = self.coef
        if len(coef) > 1:
            places, values = zip(*self.functions(), strict=True)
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
        return self._in_chunks(lambda *chunk: self.scores_from(self._exact(*chunk)), X, threads, out)

    def predictions(self, X: Any, labels: Array, threads: int = 1) -> Array:
        """The label of the first class with the most votes. A single function gives the second unless negative."""
        out = np.empty(count_samples(X), labels.dtype)
        return self._in_chunks(lambda *chunk: labels[self._screened_winners(*chunk)], X, threads, out)

    def probabilities(self, X: Any, threads: int = 1) -> Vector:
        """A column for each class. The model must have sigmoids."""
        out = np.empty((count_samples(X), len(self.class_sizes)))
        return self._in_chunks(lambda *chunk: self._probabilities_from(self._exact(*chunk)), X, threads, out)

    def scores_from(self, values: Vector) -> Vector:
        # A value of exactly 0 is a vote for the first class here, as it is in scikit-learn's scores.
        votes, _, sums = self._votes(np.where(values == 0, 1e-300, values))
        return votes + sums / (3 * (np.abs(sums) + 1))

    def winners_from(self, values: Vector) -> Indices:
        return self._decide(values)[0]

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

    def _in_chunks(self, compute: Callable[[Any, int], Array], X: Any, threads: int, out: Array) -> Array:
        count, function = len(out), self.kernel.function
        if self._is_tiled and X.shape[1] != self.support_vectors.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model has {self.support_vectors.shape[1]}."
            )
        held = self.values_held if callable(function) or len(self.coef) > 1 else 2
        if not callable(function):
            stays_sparse = scipy.sparse.issparse(X) and (not self._is_tiled or self._encoding.sparse)
            held += X.nnz // count if stays_sparse else X.shape[1]
        step = max(96, self._chunk_values // held)
        # A single function's product shares itself out. With many, the work around it needs the threads too.
        outer = threads if len(self.coef) > 1 and not callable(function) else 1
        # Not by the number of threads: BLAS's last bits depend on a chunk's shape.
        if len(self.coef) > 1 and self._is_tiled:
            step = min(step, max(640, int(_CHUNK_WORK / len(self.support) / self._encoding.value_cost)))

        def run(start: int) -> None:
            chunk, stop = X, min(start + step, count)
            if count > step:
                chunk = take_samples(X, np.arange(start, stop)) if callable(function) else X[start:stop]
            if not callable(function) and not scipy.sparse.issparse(chunk):
                chunk = np.ascontiguousarray(chunk, np.float64)
            out[start:stop] = compute(chunk, threads)

        parallel_map(run, range(0, count, step), threads, outer)
        return out

    @cached_property
    def _is_tiled(self) -> bool:
        function = self.kernel.function
        return len(self.support) > 0 and not callable(function) and function not in ("linear", "precomputed")

    @cached_property
    def _encoding(self) -> Encoding:
        return PredictionEncoding(self.kernel, self.support_vectors)

    @cached_property
    def _pairs(self) -> Indices:
        return np.array(np.triu_indices(len(self.class_sizes), 1))

    def _exact(self, X: Any, threads: int) -> Vector:
        function, count = self.kernel.function, count_samples(X)
        if self._is_tiled:
            sums = self._precise_sums(X, threads)
        elif not len(self.support):
            sums = np.zeros((count, len(self.intercept)))
        elif function == "linear":
            sums = self._weights.products(X)
        else:
            values = evaluate(function, X, self.support_vectors) if callable(function) else X[:, self.support]
            sums = self._pair_sums(lambda part: values[:, part])
        if self.sphere:
            sums = 2 * sums - kernel_diagonal(self.kernel, X)[:, None]
        if not np.isfinite(sums).all():
            raise ValueError(
                "The kernel values overflow float64. Scale these rows as the training rows were."
            )
        return sums + self.intercept

    def _precise_sums(self, X: Any, threads: int) -> Vector:
        return self._own_sums(Tiled(self._encoding, X, threads), X.shape[0], True)

    def _own_sums(self, kernel: Operator, count: int, precise: bool) -> Vector:
        return self.kernel_sums(kernel, np.arange(count), np.arange(len(self.support)), precise)

    def kernel_sums(self, kernel: Operator, rows: Indices, columns: Indices, precise: bool) -> Vector:
        """K[rows, columns] @ coef for each function, where the operator has the support vectors at `columns`."""
        if len(self.coef) == 1:
            return kernel.product(rows, columns, self.coef[0].copy(), precise)[:, None]
        return self._pair_sums(lambda part: kernel.block(rows, columns[part], precise))

    def _pair_sums(self, values_for: Callable[[slice], Array]) -> Vector:
        """Each support vector's kernel values are computed once, for all the pairs that it serves in."""
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            if len(self.coef) == 1:
                return values_for(slice(None)) @ self.coef.T
            parts = [values_for(part) @ self.coef[:, part].T for part in self._classes]
            return self._join_pairs(np.concatenate(parts, axis=1))

    def _join_pairs(self, by_class_and_rival: Vector) -> Vector:
        (first, second), rivals = self._pairs, len(self.coef)
        halves = first * rivals + second - 1, second * rivals + first
        return by_class_and_rival.take(halves[0], axis=1) + by_class_and_rival.take(halves[1], axis=1)

    @cached_property
    def _loads(self) -> Vector | None:
        """For each function, what a row's rounding is multiplied by. None if a screen would settle few rows."""
        if not self._is_tiled or self.sphere or not (kernel := Tiled(self._encoding)).has_fast_form:
            return None
        terms = np.abs(self.coef) * kernel.sizes
        if len(terms) == 1:
            loads = terms.sum(axis=1)
        else:
            loads = self._join_pairs(
                np.concatenate([terms[:, part].sum(axis=1) for part in self._classes])[None]
            )[0]
        # Decision values are of the order of the margin, which is 1, or of a one-class model's offset.
        typical = float(np.mean(loads) * np.sort(kernel.rounding(False))[len(self.support) // 2])
        scale = 1.0 if len(self.class_sizes) > 1 else abs(self.intercept[0]) / 4
        return loads if typical < scale else None

    def _screened_winners(self, X: Any, threads: int) -> Indices:
        count = count_samples(X)
        work = count * len(self.support) * self._encoding.value_cost if self._is_tiled else 0
        if work < _WORTH_SCREENING or self._loads is None:
            return self.winners_from(self._exact(X, threads))
        kernel = Tiled(self._encoding, X, threads)
        values = self._own_sums(kernel, count, False) + self.intercept
        winners, certain = self._decide(values, kernel.rounding(False), self._loads)
        if len(doubtful := np.flatnonzero(~certain)):
            winners[doubtful] = self.winners_from(self._exact(X[doubtful], threads))
        return winners

    def _decide(self, values: Vector, *error: Vector) -> tuple[Indices, Array]:
        """The winners, and whether each would stand if row i of function j were off by rounding[i] * loads[j]."""
        if len(self.coef) == 1:
            bound = error[0] * error[1][0] if error else 0
            return (values[:, 0] >= 0).astype(np.intp), np.abs(values[:, 0]) > bound
        votes, open_votes, _ = self._votes(values, *error)
        winners, rows = votes.argmax(axis=1), np.arange(len(votes))
        reach = votes + open_votes
        reach[rows, winners] = votes[rows, winners]
        return winners, reach.argmax(axis=1) == winners

    def _votes(self, values: Vector, *error: Vector) -> Vector:
        """For each row and class: the votes that are certain, those that are open, and the summed values."""
        rounding, loads = error or (np.zeros(len(values)), np.zeros(values.shape[1]))
        tallies = np.zeros((3, len(values), len(self.class_sizes)))
        count_votes(np.ascontiguousarray(values), rounding, loads, tallies)
        return tallies
