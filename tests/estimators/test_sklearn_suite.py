"""scikit-learn's own SVM tests, run from the installed package with our classes swapped in."""

import os
import re
import subprocess
import sys
from pathlib import Path

import widemargin


def test_scikit_learns_svm_tests_pass(tmp_path):
    # A process of its own, since the swap must come before those modules are imported.
    paths = [
        Path(__file__).parents[1],
        Path(widemargin.__file__).parents[1],
        os.environ.get("PYTHONPATH", ""),
    ]
    modules = "sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"
    options = "-p", "sklearn_suite", "-p", "no:cacheprovider", "-q", "--tb=short", "--disable-warnings"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", *modules],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    # The expected failures show that the classes were ours.
    assert re.search(r"\b\d{3} passed, .*\d+ xfailed", run.stdout), run.stdout
