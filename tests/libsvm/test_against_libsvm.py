"""The three commands beside the programs that they stand in for."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from widemargin.libsvm.model_file import read_model, write_model

NUMBER = r"-?\d+\.?\d*(?:e[-+]\d+)?"
KERNELS = ["-t 0", "-t 1 -d 2 -r 1 -g 0.3", "-t 2", "-t 3 -g 0.02 -r -0.1", "-t 4"]
TYPES = [
    ("-s 0 -c 2", "two"),
    ("-s 0 -w7 3 -w-2 0.5", "four"),
    ("-s 1 -n 0.55", "two"),
    # Where nu of the rows, or nu / 2 of a pair, is a whole number of rows, a whole range of offsets may be optimal.
    ("-s 1 -n 0.613", "four"),
    ("-s 2 -n 0.31", "two"),
    ("-s 3 -p 0.2 -c 3", "real"),
    ("-s 4 -n 0.4 -c 2 -h 0 -m 1", "real"),
]


def assert_same_but_for_rounding(text, expected, **tolerance):
    assert re.sub(NUMBER, "#", text) == re.sub(NUMBER, "#", expected)
    assert_allclose(*(np.array(re.findall(NUMBER, side), float) for side in (text, expected)), **tolerance)


def without_progress(log):
    return re.sub(r"(?m)^([.*]+|WARNING: using -h 0.*)?\n|#iter = \d+", "", log)


def read(path):
    return Path(path).read_text()


def header(path):
    return read(path).partition("SV\n")[0]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "data"), TYPES)
def test_the_same_model_and_summary_and_either_program_reads_it(ours, theirs, kind, data, kernel):
    data += ".k" if kernel == "-t 4" else ""
    if kind.startswith("-s 2") and kernel[3] in "03":
        # Rows around the origin leave these kernels no plane, and so no one optimum.
        Path(data).write_text(theirs(f"svm-scale -l 1 -u 2 {data}")[0])
    log, warnings = ours(f"svm-train {kind} {kernel} -e 1e-8 {data} ours")
    their_log, _ = theirs(f"svm-train {kind} {kernel} -e 1e-8 {data} theirs")
    assert not warnings
    assert_same_but_for_rounding(without_progress(log), without_progress(their_log), rtol=1e-3, atol=1e-4)
    assert_same_but_for_rounding(header("ours"), header("theirs"), rtol=1e-3, atol=1e-4)

    for model in "ours", "theirs":
        assert ours(f"svm-predict {data}.t {model} {model}.a") == theirs(
            f"svm-predict {data}.t {model} {model}.b"
        )
        assert_same_but_for_rounding(read(f"{model}.a"), read(f"{model}.b"), atol=1e-10)
    assert_same_but_for_rounding(read("ours.a"), read("theirs.b"), atol=1e-3)


@pytest.mark.parametrize("kernel", ["-t 2", "-t 4"])
@pytest.mark.parametrize(("kind", "data"), TYPES)
def test_probabilities_cross_both_ways(ours, theirs, kind, data, kernel):
    data += ".k" if kernel == "-t 4" else ""
    ours(f"svm-train -b 1 {kind} {kernel} {data} ours")
    theirs(f"svm-train -b 1 {kind} {kernel} {data} theirs")
    assert re.sub(NUMBER, "#", header("ours")) == re.sub(NUMBER, "#", header("theirs"))
    for model in "ours", "theirs":
        for flags in "-b 0", "-b 1 -q", "-b 1":
            command = f"svm-predict {flags} {data}.t {model} {model}"
            assert ours(command + ".a") == theirs(command + ".b")
        texts = read(f"{model}.a"), read(f"{model}.b")
        if "four" not in data:
            assert_same_but_for_rounding(*texts, atol=2e-6)
            continue
        # LIBSVM couples more than two classes by an iteration that it stops early, which can turn a near tie.
        assert texts[0].split("\n")[0] == texts[1].split("\n")[0]
        mine, other = (np.loadtxt(text.splitlines()[1:]) for text in texts)
        assert_allclose(mine[:, 1:], other[:, 1:], atol=3e-3)
        is_clear = np.diff(np.sort(other[:, 1:]))[:, -1] > 6e-3
        assert np.array_equal(mine[is_clear, 0], other[is_clear, 0])
    # The folds differ, so the two calibrations are only alike.
    mine, other = (np.loadtxt(name, skiprows=1, ndmin=2) for name in ("ours.a", "theirs.b"))
    if data.startswith("real"):
        assert read_model("ours").error_scale == pytest.approx(read_model("theirs").error_scale, rel=0.15)
    else:
        assert np.abs(mine - other)[:, 1:].mean() < 0.06


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "data"), TYPES[:2] + TYPES[4:6])
def test_their_model_is_written_back_byte_for_byte_but_for_minus_zero(theirs, kind, data, kernel):
    theirs(f"svm-train -b 1 {kind} {kernel} {data}{'.k' if kernel == '-t 4' else ''} theirs")
    write_model(read_model("theirs"), "copy")
    assert read("copy") == re.sub(r"(?<!\S)-0 ", "0 ", read("theirs"))


@pytest.mark.parametrize(("kind", "data"), [*TYPES, ("-t 4", "four.k")])
def test_leave_one_out_gives_the_same_score(ours, theirs, kind, data, folder):
    before = set(folder.iterdir())
    command = f"svm-train -q -e 1e-6 -v 1000 {kind} {data}"
    out, err = ours(command)
    assert_same_but_for_rounding(out, theirs(command)[0], rtol=1e-4)
    assert "more folds than the 90 rows" in err
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("", "5 1:2\n5 1:3\n"),
        ("-b 1", "5 1:2\n5 1:3\n"),
        ("-s 3 -p 100", "1 1:2\n4 1:3\n"),
        ("-g 0", "2 0:1 4:0\n1 0:-1\n3 1:2\n"),
        ("-w1 2 -w1 0.25", "-1 1:1\n1 2:1\n1 2:2\n"),
        ("-t 0", "1 100000000:1\n2 3:1\n"),
        ("-g 0.5", "1234567 100000000:1\n2 3:2\n"),
        ("-c inf", "1 1:1\n2 1:2\n1 1:4\n"),
    ],
)
def test_odd_training_files(ours, theirs, flags, rows):
    Path("odd").write_text(rows)
    ours(f"svm-train -e 1e-8 {flags} odd")
    theirs(f"svm-train -e 1e-8 {flags} odd theirs")
    assert_same_but_for_rounding(header("odd.model"), header("theirs"), rtol=1e-4, atol=1e-6)
    for model in "odd.model", "theirs":
        for test in "odd", "two.t":
            command = f"svm-predict -q {flags if flags == '-b 1' else ''} {test} {model}"
            ours(command + " a")
            theirs(command + " b")
            assert read("a") == read("b")


@pytest.mark.parametrize("flags", ["", "-l 0", "-l 0.1 -u 0.7", "-y -1 1", "-u 0 -y 0 10"])
@pytest.mark.parametrize("data", ["real", "counts"])
def test_scaling_is_the_same_byte_for_byte(ours, theirs, flags, data):
    Path("counts").write_text("1 1:2 3:5 4:1\n2.123456789 1:3.123456789 2:7 4:1 9:1e-9\n3 1:-1 3:0 4:1\n")
    Path("counts.t").write_text("1 1:9 4:3 6:2\n5 2:1 60:3\n0.1\n")
    assert ours(f"svm-scale {flags} -s ours {data}")[0] == theirs(f"svm-scale {flags} -s theirs {data}")[0]
    assert read("ours") == read("theirs")
    for more in "", "-l 3 -u 4 -y 5 6":
        command = f"svm-scale {more} -r theirs {data}.t"
        out, err = ours(command)
        assert out == theirs(command)[0]
        assert "no range" in err


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"svm-train {flags} two"
            for flags in ["-s 5", "-t 5", "-g -1", "-c 0", "-e 0", "-m 0", "-h 2", "-b 2"]
        ),
        *(
            f"svm-train {flags} two"
            for flags in ["-v 1", "-x 1", "-s 1 -n 1", "-s 2 -n 0", "-s 3 -p -1", "-t 4"]
        ),
        *(
            "svm-train",
            "svm-train -c",
            "svm-train missing",
            "svm-train -t 1 -d -1 two",
            "svm-train two no/model",
        ),
        *("svm-predict two", "svm-predict two missing out", "svm-predict two two out"),
        *(f"svm-scale {flags} two" for flags in ["-l 1", "-y 1 0", "-s a -r b", "-r missing", "-q", "two"]),
    ],
)
def test_what_they_refuse_is_refused_with_the_same_status(ours, theirs, command):
    assert ours(command, status=1)[1].startswith("error: ")
    theirs(command, status=1)


def test_numbers_that_the_type_does_not_use_may_be_out_of_range(ours, theirs):
    command = "svm-train -q -t 0 -n 2 -p -1 -d -1 -g -1 two"
    assert ours(command) == theirs(command) == ("", "")
