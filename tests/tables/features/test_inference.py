"""What each column is taken for."""

import numpy as np
import pytest
from table_columns import MEASURES, SENTENCES, N, dataset_of

from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.table import table_from

rng = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["n/a", "?", "-", "", "#N/A", *MEASURES[5:]], "number"),
        ("x", [cell.replace(".", ",") for cell in MEASURES], "number"),
        ("x", [f"${cell}" for cell in MEASURES], "number"),
        ("x", ["0", "1"] * 19 + ["unknown"] * 2, "number"),
        ("x", ["1st", "2nd", "3rd", "4th"] * 10, "category"),
        ("x", ["none", "some"] * 20, "category"),
        ("store_id", [3, 8, 12, 40] * 10, "category"),
        ("x", [f"{day} Jan 2024" for day in range(1, 21)] * 2, "date"),
        ("x", SENTENCES, "text"),
        ("x", ["".join(map(chr, rng.integers(0x4E00, 0x4E40, 9))) for _ in range(N)], "text"),
        ("x", rng.permutation(N) + 100, "number"),
        ("amount_paid", np.arange(N) ** 2 + 7, "number"),
        ("dose_mg", np.arange(N) + 1, "number"),
        ("No.", np.arange(N) + 1, "left out"),
        ("ZIP5", ["02134", "10001"] * 20, "category"),
        ("x", ["007", "130"] * 20, "category"),
        ("hour", ["07", "13"] * 20, "number"),
        ("x", ["1.1", "1.10", "1.2", "1.2"] * 10, "category"),
        ("x", ["None", "1", "2", "2"] * 10, "category"),
        ("x", ["<1", "1", "2", ">2"] * 10, "category"),
        ("x", ["0", "1", "2", "2+"] * 10, "category"),
        (
            "name",
            [f"{a} {b} {n}" for n in range(10) for a in ("red", "soft") for b in ("hat", "cup")],
            "text",
        ),
        ("x", [*(f"A-{n}" for n in range(25)), *["shop"] * 15], "category"),
        ("x", ["3rd March 2024", "Mon, 04 Mar 2024 10:00:00 GMT", "05MAR2024", "06-Mar-24"] * 10, "date"),
        ("x", ["2010-11", "2011-12", "2018-19", "2019-20"] * 10, "category"),
        ("x", [f"R$ {cell}" for cell in MEASURES], "number"),
        ("x", ["2023Q4", "2024-Q1"] * 20, "date"),
        ("x", ["May", "June"] * 20, "category"),
        ("x", [f"A-{n * 7}" for n in range(N)], "left out"),
        ("CustomerId", np.arange(N) * 37, "left out"),
        ("name", [f"Mr. Owen Harris {chr(65 + n // 2) * (1 + n % 2)}" for n in range(N)], "left out"),
        ("Account No.", np.arange(N) ** 2, "left out"),
        ("year", np.arange(N) + 1980, "number"),
        ("lines of code", rng.integers(100, 90_000, N), "number"),
        ("Reynolds number", rng.permutation(N) * 13 + 500, "number"),
        ("Reynolds number", np.arange(N) * 50 + 500, "number"),
        ("order number", rng.permutation(N) + 500, "left out"),
        ("order number", np.arange(N) ** 2 + 500, "left out"),
        ("account number", rng.integers(10**7, 10**8, N), "left out"),
        ("zip code", rng.integers(10**4, 10**5, N), "left out"),
        ("area code", [212, 415, 617, 310] * 10, "category"),
        ("x", ["25M", "30F", "41F", "30M"] * 10, "category"),
        ("x", ["9:30", "23:15"] * 20, "date"),
        ("x", ["9:30"] * 39 + ["58:26"], "number"),
        ("x", ["same"] * N, "left out"),
        ("x", [""] * N, "left out"),
        ("x", np.full(N, np.nan), "left out"),
    ],
)
def test_what_a_column_is_taken_for(name, cells, kind):
    assert dataset_of({name: cells}).decisions[0].kind == kind


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["about 5", *MEASURES[1:]], "number", "row 1: 'x' has 'about 5', which is not a number"),
        (["not weighed"] * 30 + MEASURES[30:], "number", "'not weighed' among its numbers, in rows 1, 2"),
        (["5 lb"] + [f"{cell} kg" for cell in MEASURES[1:]], "number", "not a number in kg"),
        ([*"0123456", "many"] * 5, "category", r"'many', so the column is not read as numbers.*--number"),
    ],
)
def test_words_among_numbers_are_never_silent(cells, kind, message):
    with pytest.warns(UserWarning, match=message):
        assert dataset_of({"x": cells}).decisions[0].kind == kind


def test_a_code_of_digits_names_the_option_that_would_use_it():
    assert "--number" in dataset_of({"id": [*range(N - 1), 0]}).decisions[0].detail


def test_a_counter_does_not_give_sorted_classes_away():
    columns = {"case": np.arange(17) + 1, "x": MEASURES[:17]}
    assert encode_dataset(table_from(columns | {"y": [0] * 8 + [1] * 9}), ColumnOptions()).X.shape == (17, 1)
    with pytest.warns(UserWarning, match="'case' counts up the rows.*--ignore"):
        assert encode_dataset(table_from(columns | {"y": MEASURES[-17:]}), ColumnOptions()).X.shape == (17, 2)
