"""Checks of options that several commands share. They run before any slow work."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

TABLE_OUTPUTS = (".csv", ".tsv", ".xlsx", ".parquet", ".pq")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `widemargin train` wrote.")]
InputFile = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="CSV, Excel, Parquet, Feather, JSON, ARFF or LIBSVM text. - is standard input."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
TargetOption = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="COLUMN", help="The column of answers, if its name is not the training file's."
    ),
]


class DeviceName(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


def _usable(device: DeviceName) -> DeviceName:
    if device == DeviceName.cuda:
        from widemargin.operators.cuda_device import CudaDevice

        CudaDevice()
    return device


DeviceOption = Annotated[
    DeviceName, typer.Option(case_sensitive=False, callback=_usable, help="'cuda' is an NVIDIA GPU.")
]


def positive_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise typer.BadParameter(f"{text!r} is not a positive number, such as 10, 0.5 or 1e-3.")
    return number


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse an output that would replace an input, or that has no folder to go in."""
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give -o the name of a file.")
    if not output.parent.is_dir():
        raise ValueError(f"cannot write {output}: there is no folder {output.parent}.")
    files = [each for each in inputs if str(each) != "-"]
    if any(each.is_dir() and output.resolve().is_relative_to(each.resolve()) for each in files):
        raise ValueError(f"{output} is in the folder that is read, and would spoil it. Give -o another name.")
    if output.is_file() and any(map(output.samefile, files)):
        raise ValueError(f"{output} is an input, and would be overwritten. Give -o another name.")
    if output.suffix.lower() in (".gz", ".bz2", ".xz"):
        raise ValueError(f"{output} would not be compressed. Leave out {output.suffix}.")


def check_output_kind(output: Path, suffix: str) -> None:
    """Refuse a data file's name for an output of another kind: it would not open, and may replace someone's data."""
    unwritten = [".xlsm", ".xlsb", ".xls", ".ods", ".arff", ".jsonl"]
    if output.suffix.lower() in [*unwritten, *([".json", ".zip"] if suffix == ".csv" else TABLE_OUTPUTS)]:
        raise ValueError(
            f"the output is not a {output.suffix} file. Give -o a name such as {output.with_suffix(suffix)}."
        )
