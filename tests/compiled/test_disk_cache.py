"""Stored machine code is used when it is sound and current. Anything else is compiled again."""

import importlib
import os
import platform
import subprocess
import sys

import numba
import pytest

from widemargin.compiled import disk_cache, stamp

SOURCES = {
    "__init__": "",
    "constants": "import collections\nSTEP = 1\nPair = collections.namedtuple('Pair', 'first second')\n",
    "unrelated": "def greet():\n    return 'hello'\n",
    "callee": """
from toy.constants import STEP
from widemargin.compiled.jit import inlined

@inlined
def advance(x, times=1):
    return x + times * STEP
""",
    "caller": """
from toy import callee
from toy.unrelated import greet
from widemargin.compiled.jit import compiled

@compiled
def run(pair):
    return 10 * callee.advance(pair.first)
""",
}
RUN = "from toy import caller, constants\nprint(caller.run(constants.Pair(2, 5)), len(caller.run.stats.cache_hits))"


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The folder of a small package with compiled code."""
    (folder := tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    yield folder
    forget()


def forget():
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]
    stamp._file_digest.cache_clear()


def run(first=2):
    """The result from a fresh import, and whether its code came from the disk."""
    forget()
    function, constants = importlib.import_module("toy.caller").run, importlib.import_module("toy.constants")
    return function(constants.Pair(first, 5)), bool(function.stats.cache_hits)


def start(toy, code=RUN, **variables):
    variables = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=toy.parent, env=variables, stdout=subprocess.PIPE, text=True
    )


def output(process):
    return process.communicate()[0].strip()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_each_signature_is_stored(toy):
    assert [run(), run(2.5), run(), run(2.5)] == [(30, False), (35, False), (30, True), (35, True)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:20],
        lambda data: data[:-1],
        lambda data: bytes(len(data)),
        lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:],
    ],
)
def test_a_damaged_file_is_a_miss_and_is_mended(toy, damage):
    run()
    [path] = toy.rglob("*.nb*")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(30, False), (30, True)]


def test_a_file_under_the_name_of_another_is_a_miss(toy):
    run(), run(2.5)
    one, other = toy.rglob("*.nb*")
    one.write_bytes(other.read_bytes())
    assert (run()[0], run(2.5)[0]) == (30, 35)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on files' size")
def test_no_room_to_write(toy):
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
    assert output(start(toy, full + RUN, PYTHONDONTWRITEBYTECODE="1")) == "30 0"
    assert not list(toy.glob("__pycache__/*"))


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 processors")
def test_two_types_of_processor_compile_into_one_folder_at_once(toy):
    for expected in "30 0", "30 1":
        both = [start(toy, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES="") for name in ("x86-64", "core2")]
        assert list(map(output, both)) == [expected] * 2
    assert len(list(toy.rglob("*.nb*"))) == 2


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("caller", "10 *", "100 *", (300, False)),
        ("callee", "x + times", "x - times", (10, False)),
        ("callee", "times=1", "times=3", (50, False)),
        ("constants", "STEP = 1", "STEP = 2", (40, False)),
        ("constants", "first second", "second first", (60, False)),
        ("constants", "STEP = 1", "STEP, UNUSED = 1, 2", (30, True)),
        ("unrelated", "hello", "goodbye", (30, True)),
    ],
)
def test_only_an_edit_that_reaches_the_code_makes_it_stale(toy, name, old, new, expected):
    run()
    edit(toy / f"{name}.py", old, new)
    assert run() == expected


def test_code_that_was_imported_before_an_upgrade_is_not_stored_as_the_new_code(toy):
    function = importlib.import_module("toy.caller").run
    edit(toy / "callee.py", "x + times", "x - times")
    assert function(sys.modules["toy.constants"].Pair(2, 5)) == 30
    assert run() == (10, False)


def test_the_solvers_stamp_covers_the_vector_code(monkeypatch):
    from widemargin.solver import pair_steps

    files = []
    monkeypatch.setattr(stamp, "_file_digest", lambda path: files.append(os.path.basename(path)))
    stamp.stamp_of(pair_steps.take_pair_steps)
    assert {"pair_steps.py", "vectors.py"} <= set(files)


@pytest.mark.parametrize(
    ("owner", "name"), [(disk_cache.compiler.CompileResult, "_rebuild"), (disk_cache.serialize, "dumps")]
)
def test_a_private_function_that_numba_drops_costs_only_time(toy, monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    assert [run(), run()] == [(30, False)] * 2


def test_private_modules_and_options_that_numba_drops_do_not_break_the_import(toy):
    code = f"""
import sys, numba, pytest
with pytest.MonkeyPatch.context() as patch:
    for name in "caching", "compiler_lock", "registry":
        patch.setitem(sys.modules, "numba.core." + name, None)
        patch.delattr(numba.core, name)
    import toy.caller
{RUN}
"""
    assert output(start(toy, code)) == "30 0"
    assert not list(toy.rglob("*.nb*"))


def test_a_fit_with_numbas_compiler_switched_off(toy):
    code = f"""
import numba, widemargin
{RUN}
print(widemargin.SVC().fit([[0], [1], [3], [4]], [0, 0, 1, 1]).predict([[1], [5]]))
print(type(numba.njit(lambda: 0)).__name__)
"""
    cache = os.environ.get("NUMBA_CACHE_DIR", "")
    assert output(start(toy, code, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=cache)) == "30 0\n[0 1]\nfunction"
