"""Other units in a later file, and numbers that stand for blanks."""

import warnings

import numpy as np
import pytest
from table_columns import MEASURES, dataset_of

from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.table import Reading, table_from


def test_another_unit_is_refused():
    encoding = dataset_of({"x": [f"{cell} kg" for cell in MEASURES]}).encoding
    with pytest.raises(ValueError, match="is in lb, but in training it was in kg"):
        encoding.encode(table_from({"x": ["5 lb"], "other": [1]}))


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        ([-99, -88] * 3 + MEASURES[6:], "--blank=-99 --blank=-88"),
        ([997, 998, 999] * 3 + MEASURES[9:], "--blank=999 --blank=998 --blank=997"),
        ([0] * 4 + list(np.linspace(18, 39, 36)), "--blank=0"),
        ([-1] * 4 + list(range(20_000, 92_000, 2000)), "--blank=-1"),
    ],
)
def test_numbers_that_stand_for_blanks(cells, advice):
    with pytest.warns(UserWarning, match=f"add {advice}.$"):
        dataset_of({"x": cells})


@pytest.mark.parametrize(
    "cells",
    [
        [0] * 10 + list(range(100, 9100, 300)),
        list(range(-3, 7)) * 4,
        [0, 5, 10, 15, 20, 25, 30, 50] * 5,
        [512.33] * 3 + list(range(0, 296, 8)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_ordinary_ends_stand_for_nothing(cells):
    assert dataset_of({"x": cells}).decisions[0].kind == "number"


def test_a_few_wild_values_are_named():
    encoding = dataset_of({"x": MEASURES}).encoding
    with pytest.warns(UserWarning, match="row 2: 'x' has '9999', but in training .*: rows 2, 5.$"):
        encoding.encode(table_from({"x": [50, 9999, 40, 90, -99, 60], "other": [50] * 6}))


@pytest.mark.parametrize("marker", ["-200", "999", "-9"])
def test_a_number_that_stands_for_a_blank(marker):
    columns = {"x": [f"{marker}.0"] * 6 + MEASURES[6:], "y": ["a", "b"] * 20}
    with pytest.warns(UserWarning, match=f"rows 1, 2, 3, 4, 5, 6, and .*--blank={marker}"):
        encode_dataset(table_from(columns), ColumnOptions())
    dataset = encode_dataset(table_from(columns, Reading(blanks=(marker,))), ColumnOptions(scaled=False))
    median = np.median(np.array(MEASURES[6:], float))
    assert dataset.X[0, 0] == dataset.encoding.encode(table_from({"x": [int(marker)]})) == median


@pytest.mark.parametrize("factor", [1e-3, 2.2, 1e3])
@pytest.mark.parametrize("lowest", ["0", "30"])
def test_other_units_are_named(factor, lowest):
    encoding = dataset_of({"mass": [lowest, *MEASURES[1:]]}).encoding
    usual = np.array(MEASURES, float)
    with warnings.catch_warnings(action="error"):
        for rows in usual, usual[:1], np.sort(usual)[-5:] * 1.1:
            encoding.encode(table_from({"mass": rows, "other": rows}))
    with pytest.warns(UserWarning, match="'mass' is around .* other units"):
        encoding.encode(table_from({"mass": usual * factor, "other": usual}))
