"""The operator for a GPU: the rows stay on the device, and kernel values are float64 tiles of array operations."""

import copy
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.compiled.threads import slices
from widemargin.kernels.encoding import EncodedRows, Encoding
from widemargin.kernels.functions import DECAYING, Kernel
from widemargin.kernels.rounding import dense_depth, unit_rounding
from widemargin.operators.base import Operator
from widemargin.operators.cuda_device import CudaDevice

# No array on the device but the data is larger than this. A smaller tile would take less time than its launch.
TILE_VALUES = 1 << 24
_TILE_COLUMNS = 4096
# Differences are summed over this many features in one pass over a tile.
_FEATURES_AT_ONCE = 8


class _Rows:
    def __init__(self, device: CudaDevice, encoded: EncodedRows) -> None:
        store = encoded.store(np.float64)
        with device.working():
            self.values = device.xp.asarray(store.values.reshape(-1, store.width))
            self.norms = device.xp.asarray(store.norms)
        # A matrix product may add a row's terms in any order, where the tile loops take them in runs.
        self.rounding = encoded.rounding(np.float64) * (store.width / dense_depth(store.width))
        # Products are always float64, but a block may be sent back as float32.
        self.float32_rounding = self.rounding + 16 * unit_rounding(np.float32) * encoded.kernel_norms


@functools.cache
def _fused(xp: Any, function: str, degree: int) -> tuple[Any, Any, Any]:
    """`Kernel`'s steps, each as one pass over a tile. Gamma and coef0 are arguments, to spare a compilation."""

    def from_products(products: Any, left: Any, right: Any, gamma: Any, coef0: Any) -> Any:
        total = xp.maximum(left + right - 2 * products, 0) if function == "rbf" else products
        return Kernel(function, gamma, coef0, degree).shape(total, left + right, xp)

    def add_terms(total: Any, *features: Any) -> Any:
        for x, z in zip(features[::2], features[1::2], strict=True):
            total = total + Kernel(function).term(x, z, xp)
        return total

    def from_distances(distances: Any, gamma: Any) -> Any:
        return Kernel(function, gamma).shape(distances, None, xp)

    return xp.fuse(from_products), xp.fuse(add_terms), xp.fuse(from_distances)


class CudaOperator(Operator):
    """K between some rows and the reference rows X. By default the rows are those too."""

    value_cost = costs.CUDA_BLOCK_VALUE

    def __init__(self, kernel: Kernel, X: Any) -> None:
        kernel.require_built_in("device='cuda'", "Use device='cpu'.")
        if scipy.sparse.issparse(X):
            raise ValueError("device='cuda' needs dense data. Pass X.toarray(), or use device='cpu'.")
        self._device, self._kernel = CudaDevice(), kernel
        xp = self._device.xp
        # A matrix product skips no zeros, and beats taking differences at any width.
        self.encoding = Encoding(kernel, X, dense=True, expand_from=(0, 0))
        self._left = self._right = _Rows(self._device, self.encoding.reference)
        self.kernel_norms = self.encoding.reference.kernel_norms
        self.supports_float32 = bool(1e-9 < self.kernel_norms.max() < 1e9)
        # Where the norms are so large that expanding a distance would cancel, differences are taken directly.
        self._direct = kernel.function in DECAYING and not self.encoding.formula_for(np.float64).expanded
        feature_cost = costs.CUDA_DIRECT_FEATURE if self._direct else costs.CUDA_FEATURE
        self._computing_cost = costs.CUDA_VALUE + feature_cost * self.encoding.width
        with self._device.working():
            # As arrays: CuPy's fusion does arithmetic on a lone Python number in float16.
            self._parameters = [xp.full(1, float(value)) for value in (kernel.gamma, kernel.coef0)]
        self._steps = _fused(xp, kernel.function, kernel.degree if kernel.function == "poly" else 1)

    def against(self, X: Any) -> Self:
        """The operator between these rows and the same reference rows."""
        twin: Self = copy.copy(self)
        twin._left = _Rows(self._device, EncodedRows(self.encoding, X))
        return twin

    def rounding(self, dtype: FloatType) -> Vector:
        return self._left.rounding if dtype is np.float64 else self._left.float32_rounding

    def product_cost(self, rows: int, columns: int) -> float:
        values = rows + columns if self._kernel.function == "linear" else rows * columns
        return costs.CUDA_CALL + costs.CUDA_ROW * rows + values * self._computing_cost

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        xp = self._device.xp
        with self._device.working():
            out = self._device.host_matrix(len(rows), len(columns), dtype)
            for down, across, values in self._tiles(rows, columns):
                if values.shape[1] == len(columns):
                    xp.asnumpy(values.astype(out.dtype, copy=False), out=out[down])
                else:
                    out[down, across] = xp.asnumpy(values)
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: Any = None) -> Vector:
        """Always in float64. `weights` may also have a column for each of several products."""
        xp = self._device.xp
        with self._device.working():
            factors, sums = xp.asarray(weights), xp.zeros((len(rows), *weights.shape[1:]))
            if self._kernel.function == "linear":
                w = xp.zeros((self.encoding.width, *weights.shape[1:]))
                for across, Z, _ in self._gathered(self._right, xp.asarray(columns), TILE_VALUES):
                    w += Z.T @ factors[across]
                for down, X, _ in self._gathered(self._left, xp.asarray(rows), TILE_VALUES):
                    sums[down] = X @ w
            else:
                for down, across, values in self._tiles(rows, columns):
                    part = sums[down]
                    part += values.dot(factors[across])
            return xp.asnumpy(sums)

    def _gathered(self, source: _Rows, indices: Any, most: int) -> Iterator[tuple[slice, Any, Any]]:
        for run in slices(len(indices), max(1, min(most, TILE_VALUES // self.encoding.width))):
            some = indices[run]
            yield run, source.values.take(some, axis=0), source.norms.take(some)

    def _tiles(self, rows: Indices, columns: Indices) -> Iterator[tuple[slice, slice, Any]]:
        xp, (gamma, coef0) = self._device.xp, self._parameters
        from_products, add_terms, from_distances = self._steps
        row_indices, widest = xp.asarray(rows), max(_TILE_COLUMNS, TILE_VALUES // max(1, len(rows)))
        for across, Z, right in self._gathered(self._right, xp.asarray(columns), widest):
            for down, X, left in self._gathered(self._left, row_indices, TILE_VALUES // len(Z)):
                if not self._direct:
                    yield down, across, from_products(X.dot(Z.T), left[:, None], right, gamma, coef0)
                    continue
                pairs = zip(X.T[:, :, None], xp.ascontiguousarray(Z.T), strict=True)
                features, total = [side for pair in pairs for side in pair], xp.zeros(1)
                for run in slices(len(features), 2 * _FEATURES_AT_ONCE):
                    total = add_terms(total, *features[run])
                yield down, across, from_distances(total, gamma)
