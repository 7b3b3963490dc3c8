"""Cells as dates."""

import datetime

import numpy as np
import pandas as pd
import pytest
from babel.dates import get_month_names
from hypothesis import given
from hypothesis import strategies as st
from table_columns import column

from widemargin.tables.table import dates
from widemargin.tables.table.dates import is_date, read_dates


@given(
    st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y", "%B %d, %Y", "%Y/%m/%d"]
    ),
)
def test_dates_in_any_notation(moment, pattern):
    cells = [each.strftime(pattern) for each in (moment, moment.replace(day=25))]
    expected = pd.to_datetime(cells, format=pattern) - pd.Timestamp(0)
    np.testing.assert_allclose(
        read_dates(column(cells), 0)[0].values, expected / pd.Timedelta(days=1), rtol=1e-12
    )


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("1970-01-01 24:00", 24),
        ("2 Jan 70, 12:30 a.m.", 24.5),
        ("1970-01-02T03:00+02:00", 25),
        ("1:30PM", 13.5),
    ],
)
def test_clocks_and_zones(cell, hours):
    assert read_dates(column([cell]), 0)[0].values == hours / 24


@pytest.mark.parametrize(
    ("day", "cells"),
    [
        ("2022-02-03", ["3 févr. 2022", "3. Februar 2022", "3 de febrero de 2022", "3 февраля 2022 \u0433."]),
        (
            "2022-02-03",
            ["2022年02月03日", "2022年2月3日 0:00", "2022년 2월 3일", "03-lut-22", "3 Şubat 2022"],
        ),
        ("2015-03-01", ["Mar-15", "Mar '15", "mars-15", "März 2015", "2015年3月", "2015M03", "M3/2015"]),
        ("2022-07-01", ["2022Q3", "Q3 2022", "q3-22", "Q3'22", "FY22 Q3", "Q3 FY2022", "2022-H2", "Q32022"]),
        ("2020-12-28", ["2020-W53", "W53 2020", "2021w0"]),
        ("2022-01-01", ["FY22", "FY 2022"]),
    ],
)
def test_periods_and_other_languages(day, cells):
    assert read_dates(column(cells), 0)[0].values.tolist() == [np.datetime64(day).astype(int)] * len(cells)


@pytest.mark.parametrize(
    "cell", ["2022", "-2022", "2022-", "Q1", "Q5 2022", "M10 20", "2022M13", "Pro 15", "mars", "15-Mar"]
)
def test_what_is_no_date(cell):
    assert not is_date(cell)


@pytest.mark.parametrize("language", dates._LANGUAGES.split())
def test_no_name_of_a_month_has_two_meanings(language):
    for month, name in get_month_names("abbreviated", locale=language).items():
        if len(name.strip(".")) > 2 and " " not in name:
            days = read_dates(column([f"1 {name} 1970"]), 0)[0].values
            assert days == datetime.date(1970, month, 1).timetuple().tm_yday - 1, name


def test_day_or_month_is_not_guessed():
    with pytest.raises(ValueError, match=r"'01/02/1970'.*--day-first"):
        read_dates(column(["01/02/1970"]), 0)
    assert read_dates(column(["01/02/1970"], day_first=True), 0)[0].values == 31
    assert read_dates(column(["01/02/1970"], day_first=False), 0)[0].values == 1
