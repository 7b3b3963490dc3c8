"""The options of training."""

import pytest
from table_samples import ANSWER, BASE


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
