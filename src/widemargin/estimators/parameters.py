"""The values that each parameter may take."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from widemargin.kernels.functions import BUILT_IN
from widemargin.operators.cuda_device import DEVICES


class ParameterError(ValueError, TypeError):
    """Both types, as scikit-learn's is, so that code which catches either keeps working."""


def _one_of(*names: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and value in names


def _positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def _not_negative(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _whole(value: Any, lowest: float) -> bool:
    return isinstance(value, Integral) and int(value) >= lowest


_KERNELS = (*BUILT_IN, "precomputed")
_SWITCH = "True or False", lambda value: isinstance(value, bool | np.bool_)
_RULES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "C": ("a positive number", lambda value: isinstance(value, Real) and float(value) > 0),
    "nu": ("a number above 0 and at most 1", lambda value: _positive(value) and value <= 1),
    "epsilon": ("a number, 0 or more", _not_negative),
    "kernel": (
        f"a function or one of {', '.join(map(repr, _KERNELS))}",
        lambda value: callable(value) or _one_of(*_KERNELS)(value),
    ),
    "degree": ("a whole number, 0 or more", lambda value: _whole(value, 0) and value < 2**31),
    "gamma": (
        "'scale', 'auto' or a number, 0 or more",
        lambda value: _one_of("scale", "auto")(value) or _not_negative(value),
    ),
    "coef0": ("a finite number", lambda value: isinstance(value, Real) and math.isfinite(value)),
    "tol": ("a positive number", _positive),
    "cache_size": (
        "'auto' or a positive number of megabytes",
        lambda value: _one_of("auto")(value) or _positive(value),
    ),
    "class_weight": (
        "None, 'balanced' or a dict from class to weight",
        lambda value: value is None or isinstance(value, dict) or _one_of("balanced")(value),
    ),
    "verbose": (
        "True, False or a whole number, 0 or more",
        lambda value: _SWITCH[1](value) or _whole(value, 0),
    ),
    "max_iter": ("-1 for no limit, or a whole number of steps", lambda value: _whole(value, -1)),
    "max_time": (
        "None or a positive number of seconds",
        lambda value: value in (None, math.inf) or _positive(value),
    ),
    "n_jobs": (
        "None or a whole number other than 0",
        lambda value: value is None or (_whole(value, -math.inf) and value != 0),
    ),
    "device": ("'cpu' or 'cuda'", _one_of(*DEVICES)),
    "decision_function_shape": ("'ovr' or 'ovo'", _one_of("ovr", "ovo")),
    "random_state": (
        "None, a whole number from 0 to 2**32 - 1, or a RandomState",
        lambda value: (
            value is None or isinstance(value, np.random.RandomState) or (_whole(value, 0) and value < 2**32)
        ),
    ),
    "cv": (
        "None, a number of folds from 2, a splitter or a list of splits",
        lambda value: (
            value is None
            or _whole(value, 2)
            or (not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable)))
        ),
    ),
    "shrinking": _SWITCH,
    # "deprecated" is scikit-learn's default, and so comes with its `get_params()`. It means False.
    "probability": ("True or False", lambda value: _SWITCH[1](value) or _one_of("deprecated")(value)),
    "break_ties": _SWITCH,
    "warm_start": _SWITCH,
}


@functools.cache
def declared_parameters(cls: Any) -> tuple[str, ...]:
    """Those of our own class. A user's subclass may add some, or fix some."""
    ours = next(
        base for base in cls.__mro__ if base.__module__.startswith("widemargin.") and "__init__" in vars(base)
    )
    return tuple(inspect.signature(ours).parameters)


def check_value(estimator: Any, name: str, value: Any) -> None:
    wanted, holds = _RULES[name]
    if not holds(value):
        raise ParameterError(
            f"The {name!r} parameter of {type(estimator).__name__} must be {wanted}. Got {value!r} instead."
        )


def check_parameters(estimator: Any, names: tuple[str, ...]) -> None:
    for name in names:
        check_value(estimator, name, getattr(estimator, name))
