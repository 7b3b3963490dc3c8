"""A fitted estimator as plain values, and back."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.linear import LinearSVC, LinearSVR
from widemargin.estimators.linear_base import LinearMachine
from widemargin.estimators.outliers import SVDD, OneClassSVM
from widemargin.estimators.parameters import check_parameters
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.files import FilePath
from widemargin.model.one_vs_rest import MultiLabel
from widemargin.model.record import to_record
from widemargin.storage.archive import reporting_damage
from widemargin.storage.models import linear_attributes, linear_record, model_from_record, require

# A file picks its class from here, so it can never name other code to run.
_CLASSES = {cls.__name__: cls for cls in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD, LinearSVC, LinearSVR)}


def estimator_to_record(estimator: Any) -> dict[str, Any]:
    cls = type(estimator)
    if cls not in _CLASSES.values():
        is_search = type(getattr(estimator, "best_estimator_", None)) in _CLASSES.values()
        advice = " Save its best_estimator_ instead." if is_search else " Pickle it instead."
        raise TypeError(
            f"A model file holds one of widemargin's {', '.join(_CLASSES)}, "
            f"but this is a {cls.__module__}.{cls.__qualname__}.{advice}"
        )
    check_is_fitted(estimator)
    parameters = estimator.get_params(deep=False)
    check_parameters(estimator, tuple(parameters))
    if not isinstance(parameters.get("cv"), int | np.integer | None):
        # A splitter is code and a list of splits belongs to the training rows. Neither bears on prediction.
        parameters["cv"] = None
    if parameters.get("multi_class") == "ovo":
        # Older releases would refuse the name, and need not be told the default.
        del parameters["multi_class"]
    attributes = {name: value for name, value in vars(estimator).items() if _is_fitted_attribute(name)}
    if isinstance(estimator, LinearMachine):
        model = linear_record(attributes)
        # No file is written that `load` would refuse.
        linear_attributes(model, attributes["n_features_in_"], attributes.get("classes_"))
    elif estimator.model_.kernel.is_callable:
        raise ValueError(
            "A model file cannot hold a kernel that is a Python function. "
            "Use a built-in or precomputed kernel, or pickle the estimator."
        )
    else:
        model = to_record(attributes.pop("model_"))
    return {"class": cls.__name__, "parameters": parameters, "attributes": attributes, "model": model}


def estimator_from_record(contents: dict[str, Any], path: FilePath) -> Any:
    with reporting_damage(path):
        require(contents["class"] in _CLASSES, f"the class {contents['class']!r} is unknown")
        estimator = _CLASSES[contents["class"]](**contents["parameters"])
        check_parameters(estimator, tuple(contents["parameters"]))
        attributes = contents["attributes"]
        require(all(map(_is_fitted_attribute, attributes)), "an attribute's name is not a fitted attribute's")
        n_features = attributes["n_features_in_"]
        require(isinstance(n_features, int | np.integer) and n_features > 0, "n_features_in_ is not a count")
        names = attributes.get("feature_names_in_", range(n_features))
        require(len(names) == n_features, "feature_names_in_ does not fit the model")
        if isinstance(estimator, LinearMachine):
            classes = attributes["classes_"] if is_classifier(estimator) else None
            estimator.__dict__.update(attributes | linear_attributes(contents["model"], n_features, classes))
            return estimator
        model = model_from_record(contents["model"], n_features)
        scheme = model.scheme
        if is_classifier(estimator):
            fits = scheme.is_classifier and attributes["classes_"].shape == (
                scheme.n_classes or scheme.n_functions,
            )
            require(fits, "classes_ does not fit the model")
        else:
            require(not scheme.is_classifier, "only a classifier has classes")
        require(
            isinstance(estimator, SVC | SVR | NuSVR) or not scheme.shares_rows,
            "the scheme does not fit the class",
        )
        is_multilabel = attributes.get("multilabel_", False)
        require(is_multilabel == isinstance(scheme, MultiLabel), "multilabel_ does not fit the model")
        require(model.sphere == isinstance(estimator, SVDD), "only SVDD is a sphere")
        estimator.__dict__.update(attributes, model_=model)
    return estimator


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
