"""Reasons to doubt a cross-validated score, each found by measuring it."""

import itertools
import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.libsvm.fields import quoted
from widemargin.tables.diagnostics.groups import repeating_subjects
from widemargin.tables.diagnostics.leakage import FEWEST_ROWS, marks_a_class, tells_a_class, tells_all
from widemargin.tables.diagnostics.validation import MOST_SUSPECTS, Caution, Inspection
from widemargin.tables.features import Date, Number
from widemargin.tables.selection.metrics import RARE_RATIO
from widemargin.tables.selection.time_order import Chronology, ordering_times, with_ties_broken
from widemargin.tables.table import listed

# Where more columns each predict every row, the task is simply easy, and a list of them would hide other warnings.
_MOST_GIVEAWAYS = 3
# A class is hardly found if under this share of its rows are.
_HARDLY = 0.2


def find_cautions(seen: Inspection, record: dict[str, Any], may_be_dated: bool) -> list[Caution]:
    """`record` is the summary of the out-of-fold predictions."""
    is_forward = seen.splitting.chronology is not None
    missed = missed_classes(record, seen.tuned.goal.weights is not None)
    if not record["beats_guessing"]:
        return [guessing(bool(seen.labels), is_forward), *missed]
    if is_forward and not seen.labels and record["figures"]["score"] <= 0:
        message = (
            "on later rows, the model follows the general level as it drifts, and no more: within a period, "
            "it does not tell the high rows from the low ones any better than that period's average would."
        )
        return [{"kind": "drift", "column": None, "message": message}]
    # Also those that seem to count for nothing, since two give-aways cover for each other.
    leading = [name for name, _ in record["importance"]]
    if len(seen.problem.encoding.spans) == 1 or len(seen.tuner.y) < FEWEST_ROWS:
        leading = []
    found = [caution for name in leading if (caution := marks_a_class(seen, name))]
    units = seen.splitting.units
    if subjects := repeating_subjects(seen, {caution["column"] for caution in found}):
        found, units = [*found, subjects[0]], subjects[1]
    if may_be_dated and not is_forward:
        named = {caution["column"] for caution in found}
        dates = _times_among(
            seen, [name for name, loss in record["importance"] if loss > 0 and name not in named]
        )
        found += filter(None, (_later_rows(seen, each) for each in dates[:MOST_SUSPECTS]))
    named = {caution["column"] for caution in found}
    telling = (
        tells_all(seen, name, units) or tells_a_class(seen, name) for name in leading if name not in named
    )
    return [*found, *itertools.islice(filter(None, telling), _MOST_GIVEAWAYS), *missed]


def _times_among(seen: Inspection, names: list[str]) -> list[Chronology]:
    """Dates, long counts of the rows, and times that order the rows but are too few to be sure of."""
    if (table := seen.problem.table) is None:
        return []
    times = {
        each.columns[0]: with_ties_broken(each) for each in ordering_times(table, seen.problem.target.name)
    }
    for name in set(names) - set(times):
        feature = seen.columns[name][0]
        may_count = type(feature) is Number and len(table) >= 100
        if isinstance(feature, Date) or (
            may_count and np.allclose(np.diff(seen.values(name)) * feature.scale, 1)
        ):
            times[name] = Chronology([name], seen.values(name))
    return [times[name] for name in names if name in times]


def _later_rows(seen: Inspection, chronology: Chronology) -> Caution | None:
    name = chronology.columns[0]
    if seen.labels and (caution := tells_all(seen, name, seen.splitting.units)):
        return caution
    feature, span = seen.columns[name]
    tuner = replace(seen.tuner, clipped=[span] * isinstance(feature, Date))
    if not (fall := seen.fall(tuner, replace(seen.splitting, chronology=chronology))):
        return None
    message = (
        f"the model leans on {quoted(name)}, and the score is for rows in between those of training. "
        f"For later ones, {fall[1]}. To forecast, add --time {shlex.quote(chronology.name)}."
    )
    return {"kind": "time", "column": name, "score": fall[0], "message": message}


def missed_classes(record: dict[str, Any], is_weighted: bool) -> list[Caution]:
    """One warning for all the classes that are never or hardly found, or none."""
    classes = record["figures"].get("classes", [])
    # A class of one row cannot be both learnt and tested.
    missed = [each for each in classes if each["rows"] > 1 and each["recall"] < _HARDLY]
    if not record["beats_guessing"]:
        # Weights cannot help a model that has nothing to go by, unless a class's rarity is what hides it.
        most = max((each["rows"] for each in classes), default=0)
        missed = [each for each in missed if not is_weighted and RARE_RATIO * each["rows"] < most]
    if not missed:
        return []
    n_found, n_rows = (
        sum(round(each["recall"] * each["rows"]) for each in missed),
        sum(each["rows"] for each in missed),
    )
    remedy = (
        "add rows, or give more weight with --class-weight" if is_weighted else "add --class-weight balanced"
    )
    message = (
        f"the model {'hardly ever' if n_found else 'never'} finds {listed([each['label'] for each in missed], 5)}: "
        f"it got {n_found:,} of {n_rows:,} such rows that it did not see. "
        f"To find more, at the cost of false alarms, {remedy}."
    )
    return [{"kind": "missed", "column": None, "message": message}]


def guessing(has_classes: bool, is_forward: bool = False) -> Caution:
    guess = "the commonest class" if has_classes else "the average"
    message = (
        f"on {'later rows' if is_forward else 'rows that it did not see'}, the model is no better than guessing "
        f"{guess}, as far as these rows can show. Check --target, or add rows or more telling columns."
    )
    return {"kind": "guessing", "column": None, "message": message}
