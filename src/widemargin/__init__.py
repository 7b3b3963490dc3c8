"""Support vector machines, trained by Sequential Minimal Optimization.

The public names load on first use: importing scikit-learn takes longer than a small fit, and the command line
often has no need of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from widemargin import forks

if TYPE_CHECKING:
    from sklearn.svm import l1_min_c as l1_min_c

    from widemargin.cluster.farm import on_cluster as on_cluster
    from widemargin.conversion import from_sklearn as from_sklearn
    from widemargin.conversion import patch_sklearn as patch_sklearn
    from widemargin.conversion import to_sklearn as to_sklearn
    from widemargin.conversion import unpatch_sklearn as unpatch_sklearn
    from widemargin.estimators.classifiers import SVC as SVC
    from widemargin.estimators.classifiers import NuSVC as NuSVC
    from widemargin.estimators.linear import LinearSVC as LinearSVC
    from widemargin.estimators.linear import LinearSVR as LinearSVR
    from widemargin.estimators.linear_tuned import LinearSVCCV as LinearSVCCV
    from widemargin.estimators.linear_tuned import LinearSVRCV as LinearSVRCV
    from widemargin.estimators.outliers import SVDD as SVDD
    from widemargin.estimators.outliers import OneClassSVM as OneClassSVM
    from widemargin.estimators.permutation import permutation_test_score as permutation_test_score
    from widemargin.estimators.regressors import SVR as SVR
    from widemargin.estimators.regressors import NuSVR as NuSVR
    from widemargin.estimators.tuned import SVCCV as SVCCV
    from widemargin.estimators.tuned import SVRCV as SVRCV
    from widemargin.libsvm.conversion import load_libsvm as load_libsvm
    from widemargin.libsvm.conversion import save_libsvm as save_libsvm
    from widemargin.report.search_plot import plot_search as plot_search
    from widemargin.storage import load as load
    from widemargin.storage import save as save

_HOMES = {
    "SVC": "widemargin.estimators.classifiers",
    "NuSVC": "widemargin.estimators.classifiers",
    "SVCCV": "widemargin.estimators.tuned",
    "SVRCV": "widemargin.estimators.tuned",
    "permutation_test_score": "widemargin.estimators.permutation",
    "plot_search": "widemargin.report.search_plot",
    "SVR": "widemargin.estimators.regressors",
    "NuSVR": "widemargin.estimators.regressors",
    "OneClassSVM": "widemargin.estimators.outliers",
    "SVDD": "widemargin.estimators.outliers",
    "on_cluster": "widemargin.cluster.farm",
    "save": "widemargin.storage",
    "load": "widemargin.storage",
    "save_libsvm": "widemargin.libsvm.conversion",
    "load_libsvm": "widemargin.libsvm.conversion",
    "from_sklearn": "widemargin.conversion",
    "patch_sklearn": "widemargin.conversion",
    "to_sklearn": "widemargin.conversion",
    "unpatch_sklearn": "widemargin.conversion",
    "LinearSVC": "widemargin.estimators.linear",
    "LinearSVR": "widemargin.estimators.linear",
    "LinearSVCCV": "widemargin.estimators.linear_tuned",
    "LinearSVRCV": "widemargin.estimators.linear_tuned",
    # It is here so that one import line serves.
    "l1_min_c": "sklearn.svm",
}
__all__ = list(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    with forks.importing:
        globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
