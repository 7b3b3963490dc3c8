"""Time widemargin beside its peers, on the data in the folder that WIDEMARGIN_DATA names."""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks import report
from benchmarks.cases import CASES
from benchmarks.measure import CONTENDERS, measure, measure_compile


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--compile", action="store_true", help="also time compiling with an empty cache")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case called {unknown[0]}; choose from {', '.join(CASES)}")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json needs a file in a folder that exists, not {arguments.json}")
    return arguments


def write_json(record: dict[str, Any], path: Path) -> None:
    draft = path.with_name(path.name + ".part")
    draft.write_text(json.dumps(record, indent=1) + "\n")
    draft.replace(path)


def main() -> None:
    arguments = parse_arguments()
    record: dict[str, Any] = {"machine": report.machine(), "cases": {}, "compile": {}}
    print(", ".join(f"{name} {value}" for name, value in record["machine"].items()))
    run = record["cases"]
    for name in arguments.cases or [name for name, case in CASES.items() if not case.only_when_named]:
        case = CASES[name]
        try:
            case.dataset.find()
        except FileNotFoundError as error:
            print(f"\n{name}: skipped, {error}")
            continue
        settings = ", ".join(f"{key}={value}" for key, value in case.params.items())
        print(f"\n{name}: {case.model}({settings})", flush=True)
        run[name] = {contender: measure(name, contender) for contender in arguments.contenders}
        print(report.case_lines(run[name]), flush=True)
        if arguments.compile:
            record["compile"][name] = measure_compile(name)
            print(report.compile_line(record["compile"][name]), flush=True)
        if arguments.json:  # after every case, so that an interrupted run keeps what it measured
            write_json(record, arguments.json)
    if not run:
        raise SystemExit("\nNo case had its data.")
    means = [report.mean_line(run, stage) for stage in report.STAGES]
    print("", *means, "", report.markdown_table(run), sep="\n")


if __name__ == "__main__":
    main()
