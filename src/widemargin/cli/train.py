"""`widemargin train`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from widemargin.cli.messages import announcing_compilation, show_summary, tell
from widemargin.cli.options import Device, DeviceName, FirstIndex, check_output, positive_number
from widemargin.files import is_stream, naming

if TYPE_CHECKING:
    from widemargin.arrays import Array, Vector

# There is one fit for each pair of classes: half a million at this limit.
MAX_CLASSES = 1000


class KernelName(StrEnum):
    linear = "linear"
    poly = "poly"
    rbf = "rbf"
    sigmoid = "sigmoid"


def _gamma(text: str) -> str | float:
    return text.lower() if text.lower() in ("scale", "auto") else positive_number(text)


def train(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="LIBSVM text, or a table of numbers with the label last.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    kernel: Annotated[KernelName, typer.Option(case_sensitive=False, help="The kernel.")] = KernelName.rbf,
    C: Annotated[
        float, typer.Option("-C", parser=positive_number, metavar="X", help="The cost of a margin violation.")
    ] = 1.0,
    gamma: Annotated[
        float | None,
        typer.Option(parser=_gamma, metavar="X", help="A number, 'scale' (the default) or 'auto'."),
    ] = None,
    first_index: FirstIndex = None,
    device: Device = DeviceName.cpu,
) -> None:
    """Train a classifier on FILE and save it."""
    check_output(output, file)
    if gamma is not None and kernel == KernelName.linear:
        tell("warning: the linear kernel has no gamma, so --gamma has no effect.")

    from widemargin.tables.examples import read_for_training

    with announcing_compilation():
        examples = read_for_training(file, first_index)
        with naming(file):
            labels = _class_labels(examples.y)

        from widemargin import SVC, save
        from widemargin.cli.summaries import fit_and_describe

        classifier = SVC(kernel=kernel.value, C=C, gamma=gamma or "scale", device=device.value)
        # LIBSVM text is read as sparse, which a card does not take.
        needs_dense = device == DeviceName.cuda and hasattr(examples.X, "toarray")
        facts = fit_and_describe(classifier, examples.X.toarray() if needs_dense else examples.X, labels)
    classifier.file_layout_ = asdict(examples.layout)
    if examples.layout.header:
        facts = {"Label": f"the last column, {examples.layout.header[-1]!r}"} | facts
    save(classifier, output)
    show_summary(facts | {"Saved to": str(output)}, stderr=is_stream(output))


def _class_labels(y: "Vector") -> "Array":
    import numpy as np

    classes = np.unique(y)
    unfit = classes[(classes % 1 != 0) | (abs(classes) >= 1e15)]
    if len(unfit):
        raise ValueError(
            f"found the label {unfit[0]}, but classes are whole numbers of up to 15 digits. "
            "In a table, the label is the last column."
        )
    if len(classes) == 1:
        raise ValueError(f"every row has the label {classes[0]:.0f}, but training needs two classes.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"found {len(classes):,} different labels, past the limit of {MAX_CLASSES:,} classes."
        )
    return y.astype(np.int64)
