import bz2
import inspect
import re
import time
import types
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

import widemargin.costs
from benchmarks import (
    costs,
    datasets,
    efficiency,
    gap,
    linear,
    measure,
    outputs,
    probes,
    report,
    short_cuts,
    workloads,
)
from benchmarks.cases import CASES, Case
from benchmarks.gap import kkt_gap

FORMULATIONS = [
    ("SVC", {"C": 3}, 2),
    ("SVC", {"C": 3}, 4),
    ("NuSVC", {"nu": 0.4}, 2),
    ("NuSVC", {"nu": 0.4}, 4),
    ("SVR", {"C": 3}, 0),
    ("NuSVR", {"C": 3}, 0),
    ("NuSVR", {"C": 3, "nu": 1}, 0),
    ("OneClassSVM", {"nu": 0.3}, 0),
]


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(gap, "TILE_ROWS", 37)
    monkeypatch.setattr(gap, "TILE_COLUMNS", 23)
    monkeypatch.setattr(gap, "DENSE_FEATURES", 2)


def problem(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 5)) * (rng.random((120, 5)) < 0.7)
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * rng.normal(size=120)
    return X, (y.argsort().argsort() * n_classes // 120 if n_classes else y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("name", "params", "n_classes"), FORMULATIONS)
def test_gap_follows_the_tolerance(name, params, n_classes, layout):
    X, y = problem(n_classes)
    X = layout(X)
    tight, loose = (getattr(svm, name)(gamma=0.4, tol=tol, **params).fit(X, y) for tol in (1e-8, 0.2))
    assert kkt_gap(tight, X, y) < 1e-5
    assert 0.02 < kkt_gap(loose, X, y) < np.inf


@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid"])
def test_gap_of_other_kernels(kernel):
    X, y = problem(3)
    model = svm.SVC(kernel=kernel, gamma=0.1, coef0=0.5, tol=1e-8).fit(X, y)
    assert kkt_gap(model, X, y) < 1e-5


@pytest.mark.parametrize(("name", "params", "n_classes"), FORMULATIONS)
def test_perturbed_models_are_caught(name, params, n_classes):
    X, y = problem(n_classes)
    model = getattr(svm, name)(gamma=0.4, tol=1e-8, **params).fit(X, y)
    model.gamma = 0.5
    assert 0.01 < kkt_gap(model, X, y) < np.inf
    model.gamma = 0.4
    model.dual_coef_[-1, -1] += 0.1
    assert kkt_gap(model, X, y) == np.inf


def test_nu_svc_gap_is_in_units_of_the_decision_function():
    X, y = problem(2)
    model = svm.NuSVC(nu=0.4, gamma=0.4, tol=0.05).fit(X, y)
    size = np.zeros(len(y))
    size[model.support_] = np.abs(model.dual_coef_[0])
    margins = model.decision_function(X) * (2 * y - 1)
    expected = max(
        margins[(y == label) & (size > 0)].max() - margins[(y == label) & (size < size.max())].min()
        for label in (0, 1)
    )
    assert kkt_gap(model, X, y) == pytest.approx(expected)


def test_a_time_counts_only_within_the_tolerance():
    def result(seconds, gap):
        return {"fit": seconds, "predict": seconds, "gap": gap, "peak_mb": 100}

    peers = {"sklearn": result(9, 0), "intelex32": result(4, 0.5), "intelex64": {"error": "missing: it"}}
    run = {
        "a": peers | {"widemargin": result(2, 1e-3)},
        "b": peers | {"widemargin": result(0.5, 0)},
        "c": peers | {"widemargin": result(0.1, 1.1e-3)},
        "d": peers | {"widemargin": {"error": "failed: why"}},
    }
    assert report.mean_line(run, "fit").endswith("4.00x over 2 of 4 cases, lowest 2.00x; without c, d")
    assert "not counted" in report.case_lines(run["c"])
    rows = report.markdown_table(run).splitlines()
    assert rows[2] == "| a | 2 | 4 (intelex32) | 2.00x | 1.00e-03 | 2 | 4 (intelex32) | 2.00x | 100 |"
    assert rows[5].startswith("| d | failed | 4 (intelex32) | - |")


def test_a_run_that_compiles_is_not_timed(monkeypatch):
    import numba

    monkeypatch.setattr(measure, "ENOUGH_RUNS", 2)
    double, calls = numba.njit(lambda x: 2 * x), []
    _, runs, _ = measure.best_time(lambda: calls.append(double(1)))
    assert (len(calls), runs) == (3, 2)


def test_a_compressed_file_is_measured_and_a_wrong_or_missing_one_named(tmp_path, monkeypatch):
    monkeypatch.setenv("WIDEMARGIN_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="no heart_scale in"):
        CASES["heart"].load()
    X = np.random.default_rng(0).normal(size=(270, 3))
    for name in ("heart_scale.bz2", "housing.bz2"):
        with bz2.open(tmp_path / name, "wb") as file:
            dump_svmlight_file(X, X[:, 0] > 0, file, zero_based=False)
    with pytest.raises(ValueError, match="270 rows, not 20433"):
        CASES["housing"].load()
    assert 0 < measure.measure("heart", "sklearn")["gap"] < 1.1e-3


def test_uci_letters_become_numbers(tmp_path):
    path = tmp_path / "table.data"
    path.write_text("".join(f"{sex},1,2,3,4,5,6,7,15\n" for sex in "MIF"))
    X, y = datasets.read_abalone(path)
    assert (X[:, 0].tolist(), X.shape, y.tolist()) == ([1, 3, 2], (3, 8), [15, 15, 15])
    path.write_text("".join(f"0,1,2,3,4,5,6,7,8,9,{label}\n" for label in "gh"))
    X, y = datasets.read_magic(path)
    assert (X.shape, y.tolist()) == ((2, 10), [1, 0])


def test_the_housing_table_gives_the_converted_file(data_folder):
    X, y = datasets.read_housing(data_folder / "tables" / "housing.csv")
    converted, targets = datasets.read_libsvm(data_folder / "libsvm" / "housing.gz")
    np.testing.assert_array_equal(X, converted.toarray())
    np.testing.assert_array_equal(y, targets)


def names_under(command):
    """The constants in `widemargin.costs` under the heading that names this benchmark."""
    sections = inspect.getsource(widemargin.costs).split("\n# --- ")
    (section,) = (text for text in sections[1:] if f"benchmarks.{command}" in text.splitlines()[0])
    return {name for names in re.findall(r"(?m)^([A-Z].*?) = ", section) for name in names.split(", ")}


def printed_names(capsys):
    return set(re.findall(r"(?m)^\| ([A-Z][A-Z_\d]+) ", capsys.readouterr().out))


@pytest.fixture
def one_round(monkeypatch):
    monkeypatch.setattr(measure, "ENOUGH_RUNS", 3)
    monkeypatch.setattr(workloads, "FEWEST_ROUNDS", 1)
    monkeypatch.setattr(workloads, "ENOUGH_SECONDS", 0)


@pytest.mark.parametrize("heading", costs.HEADINGS)
def test_each_figure_under_a_heading_is_measured(heading, one_round, monkeypatch, capsys):
    monkeypatch.setattr(costs, "ROWS", 512)
    monkeypatch.setattr("sys.argv", ["costs", heading])
    costs.main()
    assert printed_names(capsys) == names_under(f"costs {heading}")


def test_efficiency_gives_the_figures_under_its_heading(one_round, monkeypatch, capsys):
    shapes = {"small": (400, 4), "large": (4500, 4), "batched": (300, 4, 3)}
    cases = {
        name: types.SimpleNamespace(load=workloads.dense(*shape).load, model="SVC", params={})
        for name, shape in shapes.items()
    }
    monkeypatch.setattr(efficiency, "CASES", cases)
    monkeypatch.setattr("sys.argv", ["efficiency", *cases])
    efficiency.main()
    assert printed_names(capsys) == names_under("efficiency")


def test_the_outputs_command(one_round, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WIDEMARGIN_DATA", str(tmp_path))
    monkeypatch.setattr("sys.argv", ["outputs", "bibtex", "iris", "waves-small"])
    outputs.main()
    missing, *rows = (line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[-3:])
    assert missing == ["bibtex", "skipped: no data"]
    assert [row[-1] for row in rows] == [row[-2] for row in rows]


@pytest.mark.parametrize("n_classes", [2, 3, 0])
def test_the_gap_through_w_is_the_same(n_classes):
    X, y = problem(n_classes)
    model = (svm.SVC if n_classes else svm.SVR)(kernel="linear", tol=0.1).fit(X, y)
    assert kkt_gap(model, X, y, gap.LinearExpansion) == pytest.approx(kkt_gap(model, X, y))


def test_the_linear_objective_by_hand():
    X, y, w = np.array([[1.0], [-2.0]]), np.array([5.0, 0.0]), np.array([[1.0], [3.0]])
    assert linear.objective(svm.LinearSVC(C=2), X, y, (w, np.array([5.0]))) == 5 + 2 * 2**2
    assert linear.objective(svm.LinearSVC(loss="hinge"), X, y, (w, np.array([0.0]))) == 5 + 5
    assert linear.objective(svm.LinearSVR(epsilon=0.25), X, y, (w, None)) == 5 + 2 * 0.75


def generated_case(n_classes, model, **params):
    return Case(types.SimpleNamespace(read=lambda: problem(n_classes)), model, params)


@pytest.mark.parametrize(
    "case",
    [
        generated_case(2, "LinearSVC", loss="hinge"),
        generated_case(3, "LinearSVC", C=0.1),
        generated_case(0, "LinearSVR", epsilon=0.2),
        generated_case(0, "LinearSVR", loss="squared_epsilon_insensitive"),
    ],
)
def test_the_linear_peers_solve_our_problem(case):
    outcome = linear.measure(case, 60)
    for run in outcome.sklearn, *outcome.liblinear:
        if run.note != "missing" and not run.is_stopped:
            assert run.objective == pytest.approx(outcome.ours.objective, rel=0.05)
    assert outcome.quality <= linear.AS_GOOD


@pytest.mark.parametrize(
    ("peer", "cell"),
    [
        # A peer is called with three arguments, and returns its fit and its reader.
        (partial(max, (partial(time.sleep, 600), None), key=bool), ">0.05"),
        (partial(__import__, "no_such_peer"), "missing"),
        (divmod, "failed"),
    ],
)
def test_a_peer_may_be_stopped_missing_or_broken(peer, cell):
    run = linear.run_peer(peer, None, None, None, 0.05)
    assert linear.Outcome(run, 0, run, [run]).cell(run) == cell


def test_a_linear_time_counts_only_at_as_good_an_objective():
    def cells(objective, duality_gap, *peers):
        return linear.Outcome(linear.Run(2, objective), duality_gap, peers[0], list(peers[1:])).cells()[1:]

    good, poor, stopped = linear.Run(8, 100), linear.Run(4, 101, "-s 1"), linear.Run(20)
    assert cells(100.01, 0, good, stopped, poor) == ["8", "4 † (-s 1)", "2.00x", "1.00010"]
    assert cells(100.03, 0, good, poor)[2] == cells(np.nan, 0, good, poor)[2] == "not counted"
    assert cells(100, 1e-4, stopped, stopped) == [">20", ">20", ">10.00x", "own gap 1e-04"]
    assert cells(100, 1e-3, stopped, stopped)[2] == "not counted"
    line = linear.mean_line("All", "abcd", {"a": 8, "b": 2, "c": None})
    assert line == "All: geometric mean 4.00x over 2 of 4, lowest 2.00x (b); without c, d"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            ["a9a", "small"],
            r"\| a9a \| skipped: no data \|\n\| small \| \d(?s:.*) 1 of 2, .*; without a9a\n$",
        ),
        (["--kernel"], r"\| covtype \| skipped: no data \|\n.* SVC \| 60 .*\n.* SVC \| 120 .*\d \|\n$"),
    ],
)
def test_the_linear_command(arguments, expected, one_round, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WIDEMARGIN_DATA", str(tmp_path))
    monkeypatch.setitem(linear.CASES, "small", generated_case(2, "LinearSVC"))
    monkeypatch.setitem(linear.KERNEL_CASES, "housing", (generated_case(2, "SVC", kernel="linear"), (2, 1)))
    monkeypatch.setattr("sys.argv", ["linear", *arguments])
    linear.main()
    assert re.search(expected, capsys.readouterr().out)


def test_each_threshold_can_be_varied():
    assert set(short_cuts.THRESHOLDS) == names_under("short_cuts")


@pytest.mark.parametrize("name", short_cuts.SHORT_CUTS)
def test_each_switch_names_something_that_exists(name):
    with probes.applied(short_cuts.SHORT_CUTS[name].off):
        pass


def test_a_switch_that_names_nothing_is_refused_and_leaves_no_trace():
    before = widemargin.costs.PILOT_ROWS
    with pytest.raises(AttributeError, match="NO_SUCH"):
        probes.applied(probes.constants(PILOT_ROWS=0, NO_SUCH=0))
    assert before == widemargin.costs.PILOT_ROWS


@pytest.mark.parametrize("predicted", [0, 400])
def test_only_a_setting_with_an_effect_is_timed(predicted, one_round):
    workload = workloads.fit(workloads.thin(400, 100, 0.05, csr=False)).predict(predicted)
    settings = [probes.constants(SPARSE_DENSITY=0), probes.constants(GRAM_FEATURES=0)]
    _, ratios = workloads.compare(workload, settings)
    assert [ratio is not None for ratio in ratios] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        (["lone"], r"\| batch of a lone pair .*\d \|\n\|  \|  \| heart.* skipped: no data \|\n$"),
        (["--vary", "GRAM_FEATURES"], r"\| GRAM_FEATURES = .*\d \| no effect \|\n"),
        (["--vary", "UNSQUARED_WORK"], r"\| UNSQUARED_WORK = \d+, \d+ \| "),
    ],
)
def test_the_short_cuts_command(arguments, row, one_round, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WIDEMARGIN_DATA", str(tmp_path))
    monkeypatch.setattr("sys.argv", ["short_cuts", *arguments])
    short_cuts.main()
    assert re.search(row, capsys.readouterr().out)
