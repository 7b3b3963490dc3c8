"""What `verbose` prints."""

import numpy as np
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
        (SVC(), (200, 8, 4), ["6 problems of", "in one float64 call"]),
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
    assert "a pilot may yet find" in first
    assert "revised kernel values: computed once, and kept" in second


def test_the_plan_covers_the_smallest_and_the_largest_pair(capsys):
    X, _ = blobs(1500, 4, 2, 0.5)
    SVC(verbose=True).fit(X, np.repeat([0, 1, 2, 3], [800, 680, 10, 10]))
    err = " ".join(capsys.readouterr().err.split())
    assert "6 problems of 20 to 1,480 rows" in err
    assert "in one float64 call" in err
    assert "SMO on working sets" in err


def test_the_plan_counts_only_rows_that_have_a_weight(capsys):
    X, y = blobs(5000, 4, 2, 0.5)
    SVR(verbose=True).fit(X, y, sample_weight=np.arange(5000) < 100)
    err = capsys.readouterr().err
    assert "one problem of 100 rows" in err
    assert "pilot" not in err


def test_the_plan_of_a_search_names_its_folds(capsys):
    SVCCV(**GRID, verbose=True).fit(*blobs(200, 4, 2, 0.5))
    assert "folds: " in capsys.readouterr().err
