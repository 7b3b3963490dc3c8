"""The values that each parameter may take."""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from types import NoneType
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from widemargin.kernels.functions import BUILT_IN
from widemargin.operators.cuda_device import DEVICES


class ParameterError(ValueError, TypeError):
    """Both types, as scikit-learn's is, so that code which catches either keeps working."""


_Test = Callable[[Any], Any]


def _one_of(*names: str) -> _Test:
    return lambda value: isinstance(value, str) and value in names


def _a(*types: Any) -> _Test:
    return lambda value: isinstance(value, types)


def _real(lowest: float, highest: float = sys.float_info.max) -> _Test:
    return lambda value: isinstance(value, Real) and lowest <= float(value) <= highest


def _whole(lowest: float, highest: float = math.inf) -> _Test:
    return lambda value: isinstance(value, Integral) and lowest <= int(value) <= highest


def _gives_splits(value: Any) -> bool:
    return not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))


_KERNELS, _ABOVE_0, _NONE, _SWITCH = (*BUILT_IN, "precomputed"), math.ulp(0), _a(NoneType), _a(bool, np.bool_)
_SEED = _NONE, _whole(0, 2**32 - 1), _a(np.random.RandomState)
# What a parameter must be, in words, and then some tests of which it must pass one.
_RULES: dict[str, tuple[str, *tuple[_Test, ...]]] = {
    "C": ("a positive number", _real(_ABOVE_0, math.inf)),
    "nu": ("a number above 0 and at most 1", _real(_ABOVE_0, 1)),
    "epsilon": ("a number, 0 or more", _real(0)),
    "kernel": (f"a function or one of {', '.join(map(repr, _KERNELS))}", callable, _one_of(*_KERNELS)),
    "degree": ("a whole number, 0 or more", _whole(0, 2**31 - 1)),
    "gamma": ("'scale', 'auto' or a number, 0 or more", _one_of("scale", "auto"), _real(0)),
    "coef0": ("a finite number", _real(-sys.float_info.max)),
    "tol": ("a positive number", _real(_ABOVE_0)),
    "cache_size": ("'auto' or a positive number of megabytes", _one_of("auto"), _real(_ABOVE_0)),
    "class_weight": ("None, 'balanced' or a dict from class to weight", _NONE, _a(dict), _one_of("balanced")),
    "verbose": ("True, False or a whole number, 0 or more", _SWITCH, _whole(0)),
    "max_iter": ("-1 for no limit, or a whole number of steps", _whole(-1)),
    "max_time": ("None or a positive number of seconds", _NONE, _real(_ABOVE_0, math.inf)),
    "n_jobs": ("None or a whole number other than 0", _NONE, _whole(1), _whole(-math.inf, -1)),
    "device": ("'cpu' or 'cuda'", _one_of(*DEVICES)),
    "multi_class": ("'ovo' or 'ovr'", _one_of("ovo", "ovr")),
    "decision_function_shape": ("'ovr' or 'ovo'", _one_of("ovr", "ovo")),
    "random_state": ("None, a whole number from 0 to 2**32 - 1, or a RandomState", *_SEED),
    "cv": ("None, a number of folds from 2, a splitter or a list of splits", _NONE, _whole(2), _gives_splits),
    # "deprecated" is scikit-learn's default, and so comes with its `get_params()`. It means False.
    "probability": ("True or False", _SWITCH, _one_of("deprecated")),
    **dict.fromkeys(["shrinking", "break_ties", "warm_start"], ("True or False", _SWITCH)),
}

_LINEAR_RULES = _RULES | {
    "C": ("a positive number", _real(_ABOVE_0)),
    "penalty": ("'l2' or 'l1'", _one_of("l2", "l1")),
    "dual": ("'auto', True or False", _one_of("auto"), _SWITCH),
    "multi_class": ("'ovr' or 'crammer_singer'", _one_of("ovr", "crammer_singer")),
    "fit_intercept": ("True or False", _SWITCH),
    "intercept_scaling": ("a positive number", _real(_ABOVE_0)),
}
_CLASS_LOSSES, _REGRESSION_LOSSES = (
    ("squared_hinge", "hinge"),
    ("epsilon_insensitive", "squared_epsilon_insensitive"),
)


@functools.cache
def declared_parameters(cls: Any) -> dict[str, Any]:
    """Those of our own class, with their defaults. A user's subclass may add some, or fix some."""
    ours = (base for base in cls.__mro__ if base.__module__.startswith("widemargin."))
    signature = inspect.signature(next(base for base in ours if "__init__" in vars(base)))
    return {name: parameter.default for name, parameter in signature.parameters.items()}


def check_value(estimator: Any, name: str, value: Any) -> None:
    if name == "loss":
        losses = _CLASS_LOSSES if isinstance(estimator, ClassifierMixin) else _REGRESSION_LOSSES
        rule = " or ".join(map(repr, losses)), _one_of(*losses)
    else:
        rule = (_RULES if hasattr(estimator, "kernel") else _LINEAR_RULES)[name]  # type: ignore[assignment]
    for holds in rule[1:]:
        if holds(value):
            return
    subject = f"The {name!r} parameter of {type(estimator).__name__}"
    raise ParameterError(f"{subject} must be {rule[0]}. Got {value!r} instead.")


def check_parameters(estimator: Any, names: Iterable[str]) -> None:
    defaults = declared_parameters(estimator.__class__)
    for name in names:
        if (value := getattr(estimator, name)) is not defaults[name]:
            check_value(estimator, name, value)
