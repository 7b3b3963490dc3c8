"""A model's sums over its support vectors in float64, by each method that a prediction may be planned with."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from widemargin import costs
from widemargin.arrays import Vector
from widemargin.kernels.encoding import Encoding
from widemargin.kernels.samples import count_samples, evaluate
from widemargin.model import Model
from widemargin.model.screen import Screen
from widemargin.model.weights import Weights
from widemargin.operators.cuda import CudaOperator
from widemargin.operators.given import Precomputed
from widemargin.operators.polynomial import Expansion
from widemargin.operators.tiled import Tiled
from widemargin.planning.fit import Method


class Evaluator:
    """This one is for a model with no support vectors."""

    # Rows come in chunks of about this many numbers, and of at most this many rows.
    chunk_values, chunk_rows = 1 << 22, 1 << 62
    # Whether threads may each take a chunk, and whether a sparse one stays sparse.
    is_parallel = keeps_sparse = True
    screen: Screen | None = None

    def __init__(self, model: Model) -> None:
        self.model, self.columns = model, np.arange(len(model.support))

    def sums(self, X: Any, threads: int) -> Vector:
        """K(X, support vectors) @ coef, with a column for each function."""
        return np.zeros((count_samples(X), len(self.model.intercept)))

    def numbers_held(self, X: Any) -> int:
        """For each row of a chunk."""
        if self.model.kernel.is_callable:
            return len(self.columns)
        return X.nnz // X.shape[0] if self.keeps_sparse and scipy.sparse.issparse(X) else X.shape[1]


class FromMatrix(Evaluator):
    def sums(self, X: Any, threads: int) -> Vector:
        kernel, model = Precomputed(X, threads), self.model
        return model.coefficients.sums(kernel, np.arange(len(X)), model.support, np.float64)


class FromFunction(Evaluator):
    is_parallel = False

    def sums(self, X: Any, threads: int) -> Vector:
        kernel = Precomputed(evaluate(self.model.kernel.function, X, self.model.support_vectors), threads)
        return self.model.coefficients.sums(kernel, np.arange(count_samples(X)), self.columns, np.float64)


class FromWeights(Evaluator):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.weights = Weights(model)

    def sums(self, X: Any, threads: int) -> Vector:
        return self.weights.products(X)


class FromTiles(Evaluator):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        expand_from = costs.EXPAND_FLOAT32, costs.EXPAND_PREDICTION
        self.encoding = Encoding(model.kernel, model.support_vectors, expand_from=expand_from)
        self.keeps_sparse = self.encoding.sparse
        self.screen = None if model.sphere else Screen(model, self.encoding)
        if model.scheme.n_functions > 1:
            self.chunk_rows = max(320, int(costs.THREAD_CHUNK / len(self.columns) / self.encoding.value_cost))

    def sums(self, X: Any, threads: int) -> Vector:
        kernel = Tiled(self.encoding, X, threads)
        return self.model.coefficients.sums(kernel, np.arange(X.shape[0]), self.columns, np.float64)


class FromPolynomial(Evaluator):
    keeps_sparse = False

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        encoding = Encoding(model.kernel, model.support_vectors, dense=True)
        self._expansion = Expansion(encoding)
        self._matrix = self._expansion.matrix(encoding.reference.given, model.coef[0])

    def sums(self, X: Any, threads: int) -> Vector:
        X = X.toarray() if scipy.sparse.issparse(X) else X
        return self._expansion.sums(self._matrix, X, threads)[:, None]


class FromDevice(Evaluator):
    # Each call to the device has a fixed cost, which threads do not share out: few, large chunks are quickest.
    chunk_values, is_parallel, keeps_sparse = 1 << 25, False, False

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._operator = CudaOperator(model.kernel, model.support_vectors)

    def sums(self, X: Any, threads: int) -> Vector:
        product, coef = partial(self._operator.against(X).product, np.arange(X.shape[0])), self.model.coef
        return self.model.coefficients.combined(lambda part: product(self.columns[part], coef[:, part].T))


EVALUATORS: dict[Method, type[Evaluator]] = {
    Method.PRECOMPUTED: FromMatrix,
    Method.CALLABLE: FromFunction,
    Method.LINEAR: FromWeights,
    Method.TILED: FromTiles,
    Method.POLYNOMIAL: FromPolynomial,
    Method.CUDA: FromDevice,
}
