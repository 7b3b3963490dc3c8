"""`widemargin svm-train`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from widemargin.cli.messages import tell
from widemargin.cli.svm_options import CommandLine, check_destination, describe_errors, speaking
from widemargin.libsvm.fields import parse_number

if TYPE_CHECKING:
    from widemargin.libsvm.training import Options

_ARITY = {f"-{letter}": 1 for letter in "stdgrcnpmehbv"} | {"-wi": 1, "-q": 0}


def svm_train(context: typer.Context) -> None:
    """Stand in for LIBSVM's svm-train.

    The model goes by default to the training file's name plus .model, in this folder.

    \b
    -s TYPE     0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
    -t KERNEL   0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed
    -d DEGREE   of the polynomial kernel (3)
    -g GAMMA    of kernels 1 to 3 (1 / the largest index)
    -r COEF0    of kernels 1 and 3 (0)
    -c COST     C, for types 0, 3 and 4 (1)
    -n NU       for types 1, 2 and 4 (0.5)
    -p EPSILON  the error that type 3 ignores (0.1)
    -m MB       memory for kernel values (100)
    -e TOL      the KKT gap at which to stop (0.001)
    -h 0|1      shrinking (1)
    -b 0|1      also fit probabilities (0)
    -wi WEIGHT  multiply C by this for the label i, as in -w1 5 or -w-1 0.2
    -v FOLDS    print a cross-validated score, and write no model
    -q          print no summary
    """
    line = CommandLine(context, _ARITY, n_files=(1, 2))
    n_folds, quiet = line.whole("-v", 0, lowest=2), line.has("-q")
    source, destination = [*line.files, Path(f"{line.files[0].name}.model")][:2]
    if not n_folds:
        check_destination(destination, source)
    options = _options(line)

    from widemargin.libsvm.machine import REGRESSORS, regression_scores
    from widemargin.libsvm.model_file import write_model
    from widemargin.libsvm.rows import read_rows
    from widemargin.libsvm.summary import summarise
    from widemargin.libsvm.training import TrainingFile

    with speaking(quiet) as say:
        data = read_rows(source)
        if n_folds > len(data.y):
            n_folds = len(data.y)
            tell(f"warning: -v asks for more folds than the {n_folds} rows, so each row is left out in turn.")
        problem = TrainingFile(data, options, lambda *fit: "" if quiet else summarise(*fit), say)
        if problem.labels is not None and len(problem.labels) == 1:
            say("WARNING: training data in only one class. The model always predicts it.\nTotal nSV = 0")
        if not n_folds:
            machine = problem.train()
            if machine.error_scale is not None:
                say(describe_errors(machine.error_scale, space=" "))
            write_model(machine, destination)
        elif options.svm_type in REGRESSORS:
            error, correlation = regression_scores(problem.cross_validate(n_folds), data.y)
            print(f"Cross Validation Mean squared error = {error:g}")
            print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
        else:
            print(
                f"Cross Validation Accuracy = {100 * (problem.cross_validate(n_folds) == data.y).mean():g}%"
            )


def _options(line: CommandLine) -> "Options":
    """As in LIBSVM, a number's range matters only where the type and the kernel use it."""
    from widemargin.execution.executor import Settings
    from widemargin.kernels.functions import USES_GAMMA, Kernel
    from widemargin.libsvm.machine import KERNELS, SVM_TYPES
    from widemargin.libsvm.training import Options

    kind, function = line.whole("-s", 0, 0, 4), KERNELS[line.whole("-t", 2, 0, 4)]
    gamma = line.number("-g", 0, lambda gamma: gamma >= 0 or function not in USES_GAMMA, "0 or more")
    degree = line.whole("-d", 3, lowest=0) if function == "poly" else int(line.number("-d", 3))
    is_hard = kind in (0, 3) and line.values("-c") == ["inf"]
    C = math.inf if is_hard else line.number("-c", 1, lambda C: C > 0 or kind in (1, 2), "above 0")
    nu = line.number("-n", 0.5, lambda nu: 0 < nu <= 1 or kind in (0, 3), "above 0 and at most 1")
    epsilon = line.number("-p", 0.1, lambda epsilon: epsilon >= 0 or kind != 3, "0 or more")
    settings = Settings(
        tol=line.number("-e", 1e-3, lambda tol: tol > 0, "above 0"),
        shrinking=bool(line.whole("-h", 1, 0, 1)),
        cache_megabytes=line.number("-m", 100, lambda size: 0 < size < 1e12, "a size in megabytes"),
    )
    weights = _class_weights(line)
    if weights and kind != 0:
        tell("warning: the -w options have no effect except with -s 0.")
        weights = {}
    kernel = Kernel(function, float(gamma), float(line.number("-r", 0)), degree)
    return Options(
        SVM_TYPES[kind], kernel, C, nu, epsilon, weights, bool(line.whole("-b", 0, 0, 1)), settings
    )


def _class_weights(line: CommandLine) -> dict[int, float]:
    """A label named twice gets the product, as in LIBSVM."""
    weights: dict[int, float] = {}
    for option, values in line.given:
        if option.startswith("-w"):
            label, weight = int(float(option[2:])), parse_number(values[0], option)
            if not 0 <= weight <= 1e150:
                raise ValueError(f"{option} is {values[0]}, but must be from 0 to 1e150.")
            weights[label] = weights.get(label, 1) * weight
    return weights
