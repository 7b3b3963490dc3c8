"""A cross-validated search over C, gamma and epsilon, and the refitted best model."""

import inspect
import math
import sys
import warnings
from collections.abc import Collection
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.docstrings import documented
from widemargin.estimators.base import unchanged_on_failure
from widemargin.estimators.inputs import check_targets, dense_targets, refuse_dask
from widemargin.estimators.parameters import ParameterError, check_parameters, check_value
from widemargin.estimators.progress import counting_bar
from widemargin.estimators.scoring import FoldScorer, Scoring, restore_units
from widemargin.estimators.search_folds import search_folds
from widemargin.estimators.search_results import results_table, shortfall
from widemargin.estimators.translation import calibrates, kernel_of
from widemargin.kernels.functions import USES_GAMMA
from widemargin.kernels.samples import count_samples
from widemargin.model_selection import automatic
from widemargin.model_selection.automatic import Choices
from widemargin.model_selection.cross_fit import Candidate
from widemargin.model_selection.folds import FoldData
from widemargin.model_selection.study import Study
from widemargin.model_selection.target_units import TargetUnits
from widemargin.sparse_input import checked_if_sparse
from widemargin.training.base import BaseFit

# These have their own meaning in a search, and are not handed on to the model.
_SEARCH_ONLY = {"cv", "verbose", "max_time"}


def plain_estimator(search: "Search", **changes: Any) -> Any:
    """An unfitted estimator with the parameters that a search hands on."""
    names = inspect.signature(search.estimator_type).parameters.keys() & vars(search).keys() - _SEARCH_ONLY
    return search.estimator_type(**{name: getattr(search, name) for name in names} | changes)


class Search(BaseEstimator):
    # With metadata routing on, an outer cross-validation hands its groups down unasked, as it does to a splitter.
    __metadata_request__fit: ClassVar = {"groups": True}

    estimator_type: ClassVar[Any]
    cv: Any
    scoring: Any
    refit: Any
    transformer: Any
    verbose: Any
    max_time: float | None

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @documented("FITTED", "FIT")
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then fit the best model on all rows. Sample weights count in the scores too.

        Parameters
        ----------
        groups : array-like of shape (n_samples,) or None
            Each row's group, such as its patient. They go to a splitter, and a number of folds
            keeps each group in one fold.
        """
        refuse_dask(X, type(self).__name__)
        choices = self._checked_choices()
        machine = plain_estimator(
            self, max_time=self.max_time, **({"gamma": 1.0} if "gammas" in vars(self) else {})
        )
        folds, scoring = search_folds(self, machine, choices, X, y, sample_weight, groups), self.scoring
        if not isinstance(scoring, FoldScorer):
            scoring = Scoring(machine, scoring, weighted=sample_weight is not None, by_class=True)
        if self.verbose:
            print(folds[0].trainer.describe(), file=sys.stderr)
        study, candidates = self._explore(scoring.prepare(folds), choices, scoring)
        with unchanged_on_failure(self):
            self._record(study, candidates)
            self.__dict__.pop("best_estimator_", None)
            units = folds[0].units
            if not folds[0].trainer.scheme.is_classifier:
                self.output_scales_ = np.atleast_1d(units.output_scales)
            if self.refit:
                self.best_estimator_ = self._refitted(X, y, sample_weight, groups, machine.tol, units)
        if message := shortfall(study, candidates, machine):
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        elif math.isnan(self.best_score_):
            message = "Every setting's score is NaN, so the choice means nothing. Check scoring and cv."
            warnings.warn(message, stacklevel=2)
        if names := sorted(scoring.unweighted):
            message = f"The scorer for {names} takes no sample_weight, so it is unweighted."
            warnings.warn(message, stacklevel=2)
        return self

    def _checked_choices(self) -> Choices:
        shared = inspect.signature(self.estimator_type).parameters.keys() & vars(self).keys()
        check_parameters(self, sorted(shared))
        kernel = kernel_of(self)
        if not callable(refit := self.refit) and not isinstance(refit, bool | str):
            raise ParameterError(f"refit must be True, False, a metric's name or a function. Got {refit!r}.")
        if self.transformer is not None and not hasattr(self.transformer, "fit_transform"):
            raise ParameterError(f"transformer must have a fit_transform method. Got {self.transformer!r}.")
        if self.transformer is not None and kernel == "precomputed":
            raise ParameterError("A transformer works on features, and a precomputed kernel has none.")
        has_gamma = kernel in USES_GAMMA
        if not has_gamma and vars(self).get("gammas") is not None:
            raise ParameterError(f"gammas were given, but the kernel {kernel!r} has no gamma.")
        Cs, gammas = self._listed("Cs"), self._listed("gammas") if has_gamma else [None]
        return Choices(Cs, gammas, self._listed("epsilons") if "epsilons" in vars(self) else [None])

    def _listed(self, plural: str) -> list[Any] | None:
        if (values := getattr(self, plural)) is None:
            return None
        values = values.tolist() if hasattr(values, "tolist") else values
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise ParameterError(f"{plural} must be a list of values to try, or None. Got {values!r}.")
        for value in values:
            check_value(self, plural.removesuffix("s"), value)
        return list(values)

    def _deciding_first(self, scores: dict[str, float]) -> dict[str, float]:
        if not isinstance(self.refit, str) or list(scores) == ["score"]:
            return scores
        if self.refit not in scores:
            raise ParameterError(f"refit={self.refit!r} names none of the metrics {list(scores)}.")
        return {self.refit: scores[self.refit]} | scores

    def _explore(
        self, folds: list[FoldData], choices: Choices, scoring: FoldScorer
    ) -> tuple[Study, list[Candidate]]:
        """The finished study, and the candidates to report."""

        def score(fit: BaseFit, fold: FoldData, candidate: Candidate) -> dict[str, float]:
            return self._deciding_first(scoring.of_fold(fit, fold, candidate.parameters()))

        grid = choices.grid()
        with counting_bar("fits", len(set(grid)) * len(folds) if grid else None, self.verbose) as advance:
            study = Study(folds, score, advance)
            if grid is None:
                return automatic.search(study, choices)
            study.run_grid(grid)
        if not study.finished():
            raise ValueError(
                f"max_time={self.max_time} ran out before one candidate of the grid had been scored. Raise it, or "
                "leave the grid out: the automatic search always gives a model."
            )
        return study, grid

    def _record(self, study: Study, candidates: list[Candidate]) -> None:
        metrics = study.metrics() or ["score"]
        results = self.cv_results_ = results_table(study, candidates, metrics)
        best = self.refit(results) if callable(self.refit) else results[f"rank_test_{metrics[0]}"].argmin()
        count = len(candidates)
        if not isinstance(best, Integral) or not 0 <= int(best) < count:
            raise ValueError(f"refit must return a row of cv_results_, below {count}. Got {best!r}.")
        self.best_index_, self.n_splits_ = int(best), len(study.folds)
        self.best_params_ = results["params"][best]
        self.best_score_ = float(results[f"mean_test_{metrics[0]}"][best])

    def _refitted(self, X: Any, y: Any, weights: Any, groups: Any, tol: float, units: TargetUnits) -> Any:
        standard = Candidate(**self.best_params_).divided_by(units.scale)
        machine = plain_estimator(self, **standard.parameters(), tol=tol / units.scale)
        extra = {"groups": groups} if calibrates(machine) else {}
        transformer = None if self.transformer is None else clone(self.transformer)
        features = X if transformer is None else transformer.fit_transform(X, y)
        if units != TargetUnits():
            y = units.standard(check_targets(machine, y, count_samples(features), np.float64))
        machine.fit(features, y, weights, **extra).set_params(**self.best_params_, tol=tol)
        restore_units(machine, units)
        return machine if transformer is None else Pipeline([("transformer", transformer), ("svm", machine)])

    def _best(self) -> Any:
        message = None if self.refit else "This %(name)s has no model, since refit=False."
        check_is_fitted(self, "best_estimator_", msg=message)
        return self.best_estimator_

    def __getattr__(self, name: str) -> Any:
        """The best model's fitted attributes: `coef_`, `intercept_`, `support_`, `classes_` and the rest."""
        best = vars(self).get("best_estimator_")
        if best is None or name.startswith("_") or not name.endswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        of_the_input = name in ("n_features_in_", "feature_names_in_")
        return getattr(best[-1] if isinstance(best, Pipeline) and not of_the_input else best, name)

    @lazy_for_dask
    @documented("PREDICT")
    def predict(self, X: Any) -> Array:
        """Predict with the best model, after any transformer.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples,) or (n_samples, n_outputs)
            Each row's class or the estimate of its target, in the form that y had.
        """
        return self._best().predict(checked_if_sparse(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the best model by the metric that chose it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows to test on, in the form that `predict` takes.
        y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_outputs)
            Their true targets.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            How much each row counts in the score.

        Returns
        -------
        float
            Unless `scoring` is set: R squared, accuracy in which each row counts by its class weight,
            or micro-averaged F1 for many labels.
        """
        best = self._best()
        machine = best[-1] if isinstance(best, Pipeline) else best
        scoring = Scoring(machine, self.scoring, weighted=True, by_class=True)
        scores = scoring.of_model(best, checked_if_sparse(X), dense_targets(y), sample_weight)
        return next(iter(self._deciding_first(scores).values()))

    def __sklearn_tags__(self) -> Any:
        tags, first_step = super().__sklearn_tags__(), self.transformer
        own = get_tags(plain_estimator(self))
        tags.input_tags = (own if first_step is None else get_tags(first_step)).input_tags
        tags.target_tags, tags.classifier_tags = own.target_tags, own.classifier_tags
        return tags
