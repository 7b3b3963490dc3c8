"""The last column is the target only if it can be one."""

import numpy as np
import pytest
from table_samples import ANSWER, BASE, DAYS, PATIENT, N

rng = np.random.default_rng(2)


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
