"""Results as text."""

import platform
import re
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

import joblib
import numpy as np

import widemargin
from benchmarks.cases import TOL
from benchmarks.measure import OURS, Result

CaseResults = dict[str, Result]
LIBRARIES = ("numba", "numpy", "scipy", "scikit-learn", "scikit-learn-intelex")
STAGES = ("fit", "predict")
ROW = "  {:<11}{:>10}{:>9}{:>11}{:>9}{:>10}{:>9}  {}"


def cpu_name() -> str:
    listing = Path("/proc/cpuinfo")  # on Linux, `platform` knows only the architecture
    found = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return found[1] if found else platform.processor() or platform.machine()


def machine(libraries: tuple[str, ...] = LIBRARIES) -> dict[str, str]:
    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        "CPU": cpu_name(),
        "cores": str(joblib.cpu_count()),
        "system": platform.system(),
        "Python": platform.python_version(),
        OURS: widemargin.__version__,
    } | {name: installed.get(name, "not installed") for name in libraries}


def figure(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def fastest_peer(results: CaseResults, stage: str) -> str | None:
    peers = [name for name, result in results.items() if name != OURS and stage in result]
    return min(peers, key=lambda name: results[name][stage], default=None)


def speedup(results: CaseResults, stage: str, name: str = OURS) -> float | None:
    """The fastest peer's time over this contender's. Ours counts only at a gap within the tolerance."""
    peer, result = fastest_peer(results, stage), results.get(name, {})
    if peer is None or stage not in result or (name == OURS and not result["gap"] <= TOL):
        return None
    return results[peer][stage] / result[stage]


def case_lines(results: CaseResults) -> str:
    lines = [ROW.format("", "fit s", "ratio", "predict s", "ratio", "gap", "peak MB", "")]
    for name, result in results.items():
        if "error" in result:
            lines.append(f"  {name:<11}{result['error']}")
            continue
        cells = [c for s in STAGES for c in (figure(result[s]), times(speedup(results, s, name)))]
        note = "" if result["gap"] <= TOL else "gap above tol" + (": not counted" if name == OURS else "")
        lines.append(ROW.format(name, *cells, f"{result['gap']:.2e}", round(result["peak_mb"]), note))
    return "\n".join(line.rstrip() for line in lines)


def compile_line(result: Result) -> str:
    outcome = result.get("error") or f"fit {result['fit']:.1f} s, predict {result['predict']:.1f} s"
    return f"  compiling with an empty cache: {outcome}"


def mean_line(run: dict[str, CaseResults], stage: str) -> str:
    ratios = {case: speedup(results, stage) for case, results in run.items()}
    counted = [ratio for ratio in ratios.values() if ratio is not None]
    if not counted:
        return f"Geometric mean, {stage}: no case has a ratio"
    line = f"Geometric mean, {stage}: {times(geometric_mean(counted))} over {len(counted)} of {len(run)}"
    left_out = ", ".join(case for case, ratio in ratios.items() if ratio is None)
    return f"{line} cases, lowest {times(min(counted))}" + (f"; without {left_out}" if left_out else "")


def stage_cells(results: CaseResults, stage: str) -> list[str]:
    ours, peer = results.get(OURS, {"error": "-"}), fastest_peer(results, stage)
    return [
        ours["error"].partition(":")[0] if "error" in ours else figure(ours[stage]),
        f"{figure(results[peer][stage])} ({peer})" if peer else "-",
        times(speedup(results, stage)),
    ]


def markdown_table(run: dict[str, CaseResults]) -> str:
    header = ["Case", "Fit, s", "Fastest peer", "Ratio", "Gap", "Predict, s", "Fastest peer", "Ratio"]
    rows = [[*header, "Peak, MB"], ["---"] * (len(header) + 1)]
    for case, results in run.items():
        ours = results.get(OURS, {})
        gap, peak = (f"{ours['gap']:.2e}", f"{ours['peak_mb']:.0f}") if "gap" in ours else ("-", "-")
        rows.append([case, *stage_cells(results, "fit"), gap, *stage_cells(results, "predict"), peak])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
