"""Time the LIBSVM commands beside the real programs, as whole processes: python -m benchmarks.libsvm_tools.

The real ones are looked for in the folder LIBSVM_BIN, or on PATH.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sklearn.datasets import load_svmlight_file

from benchmarks.datasets import A9A, COD_RNA, HEART, IJCNN1, REUTERS, SECTOR, Dataset
from benchmarks.report import figure, machine
from widemargin.files import read_text
from widemargin.libsvm.rows import read_rows

A9A_TEST = Dataset("a9a.t", 16281)
PYTHON, OURS = [sys.executable], [sys.executable, "-m", "widemargin"]


def best_time(work: Callable[[], object]) -> float:
    """The best of five runs, so that a first one may compile. No run starts once 30 s are spent."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 30:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def show(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {figure(ours)} | {figure(theirs)} | {figure(theirs / ours)}x |", flush=True)


def compare_commands(folder: Path) -> None:
    def seconds(*command: str) -> float:
        # An installed package has its bytecode stored.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        run = partial(subprocess.run, command, cwd=folder, env=environment, check=True, capture_output=True)
        return best_time(run)

    print(f"`--help`: {figure(seconds(*OURS, '--help'))} s")
    print(f'`python -c "import sklearn.svm"`: {figure(seconds(*PYTHON, "-c", "import sklearn.svm"))} s\n')
    print("| Command | widemargin | LIBSVM | Ratio |\n|---|---|---|---|")
    # LIBSVM trains last, so that both sides predict with its model.
    for command in (
        "svm-train heart_scale",
        "svm-train a9a",
        "svm-predict a9a.t a9a.model out",
        "svm-scale a9a",
    ):
        name, *arguments = command.split()
        program = shutil.which(name, path=os.environ.get("LIBSVM_BIN"))
        if program is None:
            sys.exit(f"LIBSVM's {name} is not in LIBSVM_BIN or on PATH.")
        show(f"`{command}`", seconds(*OURS, name, *arguments), seconds(program, *arguments))


def compare_readers(files: list[Path]) -> None:
    print("\n| File | widemargin | `load_svmlight_file` | Ratio |\n|---|---|---|---|")
    for file in files:
        show(file.name, best_time(partial(read_rows, file)), best_time(partial(load_svmlight_file, file)))


def main() -> None:
    print(", ".join(f"{name}: {value}" for name, value in machine().items()), end="\n\n")
    large = A9A, IJCNN1, COD_RNA, REUTERS, SECTOR
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for dataset in HEART, A9A_TEST, *large:
            (folder / dataset.name).write_text(read_text(dataset.find()[0]))
        compare_commands(folder)
        compare_readers([folder / dataset.name for dataset in large])


if __name__ == "__main__":
    main()
