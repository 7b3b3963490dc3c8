"""Rows in the forms that the tile loops read."""

import math
import threading
import weakref
from typing import Any

import numpy as np
import scipy.sparse

from widemargin import costs
from widemargin.arrays import Array, FloatType, Rows, Vector, read_only
from widemargin.compiled import tiles
from widemargin.compiled.tiles import Formula, Store
from widemargin.kernels import rounding
from widemargin.kernels.functions import Kernel
from widemargin.kernels.panels import PANEL_BYTES, DensePanels, SparsePanels
from widemargin.lazy import cached_property

_TERM_AND_SHAPE = {
    "linear": (tiles.PRODUCT, tiles.POWER),
    "poly": (tiles.PRODUCT, tiles.POWER),
    "sigmoid": (tiles.PRODUCT, tiles.TANH),
    "tanimoto": (tiles.PRODUCT, tiles.TANIMOTO),
    "rbf": (tiles.SQUARED_DIFFERENCE, tiles.DECAY),
    "laplacian": (tiles.ABSOLUTE_DIFFERENCE, tiles.DECAY),
    "chi2": (tiles.CHI_SQUARED, tiles.DECAY),
}
# A distance is expanded only over norms up to this, in units of 1 / gamma: it loses as many roundings.
_LARGEST_EXPANDED = 64.0
# In sparse rows, common features may add this much to a norm, and past twice as much a row is guarded.
_COMMON_NORM = 128.0
# A squared norm and a kernel norm that count as at least these give bounds which cover float32's underflow.
_LEAST_NORM, _LEAST_KERNEL_NORM = 1e-28, 1e-18
NO_STARTS, NO_FEATURES = read_only(np.zeros(0, np.int64)), read_only(np.zeros(0, np.int32))


def _compress(X: Vector) -> tuple[Vector, Array, Array]:
    """CSR arrays of a dense matrix, several times sooner than SciPy's conversion gives them."""
    places = np.flatnonzero(X != 0)
    starts = np.searchsorted(places, np.arange(len(X) + 1) * X.shape[1])
    return X.ravel()[places], starts, places % X.shape[1]


def _sample(X: Vector) -> Vector:
    return X[:: len(X) // 64 + 1]


def dense_norms(X: Array, squares: bool = True) -> Array:
    norms = np.empty(len(X), X.dtype)
    tiles.measure_norms(read_only(X.ravel()), X.shape[1], squares, norms)
    return norms


def used_features(X: Rows) -> Array | None:
    """The features that a sparse matrix uses, if they are so few of its width that they need renumbering."""
    return np.unique(X.indices) if X.shape[1] > 4 * X.nnz + 65536 else None


def renumbered(features: Array, known: Array) -> Array:
    """Each feature's place among the known. One last number stands for all the others."""
    places = np.searchsorted(known, features)
    return np.where(np.append(known, -1)[places] == features, places, len(known))


def dense_if_small(X: Rows) -> Rows:
    """A sparse matrix that fits one panel is quicker as an array, and then gives the very bits that one would."""
    small = scipy.sparse.issparse(X) and 8 * X.shape[0] * X.shape[1] <= PANEL_BYTES
    return X.toarray() if small else X


class Encoding:
    """The layout that suits a kernel on some reference rows: the training rows, or the support vectors.

    Other rows are encoded to match. Nothing is chosen from them, so a value never depends on its batch.
    X is a C-ordered float64 array or canonical CSR. With `dense`, an array goes through the dense loop however many
    zeros it has. `expand_from` replaces the widths from which a distance is expanded, in float32 and in float64.
    """

    def __init__(
        self, kernel: Kernel, X: Rows, dense: bool = False, expand_from: tuple[int, int] | None = None
    ) -> None:
        self._expand_from = expand_from or (costs.EXPAND_FLOAT32, costs.EXPAND_FLOAT64)
        term, shape = _TERM_AND_SHAPE[str(kernel.function)]
        linear = kernel.function == "linear"
        gamma, coef0, degree = (1, 0, 1) if linear else (kernel.gamma, kernel.coef0, kernel.degree)
        self.formula = Formula(int(term), shape, False, float(gamma), float(coef0), int(degree))
        self.squares = bool(term <= tiles.SQUARED_DIFFERENCE)
        self.kernel, self.width = kernel, X.shape[1]
        self._shifts = kernel.function in ("rbf", "laplacian")
        self.known_features: Array | None = None
        self.direct_features: Array = NO_FEATURES
        X = dense_if_small(X)
        self.sparse = scipy.sparse.issparse(X)
        if not self.sparse and not dense and self.width >= costs.SPARSE_FEATURES:
            sample = _sample(X)[:, :: self.width // 4096 + 1]
            self.sparse = np.count_nonzero(sample != 0) < costs.SPARSE_DENSITY * sample.size
        elif self.sparse and (used := used_features(X)) is not None:
            self.known_features = used
            self.width = len(self.known_features) + 1
        # A cycle would keep the converted rows until the garbage collector next runs.
        self.reference = EncodedRows(weakref.proxy(self), X)
        self.largest_norm = math.inf
        if self.sparse and shape == tiles.DECAY:
            self.largest_norm = 2 * _COMMON_NORM / max(gamma, 1e-300)
            if not self.reference.store(np.float64).norms.max() <= self.largest_norm / 2:
                self.direct_features = self._large_common_features(self.largest_norm / 2)
                self.reference.forget_norms()
        self._formulas: dict[FloatType, Formula] = {}
        self._per_thread = threading.local()

    @np.errstate(over="ignore")
    def _large_common_features(self, allowed: float) -> Array:
        """The fewest common features without which the others add at most `allowed` to any norm.

        A row whose norm is still large owes half of it to rare features, and so is close to few other rows.
        """
        values, _, features = self.reference.compressed
        terms = np.zeros(self.width)
        np.maximum.at(terms, features, values**2 if self.squares else np.abs(values))
        common = np.flatnonzero(np.bincount(features) > costs.COMMON_SHARE * self.reference.count)
        common = common[terms[common].argsort(kind="stable")]
        return np.sort(common[terms[common].cumsum() > allowed])

    @cached_property
    def centre(self) -> Vector | float:
        """Of dense rows. Distances do not change with a shift, and float32 is finest near zero."""
        if not self._shifts:
            return 0.0
        sample = _sample(self.reference.given)
        return np.sort(sample, axis=0)[len(sample) // 2]

    @cached_property
    def panels(self) -> DensePanels | SparsePanels:
        if not self.sparse:
            return DensePanels(self.width)
        guard = self.largest_norm, self.width - (self.known_features is not None)
        return SparsePanels(*self.reference.compressed[1:], self.width, self.direct_features, guard)

    @cached_property
    def most_entries(self) -> int:
        """In a sparse reference row."""
        return int(np.diff(self.reference.compressed[1]).max())

    @cached_property
    def value_cost(self) -> float:
        """Nanoseconds for a float32 value on one core."""
        return costs.VALUE + costs.KERNEL_FACTORS.get(str(self.kernel.function), 1) * self.panels.cost

    def suits_float32(self, kernel_norms: Vector) -> bool:
        """Given the reference rows' kernel norms. Far from 1, float32's range gives out before its precision does."""
        return bool(1e-12 < self.formula.gamma < 1e12 and 1e-9 < kernel_norms.max() < 1e9)

    def formula_for(self, dtype: FloatType) -> Formula:
        if dtype not in self._formulas:
            expanded = self.sparse and self.formula.shape == tiles.DECAY
            wide = self.width >= self._expand_from[dtype is np.float64]
            if not self.sparse and self.formula.term == tiles.SQUARED_DIFFERENCE and wide:
                largest = float(self.reference.store(dtype).norms.max())
                expanded = self.formula.gamma * largest <= (_LARGEST_EXPANDED if dtype is np.float64 else 16)
            self._formulas[dtype] = self.formula._replace(expanded=bool(expanded))
        return self._formulas[dtype]

    def buffers(self, dtype: FloatType) -> tuple[tuple[Array, ...], ...]:
        """The calling thread's, for columns among the reference rows."""
        held = vars(self._per_thread)
        if (name := dtype.__name__) not in held:
            held[name] = tuple(map(tuple, self.panels.buffers(np.dtype(name))))
        return held[name]


class EncodedRows:
    """Rows under an encoding. Each float type is made when first asked for."""

    def __init__(self, encoding: Encoding, X: Rows) -> None:
        self.encoding, self.count = encoding, X.shape[0]
        self.given = X.toarray() if not encoding.sparse and scipy.sparse.issparse(X) else X
        self._stores: dict[FloatType, Store] = {}
        self._rounding: dict[FloatType, Vector] = {}

    @cached_property
    def compressed(self) -> tuple[Vector, Array, Array]:
        X, known = self.given, self.encoding.known_features
        values, starts, features = (X.data, X.indptr, X.indices) if scipy.sparse.issparse(X) else _compress(X)
        if known is not None:
            features = renumbered(features, known)
        starts, features = np.ascontiguousarray(starts, np.int64), np.ascontiguousarray(features, np.int32)
        return np.ascontiguousarray(values), read_only(starts), read_only(features)

    def store(self, dtype: FloatType) -> Store:
        if dtype not in self._stores:
            # A value past float32's range becomes infinite, and so does its row's rounding bound.
            with np.errstate(over="ignore", invalid="ignore"):
                build = self._sparse_store if self.encoding.sparse else self._dense_store
                self._stores[dtype] = build(dtype)
        return self._stores[dtype]

    def forget_norms(self) -> None:
        """They leave out the encoding's direct features, which have changed."""
        self._stores.clear()

    def _dense_store(self, dtype: FloatType) -> Store:
        X = self.given
        if dtype is np.float32:
            X = np.subtract(X, self.encoding.centre, out=np.empty(X.shape, np.float32))
        norms = dense_norms(X, self.encoding.squares)
        return Store(read_only(X.ravel()), NO_STARTS, NO_FEATURES, norms, X.shape[1])

    def _sparse_store(self, dtype: FloatType) -> Store:
        values, starts, features = self.compressed
        values = values.astype(dtype, copy=False)
        norms = self._sparse_norms(values, self.encoding.direct_features).astype(values.dtype, copy=False)
        return Store(read_only(values), starts, features, norms, self.encoding.width)

    def _sparse_norms(self, values: Array, left_out: Array) -> Vector:
        _, starts, features = self.compressed
        terms = np.append(values, np.float64(0))
        terms = np.square(terms, out=terms) if self.encoding.squares else np.abs(terms, out=terms)
        if len(left_out):
            terms[:-1][np.isin(features, left_out)] = 0
        return np.where(starts[1:] > starts[:-1], np.add.reduceat(terms, starts[:-1]), 0)

    @cached_property
    def kernel_norms(self) -> Vector:
        """K[i, j] is at most kernel_norms[i] * kernel_norms[j], and its rounding error scales with that."""
        kernel, reference = self.encoding.kernel, self.encoding.reference
        if self.encoding.formula.shape in (tiles.DECAY, tiles.TANIMOTO):
            return np.ones(self.count)
        with np.errstate(over="ignore", invalid="ignore"):
            kernel_norms = kernel.kernel_norms(norms := self.store(np.float64).norms)
            underflows = norms.min() < _LEAST_NORM or kernel_norms.min() < _LEAST_KERNEL_NORM
            usual = kernel_norms if self is reference else reference.kernel_norms
            if underflows and self.encoding.suits_float32(usual):
                return np.maximum(kernel.kernel_norms(np.maximum(norms, _LEAST_NORM)), _LEAST_KERNEL_NORM)
        return kernel_norms

    def rounding(self, dtype: FloatType) -> Vector:
        """The most that each row's sum over one panel is off by, for each unit of `kernel_norms @ abs(weights)`."""
        if dtype not in self._rounding:
            with np.errstate(over="ignore", invalid="ignore"):
                self._rounding[dtype] = self.relative_error(dtype) * self.kernel_norms
        return self._rounding[dtype]

    def relative_error(self, dtype: FloatType) -> Vector | float:
        weighting = rounding.of_weighting(self.encoding.panels.longest)
        return rounding.relative_error(self._roundings(dtype) + weighting, dtype)

    def _roundings(self, dtype: FloatType) -> Vector | float:
        encoding, formula = self.encoding, self.encoding.formula_for(dtype)
        depth: Any = rounding.dense_depth(encoding.width)
        if encoding.sparse:
            depth = np.diff(self.compressed[1]) + len(encoding.direct_features)
        # Norms are summed in float64.
        norm_depth = depth if dtype is np.float64 else 1
        if dtype is np.float64 and encoding.sparse:
            norm_depth = np.maximum(depth, encoding.most_entries)
        if formula.shape != tiles.DECAY:
            roundings = rounding.of_inner_product(formula, depth, norm_depth)
            return roundings if dtype is np.float64 else np.where(self._in_float32_range(), roundings, np.inf)
        if dtype is np.float64 and not formula.expanded:
            return rounding.of_decay(depth, 0, 0)
        norms = formula.gamma * self.store(dtype).norms.astype(np.float64)
        loss = rounding.expansion_loss(norms) if formula.expanded else 0
        guarded = self.store(dtype).norms > np.float64(encoding.largest_norm)
        if encoding.sparse and guarded.any():
            loss = np.where(guarded, rounding.GUARDED_LOSS, loss)
            # A direct distance has the column's entries too.
            depth = depth + guarded * encoding.most_entries
        roundings = rounding.of_decay(depth, norm_depth, loss)
        if dtype is np.float64:
            return roundings
        if len(encoding.direct_features):
            norms = formula.gamma * self._sparse_norms(self.compressed[0], NO_FEATURES)
        return roundings + rounding.of_float32_rows(formula, norms)

    def _in_float32_range(self) -> Array:
        """Tanimoto's quotient has no small bound for a row whose norm underflows, unless that row is all zeros."""
        norms = self.store(np.float32).norms
        if self.encoding.formula.shape == tiles.TANIMOTO and norms.min() < _LEAST_NORM:
            return (norms >= _LEAST_NORM) & (norms < 1e37) | (self.store(np.float64).norms == 0)
        return norms < 1e37
