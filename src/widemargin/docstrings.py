"""The numpydoc entries that several public names share, and the decorator that adds them to a docstring.

`hatch_build.py` runs this file while building a wheel, so it may import only the standard library.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

MACHINE = """
Parameters
----------
C : float
    The cost of a training error, above 0. A larger C follows the training rows more closely and
    takes longer to fit. `np.inf` allows no error, and raises ValueError if there must be one.
epsilon : float
    The half-width of the tube, in the units of y. Errors up to this size cost nothing.
kernel : str or callable
    The similarity K(x, z) of two rows:

    - 'rbf': ``exp(-gamma * sum((x - z)**2))``.
    - 'linear': ``x @ z``.
    - 'poly': ``(gamma * x @ z + coef0)**degree``.
    - 'sigmoid': ``tanh(gamma * x @ z + coef0)``. It is not positive semi-definite, so a fit may
      end at a stationary point that is not the optimum.
    - 'laplacian': ``exp(-gamma * sum(abs(x - z)))``.
    - 'chi2': ``exp(-gamma * sum((x - z)**2 / (x + z)))``, for histograms. X must not be negative.
    - 'tanimoto': ``x @ z / (x @ x + z @ z - x @ z)``, for fingerprints.
    - 'precomputed': X holds the kernel's values, and is dense.
    - A function ``kernel(A, B)`` that returns ``len(A)`` by ``len(B)`` values. It is called on
      subsets of X, whose samples may be objects of any kind.
degree : int
    The power of the 'poly' kernel. No other kernel uses it.
gamma : {'scale', 'auto'} or float
    The factor in the 'rbf', 'poly', 'sigmoid', 'laplacian' and 'chi2' kernels. With 'rbf', a
    larger gamma shortens each row's reach and lets the model bend more. 'scale' is
    ``1 / (n_features * X.var())``, with rows counted by their sample weights, or 1 if X is
    constant. 'auto' is ``1 / n_features``.
coef0 : float
    The constant in the 'poly' and 'sigmoid' kernels. No other kernel uses it.
shrinking : bool
    Whether the solver sets aside rows that are far from violating the optimality conditions. The
    final check covers them too, so this changes the time and not the accuracy.
tol : float
    The largest KKT gap at which a fit has converged, in the units of the decision function.
cache_size : 'auto' or float
    Megabytes of memory for kernel values. 'auto' is one core's share of a quarter of the memory
    that the process may use, up to 1,536.
verbose : bool or int
    Whether to print the plan of the fit (how it will be run, and why) and then show a progress
    bar, both on standard error.
max_iter : int
    A limit on the solver's pair steps for each decision function, or -1 for none. A fit that
    reaches it gives a ConvergenceWarning and a usable model.
n_jobs : int or None
    The number of threads that fit and predict. None and -1 mean every core that the process may
    use, and -2 all but one.
max_time : float or None
    A limit on the solver's seconds. A fit that reaches it gives a ConvergenceWarning and a usable
    model. Compiling does not count, and the first gradient and the final check of the gap are
    not cut short.
warm_start : bool
    Whether `fit` starts from the last solution, matching rows by position. The model is the same
    within `tol`. It saves steps after a small change, such as a nearby C or nu, a tighter `tol`
    or appended rows, and after a stop at a limit.
device : {'cpu', 'cuda'}
    Where to fit and predict. 'cuda' needs an NVIDIA GPU and the extra ``widemargin[gpu]``. X and
    y stay NumPy arrays, and the model is the same within `tol`.

Attributes
----------
support_ : ndarray of shape (n_SV,)
    The row numbers of the support vectors in the training data.
support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
    Those rows. Empty for a precomputed kernel, and samples of X for a kernel function.
n_support_ : ndarray of shape (1,)
    The number of support vectors.
dual_coef_ : {ndarray, sparse matrix} of shape (1, n_SV)
    What each support vector's kernel value is multiplied by in the model's sum.
intercept_ : ndarray of shape (1,)
    The constant that is added to that sum.
coef_ : {ndarray, sparse matrix} of shape (1, n_features)
    The weight of each feature, read-only. Only the linear kernel has it.
gamma_ : float
    The gamma that was used, or 0 for a kernel that has none.
kkt_gap_ : float
    The distance from optimality: the largest violation of the Karush-Kuhn-Tucker conditions,
    checked in float64 on every training row. At most `tol` if the fit converged. NaN for a model
    that came from `from_sklearn` or `load_libsvm`.
fit_status_ : int
    0 if the fit converged, and 1 if it stopped short and warned.
n_iter_ : int
    The number of pair steps that the solver took.
n_features_in_ : int
    The number of columns that `fit` was given. Absent with a kernel function.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if X was a data frame whose columns are all named by strings.
shape_fit_ : tuple of int
    The shape of the training data.
model_ : object
    The arrays behind the other attributes. Its layout is internal, and may change.
"""

CLASSIFIER_OPTIONS = """
Parameters
----------
probability : bool
    Whether to calibrate probabilities, for `predict_proba` and `predict_log_proba`. Each decision
    function gets a sigmoid (Platt scaling), fitted to decision values that cross-validation held
    out. That takes one more fit for each fold, and changes nothing in `predict`.
cv : int, splitter, iterable of splits or None
    The folds of that calibration. A number gives so many shuffled, stratified folds, and None
    gives five. A splitter or a list of (train, test) row numbers is used as it is.
class_weight : dict, 'balanced' or None
    A factor on the weights of each class's rows, as ``{label: factor}``. 'balanced' gives all
    classes the same total weight, counting `sample_weight`. None leaves the weights as they are.
random_state : int, RandomState or None
    Shuffles the folds of calibration, and nothing else: the solver draws no random numbers. None
    means the seed 0, so a fit is repeatable by default.
"""

CLASSIFIER = """
Parameters
----------
decision_function_shape : {'ovr', 'ovo'}
    What `decision_function` returns for more than two classes: a score for each class ('ovr') or
    a value for each pair of classes ('ovo'). It has no bearing on training, and applies only to
    a model that was trained one against one.
break_ties : bool
    Whether `predict` settles a tied vote by the 'ovr' scores. Otherwise the first of the tied
    classes wins. True needs ``decision_function_shape='ovr'``.

Attributes
----------
n_support_ : ndarray of shape (n_classes,)
    The number of support vectors in each class. They are stored class by class, in this order.
dual_coef_ : {ndarray, sparse matrix} of shape (n_classes - 1, n_SV)
    Each support vector's signed coefficient against each of the other classes, in their order.
intercept_ : ndarray of shape (n_pairs,)
    The constant in the decision function of each pair of classes. The
    ``n_classes * (n_classes - 1) / 2`` pairs are in the order (0, 1), (0, 2), ..., (1, 2), ....
coef_ : {ndarray, sparse matrix} of shape (n_pairs, n_features)
    The weight of each feature for each pair of classes, read-only. Only the linear kernel has it.
n_iter_ : ndarray of shape (n_pairs,)
    The number of steps that the solver took for each pair of classes.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted. One whose rows all have weight 0 is listed, and never predicted.
class_weight_ : ndarray of shape (n_classes,)
    The factor that `class_weight` came to for each class.
probA_ : ndarray of shape (n_pairs,)
    The slope A of each pair's sigmoid ``1 / (1 + exp(A * value + B))``, with LIBSVM's signs.
    Empty unless ``probability=True``.
probB_ : ndarray of shape (n_pairs,)
    The offset B of each pair's sigmoid. Empty unless ``probability=True``.
"""

MANY_LABELS = """
Parameters
----------
multi_class : {'ovo', 'ovr'}
    How more than two classes are trained: a function for each pair ('ovo'), or for each class
    against the rest ('ovr'). 'ovr' is often more accurate with many classes of few rows, as in
    text. It has no effect on two classes, or on a multi-label y.
class_weight : dict, 'balanced' or None
    A factor on the weights of each class's rows, as ``{label: factor}``. With a multi-label y the
    keys are 0 and 1, for the rows that lack a label and those that have it, in each label's own
    problem. 'balanced' gives all classes the same total weight, counting `sample_weight`; one
    against the rest or multi-label, it does so for the two sides of each problem.
    None leaves the weights as they are.

Attributes
----------
n_support_ : ndarray of shape (n_classes,)
    The number of support vectors in each class. They are stored class by class, in this order.
    A multi-label model has one number, the total.
dual_coef_ : {ndarray, sparse matrix} of shape (n_classes - 1, n_SV) or (n_classes, n_SV)
    Each support vector's signed coefficient against each of the other classes, in their order.
    One against the rest or multi-label, its coefficient in the function of each class or label.
intercept_ : ndarray of shape (n_functions,)
    The constant in each decision function. One against one has a function for each pair of
    classes, in the order (0, 1), (0, 2), ..., (1, 2), .... The others have one for each of `classes_`.
coef_ : {ndarray, sparse matrix} of shape (n_functions, n_features)
    The weight of each feature in each decision function, read-only. Only the linear kernel has it.
n_iter_ : ndarray of shape (n_functions,)
    The number of steps that the solver took for each decision function.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted. One whose rows all have weight 0 is listed, and never predicted. With a
    multi-label y, the numbers of its columns.
class_weight_ : ndarray of shape (n_classes,) or (n_classes, 2)
    The factor that `class_weight` came to for each class. Multi-label, or one against the rest and
    'balanced', each function has two: for the rest, and for its own rows.
probA_ : ndarray of shape (n_functions,)
    The slope A of each function's sigmoid ``1 / (1 + exp(A * value + B))``, with LIBSVM's signs.
    Empty unless ``probability=True``.
probB_ : ndarray of shape (n_functions,)
    The offset B of each function's sigmoid. Empty unless ``probability=True``.
multilabel_ : bool
    Whether y had a column for each label.
sparse_output_ : bool
    Whether that y was sparse, so that `predict` gives a sparse matrix.
"""

REGRESSOR = """
Attributes
----------
dual_coef_ : {ndarray, sparse matrix} of shape (n_outputs, n_SV)
    What each support vector's kernel value is multiplied by in each output's sum.
intercept_ : ndarray of shape (n_outputs,)
    The constant that is added to each sum.
coef_ : {ndarray, sparse matrix} of shape (n_outputs, n_features)
    The weight of each feature for each output, read-only. Only the linear kernel has it.
n_iter_ : int or ndarray of shape (n_outputs,)
    The number of pair steps that the solver took. An array if there are several outputs.
"""

LINEAR = """
Parameters
----------
C : float
    The cost of a training error, above 0 and finite. A larger C follows the training rows more closely.
tol : float
    The largest duality gap, as a share of the objective, at which a fit has converged.
dual : 'auto' or bool
    Accepted as scikit-learn's is. It changes nothing in widemargin's solver, which chooses its method
    from the data.
fit_intercept : bool
    Whether the model has an intercept. Without one it passes through the origin.
intercept_scaling : float
    The intercept is this times the weight of a constant feature of this value, and that weight is
    penalised like any other. Raise it if the intercept must be large.
verbose : bool or int
    Whether to print the plan of the fit and then show a progress bar, both on standard error.
max_iter : int
    A limit on the Newton steps and passes over the rows for each decision function, or -1 for none. A
    fit that reaches it gives a ConvergenceWarning and a usable model.
n_jobs : int or None
    The number of threads that fit and predict. None and -1 mean every core that the process may
    use, and -2 all but one.
max_time : float or None
    A limit on the solver's seconds. A fit that reaches it gives a ConvergenceWarning and a usable
    model. Compiling does not count, and each decision function gets one step or pass at the least.
warm_start : bool
    Whether `fit` starts from the last solution. The model is the same within `tol`. The estimator
    then also keeps a number for each training row and decision function.

Attributes
----------
duality_gap_ : float
    How far the objective can be above its optimum, as a share of it, computed in float64. It is the
    largest over the decision functions, and at most `tol` if the fit converged. NaN for a model that
    scikit-learn's solver fitted.
n_iter_ : int
    The most Newton steps and passes over the rows that a decision function took.
n_features_in_ : int
    The number of columns that `fit` was given.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if X was a data frame whose columns are all named by strings.
"""

LINEAR_CLASSIFIER = """
Parameters
----------
penalty : {'l2', 'l1'}
    The norm of the weights that is penalised. 'l1' sets many to 0, and uses scikit-learn's solver.
loss : {'squared_hinge', 'hinge'}
    What a row costs for falling short of the margin: that distance squared, or the distance itself.
multi_class : {'ovr', 'crammer_singer'}
    Whether each class is trained against the rest, or all in one problem by scikit-learn's solver.
class_weight : dict, 'balanced' or None
    A factor on the weights of each class's rows, as ``{label: factor}``. 'balanced' gives all classes
    the same total weight, counting `sample_weight`. With more than two classes a factor counts only in
    its own class's problem, as in LIBLINEAR.

Attributes
----------
coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    The weight of each feature: for the second of two classes, or else for each class.
intercept_ : ndarray of shape (1,) or (n_classes,)
    The constant in each decision function. It is 0.0 with ``fit_intercept=False``.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
probA_ : ndarray of shape (1,) or (n_classes,)
    The slope A of each function's sigmoid, as `SVC` has it. Empty unless ``probability=True``.
probB_ : ndarray of shape (1,) or (n_classes,)
    The offset B of each function's sigmoid. Empty unless ``probability=True``.
"""

LINEAR_REGRESSOR = """
Parameters
----------
epsilon : float
    The half-width of the tube, in the units of y. Errors up to this size cost nothing.
loss : {'epsilon_insensitive', 'squared_epsilon_insensitive'}
    What an error beyond the tube costs: its size, or its size squared.
random_state : int, RandomState or None
    Accepted as scikit-learn's is. It changes nothing: a fit is always repeatable.

Attributes
----------
coef_ : ndarray of shape (n_features,)
    The weight of each feature.
intercept_ : ndarray of shape (1,)
    The constant in the model. It is 0.0 with ``fit_intercept=False``.
"""

LINEAR_FIT = """
Parameters
----------
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    The training rows, which are never changed. NaN and infinity are refused. A C-ordered array or a
    CSR matrix, in float32 or float64, is not copied.
y : array-like of shape (n_samples,)
    Each row's target: a label for a classifier, a number for a regressor.
"""

LINEAR_PREDICT = """
Parameters
----------
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    Rows with the training data's columns. A Dask array gives a lazy Dask array as the result.
"""

DETECTOR = """
Parameters
----------
nu : float
    The share of the training rows to flag as outliers, in (0, 1], and the smallest share that
    are support vectors. It counts rows by weight, and is rounded down. The default flags half of
    them, so set it to the share that you expect.

Attributes
----------
offset_ : ndarray of shape (1,)
    The threshold on `score_samples`. `decision_function` is `score_samples` less this.
"""

SEARCH = """
Parameters
----------
Cs : array-like of float or None
    The values of C, the cost of a training error, to try. None searches for one automatically.
gammas : array-like of float or str, or None
    The values of the kernel's gamma to try. Each fold works out 'scale' and 'auto' from its own
    training rows. None searches for one automatically. Leave it None if the kernel has no gamma.
cv : int, splitter, iterable of splits or None
    The folds that score each setting. A number gives so many, unshuffled, and stratified for a
    classifier; it keeps each of `fit`'s `groups` in one fold. None gives five, or fewer if the
    rows or groups cannot fill five. With a multi-label y a number is not stratified, while None
    shuffles the rows and spreads the rare labels over the folds.
scoring : str, callable, list, dict or None
    The metric to maximise, which `score` uses too: one of scikit-learn's names, a function
    ``scorer(estimator, X, y)``, or a list or dict of several. None means R squared for a
    regressor, averaged over its outputs; for a classifier accuracy in which each row counts by
    its class weight; and 'f1_micro' for a multi-label y.
refit : bool, str or callable
    Whether to fit the best setting on all rows. Without that the search cannot predict. A name
    picks the deciding metric among several, which is otherwise the first. A function is given
    `cv_results_`, and returns the number of the row to use.
transformer : transformer or None
    A step before the SVM, such as ``StandardScaler()``. A clone is fitted on each fold's training
    rows, without weights, so nothing leaks from the test rows. X may then be whatever it takes.
cache_size : 'auto' or float
    Megabytes of memory for the kernel values of the whole search. 'auto' is as for one fit.
verbose : bool or int
    Whether to print the plan of the fits and then show a progress bar that counts them, both on
    standard error.
max_time : float or None
    A limit on the search's seconds, after which it warns and takes the best setting so far. The
    final fit comes on top. With a full grid it is an error if no setting was scored in time.

Attributes
----------
best_params_ : dict
    The chosen setting, by parameter name.
best_score_ : float
    Its mean score over the folds. As the best of many tries it is optimistic: for an honest
    estimate, cross-validate the whole search.
best_index_ : int
    Its row in `cv_results_`.
best_estimator_ : estimator
    The model with that setting, fitted on all rows; a Pipeline if there is a `transformer`. The
    search's `support_`, `intercept_` and the like are this model's. With ``refit=False`` it
    is absent, and so are they.
cv_results_ : dict of ndarray
    The scores and times of the settings, a row for each, under the keys that GridSearchCV uses.
    An automatic search lists only the settings that it ran on every fold.
n_splits_ : int
    The number of folds.
"""

FIT = """
Parameters
----------
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    The training rows, which are never changed. NaN and infinity are refused. With
    ``kernel='precomputed'``, the symmetric matrix of their kernel values.
y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_outputs)
    Each row's target: a label for a classifier, a number for a regressor. Several columns are
    several outputs for a regressor, and for `SVC` or `SVCCV` labels that are each 0 or 1.
sample_weight : array-like of shape (n_samples,) or None
    How many copies of itself each row stands for: 0 or more, and not necessarily whole. None
    means 1 for every row.
"""

FITTED = """
Returns
-------
self
    This estimator, fitted.
"""

PREDICT = """
Parameters
----------
X : {array-like, sparse matrix} of shape (n_samples, n_features)
    Rows with the training data's columns. With ``kernel='precomputed'``, their kernel values
    against all the training rows. A Dask array gives a lazy Dask array as the result.
"""

DECISION_VALUES = """
Returns
-------
ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
    For two classes, one value that is positive for ``classes_[1]``. For more, a score for each
    class or, with ``decision_function_shape='ovo'``, a value for each pair of classes that is
    positive for the first of the two. One against the rest or multi-label, the value of each of
    `classes_`, which is positive on its own side.
"""

PROBABILITIES = """
Returns
-------
ndarray of shape (n_samples, n_classes)
    A column for each of `classes_`. Each row adds up to 1. The likeliest class need not be the
    one that `predict` gives, since `predict` follows `class_weight` and probabilities do not.
    With many labels, each column is one label's own probability, and rows need not add up to 1.
"""

LOG_PROBABILITIES = """
Returns
-------
ndarray of shape (n_samples, n_classes)
    A column for each of `classes_`, with ``-inf`` where the probability is 0.
"""

LIBSVM_FILE = """
Parameters
----------
first_index : {1, 0}
    The feature index in the file that stands for column 0 of X.
"""

TEXTBOOK_SOLVER = """
Parameters
----------
X : array-like of shape (n_samples, n_features)
    The training rows, at most `MAX_ROWS` of them. A sparse matrix is made dense.
y : array-like of shape (n_samples,)
    Each row's label, -1 or +1. Both must occur.
C : float
    The upper bound on each alpha, which is the cost of a row on the wrong side of its margin.
kernel : str or Kernel
    The name of one of `widemargin.SVC`'s built-in kernels, or a
    `widemargin.kernels.functions.Kernel`, which can also set `degree` and `coef0`.
gamma : float or None
    The gamma of a kernel that is given by name and has one. None means
    ``1 / (n_features * X.var())``. The book's ``('rbf', sigma)`` is ``gamma=1 / sigma**2``.
random_state : int, Generator or None
    Seeds the random choice of partners. With None, each run takes its own path.
verbose : bool
    Whether to print a line for each sweep, with the pairs that moved and why others did not.

Returns
-------
Result
    The classifier, which unpacks as ``b, alphas``.
"""

TEXTBOOK_ROWS = """
Parameters
----------
X : array-like of shape (n_samples, n_features)
    Rows with the training data's columns.
"""

# scikit-learn's notebook diagram shows our entries as tooltips only if it has some page to link them to.
_GUIDE = "https://scikit-learn.org/stable/modules/svm.html"
_Documented = TypeVar("_Documented", bound=Callable[..., Any])


@functools.cache
def _parse(text: str) -> tuple[str, dict[str, dict[str, str]], str]:
    """The summary, the entries of the sections that can be shared, by name, and the sections after those."""
    summary, *parts = re.split(r"\n([A-Z][A-Za-z ]+)\n-{3,}\n", text)
    entries: dict[str, dict[str, str]] = {"Parameters": {}, "Attributes": {}, "Returns": {}}
    rest = ""
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title in entries:
            entries[title] = {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", body.strip())}
        else:
            rest += _section(title, [body.strip()])
    return summary.strip(), entries, rest


def _section(title: str, entries: Iterable[str]) -> str:
    return "\n".join(["", "", title, "-" * len(title), *entries]) if entries else ""


def compose(docstring: str, defaults: dict[str, Any], shared: Iterable[str]) -> str:
    """The docstring with the entries of the texts named. A later one overrides an earlier, and the docstring all.

    `defaults` has the signature's parameters in order, each with its default or `inspect.Parameter.empty`.
    """
    summary, own, rest = _parse(inspect.cleandoc(docstring))
    sources = [*(_parse(globals()[name])[1] for name in shared), own]
    merged = {title: {name: entry for one in sources for name, entry in one[title].items()} for title in own}
    parameters = []
    for name, default in defaults.items():
        heading, _, description = merged["Parameters"][name].partition("\n")
        if default is not inspect.Parameter.empty:
            heading += f", default={default!r}"
        parameters.append(f"{heading}\n{description}")
    others = (_section(title, merged[title].values()) for title in ("Attributes", "Returns"))
    return "".join([summary, _section("Parameters", parameters), *others, rest, "\n"])


def documented(*shared: str) -> Callable[[_Documented], _Documented]:
    """Complete a docstring from the texts with these names. It goes below any other decorator."""

    def complete(target: Any) -> Any:
        # A wheel's docstrings are whole already and name no shared text. `python -OO` drops docstrings.
        if shared and target.__doc__:
            parameters = inspect.signature(target).parameters
            defaults = {name: parameter.default for name, parameter in parameters.items() if name != "self"}
            target.__doc__ = compose(target.__doc__, defaults, shared)
        if isinstance(target, type):
            target._doc_link_module, target._doc_link_template = "widemargin", _GUIDE  # type: ignore[attr-defined]
        return target

    return complete
