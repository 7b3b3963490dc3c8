"""Held-out scores."""

import numpy as np
import pytest
from table_samples import BASE, N, normal

from widemargin.tables.evaluation.scores import beats_majority_class


@pytest.mark.parametrize(("factor", "options"), [(1e-3, "--no-scale"), (1e5, "--no-scale"), (1e200, "")])
def test_held_out_errors_are_in_the_targets_units(train, factor, options):
    y = factor * (BASE["a"] + 0.1 * normal(N, 7)["a"])
    summary = train(BASE.assign(y=y), f"--kernel linear {options}")
    assert summary["held_out"]["score"] == pytest.approx(0.99, abs=0.01)
    assert summary["held_out"]["mae"] == pytest.approx(0.08 * factor, rel=0.2)


def test_a_lucky_lead_in_a_score_that_was_not_tuned_for_is_guessing():
    # The folds of a table of noise: 58.75% right, against 53%.
    truth, said = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [57, 131, 34, 178], axis=1)
    assert not beats_majority_class(said, truth, np.arange(400), is_weighted=False)
    assert beats_majority_class(np.tile(said, 2), np.tile(truth, 2), np.arange(800), is_weighted=False)
