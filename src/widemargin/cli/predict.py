"""`widemargin predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from widemargin.cli.messages import announcing_compilation, show_summary, tell
from widemargin.cli.options import Device, DeviceName, FirstIndex, check_output
from widemargin.files import is_stream, write_atomically


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `widemargin train` wrote.")],
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="LIBSVM text, or a table with or without the label last.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="OUT", help="Write here rather than to standard output."),
    ] = None,
    first_index: FirstIndex = None,
    device: Device = DeviceName.cpu,
) -> None:
    """Predict a label for each row of FILE, one a line."""
    if output:
        check_output(output, model, file)

    import numpy as np

    from widemargin import load
    from widemargin.cli.summaries import describe_accuracy
    from widemargin.cli.widths import match_widths
    from widemargin.tables.examples import Layout, read_for_prediction

    estimator = load(model).set_params(device=device.value)
    layout = Layout(**getattr(estimator, "file_layout_", {}))
    if first_index is not None:
        layout = replace(layout, first_index=first_index)
    with announcing_compilation():
        X, labels = read_for_prediction(file, estimator.n_features_in_, layout)
        predictions = estimator.predict(match_widths(estimator, X))

    text = "".join(f"{prediction}\n" for prediction in predictions.tolist())
    if output:
        with write_atomically(output) as destination:
            destination.write(text.encode())
    else:
        print(text, end="", flush=True)

    if labels is not None and hasattr(estimator, "classes_"):
        unknown = set(np.unique(labels).tolist()) - set(estimator.classes_.tolist())
        if unknown:
            tell(f"warning: {file} has labels that the model never predicts, such as {min(unknown):.15g}.")
        accuracy = describe_accuracy(predictions.astype(object), labels)
        show_summary({"Accuracy": accuracy}, stderr=output is None or is_stream(output))
