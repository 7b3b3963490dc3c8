"""Running every check on a cross-validated score, and wording the warnings about time and missed classes."""

import itertools
import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.libsvm.fields import quoted
from widemargin.tables.diagnostics.groups import repeated_groups
from widemargin.tables.diagnostics.leakage import (
    FEWEST_ROWS,
    filled_for_one_class,
    identifies_a_class,
    predicts_target_alone,
)
from widemargin.tables.diagnostics.validation import MOST_COLUMNS_TESTED, ScoreWarning, ValidationRun
from widemargin.tables.features import Date, Number
from widemargin.tables.selection.metrics import RARE_RATIO
from widemargin.tables.selection.time_order import TimeOrder, ordering_times, with_ties_broken
from widemargin.tables.table import listed

# Where more columns each predict every row, the task is simply easy, and a list of them would hide other warnings.
_MOST_LEAKS = 3
# A class counts as missed if its recall is below this.
_LOW_RECALL = 0.2


def find_warnings(cv: ValidationRun, record: dict[str, Any], may_be_dated: bool) -> list[ScoreWarning]:
    """`record` is the summary of the out-of-fold predictions."""
    is_forward = cv.splitter.time_order is not None
    missed = missed_classes(record, cv.tuned.scorer.weights is not None)
    if not record["beats_guessing"]:
        return [baseline_warning(bool(cv.labels), is_forward), *missed]
    if is_forward and not cv.labels and record["figures"]["score"] <= 0:
        message = (
            "on later rows, the model follows the general level as it drifts, and no more: within a period, "
            "it does not tell the high rows from the low ones any better than that period's average would."
        )
        return [{"kind": "drift", "column": None, "message": message}]
    # Columns of no importance are checked too: if two columns leak, shuffling either one costs nothing.
    leading = [name for name, _ in record["importance"]]
    if len(cv.dataset.encoding.spans) == 1 or len(cv.tuner.y) < FEWEST_ROWS:
        leading = []
    found = [warning for name in leading if (warning := filled_for_one_class(cv, name))]
    units = cv.splitter.units
    if groups := repeated_groups(cv, {warning["column"] for warning in found}):
        found, units = [*found, groups[0]], groups[1]
    if may_be_dated and not is_forward:
        named = {warning["column"] for warning in found}
        dates = _times_among(
            cv, [name for name, loss in record["importance"] if loss > 0 and name not in named]
        )
        found += filter(None, (_later_rows(cv, each) for each in dates[:MOST_COLUMNS_TESTED]))
    named = {warning["column"] for warning in found}
    leaks = (
        predicts_target_alone(cv, name, units) or identifies_a_class(cv, name)
        for name in leading
        if name not in named
    )
    return [*found, *itertools.islice(filter(None, leaks), _MOST_LEAKS), *missed]


def _times_among(cv: ValidationRun, names: list[str]) -> list[TimeOrder]:
    """The columns that may measure time: dates, row counters, and sorted times with too few distinct values."""
    if (table := cv.dataset.table) is None:
        return []
    times = {
        each.columns[0]: with_ties_broken(each) for each in ordering_times(table, cv.dataset.target.name)
    }
    for name in set(names) - set(times):
        feature = cv.columns[name][0]
        may_count = type(feature) is Number and len(table) >= 100
        if isinstance(feature, Date) or (
            may_count and np.allclose(np.diff(cv.values(name)) * feature.scale, 1)
        ):
            times[name] = TimeOrder([name], cv.values(name))
    return [times[name] for name in names if name in times]


def _later_rows(cv: ValidationRun, time_order: TimeOrder) -> ScoreWarning | None:
    name = time_order.columns[0]
    if cv.labels and (warning := predicts_target_alone(cv, name, cv.splitter.units)):
        return warning
    feature, span = cv.columns[name]
    tuner = replace(cv.tuner, clipped=[span] * isinstance(feature, Date))
    if not (drop := cv.score_drop(tuner, replace(cv.splitter, time_order=time_order))):
        return None
    message = (
        f"the model leans on {quoted(name)}, and the score is for rows in between those of training. "
        f"For later ones, {drop[1]}. To forecast, add --time {shlex.quote(time_order.name)}."
    )
    return {"kind": "time", "column": name, "score": drop[0], "message": message}


def missed_classes(record: dict[str, Any], is_weighted: bool) -> list[ScoreWarning]:
    """One warning for all the classes that are never or hardly found, or none."""
    classes = record["figures"].get("classes", [])
    # A class of one row cannot be both learnt and tested.
    missed = [each for each in classes if each["rows"] > 1 and each["recall"] < _LOW_RECALL]
    if not record["beats_guessing"]:
        # If the model is no better than guessing, class weights can help only a class that is rare.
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


def baseline_warning(has_classes: bool, is_forward: bool = False) -> ScoreWarning:
    guess = "the commonest class" if has_classes else "the average"
    message = (
        f"on {'later rows' if is_forward else 'rows that it did not see'}, the model is no better than guessing "
        f"{guess}, as far as these rows can show. Check --target, or add rows or more telling columns."
    )
    return {"kind": "guessing", "column": None, "message": message}
