"""A textbook solver's run as frames: every early attempt, then a sample that thins as the run goes on."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from widemargin.arrays import Vector
from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Attempt, Event, Outcome, SweepStart

# The first so many of each outcome are all kept; of the next so many, every second; then every third, and so
# on. Counting the outcomes apart keeps a rare one from being lost among the rest.
KEPT_IN_A_ROW = {Outcome.MOVED: 500, Outcome.NO_ROOM: 60, Outcome.NO_PEAK: 60, Outcome.TOO_SMALL: 60}


@dataclass(frozen=True)
class Frame:
    """The state after an attempt. The first and the last frame of a run have no attempt."""

    attempt: Attempt | None
    sweep: int
    all_rows: bool
    counts: Counter[Outcome]
    alphas: Vector
    b: float
    objective: float
    gap: float


def record(dual: Dual, events: Iterable[Event], max_attempts: int) -> tuple[list[Frame], bool]:
    """Run a solver. Return its frames, and whether it came to its own end within `max_attempts`."""
    counts: Counter[Outcome] = Counter()
    next_kept = dict.fromkeys(Outcome, 1)
    sweep, all_rows, finished = 0, True, True

    def frame(attempt: Attempt | None) -> Frame:
        alphas = dual.alphas.copy()
        return Frame(attempt, sweep, all_rows, counts.copy(), alphas, dual.b, dual.objective(), dual.gap())

    frames = [frame(None)]
    for event in events:
        if isinstance(event, SweepStart):
            sweep, all_rows = sweep + 1, event.all_rows
            continue
        counts[event.outcome] += 1
        count = counts[event.outcome]
        if count == next_kept[event.outcome]:
            next_kept[event.outcome] += 1 + count // KEPT_IN_A_ROW[event.outcome]
            frames.append(frame(event))
        if counts.total() == max_attempts:
            finished = False
            break
    return [*frames, frame(None)], finished


def halved(frames: list[Frame], opening: int = 20) -> list[Frame]:
    """Drop every second frame between the opening and the end."""
    *attempts, end = frames
    return [*attempts[:opening], *attempts[opening + 1 :: 2], end]
