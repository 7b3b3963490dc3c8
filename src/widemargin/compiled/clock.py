"""The clock for time limits. It stands still while our code compiles, which would use up a first fit's time."""

import contextlib
import time
from collections.abc import Iterator

# The seconds spent compiling so far, and when the compilation under way began. One tuple, so that reads are whole.
_stopped: tuple[float, float | None] = 0.0, None


def now() -> float:
    lost, since = _stopped
    return (time.monotonic() if since is None else since) - lost


@contextlib.contextmanager
def stopped() -> Iterator[None]:
    """For the holder of the compiler's lock, who may enter it again."""
    global _stopped
    lost, since = _stopped
    if since is not None:
        yield
        return
    _stopped = lost, (began := time.monotonic())
    try:
        yield
    finally:
        _stopped = lost + time.monotonic() - began, None
