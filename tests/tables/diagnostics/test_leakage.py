"""Columns that leak the target."""

import numpy as np
import pytest
from table_samples import ANSWER, BASE, DAYS, IS_YES, PATIENT, QUICK, N, normal, warnings_of

rng = np.random.default_rng(2)


LEAKS = {
    "a reason": np.where(IS_YES, rng.choice(["price", "moved"], N), ""),
    "most refunds": np.where(IS_YES & (rng.random(N) < 0.8), rng.gamma(2, 30, N).round(2), 0),
    "a date": np.where(IS_YES, rng.choice(DAYS.astype(str), N), ""),
    "a note": np.where(IS_YES, [f"they left us for the reason {n}" for n in range(N)], ""),
    "a word": [f"called about the bill, ticket {n}{' cancelled' * yes}" for n, yes in enumerate(IS_YES)],
    "a status": np.where(IS_YES, rng.choice(["shut", "gone"], N), rng.choice(["new", "gold", "open"], N)),
}


@pytest.mark.parametrize("form", LEAKS)
def test_a_column_that_gives_the_class_away_is_named(train, form):
    assert warnings_of(train(BASE.assign(v=LEAKS[form], y=ANSWER), QUICK)) == [("giveaway", "v")]


@pytest.mark.parametrize("filled", [np.array(["Ann", "Bob", "Cy"])[PATIENT % 3], BASE["b"].abs().astype(str)])
def test_a_column_that_is_blank_for_one_of_three_classes_is_named(train, filled):
    y = np.random.default_rng(3).choice(["open", "won", "lost"], N, p=[0.2, 0.4, 0.4])
    frame = normal(N, 5).assign(v=np.where(y == "open", "", filled), y=y)
    assert warnings_of(train(frame, "-C 100 --gamma 1 --ignore b,c")) == [("giveaway", "v")]


def test_two_give_aways_do_not_hide_each_other(train):
    frame = BASE.assign(u=LEAKS["a reason"], v=LEAKS["a status"], w=LEAKS["a note"], y=ANSWER)
    assert sorted(name for _, name in warnings_of(train(frame, QUICK))) == ["u", "v", "w"]


def test_a_column_that_gives_a_quantity_away_is_named(train):
    price = 100 + 20 * BASE["a"] + rng.normal(0, 10, N)
    assert warnings_of(train(BASE.assign(tax=(price / 5).round(2), y=price), QUICK)) == [("giveaway", "tax")]
