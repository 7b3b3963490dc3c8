import json
import re

import numpy as np
import pytest
from sklearn.svm import SVC

from widemargin.cli import main
from widemargin.report import trace as tracing
from widemargin.textbook import smo_platt, smo_simple


def data_of(page):
    return json.loads(re.search(r'<script id="run" type="application/json">(.*?)</script>', page)[1])


def replay(run):
    """Each frame with its alphas in full."""
    alphas = np.zeros(len(run["y"]))
    for frame in run["frames"]:
        for row, alpha in frame["alphas"]:
            alphas[row] = alpha
        yield frame, alphas.copy()


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["trace", *arguments])
        return stop.value.code, capsys.readouterr().err

    return command


@pytest.mark.parametrize("solver", ["simple", "platt"])
def test_the_page_holds_the_run_that_the_library_makes(command, tmp_path, solver):
    X, y = tracing.sample(curved=True)
    np.savetxt(tmp_path / "rings.csv", np.column_stack([X, np.where(y > 0, 7, 3)]), delimiter=",")
    options = ["--solver", solver, "--kernel", "rbf", "--gamma", "0.5", "-C", "3", "--seed", "4"]
    assert command("rings.csv", "-o", "out.html", *options)[0] == 0

    run = data_of((tmp_path / "out.html").read_text(encoding="utf-8"))
    same = {"kernel": "rbf", "gamma": 0.5, "random_state": 4}
    result = smo_simple(X, y, 3, 1e-3, 40, **same) if solver == "simple" else smo_platt(X, y, 3, 1e-3, **same)
    *_, (end, alphas) = replay(run)
    assert (alphas == result.alphas).all()
    assert (end["b"], end["gap"]) == (result.b, result.gap)
    assert (end["counts"][0], sum(end["counts"][1:])) == (result.steps, result.skips)
    assert (run["classes"], run["finished"]) == ([3, 7], True)
    reference = SVC(C=3, gamma=0.5, tol=1e-8).fit(X, y)
    coef, at_vectors = reference.dual_coef_[0], reference.decision_function(reference.support_vectors_)
    assert run["optimum"]["objective"] == pytest.approx(abs(coef).sum() - coef @ at_vectors / 2)


def test_with_no_arguments_it_writes_a_sample(command, tmp_path):
    status, said = command()
    assert (status, said.startswith("Wrote smo.html")) == (0, True)
    assert len(data_of((tmp_path / "smo.html").read_text(encoding="utf-8"))["X"]) == 60


def test_a_long_run_is_thinned_to_fit_and_stays_true(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.resize([-1, 1], 300)
    settings = tracing.TraceOptions(solver="platt", kernel="rbf", gamma=5, C=100, max_attempts=60_000)
    sizes, page = [], tracing._page
    monkeypatch.setattr(tracing, "_page", lambda run: sizes.append(len(text := page(run))) or text)
    traced = tracing.trace(X, y, "noise", settings)
    assert sizes[0] > 2_000_000 > len(traced.page.encode())

    run = data_of(traced.page)
    K = np.exp(-5 * ((X[:, None] - X) ** 2).sum(axis=2))
    for frame, alphas in replay(run):
        assert frame["objective"] == pytest.approx(alphas.sum() - (alphas * y) @ K @ (alphas * y) / 2)
    attempts = [sum(frame["counts"]) for frame in run["frames"]]
    assert attempts[:20] == list(range(20))
    assert (attempts[-1], run["finished"]) == (60_000, False)


@pytest.mark.filterwarnings("default::RuntimeWarning")
def test_an_optimum_that_misses_tol_is_called_rough(command):
    assert "optimum is rough" in command("--tol", "1e-30", "--max-passes", "1")[1]


def test_a_run_cut_short_is_reported(command):
    status, said = command("--max-attempts", "5")
    assert (status, said.startswith("warning: stopped after 5 attempts")) == (0, True)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("1 2 3 1\n4 5 6 -1\n", [], "two columns of features, but the data has 3"),
        ("1 2 1\n4 5 1\n", [], "two classes, but the data has 1"),
        ("1 2 1\n4 5 2\n4 6 3\n", [], "two classes, but the data has 3"),
        pytest.param("1 2 1\n4 5 2\n" * 1001, [], "at most 2,000 rows", id="too many rows"),
        ("1 2 1\n4 5 2\n", ["-o", "data.txt"], "would be overwritten"),
        ("1 2 1\n4 5 2\n", ["-o", "absent/smo.html"], "no folder absent"),
        ("1 2 1\n4 5 2\n", ["-C", "0"], "'-C': '0' is not a positive"),
        ("1 2 1\n4 5 2\n", ["--tol", "0"], "'--tol': '0' is not a positive"),
        ("1 2 1\n4 5 2\n", ["--gamma", "1"], "needs --kernel rbf"),
        ("1 2 1\n4 5 2\n", ["--solver", "platt", "--max-passes", "3"], "needs --solver simple"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, tmp_path, text, arguments, message):
    (tmp_path / "data.txt").write_text(text)
    status, said = command("data.txt", *arguments)
    assert status != 0
    assert message in said
    assert said.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]
