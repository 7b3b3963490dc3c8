"""What the three commands do that needs no LIBSVM to check."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import MinMaxScaler

from widemargin.cli import main
from widemargin.libsvm import rows
from widemargin.libsvm.model_file import read_model
from widemargin.libsvm.scaling import read_ranges
from widemargin.training.trainer import Trainer

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])


@pytest.mark.parametrize(
    ("name", "tuned", "published", "slack"),
    [
        ("svmguide1", "-c 2 -g 2", [66.925, 96.15, 96.875], 100 / 4000),
        ("svmguide3", "-c 128 -g 0.125", [2.43902, 12.1951, 87.8049], 0),
    ],
)
def test_the_practical_guides_accuracies(ours, data_folder, name, tuned, published, slack):
    raw = data_folder / "libsvm" / name
    Path("scaled").write_text(ours(f"svm-scale -s range {raw}")[0])
    Path("scaled.t").write_text(ours(f"svm-scale -r range {raw}.t")[0])
    for flags, data, expected in zip(["", "", tuned], [raw, "scaled", "scaled"], published, strict=True):
        ours(f"svm-train {flags} {data} model")
        accuracy = re.match(r"Accuracy = (\S+)%", ours(f"svm-predict {data}.t model out")[0])[1]
        assert float(accuracy) == pytest.approx(expected, abs=slack + 1e-9)


def test_the_commands_never_load_scikit_learn():
    code = (
        "import contextlib, sys\n"
        "from widemargin.cli import main\n"
        "for command in sys.argv[1:]:\n"
        "    with contextlib.suppress(SystemExit):\n"
        "        main(command.split())\n"
        "print('sklearn' in sys.modules)"
    )
    commands = (
        "svm-scale two",
        "svm-train -b 1 four",
        "svm-predict -b 1 four.t four.model out",
        "svm-train -v 2 two",
    )
    done = subprocess.run([sys.executable, "-c", code, *commands], capture_output=True, text=True)
    assert re.search(
        r"\(classification\)\n.*Cross Validation Accuracy = \S+%\nFalse\n$", done.stdout, re.DOTALL
    )


def test_the_defaults_are_libsvms(ours):
    assert ours("svm-train -q two") == ("", "")
    ours("svm-predict two.t two.model out")
    (X, y), (wider, _) = load_svmlight_file("two", n_features=6), load_svmlight_file("two.t")
    expected = svm.SVC(gamma=1 / 5).fit(X.toarray(), y).predict(wider.toarray())
    assert np.loadtxt("out").tolist() == expected.tolist()


def test_the_model_goes_to_this_folder_by_default(ours):
    Path("elsewhere").mkdir()
    Path("two").rename("elsewhere/rows.txt")
    ours("svm-train elsewhere/rows.txt")
    assert read_model("rows.txt.model").svm_type == "c_svc"


@pytest.mark.parametrize(("labels", "order"), [("-1 1", [1, -1]), ("0 1", [0, 1]), ("-1 1 0", [-1, 1, 0])])
def test_class_order(ours, labels, order):
    Path("rows").write_text("".join(f"{label} 1:{label}\n" for label in labels.split()))
    ours("svm-train rows")
    assert read_model("rows.model").labels.tolist() == order


@pytest.mark.parametrize(
    "flags", ["-g abc", "-c 1,000", "-e nan", "-s 1.5", "-v 2x", "-w1 x", "-w1 -2", "-wa 1", "-cost 1"]
)
def test_a_bad_option_is_named(ours, flags):
    assert flags.split()[0] in ours(f"svm-train {flags} two", status=1)[1]
    assert not Path("two.model").exists()


@pytest.mark.parametrize(
    ("flags", "row"),
    [
        *(
            ("", row)
            for row in ["1 1:nan", "1 1:inf", "1 1:1e999", "1 1:1e200", "1 1:0,5", "1 1:1 1:2", "1 -3:1"]
        ),
        *(("", row) for row in ["nan 1:1", "1.5 1:1", "3e9 1:1", "cat 1:1", "1,2 1:1", "1 1000000000000:1"]),
        ("-s 3", "1e200 1:1"),
        ("-t 4", "1 1:1 2:1"),
        ("-t 4", "1 0:3 1:1 2:1"),
        ("-t 4", "1 0:2 2:1"),
    ],
)
def test_an_unusable_row_is_refused_by_line_and_the_old_model_stays(ours, flags, row):
    Path("rows").write_text(f"# rows\n2 0:1 1:1 2:0\n\n{row}\n")
    Path("rows.model").write_text("old")
    assert ours(f"svm-train {flags} rows", status=1)[1].startswith("error: rows: line 4: ")
    assert Path("rows.model").read_text() == "old"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("svm-train empty", "no rows"),
        ("svm-train many", "5,001 distinct labels"),
        ("svm-train -s 3 -v 2 single", "at least two rows"),
        ("svm-train -s 1 -n 1 four", "allows nu up to"),
        ("svm-train -w1 0 two", "fewer than two classes"),
        ("svm-train two two", "would be overwritten"),
        ("svm-predict -b 1 two two.model out", "no probabilities"),
        ("svm-predict two two.model two.model", "would be overwritten"),
        ("svm-predict two two.k.model out", "line 1: a precomputed kernel needs"),
        ("svm-scale -s two two", "would be overwritten"),
        ("svm-scale -r two two", "not a range file"),
        ("svm-scale -r backwards two", "line 3: expected a lower and an upper"),
        ("svm-scale -s out huge", "beyond float64"),
    ],
)
def test_other_refusals(ours, command, cause):
    files = {
        "empty": "\n",
        "single": "1 1:1\n",
        "many": "".join(f"{label} 1:1\n" for label in range(5001)),
        "backwards": "x\n0 1\n1 5 2\n",
        "huge": "1 1:1e308\n1 1:-1e308\n1 1:9e307\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    ours("svm-train two")
    ours("svm-train -t 4 two.k")
    out, err = ours(command, status=1)
    assert cause in err
    assert not out
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("svm-train -w5 2 two", "no row has the label 5"),
        ("svm-train -s 1 -w1 2 two", "no effect except with -s 0"),
        ("svm-train -s 2 -b 1 -n 0.01 two", "5 rows on each side"),
        ("svm-train -e 1e-300 two", "KKT gap"),
        ("svm-scale two", "-l 0"),
    ],
)
def test_warnings(ours, command, warning):
    assert re.match(f"warning: .*{warning}", ours(command)[1])


def test_a_file_as_people_save_it_gives_the_same_model_and_scaling(ours):
    lines = [line.replace(" ", " qid:3\t", 1) + " # note" for line in Path("two").read_text().splitlines()]
    Path("messy.gz").write_bytes(gzip.compress(("\ufeff# title\r\n" + "\r\n\r\n".join(lines)).encode()))
    assert ours("svm-train messy.gz messy.model") == ours("svm-train two")
    assert Path("messy.model").read_text() == Path("two.model").read_text()
    assert ours("svm-scale messy.gz") == ours("svm-scale two")


@pytest.mark.parametrize("flags", ["", "-b 1", "-w1 1.5"])
def test_cross_validation_repeats_and_never_sees_its_test_rows(ours, flags):
    out, _ = ours(f"svm-train -q -v 5 {flags} two")
    assert out == ours(f"svm-train -q -v 5 {flags} two")[0]
    assert float(re.fullmatch(r"Cross Validation Accuracy = (\S+)%\n", out)[1]) > 70
    # This gamma learns each training row by heart, and nothing about any other.
    out, _ = ours(f"svm-train -v 5 -g 1e6 -c 100 {flags} two")
    assert out.count("Total nSV") == 5
    assert float(re.search(r"Accuracy = (\S+)%", out)[1]) < 65


@pytest.mark.parametrize("flags", ["-v 5 two", "-s 3 -b 1 real"])
def test_folds_are_summarised_in_order_whichever_ends_first(ours, monkeypatch, flags):
    def in_turn(step):
        monkeypatch.setattr(Trainer, "map", lambda _, work, items: list(map(work, items[::step]))[::step])
        return ours(f"svm-train {flags}")[0]

    assert ours(f"svm-train {flags}")[0] == in_turn(1) == in_turn(-1)


def test_output_does_not_depend_on_the_size_of_a_batch(ours, monkeypatch):
    whole = ours("svm-scale real"), ours("svm-train four"), Path("four.model").read_text()
    monkeypatch.setattr(rows, "VALUES_AT_ONCE", 40)
    assert (ours("svm-scale real"), ours("svm-train four"), Path("four.model").read_text()) == whole


@in_one_folder
@given(
    st.lists(st.lists(st.integers(-3, 3), min_size=4, max_size=4), min_size=1, max_size=6), st.integers(-1, 1)
)
def test_scaling_is_min_max_scaling(ours, table, lower):
    lines = (
        " ".join(["1", *(f"{index}:{value}" for index, value in enumerate(row) if value)]) for row in table
    )
    Path("rows").write_text("\n".join(lines))
    scaled, _ = ours(f"svm-scale -l {lower} -u 2 -s range rows")
    Path("scaled").write_text(scaled)
    expected = MinMaxScaler((lower, 2)).fit_transform(table) * (np.ptp(table, axis=0) > 0)
    X, _ = load_svmlight_file("scaled", n_features=4, zero_based=True)
    np.testing.assert_allclose(X.toarray(), expected, atol=1e-5)
    assert ours("svm-scale -r range rows")[0] == scaled


@pytest.mark.parametrize("training", ["-b 1 four", "-s 2 -b 1 two", "-t 4 two.k"])
def test_a_damaged_model_is_refused_or_predicts(ours, training, capsys):
    ours(f"svm-train {training} model")
    words = re.split("( |\n)", Path("model").read_text())
    junk = st.sampled_from(
        ["", "\n", "0", "-1", "3", "1e300", "2147483647", "nan", "x", "SV", "0:0", "0:1e9", "rho"]
    )

    @settings(max_examples=100)
    @given(st.dictionaries(st.integers(0, 130), junk, min_size=1, max_size=2), st.booleans())
    def check(edits, is_cut):
        damaged = [edits.get(place, word) for place, word in enumerate(words)]
        Path("damaged").write_text("".join(damaged[: max(edits)] if is_cut else damaged))
        Path("out").unlink(missing_ok=True)
        with pytest.raises(SystemExit) as ending:
            main(["svm-predict", "-q", f"{training.split()[-1]}.t", "damaged", "out"])
        err = capsys.readouterr().err
        if ending.value.code or is_cut:
            assert re.match(r"error: (damaged|two.k.t): ", err)
            assert not Path("out").exists()
        else:
            assert len(np.loadtxt("out", dtype=int)) == 50

    check()


@pytest.mark.parametrize("flags", ["-b 1", "-s 2", "-s 3 -p 100", "-t 4"])
def test_a_model_cut_anywhere_is_refused(ours, flags):
    Path("rows").write_text(
        "1 0:1 1:2.25 2:0.5 3:0.25\n2 0:2 1:0.5 2:3.75 3:0.5\n3 0:3 1:0.25 2:0.5 3:1.125\n"
    )
    ours(f"svm-train {flags} rows model")
    text = Path("model").read_text()
    for length in range(len(text)):
        Path("cut").write_text(text[:length])
        with pytest.raises(ValueError, match=r"^cut: "):
            read_model("cut")
    Path("edited").write_bytes(f"{text}\n ".replace("\n", "\r\n").encode())
    assert np.array_equal(read_model("edited").model.coef, read_model("model").model.coef)


def test_a_range_file_cut_within_a_line_is_refused_and_between_lines_is_noticed(ours):
    ours("svm-scale -y 0 1 -s range real")
    text = Path("range").read_text()
    for length in range(len(text)):
        Path("cut").write_text(part := text[:length])
        # The format has no count, so the lines that are left are a range file of fewer features.
        if part.endswith("\n") and part.count("\n") >= 5:
            assert "has no range for" in ours("svm-scale -r cut real")[1]
        else:
            with pytest.raises(ValueError, match=r"^cut: "):
                read_ranges("cut")
