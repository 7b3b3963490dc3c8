"""The decorators that all compiled code uses.

Each use of Numba's or llvmlite's private names is optional: the code is still right without it.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numba

from widemargin import forks
from widemargin.compiled import clock

# Compiled code allocates nothing, so it can do without reference counts, which cost time in inner loops
# and in the compiler. Callers pass in every buffer.
_PRIVATE_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": False}
_known_options: set[str] = set()
with contextlib.suppress(ImportError, AttributeError):
    from numba.core.registry import cpu_target

    _known_options.update(dir(cpu_target.options))

_compiler_lock: Any = contextlib.nullcontext()
with contextlib.suppress(ImportError, AttributeError):
    from numba.core.compiler_lock import global_compiler_lock

    _compiler_lock = global_compiler_lock
    forks.hold_across_forks(_compiler_lock)
    from llvmlite.binding import ffi

    # LLVM's objects are also freed under this lock, just after the compiler's is released.
    forks.hold_across_forks(ffi.lib._lock)


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is left to the user's own functions. Ours use vector types, which Python cannot run."""
    with _compiler_lock, clock.stopped():
        disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    wanted = (_PRIVATE_OPTIONS | options).items()
    usable = {name: value for name, value in wanted if name in _known_options or name not in _PRIVATE_OPTIONS}
    decorate = numba.njit(error_model="numpy", **usable)
    dispatcher = _compiling()(decorate)(function)
    # Numba builds its own library's functions as it compiles, and looks at the setting again then.
    dispatcher.compile = _compiling()(dispatcher.compile)
    return dispatcher


def compiled(function: Callable[..., Any], nogil: bool = True, **options: Any) -> Any:
    """Compile on first call, release the GIL while running, and keep the machine code on disk."""
    dispatcher = _jit(function, nogil=nogil, **options)
    with contextlib.suppress(ImportError, AttributeError):
        from widemargin.compiled.disk_cache import DiskCache

        dispatcher._cache = DiskCache(dispatcher)
    return dispatcher


def brief(function: Callable[..., Any]) -> Any:
    """`compiled`, but holding the GIL: for a call so short that getting the GIL back would take longer."""
    return compiled(function, nogil=False)


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """A helper that only compiled code calls, and that is merged into each caller."""
    return _jit(function, forceinline=True, no_cpython_wrapper=True, **options)


# For loops whose sums the compiler may take a vector at a time. The order is then its own, but always the same.
_ANY_ORDER = {"reassoc", "contract", "nsz"}
summing = functools.partial(compiled, fastmath=_ANY_ORDER)
inlined_summing = functools.partial(inlined, fastmath=_ANY_ORDER)
