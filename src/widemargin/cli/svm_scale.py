"""`widemargin svm-scale`."""

import itertools
import sys
from pathlib import Path

import typer

from widemargin.cli.messages import announcing_compilation, tell
from widemargin.cli.svm_options import CommandLine, check_destination
from widemargin.libsvm.fields import parse_number


def svm_scale(context: typer.Context) -> None:
    """Stand in for LIBSVM's svm-scale.

    \b
    -l LOWER        what each feature's least value becomes (-1)
    -u UPPER        what its greatest becomes (1)
    -y LOWER UPPER  scale the labels too
    -s FILE         save the ranges
    -r FILE         use saved ranges, and their limits
    """
    line = CommandLine(context, {"-l": 1, "-u": 1, "-y": 2, "-s": 1, "-r": 1}, n_files=(1,))
    [source], save, restore = line.files, line.values("-s"), line.values("-r")
    limits = _ordered("-l and -u", line.number("-l", -1), line.number("-u", 1))
    words = line.values("-y")
    label_limits = _ordered("-y", *(parse_number(word, "-y") for word in words)) if words else None
    if save and restore:
        raise ValueError("-s and -r cannot be used together.")
    if save:
        check_destination(Path(save[0]), source)

    import numpy as np

    from widemargin.libsvm.rows import read_rows
    from widemargin.libsvm.scaling import feature_ranges, read_ranges, scale_rows, write_ranges

    with announcing_compilation():
        data = read_rows(source)
    ranges = read_ranges(restore[0]) if restore else feature_ranges(data.X, limits)
    if label_limits and ranges.labels is None:
        ranges = ranges._replace(labels=(label_limits, (data.y.min(), data.y.max())))
    if restore and len(unseen := np.setdiff1d(data.X.indices, ranges.indices)):
        listed = ", ".join(map(str, unseen[:10])) + (", ..." if len(unseen) > 10 else "")
        tell(
            f"warning: {restore[0]} has no range for {len(unseen)} feature(s), which are left out: {listed}."
        )

    parts, n_values = scale_rows(data, ranges), 0
    # Taken early, so that a fault in the data leaves no range file.
    first = next(parts)
    if save:
        write_ranges(ranges, save[0])
    for text, count in itertools.chain([first], parts):
        sys.stdout.write(text)
        n_values += count
    sys.stdout.flush()
    if n_values > data.X.nnz:
        tell(
            f"warning: scaling turned {data.X.nnz} stored values into {n_values}. "
            "Features that are never negative stay sparse with -l 0."
        )


def _ordered(options: str, lower: float, upper: float) -> tuple[float, float]:
    if not lower < upper:
        raise ValueError(f"{options} must give a lower limit below the upper, not {lower:g} and {upper:g}.")
    return lower, upper
