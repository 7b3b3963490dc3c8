"""What to expect of a model on new rows, in words that need no knowledge of SVMs."""

from typing import Any, NamedTuple

from scipy.stats import binomtest

from widemargin.libsvm.fields import quoted
from widemargin.report.wording import heaviest_class
from widemargin.tables.diagnostics.checks import baseline_warning, missed_classes
from widemargin.tables.evaluation.held_out import is_weighted
from widemargin.tables.features import counted
from widemargin.tables.model import TableModel, has_support

JsonObject = dict[str, Any]


class Overview(NamedTuple):
    headline: str
    warnings: list[str]
    details: list[str]
    # Which rows the figures come from.
    basis: list[str]


def share(fraction: float) -> str:
    """In whole per cents, unless that would round to none or all."""
    if 0 < (gap := min(fraction, 1 - fraction)) < 0.0005:
        return "under 0.1%" if fraction < 0.5 else "over 99.9%"
    return f"{fraction:z.1%}" if 0 < gap < 0.0995 else f"{fraction:z.0%}"


def amount(value: float, unit: str = "") -> str:
    """To three significant digits."""
    figures = f"{float(f'{value:.3g}'):z,.12g}"
    if unit and not any(map(str.isalpha, unit)):
        return f"{figures} percentage points" if unit == "%" else f"{unit}{figures}"
    return f"{figures} {unit}".strip()


def sentence(message: str) -> str:
    return message[:1].upper() + message[1:]


def of_target(
    model: TableModel, record: JsonObject | None, of_file: JsonObject | None, n_rows: int
) -> Overview:
    """`record` has the scores to report, and `of_file` the scores on the new rows among the file's `n_rows`."""
    summary, is_file = model.summary, record is not None and record is of_file
    warnings = [each["message"] for each in summary.get("cautions", [])]
    n_new = of_file["figures"]["rows"] if of_file else 0
    if record is None:
        return _without_a_record(model)
    if is_file:
        # Warnings that name no column come from the folds' scores, so they are recomputed from this file.
        warnings = [each["message"] for each in summary.get("cautions", []) if each["column"]]
        warnings += (
            [] if record["beats_guessing"] else [baseline_warning(model.task != "regression")["message"]]
        )
        warnings += [each["message"] for each in missed_classes(record, is_weighted(model))]
    figures = record["figures"]
    if model.task == "regression":
        is_forecast = not is_file and summary.get("time_column")
        headline, details = _of_quantity(
            model, figures, "the latest rows' average" if is_forecast else "the average"
        )
    else:
        headline, details = _of_classes(model, figures)
    if not has_support(model.estimator):
        basis = [
            f"Measured on this file's {counted(n_rows, 'row')}. The model keeps no record of its training rows: "
            "if this file has some of them, these figures flatter it."
        ]
    elif is_file:
        basis = [f"Measured on {counted(n_new, 'row')} of this file that the model was not trained on."]
        if n_new < n_rows:
            basis.append(f"The other {n_rows - n_new:,} were in the training file, and are left out.")
        if summary.get("cv_score") is not None:
            expected = _in_brief(model, summary.get("held_out") or {"score": summary["cv_score"]})
            basis.append(f"Training had estimated {expected}.")
    else:
        basis = [_folds_in_words(summary, figures["rows"])]
        if n_new < n_rows:
            seen = "all the" if not n_new else f"{n_rows - n_new:,} of the {n_rows:,}"
            basis.append(
                f"The model was trained on {seen} rows of this file, so its score on them would flatter it."
            )
        if of_file:
            few = _in_brief(model, of_file["figures"])
            basis.append(f"This file has {counted(n_new, 'new row')}, too few or too alike to go by: {few}.")
    if not record["beats_guessing"]:
        headline = f"This model is no better than guessing. {headline}"
    for warning in summary.get("cautions", []):
        if warning["kind"] == "giveaway":
            headline += f" But {quoted(warning['column'])} seems to give the answer away."
        elif warning["kind"] in ("subjects", "time") and not is_file:
            subjects = f"new values of {quoted(warning['column'])}" if warning["column"] else "new subjects"
            which = subjects if warning["kind"] == "subjects" else "later rows"
            headline += f" For {which}, expect only {_in_brief(model, warning)}."
    return Overview(headline, warnings, details, basis)


def _without_a_record(model: TableModel) -> Overview:
    """For a model that keeps no out-of-fold predictions, on its own training rows."""
    basis = [
        "The model was trained on rows of this file, so its errors on them would flatter it, and it keeps no "
        "record of its errors on others. Report on a file of new rows, or train it again, to see them."
    ]
    if (score := (summary := model.summary).get("cv_score")) is None:
        return Overview("This file cannot show how the model will do on new rows.", [], [], basis)
    has_classes = model.task != "regression"
    warnings = [] if score > summary["baseline_score"] + 0.01 else [baseline_warning(has_classes)["message"]]
    details = [f"Always guessing the commonest class gets {share(summary['baseline_score'])}."] * has_classes
    headline = f"On new rows, expect {_in_brief(model, {'score': score})}."
    return Overview(headline, warnings, details, [_folds_in_words(summary, summary["rows"]), *basis])


def _folds_in_words(summary: JsonObject, n_rows: int) -> str:
    if column := summary.get("time_column"):
        how = f"{n_rows:,} of the later training rows, by {quoted(column)}, were each predicted from earlier ones only"
    else:
        how = f"each of {counted(n_rows, 'training row')} was predicted by a model trained without it"
        how += "".join(
            f" or any row of its {quoted(each['name'])}"
            for each in summary["columns"]
            if each["kind"] == "group"
        )
    return f"Measured in training: {how}. The same test chose the settings, so it may be slightly optimistic."


def _in_brief(model: TableModel, figures: JsonObject) -> str:
    if model.task != "regression":
        return f"{share(figures['score'])} right"
    if "mae" in figures:
        return f"an average error of {amount(figures['mae'], model.target.unit)}"
    return f"{share(max(figures['score'], 0))} of the variation to be explained"


def _of_quantity(model: TableModel, figures: JsonObject, guess: str) -> tuple[str, list[str]]:
    typical, most, guessed = (
        amount(figures[key], model.target.unit) for key in ("mae", "error_90", "baseline_mae")
    )
    headline = f"On new rows, expect predictions to be off by {typical} on average."
    details = [f"Nine predictions in ten are within {most}. Always guessing {guess} is off by {guessed}."]
    if (figures["score"] or 0) > 0:
        details.append(f"The model explains {share(figures['score'])} of the variation from row to row.")
    return headline, details


def _of_classes(model: TableModel, figures: JsonObject) -> tuple[str, list[str]]:
    classes = [each for each in figures["classes"] if each["rows"]]
    commonest = max(classes, key=lambda each: each["rows"])
    right, guessed = share(figures["score"]), share(figures["baseline_score"])
    headline = f"On new rows, expect about {right} of predictions to be right."
    details = [f"Always guessing {quoted(commonest['label'])}, the commonest class, gets {guessed} right."]
    weights = model.summary.get("class_weights")
    if (
        weights
        and (heaviest := heaviest_class(figures, weights))["rows"]
        and heaviest["label"] != commonest["label"]
    ):
        label = quoted(heaviest["label"])
        n_found = round(heaviest["recall"] * heaviest["rows"])
        low, high = binomtest(n_found, heaviest["rows"]).proportion_ci(0.95, "wilson")
        headline = (
            f"On new rows, expect it to find between {low:.0%} and {high:.0%} of those that are {label}: "
            f"it found {n_found:,} of {heaviest['rows']:,}. "
            f"When it says {label}, it is right {share(heaviest['precision'])} of the time."
        )
        details = [
            f"{label} is {share(heaviest['rows'] / figures['rows'])} of the rows, {heaviest['rows']:,} of "
            f"{figures['rows']:,}. The model leans towards it, so as to miss few, and may say {label} where the "
            "chance is under a half. To see the likeliest rows first, sort by predict --probabilities.",
            f"Over all rows {right} of predictions are right. Always guessing {quoted(commonest['label'])} "
            f"gets {guessed}, but finds no other class.",
        ]
    return headline, details


def of_outliers(summary: JsonObject, n_flagged: int, n_rows: int, n_new: int) -> Overview:
    found = f"{n_flagged:,} of this file's {counted(n_rows, 'row')}, or {share(n_flagged / n_rows)}"
    details = [
        "An outlier is a row unlike most of the training rows. That does not make it wrong, and there are no "
        "answers here to check against."
    ]
    basis = [f"The model was trained on {n_rows - n_new:,} of this file's rows."] * (n_new < n_rows)
    if "new_outlier_share" not in summary:
        return Overview(f"The model flags {found}.", [], details, basis)
    headline = (
        f"Of new rows like those in training, expect about {share(summary['new_outlier_share'])} to be flagged. "
        f"The model flags {found}."
    )
    return Overview(headline, [], details, ["Measured on training rows, each while it was held out.", *basis])
