"""What a solver reports as it goes. `verbose=True` prints these events and `widemargin trace` draws them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    """How an attempt on a pair ended. The three skips are worded as the book prints them."""

    MOVED = "moved"
    NO_ROOM = "L==H"
    NO_PEAK = "eta>=0"
    TOO_SMALL = "j not moving enough"


class Choice(StrEnum):
    """How the partner j was found."""

    RANDOM = "random"
    LARGEST_STEP = "largest step"
    ANY_UNBOUND = "any unbound"
    ANY_ROW = "any row"


@dataclass(slots=True)
class Attempt:
    """One try at the pair (i, j). `errors` and `before` are the pair's errors and alphas going in."""

    i: int
    j: int
    choice: Choice
    errors: tuple[float, float]
    before: tuple[float, float]
    L: float
    H: float
    eta: float
    outcome: Outcome


@dataclass(slots=True)
class SweepStart:
    """The start of a pass, over all rows or only the unbound ones."""

    all_rows: bool = True


Event = Attempt | SweepStart


def printed(events: Iterable[Event]) -> Iterator[Event]:
    """Pass the events on, printing a line as each sweep ends."""
    sweeps, heading = 0, ""
    counts: Counter[Outcome] = Counter()
    for event in events:
        if isinstance(event, Attempt):
            counts[event.outcome] += 1
        else:
            if sweeps:
                _print_sweep(heading, counts)
            sweeps, counts = sweeps + 1, Counter()
            heading = f"sweep {sweeps}, {'all' if event.all_rows else 'unbound'} rows"
        yield event
    _print_sweep(heading, counts)


def _print_sweep(heading: str, counts: Counter[Outcome]) -> None:
    reasons = [reason for reason in Outcome if reason is not Outcome.MOVED and counts[reason]]
    skips = ", ".join(f"{reason} ({counts[reason]})" for reason in reasons)
    print(f"{heading}: pairs changed {counts[Outcome.MOVED]}" + (f"; skipped: {skips}" if skips else ""))
