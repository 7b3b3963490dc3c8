"""The options that say how to read a data file, and reading one for a model."""

import functools
import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from widemargin.files import naming

if TYPE_CHECKING:
    from widemargin.arrays import Array, Rows
    from widemargin.tables.model import TableModel
    from widemargin.tables.table import Reading

DecimalMark = StrEnum("DecimalMark", ["point", "comma"])


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise BadParameter(f"{name!r} is not an encoding, such as cp1252, gbk or cp932.") from None
    return name


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " ", "none": "\n"}.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r':
        raise BadParameter(f"{text!r} is not one character, 'tab', 'space' or 'none'.")
    return separator


def _reading(
    encoding: Annotated[str, Option(parser=_encoding, metavar="NAME", help="Of a text file.")] = "UTF-8",
    separator: Annotated[
        str | None, Option(parser=_separator, metavar="CHAR", help="A character, 'tab', 'space' or 'none'.")
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook. Default: the largest.")] = None,
    decimal: Annotated[DecimalMark | None, Option(case_sensitive=False, help="The decimal mark.")] = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="In 01/02/2024.")] = None,
    first_index: Annotated[
        int | None, Option(min=0, max=1, metavar="0|1", help="Where a LIBSVM file's indices count from.")
    ] = None,
    blank: Annotated[
        list[str] | None,
        Option(metavar="TOKEN", help='What marks a blank, in place of NA, ? and so on. "" if nothing does.'),
    ] = None,
) -> "Reading":
    from widemargin.tables.table import Reading

    mark = decimal and {"point": ".", "comma": ","}[decimal]
    blanks = tuple(re.sub(r"(?<=\d)\.0+$", "", token.strip()) for token in blank) if blank else None
    return Reading(encoding, separator, header, sheet, mark, day_first, first_index, blanks)


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options of `_reading` in place of a command's `reading` parameter."""
    options = inspect.signature(_reading).parameters

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(reading=_reading(**{name: arguments.pop(name) for name in options}), **arguments)

    own = [
        parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"
    ]
    parameters = [*own, *options.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def load_model(path: Path, device: str = "cpu") -> "TableModel":
    from widemargin import load
    from widemargin.tables.model import TableModel

    model = load(path)
    model = model if isinstance(model, TableModel) else TableModel.around(model)
    if hasattr(model.estimator, "device"):
        model.estimator.set_params(device=device)
    return model


def read_with_answers(
    model: "TableModel", file: Path, reading: "Reading", target: str | None
) -> tuple["Rows", "Array | None"]:
    """The encoded rows that have an answer, and those answers. Outliers have none."""
    from widemargin.tables.evaluation.scores import rows_with_answers

    data = model.read(file, reading)
    with naming(file):
        X = model.encode(data)
        if model.task == "outliers":
            if target:
                raise ValueError("an outlier model has no target, so --target does not apply.")
            return X, None
        if (truth := model.answers(data, target)) is None:
            name = repr(model.target.name) if model.target.name else "column"
            raise ValueError(
                f"found no target {name} to score against. Add that column, or name it with --target."
            )
        return rows_with_answers(X, truth)
