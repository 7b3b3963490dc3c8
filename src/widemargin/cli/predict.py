"""`widemargin predict`."""

import csv
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from widemargin.cli.inputs import load_model, with_reading_options
from widemargin.cli.messages import announcing_compilation, show_summary, tell
from widemargin.cli.options import DataFile, Device, DeviceName, ModelFile, check_output, check_output_kind
from widemargin.files import is_stream, naming, write_atomically
from widemargin.libsvm.fields import NUMBER

if TYPE_CHECKING:
    from widemargin.arrays import Array
    from widemargin.tables.model import TableModel
    from widemargin.tables.reading import Data
    from widemargin.tables.table import Reading


@with_reading_options
def predict(
    model_file: ModelFile,
    file: DataFile,
    reading: "Reading",
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="OUT", help="Write here rather than to standard output."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class's probability.")
    ] = False,
    device: Device = DeviceName.cpu,
) -> None:
    """Predict each row of FILE, one a line, in order."""
    if output:
        check_output(output, model_file, file)
        check_output_kind(output, ".csv")
    model = load_model(model_file, device.value)
    if probabilities:
        model.check_probabilities()
    with announcing_compilation():
        data = model.read(file, reading)
        with naming(file):
            X = model.encode(data)
        predictions = model.predict_encoded(X)
        header, columns = ["prediction"], [list(map(_inert, predictions.tolist()))]
        if probabilities:
            header += [f"probability_{label}" for label in model.classes_.tolist()]
            columns += model.estimator.predict_proba(X).T.tolist()

    suffix = output.suffix.lower() if output else ""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
    if probabilities or suffix in (".csv", ".tsv"):
        writer.writerow(header)
    writer.writerows(zip(*columns, strict=True))
    if output:
        with write_atomically(output) as destination:
            destination.write(text.getvalue().encode())
    else:
        sys.stdout.buffer.write(text.getvalue().encode())
        sys.stdout.flush()
    if facts := _score(model, data, predictions):
        show_summary(facts, stderr=output is None or is_stream(output))


def _inert(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    is_formula = (
        isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r" and not NUMBER.fullmatch(value)
    )
    return f"'{value}" if is_formula else value


def _score(model: "TableModel", data: "Data", predictions: "Array") -> dict[str, str]:
    """The score, if the file has its own answers. A fault in them does not spoil the predictions."""
    from widemargin.report.wording import describe_accuracy
    from widemargin.tables.scores import main_score
    from widemargin.tables.target import is_filled

    try:
        truth = model.answers(data)
    except ValueError as error:
        tell(f"warning: no score, because {error}")
        return {}
    if truth is None or not (filled := is_filled(truth)).any():
        return {}
    score, count = main_score(model.task, predictions[filled], truth[filled]), int(filled.sum())
    if score is None:
        return {}
    if model.task == "regression":
        return {"R\N{SUPERSCRIPT TWO}": f"{score:.4f} ({count:,} rows)"}
    return {"Accuracy": describe_accuracy(round(score * count), count)}
