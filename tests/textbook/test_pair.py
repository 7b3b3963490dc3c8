import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from widemargin.textbook import clip_alpha, random_partner
from widemargin.textbook.events import Choice, Outcome
from widemargin.textbook.inputs import start
from widemargin.textbook.pair import update_pair


def attempt(points, y, alphas, C=1.0, smallest_move=1e-5, **options):
    """Try rows 0 and 1 of points on a line."""
    dual = start(np.reshape(points, (-1, 1)), y, C, "linear", None)
    dual.alphas[:] = alphas
    tried = update_pair(dual, 0, 1, dual.error(0), dual.error(1), Choice.RANDOM, smallest_move, **options)
    return tried.outcome, dual


def test_clip_alpha():
    assert [clip_alpha(alpha, 1, 3) for alpha in (0, 2, 4)] == [1, 2, 3]


@pytest.mark.parametrize("i", range(4))
def test_random_partner_is_any_other_row_equally_often(i):
    rng = np.random.default_rng(0)
    counts = np.bincount([random_partner(i, 4, rng) for _ in range(1500)], minlength=4)
    assert counts[i] == 0
    assert np.delete(counts, i) == pytest.approx(500, abs=70)


@pytest.mark.parametrize(
    ("points", "y", "alphas", "reason"),
    [
        ([1, 2, 3], [1, 1, -1], [0, 0, 0], "L==H"),
        ([1, 1], [1, -1], [0, 0], "eta>=0"),
        ([1, -1], [1, -1], [0.500005, 0.500005], "j not moving enough"),
    ],
)
def test_a_skipped_pair_changes_nothing(points, y, alphas, reason):
    outcome, dual = attempt(points, y, alphas)
    assert (outcome, dual.alphas.tolist(), dual.b) == (reason, alphas, 0)


def test_the_smallest_move_is_the_callers():
    outcome, dual = attempt([1, -1], [1, -1], [0.500005, 0.500005], smallest_move=1e-12)
    assert outcome is Outcome.MOVED
    assert dual.alphas == pytest.approx([0.5, 0.5], abs=1e-12)


def test_platt_takes_a_flat_pair_to_its_better_end():
    assert attempt([1, 1], [1, -1], [0, 0], try_ends=True)[1].alphas.tolist() == [1, 1]
    assert attempt([1, 1, 3], [1, 1, -1], [0.2, 0.2, 0.4], try_ends=True)[0] is Outcome.NO_PEAK


@pytest.mark.parametrize(
    ("alphas", "C", "on_margin"),
    [([0, 0, 0], 9, [0, 1]), ([0.2, 0, 0.2], 0.3, [1]), ([0, 0, 0], 0.3, [])],
)
def test_b_is_b1_or_b2_or_their_mean(alphas, C, on_margin):
    _, dual = attempt([2, 1, 0.5], [1, -1, -1], alphas, C)
    errors = dual.errors()
    assert np.flatnonzero(abs(errors[:2]) < 1e-12).tolist() == on_margin
    assert errors[0] + errors[1] == pytest.approx(0) or on_margin == [1]


@pytest.mark.parametrize(("others", "bound"), [([9, -9], 0), ([-9, 9], 1)])
def test_an_alpha_within_rounding_of_a_bound_lands_on_it(others, bound):
    # The two other rows pull the pair to a bound, which alphas one rounding apart cannot both reach.
    _, dual = attempt([1, 0, *others], [1, -1, 1, -1], [0.3 + 1e-15, 0.3, 1, 1])
    assert dual.alphas[:2].tolist() == [bound, bound]


@given(seed=st.integers(0, 1000), same_label=st.booleans())
def test_the_update_is_the_best_point_on_the_pairs_line(seed, same_label):
    rng = np.random.default_rng(seed)
    x, before = rng.normal(size=4), rng.uniform(size=4)
    y = np.array([1, 1 if same_label else -1, 1, -1])
    _, dual = attempt(x, y, before)
    line = before + np.outer(np.linspace(-1, 1, 2001), [y[0], -y[1], 0, 0])
    line = line[((line >= 0) & (line <= 1)).all(axis=1)]
    assert dual.objective() >= (line.sum(axis=1) - (line @ (x * y)) ** 2 / 2).max() - 1e-9
    assert dual.alphas @ y == pytest.approx(before @ y)
