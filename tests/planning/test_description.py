"""What `verbose` prints."""

import pytest
from cases import blobs

from widemargin import SVC, SVCCV, SVR


def test_verbose_shows_the_gap_on_standard_error(capsys):
    SVC(verbose=True).fit(*blobs(500, 8, 2, 0.5))
    out, err = capsys.readouterr()
    assert not out
    assert "KKT gap" in err


GRID = {"Cs": [1, 10], "gammas": [0.3, 1], "cv": 3}


@pytest.mark.parametrize(
    ("estimator", "data", "phrases"),
    [
        (SVC(), (500, 8, 2), ["one problem of 500 rows", "computed when they are needed", "SMO", "float32"]),
        (SVC(), (200, 8, 4), ["6 problems of about 100 rows", "in batches"]),
        (SVR(kernel="linear", n_jobs=1, cache_size=50), (500, 8, 2), ["weight vector", "1 thread, 50 MB"]),
        (SVCCV(**GRID), (200, 600, 2), ["computed once, for every gamma"]),
    ],
)
def test_the_plan_is_printed_once_and_only_if_verbose(capsys, estimator, data, phrases):
    estimator.set_params(verbose=False).fit(*blobs(*data, 0.5))
    assert capsys.readouterr() == ("", "")
    estimator.set_params(verbose=True).fit(*blobs(*data, 0.5))
    out, err = capsys.readouterr()
    assert not out
    assert err.count("Plan: ") == 1
    assert [phrase for phrase in phrases if phrase not in " ".join(err.split())] == []


def test_a_plan_that_a_pilot_changes_is_printed_again(capsys):
    SVC(C=10, gamma=1, verbose=True).fit(*blobs(1200, 600, 2, 0.0))
    _, first, second = " ".join(capsys.readouterr().err.split()).split("Plan: ")
    assert "if a pilot finds mostly support vectors" in first
    assert "computed once, and kept" in second
