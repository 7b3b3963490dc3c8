"""Holding the BLAS libraries to one thread, and giving back the limits that they had.

A library's limit is either the whole process's, as with the OpenBLAS in NumPy's wheels, or each thread's own, as
with MKL. Which it is also depends on the version of threadpoolctl, so it is found by trying.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from widemargin import forks

_lock = threading.RLock()
forks.hold_across_forks(_lock)


class _Users:
    """All the threads that hold BLAS now. The last to finish gives back the limits that they share."""

    def __init__(self) -> None:
        self.count = 0
        self.limits: dict[Any, int] = {}


_users = _Users()


@functools.cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  The controller finds only the libraries that are already loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_limit(library: Any, count: int) -> Any:
    # threadpoolctl 3.8's public setter obeys only the first thread that called it. Here any thread may set
    # the limit and any other lift it, and a pool thread must not take that place from the caller's.
    return getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


@functools.cache
def _is_shared(library: Any) -> bool:
    """Whether a limit that another thread sets holds in this one, whose limit must be above 1."""
    other = threading.Thread(target=_set_limit, args=(library, 1))
    other.start()
    other.join()
    return bool(library.num_threads == 1)


def _restore(limits: dict[Any, int]) -> None:
    while limits:
        _set_limit(*limits.popitem())


@contextlib.contextmanager
def held_to_one_thread() -> Iterator[None]:
    """For the calling thread's own use of BLAS. Other threads may or may not be held too."""
    own: dict[Any, int] = {}
    with _lock:
        users = _users
        users.count += 1
    try:
        with _lock:
            for library in _libraries():
                if (limit := library.num_threads or 1) > 1:
                    limits = users.limits if _is_shared(library) else own
                    limits[library], replaced = limit, _set_limit(library, 1)
                    if limits is own and library.internal_api == "mkl":
                        # It is 0 for a thread that follows the process's limit, and should go on doing so.
                        own[library] = replaced
        yield
    finally:
        with _lock:
            _restore(own)
            users.count -= 1
            if not users.count:
                _restore(users.limits)


def _forget_users() -> None:
    global _users
    _restore(_users.limits)
    _users = _Users()


forks.in_each_child(_forget_users)
