"""The `widemargin` command: one module a subcommand.

Each subcommand imports NumPy and everything heavier inside its function, so that `--help` is quick. It
reports a bad file or option by raising ValueError or OSError, which `main` turns into one line.
"""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from widemargin import __version__
from widemargin.cli.demo import demo
from widemargin.cli.evaluate import evaluate
from widemargin.cli.messages import tell
from widemargin.cli.predict import predict
from widemargin.cli.report import report
from widemargin.cli.svm_options import as_typed
from widemargin.cli.svm_predict import svm_predict
from widemargin.cli.svm_scale import svm_scale
from widemargin.cli.svm_train import svm_train
from widemargin.cli.trace import trace
from widemargin.cli.train import train

# Plain help: drawing it with Rich would take longer than all the rest of `--help`.
app = typer.Typer(
    add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)
app.command()(demo)
app.command()(train)
app.command()(predict)
app.command()(evaluate)
app.command()(report)
app.command()(trace)
app.command(**as_typed("TRAINING_FILE [MODEL_FILE]"))(svm_train)
app.command(**as_typed("TEST_FILE MODEL_FILE OUTPUT_FILE"))(svm_predict)
app.command(**as_typed("DATA_FILE > SCALED_FILE"))(svm_scale)


@app.callback(invoke_without_command=True)
def _program(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Train support vector machines and predict with them."""
    if version or context.invoked_subcommand is None:
        print(f"widemargin {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: with 0, with 1 for a bad file, or with 2 for a bad command line."""
    # Python's garbage collection at exit, over Numba's objects, would take a seventh of a small run.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column's name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            status = typer.main.get_command(app).main(arguments, "widemargin", standalone_mode=False)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else error.strerror or str(error))
    except ValueError as error:
        _fail(str(error))
    except MemoryError as error:
        _fail(f"out of memory. {error}")
    sys.exit(status or 0)


def _fail(message: str, status: int = 1) -> NoReturn:
    tell(f"error: {message}")
    sys.exit(status)
