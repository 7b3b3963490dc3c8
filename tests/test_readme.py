"""The README's commands, as they are written there, in an empty folder."""

import re
from pathlib import Path

import pandas as pd
import pytest

README = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")


def commands_after(heading):
    block = re.search(rf"\*\*{heading}\.\*\*.*?```sh\n(.*?)```", README, re.DOTALL)[1]
    return [line.partition("#")[0].removeprefix("widemargin ") for line in block.splitlines()]


def test_from_a_spreadsheet(run):
    for command in commands_after("From a spreadsheet"):
        assert "warning" not in run(command)[1]
    predictions, wines = pd.read_csv("sample/predictions.csv"), pd.read_csv("sample/new-wine.csv")
    assert (predictions["prediction"] == wines["cultivar"]).mean() > 0.9
    assert "On new rows, expect about" in Path("sample/report.html").read_text(encoding="utf-8")


def test_from_libsvm(run):
    for command in commands_after("From LIBSVM"):
        out, _ = run(command)
    assert float(re.search(r"Accuracy = ([\d.]+)%", out)[1]) > 90


@pytest.mark.parametrize("is_changed", [False, True])
def test_the_sample_files_replace_nobodys_work(run, is_changed):
    run("demo --files sample")
    Path("sample/wine.csv").write_text(mine := Path("sample/wine.csv").read_text() + "mine" * is_changed)
    run("demo --files sample", status=int(is_changed))
    assert Path("sample/wine.csv").read_text() == mine
