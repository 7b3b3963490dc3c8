"""From a reader's file and arguments to a checked `Dual`."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from widemargin.arrays import Rows, Vector
from widemargin.files import FilePath
from widemargin.kernels.functions import Kernel
from widemargin.sparse_input import checked_csr
from widemargin.tables import read_examples
from widemargin.textbook.dual import Dual

# The whole kernel matrix is kept, so that the code can say K[i, j]: 200 MB at this size.
MAX_ROWS = 5_000
# Sparse X is made dense, and even a small sparse file could then exhaust the memory.
MAX_SPARSE_CELLS = 100_000_000


def load_dataset(path: FilePath) -> tuple[Vector, Vector]:
    """Read examples from a file such as the book's, as its `loadDataSet` does.

    Parameters
    ----------
    path : str or path-like
        A table of numbers with one example a line and its label last, or a file in LIBSVM's format.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The features, dense.
    y : ndarray of shape (n_samples,)
        The labels, as they stand in the file.

    See Also
    --------
    smo_platt : Trains on the result.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin.textbook import load_dataset
    >>> _ = Path("points.txt").write_text("1.5,2,-1\\n3.5,4,1\\n")
    >>> X, y = load_dataset("points.txt")
    >>> X.tolist(), y.tolist()
    ([[1.5, 2.0], [3.5, 4.0]], [-1.0, 1.0])
    """
    X, y = read_examples(path)
    return as_rows(X), y


def as_rows(X: Rows) -> Vector:
    """A dense copy of X, which may be lists, as in the book, or any kind of matrix."""
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > MAX_SPARSE_CELLS:
            raise ValueError(
                f"The textbook code makes X dense, so it takes at most {MAX_SPARSE_CELLS:,} cells, "
                f"not {X.shape[0]:,} rows of {X.shape[1]:,}. Use widemargin.SVC."
            )
        X = checked_csr(X).toarray()
    rows = np.array(X, dtype=float)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"X needs one example a row and at least one column, but has shape {rows.shape}.")
    if not np.isfinite(rows).all():
        raise ValueError(f"Row {np.argwhere(~np.isfinite(rows))[0, 0]} of X has a missing or infinite value.")
    return rows


def check_positive(**numbers: float) -> None:
    for name, value in numbers.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be a finite number above 0, not {value}.")


def start(X: ArrayLike, y: ArrayLike, C: float, kernel: str | Kernel, gamma: float | None) -> Dual:
    """Check the inputs and pose their problem, with every alpha and b at zero."""
    check_positive(C=C)
    signs = _as_signs(y)
    rows = as_rows(X)
    if len(rows) != len(signs):
        raise ValueError(f"X has {len(rows)} rows, but y has {len(signs)} labels.")
    kernel = _as_kernel(kernel, gamma, rows)
    with np.errstate(over="ignore", invalid="ignore"):
        K = kernel.matrix(rows, rows)
    if not np.isfinite(K).all():
        raise ValueError("The kernel overflows on this data. Scale the columns of X.")
    return Dual(rows, signs, float(C), kernel, K, alphas=np.zeros(len(rows)))


def _as_signs(y: ArrayLike) -> Vector:
    labels = np.ravel(y)
    if len(labels) < 2:
        raise ValueError(f"SMO moves pairs, so it needs at least two rows, not {len(labels)}.")
    if len(labels) > MAX_ROWS:
        raise ValueError(
            f"The textbook solvers keep the whole kernel matrix, so they take at most {MAX_ROWS:,} rows, "
            f"not {len(labels):,}. Use widemargin.SVC."
        )
    if strangers := [label for label in labels.tolist() if label not in (-1, 1)]:
        raise ValueError(
            f"Labels must be -1 and +1, but y holds {strangers[0]!r}. "
            "Convert them with np.where(y == positive_label, 1, -1)."
        )
    if (labels == labels[0]).all():
        raise ValueError(f"Every label is {int(labels[0]):+d}. Both classes, -1 and +1, are needed.")
    return labels.astype(float)


def _as_kernel(kernel: str | Kernel, gamma: float | None, X: Vector) -> Kernel:
    if not isinstance(kernel, str | Kernel):
        raise ValueError(
            f"kernel must be a name or a Kernel, not {kernel!r}. "
            "The book's ('rbf', sigma) is kernel='rbf', gamma=1 / sigma**2."
        )
    if gamma is not None and isinstance(kernel, Kernel):
        raise ValueError("Give gamma inside the Kernel, not beside it.")
    if gamma is not None and kernel in ("linear", "tanimoto"):
        raise ValueError(f"The {kernel} kernel has no gamma. Leave it out, or choose the rbf kernel.")
    if isinstance(kernel, str):
        kernel = Kernel(kernel, default_gamma(X) if gamma is None else gamma)
    check_positive(gamma=kernel.gamma)
    return kernel


def default_gamma(X: Vector) -> float:
    """The same as `SVC(gamma="scale")`."""
    with np.errstate(over="ignore"):
        spread = float(X.shape[1] * X.var())
    return 1 / spread if 0 < spread < np.inf else 1.0
