"""Checks of options that several commands share. They run before any slow work."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `widemargin train` wrote.")]
DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet or LIBSVM text.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Answers = Annotated[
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
        from widemargin.kernels.card import Card

        Card()
    return device


Device = Annotated[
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
    if output.is_file() and any(map(output.samefile, inputs)):
        raise ValueError(f"{output} is an input, and would be overwritten. Give -o another name.")
