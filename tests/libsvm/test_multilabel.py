"""Multi-label LIBSVM text."""

import numpy as np
import pytest
from many_outputs import problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from widemargin.tables import read_examples


def test_it_reads_what_scikit_learn_writes(tmp_path):
    X, y = problem("multilabel")
    assert not y.any(axis=1).all()
    dump_svmlight_file(X, y, path := str(tmp_path / "rows"), multilabel=True, zero_based=False)
    rows, labels = read_examples(path, multilabel=True)
    assert_allclose(rows.toarray(), X, rtol=1e-15)
    assert_array_equal(labels.toarray(), y)


def test_rows_without_labels_or_features(tmp_path):
    (path := tmp_path / "rows").write_text("# note\n3,1,3\t2:-.5\r\n\n 1:2 # none\n2:1\n0")
    X, y = read_examples(path, multilabel=True)
    assert X.toarray().tolist() == [[0, -0.5], [2, 0], [0, 1], [0, 0]]
    assert np.argwhere(y.toarray()).tolist() == [[0, 1], [0, 3], [3, 0]]


@pytest.mark.parametrize("line", ["-1 1:1", "1.5 1:1", "1, 2 1:1", "a,b 1:1", "99999999999 1:1", "1,2 1:x"])
def test_a_fault_names_its_line(tmp_path, line):
    (path := tmp_path / "rows").write_text(f"1,2 1:1\n\n{line}\n")
    with pytest.raises(ValueError, match="line 3: "):
        read_examples(path, multilabel=True)


@pytest.mark.parametrize("command", ["train rows -o model", "svm-train rows", "svm-scale rows"])
@pytest.mark.parametrize("line", ["1,5,9 3:0.2 4:1", " 3:-0.2 4:1"])
def test_the_commands_point_to_the_reader(run, tmp_path, command, line):
    (tmp_path / "rows").write_text(f"1 1:1 2:1\n{line}\n" * 5)
    message = " ".join(run(command, status=1)[1].split())
    assert "line 2" in message
    assert "multilabel=True" in message
