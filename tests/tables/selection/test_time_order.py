"""Rows in date order are scored on later rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from table_samples import ANSWER, BASE, DAYS, QUICK, N, warnings_of

import widemargin
from widemargin.tables.selection.splitter import Splitter
from widemargin.tables.selection.time_order import TimeOrder, chosen_time_order
from widemargin.tables.table import table_from

rng = np.random.default_rng(2)


def sales(level):
    days = pd.date_range("2022-01-01", periods=len(level))
    noise = np.random.default_rng(2).normal(0, 5, len(level))
    return pd.DataFrame(
        {"date": days, "weekday": days.day_name(), "y": level + 30 * (days.day_of_week > 4) + noise}
    )


@pytest.mark.parametrize("way", [1, -1])
def test_a_trend_is_scored_on_later_rows_and_followed(train, evaluate, way):
    frame = sales(200 + 0.5 * np.arange(420))
    summary = train(frame[:360][::way])
    assert (summary["time_column"], warnings_of(summary)) == ("date", [])
    figures = evaluate(frame[360:])
    assert figures["score"] > 0.85
    assert figures["training_rows"] == 0
    assert summary["held_out"]["mae"] == pytest.approx(figures["mae"], rel=0.25)
    assert widemargin.load("model").predict(frame[:1].assign(date="2099-01-01")) < 1.3 * frame["y"].max()


def test_a_curved_forecast_is_scored_as_it_will_be_used(train, evaluate):
    frame, options = sales(500 + np.random.default_rng(3).normal(0, 10, N).cumsum()), "-C 10 --gamma 2"
    summary = train(frame, options)
    assert summary["cv_score"] < 0.3 < 0.8 < train(frame, f"{options} --shuffle")["cv_score"]
    model = widemargin.load("model")
    X, y, scores = model.encode(frame), (frame["y"] - model.target.centre) / model.target.scale, []
    for start in range(N // 2, N, N // 10):
        later = X[start : start + N // 10].copy()
        later[:, 0] = X[start - 1, 0]
        reference = svm.SVR(C=10, gamma=2, epsilon=summary["epsilon"] / model.target.scale)
        scores.append(reference.fit(X[:start], y[:start]).score(later, y[start : start + N // 10]))
    assert summary["cv_score"] == pytest.approx(np.mean(scores), abs=0.03)
    counted = frame.rename(columns={"date": "t"}).assign(t=np.arange(N))
    assert warnings_of(train(counted, options)) == [("time", "t")]
    shuffled = frame.sample(frac=1, random_state=0)
    assert warnings_of(train(shuffled, options)) == [("time", "date")]
    assert train(shuffled, f"{options} --time date")["cv_score"] == pytest.approx(
        summary["cv_score"], abs=0.1
    )


TIMES = {
    "month first": DAYS.strftime("%m/%d/%Y"),
    "newest first": DAYS.strftime("%d %b %Y")[::-1],
    "in one number": DAYS.strftime("%Y%m%d"),
    "seconds": 1_600_000_000 + 3600 * np.arange(N),
    "quarters": pd.period_range("1940", periods=N, freq="Q").astype(str),
    "years": 1990 + np.arange(N) // 12,
    "shop by shop": np.tile(DAYS[:60], 5),
    "shop by shop, four years each": np.tile(2018 + np.arange(4), N // 4),
    "month names": DAYS.strftime("%B"),
    "weeks": DAYS.strftime("%G-W%V"),
    "with blanks": DAYS.where(np.arange(N) % 40 != 9),
}
NO_TIMES = {
    "shuffled": rng.permutation(DAYS),
    "hours of the day": pd.date_range("2021", periods=N, freq="h").strftime("%H:%M"),
    "a sorted quantity": np.sort(rng.integers(1000, 6000, N)),
    "shuffled years": np.random.default_rng(7).integers(2018, 2022, N),
    "months that come round": pd.date_range("2021", periods=N, freq="W").strftime("%B"),
    "a counter": np.arange(N),
    "three dates": DAYS[np.arange(N) // 100],
}


@pytest.mark.parametrize("form", [*TIMES, *NO_TIMES])
def test_date_order_is_told_by_the_contents(train, form):
    summary = train(BASE.assign(v=(TIMES | NO_TIMES)[form], y=ANSWER), QUICK)
    assert summary["time_column"] == ("v" if form in TIMES else None)


SPAN = pd.date_range("2022-08-01", periods=N)
PARTS = {
    "year,month,day": {"day": SPAN.day, "month": SPAN.month, "year": SPAN.year},
    "Jahr,Monat": {"Tag": SPAN.day, "Monat": SPAN.month, "Jahr": SPAN.year},
    "y0,m0": {"y0": SPAN.year, "m0": SPAN.strftime("%b")},
    "month,day": {"year": 2021, "month": DAYS.month, "day": DAYS.day},
    "year,quarter": {
        "year": np.tile(np.repeat([2020, 2021, 2022], 4), 25),
        "quarter": np.tile([1, 2, 3, 4], 75),
    },
    "year": {"year": 2018 + np.arange(N) // 60, "shop": 1 + np.arange(N) % 60 // 5},
}


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("name", PARTS)
def test_a_date_may_be_spread_over_columns(train, name, way):
    assert train(BASE.assign(**PARTS[name], y=ANSWER)[::way], QUICK)["time_column"] == name


@pytest.mark.parametrize("option", ["year,month,day", "month,day,year", "Tag,Monat,Jahr"])
def test_the_parts_of_a_date_order_rows_as_the_date_does(option):
    days = SPAN[np.random.default_rng(0).permutation(N)]
    parts = [days.day, days.month, days.year] * 2
    table = table_from(dict(zip(["day", "month", "year", "Tag", "Monat", "Jahr"], parts, strict=True)))
    assert (chosen_time_order(table, option, None).times.argsort() == days.argsort()).all()


def test_the_files_order_breaks_the_ties_of_two_years(train):
    frame = BASE.assign(year=2022 + np.arange(N) // 200, y=BASE["a"] + 5 * (np.arange(N) // 200))
    assert warnings_of(train(frame, QUICK)) == [("time", "year")]
    assert train(frame.assign(year=2022 + np.arange(N) // 150), f"{QUICK} --time year")["folds"] == 5


def test_classes_that_were_collected_in_turn_are_no_forecast(train):
    summary = train(BASE.assign(date=DAYS, y=np.repeat(list("pqr"), N // 3)), QUICK)
    assert (summary["time_column"], warnings_of(summary)) == (None, [("giveaway", "date")])


@given(st.integers(0, 1000), st.integers(4, 80), st.booleans())
def test_no_fold_sees_its_future_or_its_subjects(seed, n, has_groups):
    random = np.random.default_rng(seed)
    times, groups = random.integers(0, 20, n), np.unique(random.integers(0, 9, n), return_inverse=True)[1]
    splitter = Splitter(np.zeros(n, int), seed, groups if has_groups else None, None, TimeOrder(["t"], times))
    tested = []
    for train, test in splitter.folds():
        assert times[train].max() < times[test].min()
        assert not has_groups or not set(groups[train]) & set(groups[test])
        tested += test.tolist()
    assert len(tested) == len(set(tested))
