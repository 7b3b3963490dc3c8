"""The parts of CuPy that widemargin uses, made of NumPy."""

import contextlib
import types

import numpy as np

from widemargin.compiled.vectors import aligned_empty


class NumPyAsCuPy(types.ModuleType):
    def __init__(self):
        super().__init__("cupy")
        space = types.SimpleNamespace
        self.cuda = space(
            Device=contextlib.nullcontext,
            alloc_pinned_memory=lambda size: aligned_empty(size, np.dtype(np.uint8)),
            runtime=space(getDeviceCount=lambda: 1, CUDARuntimeError=RuntimeError),
            memory=space(OutOfMemoryError=MemoryError),
        )

    def __getattr__(self, name):
        return getattr(np, name)

    def fuse(self, function):
        # A CUDA device raises no floating-point warnings.
        return np.errstate(all="ignore")(function)

    def asnumpy(self, array, out=None):
        return np.positive(array, out=out, casting="no")
