"""Reading and replacing a column's block of an encoded matrix, dense or sparse."""

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Rows


def dense(X: Rows) -> Array:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def by_columns(X: Rows) -> Rows:
    """In the form from which a column is quickly taken."""
    return X.tocsc() if sparse.issparse(X) else X


def column_values(X: Rows, span: slice) -> Array:
    """One number for each row that tells a column's values apart: the number itself, or a category's index."""
    return np.asarray(X[:, span] @ np.arange(1, span.stop - span.start + 1)).ravel()


def with_block(X: Rows, span: slice, block: Rows) -> Rows:
    """A copy of X with other values in some features."""
    parts = [X[:, : span.start], block, X[:, span.stop :]]
    return (
        sparse.hstack(list(map(sparse.csr_matrix, parts)), format="csr")
        if sparse.issparse(X)
        else np.hstack(parts)
    )
