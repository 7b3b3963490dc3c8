"""A fit gives its memory back, and each stated limit can be reached under a cap."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from cases import ESTIMATORS, make

from widemargin import SVC, SVCCV, SVRCV
from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.files.layout import FileHints
from widemargin.tables.files.reading import read_data
from widemargin.tables.table import Reading
from widemargin.textbook import smo_platt


def held_after(work):
    """Bytes that outlive the work with the garbage collector off, and the peak. It is run twice, to load its code."""
    work()
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()


_rng = np.random.default_rng(0)
WIDE = _rng.random((20, 50_000), np.float32)
TALL = _rng.random((900, 600))
INPUTS = {"wide": WIDE, "tall": TALL, "sparse": scipy.sparse.csr_array(TALL * (TALL < 0.2))}


@pytest.mark.parametrize("form", INPUTS)
@pytest.mark.parametrize(
    "estimator",
    [
        *map(make, ESTIMATORS),
        SVC(kernel="linear"),
        SVC(kernel="poly"),
        SVC(probability=True, max_time=1000),
        SVCCV(Cs=[1, 2], gammas=[0.001, 0.002], cv=2),
        SVRCV(Cs=[1], epsilons=[0.1], cv=2),
    ],
    ids=repr,
)
def test_a_discarded_fit_is_freed_without_the_collector(estimator, form):
    rows = INPUTS[form]
    labels = np.arange(rows.shape[0]) % 3
    held, _ = held_after(lambda: type(estimator)(**estimator.get_params()).fit(rows, labels).predict(rows))
    assert held < 300_000


def test_a_thousand_classes_predict_in_bounded_chunks_and_leave_no_tables():
    labels = np.arange(2000) % 1000
    rows = np.random.default_rng(0).normal(size=(1000, 8))[labels]
    model = SVC(n_jobs=2).fit(rows, labels)
    for method in model.predict, model.decision_function:
        assert held_after(lambda method=method: method(rows[:48]))[1] < 150e6
    assert (model.predict(rows[:48]) == labels[:48]).all()


CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (5_500_000_000, 5_500_000_000))
import numpy as np, widemargin
from widemargin.cli import main
rng = np.random.default_rng(0)
"""
AT_THE_LIMIT = {
    "5,000 classes": """
y = np.arange(10_000) % 5000
X = rng.normal(size=(5000, 8))[y]
model = widemargin.SVC(n_jobs=2).fit(X, y)
assert (model.predict(X[:3]) == y[:3]).all() and model.decision_function(X[:1]).argmax() == 0
""",
    "the largest LIBSVM index": """
open("data", "w").write("".join(f"{row % 2} {1 + row % 2}:1 {100_000_000 - row}:0.5\\n" for row in range(400)))
for command in "svm-train -q data", "svm-train -q -t 0 data w", "svm-predict -q data w out", "train data -o m":
    try:
        main(command.split())
    except SystemExit as ending:
        assert not ending.code, command
""",
    "a table's 1,000 classes": """
from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.table import table_from
y = np.arange(2000) % 1000
X = rng.normal(size=(6, 1000))[:, y] + rng.normal(size=(6, 2000)) / 100
table = table_from({**dict(zip("abcdef", X)), "y": [f"class {label}" for label in y]})
problem = encode_dataset(table, ColumnOptions())
assert widemargin.SVC().fit(problem.X, problem.y.astype(str)).predict(problem.X[:1]) == ["class 0"]
""",
    "the textbook's rows and cells": """
import scipy.sparse
from widemargin.tables.files.layout import FileHints
from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.files.reading import read_data
from widemargin.tables.table import Reading
from widemargin.textbook import smo_platt
y = np.arange(5000) % 2 * 2 - 1
X = scipy.sparse.csr_array((y * 1.0, (np.arange(5000), np.zeros(5000, int))), (5000, 20_000))
assert smo_platt(X, y, 1, 1e-3).alphas.any()
""",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize("limit", AT_THE_LIMIT)
def test_a_fit_at_a_stated_limit_stays_under_the_cap(limit, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED + AT_THE_LIMIT[limit]], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_one_class_too_many_is_refused_before_any_large_array():
    def refused():
        with pytest.raises(ValueError, match="limit is 5,000"):
            SVC().fit(np.zeros((10_002, 1)), np.arange(10_002) % 5001)

    assert held_after(refused)[1] < 2e6


@pytest.mark.parametrize(("shape", "message"), [((5001, 1), "5,000"), ((5000, 20_001), "100,000,000")])
def test_the_textbook_refuses_one_too_many_before_any_large_array(shape, message):
    def refused():
        with pytest.raises(ValueError, match=message):
            smo_platt(scipy.sparse.csr_array(shape), np.arange(shape[0]) % 2 * 2 - 1, 1, 1e-3)

    assert held_after(refused)[1] < 2e6


def test_an_index_past_the_limit_is_refused_before_any_large_array(run, tmp_path):
    (tmp_path / "data").write_text("1 1:1\n0 100000001:1\n")
    errors = []
    assert held_after(lambda: errors.append(run("svm-train data", status=1)[1]))[1] < 20e6
    assert "100,000,000" in errors[0]


def test_a_table_takes_bounded_memory_for_each_cell(tmp_path):
    """At this rate the limit of 100 million cells, which is too slow to test, takes 13 GB."""
    cells = np.random.default_rng(0).normal(size=(3000, 50))
    np.savetxt(tmp_path / "table.csv", cells, "%.3f", ",")
    _, peak = held_after(
        lambda: encode_dataset(read_data(tmp_path / "table.csv", Reading(), FileHints()), ColumnOptions())
    )
    assert peak < 130 * cells.size


def test_a_table_past_its_limits_is_refused_before_its_cells_are_made(run, tmp_path):
    pq.write_table(
        pa.table({str(name): pa.nulls(1_000_001, pa.int8()) for name in range(100)}),
        tmp_path / "cells.parquet",
    )
    (tmp_path / "classes.csv").write_text(
        "x,y\n" + "".join(f"{row},kind {row % 1001}\n" for row in range(3003))
    )
    for name, limit in ("cells.parquet", "100,000,000"), ("classes.csv", "1,000"):
        errors = []
        assert (
            held_after(
                lambda name=name, errors=errors: errors.append(run(f"train {name} -o m", status=1)[1])
            )[1]
            < 20e6
        )
        assert limit in errors[0]
