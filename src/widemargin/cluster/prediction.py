"""Predictions for a Dask array, as another one that is not yet computed."""

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from widemargin.arrays import Array
from widemargin.cluster.rows import check_array, is_dask
from widemargin.cluster.sealed import Sealed

Method = TypeVar("Method", bound=Callable[..., Any])


def _predict_chunk(estimator: Any, name: str, empty: Array, chunk: Any) -> Array:
    return getattr(estimator, name)(chunk) if chunk.shape[0] else empty


def _frozen(estimator: Any) -> Any:
    """A copy that a later fit leaves alone. It uses one thread, as Dask runs a chunk on each of its own."""
    twin = copy.copy(estimator)
    twin.n_jobs = 1
    if type(best := vars(twin).get("best_estimator_")).__module__.startswith("widemargin."):
        twin.best_estimator_ = _frozen(best)
    return twin


def lazy_for_dask(method: Method) -> Method:
    """For an estimator's method that gives a result for each row of X."""

    @functools.wraps(method)
    def run(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        from dask import delayed
        from dask.array import map_blocks

        X = check_array(X)
        # One made-up row gives the result's shape and type, and raises now what every chunk would raise later.
        empty = method(self, np.ones((1, X.shape[1])))[:0]
        # A task of its own, so that the model is unsealed once and not for each chunk.
        task = Sealed(functools.partial, _predict_chunk, _frozen(self), method.__name__, empty)
        chunks, dropped = (X.chunks[0], *empty.shape[1:]), [1] if empty.ndim == 1 else []
        return map_blocks(operator.call, delayed(task)(), X, chunks=chunks, drop_axis=dropped, meta=empty)

    return cast(Method, run)
