"""Work for a cluster in a form that its scheduler can pass on without importing widemargin."""

import functools
from collections.abc import Callable
from typing import Any


class Sealed:
    """A function with its first arguments. Pickled, it stays bytes until it is called.

    A scheduler unpickles every task. Dask also leaves these arguments alone, where it would search tuples for tasks.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = functools.partial(function, *arguments)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        # A nested function is pickled as its code, and not as a name to import.
        def unseal(payload: bytes, *arguments: Any) -> Any:
            import pickle

            return pickle.loads(payload)(*arguments)

        return functools.partial, (unseal, cloudpickle.dumps(self._call))
