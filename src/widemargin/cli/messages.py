"""What the commands say besides their results."""

import contextlib
import sys
from collections.abc import Iterator, Sequence


def tell(message: str) -> None:
    """Print a message as one line on standard error."""
    print(" ".join(message.splitlines()).strip(), file=sys.stderr, flush=True)


def show_summary(facts: dict[str, str], *, stderr: bool = False) -> None:
    """Print a fact a line, with the names in a column."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=stderr, soft_wrap=True)
    width = max(map(len, facts)) + 2
    for name, fact in facts.items():
        console.print(Text.assemble((name.ljust(width), "bold"), fact))


def show_table(heading: Sequence[str], rows: Sequence[Sequence[str]], *, stderr: bool = False) -> None:
    """Print rows in columns, then an empty line. Nothing is wrapped or cut, so that the output can be searched."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    widths = [min(max(map(cell_len, column)), 40) for column in zip(heading, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        return "  ".join(padded).rstrip() + "\n"

    Console(stderr=stderr, soft_wrap=True).print(
        Text.assemble((line(heading), "bold"), "".join(map(line, rows)))
    )


@contextlib.contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait, once, if Numba starts to compile. Loading its stored code raises no such event."""
    from numba.core import event

    class Announcer(event.Listener):
        has_spoken = False

        def on_start(self, _: event.Event) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                tell("Compiling for this processor. A first run spends some seconds on that.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def training_rows_warning(seen: int, scored: int) -> str:
    return (
        f"the model was trained on {seen:,} of these {scored:,} rows, "
        "so this score flatters it. `widemargin report` gives the score to expect on new rows."
    )
