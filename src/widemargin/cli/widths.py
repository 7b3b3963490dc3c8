"""A LIBSVM file is as wide as its largest index, so a test file need not be as wide as the training file."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.arrays import Rows


def match_widths(estimator: Any, X: Rows) -> Rows:
    """X with as many columns as the estimator takes, after widening the estimator in place if X has more.

    Features that training never saw are zero in every support vector, so they count in a distance.
    """
    if not sparse.issparse(X):
        return X
    if estimator.kernel == "precomputed":
        raise ValueError("a model with a precomputed kernel takes a table of kernel values, not LIBSVM text.")
    width = estimator.n_features_in_
    # Renumbered without gaps, so that one large index does not make everything that wide.
    indices, is_unseen = X.indices.copy(), X.indices >= width
    unseen, positions = np.unique(indices[is_unseen], return_inverse=True)
    indices[is_unseen] = width + positions
    if len(unseen):
        width += len(unseen)
        vectors = sparse.csr_matrix(estimator.model_.support_vectors, copy=True)
        vectors.resize(vectors.shape[0], width)
        estimator.model_ = dataclasses.replace(estimator.model_, support_vectors=vectors)
        estimator.n_features_in_ = width
    return sparse.csr_matrix((X.data, indices, X.indptr), (X.shape[0], width))
