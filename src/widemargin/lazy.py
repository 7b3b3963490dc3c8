"""Attributes that are computed on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property:
        """`functools.cached_property` as it is from Python 3.12, without a lock.

        In 3.11 all instances of a class share one lock. Fits on different threads would wait for one another,
        and a child that is forked while it is held would wait for ever.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Two threads may both compute it. Both then use the value that was stored first.
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
