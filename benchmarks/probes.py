"""Changing and recording the engine's insides. Each is named by its path within `widemargin`."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from pkgutil import resolve_name
from time import perf_counter
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from widemargin import costs
from widemargin.compiled.tiles import Formula

Setting = dict[str, Any]
# Measured values, by their names in `widemargin.costs`.
Figures = Iterable[tuple[str, float]]


class Call(NamedTuple):
    """A number, a type or a formula stands for itself, a length for a sequence, and None for anything else."""

    arguments: tuple[Any, ...]
    result: Any
    seconds: float


def constants(**values: float) -> Setting:
    return {f"costs.{name}": value for name, value in values.items()}


def applied(setting: Setting) -> AbstractContextManager[Any]:
    with ExitStack() as stack:
        for path, value in setting.items():
            stack.enter_context(mock.patch(f"widemargin.{path}", value))
        return stack.pop_all()


def record(job: Callable[[], Any], *paths: str) -> list[list[Call]]:
    """Run the job, and return the calls of each of these functions."""
    calls: list[list[Call]] = [[] for _ in paths]

    def outline(value: Any) -> Any:
        if isinstance(value, int | float | type | Formula):
            return value
        return len(value) if isinstance(value, np.ndarray | list | range) else None

    def recording(path: str, own: list[Call]) -> Callable[..., Any]:
        original = resolve_name(f"widemargin.{path}")

        def recorded(*arguments: Any, **named: Any) -> Any:
            start, result = perf_counter(), original(*arguments, **named)
            seconds = perf_counter() - start
            own.append(Call(tuple(map(outline, (*arguments, *named.values()))), outline(result), seconds))
            return result

        return recorded

    with applied(dict(zip(paths, map(recording, paths, calls), strict=True))):
        job()
    return calls


def total(*calls: list[Call]) -> float:
    return sum(call.seconds for own in calls for call in own)


def print_beside_constants(figures: Figures) -> None:
    """An entry of a dictionary is named as `NAME key`."""
    print("\n| Figure | Constant | Measured | Ratio |\n|---|---|---|---|")
    for name, measured in figures:
        attribute, _, key = name.partition(" ")
        constant = getattr(costs, attribute)[key] if key else getattr(costs, attribute)
        print(
            f"| {name} | {constant:g} | {float(f'{measured:.3g}'):g} | {measured / constant:.2f} |",
            flush=True,
        )
