"""The commands on a LinearSVC or a LinearSVR that was saved from Python."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import X3, each, y3
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

from widemargin import LinearSVC, LinearSVR, save

FRAME = pd.DataFrame(X3, columns=list("abc"))


@each([LinearSVC, LinearSVR])
@pytest.mark.parametrize(("rows", "file"), [(FRAME, "table.csv"), (X3, "table.csv"), (X3, "sparse.txt")])
def test_predict_and_evaluate(run, Estimator, rows, file):
    save(model := Estimator().fit(rows, y3), "model")
    FRAME.assign(target=y3).to_csv("table.csv", index=False)
    dump_svmlight_file(X3, y3, "sparse.txt", zero_based=False)
    assert_allclose(np.array(run(f"predict model {file}")[0].split(), float), model.predict(rows))
    figures = json.loads(run(f"evaluate model {file} --json")[0])
    assert figures["score"] == pytest.approx(model.score(rows, y3))
    assert figures["training_rows"] is None
    run(f"evaluate model {file}")


def test_probabilities(run):
    FRAME.to_csv("table.csv", index=False)
    save(LinearSVC().fit(FRAME, y3), "model")
    assert "without probabilities" in run("predict model table.csv --probabilities", status=1)[1]
    save(model := LinearSVC(probability=True).fit(FRAME, y3), "model")
    written = pd.read_csv(io.StringIO(run("predict model table.csv --probabilities")[0]))
    assert_allclose(written.iloc[:, 1:], model.predict_proba(FRAME), atol=1e-4)


@pytest.mark.parametrize(
    ("build", "width", "gap"),
    [
        (lambda X, y: LinearSVC().fit(X, y), 2, ", within the tolerance"),
        (lambda X, y: LinearSVR().fit(X, y), 45, ", within the tolerance"),
        (lambda X, y: LinearSVC(penalty="l1", C=0.1).fit(X, y).sparsify(), 45, "not measured"),
    ],
)
def test_the_report_does_not_claim_that_the_rows_are_new(run, build, width, gap):
    X = np.random.default_rng(0).normal(size=(80, width))
    save(model := build(X, y := (X[:, 0] > 0).astype(int)), "model")
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("table.csv", index=False)
    run("report model table.csv")
    page = Path("report.html").read_text(encoding="utf-8")
    for words in "keeps no record of its training rows", f"{type(model).__name__}, C=", "Duality gap", gap:
        assert words in page
    for words in "not trained on", "Support vectors", "Rings":
        assert words not in page
    assert ('id="boundary"' in page) == (width == 2)
