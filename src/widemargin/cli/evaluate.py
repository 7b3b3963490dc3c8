"""`widemargin evaluate`."""

import json
from typing import TYPE_CHECKING

from widemargin.cli.inputs import load_model, read_with_answers, with_reading_options
from widemargin.cli.messages import (
    announcing_compilation,
    show_summary,
    show_table,
    tell,
    training_rows_warning,
)
from widemargin.cli.options import AsJson, DeviceName, DeviceOption, InputFile, ModelFile, TargetOption

if TYPE_CHECKING:
    from widemargin.tables.table import Reading

# More classes than this would make the confusion matrix wider than a terminal.
_MATRIX_CLASSES = 10


@with_reading_options
def evaluate(
    model_file: ModelFile,
    file: InputFile,
    reading: "Reading",
    target: TargetOption = None,
    device: DeviceOption = DeviceName.cpu,
    as_json: AsJson = False,
) -> None:
    """Score a model against the answers in FILE."""
    from widemargin.report.wording import describe_scores
    from widemargin.tables.evaluation.fingerprints import seen_rows
    from widemargin.tables.evaluation.scores import score_model
    from widemargin.tables.model import has_support

    model = load_model(model_file, device.value)
    with announcing_compilation():
        X, truth = read_with_answers(model, file, reading, target)
        figures = score_model(model, X, model.predict_encoded(X), truth)
    figures["training_rows"] = int(seen_rows(model, X).sum()) if has_support(model.estimator) else None
    if figures["training_rows"] and truth is not None:
        tell(f"warning: {training_rows_warning(figures['training_rows'], figures['rows'])}")
    if as_json:
        print(json.dumps(figures, allow_nan=False))
        return
    if classes := figures.get("classes"):
        shown = len(classes) if len(classes) <= _MATRIX_CLASSES else 0
        heading = [
            "Class",
            "Rows",
            "Precision",
            "Recall",
            "F1",
            *(f"as {each['label']}" for each in classes[:shown]),
        ]
        rows = [
            [each["label"], f"{each['rows']:,}"]
            + [f"{each[key]:.3f}" for key in ("precision", "recall", "f1")]
            + [f"{count:,}" for count in counts[:shown]]
            for each, counts in zip(classes, figures["confusion_matrix"], strict=True)
        ]
        show_table(heading, rows)
    show_summary(describe_scores(figures))
