"""Each record gets one line of output, and models from the first release predict as they did."""

import json
import pickle
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import widemargin
from widemargin.tables.table import Reading

RELEASED = Path(__file__).parent.parent / "model_files" / "v1-tables"
FIXED = "-o model --kernel linear -C 10"
ROWS = "".join(f"{a},{n % 3},{'+ve' if a > 0 else '-ve'}\n" for n, a in enumerate([-3, 2, -1, 3, -2, 1] * 4))


@pytest.fixture
def predict(run):
    Path("train.csv").write_text("a,b,y\n" + ROWS)
    run(f"train train.csv {FIXED}")

    def predict(text, options=""):
        Path("new").write_text(text)
        out, err = run(f"predict model new {options}")
        return out.splitlines(), err

    return predict


@pytest.mark.parametrize("middle", [",", '"",""', "1", "1,2,3", "a,b", "?,n/a", "kg,m", "Subtotal,9"])
def test_a_record_that_cannot_be_predicted_keeps_its_line(predict, middle):
    lines, err = predict(f"a,b\n2,0\n{middle}\n\n-2,0\n,\n\n")
    assert lines == ["+ve", "", "-ve"]
    assert "no prediction for line 3," in err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,a,b\nN1,<-2,<1\nN2,2,0\n", ["-ve", "+ve"]),
        ("a,b\n,\n2,0\n", ["", "+ve"]),
        (",\n2,0\n", ["", "+ve"]),
        (">2,<1\n-2,0\n", ["+ve", "-ve"]),
        ("a\tb\n2\t0\n\t\n-2\t0\n", ["+ve", "", "-ve"]),
        ("Survey\n\nb;a\n0;2,5\n", ["+ve"]),
        ("id,a,b\nN1,-2,0\nTotal,2,0\n", ["-ve", "+ve"]),
        ('"a" "b"\n"1" 2 0\n', ["+ve"]),
        ('{"a": 2, "b": 0}\n{}\n{"a": -2}\n', ["+ve", "", "-ve"]),
    ],
)
def test_the_first_and_last_records_are_records(predict, text, expected):
    assert predict(text)[0] == expected


def test_words_among_numbers_are_saved_with_the_model(run):
    rows = [f"{n / 7:.2f},ok" for n in range(30)] + ["ND,clean", "TNTC,bad"] * 8
    Path("train.csv").write_text("\n".join(["lead,y", *rows]))
    Path("new.csv").write_text("lead\nTNTC\n2.07\nND\n")
    run(f"train train.csv {FIXED}")
    assert run("predict model new.csv")[0].split() == ["bad", "ok", "clean"]


def test_a_later_file_is_read_as_the_training_file_was(run):
    text = ("é,b,y\nkg,m,\n" + ROWS + "-200,1,+ve\n").replace(",", "~")
    Path("train").write_bytes(text.encode("cp1252"))
    Path("new").write_bytes(text.encode())
    run(f"train train {FIXED} --encoding cp1252 --separator ~ --blank -200")
    for name in "train", "new":
        out, err = run(f"predict model {name}")
        assert out.split()[:-1] == [row[-3:] for row in ROWS.split()]
        assert "is around" not in err
    assert widemargin.load("model").encode({"é": [-200], "b": [1]})[0, 0] == pytest.approx(0)


def test_one_column_keeps_its_blanks_and_commas(run):
    Path("train").write_text("a,y\n" + "-1.5,low\n1.5,high\n" * 5)
    Path("new").write_text('a\n1,5\n""\n-2,5\n')
    run(f"train train {FIXED}")
    assert run("predict model new")[0] == "high\n\nlow\n"
    run("predict model new -o out.csv")
    assert pd.read_csv("out.csv")["prediction"].fillna("").tolist() == ["high", "", "low"]


def test_an_estimator_from_python_skips_rows_with_blanks(run):
    widemargin.save(widemargin.SVC().fit([[-1, 0], [1, 0]], [0, 1]), "model")
    Path("new").write_text("1,0\n1,\n-1,0\n")
    assert run("predict model new")[0] == "1\n\n0\n"


def test_a_header_that_training_did_not_have_is_mentioned(run):
    Path("train").write_text(ROWS)
    Path("new").write_text("ND,ND\n2,0\n")
    run(f"train train {FIXED}")
    assert "--no-header" in run("predict model new")[1]
    assert run("predict model new --no-header")[0] == "\n+ve\n"


def test_with_input(predict):
    text = "zip,day,a,b,prediction\n02134,2024-01-05,2,0,=1+1\n,,,,\n10001,2024-01-06,-2.5,0,x\n"
    assert predict(text, "--with-input")[0] == [
        f"{line},{added}"
        for line, added in zip(text.split(), ["prediction (2)", "+ve", "", "-ve"], strict=True)
    ]
    for name in "out.csv", "out.xlsx", "out.parquet":
        predict(text, f"--with-input -o {name}")
    assert Path("out.csv").read_text().split("\n")[1:4:2] == [
        "02134,2024-01-05,2,0,'=1+1,'+ve",
        "10001,2024-01-06,-2.5,0,x,'-ve",
    ]
    first = ["02134", pd.Timestamp("2024-01-05"), 2, 0, "=1+1", "+ve"]
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet[2]] == first
    assert (sheet["E2"].data_type, sheet["F3"].value, sheet["F4"].value) == ("s", None, "-ve")
    assert pd.read_parquet("out.parquet").astype({"day": "M8[s]"}).iloc[0].tolist() == first


def test_parquet_keeps_its_types_beside_the_predictions(predict, run):
    frame = pd.DataFrame({"a": np.float32([2, -2]), "b": [0, 1], "c": pd.Categorical(["x", None])})
    frame.to_parquet("new.parquet")
    run("predict model new.parquet --with-input -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.assign(prediction=["+ve", "-ve"]))


def test_outliers_have_a_score(run):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    rows.to_csv("train.csv", index=False)
    run("train train.csv -o model --task outliers --nu 0.2")
    run("predict model train.csv -o out.csv")
    out = pd.read_csv("out.csv")
    np.testing.assert_allclose(
        out["outlier_score"], -widemargin.load("model").decision_function(rows), atol=1e-9
    )
    assert out.groupby("prediction")["outlier_score"].mean().idxmax() == "outlier"
    assert run("predict model train.csv --scores")[0] == Path("out.csv").read_text()


def test_a_class_called_na_is_predicted_and_scored(run):
    Path("train.csv").write_text("a,b,y\n" + ROWS.replace("+ve", "NA") + "1,1,\n")
    run(f"train train.csv {FIXED} --blank ''")
    out, err = run("predict model train.csv")
    assert out.split()[:2] == ["-ve", "NA"]
    assert "(24 of 24 rows)" in err


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", ["classes.model", "classes.pickle", "cased.model", "amounts.model", "outliers.model"]
)
def test_models_of_version_1_predict_as_they_did(name, tmp_path):
    path = RELEASED / name
    expected = json.loads((RELEASED / "expected.json").read_text())[path.stem]
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else widemargin.load(path)
    widemargin.save(model, tmp_path / "copy")
    for each in model, widemargin.load(tmp_path / "copy"):
        X = each.encode(each.read(RELEASED / "new.csv", Reading()))
        np.testing.assert_allclose(X.toarray(), expected["encoded"], rtol=1e-14)
        check = np.testing.assert_allclose if each.task == "regression" else np.testing.assert_array_equal
        check(each.predict_encoded(X), expected["predictions"])
        assert each.held_out == {}


def test_only_a_table_model_needs_version_2(predict):
    widemargin.save(widemargin.load("model").estimator, "bare")
    assert [json.loads(np.load(name)["model.json"])["version"] for name in ("model", "bare")] == [2, 1]
