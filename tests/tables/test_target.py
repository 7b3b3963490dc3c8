"""The task that a target sets, and its classes."""

import numpy as np
import pytest
from table_columns import MEASURES, N

from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.table import Reading, table_from

rng = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["yes", "no"] * 20, "classification"),
        (["+", "-"] * 20, "classification"),
        ([0.5, 1.5] * 20, "classification"),
        ([3, 4, 5, 6, 7] * 8, "classification"),
        (list(range(1, 27)) * 6, "classification"),
        (MEASURES, "regression"),
        (rng.poisson(30, 400), "regression"),
    ],
)
def test_the_task(cells, task):
    table = table_from({"x": rng.normal(size=len(cells)), "y": cells})
    assert encode_dataset(table, ColumnOptions()).target.task == task


def test_letter_case_in_classes():
    table = table_from({"x": MEASURES, "y": ["a", "a", "A", "b"] * 10})
    with pytest.warns(UserWarning, match="row 3: 'y' has 'A', which is taken as the class 'a'"):
        assert set(encode_dataset(table, ColumnOptions()).y) == {"a", "b"}
    assert set(encode_dataset(table, ColumnOptions(match_case=True)).y) == {"a", "A", "b"}


def classes_of(labels, **reading):
    table = table_from({"x": MEASURES, "y": (labels * N)[:N]}, Reading(**reading))
    return set(encode_dataset(table, ColumnOptions()).y.tolist())


@pytest.mark.parametrize(
    "labels", [["1.1", "1.10"], ["1.1", "1.10", "1.2"], ["AA", "Aa", "aa"], ["<5", ">5"], ["5K", "10K"]]
)
def test_labels_stay_apart(labels):
    assert classes_of(labels) == set(labels)


@pytest.mark.parametrize(
    "labels",
    [["NA", "EU", "APAC"], ["Na", "K", "Ca"], ["None", "1", "2"], ["null", "other"], ["-", "0", "1"]],
)
def test_a_class_that_looks_like_a_blank_is_left_to_the_user(labels):
    with pytest.raises(ValueError, match=f"row 1: 'y' has '{labels[0]}'.*--blank={labels[0]} "):
        classes_of(labels)
    assert classes_of(labels, blanks=("",)) == set(labels)
    if len(labels) > 2:
        with pytest.warns(UserWarning, match="no target: rows 1, 4, 7"):
            assert len(classes_of(labels, blanks=(labels[0],))) == 2


@pytest.mark.parametrize("labels", [["NA", "0", "1"], ["?", "EU", "US"], ["NA", *["yes", "no"] * 10]])
def test_a_plain_blank_among_classes_is_left_out_aloud(labels):
    with pytest.warns(UserWarning, match="no target: rows 1, .*--blank"):
        assert len(classes_of(labels)) == 2
