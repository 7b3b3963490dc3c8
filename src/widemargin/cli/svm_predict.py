"""`widemargin svm-predict`."""

import zipfile

import typer

from widemargin.cli.svm_options import CommandLine, check_destination, describe_errors, speaking
from widemargin.files import write_atomically


def svm_predict(context: typer.Context) -> None:
    """Stand in for LIBSVM's svm-predict.

    \b
    -b 0|1  also write probabilities, from a model trained with -b 1 (0)
    -q      print no score
    """
    line = CommandLine(context, {"-b": 1, "-q": 0}, n_files=(3,))
    probabilities = bool(line.whole("-b", 0, 0, 1))
    source, model_file, destination = line.files
    check_destination(destination, source, model_file)
    if model_file.is_file() and zipfile.is_zipfile(model_file):
        raise ValueError(
            f"{model_file} is not a LIBSVM model. One from `widemargin train` is for `widemargin predict`."
        )

    from widemargin.compiled.threads import thread_count
    from widemargin.libsvm.machine import REGRESSORS, regression_scores
    from widemargin.libsvm.model_file import read_model
    from widemargin.libsvm.rows import read_rows

    with speaking(line.has("-q")) as say:
        machine, data = read_model(model_file), read_rows(source)
        if probabilities and not machine.has_probabilities:
            raise ValueError(f"{model_file} has no probabilities. Train it with -b 1, or predict without.")
        if machine.has_probabilities and not probabilities:
            say("Model supports probability estimates, but disabled in prediction.")
        elif machine.error_scale is not None:
            say(describe_errors(machine.error_scale, space=""))
        data.refuse_huge_numbers()
        model, X = machine.model, data.X
        if model.kernel.is_precomputed:
            X = data.kernel_values(model.support.max(initial=-1) + 1)
        predictions, chances = machine.predict(X, thread_count(None), probabilities)

        lines = [f"{prediction:.17g}" for prediction in predictions.tolist()]
        if chances is not None:
            names = (
                "label normal outlier"
                if machine.labels is None
                else " ".join(map(str, ["labels", *machine.labels]))
            )
            columns = " %g" * chances.shape[1]
            lines = [
                names,
                *(head + columns % tuple(row.tolist()) for head, row in zip(lines, chances, strict=True)),
            ]
        with write_atomically(destination) as file:
            file.write("\n".join([*lines, ""]).encode())

        if machine.svm_type in REGRESSORS:
            error, correlation = regression_scores(predictions, data.y)
            say(f"Mean squared error = {error:g} (regression)")
            say(f"Squared correlation coefficient = {correlation:g} (regression)")
        else:
            right, total = int((predictions == data.y).sum()), len(data.y)
            say(f"Accuracy = {right / total * 100:g}% ({right}/{total}) (classification)")
