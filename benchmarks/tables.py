"""`widemargin train` with its defaults on public tables: `python -m benchmarks.tables FOLDER`.

Each time is that of a whole process, after a first run that compiles.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple


class Case(NamedTuple):
    file: str
    target: str | None
    # The best 5-fold score of a scikit-learn pipeline over up to five settings; for svmguide1, the published one.
    reference: float
    test_file: str | None = None


CASES = [
    Case("penguins.csv", "species", 0.991),
    Case("titanic.csv", "survived", 0.819),
    Case("credit.csv", "default", 0.772),
    Case("Concrete_Data.xlsx", None, 0.878),
    Case("bank.csv", "y", 0.900),
    Case("sms.tsv", "1", 0.986),
    Case("svmguide1", None, 0.969, "svmguide1.t"),
    Case("housing.csv", "median_house_value", 0.783),
    Case("adult.data", None, 0.859, "adult.test"),
]


def _widemargin(*arguments: Any) -> tuple[dict[str, Any], bool]:
    """The command's JSON, and whether it compiled."""
    done = subprocess.run(
        [sys.executable, "-m", "widemargin", *arguments, "--json"], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), "Compiling" in done.stderr


def measure(case: Case, file: Path, model: Path) -> str:
    for _ in range(2):
        start = time.perf_counter()
        summary, compiled = _widemargin(
            "train", file, "-o", model, *(["--target", case.target] if case.target else [])
        )
        seconds = time.perf_counter() - start
        if not compiled:
            break
    score, scored_on = summary["cv_score"], "5 folds"
    weighted = f"{summary['held_out']['balanced_accuracy']:.3f}" if summary["class_weights"] else ""
    if case.test_file:
        score, scored_on = (
            _widemargin("evaluate", model, file.with_name(case.test_file))[0]["score"],
            case.test_file,
        )
    return (
        f"| {case.file} | {summary['rows']:,} | {summary['kernel']} | {scored_on} | {score:.3f} "
        f"| {case.reference:.3f} | {weighted} | {seconds:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the files, at any depth")
    parser.add_argument("files", nargs="*", help="default: all")
    options = parser.parse_args()
    print(
        "| File | Rows | Kernel | Scored on | Score | Reference | Balanced | Seconds |\n" + "|---" * 8 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES:
            if options.files and case.file not in options.files:
                continue
            file = next(options.folder.rglob(case.file), None)
            print(
                measure(case, file, Path(scratch, "model")) if file else f"| {case.file} | not found |",
                flush=True,
            )


if __name__ == "__main__":
    main()
