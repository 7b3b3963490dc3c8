import math
import re
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from widemargin.libsvm import data
from widemargin.libsvm.data import MAX_INDEX, parse_libsvm
from widemargin.tables import read_examples


def obvious_reader(text):
    """The rows as (label, sorted pairs), or the number of the first bad line."""

    def number(token):
        if set(token) - set("0123456789+-.eE") or not math.isfinite(float(token)):
            raise ValueError
        return float(token).hex()

    rows = []
    for at, line in enumerate(text.split("\n"), start=1):
        if not (tokens := line.split("#")[0].split()):
            continue
        try:
            pairs = [(name, number(value)) for name, value in (token.split(":") for token in tokens[1:])]
            pairs = [(int(name) if name.isdigit() else -1, value) for name, value in pairs if name != "qid"]
            if len(dict(pairs)) < len(pairs) or any(not 0 <= index <= MAX_INDEX for index, _ in pairs):
                return at
            rows.append((number(tokens[0]), sorted(pairs)))
        except ValueError:
            return at
    return rows


def our_reader(text):
    try:
        X, y, _ = parse_libsvm(text, first_index=0)
    except ValueError as error:
        return int(re.match(r"line (\d+): ", str(error))[1])
    pairs = list(zip(X.indices.tolist(), map(float.hex, X.data), strict=True))
    return [(label.hex(), pairs[X.indptr[row] : X.indptr[row + 1]]) for row, label in enumerate(y)]


numbers = st.one_of(
    st.integers(-9, 9).map(str),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.from_regex(r"[-+]?[0-9]{1,35}\.?[0-9]{0,35}([eE][-+]?[0-9]{1,2})?", fullmatch=True),
)
pairs = st.builds("{}:{}".format, st.integers(0, 500) | st.just("qid"), numbers)
lines = st.builds(
    lambda label, pairs, in_order, gap, end: (
        gap.join(
            [label, *(sorted(pairs, key=lambda pair: pair.split(":")[0].zfill(3)) if in_order else pairs)]
        )
        + end
    ),
    numbers,
    st.lists(pairs, max_size=5),
    st.booleans(),
    st.sampled_from([" ", "\t", "  ", "\xa0"]),
    st.sampled_from(["", " ", "\r", "\n", "# 1:é"]),
)
files = st.lists(lines, max_size=4).map("\n".join)


@settings(max_examples=100)
@given(files)
def test_well_formed_files_read_as_the_obvious_reader_reads_them(text):
    assert our_reader(text) == obvious_reader(text)


@settings(max_examples=100)
@given(files, st.integers(0, 2**32))
def test_mangled_files_fail_on_the_same_line(text, seed):
    rng = np.random.default_rng(seed)
    scraps = [*"019+-.eE:# \n_\0x", "", "qid", "qid:", "nan", "inf", "e999", "9" * 25]
    for _ in range(30):
        at = rng.integers(len(text) + 1)
        mangled = text[:at] + scraps[rng.integers(len(scraps))] + text[at + rng.integers(3) :]
        assert our_reader(mangled) == obvious_reader(mangled), repr(mangled)


def assert_exact(spellings):
    y = parse_libsvm("\n".join(spellings)).y
    assert y.tobytes() == np.array([float(spelling) for spelling in spellings]).tobytes()


@pytest.mark.parametrize("style", ["%r", "%.6g", "%.16g", "%.18e", "%.40g"])
def test_floats_of_every_size_are_exact(style):
    values = np.random.default_rng(0).integers(2**64, size=10_000, dtype=np.uint64).view(float)
    assert_exact([style % value for value in values[np.isfinite(values)].tolist()])


def test_decimals_at_or_near_halfway_between_floats_are_exact():
    rng = np.random.default_rng(0)
    with localcontext(prec=1000):
        lows = (rng.random(1000) * 10.0 ** rng.integers(-200, 200, 1000)).tolist()
        halves = [(Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2 for low in lows]
        assert_exact([f"{half:.{digits}e}" for half in halves for digits in (17, 22, 26, 29, 33, 800)])
    assert_exact(["9007199254740993", "9007199254740995", "1e23", "5e-324", "-0", "0e999", "1e-999"])


def test_ordinary_lines_stay_on_the_fast_path(monkeypatch):
    monkeypatch.delattr(data, "_parse_line")
    X, y, _ = parse_libsvm("# title\n\n+1 qid:3 1:.5\t3:-2.718281828459045091e+00 # note\n-1\n 2. 2:1E3 ")
    assert X.toarray().tolist() == [[0.5, 0, -math.e], [0, 0, 0], [0, 1000, 0]]
    assert y.tolist() == [1, -1, 2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 1:nan", "feature 1 is 'nan'"),
        ("1 1:-inf", "feature 1 is '-inf'"),
        ("1 1:1e999", "finite"),
        ("1 1:0,5", "feature 1 is '0,5'"),
        ("1 1:", "feature 1 is empty"),
        ("nan 1:1", "label is 'nan'"),
        ("1:1 2:1", "label is '1:1'"),
        ("1 2", "expected index:value"),
        ("1 -1:2", "expected index:value"),
        ("1 2:1 1:1 2:3", "index 2 appears twice"),
        ("1 1000000000000:1", "limit of 100,000,000"),
        pytest.param(f"1 {'9' * 5000}:1", "limit of 100,000,000", id="endless index"),
    ],
)
def test_a_fault_is_reported_with_its_line(tmp_path, line, cause):
    (tmp_path / "data").write_text(f"1 1:1\n\n# comment\n{line}\n1 1:1\n")
    with pytest.raises(ValueError, match=f"data: line 4: .*{cause}"):
        read_examples(tmp_path / "data")


@pytest.mark.parametrize("zero_based", [False, True])
def test_reads_what_scikit_learn_writes(tmp_path, zero_based):
    X = np.random.default_rng(0).integers(-1, 2, (20, 4)) / 4
    dump_svmlight_file(X, np.arange(20), str(tmp_path / "data"), zero_based=zero_based, comment="a: b")
    rows, labels = read_examples(tmp_path / "data")
    np.testing.assert_array_equal(rows.toarray(), X)
    np.testing.assert_array_equal(labels, np.arange(20))


@pytest.mark.parametrize("name", ["heart_scale", "svmguide2", "w8a.gz", "reuters_moneyfx.t.gz"])
def test_real_files_equal_scikit_learns_reading(data_folder, name):
    X, y = read_examples(data_folder / "libsvm" / name)
    expected_X, expected_y = load_svmlight_file(data_folder / "libsvm" / name)
    assert (expected_X != X).nnz == 0
    np.testing.assert_array_equal(y, expected_y)
