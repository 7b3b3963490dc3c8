"""Support vector machines, trained by Sequential Minimal Optimization.

The public names load on first use: importing scikit-learn takes longer than a small fit, and the command line
often has no need of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.estimators.classifiers import SVC as SVC

_HOMES = {
    "SVC": "widemargin.estimators.classifiers",
}
__all__ = list(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
