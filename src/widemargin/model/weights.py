"""The linear kernel's weight vectors."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Rows, Vector
from widemargin.compiled.threads import serial_blas
from widemargin.kernels.encoding import renumbered, used_features
from widemargin.model import Model


class Weights:
    """A model's w, a row for each decision function: its coefficients @ the support vectors."""

    def __init__(self, model: Model) -> None:
        coef: Any = model.coef
        vectors, shape = model.support_vectors, (model.scheme.n_functions, len(model.support))
        if model.scheme.n_slots < model.scheme.n_functions:
            functions, places, values = model.scheme.unpack(coef, model.class_sizes)
            coef = scipy.sparse.csr_array((values, (functions, places)), shape)
        self._vectors, self._features = vectors, None
        if not scipy.sparse.issparse(vectors):
            with serial_blas():
                self._held = coef @ vectors
            return
        # Only the features in use: hashed ones are numbered in the billions.
        self._features = used_features(vectors)
        self._held = type(vectors)(coef) @ self._narrowed(vectors)
        # A product reads it by feature, and would otherwise convert all of it for each call.
        if math.prod(self._held.shape) <= 8 * self._held.nnz + 65536:
            self._held = self._held.toarray("F")
        else:
            self._held = self._held.tocsc()

    def _narrowed(self, X: Rows) -> Rows:
        if self._features is None:
            return X
        X = scipy.sparse.csr_array(X)
        places = renumbered(X.indices, self._features)
        return type(self._vectors)((X.data, places, X.indptr), shape=(X.shape[0], len(self._features) + 1))

    def matrix(self) -> Rows:
        """Sparse if the support vectors are."""
        if not scipy.sparse.issparse(self._vectors):
            return self._held
        held = type(self._vectors)(self._held, copy=True)
        indices = held.indices if self._features is None else self._features[held.indices]
        return type(held)((held.data, indices, held.indptr), shape=(held.shape[0], self._vectors.shape[1]))

    def products(self, X: Rows) -> Vector:
        """X @ w.T."""
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            sums = self._narrowed(X) @ self._held.T
        return sums.toarray() if scipy.sparse.issparse(sums) else sums
