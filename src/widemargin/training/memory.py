"""How much memory a fit may spend on kernel values, and how it is divided."""

import contextlib
import functools
import math
from pathlib import Path

from widemargin.compiled.threads import thread_count
from widemargin.solver.loop import LARGEST_BLOCK

MEGABYTE = 1 << 20
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
# A float64 block, and the matrices of a Newton step.
_BYTES_PER_BLOCK_VALUE = 20


@functools.cache
def automatic_cache_bytes() -> int:
    """Each core's share of a quarter of the memory, so that one fit a core is safe."""
    import psutil

    memory = psutil.virtual_memory().total
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            memory = min(memory, int(Path(path).read_text()))
    return min(memory // (4 * thread_count(1 << 30)), 1536 * MEGABYTE)


def largest_block(cache_bytes: int) -> int:
    return max(16, min(LARGEST_BLOCK, math.isqrt(cache_bytes // _BYTES_PER_BLOCK_VALUE)))


def block_bytes(size: int) -> int:
    return _BYTES_PER_BLOCK_VALUE * size**2
