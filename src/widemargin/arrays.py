"""Names for the kinds of array that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]
# One sample a row: a two-dimensional array or a SciPy CSR matrix. SciPy ships no type for the latter.
Rows: TypeAlias = Any
