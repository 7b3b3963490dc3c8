"""Where a prediction's kernel values come from. It depends on the model alone, so a row's batch does not matter."""

import numpy as np
import scipy.sparse

from widemargin.arrays import Rows, Vector
from widemargin.kernels.encoding import dense_if_small
from widemargin.kernels.functions import Kernel
from widemargin.planning.fit import Method, is_worth_expanding


def plan_prediction(kernel: Kernel, vectors: Rows, coef: Vector, n_functions: int, device: str) -> Method:
    if not kernel.is_built_in:
        return Method.PRECOMPUTED if kernel.is_precomputed else Method.CALLABLE
    if kernel.function == "linear" and _are_weights_small(vectors, coef, n_functions):
        return Method.LINEAR
    if device == "cuda" and not scipy.sparse.issparse(vectors):
        return Method.CUDA
    expands = n_functions == 1 and is_worth_expanding(kernel, *vectors.shape)
    return Method.POLYNOMIAL if expands and isinstance(dense_if_small(vectors), np.ndarray) else Method.TILED


def _are_weights_small(vectors: Rows, coef: Vector, n_functions: int) -> bool:
    """With many small classes, a w for each pair would be far larger than the model that it comes from."""
    count, width = vectors.shape
    if not scipy.sparse.issparse(vectors):
        return n_functions == 1 or n_functions * width <= vectors.size + coef.size
    # A sparse row reads only the part of w that it has features in.
    entries = min(n_functions * width, np.count_nonzero(coef) * vectors.nnz / count)
    return entries <= 16 * (vectors.nnz + coef.size)
