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
    """A kernel function and its parameters.

    The textbook solvers take one as `kernel`, which is how they are given a `degree` or a `coef0`.

    Parameters
    ----------
    function : str or callable, default='rbf'
        A built-in kernel's name: 'linear', 'poly', 'rbf', 'sigmoid', 'laplacian', 'chi2' or 'tanimoto'.
        An estimator's own kernel may also be 'precomputed' or a function; a textbook solver's may not.
    gamma : float, default=1.0
        The factor in every built-in kernel but 'linear' and 'tanimoto'.
    coef0 : float, default=0.0
        The constant in the 'poly' and 'sigmoid' kernels.
    degree : int, default=3
        The power of the 'poly' kernel.

    See Also
    --------
    widemargin.SVC : Gives each kernel's formula.
    widemargin.textbook.smo_platt : Trains with a kernel.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin.kernels.functions import Kernel
    >>> X = np.array([[1.0, 0.0], [1.0, 2.0]])
    >>> Kernel("poly", gamma=1.0, coef0=1.0, degree=2).matrix(X, X).tolist()
    [[4.0, 4.0], [4.0, 36.0]]
    """

    function: str | Callable[[Any, Any], Any] = "rbf"
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3

    @property
    def is_built_in(self) -> bool:
        """Whether its values come from a formula on numeric rows, which any machine or device can compute."""
        return self.function in BUILT_IN

    @property
    def is_precomputed(self) -> bool:
        """Whether each sample is its own kernel values, one for each training sample."""
        return self.function == "precomputed"

    @property
    def is_callable(self) -> bool:
        """Whether it is the caller's function. That takes any objects, and may not be safe in two threads."""
        return callable(self.function)

    @property
    def uses_gamma(self) -> bool:
        """Whether its values depend on gamma."""
        return self.function in USES_GAMMA

    def require_built_in(self, feature: str, advice: str) -> None:
        """Refuse any other kernel for a feature that covers only the built-in ones."""
        if not self.is_built_in:
            kind = "a kernel function" if self.is_callable else "a precomputed kernel"
            raise ValueError(f"{feature} needs a built-in kernel, not {kind}. {advice}")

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

    def kernel_norms(self, squared_norms: Vector) -> Vector:
        """Each row's norm in the kernel's space, or more. A value and its rounding scale with the product of two."""
        if self.function == "linear":
            return np.sqrt(squared_norms)
        if self.function not in ("poly", "sigmoid"):
            return np.ones(len(squared_norms))
        argument = self.gamma * squared_norms + abs(self.coef0)
        return argument ** (self.degree / 2) if self.function == "poly" else np.sqrt(argument + 1)
