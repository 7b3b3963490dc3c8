"""The score that `train` gives is the one that new rows will meet."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets, metrics, svm
from widemargin.tables.selection.splitter import Splitter

import widemargin
from widemargin.tables.evaluation.fingerprints import fingerprints
from widemargin.tables.evaluation.scores import beats_majority_class
from widemargin.tables.selection.metrics import Scorer
from widemargin.tables.selection.time_order import TimeOrder, chosen_time_order
from widemargin.tables.table import table_from

N = 300
QUICK = "--kernel linear -C 1"
DAYS = pd.date_range("2021-01-01", periods=N)


def normal(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)).round(3), columns=list("abc"))


rng, BASE = np.random.default_rng(1), normal(N)
IS_YES = rng.random(N) < 1 / (1 + np.exp(0.3 - 2 * BASE["a"]))
ANSWER = np.where(IS_YES, "yes", "no")


@pytest.fixture
def train(run):
    """Trains on a frame, and gives the summary. Every caution must have been printed."""

    def train(frame, options=""):
        frame.to_csv("data.csv", index=False)
        out, err = run(f"train data.csv -o model --json {options}")
        summary = json.loads(out)
        assert all(f"warning: {each['message']}" in err for each in summary["cautions"])
        return summary

    return train


@pytest.fixture
def evaluate(run):
    def evaluate(frame):
        frame.to_csv("test.csv", index=False)
        return json.loads(run("evaluate model test.csv --json")[0])

    return evaluate


def cautions(summary):
    return [(each["kind"], each["column"]) for each in summary["cautions"]]


def fraud(n, seed):
    frame = normal(n, seed)
    chance = 1 / (1 + np.exp(5 - 1.3 * frame["a"] - 0.8 * frame["b"]))
    return frame.assign(y=np.where(np.random.default_rng(seed + 9).random(n) < chance, "fraud", "ok"))


def test_a_rare_class_is_found_and_its_probabilities_are_true(train, evaluate):
    summary, new = train(old := fraud(5000, 0)), fraud(20_000, 1)
    assert (summary["metric"], summary["tuned_for"], cautions(summary)) == (
        "accuracy",
        "balanced_accuracy",
        [],
    )
    figures, is_fraud = evaluate(new), new["y"] == "fraud"
    assert figures["classes"][0]["recall"] > 0.65
    reference = svm.LinearSVC(class_weight="balanced").fit(old[list("abc")], old["y"] == "fraud")
    assert (
        figures["roc_auc"]
        > metrics.roc_auc_score(is_fraud, reference.decision_function(new[list("abc")])) - 0.03
    )
    assert summary["cv_score"] == pytest.approx(figures["score"], abs=0.03)
    assert summary["held_out"]["balanced_accuracy"] == pytest.approx(figures["balanced_accuracy"], abs=0.06)
    model = widemargin.load("model")
    chances, flagged = model.predict_proba(new)[:, 0], model.predict(new) == "fraud"
    assert chances.mean() == pytest.approx(np.mean(old["y"] == "fraud"), rel=0.15)
    assert chances[flagged].min() >= chances[~flagged].max()
    assert figures["average_precision"] == pytest.approx(metrics.average_precision_score(is_fraud, chances))


@pytest.mark.parametrize(
    ("options", "metric", "ratio"),
    [
        ("--metric accuracy", "accuracy", None),
        ("--class-weight none", "accuracy", None),
        ("--metric AUC", "roc_auc", 9),
        ("--metric f1", "macro_f1", 3),
        ("--class-weight '<=5,k=4'", "weighted_accuracy", 4),
        ("--class-weight '<=5,k=4, OK=0.5' --metric average-precision", "average_precision", 8),
    ],
)
def test_the_metric_and_the_weights_can_be_chosen(train, options, metric, ratio):
    frame = BASE.assign(y=np.where(BASE["a"].rank(method="first") <= N / 10, "<=5,k", "ok"))
    summary = train(frame, f"--kernel linear {options}")
    weights = summary["class_weights"]
    assert (summary["tuned_for"], weights and weights[0] / weights[1]) == (metric, pytest.approx(ratio))


def test_a_class_that_accuracy_would_give_up_is_weighted_but_a_scale_is_not(train):
    frame = normal(1500)
    weak = np.random.default_rng(5).random(1500) < 1 / (1 + np.exp(1.1 - 0.6 * frame["a"]))
    assert train(frame.assign(y=weak), "--kernel linear")["held_out"]["classes"][1]["recall"] > 0.5
    grades = (5 + 0.7 * frame["a"] + 0.7 * normal(1500, 1)["a"]).round()
    assert train(frame.assign(y=grades), QUICK)["class_weights"] is None
    codes = np.select([frame["a"] > 2, frame["b"] > 2, frame["c"] > 2], [1, 2, 3])
    assert train(frame.assign(y=codes), QUICK)["tuned_for"] == "balanced_accuracy"


@pytest.mark.parametrize("codes", [[1, 2, 3, 4], [4, 3, 2, 1], [8, 9, 10, 11]])
def test_rare_codes_that_thin_out_are_no_scale(train, codes):
    kind = np.random.default_rng(6).choice(4, 1200, p=[0.59, 0.33, 0.055, 0.025])
    frame = (normal(1200) + np.eye(4)[kind, 1:] * [2, 1.3, 1.3]).round(2).assign(y=np.array(codes)[kind])
    summary = train(frame, QUICK)
    assert (summary["tuned_for"], cautions(summary)) == ("balanced_accuracy", [])
    assert min(each["recall"] for each in summary["held_out"]["classes"]) > 1 / 3
    [caution] = train(frame, f"{QUICK} --class-weight none")["cautions"]
    assert all(part in caution["message"] for part in (f"'{codes[2]}'", f"'{codes[3]}'", "--class-weight"))


def test_a_rare_class_that_is_given_up_is_named(train):
    summary = train(fraud(2000, 0), f"{QUICK} --metric accuracy")
    assert cautions(summary) == [("guessing", None), ("missed", None)]
    assert "never finds 'fraud'" in summary["cautions"][1]["message"]


def test_wine_grades_are_a_scale_whose_ends_are_missed(run, data_folder):
    summary = json.loads(run(f"train '{data_folder}'/tables/winequality-red.csv -C 1 -o model --json")[0])
    assert (summary["class_weights"], cautions(summary)) == (None, [("missed", None)])


@given(st.integers(0, 1000))
def test_each_metric_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth, values = random.permutation(np.arange(40) < 9).astype(int), random.normal(size=40)
    said, sizes = (values > 0).astype(int), np.bincount(truth)
    for name, expected in {
        "accuracy": metrics.accuracy_score(truth, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
        "macro_f1": metrics.f1_score(truth, said, average="macro"),
        "average_precision": metrics.average_precision_score(truth, values),
    }.items():
        assert Scorer(name, None, sizes).score(truth, said, values) == pytest.approx(expected)
    for name, expected in {
        "r2": metrics.r2_score(truth, values),
        "mae": -metrics.mean_absolute_error(truth, values),
        "rmse": -metrics.root_mean_squared_error(truth, values),
    }.items():
        assert Scorer(name).score(truth, values) == pytest.approx(expected)


@pytest.mark.parametrize(("factor", "options"), [(1e-3, "--no-scale"), (1e5, "--no-scale"), (1e200, "")])
def test_held_out_errors_are_in_the_targets_units(train, factor, options):
    y = factor * (BASE["a"] + 0.1 * normal(N, 7)["a"])
    summary = train(BASE.assign(y=y), f"--kernel linear {options}")
    assert summary["held_out"]["score"] == pytest.approx(0.99, abs=0.01)
    assert summary["held_out"]["mae"] == pytest.approx(0.08 * factor, rel=0.2)


def sales(level):
    days = pd.date_range("2022-01-01", periods=len(level))
    noise = np.random.default_rng(2).normal(0, 5, len(level))
    return pd.DataFrame(
        {"date": days, "weekday": days.day_name(), "y": level + 30 * (days.day_of_week > 4) + noise}
    )


@pytest.mark.parametrize("way", [1, -1])
def test_a_trend_is_scored_on_later_rows_and_followed(train, evaluate, way):
    frame = sales(200 + 0.5 * np.arange(420))
    summary = train(frame[:360][::way])
    assert (summary["time_column"], cautions(summary)) == ("date", [])
    figures = evaluate(frame[360:])
    assert figures["score"] > 0.85
    assert figures["training_rows"] == 0
    assert summary["held_out"]["mae"] == pytest.approx(figures["mae"], rel=0.25)
    assert widemargin.load("model").predict(frame[:1].assign(date="2099-01-01")) < 1.3 * frame["y"].max()


def test_a_curved_forecast_is_scored_as_it_will_be_used(train, evaluate):
    frame, options = sales(500 + np.random.default_rng(3).normal(0, 10, N).cumsum()), "-C 10 --gamma 2"
    summary = train(frame, options)
    assert summary["cv_score"] < 0.3 < 0.8 < train(frame, f"{options} --shuffle")["cv_score"]
    model = widemargin.load("model")
    X, y, scores = model.encode(frame), (frame["y"] - model.target.centre) / model.target.scale, []
    for start in range(N // 2, N, N // 10):
        later = X[start : start + N // 10].copy()
        later[:, 0] = X[start - 1, 0]
        reference = svm.SVR(C=10, gamma=2, epsilon=summary["epsilon"] / model.target.scale)
        scores.append(reference.fit(X[:start], y[:start]).score(later, y[start : start + N // 10]))
    assert summary["cv_score"] == pytest.approx(np.mean(scores), abs=0.03)
    counted = frame.rename(columns={"date": "t"}).assign(t=np.arange(N))
    assert cautions(train(counted, options)) == [("time", "t")]
    shuffled = frame.sample(frac=1, random_state=0)
    assert cautions(train(shuffled, options)) == [("time", "date")]
    assert train(shuffled, f"{options} --time date")["cv_score"] == pytest.approx(
        summary["cv_score"], abs=0.1
    )


TIMES = {
    "month first": DAYS.strftime("%m/%d/%Y"),
    "newest first": DAYS.strftime("%d %b %Y")[::-1],
    "in one number": DAYS.strftime("%Y%m%d"),
    "seconds": 1_600_000_000 + 3600 * np.arange(N),
    "quarters": pd.period_range("1940", periods=N, freq="Q").astype(str),
    "years": 1990 + np.arange(N) // 12,
    "shop by shop": np.tile(DAYS[:60], 5),
    "shop by shop, four years each": np.tile(2018 + np.arange(4), N // 4),
    "month names": DAYS.strftime("%B"),
    "weeks": DAYS.strftime("%G-W%V"),
    "with blanks": DAYS.where(np.arange(N) % 40 != 9),
}
NO_TIMES = {
    "shuffled": rng.permutation(DAYS),
    "hours of the day": pd.date_range("2021", periods=N, freq="h").strftime("%H:%M"),
    "a sorted quantity": np.sort(rng.integers(1000, 6000, N)),
    "shuffled years": np.random.default_rng(7).integers(2018, 2022, N),
    "months that come round": pd.date_range("2021", periods=N, freq="W").strftime("%B"),
    "a counter": np.arange(N),
    "three dates": DAYS[np.arange(N) // 100],
}


@pytest.mark.parametrize("form", [*TIMES, *NO_TIMES])
def test_date_order_is_told_by_the_contents(train, form):
    summary = train(BASE.assign(v=(TIMES | NO_TIMES)[form], y=ANSWER), QUICK)
    assert summary["time_column"] == ("v" if form in TIMES else None)


SPAN = pd.date_range("2022-08-01", periods=N)
PARTS = {
    "year,month,day": {"day": SPAN.day, "month": SPAN.month, "year": SPAN.year},
    "Jahr,Monat": {"Tag": SPAN.day, "Monat": SPAN.month, "Jahr": SPAN.year},
    "y0,m0": {"y0": SPAN.year, "m0": SPAN.strftime("%b")},
    "month,day": {"year": 2021, "month": DAYS.month, "day": DAYS.day},
    "year,quarter": {
        "year": np.tile(np.repeat([2020, 2021, 2022], 4), 25),
        "quarter": np.tile([1, 2, 3, 4], 75),
    },
    "year": {"year": 2018 + np.arange(N) // 60, "shop": 1 + np.arange(N) % 60 // 5},
}


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("name", PARTS)
def test_a_date_may_be_spread_over_columns(train, name, way):
    assert train(BASE.assign(**PARTS[name], y=ANSWER)[::way], QUICK)["time_column"] == name


@pytest.mark.parametrize("option", ["year,month,day", "month,day,year", "Tag,Monat,Jahr"])
def test_the_parts_of_a_date_order_rows_as_the_date_does(option):
    days = SPAN[np.random.default_rng(0).permutation(N)]
    parts = [days.day, days.month, days.year] * 2
    table = table_from(dict(zip(["day", "month", "year", "Tag", "Monat", "Jahr"], parts, strict=True)))
    assert (chosen_time_order(table, option, None).times.argsort() == days.argsort()).all()


def test_the_files_order_breaks_the_ties_of_two_years(train):
    frame = BASE.assign(year=2022 + np.arange(N) // 200, y=BASE["a"] + 5 * (np.arange(N) // 200))
    assert cautions(train(frame, QUICK)) == [("time", "year")]
    assert train(frame.assign(year=2022 + np.arange(N) // 150), f"{QUICK} --time year")["folds"] == 5


def test_classes_that_were_collected_in_turn_are_no_forecast(train):
    summary = train(BASE.assign(date=DAYS, y=np.repeat(list("pqr"), N // 3)), QUICK)
    assert (summary["time_column"], cautions(summary)) == (None, [("giveaway", "date")])


@given(st.integers(0, 1000), st.integers(4, 80), st.booleans())
def test_no_fold_sees_its_future_or_its_subjects(seed, n, has_groups):
    random = np.random.default_rng(seed)
    times, groups = random.integers(0, 20, n), np.unique(random.integers(0, 9, n), return_inverse=True)[1]
    splitter = Splitter(np.zeros(n, int), seed, groups if has_groups else None, None, TimeOrder(["t"], times))
    tested = []
    for train, test in splitter.folds():
        assert times[train].max() < times[test].min()
        assert not has_groups or not set(groups[train]) & set(groups[test])
        tested += test.tolist()
    assert len(tested) == len(set(tested))


PATIENT = np.repeat(np.arange(60), 5)
VISITS = (normal(60, 4).iloc[PATIENT].reset_index(drop=True) + 0.03 * BASE).round(3)
COIN = rng.choice(["ill", "well"], 60)[PATIENT]


@pytest.mark.parametrize(
    ("name", "column", "y"),
    [
        ("patient_id", PATIENT, COIN),
        ("who", np.char.add("P", PATIENT.astype(str)), COIN),
        ("dob", DAYS[np.random.default_rng(8).permutation(N)[PATIENT]], COIN),
        ("animal", rng.permutation(900)[PATIENT], rng.normal(size=60)[PATIENT] + 0.1 * BASE["a"]),
    ],
)
def test_repeating_subjects_are_named_with_the_score_for_new_ones(train, name, column, y):
    frame = VISITS.assign(**{name: column}, y=y)
    summary = train(frame)
    [caution] = summary["cautions"]
    assert f"--group {name}" in caution["message"]
    assert summary["cv_score"] > 0.85
    assert caution["score"] < summary["baseline_score"] + 0.2
    assert cautions(train(frame, f"--group {name}")) == [("guessing", None)]


@pytest.mark.parametrize("form", ["S{0:02}_rec{1}.wav", "take{1}-{0}.png", None])
def test_subjects_are_found_within_an_identifier_or_by_their_clumps(train, form):
    files = {"file": [form.format(each, row % 5) for row, each in enumerate(PATIENT)]} if form else {}
    summary = train(VISITS.assign(**files, y=COIN))
    assert cautions(summary) == [("subjects", form and "file")]
    assert summary["cautions"][0]["score"] < summary["baseline_score"] + 0.2


def test_classes_and_measures_are_no_subjects(train):
    X, y = datasets.make_blobs(N, 6, centers=25, random_state=0)
    files = [f"kind{each}_{row}.jpg" for row, each in enumerate(y)]
    frame = pd.DataFrame(X.round(2), columns=list("abcdef")).assign(
        file=files, y=np.char.add("k", y.astype(str))
    )
    assert cautions(train(frame, QUICK)) == []
    inches = np.random.default_rng(9).integers(58, 78, N)
    frame = BASE.assign(height=[f"{each // 12}ft{each % 12}" for each in inches], y=inches + BASE["a"])
    assert cautions(train(frame, f"{QUICK} --category height")) == []


def test_subjects_that_give_nothing_away_are_not_named(train):
    assert cautions(train(BASE.assign(patient_id=PATIENT, y=ANSWER))) == []


def test_what_is_ordinary_raises_no_alarm(train):
    city, noise = np.arange(1000) % 30, normal(1000, 8)["a"]
    frame = normal(1000).assign(city=np.char.add("c", city.astype(str)))
    assert cautions(train(frame.assign(y=np.sin(city * 7) + frame["a"] + 0.3 * noise), QUICK)) == []
    assert (
        cautions(train(frame.assign(city=city % 2, y=frame["a"] > frame["b"]), f"{QUICK} --group city")) == []
    )
    assert cautions(train(frame.assign(y=(frame["a"] > 1.3) * np.exp(noise / 2)), "-C 1")) == []


def test_copies_share_a_fold_but_rows_alike_by_chance_do_not(train, evaluate):
    summary = train(pd.concat([BASE.assign(y=rng.permutation(ANSWER))] * 2), "-C 100 --gamma 30")
    assert (summary["copies"], cautions(summary)) == (N, [("guessing", None)])

    def switches(seed):
        frame = normal(N, seed) > 0
        return frame.assign(y=frame["a"] ^ frame["b"] ^ frame["c"])

    summary = train(switches(0), "-C 100 --gamma 1")
    assert (summary["copies"], summary["cv_score"]) == (0, 1)
    assert [evaluate(each)["training_rows"] for each in (switches(0)[1:], switches(1)[:100])] == [N - 1, 0]


def test_a_fingerprint_is_the_same_dense_or_sparse():
    X = BASE.clip(lower=0).to_numpy()
    assert (fingerprints(X) == fingerprints(sparse.csr_matrix(X))).all()
    assert len(set(fingerprints(X))) == len(np.unique(X, axis=0))


GIVEAWAYS = {
    "a reason": np.where(IS_YES, rng.choice(["price", "moved"], N), ""),
    "most refunds": np.where(IS_YES & (rng.random(N) < 0.8), rng.gamma(2, 30, N).round(2), 0),
    "a date": np.where(IS_YES, rng.choice(DAYS.astype(str), N), ""),
    "a note": np.where(IS_YES, [f"they left us for the reason {n}" for n in range(N)], ""),
    "a word": [f"called about the bill, ticket {n}{' cancelled' * yes}" for n, yes in enumerate(IS_YES)],
    "a status": np.where(IS_YES, rng.choice(["shut", "gone"], N), rng.choice(["new", "gold", "open"], N)),
}


@pytest.mark.parametrize("form", GIVEAWAYS)
def test_a_column_that_gives_the_class_away_is_named(train, form):
    assert cautions(train(BASE.assign(v=GIVEAWAYS[form], y=ANSWER), QUICK)) == [("giveaway", "v")]


@pytest.mark.parametrize("filled", [np.array(["Ann", "Bob", "Cy"])[PATIENT % 3], BASE["b"].abs().astype(str)])
def test_a_column_that_is_blank_for_one_of_three_classes_is_named(train, filled):
    y = np.random.default_rng(3).choice(["open", "won", "lost"], N, p=[0.2, 0.4, 0.4])
    frame = normal(N, 5).assign(v=np.where(y == "open", "", filled), y=y)
    assert cautions(train(frame, "-C 100 --gamma 1 --ignore b,c")) == [("giveaway", "v")]


def test_two_give_aways_do_not_hide_each_other(train):
    frame = BASE.assign(u=GIVEAWAYS["a reason"], v=GIVEAWAYS["a status"], w=GIVEAWAYS["a note"], y=ANSWER)
    assert sorted(name for _, name in cautions(train(frame, QUICK))) == ["u", "v", "w"]


def test_a_column_that_gives_a_quantity_away_is_named(train):
    price = 100 + 20 * BASE["a"] + rng.normal(0, 10, N)
    assert cautions(train(BASE.assign(tax=(price / 5).round(2), y=price), QUICK)) == [("giveaway", "tax")]


@pytest.mark.parametrize(
    "y", [rng.choice(2, N), rng.random(N) < 0.08, rng.gamma(1, size=N), rng.choice(list("pqr"), N)]
)
def test_a_model_of_noise_says_so(train, y):
    assert cautions(train(BASE.assign(y=y))) == [("guessing", None)]


def test_a_lucky_lead_in_a_score_that_was_not_tuned_for_is_guessing():
    # The folds of a table of noise: 58.75% right, against 53%.
    truth, said = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [57, 131, 34, 178], axis=1)
    assert not beats_majority_class(said, truth, np.arange(400), is_weighted=False)
    assert beats_majority_class(np.tile(said, 2), np.tile(truth, 2), np.arange(800), is_weighted=False)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_no_false_alarm_on_scikit_learns_tables(train, name):
    summary = train(getattr(datasets, f"load_{name}")(as_frame=True).frame)
    assert (summary["time_column"], summary["cautions"]) == (None, [])


@pytest.mark.parametrize(
    "arguments",
    [
        "penguins.csv --target species",
        "titanic.csv --target survived",
        "credit.csv --target default",
        "Concrete_Data.xlsx -C 100",
        "bank.csv -C 1",
    ],
)
def test_no_false_alarm_on_public_tables(run, data_folder, arguments):
    summary = json.loads(run(f"train '{data_folder}'/tables/{arguments} -o model --json")[0])
    assert (summary["time_column"], summary["cautions"]) == (None, [])


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("sample_id", 7 * np.arange(N) + 1000),
        ("patient_id", PATIENT),
        ("sample", np.arange(N)),
        ("notes", np.where(np.arange(N) % 9, "", rng.choice(["check", "redo"], N))),
        ("seen", DAYS[PATIENT]),
    ],
)
def test_a_last_column_that_is_no_target_stops_training(run, name, column):
    BASE.assign(y=ANSWER, **{name: column}).to_csv("data.csv", index=False)
    error = run("train data.csv -o model", 1)[1]
    assert f"'{name}'" in error
    assert "--target" in error


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--metric r2", 1, "is for regression"),
        ("--metric best", 2, "not one of accuracy"),
        ("--class-weight maybe=2", 1, "the classes are 'no', 'yes'"),
        ("--class-weight yes=0", 2, "not a positive number"),
        ("--class-weight yes", 2, "such as fraud=10"),
        ("--target a --class-weight balanced", 1, "is for classification"),
        ("--time a --shuffle", 2, "cannot go with --time"),
        ("--target a --time y", 1, "needs a date or a number"),
        ("--target a --time a", 1, "is the target"),
    ],
)
def test_options_that_do_not_fit(run, options, status, cause):
    BASE.assign(y=ANSWER).to_csv("data.csv", index=False)
    assert cause in run(f"train data.csv -o model {options}", status)[1]
