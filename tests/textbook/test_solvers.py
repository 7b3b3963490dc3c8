from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from widemargin.kernels.functions import Kernel
from widemargin.textbook import load_dataset, smo_platt, smo_simple
from widemargin.textbook.events import Attempt, Choice, Outcome, SweepStart
from widemargin.textbook.inputs import start
from widemargin.textbook.platt import platt_events
from widemargin.textbook.simple import simple_events

BOOK_OPTIMUM = 0.368749


@pytest.fixture(scope="module")
def book(data_folder):
    return load_dataset(data_folder / "book" / "testSet.txt")


def blobs():
    X, y = make_blobs(50, centers=[(0, 0), (3, 2)], random_state=0)
    return X, 2 * y - 1


def moons():
    X, y = make_moons(60, noise=0.25, random_state=0)
    return X, 2 * y - 1


def objective(K, y, alphas):
    return alphas.sum() - (alphas * y) @ K @ (alphas * y) / 2


def gap(K, y, C, alphas):
    """The worst violating pair, found by trying every pair."""
    gradient = K @ (alphas * y) - y
    falls = [g for g, a, sign in zip(gradient, alphas, y, strict=True) if (a > 0 if sign > 0 else a < C)]
    rises = [g for g, a, sign in zip(gradient, alphas, y, strict=True) if (a < C if sign > 0 else a > 0)]
    return max(0, *(high - low for high in falls for low in rises))


def checked_run(X, y, C, solver):
    """Follow a linear run event by event, checking what must hold after each. Return the final objective."""
    dual, K = start(X, y, C, "linear", None), X @ X.T
    alphas, b, value = np.zeros(len(y)), 0, 0
    for event in solver(dual):
        if isinstance(event, Attempt) and event.outcome is Outcome.MOVED:
            assert set(np.flatnonzero(dual.alphas != alphas)) == {event.i, event.j}
            alphas, b = dual.alphas.copy(), dual.b
            assert 0 <= alphas.min() <= alphas.max() <= C
            assert abs(alphas @ y) < 1e-11
            assert objective(K, y, alphas) > value - 1e-12
            value = objective(K, y, alphas)
        else:
            assert dual.b == b
            assert (dual.alphas == alphas).all()
    return value


def test_simple_stays_feasible_climbs_and_ends_near_the_optimum(book):
    values = [
        checked_run(
            *book, 0.6, lambda dual, seed=seed: simple_events(dual, 1e-3, 40, np.random.default_rng(seed))
        )
        for seed in range(40)
    ]
    shortfalls = 1 - np.array(values) / BOOK_OPTIMUM
    assert shortfalls.min() > -1e-5
    assert np.median(shortfalls) < 0.01
    assert shortfalls.max() < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_both_stay_feasible_and_climb_on_overlapping_classes(seed):
    X, y = blobs()
    rng = np.random.default_rng(seed)
    simple = checked_run(X, y, 1, lambda dual: simple_events(dual, 1e-3, 40, rng))
    platt = checked_run(X, y, 1, lambda dual: platt_events(dual, 1e-6, rng))
    assert 0.85 * platt < simple <= platt + 1e-9


def test_simple_reports_its_true_gap():
    X, y = blobs()
    result = smo_simple(X, y, 1, 1e-3, 1, random_state=0)
    assert result.gap == pytest.approx(gap(X @ X.T, y, 1, result.alphas))
    assert result.gap > 1e-3
    assert result.objective == pytest.approx(objective(X @ X.T, y, result.alphas))


def test_simple_stops_at_the_first_run_of_quiet_sweeps():
    sweeps = ""
    for event in simple_events(start(*blobs(), 1, "linear", None), 1e-3, 5, np.random.default_rng(0)):
        if isinstance(event, SweepStart):
            sweeps += "q"
        elif event.outcome is Outcome.MOVED:
            sweeps = sweeps[:-1] + "M"
    assert "qM" in sweeps  # so the count had to start again
    assert sweeps.index("q" * 5) == len(sweeps) - 5


@pytest.mark.parametrize("seed", range(20))
def test_platt_finds_the_known_optimum_of_the_books_data(book, seed):
    result = smo_platt(*book, 0.6, 1e-6, random_state=seed)
    b, alphas = result
    assert np.flatnonzero(alphas).tolist() == result.support.tolist() == [17, 29, 55]
    assert alphas[result.support] == pytest.approx([0.12739, 0.24136, 0.36875], abs=1e-5)
    assert result.objective == pytest.approx(BOOK_OPTIMUM, abs=1e-6)
    assert result.w == pytest.approx([0.814396, -0.272499], abs=1e-5)
    assert b == pytest.approx(-3.83785, abs=2e-5)
    assert (result.support_vectors == book[0][[17, 29, 55]]).all()


@pytest.mark.parametrize(
    ("C", "ours", "theirs"),
    [
        (2, {}, {"kernel": "linear"}),
        (0.001, {}, {"kernel": "linear"}),  # no unbound row pins b
        (5, {"kernel": "rbf"}, {}),
        (1e10, {"kernel": "rbf", "gamma": 20}, {"gamma": 20}),  # a hard margin
        (1, {"kernel": Kernel("poly", 0.5, 1, 2)}, {"kernel": "poly", "gamma": 0.5, "coef0": 1, "degree": 2}),
    ],
)
def test_platt_predicts_as_scikit_learn_does(C, ours, theirs):
    X, y = moons()
    result = smo_platt(X, y, C, 1e-6, **ours, random_state=0)
    reference = SVC(C=C, tol=1e-8, **theirs).fit(X, y)
    new = np.random.default_rng(0).normal(size=(50, 2))
    assert result.decision_function(new) == pytest.approx(reference.decision_function(new), abs=1e-3)
    assert (result.predict(new) == reference.predict(new)).all()


@given(
    rows=st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2), st.sampled_from([-1, 1])), max_size=12),
    C=st.sampled_from([1e-6, 0.1, 0.6, 10]),
    kernel=st.sampled_from(["linear", "rbf", "sigmoid"]),
    seed=st.integers(0, 100),
)
def test_platt_ends_within_tol_despite_ties_and_coinciding_points(rows, C, kernel, seed):
    table = np.array([(0, 0, -1), (0, 0, 1), *rows])
    X, y = table[:, :2] * 0.7, table[:, 2]
    options = {} if kernel == "linear" else {"gamma": 0.5}
    result = smo_platt(X, y, C, 1e-4, kernel=kernel, **options, random_state=seed)
    K = pairwise_kernels(X, metric=kernel, filter_params=True, coef0=0, **options)
    assert gap(K, y, C, result.alphas) <= 1e-4
    assert abs(result.alphas @ y) < 1e-10 * C
    margins = y * result.decision_function(X)
    assert (margins[result.alphas < C] > 1 - 1e-4).all()
    assert (margins[result.alphas > 0] < 1 + 1e-4).all()


def test_platt_follows_its_heuristics_with_a_true_error_cache():
    X, y = moons()
    dual = start(X, y, 5, "rbf", 2.0)
    K, sweeps, choices = pairwise_kernels(X, metric="rbf", gamma=2.0), [], set()
    errors, unbound = -y, set()
    for event in platt_events(dual, 1e-3, np.random.default_rng(0)):
        if isinstance(event, SweepStart):
            sweeps.append([event.all_rows, False])
            continue
        choices.add(event.choice)
        assert event.errors == pytest.approx(errors[[event.i, event.j]], abs=1e-9)
        assert (event.j in unbound) == (event.choice is not Choice.ANY_ROW)
        if event.choice is Choice.LARGEST_STEP:
            distances = abs(errors - errors[event.i])
            assert distances[event.j] == pytest.approx(distances[list(unbound)].max())
        sweeps[-1][1] |= event.outcome is Outcome.MOVED
        errors = K @ (dual.alphas * y) + dual.b - y
        unbound = set(np.flatnonzero((dual.alphas > 0) & (dual.alphas < 5)))
    assert choices == set(Choice) - {Choice.RANDOM}
    assert [all_rows for all_rows, _ in sweeps] == [True] + [not changed for _, changed in sweeps[:-1]]
    assert sweeps[-1] == [True, False]


def test_platt_ends_and_says_so_when_tol_is_below_rounding():
    with pytest.warns(RuntimeWarning, match="lost in rounding"):
        result = smo_platt(*moons(), 1, 1e-18, kernel="rbf", random_state=0)
    assert result.gap < 1e-10


def test_a_seed_repeats_a_run_and_the_inputs_are_left_alone():
    X, y = blobs()
    X.flags.writeable = y.flags.writeable = False
    first, again, other = (smo_simple(X, y, 1, 1e-3, 2, random_state=seed).alphas for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_verbose_prints_each_sweeps_events(capsys):
    X, y = blobs()
    X[:12] = X[0]
    smo_simple(X, y, 1, 1e-3, 3, random_state=0)
    assert capsys.readouterr().out == ""

    result = smo_simple(X, y, 1, 1e-3, 3, random_state=0, verbose=True)
    sweeps = []
    for event in simple_events(start(X, y, 1, "linear", None), 1e-3, 3, np.random.default_rng(0)):
        if isinstance(event, SweepStart):
            sweeps.append(Counter())
        else:
            sweeps[-1][event.outcome] += 1
    total = sum(sweeps, Counter())
    assert set(total) == {"moved", "L==H", "eta>=0", "j not moving enough"}
    assert (result.steps, result.steps + result.skips) == (total["moved"], total.total())
    lines = capsys.readouterr().out.splitlines()
    for number, (line, counts) in enumerate(zip(lines, sweeps, strict=True), start=1):
        assert line.split(";")[0] == f"sweep {number}, all rows: pairs changed {counts.pop('moved', 0)}"
        assert all(f"{reason} ({count})" in line for reason, count in counts.items())
