"""From `train` to `predict`, `evaluate` and `widemargin.load`, on a table of every kind of column."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics, svm

import widemargin
from widemargin.storage.archive import read_archive, write_archive

N = 120
rng = np.random.default_rng(0)
size, colour = rng.normal(500, 100, N).round(1), rng.choice(["red", "green", "blue"], N)
signal = (size - 500) / 100 + (colour == "red") + 0.3 * rng.normal(size=N)
FRAME = pd.DataFrame(
    {
        "id": np.arange(N),
        "size": np.where(np.arange(N) % 30 == 7, np.nan, size),
        "colour": colour,
        "sold on": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, N), "D"),
        "price": (1e6 + 1e5 * signal).round(),
        "grade": np.where(signal > 0.4, "high", "low"),
    }
)
CLASSIFY = "train data.csv -o model --ignore price"


@pytest.fixture(autouse=True)
def data(run):
    FRAME.to_csv("data.csv", index=False)


def test_the_defaults(run):
    out, err = run(f"{CLASSIFY} --json")
    summary = json.loads(out)
    assert (summary["task"], summary["rows"], summary["classes"]) == ("classification", N, ["high", "low"])
    assert summary["baseline_score"] == FRAME["grade"].value_counts().max() / N
    assert summary["cv_score"] > 0.85
    kinds = ["left out", "number", "category", "date", "left out", "target"]
    assert [column["kind"] for column in summary["columns"]] == kinds
    assert "4 blanks filled" in err
    assert "always guessing the commonest class" in err
    trials = widemargin.load("model").trials
    assert {trial["kernel"] for trial in trials} == {"linear", "rbf"}
    assert max(trial["score"] for trial in trials) == summary["cv_score"]


def test_regression_equals_a_scikit_learn_pipeline_in_the_targets_units(run):
    run(
        "train data.csv -o model --target price --ignore grade --ignore 'sold on' -C 2 --gamma 0.3 --epsilon 9000"
    )
    filled, y = FRAME["size"].fillna(FRAME["size"].median()), FRAME["price"]
    X = np.column_stack([(filled - filled.mean()) / filled.std(ddof=0), pd.get_dummies(FRAME["colour"])])
    spread = y.std(ddof=0)
    reference = svm.SVR(C=2, gamma=0.3, epsilon=9000 / spread).fit(X, (y - y.mean()) / spread)
    predictions = np.array(run("predict model data.csv")[0].split(), float)
    np.testing.assert_allclose(predictions, reference.predict(X) * spread + y.mean(), atol=0.01 * spread)
    figures = json.loads(run("evaluate model data.csv --json")[0])
    assert figures["score"] == pytest.approx(metrics.r2_score(y, predictions))
    assert figures["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, predictions))
    assert figures["mae"] == pytest.approx(metrics.mean_absolute_error(y, predictions))


def test_columns_go_by_name_and_rows_keep_their_order(run):
    run(CLASSIFY)
    expected = run("predict model data.csv")[0].split()
    other = (
        FRAME[["sold on", "colour", "size"]].rename(columns={"sold on": "Sold_On"}).assign(extra="x")[::-1]
    )
    other.to_csv("other.csv", sep=";", decimal=",", index=False)
    other.to_excel("other.xlsx", index=False)
    other.to_parquet("other.parquet")
    for name in "other.csv", "other.xlsx", "other.parquet":
        assert run(f"predict model {name}") == ("\n".join(expected[::-1]) + "\n", "")
    FRAME.drop(columns="grade")[:1].to_csv("bare.csv", index=False, header=False)
    assert run("predict model bare.csv")[0].split() == expected[:1]
    other.drop(columns=["size", "colour"]).to_csv("narrow.csv", index=False)
    assert "missing 2 columns that the model needs: 'size', 'colour'" in run("predict model narrow.csv", 1)[1]


def test_python_predicts_from_frames(run):
    run(CLASSIFY)
    expected, model, before = run("predict model data.csv")[0].split(), widemargin.load("model"), FRAME.copy()
    frames = [FRAME, FRAME.convert_dtypes(), FRAME.astype({"colour": "category"}), pl.from_pandas(FRAME)]
    for frame in [*frames, FRAME.to_dict("list"), FRAME.to_numpy(), pd.read_csv("data.csv")]:
        assert model.predict(frame).tolist() == expected
    pd.testing.assert_frame_equal(FRAME, before)
    with pytest.warns(UserWarning, match="'mauve', which training never saw"):
        assert model.encode(FRAME[:1].assign(colour="mauve"))[0, 1:4].tolist() == [0, 0, 0]
    widemargin.save(model, "copy")
    assert Path("copy").read_bytes() == Path("model").read_bytes()


def test_a_version_1_file_still_predicts():
    model = widemargin.load(Path(__file__).parent.parent / "model_files" / "v1-table.model")
    rows = {
        "size": [1, 9],
        "colour": ["red", "blue"],
        "day": ["2024-01-02", "2024-01-09"],
        "note": ["dry", "wet"],
    }
    assert model.predict(rows).tolist() == ["small", "large"]
    np.testing.assert_allclose(model.predict_proba(rows)[:, 0], [0.1930492, 0.7921071], atol=1e-6)


def test_a_damaged_encoding_is_refused(run):
    run(CLASSIFY)
    contents = read_archive("model")
    contents["table"]["encoding"]["features"].pop()
    write_archive("model", contents)
    assert "damaged" in run("predict model data.csv", 1)[1]


def test_probabilities_and_the_usual_figures(run):
    run(CLASSIFY)
    run("predict model data.csv --probabilities -o out.csv")
    out, y = pd.read_csv("out.csv"), FRAME["grade"]
    assert list(out) == ["prediction", "probability_high", "probability_low"]
    np.testing.assert_allclose(out.iloc[:, 1:], widemargin.load("model").predict_proba(FRAME))
    figures = json.loads(run("evaluate model data.csv --json")[0])
    assert figures["confusion_matrix"] == metrics.confusion_matrix(y, out["prediction"]).tolist()
    expected = {
        "score": metrics.accuracy_score(y, out["prediction"]),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, out["prediction"]),
        "macro_f1": metrics.f1_score(y, out["prediction"], average="macro"),
        "roc_auc": metrics.roc_auc_score(y, out["probability_low"]),
        "log_loss": metrics.log_loss(y, out["probability_low"]),
    }
    assert {key: figures[key] for key in expected} == pytest.approx(expected)
    assert f"{expected['score']:.2%}" in run("evaluate model data.csv")[0]
    run(f"{CLASSIFY} --no-probabilities")
    assert "without probabilities" in run("predict model data.csv --probabilities", 1)[1]


def test_labels_that_are_not_the_models(run):
    def evaluate(labels, status=0):
        FRAME.assign(grade=labels).to_csv("test.csv", index=False)
        return run("evaluate model test.csv --json", status)

    run(CLASSIFY)
    out, err = evaluate(FRAME["grade"] + ".")
    assert out == evaluate(FRAME["grade"])[0]
    assert "not one of the model's labels" in err
    out, err = evaluate(FRAME["grade"].replace("low", "poor"))
    assert json.loads(out)["unknown_labels"] == ["poor"]
    assert "'poor' are not among the model's" in err
    assert "not among the model's" in evaluate(FRAME["colour"], status=1)[1]
    assert len(run("predict model test.csv")[0].split()) == N


def test_rows_with_no_target_are_left_out_aloud(run):
    FRAME.assign(grade=FRAME["grade"].mask(FRAME["id"] < 3)).to_csv("data.csv", index=False)
    for command in f"{CLASSIFY} --json", "evaluate model data.csv --json":
        out, err = run(command)
        assert json.loads(out)["rows"] == N - 3
        assert "left out 3 rows with no target" in err
    assert len(run("predict model data.csv")[0].split()) == N


def test_groups_stop_a_subject_from_giving_its_label_away(run):
    subjects = np.repeat(np.arange(40), 5)
    rows = rng.normal(size=(40, 5))[subjects] + 0.01 * rng.normal(size=(200, 5))
    pd.DataFrame(rows).add_prefix("x").assign(who=subjects, y=subjects % 2).to_csv("data.csv", index=False)
    command = "train data.csv -o model --json -C 10 --gamma 1"
    assert json.loads(run(f"{command} --ignore who")[0])["cv_score"] > 0.95
    summary = json.loads(run(f"{command} --group who")[0])
    assert summary["cv_score"] < 0.75
    assert summary["features"] == 5


def test_outliers(run):
    summary = json.loads(run("train data.csv -o model --task outliers --nu 0.1 --json")[0])
    assert (summary["task"], summary["cv_score"]) == ("outliers", None)
    verdicts = run("predict model data.csv")[0].split()
    assert 0 < verdicts.count("outlier") <= 0.1 * N
    assert json.loads(run("evaluate model data.csv --json")[0])["outliers"] == verdicts.count("outlier")
    assert widemargin.load("model").predict(FRAME[:1].assign(size=1e5)).tolist() == ["outlier"]


def test_a_text_model_takes_a_file_of_bare_messages(run):
    Path("sms").write_text(
        "".join(f"spam\twin a prize, call {n}\nham\tsee you, at {n} then\n" for n in range(20))
    )
    run("train sms -o model --target 1 -C 10")
    for text in (
        "win a prize, now\nsee you, later\n",
        "spam,win a prize\nham,see you\n",
        "win a prize 5\nsee you at 6\n",
    ):
        Path("new").write_text(text)
        assert run("predict model new")[0].split() == ["spam", "ham"]
    Path("new").write_text("see you, then\n")
    assert run("predict model new") == ("ham\n", "")


def test_a_long_run_of_numbers_is_one_line(run):
    pd.DataFrame(rng.normal(size=(10, 100))).add_prefix("g").assign(y=[0, 1] * 5).to_csv("wide", index=False)
    assert run("train wide -o model")[0].splitlines()[1].split()[:5] == ["g0", "to", "g99", "number", "100"]


@pytest.mark.parametrize("text", ["1,a\n2,b\n", "1,a\n2,a\n3,a\n4,a\n5,b\n", "1,1.5\n2,2.5\n4,3.5\n5,9.1\n"])
def test_tiny_tables(run, text):
    Path("tiny").write_text(text)
    assert json.loads(run("train tiny -o model --json")[0])["rows"] == text.count("\n")
    assert len(run("predict model tiny")[0].split()) == text.count("\n")


@pytest.mark.parametrize(
    ("file", "options", "rows", "reference"),
    [
        ("penguins.csv", "--target species", 344, 0.991),
        ("titanic.csv", "--target survived", 891, 0.819),
        ("credit.csv", "--target default", 1000, 0.772),
        ("Concrete_Data.xlsx", "", 1030, 0.878),
        ("sms.tsv", "--target 1", 5574, 0.986),
    ],
)
def test_public_tables_score_as_a_tuned_pipeline_does(run, data_folder, file, options, rows, reference):
    summary = json.loads(run(f"train '{data_folder}/tables/{file}' -o model --json {options}")[0])
    assert summary["rows"] == rows
    assert summary["cv_score"] > reference - 0.015


def test_svmguide1(run, data_folder):
    run(f"train '{data_folder}/libsvm/svmguide1' -o model")
    assert json.loads(run(f"evaluate model '{data_folder}/libsvm/svmguide1.t' --json")[0])["score"] >= 0.965


@pytest.mark.parametrize("bare", [0.01, 1], ids=["as a workbook holds it", "as typed"])
@pytest.mark.parametrize(("training", "test"), [("signed", "bare"), ("bare", "signed")])
def test_percentages_match_with_or_without_their_sign(run, training, test, bare):
    shares = pd.DataFrame({"x": (size / 10).round(), "y": (50 + 10 * signal).round()})
    (shares * bare).to_csv("bare", index=False)
    (shares.astype(str) + "%").to_csv("signed", index=False)
    run(f"train {training} -o model --kernel linear -C 1")
    expected = json.loads(run(f"evaluate model {training} --json")[0])["score"]
    out, err = run(f"evaluate model {test} --json")
    assert json.loads(out)["score"] == pytest.approx(expected)
    assert err.count(f"45% is taken to equal {45 * bare:g}.") == 2


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_the_row_labels_of_a_filtered_frame_are_no_feature(run, save):
    name = f"kept.{save.removeprefix('to_')}"
    getattr(FRAME.loc[colour != "red", ["size", "grade"]], save)(name)
    summary = json.loads(run(f"train {name} -o model --kernel linear -C 1 --json")[0])
    assert [column["kind"] for column in summary["columns"]] == ["left out", "number", "target"]


def test_a_dict_of_single_values_is_explained(run):
    run(f"{CLASSIFY} --kernel linear -C 1")
    with pytest.raises(ValueError, match=r"For one row, give \['red'\]"):
        widemargin.load("model").predict({"colour": "red", "size": 500})
