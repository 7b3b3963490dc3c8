"""What each kernel is, in plain NumPy. The compiled tiles compute the same values faster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Vector

BUILT_IN = ("linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "tanimoto")
USES_GAMMA = ("poly", "rbf", "sigmoid", "laplacian", "chi2")
DECAYING = ("rbf", "laplacian", "chi2")


@dataclass(frozen=True)
class Kernel:
    """A kernel and its parameters. `function` is one of `BUILT_IN`, "precomputed" or a callable."""

    function: str | Callable[[Any, Any], Any] = "rbf"
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3

    def matrix(self, X: Vector, Z: Vector) -> Vector:
        """The value of a built-in kernel for each row of X against each row of Z, both dense."""
        if self.function in DECAYING:
            distances = np.array([self.term(x, Z).sum(axis=1) for x in X]).reshape(len(X), len(Z))
            return self.shape(distances, None)
        norms = (X**2).sum(axis=1)[:, None] + (Z**2).sum(axis=1) if self.function == "tanimoto" else None
        return self.shape(X @ Z.T, norms)

    def term(self, x: Any, z: Any, xp: Any = np) -> Any:
        """What one feature adds to a decaying kernel's distance. `xp` is NumPy, or a module like it."""
        difference = x - z
        if self.function == "laplacian":
            return xp.abs(difference)
        square = difference * difference
        return square if self.function == "rbf" else square / xp.where(x + z > 0, x + z, 1)

    def shape(self, total: Any, norms: Any, xp: Any = np) -> Any:
        """The value from a distance or an inner product. Tanimoto also needs the two squared norms' sum."""
        match self.function:
            case "linear":
                return total
            case "poly":
                return (self.gamma * total + self.coef0) ** self.degree
            case "sigmoid":
                return xp.tanh(self.gamma * total + self.coef0)
            case "rbf" | "laplacian" | "chi2":
                return xp.exp(-self.gamma * total)
            case "tanimoto":
                union = norms - total
                # Two empty fingerprints are identical.
                return xp.where(union > 0, total / xp.where(union > 0, union, 1), 1)
        raise ValueError(f"Unknown kernel {self.function!r}. Choose from {', '.join(BUILT_IN)}.")

    def diagonal(self, squared_norms: Vector) -> Vector:
        """The value of a built-in kernel for each row against itself, which depends only on its norm."""
        if self.function == "linear":
            return squared_norms
        if self.function in ("poly", "sigmoid"):
            argument = self.gamma * squared_norms + self.coef0
            return argument**self.degree if self.function == "poly" else np.tanh(argument)
        return np.ones(len(squared_norms))

    def sizes(self, squared_norms: Vector) -> Vector:
        """A value and its rounding error scale with the product of its rows' sizes, by Cauchy-Schwarz."""
        if self.function == "linear":
            return np.sqrt(squared_norms)
        if self.function not in ("poly", "sigmoid"):
            return np.ones(len(squared_norms))
        argument = self.gamma * squared_norms + abs(self.coef0)
        return argument ** (self.degree / 2) if self.function == "poly" else np.sqrt(argument + 1)
