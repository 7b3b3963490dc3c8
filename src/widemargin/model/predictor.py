"""A model's predictions, a chunk of rows at a time.

Decision values are always computed in float64. Labels may come sooner from a screen, and are then the same.
Either way a row's result does not depend on its batch, but for the last bits of the linear kernel's.
"""

import copy
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.compiled.threads import parallel_map
from widemargin.kernels.rounding import OVERFLOW
from widemargin.kernels.samples import count_samples, kernel_diagonal, take_samples
from widemargin.model import Model
from widemargin.model.evaluators import EVALUATORS, Evaluator, FromWeights
from widemargin.model.weights import Weights
from widemargin.operators.cuda_device import has_device
from widemargin.planning.prediction import plan_prediction

_LARGEST_CHUNK = 6 << 20
# Given a chunk of rows and the threads to use.
_Compute = Callable[[Any, int], Array]


def rows_at_once(values: int, held: int) -> int:
    """How many rows make a chunk of about `values` numbers, if each needs `held`.

    A chunk's set-up costs as much as a dozen rows do, which is worth some more memory, but not any amount.
    """
    return max(values // held, min(96, _LARGEST_CHUNK // held), 1)


class Predictor:
    """X is numeric and dense, canonical CSR, or a function's samples. Without a CUDA device, the CPU predicts."""

    def __init__(self, model: Model, device: str = "cpu") -> None:
        self._model, self._scheme = model, model.scheme
        device = device if device == "cpu" or has_device() else "cpu"
        arrays = model.kernel, model.support_vectors, model.coef, model.scheme.n_functions
        evaluator_type = EVALUATORS[plan_prediction(*arrays, device)] if len(model.support) else Evaluator
        self.evaluator = evaluator_type(model)

    def weights(self) -> Rows:
        """The linear kernel's w, a row for each decision function. Sparse if the support vectors are."""
        weights = self.evaluator.weights if isinstance(self.evaluator, FromWeights) else Weights(self._model)
        return weights.matrix()

    def decision_values(self, X: Any, threads: int = 1) -> Vector:
        """A column for each decision function."""
        return self._from_values(lambda values: values, X, threads, self._scheme.n_functions)

    def class_scores(self, X: Any, threads: int = 1) -> Vector:
        """A column for each class."""
        return self._from_values(self._scheme.scores, X, threads, self._scheme.n_classes)

    def probabilities(self, X: Any, threads: int = 1) -> Vector:
        """A column for each class. The model must have sigmoids."""
        scheme, fitted = self._scheme, (self._model.sigmoids, self._model.class_sizes)
        return self._from_values(lambda one: scheme.probabilities(one, *fitted), X, threads, scheme.n_classes)

    def predictions(self, X: Any, labels: Array, threads: int = 1) -> Array:
        """The label of each row's winner."""
        out, screen, step = np.empty(count_samples(X), labels.dtype), self.evaluator.screen, 0
        if screen is not None and screen.has_candidates(len(out)):
            # Candidates divide a chunk among the threads themselves, and want large ones.
            step = self._rows_that_fit(X, 4 * self.evaluator.chunk_values)
            step *= screen.has_candidates(step)
        return self._in_chunks(lambda *chunk: labels[self._winners(*chunk)], X, threads, out, step)

    def _from_values(self, finish: Callable[[Vector], Vector], X: Any, threads: int, width: int) -> Vector:
        out = np.empty((count_samples(X), width))
        return self._in_chunks(lambda *chunk: finish(self._exact(*chunk)), X, threads, out)

    def _rows_that_fit(self, X: Any, values: int) -> int:
        return rows_at_once(values, self._model.coefficients.numbers_held + self.evaluator.numbers_held(X))

    def _in_chunks(self, compute: _Compute, X: Any, threads: int, out: Array, step: int = 0) -> Array:
        """Given a `step`, chunks are of that size and come one at a time."""
        count, evaluator, model = len(out), self.evaluator, self._model
        vectors = model.support_vectors
        if model.kernel.is_built_in and len(model.support) and X.shape[1] != vectors.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but the model has {vectors.shape[1]}.")
        # A single function's product shares itself out. With many, the work around it needs the threads too.
        at_once = threads if self._scheme.n_functions > 1 and evaluator.is_parallel and not step else 1
        step = step or min(self._rows_that_fit(X, evaluator.chunk_values), evaluator.chunk_rows)
        # As many chunks, but even ones.
        step = math.ceil(count / math.ceil(count / step))

        def run(start: int) -> None:
            stop = min(start + step, count)
            if model.kernel.is_callable:
                chunk = take_samples(X, np.arange(start, stop)) if count > step else X
            elif scipy.sparse.issparse(X):
                chunk = X[start:stop] if count > step else X
            else:
                chunk = np.ascontiguousarray(X[start:stop], np.float64)
            out[start:stop] = compute(chunk, threads)

        parallel_map(run, range(0, count, step), threads, at_once)
        return out

    def _winners(self, X: Any, threads: int) -> Indices:
        screen = self.evaluator.screen
        if screen is None or (winners := screen.winners(X, threads)) is None:
            return self._scheme.winners(self._exact(X, threads))
        if len(doubtful := (winners < 0).nonzero()[0]):
            winners[doubtful] = self._scheme.winners(self._exact(X[doubtful], threads))
        return winners

    def _exact(self, X: Any, threads: int) -> Vector:
        sums = self.evaluator.sums(X, threads)
        if self._model.sphere:
            sums = 2 * sums - kernel_diagonal(self._model.kernel, X)[:, None]
        if np.count_nonzero(np.isfinite(sums)) < sums.size:
            raise ValueError(f"{OVERFLOW} Scale these rows as the training rows were.")
        sums += self._model.intercept
        return sums


_predictors: weakref.WeakKeyDictionary[Model, dict[str, Predictor]] = weakref.WeakKeyDictionary()


def predictor_for(model: Model, device: str = "cpu") -> Predictor:
    """A model's predictor, which is kept, with the support vectors in their converted form, while the model lives."""
    kept = _predictors.setdefault(model, {})
    if device not in kept:
        # A copy of the model, since a reference to the key would keep it alive.
        kept[device] = Predictor(copy.copy(model), device)
    return kept[device]
