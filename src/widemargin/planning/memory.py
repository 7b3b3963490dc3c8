"""How much memory a fit may spend on kernel values."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from widemargin import forks
from widemargin.compiled.threads import thread_count

if sys.platform == "linux":
    import resource

MEGABYTE = 1 << 20
_PROC = Path("/proc/self")
# For each version, how its line starts in the file `cgroup`, and how its line ends in `mountinfo`.
_CGROUP_VERSIONS = ("0:", "cgroup2 "), (r"\d+:[^:]*\bmemory\b[^:]*", r"cgroup .*\bmemory\b")


def automatic_cache_bytes() -> int:
    """Each core's share of a quarter of the memory that this process may use, so that one fit a core is safe."""
    shares = 4 * thread_count(1 << 30)
    cache = min(_memory() // shares, 1536 * MEGABYTE)
    for limit, used in _address_space():
        # Libraries and threads' stacks count against these limits, and may have taken most of one.
        cache = min(cache, limit // shares, (limit - used) // 4)
    return max(cache, MEGABYTE)


@functools.cache
def _memory() -> int:
    with forks.importing:
        import psutil

    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """A container has its limit at the top of the groups that it sees. Slurm and systemd put one further down."""
    for folder in _cgroup_folders():
        for name in "memory.max", "memory.high", "memory.limit_in_bytes":
            # Where there is no limit, the file is missing or says "max".
            with contextlib.suppress(OSError, ValueError):
                yield int((folder / name).read_text())


def _cgroup_folders() -> Iterator[Path]:
    """This process's memory cgroups, in version 1 and version 2, and all above them."""
    try:
        groups, mounts = (os.fsdecode((_PROC / name).read_bytes()) for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    for group_start, mount_end in _CGROUP_VERSIONS:
        for group in re.findall(f"(?m)^{group_start}:(/.*)", groups):
            for root, mount in re.findall(rf"(?m)^(?:\S+ ){{3}}(\S+) (\S+) .*- {mount_end}", mounts):
                # A mount shows only the groups from its root down.
                below = Path(group).relative_to(root) if Path(group).is_relative_to(root) else Path()
                yield from (Path(mount) / part for part in (below, *below.parents))


def _address_space() -> Iterator[tuple[int, int]]:
    """Each limit that `ulimit -v` or `ulimit -d` has set, and how much of it is used."""
    if sys.platform != "linux":
        return
    for kind, usage in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            import psutil

            yield limit, getattr(psutil.Process().memory_info(), usage)
