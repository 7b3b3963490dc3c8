"""Cells as numbers and as blanks."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_columns import column

from widemargin.tables.table import table_from
from widemargin.tables.table.numbers import read_numbers


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")]),
)
def test_numbers_in_any_notation(cents, notation):
    marks = str.maketrans(dict(zip(".,", notation, strict=True)))
    cells = [f"{amount / 100:,.2f}".translate(marks) for amount in cents]
    assert read_numbers(column(cells), 0).values.tolist() == [amount / 100 for amount in cents]


def test_a_doubtful_comma_is_settled_by_the_user_or_by_another_column():
    assert read_numbers(column(["1,234"], decimal="."), 0).values == 1234
    assert read_numbers(column(["1,234"], decimal=","), 0).values == 1.234
    assert read_numbers(table_from({"x": ["1,234"], "y": ["0.5"]}), 0).values == 1234
    assert read_numbers(table_from({"x": ["1.234"], "y": ["0,5"]}), 0).values == 1234


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4.6M", "12.3K", "512", "2bn", ">1k"], [4.6e6, 12_300, 512, 2e9, 1000]),
        (["$1,200K", "$0.5M", "$70"], [1.2e6, 5e5, 70]),
        (["300 K", "4 K"], [300, 4]),
        (["58:26", "116:02", "1:02:03.5", "45"], [3506, 6962, 3723.5, 45]),
    ],
)
def test_short_forms_of_numbers(cells, values):
    np.testing.assert_allclose(read_numbers(column(cells), 0).values, values)


@given(st.timedeltas(datetime.timedelta(days=-999), datetime.timedelta(days=999)))
def test_durations_as_pandas_and_python_write_them(duration):
    values = read_numbers(column([str(duration), str(pd.Timedelta(duration))]), 0).values
    np.testing.assert_allclose(values, duration.total_seconds(), atol=1e-6)


def test_a_marker_blanks_only_itself():
    cells = ["9", "9.0", "9,000", "90", "."]
    assert column(cells, blanks=("9",)).blanked().texts(0) == ["", "", "9,000", "90", "."]
    assert column(cells, blanks=("",)).blanked().texts(0) == cells
