"""What each kernel is, in plain NumPy. The compiled tiles compute the same values faster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Vector

BUILT_IN = ("linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "tanimoto")
USES_GAMMA = ("poly", "rbf", "sigmoid", "laplacian", "chi2")


@dataclass(frozen=True)
class Kernel:
    """A kernel and its parameters. `function` is one of `BUILT_IN`, "precomputed" or a callable."""

    function: str | Callable[[Any, Any], Any] = "rbf"
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3

    def matrix(self, X: Vector, Z: Vector) -> Vector:
        """The value of a built-in kernel for each row of X against each row of Z, both dense."""
        match self.function:
            case "linear":
                return X @ Z.T
            case "poly":
                return (self.gamma * (X @ Z.T) + self.coef0) ** self.degree
            case "sigmoid":
                return np.tanh(self.gamma * (X @ Z.T) + self.coef0)
            case "rbf":
                return self._decay(X, Z, lambda x: (x - Z) ** 2)
            case "laplacian":
                return self._decay(X, Z, lambda x: np.abs(x - Z))
            case "chi2":
                return self._decay(X, Z, lambda x: (x - Z) ** 2 / np.where(x + Z > 0, x + Z, 1))
            case "tanimoto":
                shared = X @ Z.T
                union = (X**2).sum(axis=1)[:, None] + (Z**2).sum(axis=1) - shared
                # Two empty fingerprints are identical.
                return np.divide(shared, union, out=np.ones(shared.shape), where=union > 0)
        raise ValueError(f"Unknown kernel {self.function!r}. Choose from {', '.join(BUILT_IN)}.")

    def diagonal(self, squared_norms: Vector) -> Vector:
        """The value of a built-in kernel for each row against itself, which depends only on its norm."""
        if self.function == "linear":
            return squared_norms
        if self.function in ("poly", "sigmoid"):
            argument = self.gamma * squared_norms + self.coef0
            return argument**self.degree if self.function == "poly" else np.tanh(argument)
        return np.ones(len(squared_norms))

    def _decay(self, X: Vector, Z: Vector, terms: Callable[[Vector], Vector]) -> Vector:
        distances = np.array([terms(x).sum(axis=1) for x in X]).reshape(len(X), len(Z))
        return np.exp(-self.gamma * distances)
