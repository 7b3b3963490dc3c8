"""What a study found, in the form of `GridSearchCV.cv_results_`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from widemargin.model_selection.cross_fit import Candidate
from widemargin.model_selection.study import Study
from widemargin.solver.problem import Stop


def results_table(study: Study, candidates: Sequence[Candidate], metrics: Sequence[str]) -> dict[str, Any]:
    """A fold that was dropped, or that time ran out for, has NaN, and its candidate ranks last."""
    measured = np.full((2 + len(metrics), len(candidates), len(study.folds)), np.nan)
    for row, candidate in enumerate(candidates):
        for fold, result in study.results.get(candidate, {}).items():
            scores = [result.scores[metric] for metric in metrics]
            measured[:, row, fold] = result.fit_seconds, result.score_seconds, *scores

    table: dict[str, Any] = {}
    for name, seconds in zip(("fit_time", "score_time"), measured, strict=False):
        table |= {f"mean_{name}": seconds.mean(axis=1), f"std_{name}": seconds.std(axis=1)}
    points = [candidate.parameters() for candidate in candidates]
    for name in points[0]:
        column = [point[name] for point in points]
        has_names = any(isinstance(value, str) for value in column)
        table[f"param_{name}"] = np.ma.MaskedArray(column, False, object if has_names else None)
    table["params"] = points
    for metric, scores in zip(metrics, measured[2:], strict=True):
        table |= {f"split{fold}_test_{metric}": column for fold, column in enumerate(scores.T)}
        means = table[f"mean_test_{metric}"] = scores.mean(axis=1)
        table[f"std_test_{metric}"] = scores.std(axis=1)
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
        table[f"rank_test_{metric}"] = ranks.astype(np.int32)
    return table


def advice(stops: Collection[Stop], machine: Any, smaller_C: str) -> str:
    """What to do about fits that stopped short. `smaller_C` is how the caller would avoid a large C."""
    if Stop.MAX_ITER in stops:
        return f"Raise max_iter={machine.max_iter}, scale the data, or {smaller_C}."
    return f"No limit was reached, but the solver could get no closer. Scale the data, raise tol, or {smaller_C}."


def shortfall(study: Study, candidates: Sequence[Candidate], machine: Any) -> str | None:
    """What the search left undone, if anything."""
    if study.out_of_time:
        scored = len(study.finished())
        guess = "a first guess, which it had no time to score"
        outcome = f"the best of {scored} settings" if scored else guess
        return f"The search reached max_time={machine.max_time}, and chose {outcome}. Raise that for a full search."
    stops = {own: {stop for one in study.results[own].values() for stop in one.stops} for own in candidates}
    if not (short := [candidate for candidate in candidates if stops[candidate] != {Stop.CONVERGED}]):
        return None
    return (
        f"{len(short)} of {len(candidates)} settings were not solved to tol, such as {short[0].parameters()}. "
        + advice(set().union(*stops.values()), machine, "leave out the largest Cs")
    )
