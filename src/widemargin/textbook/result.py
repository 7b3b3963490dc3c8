"""What a solver returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widemargin.arrays import Indices, Vector
from widemargin.docstrings import documented
from widemargin.kernels.functions import Kernel
from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Attempt, Event, Outcome, printed
from widemargin.textbook.inputs import as_rows


@dataclass(frozen=True, eq=False)
class Result:
    """A classifier that a textbook solver trained.

    It unpacks as the book's results do: ``b, alphas = result``.

    Attributes
    ----------
    b : float
        The constant in ``f(x) = sum_i alpha_i y_i K(x_i, x) + b``.
    alphas : ndarray of shape (n_samples,)
        Each training row's alpha, from 0 to C.
    support : ndarray of shape (n_SV,)
        The numbers of the rows whose alpha is above 0.
    support_vectors : ndarray of shape (n_SV, n_features)
        Those rows.
    support_labels : ndarray of shape (n_SV,)
        Their labels, -1 or +1.
    kernel : Kernel
        The kernel, with the gamma that was used.
    objective : float
        The dual objective W at these alphas, which SMO maximises.
    gap : float
        The KKT gap, which is 0 at the optimum. It means the same as `widemargin.SVC`'s `kkt_gap_`.
    steps : int
        The number of pairs that were moved.
    skips : int
        The number of pairs that were tried and left alone.
    w : ndarray of shape (n_features,)
        The normal of the boundary, as the book's `calcWs` gives it. Only the linear kernel has it.

    See Also
    --------
    smo_simple : Returns one.
    smo_platt : Returns one that is optimal within `tol`.

    Examples
    --------
    >>> from widemargin.textbook import smo_platt
    >>> result = smo_platt([[0], [1], [3], [4]], [-1, -1, 1, 1], C=10, tol=0.001, random_state=0)
    >>> result.support.tolist(), result.w.round(1).tolist(), round(result.b, 1)
    ([1, 2], [1.0], -2.0)
    >>> result.decision_function([[0], [5]]).round(1).tolist()
    [-2.0, 3.0]
    """

    b: float
    alphas: Vector = field(repr=False)
    support: Indices
    support_vectors: Vector = field(repr=False)
    support_labels: Vector = field(repr=False)
    kernel: Kernel = field(repr=False)
    objective: float
    gap: float
    steps: int
    skips: int

    def __iter__(self) -> Iterator[Any]:
        return iter((self.b, self.alphas))

    @property
    def w(self) -> Vector:
        """sum_i alpha_i y_i x_i, the normal of the boundary."""
        if self.kernel.function != "linear":
            raise AttributeError(f"w exists only for the linear kernel, not for {self.kernel.function}.")
        return (self.alphas[self.support] * self.support_labels) @ self.support_vectors

    @documented("TEXTBOOK_ROWS")
    def decision_function(self, X: ArrayLike) -> Vector:
        """Compute f(x) for each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            Values that are 0 on the boundary, and -1 and +1 on the two margins.
        """
        rows, columns = as_rows(X), self.support_vectors.shape[1]
        if rows.shape[1] != columns:
            raise ValueError(f"The training data had {columns} columns, but X has {rows.shape[1]}.")
        signed = self.alphas[self.support] * self.support_labels
        return signed @ self.kernel.matrix(self.support_vectors, rows) + self.b

    @documented("TEXTBOOK_ROWS")
    def predict(self, X: ArrayLike) -> Vector:
        """Predict each row's label.

        Returns
        -------
        ndarray of shape (n_samples,)
            The label +1 where f(x) is above 0, and -1 elsewhere.
        """
        return np.where(self.decision_function(X) > 0, 1.0, -1.0)


def run(dual: Dual, events: Iterable[Event], verbose: bool) -> Result:
    """Run a solver to its end and collect the result. The solver changes `dual` as it yields its events."""
    steps = skips = 0
    for event in printed(events) if verbose else events:
        if isinstance(event, Attempt):
            steps += event.outcome is Outcome.MOVED
            skips += event.outcome is not Outcome.MOVED
    support = np.flatnonzero(dual.alphas)
    return Result(
        b=float(dual.b),
        alphas=dual.alphas,
        support=support,
        support_vectors=dual.X[support],
        support_labels=dual.y[support],
        kernel=dual.kernel,
        objective=dual.objective(),
        gap=dual.gap(),
        steps=steps,
        skips=skips,
    )
