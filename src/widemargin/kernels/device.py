"""The operator for a GPU: the rows stay on the card, and kernel values are float64 tiles of array operations."""

import functools
from collections.abc import Iterator
from typing import Any

import scipy.sparse

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.threads import raise_if_abandoned
from widemargin.kernels.card import Card
from widemargin.kernels.encoding import EncodedRows, Encoding
from widemargin.kernels.functions import BUILT_IN, DECAYING, Kernel
from widemargin.kernels.operator import Operator, float_type
from widemargin.kernels.rounding import dense_depth, unit_rounding

# No array on the card but the data is larger than this. A smaller tile would take less time than its launch.
TILE_VALUES = 1 << 24
_TILE_COLUMNS = 4096
# Differences are summed over this many features in one pass over a tile.
_FEATURES_AT_ONCE = 8
# Nanoseconds: for a call's launches and waits, and for the host's work on each row.
_CALL_COST, _ROW_COST = 400e3, 20.0


class _MatrixEncoding(Encoding):
    """A matrix product skips no zeros, and beats taking differences at any width."""

    sparse_density = 0.0
    narrowest_expanded = 0, 0


class _Rows:
    def __init__(self, card: Card, encoded: EncodedRows) -> None:
        store = encoded.store(True)
        with card.working():
            self.values = card.xp.asarray(store.values.reshape(-1, store.width))
            self.norms = card.xp.asarray(store.norms)
        # A matrix product may add a row's terms in any order, where the tile loops take them in runs.
        self.rounding = encoded.rounding(True) * (store.width / dense_depth(store.width))
        # Products are always float64, but a block that need not be precise is sent back as float32.
        self.fast_rounding = self.rounding + 16 * unit_rounding(False) * encoded.sizes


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


def _runs(count: int, step: int) -> Iterator[slice]:
    for start in range(0, count, step):
        raise_if_abandoned()
        yield slice(start, start + step)


class OnDevice(Operator):
    """K between some rows and the reference rows X. By default the rows are those too."""

    # In a block, where most of a value's time goes on sending it to the host.
    value_cost = 0.2

    def __init__(self, kernel: Kernel, X: Any) -> None:
        if kernel.function not in BUILT_IN:
            kind = "a kernel function" if callable(kernel.function) else "a precomputed kernel"
            raise ValueError(f"device='cuda' covers the built-in kernels, not {kind}. Use device='cpu'.")
        if scipy.sparse.issparse(X):
            raise ValueError("device='cuda' needs dense data. Pass X.toarray(), or use device='cpu'.")
        self._card, self._kernel = Card(), kernel
        self.encoding = _MatrixEncoding(kernel, X)
        self._left = self._right = _Rows(self._card, self.encoding.reference)
        self.sizes = self.encoding.reference.sizes
        self.has_fast_form = bool(1e-9 < self.sizes.max() < 1e9)
        # Where the norms are so large that expanding a distance would cancel, differences are taken directly.
        self._direct = kernel.function in DECAYING and not self.encoding.formula_for(True).expanded
        self._computing_cost = 0.018 + (1e-3 if self._direct else 3e-5) * self.encoding.width
        with self._card.working():
            # As arrays: CuPy's fusion does arithmetic on a lone Python number in float16.
            self._parameters = [self._card.xp.full(1, float(value)) for value in (kernel.gamma, kernel.coef0)]
        self._steps = _fused(
            self._card.xp, kernel.function, kernel.degree if kernel.function == "poly" else 1
        )

    def against(self, X: Any) -> "OnDevice":
        """The operator between these rows and the same reference rows."""
        twin = object.__new__(OnDevice)
        vars(twin).update(vars(self), _left=_Rows(self._card, EncodedRows(self.encoding, X)))
        return twin

    def rounding(self, precise: bool) -> Vector:
        return self._left.rounding if precise else self._left.fast_rounding

    def product_cost(self, rows: int, columns: int) -> float:
        values = rows + columns if self._kernel.function == "linear" else rows * columns
        return _CALL_COST + _ROW_COST * rows + values * self._computing_cost

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        xp = self._card.xp
        with self._card.working():
            out = self._card.host_matrix(len(rows), len(columns), float_type(precise))
            for down, across, values in self._tiles(rows, columns):
                if values.shape[1] == len(columns):
                    xp.asnumpy(values.astype(out.dtype, copy=False), out=out[down])
                else:
                    out[down, across] = xp.asnumpy(values)
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        """`weights` may also have a column for each of several products."""
        xp = self._card.xp
        with self._card.working():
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
        for run in _runs(len(indices), max(1, min(most, TILE_VALUES // self.encoding.width))):
            some = indices[run]
            yield run, source.values.take(some, axis=0), source.norms.take(some)

    def _tiles(self, rows: Indices, columns: Indices) -> Iterator[tuple[slice, slice, Any]]:
        xp, (gamma, coef0) = self._card.xp, self._parameters
        from_products, add_terms, from_distances = self._steps
        row_indices, widest = xp.asarray(rows), max(_TILE_COLUMNS, TILE_VALUES // max(1, len(rows)))
        for across, Z, right in self._gathered(self._right, xp.asarray(columns), widest):
            for down, X, left in self._gathered(self._left, row_indices, TILE_VALUES // len(Z)):
                if not self._direct:
                    yield down, across, from_products(X.dot(Z.T), left[:, None], right, gamma, coef0)
                    continue
                pairs = zip(X.T[:, :, None], xp.ascontiguousarray(Z.T), strict=True)
                features, total = [side for pair in pairs for side in pair], xp.zeros(1)
                for run in _runs(len(features), 2 * _FEATURES_AT_ONCE):
                    total = add_terms(total, *features[run])
                yield down, across, from_distances(total, gamma)
