"""Small problems with many classes, labels or outputs, and the wrappers that they are compared with."""

import numpy as np
from sklearn import svm
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor

from widemargin import SVC, SVR, NuSVR

KINDS = "ovr", "multilabel", "svr", "nusvr"


def problem(kind, rows=120, features=5, outputs=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    signal = X @ random.normal(size=(features, outputs)) / features**0.5 + 0.3 * random.normal(
        size=(rows, outputs)
    )
    if kind == "ovr":
        return X, np.array([f"class {label}" for label in signal.argmax(axis=1)])
    return X, (signal > 0.5).astype(int) if kind == "multilabel" else np.sin(signal)


def ours(kind, **parameters):
    if kind == "ovr":
        return SVC(multi_class="ovr", **parameters)
    return {"multilabel": SVC, "svr": SVR, "nusvr": NuSVR}[kind](**parameters)


def wrapped(kind, **parameters):
    """LIBSVM, once for each column."""
    if kind in ("ovr", "multilabel"):
        return OneVsRestClassifier(svm.SVC(**parameters))
    return MultiOutputRegressor({"svr": svm.SVR, "nusvr": svm.NuSVR}[kind](**parameters))


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)
