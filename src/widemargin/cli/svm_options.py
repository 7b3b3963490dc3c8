"""Command lines in the manner of LIBSVM's tools, whose -h is not help and whose -w1 has a label in its name."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer

from widemargin.cli.messages import announcing_compilation
from widemargin.cli.options import check_output
from widemargin.libsvm.fields import parse_number, quoted

_WEIGHT = re.compile(r"-w[-+]?\d{1,10}(\.0*)?", re.ASCII)


def as_typed(files: str) -> dict[str, Any]:
    """Settings for `app.command` under which Typer knows only --help, and hands over every other word."""
    settings = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": ["--help"]}
    return {"context_settings": settings, "options_metavar": f"[OPTIONS] {files}"}


class CommandLine:
    """`arity` gives each option's count of values. "-wi" stands for -w followed by any label."""

    def __init__(self, context: typer.Context, arity: dict[str, int], n_files: tuple[int, ...]) -> None:
        # Every occurrence, in order.
        self.given: list[tuple[str, list[str]]] = []
        self.files: list[Path] = []
        words = list(context.args)
        while words:
            word = words.pop(0)
            if not word.startswith("-"):
                self.files.append(Path(word))
                continue
            count = arity.get("-wi" if _WEIGHT.fullmatch(word) else word)
            if count is None or word == "-wi":
                raise ValueError(f"there is no option {quoted(word)}. See {context.command_path} --help.")
            if len(words) < count:
                raise ValueError(
                    f"{word} must be followed by {'a value' if count == 1 else f'{count} values'}."
                )
            self.given.append((word, words[:count]))
            del words[:count]
        if len(self.files) not in n_files:
            print(context.get_help())
            raise ValueError(
                f"expected {' or '.join(map(str, n_files))} file name(s), but found {len(self.files)}."
            )

    def values(self, option: str) -> list[str] | None:
        """As in LIBSVM, the last occurrence counts."""
        return dict(self.given).get(option)

    def has(self, option: str) -> bool:
        return self.values(option) is not None

    def number(
        self, option: str, default: float, allowed: Callable[[float], Any] = lambda _: True, what: str = ""
    ) -> float:
        if (values := self.values(option)) is None:
            return default
        if not allowed(number := parse_number(values[0], option)):
            raise ValueError(f"{option} is {values[0]}, but must be {what}.")
        return number

    def whole(self, option: str, default: int, lowest: int, highest: int = 2**31 - 1) -> int:
        what = f"a whole number from {lowest} " + ("up" if highest == 2**31 - 1 else f"to {highest}")
        return int(self.number(option, default, lambda n: n.is_integer() and lowest <= n <= highest, what))


def check_destination(output: Path, *inputs: Path) -> None:
    try:
        check_output(output, *inputs)
    except ValueError as error:
        # These commands have no -o.
        raise ValueError(str(error).replace("Give -o", "Give the output")) from None


@contextlib.contextmanager
def speaking(quiet: bool) -> Iterator[Callable[[str], None]]:
    """A function that prints, unless -q was given."""
    with contextlib.nullcontext() if quiet else announcing_compilation():
        yield lambda text: None if quiet else print(text)


def describe_errors(scale: float, space: str) -> str:
    """`svm-train` puts a space before the number, and `svm-predict` does not."""
    return (
        "Prob. model for test data: target value = predicted value + z,\n"
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={space}{scale:g}"
    )
