import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from widemargin.cli import main


def write_rows(path, y, X, first_index=1, keep_zeros=False):
    with open(path, "w") as file:
        for label, row in zip(y, X, strict=True):
            pairs = (
                f"{index}:{value:.8g}" for index, value in enumerate(row, first_index) if value or keep_zeros
            )
            print(f"{label:g}", *pairs, file=file)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with the files `two`, `four` and `real`, named for their labels.

    NAME.t has other rows and one more feature. NAME.k and NAME.k.t are precomputed kernels.
    """
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(140, 6)) * (rng.random((140, 6)) < 0.7)).round(3)
    X[:90, 5] = 0
    noisy = X[:, :2] + 0.4 * rng.normal(size=(140, 2))
    noisy[0] = -1
    labels = {
        "two": np.where(noisy.sum(axis=1) > 0, 1, -1),
        "four": np.array([7, -2, 30, 0])[(noisy > 0) @ [1, 2]],
        "real": noisy.sum(axis=1).round(3),
    }
    # Serial numbers need not be in order.
    serials = np.append(rng.permutation(90) + 1, np.zeros(50))
    kernel = np.column_stack([serials, (1 + X @ X[serials[:90].argsort()].T / 5) ** 2])
    for name, y in labels.items():
        for suffix, rows in ("", slice(90)), (".t", slice(90, None)):
            write_rows(name + suffix, y[rows], X[rows])
            write_rows(f"{name}.k{suffix}", y[rows], kernel[rows], first_index=0, keep_zeros=True)
    return tmp_path


@pytest.fixture
def ours(capsys):
    """Runs one of our commands in this process. Gives its standard output and standard error."""

    def run(command, status=0):
        with pytest.raises(SystemExit) as ending:
            main(command.split())
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return out, re.sub("(?m)^Compiling.*\n", "", err)

    return run


@pytest.fixture(scope="session")
def theirs(missing, tmp_path_factory):
    """Runs one of LIBSVM's own programs, from the folder LIBSVM_BIN or from PATH."""
    places = os.environ.get("LIBSVM_BIN")
    programs = {name: shutil.which(name, path=places) for name in ("svm-train", "svm-predict", "svm-scale")}
    if not all(programs.values()):
        missing("LIBSVM's programs are not in LIBSVM_BIN or on PATH")
    # The programs do not tell their version. Those that refuse this also round and word things otherwise.
    scratch = tmp_path_factory.mktemp("libsvm")
    write_rows(scratch / "rows", np.ones(40), np.arange(40)[:, None] / 40)
    probe = [os.path.abspath(programs["svm-train"]), "-s", "2", "-b", "1", "rows"]
    if subprocess.run(probe, cwd=scratch, capture_output=True).returncode:
        missing(f"{programs['svm-train']} is older than LIBSVM 3.3, or does not run")

    def run(command, status=0):
        name, *arguments = command.split()
        done = subprocess.run([programs[name], *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout, done.stderr

    return run
