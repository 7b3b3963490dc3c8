"""Rows in the forms that the tile loops read, and how far rounding can move a kernel value of theirs."""

import threading
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Rows, Vector
from widemargin.compiled import tiles
from widemargin.compiled.tiles import Formula, Store
from widemargin.kernels.functions import Kernel
from widemargin.kernels.operator import float_type, read_only, unit_rounding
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
# Roundings in the scalar shape, the weight and the sum over a vector's lanes.
_FIXED_ROUNDINGS = 10.0
# The time for one feature, against a product's.
_TERM_EFFORT: dict[Any, int] = {tiles.ABSOLUTE_DIFFERENCE: 2, tiles.CHI_SQUARED: 5}
_NO_STARTS, _NO_FEATURES = read_only(np.zeros(0, np.int64)), read_only(np.zeros(0, np.int32))


def _compress(X: Vector) -> tuple[Vector, Array, Array]:
    """CSR arrays of a dense matrix, several times sooner than SciPy's conversion gives them."""
    places = np.flatnonzero(X != 0)
    starts = np.searchsorted(places, np.arange(len(X) + 1) * X.shape[1])
    return X.ravel()[places], starts, places % X.shape[1]


def _sample(X: Vector) -> Vector:
    return X[:: len(X) // 64 + 1]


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
    X is a C-ordered float64 array or canonical CSR.
    """

    # Below this share of non-zeros, skipping the zeros beats the dense loop.
    sparse_density = 0.25
    # With fewer features, expanding a distance saves too little for the accuracy that it costs: in float32,
    # and in float64, where a solve may need every bit.
    narrowest_expanded = 16, 40

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        term, shape = _TERM_AND_SHAPE[str(kernel.function)]
        linear = kernel.function == "linear"
        gamma, coef0, degree = (1, 0, 1) if linear else (kernel.gamma, kernel.coef0, kernel.degree)
        self.formula = Formula(int(term), shape, False, float(gamma), float(coef0), int(degree))
        self.squares = term <= tiles.SQUARED_DIFFERENCE
        self.width = X.shape[1]
        self._shifts = kernel.function in ("rbf", "laplacian")
        self.known_features: Array | None = None
        self.direct_features: Array = _NO_FEATURES
        X = dense_if_small(X)
        self.sparse = scipy.sparse.issparse(X)
        if not self.sparse:
            sample = _sample(X)
            self.sparse = (
                self.width >= 16 and np.count_nonzero(sample != 0) < self.sparse_density * sample.size
            )
        elif (used := used_features(X)) is not None:
            self.known_features = used
            self.width = len(self.known_features) + 1
        self.reference = EncodedRows(self, X)
        if self.sparse and shape == tiles.DECAY:
            values, _, features = self.reference.compressed
            limit = _LARGEST_EXPANDED / max(gamma, 1e-300)
            self.direct_features = np.unique(
                features[np.abs(values) > (limit**0.5 if self.squares else limit)]
            )
        self._formulas: dict[bool, Formula] = {}
        self._per_thread = threading.local()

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
        return SparsePanels(*self.reference.compressed[1:], self.width, self.direct_features)

    @cached_property
    def value_cost(self) -> float:
        """Nanoseconds for a float32 value on one core, as measured with AVX2."""
        return 0.4 + _TERM_EFFORT.get(self.formula.term, 1) * self.panels.cost

    def formula_for(self, precise: bool) -> Formula:
        if precise not in self._formulas:
            expanded = self.sparse and self.formula.shape == tiles.DECAY
            wide = self.width >= self.narrowest_expanded[precise]
            if not self.sparse and self.formula.term == tiles.SQUARED_DIFFERENCE and wide:
                largest = float(self.reference.store(precise).norms.max())
                expanded = self.formula.gamma * largest <= (_LARGEST_EXPANDED if precise else 16)
            self._formulas[precise] = self.formula._replace(expanded=bool(expanded))
        return self._formulas[precise]

    def buffers(self, precise: bool) -> tuple[tuple[Array, ...], ...]:
        """The calling thread's, for columns among the reference rows."""
        held = vars(self._per_thread)
        if (name := float_type(precise).__name__) not in held:
            held[name] = tuple(map(tuple, self.panels.buffers(np.dtype(name))))
        return held[name]


class PredictionEncoding(Encoding):
    """A decision value needs far fewer of float64's bits than a strict solve does."""

    narrowest_expanded = 16, 6


class EncodedRows:
    """Rows under an encoding. Each float type is made when first asked for."""

    def __init__(self, encoding: Encoding, X: Rows) -> None:
        self.encoding, self.count = encoding, X.shape[0]
        self.given = X.toarray() if not encoding.sparse and scipy.sparse.issparse(X) else X
        self._stores: dict[bool, Store] = {}
        self._rounding: dict[bool, Vector] = {}

    @cached_property
    def compressed(self) -> tuple[Vector, Array, Array]:
        X, known = self.given, self.encoding.known_features
        values, starts, features = (X.data, X.indptr, X.indices) if scipy.sparse.issparse(X) else _compress(X)
        if known is not None:
            features = renumbered(features, known)
        starts, features = np.ascontiguousarray(starts, np.int64), np.ascontiguousarray(features, np.int32)
        return np.ascontiguousarray(values), read_only(starts), read_only(features)

    def store(self, precise: bool) -> Store:
        if precise not in self._stores:
            # A value past float32's range becomes infinite, and so does its row's rounding bound.
            with np.errstate(over="ignore", invalid="ignore"):
                build = self._sparse_store if self.encoding.sparse else self._dense_store
                self._stores[precise] = build(precise)
        return self._stores[precise]

    def _dense_store(self, precise: bool) -> Store:
        X = self.given
        if not precise:
            X = np.subtract(X, self.encoding.centre, out=np.empty(X.shape, np.float32))
        norms = np.einsum("ij,ij->i", X, X) if self.encoding.squares else np.abs(X).sum(axis=1)
        return Store(read_only(X.ravel()), _NO_STARTS, _NO_FEATURES, norms, X.shape[1])

    def _sparse_store(self, precise: bool) -> Store:
        values, starts, features = self.compressed
        values = values.astype(float_type(precise), copy=False)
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
    def sizes(self) -> Vector:
        """K[i, j] and its rounding error scale with sizes[i] * sizes[j], by the Cauchy-Schwarz inequality."""
        formula = self.encoding.formula
        if formula.shape in (tiles.DECAY, tiles.TANIMOTO):
            return np.ones(self.count)
        with np.errstate(over="ignore", invalid="ignore"):
            argument = formula.gamma * self.store(True).norms + abs(formula.coef0)
            return argument ** (formula.degree / 2) if formula.shape == tiles.POWER else np.sqrt(argument + 1)

    def rounding(self, precise: bool) -> Vector:
        """The most that each row's product is off by, for each unit of `sizes @ abs(weights)`."""
        if precise not in self._rounding:
            with np.errstate(over="ignore", invalid="ignore"):
                self._rounding[precise] = self._roundings(precise) * (unit_rounding(precise) * self.sizes)
        return self._rounding[precise]

    def _roundings(self, precise: bool) -> Vector | float:
        encoding, formula = self.encoding, self.encoding.formula_for(precise)
        terms = (
            np.diff(self.compressed[1]) + len(encoding.direct_features) if encoding.sparse else encoding.width
        )
        # A sum of k terms is off by k roundings at worst, but by about sqrt(k) unless they all conspire.
        summing = np.minimum(terms, 4 * np.sqrt(terms)) + 4
        # Each of 16 or more lanes adds up its share of a panel.
        fixed = _FIXED_ROUNDINGS + encoding.panels.longest / 16
        if formula.shape != tiles.DECAY:
            factor = {tiles.POWER: formula.degree, tiles.TANH: 1, tiles.TANIMOTO: 4}[formula.shape]
            bound = fixed + factor * summing
            return bound if precise else np.where(np.isfinite(self.store(False).norms), bound, np.inf)
        # An error in the exponent t reaches the value times exp(-t), so only columns near the row count,
        # and their norms are close to the row's own.
        bound = fixed + 0.37 * summing
        if precise and not formula.expanded:
            return bound
        norms = whole = formula.gamma * self.store(precise).norms.astype(np.float64)
        if formula.expanded:
            bound = bound + 1.25 * summing * (2 * norms + np.sqrt(norms))
        if precise:
            return bound
        if len(encoding.direct_features):
            whole = formula.gamma * self._sparse_norms(self.compressed[0], _NO_FEATURES)
        return bound + (2 * np.sqrt(whole) if encoding.squares else 4 * whole)
