import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return [re.split(r"\s{2,}", line.strip()) for line in capsys.readouterr().out.splitlines()]

    return run


def test_the_chapters_experiments(run, data_folder):
    lines = run("book_chapter6.py", data_folder / "book")
    first_run = [line[:3] for line in lines[: lines.index([""])]]
    assert ["row 55", "point [6.080573, 0.418886]", "label +1"] in first_run
    assert lines[-8:] == [
        [data, kernel, solver, support_vectors, "0", test_errors]
        for data, kernel, support_vectors, test_errors in [
            ("testSetRBF", "sigma 1.3", "7", "5 of 100"),
            ("testSetRBF", "sigma 0.1", "84", "6 of 100"),
            ("digits", "sigma 10", "173", "1 of 186"),
            ("digits", "linear", "68", "2 of 186"),
        ]
        for solver in ("smo_platt", "SVC")
    ]


def test_a_folder_without_the_books_files_is_named(run, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run("book_chapter6.py", tmp_path)
    assert "lacks testSet.txt" in capsys.readouterr().err


def test_the_three_solvers_are_compared_on_one_problem(run, tmp_path):
    (tmp_path / "two.txt").write_text("0\t0\t-1\n2\t0\t1\n")
    _, *rows = run("compare_solvers.py", tmp_path / "two.txt", "--runs", 1)
    assert [(row[0], row[-1]) for row in rows] == [
        ("smo_simple", "0.5"),
        ("smo_platt", "0.5"),
        ("SVC", "0.5"),
    ]
