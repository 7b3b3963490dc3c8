"""`widemargin report`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from widemargin.cli.inputs import load_model, read_with_answers, with_reading_options
from widemargin.cli.messages import announcing_compilation, tell
from widemargin.cli.options import InputFile, ModelFile, TargetOption, check_output, check_output_kind
from widemargin.files import write_atomically

if TYPE_CHECKING:
    from widemargin.tables.table import Reading


@with_reading_options
def report(
    model_file: ModelFile,
    file: InputFile,
    reading: "Reading",
    output: Annotated[Path, Option("-o", "--output", metavar="PAGE", help="The page to write.")] = Path(
        "report.html"
    ),
    target: TargetOption = None,
) -> None:
    """Write one offline page about a model and how it does on FILE."""
    check_output(output, model_file, file)
    check_output_kind(output, ".html")

    from widemargin.report.model_report import model_report

    model = load_model(model_file)
    with announcing_compilation():
        with warnings.catch_warnings(record=True) as caught:
            X, truth = read_with_answers(model, file, reading, target)
        notes = [str(warning.message) for warning in caught]
        for note in notes:
            tell(f"warning: {note}")
        page = model_report(model, X, truth, model_file.name, file.name, notes)
    with write_atomically(output) as destination:
        destination.write(page.encode(errors="replace"))
    tell(f"Wrote {output}.")
