"""Draw the ratios of a run: `python -m benchmarks.chart RESULTS.json CHART.png`."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.report import STAGES, speedup


def main() -> None:
    results, chart = sys.argv[1:]
    record = json.loads(Path(results).read_text())
    ratios = {name: [speedup(case, stage) or 0 for stage in STAGES] for name, case in record["cases"].items()}
    names = sorted(ratios, key=lambda name: ratios[name][0])
    figure = Figure(figsize=(8, 0.27 * len(names) + 1), layout="constrained")
    for place, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        values = [ratios[name][place] for name in names]
        bars = axes.barh(names, [value - 1 for value in values], left=1, color="#2a6f97")
        axes.bar_label(
            bars, [f"{value:.0f}x" if value >= 10 else f"{value:.1f}x" for value in values], padding=3
        )
        axes.set(xscale="log", xlim=(min(1, *values), 2.2 * max(values)), title=STAGES[place], xticks=[])
        axes.tick_params(which="both", length=0, labelbottom=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    machine = record["machine"]
    figure.supxlabel(
        f"Speed over the fastest peer, log scale. {machine['CPU']}, {machine['cores']} cores.", size=10
    )
    figure.savefig(chart, dpi=100)


if __name__ == "__main__":
    main()
