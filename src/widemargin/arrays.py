"""Names for the kinds of array that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = tuple[Array, ...]
FloatType: TypeAlias = type[np.float32] | type[np.float64]
# One sample a row: a two-dimensional array or a SciPy CSR matrix. SciPy ships no type for the latter.
Rows: TypeAlias = Any


def read_only(array: Array) -> Array:
    """A view that cannot change the caller's data. Compiled code then also meets one array type, not two."""
    view = array.view()
    view.setflags(write=False)
    return view
