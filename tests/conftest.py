import itertools
import os
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from hypothesis import HealthCheck, settings

# No deadline: the first example may have to wait for the compiler.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def missing():
    """Ends a test that lacks data or a program. It is skipped, except where `.ci/run` wants every test run."""
    return pytest.fail if os.environ.get("WIDEMARGIN_NO_SKIPS") else pytest.skip


@pytest.fixture(scope="session")
def data_folder(missing):
    """The public data sets, which are not part of the repository."""
    if not os.environ.get("WIDEMARGIN_DATA"):
        missing("WIDEMARGIN_DATA is not set")
    return Path(os.environ["WIDEMARGIN_DATA"])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a `widemargin` command in an empty folder, and gives its two outputs."""
    from widemargin.cli import main

    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(command))
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return out, re.sub("^Compiling.*\n", "", err, flags=re.MULTILINE)

    return run


class Call(NamedTuple):
    arguments: tuple
    result: Any


@pytest.fixture
def spy(monkeypatch):
    """`spy(owner, name)` gives a list, which gains a `Call` each time that this function or method returns."""

    def watch(owner, name):
        calls, function = [], getattr(owner, name)

        def watched(*arguments, **options):
            result = function(*arguments, **options)
            calls.append(Call(arguments, result))
            return result

        monkeypatch.setattr(owner, name, watched)
        return calls

    return watch


@pytest.fixture
def run_out_after(monkeypatch):
    """Lets a search's deadline pass after a number of fits, without waiting for a clock."""
    from widemargin.model_selection import cross_fit

    def arrange(fits):
        calls, fit_model = itertools.count(), cross_fit.fit_model

        def late(trainer, *rest):
            if next(calls) >= fits:
                trainer.limits = trainer.limits._replace(deadline=0)
            return fit_model(trainer, *rest)

        monkeypatch.setattr(cross_fit, "fit_model", late)

    return arrange


@pytest.fixture
def refit_with_costs():
    """Fits a copy of a model under other figures in `costs.py`, which is how a short cut is turned off."""
    from sklearn.base import clone

    from widemargin import costs

    def refit(model, X, y, **figures):
        with pytest.MonkeyPatch.context() as patch:
            for name, figure in figures.items():
                patch.setattr(costs, name, figure)
            return clone(model).fit(X, y)

    return refit


@pytest.fixture
def eight_cores(monkeypatch):
    """Lets `n_jobs` ask for more threads than the machine has cores."""
    monkeypatch.setattr("widemargin.compiled.threads._usable_cores", lambda: 8)
