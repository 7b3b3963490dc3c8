import gzip
import re
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import scale

import widemargin
from widemargin.cli.messages import announcing_compilation

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3)).round(3)
y = np.where(X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=60) > 0, 1, -1)


@pytest.fixture(autouse=True)
def files(run):
    """The same rows in `table` and `sparse`."""
    np.savetxt("table", np.column_stack([X, y]), "%g", "\t")
    dump_svmlight_file(X, y, "sparse", zero_based=False)


def labels(text):
    return [int(line) for line in text.splitlines()]


def test_demo(run):
    out, _ = run("demo")
    assert float(re.search(r"Test accuracy +([\d.]+)%", out)[1]) > 97


@pytest.mark.parametrize("test_file", ["table", "sparse"])
@pytest.mark.parametrize("training_file", ["table", "sparse"])
def test_train_and_predict_agree_with_scikit_learn(run, training_file, test_file):
    expected = svm.SVC(C=3, gamma=0.2).fit(scale(X), y).predict(scale(X))
    summary, _ = run(f"train {training_file} -o model --kernel RBF -C 3 --gamma 0.2")
    assert "60 rows, 3 features, 2 classes" in summary
    out, err = run(f"predict model {test_file}")
    assert labels(out) == expected.tolist()
    assert f"({np.sum(expected == y)} of 60 rows)" in err
    assert "trained on 60 of these 60 rows" in err
    assert run(f"predict model {test_file} -o predictions") == (err, "")
    assert Path("predictions").read_text() == out


def test_the_books_optimum(run, data_folder):
    Path("book.gz").write_bytes(gzip.compress((data_folder / "book" / "testSet.txt").read_bytes()))
    run("train book.gz -o model --kernel linear -C 0.6 --no-scale")
    model = widemargin.load("model").estimator
    assert sorted(model.support_) == [17, 29, 55]
    np.testing.assert_allclose(
        [*model.coef_[0], *model.intercept_], [0.814396, -0.272499, -3.83785], atol=5e-3
    )
    assert "100.00%" in run("predict model book.gz")[1]


def test_a_table_may_leave_out_the_labels(run):
    np.savetxt("bare", X, "%g")
    run("train table -o model")
    assert run("predict model bare") == (run("predict model table")[0], "")


AS_SCIKIT_LEARN = "-o model --no-scale -C 1 --gamma scale"


def test_a_libsvm_file_may_be_narrower_or_wider(run):
    reference = svm.SVC().fit(X, y)
    run(f"train sparse {AS_SCIKIT_LEARN}")
    dump_svmlight_file(X[:, :2], y, "narrow", zero_based=False)
    assert labels(run("predict model narrow")[0]) == reference.predict(X * [1, 1, 0]).tolist()
    Path("wide").write_text(Path("sparse").read_text().replace("\n", " 99999999:5\n"))
    out, err = run("predict model wide")
    assert labels(out) == reference.predict(X).tolist()
    assert "features that no training row had are ignored" in err


def test_a_file_of_all_zero_rows(run):
    Path("zeros").write_text("1\n-1\n")
    run(f"train sparse {AS_SCIKIT_LEARN}")
    assert labels(run("predict model zeros")[0]) == svm.SVC().fit(X, y).predict(np.zeros((2, 3))).tolist()


def test_predict_counts_indices_as_training_did(run):
    lacking_index_0 = X * [0, 1, 1]
    dump_svmlight_file(X, y, "from0", zero_based=True)
    dump_svmlight_file(lacking_index_0, y, "test", zero_based=True)
    run(f"train from0 {AS_SCIKIT_LEARN}")
    assert labels(run("predict model test")[0]) == svm.SVC().fit(X, y).predict(lacking_index_0).tolist()

    run("train sparse -o model")
    assert "line 1: found index 0" in run("predict model from0", status=1)[1]
    assert run("predict model from0 --first-index 0") == run("predict model sparse")


def test_an_estimator_fitted_on_a_frame_takes_columns_by_name(run):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    widemargin.save(estimator := widemargin.SVC().fit(frame, y), "model")
    frame.assign(label=y)[["c", "a", "b", "label"]].to_csv("named", index=False)
    assert labels(run("predict model named")[0]) == estimator.predict(frame).tolist()
    assert f"{estimator.score(frame, y):.2%}" in run("evaluate model named --target label")[0]


def test_models_saved_from_python(run):
    regressor, classifier = widemargin.SVR().fit(X, y), widemargin.SVC().fit(X, np.where(y > 0, "yes", "no"))
    for estimator in regressor, classifier:
        widemargin.save(estimator, "model")
        assert run("predict model table")[0].split() == list(map(str, estimator.predict(X).tolist()))


@pytest.mark.parametrize(
    ("command", "contents", "status", "cause"),
    [
        ("train missing -o new", "", 1, "missing: No such file"),
        ("train bad -o new", "1 1:1\n\n-1 1:x\n", 1, "bad: line 3: "),
        ("train bad -o new", "1 1:1\n1 1:2\n", 1, "needs two classes"),
        ("train bad -o new", "1 1:1\n2 1000000000000:1\n", 1, "line 2: .*limit"),
        ("train bad -o new --task regression", "1,a\n2,b\n", 1, "line 1: .*must be a number"),
        ("train bad -o new", "a,y\nx,1\nx,2\n", 1, "no column is left"),
        pytest.param(
            "train bad -o new", "".join(f"{n} 1:1\n" for n in range(1001)), 1, "limit", id="numbered"
        ),
        pytest.param(
            "train bad -o new --target 2", "".join(f"1,c{n}\n" for n in range(1001)), 1, "limit", id="classes"
        ),
        ("train table -o new --target 0", "", 1, "position from 1 to 4"),
        ("train table -o new --ignore 4", "", 1, "is the target"),
        ("train table -o new --ignore 1 --text 1", "", 1, "cannot be both"),
        ("train table -o new --date 1", "", 1, "no cell there is a date"),
        ("train table -o new --nu 0.1", "", 1, "--nu is for outliers"),
        ("train sparse -o new --group 1", "", 1, "LIBSVM text"),
        ("train table -o new --encoding klingon", "", 2, "not an encoding"),
        ("evaluate model bad", "1 2 3\n", 1, "no target"),
        ("report model table -o table", "", 1, "would be overwritten"),
        ("train table -o table", "", 1, "would be overwritten"),
        ("train table -o nowhere/new", "", 1, "no folder nowhere"),
        ("train table -o test.csv", "", 1, "a name such as test.model"),
        ("report model table -o test.parquet", "", 1, "a name such as test.html"),
        ("trace -o test.TSV", "", 1, "a name such as test.html"),
        ("trace -C 0", "", 2, "'-C': '0' is not a positive number"),
        ("predict model table -o new.ods", "", 1, "a name such as new.csv"),
        ("predict model table -o new.csv.gz", "", 1, "would not be compressed"),
        ("svm-train sparse new.gz", "", 1, "would not be compressed"),
        ("svm-predict sparse model new", "", 1, "is for `widemargin predict`"),
        ("train table -o .", "", 1, "is a folder"),
        ("train table", "", 2, "Missing option '-o'"),
        ("train table -o new -C 1,000", "", 2, "'-C': '1,000' is not a positive number"),
        ("train table -o new -C nan", "", 2, "'-C'"),
        ("train table -o new --gamma -1", "", 2, "'--gamma'"),
        ("train table -o new --kernel gauss", "", 2, "'linear', 'poly'"),
        ("predict table model", "", 1, "table is not a widemargin model file"),
        ("predict model bad -o new", "1 2\n", 1, "columns is 2, but the model takes 3"),
        ("predict model table -o model", "", 1, "would be overwritten"),
        ("fit table", "", 2, "No such command"),
    ],
)
def test_a_fault_gets_one_line_and_changes_no_file(run, command, contents, status, cause):
    Path("bad").write_text(contents)
    widemargin.save(widemargin.SVC().fit(X, y), "model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    out, err = run(command, status)
    assert out == ""
    assert re.fullmatch(f"error: .*{cause}.*\n", err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    identity = numba.njit(lambda x: x)
    for lines_expected in 1, 0:
        with announcing_compilation():
            identity(1)
            identity(1.5)
        assert capsys.readouterr().err.count("Compiling") == lines_expected
