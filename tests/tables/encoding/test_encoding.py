"""Encoding a whole table: the user's options, later files and sparse rows."""

import numpy as np
import pytest
from scipy import sparse
from table_columns import MEASURES, SENTENCES, N, column, dataset_of

from widemargin.libsvm.data import parse_libsvm
from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.table import Reading, table_from


def test_an_option_takes_a_list_of_columns():
    columns = dict.fromkeys(["a", "b", "c, d"], MEASURES)
    dataset = dataset_of(columns, kinds=[("a, 2", "left out"), ("c, d", "category")])
    assert [decision.kind for decision in dataset.decisions[:3]] == ["left out", "left out", "category"]


def test_each_decision_can_be_overridden():
    columns = {"a": [1, 2] * 20, "b": np.arange(N), "c": ["red", "blue"] * 20, "d": MEASURES}
    kinds = [("a", "category"), ("2", "number"), ("C", "text"), ("d", "left out")]
    dataset = dataset_of(columns, kinds=kinds, scaled=False)
    assert [decision.kind for decision in dataset.decisions[:4]] == [kind for _, kind in kinds]
    assert dataset.X[:, 2].toarray().ravel().tolist() == list(range(N))


def test_the_users_order_of_day_and_month_is_kept_for_later_files():
    table = table_from({"x": ["01.02.1970", "03.01.1970"], "y": ["a", "b"]}, Reading(day_first=False))
    assert encode_dataset(table, ColumnOptions(scaled=False)).encoding.encode(column(["02.01.1970"])) == 31


def test_a_later_file_is_read_as_the_training_file_was():
    encoding = dataset_of(
        {"day": ["25/03/1970", "01/01/1970"] * 20, "x": ["1,5", "2"] * 20}, scaled=False
    ).encoding
    row = table_from({"day": ["01/02/1970"], "x": ["1,234"], "other": [50]})
    assert encoding.encode(row).tolist() == [[31, 1.234, 50]]


def test_whole_numbers_in_training_do_not_vouch_for_a_decimal_point():
    encoding = dataset_of({"x": ["1787", "979"] * 20}).encoding
    with pytest.raises(ValueError, match="--decimal"):
        encoding.encode(table_from({"x": ["1.787", "979", "4.789", "1.350"], "other": [1, 2, 3, 4]}))


def test_the_encoding_does_not_depend_on_the_target():
    columns = {"x": SENTENCES, "c": ["u", "v", "w", "u"] * 10}
    first, second = (
        encode_dataset(table_from(columns | {"y": y}), ColumnOptions()).X for y in (MEASURES, [0, 1] * 20)
    )
    assert (first != second).nnz == 0


def test_sparse_rows_stay_sparse_however_large_an_index():
    lines = [f"{n % 2} {n + 1}:{n + 1} 99999999:{n}\n" for n in range(N)]
    X = encode_dataset(parse_libsvm("".join(lines)), ColumnOptions()).X
    assert sparse.issparse(X)
    np.testing.assert_allclose(X.toarray(), np.column_stack([np.eye(N), np.arange(N) / (N - 1)]))
