"""A cross-validated search over C, gamma and epsilon, and the refitted best model."""

import contextlib
import dataclasses
import inspect
import itertools
import warnings
from collections.abc import Collection
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.cluster.trainers import make_trainer
from widemargin.estimators.base import unchanged_on_failure
from widemargin.estimators.inputs import check_weights, refuse_dask
from widemargin.estimators.parameters import ParameterError, check_parameters, check_value
from widemargin.estimators.progress import counting_bar
from widemargin.estimators.regressors import SVR
from widemargin.estimators.splits import Split, as_indices, check_groups
from widemargin.estimators.validation import Scoring, transformed, trials_for
from widemargin.kernels.custom import count_samples
from widemargin.kernels.functions import USES_GAMMA
from widemargin.solver.problem import Stop
from widemargin.training import automatic, formulations, memory
from widemargin.training.automatic import Choices
from widemargin.training.study import Cell, Study, Trial

# These have their own meaning in a search, and are not handed on to the model.
_SEARCH_ONLY = {"cv", "verbose", "max_time"}


def _parameters(cell: Cell) -> dict[str, Any]:
    return {name: value for name, value in sorted(cell._asdict().items()) if value is not None}


def _grid(choices: Choices) -> list[Cell] | None:
    """In `GridSearchCV`'s order, which is alphabetical with the last name changing fastest."""
    if choices.Cs is None or choices.gammas is None or choices.epsilons is None:
        return None
    points = itertools.product(choices.Cs, choices.epsilons, choices.gammas)
    return [Cell(C, gamma, epsilon) for C, epsilon, gamma in points]


def _results_table(study: Study, cells: list[Cell]) -> dict[str, Any]:
    """`cv_results_`. A cell that time ran out for has NaN."""
    outcomes = [
        [study.outcomes.get(cell, {}).get(fold) for fold in range(len(study.trials))] for cell in cells
    ]
    table: dict[str, Any] = {}

    def summarise(name: str, read: Any) -> Vector:
        values = np.array([[np.nan if one is None else read(one) for one in row] for row in outcomes])
        if name.startswith("test_"):
            table.update({f"split{fold}_{name}": column for fold, column in enumerate(values.T)})
        table[f"mean_{name}"], table[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)
        return table[f"mean_{name}"]

    summarise("fit_time", lambda outcome: outcome.fit_seconds)
    summarise("score_time", lambda outcome: outcome.score_seconds)
    parameters = list(map(_parameters, cells))
    for name in parameters[0]:
        column = [point[name] for point in parameters]
        table[f"param_{name}"] = np.ma.MaskedArray(
            column, False, object if str in map(type, column) else None
        )
    table["params"] = parameters
    for metric in study.outcomes[study.finished()[0]][0].scores:
        means = summarise(f"test_{metric}", lambda outcome, metric=metric: outcome.scores[metric])
        table[f"rank_test_{metric}"] = rankdata(np.where(np.isnan(means), np.inf, -means), "min").astype(
            np.int32
        )
    return table


class Search(BaseEstimator):
    _plain: ClassVar[Any]
    cv: Any
    scoring: Any
    refit: Any
    transformer: Any
    kernel: Any
    verbose: Any
    max_time: float | None

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _machine(self, **changes: Any) -> Any:
        names = inspect.signature(self._plain).parameters.keys() & vars(self).keys() - _SEARCH_ONLY
        return self._plain(**{name: getattr(self, name) for name in names} | changes)

    def _choices(self) -> Choices:
        def listed(plural: str, applies: bool) -> list[Any] | None:
            values = getattr(self, plural, None)
            if values is None:
                return None if applies else [None]
            if not applies:
                raise ParameterError(f"{plural} were given, but the kernel {self.kernel!r} has no gamma.")
            if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
                raise ParameterError(f"{plural} must be a list of values to try, or None. Got {values!r}.")
            for value in values:
                check_value(self, plural.removesuffix("s"), value)
            return list(values)

        return Choices(
            listed("Cs", True),
            listed("gammas", self.kernel in USES_GAMMA),
            listed("epsilons", self._plain is SVR),
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then fit the best model on all rows. `groups` go to the splitter; weights count in scores too."""
        refuse_dask(X, type(self).__name__)
        check_parameters(self, ("kernel", *_SEARCH_ONLY))
        if self.transformer is not None and self.kernel == "precomputed":
            raise ParameterError(
                "A transformer works on features, so it cannot go with a precomputed kernel."
            )
        with unchanged_on_failure(self):
            choices, groups = self._choices(), check_groups(groups, count_samples(X))
            grid = _grid(choices)
            machine, trials, first_gamma = self._trials(
                X, y, sample_weight, groups, choices, len(grid or range(8))
            )
            calibration_groups = groups if getattr(machine, "_calibrates", False) else None
            scoring = Scoring(
                machine,
                self.scoring,
                sample_weight is not None,
                None if self.transformer else calibration_groups,
            )

            def score(fit: Any, trial: Trial, cell: Cell) -> dict[str, float]:
                scores = scoring(fit, trial, _parameters(cell))
                if isinstance(self.refit, str) and len(scores) > 1 and self.refit not in scores:
                    raise ParameterError(f"refit={self.refit!r} names none of the metrics {list(scores)}.")
                return dict(sorted(scores.items(), key=lambda item: item[0] != self.refit))

            total = len(set(grid)) * len(trials) if grid else None
            with (
                counting_bar("fits", total)
                if self.verbose
                else contextlib.nullcontext(lambda: None) as advance
            ):
                study = Study(trials, self._formulate, score, advance)
                if grid is None:
                    study = automatic.search(study, choices, first_gamma)
                else:
                    study.run_grid(grid)
            self._record(study, grid)
            self.__dict__.pop("best_estimator_", None)
            if self.refit:
                self._refit(X, y, sample_weight, calibration_groups)
        return self

    def _formulate(self, cell: Cell) -> formulations.Formulation:
        raise NotImplementedError

    def _trials(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, choices: Choices, cells: int
    ) -> tuple[Any, list[Trial], Any]:
        """The estimator that the folds' fits stand for, the trials, and the gamma for a search to start at."""
        machine = self._machine(
            max_time=self.max_time, **({"gamma": 1.0} if self.kernel in USES_GAMMA else {})
        )
        if self.transformer is None:
            rows, targets, weights, kernel, gammas = machine._set_up(X, y, sample_weight)
        else:
            targets, weights = machine._targets(X, y, None), check_weights(sample_weight, count_samples(X))
        machine._formulation(targets, machine._training_weights(targets, weights))
        original_y = machine.classes_[targets] if machine._n_classes else targets
        splitter = check_cv(self.cv, original_y, classifier=is_classifier(self))
        splits = as_indices(splitter.split(X, original_y, groups), len(targets))
        settings, first_gammas = machine._settings(), []

        def trials_on(
            rows: Any, kernel: Any, gammas: Any, targets: Array, weights: Vector, splits: list[Split]
        ) -> list[Trial]:
            if choices.gammas is None:
                first_gammas.append(automatic.typical_gamma(kernel, rows, weights))
                kernel = dataclasses.replace(kernel, gamma=16 * first_gammas[-1])
            elif self.kernel in USES_GAMMA:
                kernel = dataclasses.replace(
                    kernel, gamma=max(gammas.resolve(one, weights) for one in choices.gammas)
                )
            trainer = make_trainer(
                rows, targets, kernel, settings, machine._n_classes, 1 + cells * len(splits) / 3
            )
            return trials_for(machine, (trainer, gammas), targets, weights, splits)

        if self.transformer is None:
            trials = trials_on(rows, kernel, gammas, targets, weights, splits)
        else:
            megabytes = settings.cache_megabytes or memory.automatic_cache_bytes() / memory.MEGABYTE
            settings, trials = dataclasses.replace(settings, cache_megabytes=megabytes / len(splits)), []
            for split in splits:
                order, places = np.concatenate(split), np.arange(sum(map(len, split)))
                features = transformed(self.transformer, X, original_y, split)
                rows, _, _, kernel, gammas = self._machine(gamma=1.0)._set_up(
                    features, original_y[order], None
                )
                own_split = places[: len(split[0])], places[len(split[0]) :]
                trials += trials_on(rows, kernel, gammas, targets[order], weights[order], [own_split])
        return machine, trials, choices.gammas[0] if choices.gammas else first_gammas[0]

    def _record(self, study: Study, grid: list[Cell] | None) -> None:
        if not study.finished():
            raise ValueError(
                f"max_time={self.max_time} ran out before one setting had been scored. Raise it."
            )
        cells = grid or sorted(
            study.finished(), key=lambda cell: (cell.C, cell.epsilon or 0, _order(cell.gamma))
        )
        self.cv_results_, self.n_splits_ = _results_table(study, cells), len(study.trials)
        metric = next(iter(study.outcomes[study.finished()[0]][0].scores))
        self.best_index_ = int(self.cv_results_[f"rank_test_{metric}"].argmin())
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = float(self.cv_results_[f"mean_test_{metric}"][self.best_index_])
        short = [
            cell
            for cell in cells
            if cell not in study.finished()
            or any(one.stops != {Stop.CONVERGED} for one in study.outcomes[cell].values())
        ]
        if short:
            message = (
                f"{len(short)} of {len(cells)} settings were not solved to tol, such as {_parameters(short[0])}. "
                "Raise max_time or max_iter, scale the data, or leave out the largest Cs."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _refit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        machine = self._machine(**self.best_params_)
        extra = {} if groups is None else {"groups": groups}
        if self.transformer is None:
            self.best_estimator_ = machine.fit(X, y, sample_weight, **extra)
        else:
            transformer = clone(self.transformer)
            machine.fit(transformer.fit_transform(X, y), y, sample_weight, **extra)
            self.best_estimator_ = Pipeline([("transformer", transformer), ("svm", machine)])

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def __getattr__(self, name: str) -> Any:
        """The best model's fitted attributes: `coef_`, `intercept_`, `support_`, `classes_` and the rest."""
        best = vars(self).get("best_estimator_")
        if best is None or name.startswith("_") or not name.endswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        of_the_input = name in ("n_features_in_", "feature_names_in_")
        return getattr(best[-1] if isinstance(best, Pipeline) and not of_the_input else best, name)

    @lazy_for_dask
    def predict(self, X: Any) -> Array:
        """The best model's prediction."""
        return self._best().predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._machine().__sklearn_tags__().input_tags
        return tags


def _order(gamma: Any) -> float:
    return 0.0 if gamma is None or isinstance(gamma, str) else gamma
