import pytest

from widemargin.model_selection import study


@pytest.fixture
def visits(monkeypatch):
    """The candidate and the fold of each fit in a search."""
    seen, cross_fit = [], study.cross_fit

    def noting(runs, assess, *rest):
        def noted(fit, run, candidate):
            seen.append((candidate, run.fold))
            return assess(fit, run, candidate)

        return cross_fit(runs, noted, *rest)

    monkeypatch.setattr(study, "cross_fit", noting)
    return seen
