"""What counts as a number, and as a whole file, in LIBSVM's formats."""

import math
import re

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def parse_number(text: str, role: str) -> float:
    """A finite decimal number. Python's `float` alone would also take "nan", "inf" and "1_000"."""
    if NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    raise ValueError(f"{role} is {quoted(text) if text else 'empty'}, but must be a finite number.")


def require_ending(lines: list[str]) -> None:
    """For a file that a program wrote, split at each newline. A number that was cut short is still a number."""
    if lines[-1].strip():
        raise ValueError(
            f"line {len(lines)} has no line ending, so the file was probably cut short. "
            "Copy it again or, if it is whole, end that line."
        )


def quoted(text: str) -> str:
    """Text from a file, made short and printable for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")
