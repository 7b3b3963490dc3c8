"""Models that are no better than guessing or miss a class get a warning, and ordinary ones get none."""

import json

import numpy as np
import pytest
from sklearn import datasets
from table_samples import BASE, QUICK, N, fraud, normal, warnings_of

rng = np.random.default_rng(2)


def test_a_rare_class_that_is_given_up_is_named(train):
    summary = train(fraud(2000, 0), f"{QUICK} --metric accuracy")
    assert warnings_of(summary) == [("guessing", None), ("missed", None)]
    assert "never finds 'fraud'" in summary["cautions"][1]["message"]


def test_what_is_ordinary_raises_no_alarm(train):
    city, noise = np.arange(1000) % 30, normal(1000, 8)["a"]
    frame = normal(1000).assign(city=np.char.add("c", city.astype(str)))
    assert warnings_of(train(frame.assign(y=np.sin(city * 7) + frame["a"] + 0.3 * noise), QUICK)) == []
    assert (
        warnings_of(train(frame.assign(city=city % 2, y=frame["a"] > frame["b"]), f"{QUICK} --group city"))
        == []
    )
    assert warnings_of(train(frame.assign(y=(frame["a"] > 1.3) * np.exp(noise / 2)), "-C 1")) == []


@pytest.mark.parametrize(
    "y", [rng.choice(2, N), rng.random(N) < 0.08, rng.gamma(1, size=N), rng.choice(list("pqr"), N)]
)
def test_a_model_of_noise_says_so(train, y):
    assert warnings_of(train(BASE.assign(y=y))) == [("guessing", None)]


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
