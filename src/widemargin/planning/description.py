"""A plan in words, for `verbose`."""

from widemargin import costs
from widemargin.planning.fit import Method, Plan
from widemargin.planning.memory import MEGABYTE


def describe(plan: Plan) -> str:
    """A line for each choice. Where problems differ in size, those of the working-set loop are for the largest."""
    job, (memory, threads, _), sizes = plan.job, plan.budget, sorted(plan.job.sizes)
    sizes = sizes or [round(plan.shape.rows / max(job.paired_classes, 1))] * max(job.paired_classes, 1)
    fewest, most = sum(sizes[:2]), sum(sizes[-2:])
    rows = f"{most:,} rows" if fewest == most else f"{fewest:,} to {most:,} rows"
    problems = f"{job.functions:,} problems" if job.functions > 1 else "one problem"
    revised = ", revised" * (plan.method is Method.RESIDENT and not job.shares_rows)
    lines = [f"Plan: {problems} of {rows}{revised}", f"kernel values: {plan.method.value}, as {plan.reason}"]
    if job.fits > 1:
        lines.append("folds: fitted on parts of these rows, each from the nearest solution so far")
    if len(sizes) > 1 and sizes[1] <= plan.batched_class:
        lines.append(f"solver: SMO in one float64 call, for classes of up to {plan.batched_class} rows")
    if sizes[-1] > plan.batched_class:
        lines += [text for text, applies in _loop_choices(plan, most).items() if applies]
    megabytes = f"{memory / MEGABYTE:,.0f}" if memory >= 10 * MEGABYTE else f"{memory / MEGABYTE:.2g}"
    return "\n  ".join(
        [*lines, f"budget: {threads} thread{'s' * (threads > 1)}, {megabytes} MB of cache_size"]
    )


def _loop_choices(plan: Plan, rows: int) -> dict[str, object]:
    job, own = plan.job, plan.for_problem(rows, plan.job.tol)
    largest, stride = min(plan.max_working_set, rows * job.variables_per_row), costs.PILOT_STRIDE
    has_float32 = plan.method in (Method.TILED, Method.LINEAR, Method.POLYNOMIAL, Method.CUDA)
    has_float32 = (has_float32 or plan.keeps_float32) and own.may_use_float32
    return {
        "forecast: a pilot may yet find so many support vectors that all values are kept": plan.awaits_forecast,
        "duplicates: identical rows become one weighted row": plan.merges_duplicates,
        f"cache: up to {plan.cache_bytes / MEGABYTE:,.0f} MB of support vectors' kernel rows": own.caches,
        "cache: passed on from one decision function to the next": own.caches and job.shares_rows,
        "cache: each problem is small enough to hold its own matrix": own.gathers,
        "start: from the primal problem, by Newton's method, as the rows are many": own.starts_from_primal,
        f"start: unless it is warm, a pilot on 1 row in {stride} may suggest one": own.has_pilot,
        f"solver: SMO on working sets of up to {largest:,} variables": job.uses_smo,
        "shrinking: variables that are far from violating are set aside for a while": own.shrinking,
        f"active rows: about {own.max_active:,} at a time, as the problem is large": own.max_active,
        "precision: float32 if the data allows, checked in float64": has_float32,
        "precision: float64, as float32 would gain nothing": not has_float32,
    }
