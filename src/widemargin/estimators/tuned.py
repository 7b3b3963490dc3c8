"""SVCCV and SVRCV: a classifier and a regressor that choose their own parameters."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from widemargin.arrays import Vector
from widemargin.cluster.prediction import lazy_for_dask
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.regressors import SVR
from widemargin.estimators.search import Search
from widemargin.sparse_input import checked_if_sparse
from widemargin.training import formulations
from widemargin.training.study import Cell


class SVCCV(ClassifierMixin, Search):
    """`SVC` with C and gamma chosen by cross-validation.

    `Cs` and `gammas` list the values to try; one left as None is searched automatically. `cv`, `scoring` and
    `refit` are `GridSearchCV`'s. `transformer` is fitted within each fold. `max_time` bounds the search.
    The default score is accuracy in which each row counts by its class weight.
    """

    _plain = SVC
    score = Search.score

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        transformer: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulate(self, cell: Cell) -> formulations.Formulation:
        return formulations.CSVC(float(cell.C))

    @lazy_for_dask
    def decision_function(self, X: Any) -> Vector:
        """The best model's decision values."""
        return self._best().decision_function(checked_if_sparse(X))

    @available_if(lambda self: self.probability)
    @lazy_for_dask
    def predict_proba(self, X: Any) -> Vector:
        """The best model's probabilities."""
        return self._best().predict_proba(checked_if_sparse(X))

    @available_if(lambda self: self.probability)
    @lazy_for_dask
    def predict_log_proba(self, X: Any) -> Vector:
        """The logarithm of `predict_proba`."""
        return self._best().predict_log_proba(checked_if_sparse(X))


class SVRCV(RegressorMixin, Search):
    """`SVR` with C, gamma and epsilon chosen by cross-validation. The parameters are as for `SVCCV`."""

    _plain = SVR
    score = Search.score

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        epsilons: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        transformer: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulate(self, cell: Cell) -> formulations.Formulation:
        return formulations.EpsilonSVR(float(cell.C), float(cell.epsilon))
