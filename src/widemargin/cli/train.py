"""`widemargin train`."""

import json
import re
import sys
from enum import StrEnum
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from widemargin.cli.inputs import with_reading_options
from widemargin.cli.messages import announcing_compilation, show_summary, show_table, tell
from widemargin.cli.options import (
    AsJson,
    DeviceName,
    DeviceOption,
    InputFile,
    check_output,
    check_output_kind,
    positive_number,
)
from widemargin.files import is_stream, naming

if TYPE_CHECKING:
    from widemargin.tables.table import Reading

KernelName = StrEnum("KernelName", ["linear", "poly", "rbf", "sigmoid"])
TaskName = StrEnum("TaskName", ["classification", "regression", "outliers"])
MetricName = StrEnum(
    "MetricName",
    ["accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "average_precision", "r2", "rmse", "mae"],
)


def _gamma(text: str) -> str | float:
    return text.lower() if text.lower() in ("scale", "auto") else positive_number(text)


def _share(text: str) -> float:
    if (share := positive_number(text)) > 1:
        raise BadParameter(f"{text!r} is not a share of the rows, such as 0.05.")
    return share


def _task(text: str) -> str:
    """Any start of a task's name will do, such as "outlier"."""
    for task in TaskName:
        if text and task.startswith(text.lower()):
            return task.value
    raise BadParameter(f"{text!r} is not one of {', '.join(TaskName)}.")


def _metric(text: str) -> str:
    name = text.lower().replace("-", "_").replace(" ", "_")
    name = {"auc": "roc_auc", "f1": "macro_f1", "f1_macro": "macro_f1"}.get(name, name)
    if name not in MetricName.__members__:
        raise BadParameter(f"{text!r} is not one of {', '.join(MetricName)}.")
    return name


def _class_weight(text: str) -> str | dict[str, float]:
    if text.lower() in ("balanced", "none"):
        return text.lower()
    # A label may have commas and equals signs of its own, as in "<=50K".
    pairs = re.findall(r"(.*?[^<>=])=([^,=]*\d)\s*(?:,|$)", text)
    if not pairs or not text.rstrip().endswith(pairs[-1][1]):
        raise BadParameter(f"{text!r} is not 'balanced', 'none' or a list such as fraud=10,ok=1.")
    return {label.strip(): positive_number(weight) for label, weight in pairs}


@with_reading_options
def train(
    file: InputFile,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    reading: "Reading",
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="What to predict: a name, or a position from 1. Default: the last."),
    ] = None,
    task: Annotated[
        str | None,
        Option("--task", parser=_task, metavar="TASK", help="classification, regression or outliers."),
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows that agree here in one fold.")
    ] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Tune and score on later rows. Takes year,month,day too. Default: if the rows are in date order.",
        ),
    ] = None,
    shuffle: Annotated[
        bool, Option("--shuffle", help="Shuffle the folds, even if the rows are in date order or are copies.")
    ] = False,
    metric: Annotated[
        str | None, Option(parser=_metric, metavar="NAME", help=f"What to tune for: {', '.join(MetricName)}.")
    ] = None,
    class_weight: Annotated[
        str | None,
        Option(
            parser=_class_weight,
            metavar="WEIGHTS",
            help="'balanced', 'none' or fraud=10,ok=1. Default: balanced if a class is rare.",
        ),
    ] = None,
    number: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read as numbers. Takes a,b,c too.")
    ] = None,
    category: Annotated[list[str] | None, Option(metavar="COLUMN", help="Read as categories.")] = None,
    date: Annotated[list[str] | None, Option(metavar="COLUMN", help="Read as dates.")] = None,
    text: Annotated[list[str] | None, Option(metavar="COLUMN", help="Read as free text.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave out.")] = None,
    scale: Annotated[bool, Option(help="Standardise numbers.")] = True,
    match_case: Annotated[
        bool, Option("--match-case", help="Take 'a' and 'A' for different categories.")
    ] = False,
    kernel: Annotated[
        KernelName | None, Option(case_sensitive=False, help="Default: linear or rbf, tuned.")
    ] = None,
    C: Annotated[
        float | None,
        Option("-C", parser=positive_number, metavar="X", help="The cost of an error. Default: tuned."),
    ] = None,
    gamma: Annotated[
        float | None, Option(parser=_gamma, metavar="X", help="A number, 'scale' or 'auto'. Default: tuned.")
    ] = None,
    epsilon: Annotated[
        float | None,
        Option(
            parser=positive_number,
            metavar="X",
            help="For regression: the error that is free. Default: tuned.",
        ),
    ] = None,
    nu: Annotated[
        float | None,
        Option(parser=_share, metavar="X", help="For outliers: the share to flag. Default: 0.05."),
    ] = None,
    probabilities: Annotated[
        bool, Option(help="Calibrate a classifier, for `predict --probabilities`.")
    ] = True,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Shuffles the folds.")] = 0,
    device: DeviceOption = DeviceName.cpu,
    as_json: AsJson = False,
) -> None:
    """Encode FILE's columns, tune a model, and save it."""
    check_output(output, file)
    check_output_kind(output, ".model")
    if shuffle and time is not None:
        raise BadParameter("it cannot go with --time.", param_hint="--shuffle")
    if gamma is not None and kernel == "linear":
        tell("warning: the linear kernel has no gamma, so --gamma has no effect.")
    start, aside = perf_counter(), as_json or is_stream(output)

    from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
    from widemargin.tables.encoding.default_target import check_default_target
    from widemargin.tables.features.inference import LEFT_OUT
    from widemargin.tables.files.layout import FileHints
    from widemargin.tables.files.reading import read_data

    chosen = {"number": number, "category": category, "date": date, "text": text, LEFT_OUT: ignore}
    kinds = [(column, kind) for kind, columns in chosen.items() for column in columns or []]
    column_options = ColumnOptions(target, task, group, kinds, scale, match_case)  # type: ignore[arg-type]
    with announcing_compilation():
        data = read_data(file, reading, FileHints(column_options.names))
        with naming(file):
            check_default_target(data, column_options)
            dataset = encode_dataset(data, column_options)

        from widemargin import save
        from widemargin.report.wording import describe_columns, describe_model
        from widemargin.tables.training import TrainingOptions, check_options, train_model

        options = TrainingOptions(
            kernel=kernel and kernel.value,
            C=C,
            gamma=gamma,
            epsilon=epsilon,
            nu=nu,
            metric=metric,
            class_weight=class_weight,
            time=time,
            shuffle=shuffle,
            probabilities=probabilities,
            seed=seed,
            device=device.value,
            verbose=sys.stderr.isatty(),
        )
        check_options(dataset.target.task, options)
        show_table(("Column", "Read as", "Detail"), describe_columns(dataset.columns), stderr=aside)
        model = train_model(dataset, options)
    save(model, output)
    facts = {"Time": f"{perf_counter() - start:.1f} s", "Saved to": str(output)}
    show_summary(describe_model(model.summary) | facts, stderr=aside)
    for warning in model.summary["cautions"]:
        tell(f"warning: {warning['message']}")
    if as_json:
        print(json.dumps(model.summary, allow_nan=False))
