import dataclasses
import itertools

import pytest

from widemargin.training import study


@pytest.fixture
def run_out_after(monkeypatch):
    """Lets a search's deadline pass after a number of fits, without waiting for a clock."""

    def arrange(fits):
        calls, fit_model = itertools.count(), study.fit_model

        def late(trainer, *rest):
            if next(calls) >= fits:
                trainer.limits = dataclasses.replace(trainer.limits, deadline=0)
            return fit_model(trainer, *rest)

        monkeypatch.setattr(study, "fit_model", late)

    return arrange
