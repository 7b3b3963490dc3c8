"""A plan in words, for `verbose`."""

from widemargin import costs
from widemargin.planning.fit import Method, Plan
from widemargin.planning.memory import MEGABYTE


def describe(plan: Plan) -> str:
    """A line for each choice. Where classes differ in size, it is for a problem of the average size."""
    job, rows = plan.job, round(plan.shape.rows * plan.job.share)
    own, is_batched = plan.for_problem(rows, job.tol), rows <= 2 * plan.batched_class
    solver = (
        f"SMO on working sets of up to {min(own.max_working_set, rows * job.variables_per_row):,} variables"
    )
    has_float32 = plan.method in (Method.TILED, Method.LINEAR, Method.POLYNOMIAL, Method.CUDA)
    choices = [
        ("kernel values", True, f"{plan.method.value}: {plan.reason}"),
        ("", plan.awaits_forecast and not is_batched, "all are kept if a pilot finds mostly support vectors"),
        ("duplicates", plan.merges_duplicates and not is_batched, "identical rows become one weighted row"),
        (
            "batches",
            is_batched,
            f"pairs of classes of up to {plan.batched_class} rows skip the loop, in float64",
        ),
    ]
    if not is_batched:
        choices += [
            (
                "cache",
                own.caches,
                f"{plan.cache_bytes / MEGABYTE:,.0f} MB: a value is slower to compute than to read",
            ),
            ("cache", own.gathers, "each problem is small enough to hold its own matrix"),
            (
                "start",
                own.has_pilot,
                f"from a pilot on 1 row in {costs.PILOT_STRIDE}, if that seems likely to help",
            ),
            ("solver", True, solver + (", with shrinking" if own.shrinking else "")),
            (
                "",
                bool(own.max_active),
                f"about {own.max_active:,} rows are active at a time: the problem is large",
            ),
            (
                "precision",
                has_float32 and own.may_use_float32,
                "float32 if the data allows, checked in float64",
            ),
            (
                "precision",
                not (has_float32 and own.may_use_float32),
                "float64: float32 would gain nothing here",
            ),
        ]
    memory = f"{plan.budget.memory / MEGABYTE:,.0f} MB"
    choices.append(
        ("budget", True, f"{plan.budget.threads} thread{'s' * (plan.budget.threads > 1)}, {memory}")
    )
    problems = f"{job.functions:,} problems of about" if job.functions > 1 else "one problem of"
    title = f"Plan: {problems} {rows:,} rows, at about {plan.value_cost:.2g} ns for a kernel value"
    return "\n".join([title, *(f"  {name:14} {text}" for name, applies, text in choices if applies)])
