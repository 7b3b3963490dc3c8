"""What a solver returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widemargin.arrays import Indices, Vector
from widemargin.kernels.functions import Kernel
from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Attempt, Event, Outcome, printed
from widemargin.textbook.inputs import as_rows


@dataclass(frozen=True, eq=False)
class Result:
    """A trained classifier. It unpacks as the book's results do: `b, alphas = result`."""

    b: float
    alphas: Vector = field(repr=False)
    support: Indices  # the rows with alpha > 0
    support_vectors: Vector = field(repr=False)
    support_labels: Vector = field(repr=False)
    kernel: Kernel = field(repr=False)
    objective: float
    gap: float
    steps: int  # pairs moved
    skips: int  # pairs tried and left alone

    def __iter__(self) -> Iterator[Any]:
        return iter((self.b, self.alphas))

    @property
    def w(self) -> Vector:
        """sum_i alpha_i y_i x_i, the normal of the boundary."""
        if self.kernel.function != "linear":
            raise AttributeError(f"w exists only for the linear kernel, not for {self.kernel.function}.")
        return (self.alphas[self.support] * self.support_labels) @ self.support_vectors

    def decision_function(self, X: ArrayLike) -> Vector:
        """f(x) for each row of X."""
        rows, columns = as_rows(X), self.support_vectors.shape[1]
        if rows.shape[1] != columns:
            raise ValueError(f"The training data had {columns} columns, but X has {rows.shape[1]}.")
        signed = self.alphas[self.support] * self.support_labels
        return signed @ self.kernel.matrix(self.support_vectors, rows) + self.b

    def predict(self, X: ArrayLike) -> Vector:
        """-1 or +1 for each row of X."""
        return np.where(self.decision_function(X) > 0, 1.0, -1.0)


def run(dual: Dual, events: Iterable[Event], verbose: bool) -> Result:
    """Let a solver, which changes `dual` as it yields its events, go on to its end."""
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
