"""Groups of rows that the user did not declare."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from table_samples import ANSWER, BASE, DAYS, PATIENT, QUICK, N, normal, warnings_of

rng = np.random.default_rng(2)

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
    [warning] = summary["cautions"]
    assert f"--group {name}" in warning["message"]
    assert summary["cv_score"] > 0.85
    assert warning["score"] < summary["baseline_score"] + 0.2
    assert warnings_of(train(frame, f"--group {name}")) == [("guessing", None)]


@pytest.mark.parametrize("form", ["S{0:02}_rec{1}.wav", "take{1}-{0}.png", None])
def test_subjects_are_found_within_an_identifier_or_by_their_clumps(train, form):
    files = {"file": [form.format(each, row % 5) for row, each in enumerate(PATIENT)]} if form else {}
    summary = train(VISITS.assign(**files, y=COIN))
    assert warnings_of(summary) == [("subjects", form and "file")]
    assert summary["cautions"][0]["score"] < summary["baseline_score"] + 0.2


def test_classes_and_measures_are_no_subjects(train):
    X, y = datasets.make_blobs(N, 6, centers=25, random_state=0)
    files = [f"kind{each}_{row}.jpg" for row, each in enumerate(y)]
    frame = pd.DataFrame(X.round(2), columns=list("abcdef")).assign(
        file=files, y=np.char.add("k", y.astype(str))
    )
    assert warnings_of(train(frame, QUICK)) == []
    inches = np.random.default_rng(9).integers(58, 78, N)
    frame = BASE.assign(height=[f"{each // 12}ft{each % 12}" for each in inches], y=inches + BASE["a"])
    assert warnings_of(train(frame, f"{QUICK} --category height")) == []


def test_subjects_that_give_nothing_away_are_not_named(train):
    assert warnings_of(train(BASE.assign(patient_id=PATIENT, y=ANSWER))) == []
