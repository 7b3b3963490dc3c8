"""What a fork waits for.

A child has only the thread that forked it. Whatever another thread was in the middle of stays half done there,
and any lock that it held stays held.
"""

# These two also take locks at a fork, which an import or a compilation may need in order to end. Handlers run in
# reverse order of registration, so theirs must be registered first.
import concurrent.futures.thread  # noqa: F401
import contextlib
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable
from typing import Any

# For an import that is put off until first use: a child would wait for ever for a module that is half loaded.
importing = threading.RLock()
_locks: list[Any] = [importing]
_forking = threading.local()


def hold_across_forks(lock: Any) -> None:
    """Make each fork wait for a reentrant lock. Locks are taken in the order in which they were given here."""
    _locks.append(lock)


def _take_locks() -> None:
    _forking.held = contextlib.ExitStack()
    for lock in _locks:
        _forking.held.enter_context(lock)


def _release_locks() -> None:
    if held := vars(_forking).pop("held", None):
        held.close()


def in_each_child(renew: Callable[[], None]) -> None:
    """Call `renew` in each forked child, where the system has any."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=renew)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks)
