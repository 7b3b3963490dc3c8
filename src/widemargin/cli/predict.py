"""`widemargin predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from widemargin.cli.inputs import load_model, with_reading_options
from widemargin.cli.messages import announcing_compilation, show_summary, tell, training_rows_warning
from widemargin.cli.options import (
    TABLE_OUTPUTS,
    DeviceName,
    DeviceOption,
    InputFile,
    ModelFile,
    check_output,
    check_output_kind,
)
from widemargin.files import is_stream, naming

if TYPE_CHECKING:
    from widemargin.arrays import Array, Rows
    from widemargin.tables.files.reading import Data
    from widemargin.tables.model import TableModel
    from widemargin.tables.table import Reading


@with_reading_options
def predict(
    model_file: ModelFile,
    file: InputFile,
    reading: "Reading",
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="Text, .csv, .tsv, .xlsx or .parquet. Default: standard output.",
        ),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class's probability.")
    ] = False,
    scores: Annotated[
        bool, Option("--scores", help="Add an outlier model's score, as any output with a header does.")
    ] = False,
    with_input: Annotated[bool, Option("--with-input", help="Put FILE's own columns first.")] = False,
    device: DeviceOption = DeviceName.cpu,
) -> None:
    """Predict each record of FILE, one a line, in order."""
    if output:
        check_output(output, model_file, file)
        check_output_kind(output, ".csv")
    model = load_model(model_file, device.value)
    if probabilities:
        model.check_probabilities()
    if scores and model.task != "outliers":
        raise ValueError(f"--scores is for outliers, but this model is for {model.task}.")
    is_table = output is not None and output.suffix.lower() in TABLE_OUTPUTS
    has_header = is_table or probabilities or scores or with_input

    from widemargin.tables.files.writing import write_predictions
    from widemargin.tables.table import Table

    with announcing_compilation():
        whole = model.read(file, reading, every_record=True)
        with naming(file):
            if with_input and not isinstance(whole, Table):
                raise ValueError("this is LIBSVM text, which has no columns for --with-input to write.")
            data, is_usable = _usable(model, whole)
            X = model.encode(data)
        results = {"prediction": model.predict_encoded(X)}
        if probabilities:
            names = (f"probability_{label}" for label in model.classes_.tolist())
            results |= dict(zip(names, model.estimator.predict_proba(X).T, strict=True))
        if has_header and model.task == "outliers":
            results["outlier_score"] = 0 - model.estimator.decision_function(X)
    beside = whole if with_input and isinstance(whole, Table) else None
    write_predictions(results, is_usable, beside, output, has_header)
    if facts := _score(model, data, X, results["prediction"]):
        show_summary(facts, stderr=output is None or is_stream(output))


def _usable(model: "TableModel", data: "Data") -> tuple["Data", "Array"]:
    """The records that can be predicted, and which they are."""
    import numpy as np

    from widemargin.tables.table import Table

    if not isinstance(data, Table):
        return data, np.ones(data.X.shape[0], bool)
    had_header = getattr(model.encoding, "has_header", False)
    if data.has_header and not had_header and data.reading.headings is not None and not data.reading.header:
        tell("warning: the first row is taken as a header. If it is a record, add --no-header.")
    faults = {line: reason or "where every cell is empty" for line, reason in data.faults.items()}
    faults |= model.encoding.unusable(data.take(~np.isin(data.lines, list(faults))))
    if not (is_usable := ~np.isin(data.lines, list(faults))).any():
        raise ValueError(
            f"found nothing to predict, starting at {data.place([min(faults)])}, {faults[min(faults)]}."
        )
    data.warn_of_lines("no prediction for", faults)
    return data.take(is_usable), is_usable


def _score(model: "TableModel", data: "Data", X: "Rows", predictions: "Array") -> dict[str, str]:
    """The score, if the file has its own answers. A fault in them does not spoil the predictions."""
    from widemargin.report.wording import describe_accuracy
    from widemargin.tables.evaluation.fingerprints import seen_rows
    from widemargin.tables.evaluation.scores import main_score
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
    seen = int(seen_rows(model, X)[filled].sum())
    note = {"Note": training_rows_warning(seen, count)} if seen else {}
    if model.task == "regression":
        return {"R\N{SUPERSCRIPT TWO}": f"{score:.4f} ({count:,} rows)"} | note
    return {"Accuracy": describe_accuracy(round(score * count), count)} | note
