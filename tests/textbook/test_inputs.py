from functools import partial

import numpy as np
import pytest
from scipy import sparse

from widemargin.kernels.functions import Kernel
from widemargin.textbook import MAX_ROWS, load_dataset, smo_platt, smo_simple

X, Y = [[0, 0], [0, 1], [2, 0], [2, 1]], [-1, -1, 1, 1]


@pytest.mark.parametrize("solver", [partial(smo_simple, max_passes=5), smo_platt])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, 0, 1, 1]}, r"must be -1 and \+1, but y holds 0"),
        ({"y": list("aabb")}, "y holds 'a'"),
        ({"y": [-1, np.nan, 1, 1]}, "y holds nan"),
        ({"y": [1, 1, 1, 1]}, "Both classes"),
        ({"X": X[:1], "y": [1]}, "at least two rows"),
        ({"X": [], "y": []}, "at least two rows"),
        ({"y": Y[:3]}, "4 rows, but y has 3"),
        ({"X": [0, 1, 2, 3]}, "one example a row"),
        ({"X": [*X[:3], [np.nan, 0]]}, "Row 3 of X"),
        ({"X": np.multiply(X, 1e200)}, "overflows"),
        ({"X": np.zeros((MAX_ROWS + 1, 1)), "y": np.resize(Y, MAX_ROWS + 1)}, "at most 5,000 rows"),
        ({"X": sparse.csr_array((4, 10**9))}, "makes X dense"),
        ({"C": 0}, "C must be"),
        ({"C": np.inf}, "C must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"kernel": "cubic"}, "Unknown kernel"),
        ({"kernel": ("rbf", 1.3)}, "gamma=1 / sigma"),
        ({"kernel": "rbf", "gamma": -1}, "gamma must be"),
        ({"gamma": 1}, "linear kernel has no gamma"),
        ({"kernel": Kernel("rbf"), "gamma": 1}, "inside the Kernel"),
    ],
)
def test_bad_input_gets_a_clear_error(solver, change, message):
    with pytest.raises(ValueError, match=message):
        solver(**{"X": X, "y": Y, "C": 1, "tol": 1e-3} | change)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("as_matrix", [np.array, np.asmatrix, sparse.csr_array])
def test_the_books_lists_and_matrices_are_accepted(as_matrix):
    result = smo_platt(as_matrix(X), np.asmatrix(Y).T, 10, 1e-6, random_state=0)
    assert (*result.w, result.b) == pytest.approx((1, 0, -1), abs=1e-5)


def test_a_result_refuses_what_it_cannot_give():
    result = smo_platt(X, Y, 1, 1e-3, kernel="rbf", random_state=0)
    with pytest.raises(AttributeError, match="only for the linear kernel"):
        _ = result.w
    with pytest.raises(ValueError, match="2 columns, but X has 1"):
        result.predict([[1]])


@pytest.mark.parametrize(
    "text", ["1.5\t0\t-1\n3\t4\t1\n", "a,b,y\r\n1.5,0,-1\r\n3,4,1\r\n", "-1 1:1.5\n+1 1:3 2:4\n"]
)
def test_load_dataset(tmp_path, text):
    (tmp_path / "data.txt").write_text(text, newline="")
    rows, labels = load_dataset(tmp_path / "data.txt")
    assert (rows.tolist(), labels.tolist()) == ([[1.5, 0], [3, 4]], [-1, 1])
