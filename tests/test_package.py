"""What a new process loads and compiles."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import widemargin


def run_python(code, *arguments, **options):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_help_loads_no_heavy_library():
    out = run_python(
        "import atexit, runpy, sys\n"
        "atexit.register(lambda: print(*sys.modules))\n"
        "runpy.run_module('widemargin', run_name='__main__')",
        "--help",
    )
    assert {"demo", "train", "predict", "typer"} <= set(out.split())
    assert not {"numpy", "scipy", "numba", "sklearn"} & set(out.split())


def test_importing_compiles_nothing(tmp_path):
    out = run_python(
        "import importlib, pkgutil, widemargin\n"
        "from numba.core import event\n"
        "with event.install_recorder('numba:compile') as compilations:\n"
        "    for module in pkgutil.walk_packages(widemargin.__path__, 'widemargin.'):\n"
        "        if module.name != 'widemargin.__main__':\n"
        "            importlib.import_module(module.name)\n"
        "print(len(compilations.buffer))",
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
    )
    assert out == "0\n"


def test_reading_works_without_scikit_learn_and_with_nowhere_to_cache(tmp_path):
    # A file where each cache folder would go blocks it even for an administrator, as permissions do not.
    package = tmp_path / "widemargin"
    shutil.copytree(Path(widemargin.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (tmp_path / "data").write_text("1 2:0.5\n")
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "data"))
    out = run_python(
        "import sys, widemargin.tables as tables\n"
        "print(tables.read_examples('data')[0].toarray().tolist(), 'sklearn' in sys.modules, tables.__file__)",
        cwd=tmp_path,
        env=os.environ | blocked,
    )
    assert out.startswith(f"[[0.0, 0.5]] False {package}")
    assert not list(tmp_path.rglob("*.nbc"))
