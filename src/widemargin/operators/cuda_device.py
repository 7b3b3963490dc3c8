"""Reaching a CUDA device through CuPy, which is optional."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin import forks
from widemargin.arrays import Array

DEVICES = ("cpu", "cuda")
# Threads take turns. CuPy gives up the GIL at each launch, and many threads then spend their time handing it on.
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


# A child cannot use its parent's device, but it should get CUDA's error and not wait for a thread that it lacks.
forks.in_each_child(_renew_lock)


class NoDeviceError(ValueError):
    """This machine cannot run device="cuda"."""


class CudaDevice:
    """The calling thread's current device. `xp` is the array module."""

    def __init__(self) -> None:
        try:
            with forks.importing:
                import cupy
        except ImportError as error:
            raise NoDeviceError(
                "The 'cuda' device needs CuPy: pip install 'widemargin[gpu]' for CUDA 13, or "
                "'widemargin[gpu-cuda12]' for a V100 or an older driver. Or use 'cpu'."
            ) from error
        try:
            cupy.cuda.runtime.getDeviceCount()
            self._device = cupy.cuda.Device()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise NoDeviceError(
                f"The 'cuda' device found no usable NVIDIA GPU ({error}). Check nvidia-smi, or use 'cpu'."
            ) from error
        self.xp: Any = cupy

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        try:
            with _lock, self._device:
                yield
        except self.xp.cuda.memory.OutOfMemoryError as error:
            raise MemoryError(
                "The GPU is out of memory. It must hold X, at 8 bytes a value, and about 1 GB more. "
                f"Use fewer rows, or device='cpu'. ({error})"
            ) from error

    def host_matrix(self, rows: int, columns: int, dtype: Any) -> Array:
        """Page-locked memory from CuPy's pool, which the device fills three times sooner than any other."""
        memory = self.xp.cuda.alloc_pinned_memory(rows * columns * np.dtype(dtype).itemsize)
        return np.frombuffer(memory, dtype, rows * columns).reshape(rows, columns)


def has_device() -> bool:
    try:
        return bool(CudaDevice())
    except NoDeviceError:
        return False
