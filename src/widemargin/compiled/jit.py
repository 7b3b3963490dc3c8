"""The decorators that all compiled code uses."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Compiled code allocates nothing, so it can do without reference counts, which cost time in inner loops
# and in the compiler. Callers pass in every buffer.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@functools.cache
def _shared_source_digest() -> bytes:
    sources = [
        *sorted(Path(__file__).parent.glob("*.py")),
        Path(__file__).parents[1] / "solver" / "pair_steps.py",
    ]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def compiled(function: Callable[..., Any], nogil: bool = True) -> Any:
    """Compile on first call, release the GIL while running, and keep the machine code on disk.

    The function may call compiled code in its own file, in this package or in solver/pair_steps.py, and
    nowhere else: those are the sources whose change makes the stored code stale.
    """
    dispatcher = numba.njit(**_OPTIONS, nogil=nogil)(function)
    # Numba raises when no folder is writable. Each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
        index = dispatcher._cache._cache_file
        index._source_stamp = (index._source_stamp, _shared_source_digest())
    return dispatcher


def brief(function: Callable[..., Any]) -> Any:
    """`compiled`, but holding the GIL: for a call so short that getting the GIL back would take longer."""
    return compiled(function, nogil=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that only compiled code calls, and that is merged into each caller."""
    return numba.njit(**_OPTIONS | {"forceinline": True, "no_cpython_wrapper": True})(function)
