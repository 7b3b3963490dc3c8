"""Reaching an NVIDIA card through CuPy, which is optional."""

import contextlib
from collections.abc import Iterator
from typing import Any

DEVICES = ("cpu", "cuda")


class NoCardError(ValueError):
    """This machine cannot run device="cuda"."""


class Card:
    """The calling thread's current card. `xp` is the array module."""

    def __init__(self) -> None:
        try:
            import cupy
        except ImportError as error:
            raise NoCardError(
                "The 'cuda' device needs CuPy: pip install 'widemargin[gpu]'. Or use 'cpu'."
            ) from error
        try:
            cupy.cuda.runtime.getDeviceCount()
            self._device = cupy.cuda.Device()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise NoCardError(
                f"The 'cuda' device found no usable NVIDIA card ({error}). Check nvidia-smi, or use 'cpu'."
            ) from error
        self.xp: Any = cupy

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Each thread has a stream of its own, so one problem's kernels run while another's are launched."""
        try:
            # A `Device` remembers what to restore, so threads cannot share one.
            with self.xp.cuda.Device(self._device.id), self.xp.cuda.Stream.ptds:
                yield
                self.xp.cuda.Stream.ptds.synchronize()
        except self.xp.cuda.memory.OutOfMemoryError as error:
            raise MemoryError(
                "The card is out of memory. It must hold X, at 8 bytes a value, and up to 0.5 GB for each "
                f"thread. Use fewer rows, a lower n_jobs or device='cpu'. ({error})"
            ) from error
