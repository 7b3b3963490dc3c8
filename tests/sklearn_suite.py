"""A pytest plugin that runs scikit-learn's own SVM tests on our classes. See test_sklearn_suite.py.

Every exception is listed here with its reason. One that is no longer needed fails the run.
"""

from fnmatch import fnmatchcase

import pytest
import sklearn.svm

import widemargin

PRIVATE = "It uses a private attribute."
DEPRECATION = "It tests scikit-learn's deprecation of `probability`."
NEGATIVE_WEIGHT = "Corrected on purpose: a negative weight is refused."

# A pattern for the test's name, the exception that it must end in, and the reason.
EXPECTED_FAILURES = {
    "test_tweak_params": (AssertionError, PRIVATE),
    "test_gamma_scale": (AttributeError, PRIVATE),
    "test_svc_raises_error_internal_representation": (AttributeError, PRIVATE),
    "test_probability_raises_futurewarning*": (pytest.fail.Exception, DEPRECATION),
    "test_svc_nusvc_probA_probB_deprecated*": (pytest.fail.Exception, DEPRECATION),
    "test_negative_weights_svc_leave_two_labels*partial-mask-label-1*": (ValueError, NEGATIVE_WEIGHT),
    "test_negative_weight_equal_coeffs*partial-mask-label-1*": (ValueError, NEGATIVE_WEIGHT),
    "test_bad_input*": (
        pytest.fail.Exception,
        "Corrected on purpose: a model fitted on dense rows predicts sparse ones.",
    ),
    "test_linearsvc_parameters*False-l2-hinge*": (
        pytest.fail.Exception,
        "Accepted on purpose: the method is chosen from the data, so the hinge loss needs no dual=True.",
    ),
    "test_linear_svm_convergence_warnings*": (
        pytest.fail.Exception,
        "It expects a warning at max_iter=2, and two Newton steps solve its problem.",
    ),
    "test_svr_errors": (
        ValueError,
        "Corrected on purpose: a kernel function of the wrong shape is refused by fit, not later by predict.",
    ),
    "test_custom_kernel_not_array_input[[]SVC]": (
        AssertionError,
        "Corrected on purpose: a kernel function is given only the support vectors. This one is right only when "
        "its two arguments are the same.",
    ),
}
# Our messages are worded differently. These tests run in full, and check the type of the exception or warning.
OTHER_WORDING = [
    "test_negative_sample_weights_mask_all_samples*",
    "test_negative_weights_svc_leave_just_one_label*",
    "test_svc_nonfinite_params*",
    "test_libsvm_convergence_warnings*",
    "test_timeout*",
]

widemargin.patch_sklearn()
sklearn.svm.LinearSVC, sklearn.svm.LinearSVR = widemargin.LinearSVC, widemargin.LinearSVR


def pytest_collection_modifyitems(items):
    for pattern, (exception, reason) in EXPECTED_FAILURES.items():
        for item in items:
            if fnmatchcase(item.name, pattern):
                item.add_marker(pytest.mark.xfail(raises=exception, reason=reason, strict=True))


@pytest.fixture(autouse=True)
def _any_wording(request, monkeypatch):
    if any(fnmatchcase(request.node.name, pattern) for pattern in OTHER_WORDING):
        raises, warns = pytest.raises, pytest.warns
        monkeypatch.setattr(pytest, "raises", lambda expected, match=None: raises(expected))
        monkeypatch.setattr(pytest, "warns", lambda expected, match=None: warns(expected))
