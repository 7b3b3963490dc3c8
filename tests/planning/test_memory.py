"""cache_size="auto" keeps within whatever limits the process."""

import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from widemargin.compiled import threads
from widemargin.planning import memory
from widemargin.planning.memory import MEGABYTE, automatic_cache_bytes

V1, V2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw,nsdelegate"
OLD, NEW = "memory.limit_in_bytes", "memory.max"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")


@pytest.fixture
def proc(tmp_path, monkeypatch):
    """An empty /proc/self, on a machine with two cores."""
    monkeypatch.setattr(memory, "_PROC", tmp_path)
    monkeypatch.setattr(threads, "_usable_cores", lambda: 2)
    memory._memory.cache_clear()
    yield tmp_path
    memory._memory.cache_clear()


@pytest.mark.parametrize(
    ("group", "root", "kind", "limits"),
    [
        ("0::/slurm/job/step", "/", V2, {f"slurm/job/step/{NEW}": None, f"slurm/job/{NEW}": 400}),
        ("0::/a/b", "/", V2, {f"a/b/{NEW}": 400, f"a/{NEW}": 800, f"a/other/{NEW}": 80}),
        ("0::/a/b", "/", V2, {f"a/b/{NEW}": 800, "a/memory.high": 400}),
        ("0::/", "/", V2, {NEW: 400}),
        ("4:memory:/slurm/uid/job", "/", V1, {f"slurm/uid/job/{OLD}": 400, OLD: 2**43, f"cpu/{OLD}": 80}),
        ("4:memory,hugetlb:/a:b", "/", f"{V1},hugetlb", {f"a:b/{OLD}": 400}),
        ("4:memory:/docker/id", "/docker/id", V1, {OLD: 400}),
        ("4:memory:/docker/id/job", "/docker/id", V1, {OLD: 800, f"job/{OLD}": 400}),
        ("4:memory:/", "/docker/id", V1, {OLD: 400}),
    ],
)
def test_the_lowest_limit_of_a_cgroup_and_those_above_it(proc, group, root, kind, limits):
    (proc / "cgroup").write_text(f"9:name=systemd:/\n{group}\n1:cpu,cpuacct:/cpu\n")
    (proc / "mountinfo").write_text(
        f"36 27 0:32 / /absent rw - tmpfs tmpfs rw\n40 36 0:36 {root} {proc}/groups rw shared:9 - {kind}\n"
    )
    for name, megabytes in limits.items():
        (path := proc / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{megabytes * MEGABYTE if megabytes else 'max'}\n")
    assert automatic_cache_bytes() == 50 * MEGABYTE


def test_a_system_without_cgroups(proc):
    assert 50 * MEGABYTE < automatic_cache_bytes() <= 1536 * MEGABYTE


@linux_only
@pytest.mark.parametrize(("kind", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
@pytest.mark.parametrize(("used", "cache"), [(100, 100), (600, 50), (900, 1)])
def test_ulimit_and_what_is_already_used_of_it(proc, monkeypatch, kind, usage, used, cache):
    resource = memory.resource
    limits = {getattr(resource, kind): 800 * MEGABYTE}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limits.get(kind, resource.RLIM_INFINITY),) * 2)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(**{usage: used * MEGABYTE}))
    assert automatic_cache_bytes() == cache * MEGABYTE


@linux_only
def test_a_fit_with_little_address_space_left():
    code = """
import resource, numpy as np, psutil, widemargin
X, y = np.random.default_rng(0).normal(size=(6000, 250)), np.arange(6000) % 2
model = widemargin.SVC(n_jobs=1).fit(X[:2000], y[:2000])
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 100 * 2**20,) * 2)
print(model.fit(X, y).fit_status_)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "0\n", done.stderr
