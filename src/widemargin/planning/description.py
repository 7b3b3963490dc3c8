"""A plan in words, for `verbose`."""

from widemargin import costs
from widemargin.planning.fit import Method, Plan
from widemargin.planning.memory import MEGABYTE


def describe(plan: Plan) -> str:
    """A line for each choice. Where classes differ in size, it is for a problem of the average size."""
    job, (memory, threads, _), rows = plan.job, plan.budget, round(plan.shape.rows * plan.job.share)
    own, largest = plan.for_problem(rows, job.tol), min(plan.max_working_set, rows * job.variables_per_row)
    has_float32 = plan.method in (Method.TILED, Method.LINEAR, Method.POLYNOMIAL, Method.CUDA)
    choices = {
        "kernel values: all are kept if a pilot finds mostly support vectors": plan.awaits_forecast,
        "duplicates: identical rows become one weighted row": plan.merges_duplicates,
        f"cache: up to {plan.cache_bytes / MEGABYTE:,.0f} MB, as reading a value is quicker": own.caches,
        "cache: each problem is small enough to hold its own matrix": own.gathers,
        f"start: from a pilot on 1 row in {costs.PILOT_STRIDE}, if that seems likely to help": own.has_pilot,
        f"solver: SMO on working sets of up to {largest:,} variables": job.uses_smo,
        "shrinking: variables that are far from violating are left out until the end": own.shrinking,
        f"active rows: about {own.max_active:,} at a time, as the problem is large": own.max_active,
        "precision: float32 if the data allows, checked in float64": has_float32 and own.may_use_float32,
        "precision: float64, as float32 would gain nothing": not (has_float32 and own.may_use_float32),
    }
    if rows <= 2 * plan.batched_class:
        choices = {f"solver: SMO in float64, in batches for classes of up to {plan.batched_class} rows": True}
    problems = f"{job.functions:,} problems of about" if job.functions > 1 else "one problem of"
    title = f"Plan: {problems} {rows:,} rows, at about {plan.value_cost:.2g} ns for a kernel value"
    method = f"kernel values: {plan.method.value}, as {plan.reason}"
    budget = f"budget: {threads} thread{'s' * (threads > 1)}, {memory / MEGABYTE:,.0f} MB"
    return "\n  ".join([title, method, *(text for text, applies in choices.items() if applies), budget])
