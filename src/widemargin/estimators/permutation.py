"""A permutation test in which all permutations and folds share one kernel."""

import copy
import functools
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from widemargin.arrays import Array, Vector
from widemargin.docstrings import documented
from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.inputs import refuse_dask
from widemargin.estimators.progress import counting_bar
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.estimators.scoring import Scoring, is_several
from widemargin.estimators.search_results import advice
from widemargin.estimators.splits import as_indices, default_folds
from widemargin.estimators.translation import WORDING, specification, training_set
from widemargin.model_selection import metrics
from widemargin.model_selection.cross_fit import Candidate, Run, cross_fit
from widemargin.model_selection.folds import make_fold
from widemargin.solver.problem import Stop
from widemargin.sparse_input import checked_if_sparse
from widemargin.training.diagnosis import check_problem
from widemargin.training.fit import Fit
from widemargin.training.trainer import Trainer


def _shuffled(targets: Array, members: list[Array], random: Any) -> Array:
    order = np.empty(len(targets), np.intp)
    for rows in members:
        order[rows] = random.permutation(rows)
    return targets[order]


def _shares_kernel(estimator: Any, params: dict[str, Any]) -> bool:
    """A time limit is each fit's own, and where routed metadata goes is scikit-learn's to decide."""
    understood = set() if get_config()["enable_metadata_routing"] else {"sample_weight"}
    is_plain = type(estimator) in (SVC, NuSVC, SVR, NuSVR)
    return is_plain and estimator.max_time is None and params.keys() <= understood


def _share_of_r2(total: float, model: Any, X: Any, y: Any) -> float:
    return metrics.FoldMetric(np.ones(len(y)), total).score((np.ravel(model.predict(X)) - np.asarray(y)) ** 2)


def _pooling(estimator: Any, X: Any, y: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The options with which scikit-learn's function can score a regressor on folds of one row."""
    scoring = options["scoring"] or getattr(estimator, "scoring", None) or "r2"
    if not is_regressor(estimator) or scoring != "r2" or np.ndim(y) != 1:
        return {}
    cv, targets = model_selection.check_cv(options["cv"]), np.asarray(y, np.float64)
    groups = (options["params"] or {}).get("groups", options["groups"])
    # A copy, since a splitter may draw from a random state of its own.
    truths = [targets[test] for _, test in copy.deepcopy(cv).split(X, y, groups)]
    weights = [np.ones(len(truth)) for truth in truths]
    if not truths or not metrics.has_lone_row(weights):
        return {"cv": cv}
    total = metrics.for_quantities(truths, weights, targets)[0].total
    return {"cv": cv, "scoring": functools.partial(_share_of_r2, total)}


def _verdict(score: float, shuffled: Vector) -> tuple[float, Vector, float]:
    """NaN is not below any score, so an undefined one never passes for significance."""
    if math.isnan(score):
        warnings.warn("The score is NaN, and so is the p-value. Check scoring and cv.", stacklevel=3)
        return score, shuffled, math.nan
    return score, shuffled, float((np.count_nonzero(~(shuffled < score)) + 1) / (len(shuffled) + 1))


@documented("FIT")
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Vector, float]:
    """Test whether a cross-validated score is better than chance, by scoring again with y shuffled.

    The arguments and results are those of scikit-learn's function, and the same seed draws the same
    permutations. For widemargin's `SVC`, `NuSVC`, `SVR` and `NuSVR`, all permutations and folds share
    one kernel. Anything else, such as a pipeline or an estimator with `max_time`, is handed to
    scikit-learn's function.

    Parameters
    ----------
    estimator : estimator
        The model to test. Clones of it are fitted, and it stays as it is.
    groups : array-like of shape (n_samples,) or None
        Each row's group. Targets are then shuffled only within a group, and a splitter is given the
        groups. A number of folds does not keep them together.
    cv : int, splitter, iterable of splits or None
        The folds. A number gives so many, unshuffled, and stratified for a classifier. None gives
        five or, for the four estimators above, fewer if the rows cannot fill five.
    n_permutations : int
        How many times to shuffle. The p-value cannot fall below ``1 / (n_permutations + 1)``.
    n_jobs : int or None
        The number of threads, in place of the estimator's own `n_jobs`. Where scikit-learn's function
        does the work, its number of parallel jobs.
    random_state : int, RandomState or None
        Seeds the permutations.
    verbose : int
        Above 0, progress is shown.
    scoring : str, callable or None
        One metric: a name of scikit-learn's, or a function ``scorer(estimator, X, y)``. None means the
        estimator's own, which is accuracy or R squared.
    params : dict or None
        Arguments for the estimator's `fit`, such as ``{"sample_weight": weights}``.

    Returns
    -------
    score : float
        The mean score over the folds, with the true targets.
    permutation_scores : ndarray of shape (n_permutations,)
        That score for each shuffle.
    pvalue : float
        The share of all these scores, the true one included, that are not below the true one. NaN,
        with a warning, if the true score is NaN.

    See Also
    --------
    on_cluster : Lets Dask workers solve the folds.

    References
    ----------
    .. [1] M. Ojala and G. C. Garriga, "Permutation tests for studying classifier performance", Journal
       of Machine Learning Research 11, 2010.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, permutation_test_score
    >>> X, y = load_iris(return_X_y=True)
    >>> score, shuffled, pvalue = permutation_test_score(SVC(), X, y, n_permutations=19)
    >>> score > 0.9, len(shuffled), pvalue
    (True, 19, 0.05)
    """
    options = {name: value for name, value in locals().items() if name not in ("estimator", "X", "y")}
    refuse_dask(X, "permutation_test_score")
    X = checked_if_sparse(X)
    if not _shares_kernel(estimator, params or {}):
        options |= _pooling(estimator, X, y, options)
        return _verdict(*model_selection.permutation_test_score(estimator, X, y, **options)[:2])
    if not isinstance(n_permutations, int | np.integer) or n_permutations < 1:
        raise ValueError(f"n_permutations must be a whole number, 1 or more. Got {n_permutations!r}.")
    if is_several(scoring):
        raise ValueError(f"scoring must be a single metric. Got {scoring!r}.")

    machine = clone(estimator).set_params(**({} if n_jobs is None else {"n_jobs": n_jobs}))
    data = training_set(machine, X, y, (params or {}).get("sample_weight"), groups)
    spec, count = specification(machine, data), len(data.weights)
    cv = default_folds(data.targets, None, is_classifier(machine), None) if cv is None else cv
    splitter = model_selection.check_cv(cv, data.targets, classifier=is_classifier(machine))
    trainer, random = Trainer(spec, data, 5 * n_permutations, merges=False), check_random_state(random_state)
    scorer, stops = Scoring(machine, scoring, weighted=False, by_class=False), set()
    is_named = isinstance(machine.gamma, str) and spec.kernel.uses_gamma
    candidate = Candidate(gamma=machine.gamma if is_named else None)
    owners = np.zeros(count) if data.groups is None else data.groups
    members, begun = [np.flatnonzero(owners == group) for group in np.unique(owners)], set()

    def runs() -> Iterator[Run]:
        for number in range(n_permutations + 1):
            targets = _shuffled(data.targets, members, random) if number else data.targets
            splits = as_indices(splitter.split(data.X, targets, data.groups), count)
            folds = [make_fold(trainer, split, targets, data.weights) for split in splits]
            for fold in scorer.prepare(folds):
                check_problem(spec.formulation, data.classes, targets, fold.weights, WORDING)
                yield Run(fold, [candidate], number=number)

    def assess(fit: Fit, run: Run, _: Candidate) -> tuple[int, float]:
        stops.update(fit.stops)
        if run.number not in begun:
            begun.add(run.number)
            advance()
        return run.number, scorer.of_fold(fit, run.fold, {})["score"]

    with counting_bar("permutations", n_permutations + 1, verbose) as advance:
        numbers, fold_scores = zip(*cross_fit(runs(), assess), strict=True)
    scores = [float(own.mean()) for own in np.split(fold_scores, np.bincount(numbers).cumsum()[:-1])]
    if stops != {Stop.CONVERGED}:
        remedy = advice(stops, machine, "lower C" if isinstance(machine, SVC | SVR | NuSVR) else "raise nu")
        message = f"Some fits of the permutation test ended before reaching tol. {remedy}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return _verdict(scores[0], np.array(scores[1:]))
