"""What each column is taken for, and the numbers that it becomes."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from babel.dates import get_month_names
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from widemargin.libsvm.data import parse_libsvm
from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.features import Date, Number, words_of
from widemargin.tables.table import Reading, dates, table_from
from widemargin.tables.table.dates import is_date, read_dates
from widemargin.tables.table.numbers import read_numbers

N = 40
rng = np.random.default_rng(0)
MEASURES = [f"{value:.2f}" for value in rng.normal(50, 10, N)]
SENTENCES = [" ".join(rng.choice(["the", "cat", "dog", "ran", "sat", "far", "off"], 7)) for _ in range(N)]


def column(cells, **reading):
    return table_from({"x": cells}, Reading(**reading))


def dataset_of(columns, **options):
    return encode_dataset(
        table_from({**columns, "other": MEASURES, "label": ["a", "b"] * (N // 2)}), ColumnOptions(**options)
    )


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["n/a", "?", "-", "", "#N/A", *MEASURES[5:]], "number"),
        ("x", [cell.replace(".", ",") for cell in MEASURES], "number"),
        ("x", [f"${cell}" for cell in MEASURES], "number"),
        ("x", ["0", "1"] * 19 + ["unknown"] * 2, "number"),
        ("x", ["1st", "2nd", "3rd", "4th"] * 10, "category"),
        ("x", ["none", "some"] * 20, "category"),
        ("store_id", [3, 8, 12, 40] * 10, "category"),
        ("x", [f"{day} Jan 2024" for day in range(1, 21)] * 2, "date"),
        ("x", SENTENCES, "text"),
        ("x", ["".join(map(chr, rng.integers(0x4E00, 0x4E40, 9))) for _ in range(N)], "text"),
        ("x", rng.permutation(N) + 100, "number"),
        ("amount_paid", np.arange(N) ** 2 + 7, "number"),
        ("dose_mg", np.arange(N) + 1, "number"),
        ("No.", np.arange(N) + 1, "left out"),
        ("ZIP5", ["02134", "10001"] * 20, "category"),
        ("x", ["007", "130"] * 20, "category"),
        ("hour", ["07", "13"] * 20, "number"),
        ("x", ["1.1", "1.10", "1.2", "1.2"] * 10, "category"),
        ("x", ["None", "1", "2", "2"] * 10, "category"),
        ("x", ["<1", "1", "2", ">2"] * 10, "category"),
        ("x", ["0", "1", "2", "2+"] * 10, "category"),
        (
            "name",
            [f"{a} {b} {n}" for n in range(10) for a in ("red", "soft") for b in ("hat", "cup")],
            "text",
        ),
        ("x", [*(f"A-{n}" for n in range(25)), *["shop"] * 15], "category"),
        ("x", ["3rd March 2024", "Mon, 04 Mar 2024 10:00:00 GMT", "05MAR2024", "06-Mar-24"] * 10, "date"),
        ("x", ["2010-11", "2011-12", "2018-19", "2019-20"] * 10, "category"),
        ("x", [f"R$ {cell}" for cell in MEASURES], "number"),
        ("x", ["2023Q4", "2024-Q1"] * 20, "date"),
        ("x", ["May", "June"] * 20, "category"),
        ("x", [f"A-{n * 7}" for n in range(N)], "left out"),
        ("CustomerId", np.arange(N) * 37, "left out"),
        ("name", [f"Mr. Owen Harris {chr(65 + n // 2) * (1 + n % 2)}" for n in range(N)], "left out"),
        ("Account No.", np.arange(N) ** 2, "left out"),
        ("year", np.arange(N) + 1980, "number"),
        ("lines of code", rng.integers(100, 90_000, N), "number"),
        ("Reynolds number", rng.permutation(N) * 13 + 500, "number"),
        ("Reynolds number", np.arange(N) * 50 + 500, "number"),
        ("order number", rng.permutation(N) + 500, "left out"),
        ("order number", np.arange(N) ** 2 + 500, "left out"),
        ("account number", rng.integers(10**7, 10**8, N), "left out"),
        ("zip code", rng.integers(10**4, 10**5, N), "left out"),
        ("area code", [212, 415, 617, 310] * 10, "category"),
        ("x", ["25M", "30F", "41F", "30M"] * 10, "category"),
        ("x", ["9:30", "23:15"] * 20, "date"),
        ("x", ["9:30"] * 39 + ["58:26"], "number"),
        ("x", ["same"] * N, "left out"),
        ("x", [""] * N, "left out"),
        ("x", np.full(N, np.nan), "left out"),
    ],
)
def test_what_a_column_is_taken_for(name, cells, kind):
    assert dataset_of({name: cells}).decisions[0].kind == kind


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["about 5", *MEASURES[1:]], "number", "row 1: 'x' has 'about 5', which is not a number"),
        (["not weighed"] * 30 + MEASURES[30:], "number", "'not weighed' among its numbers, in rows 1, 2"),
        (["5 lb"] + [f"{cell} kg" for cell in MEASURES[1:]], "number", "not a number in kg"),
        ([*"0123456", "many"] * 5, "category", r"'many', so the column is not read as numbers.*--number"),
    ],
)
def test_words_among_numbers_are_never_silent(cells, kind, message):
    with pytest.warns(UserWarning, match=message):
        assert dataset_of({"x": cells}).decisions[0].kind == kind


def test_an_option_takes_a_list_of_columns():
    columns = dict.fromkeys(["a", "b", "c, d"], MEASURES)
    dataset = dataset_of(columns, kinds=[("a, 2", "left out"), ("c, d", "category")])
    assert [decision.kind for decision in dataset.decisions[:3]] == ["left out", "left out", "category"]


def test_each_decision_can_be_overridden():
    columns = {"a": [1, 2] * 20, "b": np.arange(N), "c": ["red", "blue"] * 20, "d": MEASURES}
    kinds = [("a", "category"), ("2", "number"), ("C", "text"), ("d", "left out")]
    dataset = dataset_of(columns, kinds=kinds, scaled=False)
    assert [decision.kind for decision in dataset.decisions[:4]] == [kind for _, kind in kinds]
    assert dataset.X[:, 2].toarray().ravel().tolist() == list(range(N))


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")]),
)
def test_numbers_in_any_notation(cents, notation):
    marks = str.maketrans(dict(zip(".,", notation, strict=True)))
    cells = [f"{amount / 100:,.2f}".translate(marks) for amount in cents]
    assert read_numbers(column(cells), 0).values.tolist() == [amount / 100 for amount in cents]


def test_a_doubtful_comma_is_settled_by_the_user_or_by_another_column():
    assert read_numbers(column(["1,234"], decimal="."), 0).values == 1234
    assert read_numbers(column(["1,234"], decimal=","), 0).values == 1.234
    assert read_numbers(table_from({"x": ["1,234"], "y": ["0.5"]}), 0).values == 1234
    assert read_numbers(table_from({"x": ["1.234"], "y": ["0,5"]}), 0).values == 1234


@given(
    st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y", "%B %d, %Y", "%Y/%m/%d"]
    ),
)
def test_dates_in_any_notation(moment, pattern):
    cells = [each.strftime(pattern) for each in (moment, moment.replace(day=25))]
    expected = pd.to_datetime(cells, format=pattern) - pd.Timestamp(0)
    np.testing.assert_allclose(
        read_dates(column(cells), 0)[0].values, expected / pd.Timedelta(days=1), rtol=1e-12
    )


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("1970-01-01 24:00", 24),
        ("2 Jan 70, 12:30 a.m.", 24.5),
        ("1970-01-02T03:00+02:00", 25),
        ("1:30PM", 13.5),
    ],
)
def test_clocks_and_zones(cell, hours):
    assert read_dates(column([cell]), 0)[0].values == hours / 24


@pytest.mark.parametrize(
    ("day", "cells"),
    [
        ("2022-02-03", ["3 févr. 2022", "3. Februar 2022", "3 de febrero de 2022", "3 февраля 2022 \u0433."]),
        (
            "2022-02-03",
            ["2022年02月03日", "2022年2月3日 0:00", "2022년 2월 3일", "03-lut-22", "3 Şubat 2022"],
        ),
        ("2015-03-01", ["Mar-15", "Mar '15", "mars-15", "März 2015", "2015年3月", "2015M03", "M3/2015"]),
        ("2022-07-01", ["2022Q3", "Q3 2022", "q3-22", "Q3'22", "FY22 Q3", "Q3 FY2022", "2022-H2", "Q32022"]),
        ("2020-12-28", ["2020-W53", "W53 2020", "2021w0"]),
        ("2022-01-01", ["FY22", "FY 2022"]),
    ],
)
def test_periods_and_other_languages(day, cells):
    assert read_dates(column(cells), 0)[0].values.tolist() == [np.datetime64(day).astype(int)] * len(cells)


@pytest.mark.parametrize(
    "cell", ["2022", "-2022", "2022-", "Q1", "Q5 2022", "M10 20", "2022M13", "Pro 15", "mars", "15-Mar"]
)
def test_what_is_no_date(cell):
    assert not is_date(cell)


@pytest.mark.parametrize("language", dates._LANGUAGES.split())
def test_no_name_of_a_month_has_two_meanings(language):
    for month, name in get_month_names("abbreviated", locale=language).items():
        if len(name.strip(".")) > 2 and " " not in name:
            days = read_dates(column([f"1 {name} 1970"]), 0)[0].values
            assert days == datetime.date(1970, month, 1).timetuple().tm_yday - 1, name


def test_day_or_month_is_not_guessed():
    with pytest.raises(ValueError, match=r"'01/02/1970'.*--day-first"):
        read_dates(column(["01/02/1970"]), 0)
    assert read_dates(column(["01/02/1970"], day_first=True), 0)[0].values == 31
    assert read_dates(column(["01/02/1970"], day_first=False), 0)[0].values == 1


def test_the_users_order_of_day_and_month_is_kept_for_later_files():
    table = table_from({"x": ["01.02.1970", "03.01.1970"], "y": ["a", "b"]}, Reading(day_first=False))
    assert encode_dataset(table, ColumnOptions(scaled=False)).encoding.encode(column(["02.01.1970"])) == 31


def test_a_later_file_is_read_as_the_training_file_was():
    encoding = dataset_of(
        {"day": ["25/03/1970", "01/01/1970"] * 20, "x": ["1,5", "2"] * 20}, scaled=False
    ).encoding
    row = table_from({"day": ["01/02/1970"], "x": ["1,234"], "other": [50]})
    assert encoding.encode(row).tolist() == [[31, 1.234, 50]]


def test_a_date_outside_the_training_range_is_its_nearer_end():
    encoding = dataset_of({"day": ["1970-01-03", "1970-01-09"] * 20}, scaled=False).encoding
    rows = table_from({"day": ["1960-01-01", "1970-01-05", "2030-01-01"], "other": [50] * 3})
    assert encoding.encode(rows)[:, 0].tolist() == [2, 4, 8]


def test_whole_numbers_in_training_do_not_vouch_for_a_decimal_point():
    encoding = dataset_of({"x": ["1787", "979"] * 20}).encoding
    with pytest.raises(ValueError, match="--decimal"):
        encoding.encode(table_from({"x": ["1.787", "979", "4.789", "1.350"], "other": [1, 2, 3, 4]}))


def test_another_unit_is_refused():
    encoding = dataset_of({"x": [f"{cell} kg" for cell in MEASURES]}).encoding
    with pytest.raises(ValueError, match="is in lb, but in training it was in kg"):
        encoding.encode(table_from({"x": ["5 lb"], "other": [1]}))


def test_text_is_scikit_learns_tf_idf():
    X = dataset_of({"x": SENTENCES}).X
    assert sparse.issparse(X)
    np.testing.assert_allclose(
        X[:, :-1].toarray(), TfidfVectorizer(sublinear_tf=True).fit_transform(SENTENCES).toarray()
    )


def test_the_encoding_does_not_depend_on_the_target():
    columns = {"x": SENTENCES, "c": ["u", "v", "w", "u"] * 10}
    first, second = (
        encode_dataset(table_from(columns | {"y": y}), ColumnOptions()).X for y in (MEASURES, [0, 1] * 20)
    )
    assert (first != second).nnz == 0


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["yes", "no"] * 20, "classification"),
        (["+", "-"] * 20, "classification"),
        ([0.5, 1.5] * 20, "classification"),
        ([3, 4, 5, 6, 7] * 8, "classification"),
        (list(range(1, 27)) * 6, "classification"),
        (MEASURES, "regression"),
        (rng.poisson(30, 400), "regression"),
    ],
)
def test_the_task(cells, task):
    table = table_from({"x": rng.normal(size=len(cells)), "y": cells})
    assert encode_dataset(table, ColumnOptions()).target.task == task


def test_letter_case_in_classes():
    table = table_from({"x": MEASURES, "y": ["a", "a", "A", "b"] * 10})
    with pytest.warns(UserWarning, match="row 3: 'y' has 'A', which is taken as the class 'a'"):
        assert set(encode_dataset(table, ColumnOptions()).y) == {"a", "b"}
    assert set(encode_dataset(table, ColumnOptions(match_case=True)).y) == {"a", "A", "b"}


@pytest.mark.parametrize(
    ("cells", "n_values"),
    [
        (["AA", "Aa", "aa", "Aa"], 3),
        (["AA"] * 18 + ["Aa", "aa"], 3),
        (["Co", "CO", "Fe", "Fe"], 3),
        (["AaBbCc", "AABbcc", "aabbcc", "AaBbCc"], 3),
        (["Na", "K", "", "K"], 3),
        (["Yes", "yes", "NO", "no"], 2),
        (["M", "m", "F", "f"], 2),
        (["NY"] * 9 + ["ny"] + ["CA"] * 10, 2),
        (["red", "n/a", "?", ""], 2),
    ],
)
@pytest.mark.filterwarnings("ignore:.*merged")
def test_which_spellings_are_one_category(cells, n_values):
    X = dataset_of({"x": cells * (N // len(cells))}).X
    assert X.shape[1] - 1 == len(np.unique(X[:, :-1], axis=0)) == n_values


@pytest.mark.parametrize(("value", "expected"), [("NA", [1, 0]), ("Na", [0, 0])])
def test_a_later_blank_stands_only_for_what_pandas_would_blank(value, expected):
    encoding = dataset_of({"x": [value, "K"] * 20}).encoding
    assert encoding.encode(table_from({"x": [None], "other": [50]}))[0, :2].tolist() == expected


def test_merged_spellings_are_given_with_their_lines():
    with pytest.warns(UserWarning, match="merged in rows 1, 40: 'OSLO', 'oslo.'"):
        dataset_of({"x": ["OSLO", *["Oslo", "Rome"] * 19, "oslo."]})


def classes_of(labels, **reading):
    table = table_from({"x": MEASURES, "y": (labels * N)[:N]}, Reading(**reading))
    return set(encode_dataset(table, ColumnOptions()).y.tolist())


@pytest.mark.parametrize(
    "labels", [["1.1", "1.10"], ["1.1", "1.10", "1.2"], ["AA", "Aa", "aa"], ["<5", ">5"], ["5K", "10K"]]
)
def test_labels_stay_apart(labels):
    assert classes_of(labels) == set(labels)


@pytest.mark.parametrize(
    "labels",
    [["NA", "EU", "APAC"], ["Na", "K", "Ca"], ["None", "1", "2"], ["null", "other"], ["-", "0", "1"]],
)
def test_a_class_that_looks_like_a_blank_is_left_to_the_user(labels):
    with pytest.raises(ValueError, match=f"row 1: 'y' has '{labels[0]}'.*--blank={labels[0]} "):
        classes_of(labels)
    assert classes_of(labels, blanks=("",)) == set(labels)
    if len(labels) > 2:
        with pytest.warns(UserWarning, match="no target: rows 1, 4, 7"):
            assert len(classes_of(labels, blanks=(labels[0],))) == 2


@pytest.mark.parametrize("labels", [["NA", "0", "1"], ["?", "EU", "US"], ["NA", *["yes", "no"] * 10]])
def test_a_plain_blank_among_classes_is_left_out_aloud(labels):
    with pytest.warns(UserWarning, match="no target: rows 1, .*--blank"):
        assert len(classes_of(labels)) == 2


def test_values_past_a_limit_of_detection_are_low_and_high():
    X = dataset_of({"x": ["<0.4", "> 400", *MEASURES[2:]]}, scaled=False).X
    assert X[:2, 0].tolist() == [0.4, 400]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4.6M", "12.3K", "512", "2bn", ">1k"], [4.6e6, 12_300, 512, 2e9, 1000]),
        (["$1,200K", "$0.5M", "$70"], [1.2e6, 5e5, 70]),
        (["300 K", "4 K"], [300, 4]),
        (["58:26", "116:02", "1:02:03.5", "45"], [3506, 6962, 3723.5, 45]),
    ],
)
def test_short_forms_of_numbers(cells, values):
    np.testing.assert_allclose(read_numbers(column(cells), 0).values, values)


@given(st.timedeltas(datetime.timedelta(days=-999), datetime.timedelta(days=999)))
def test_durations_as_pandas_and_python_write_them(duration):
    values = read_numbers(column([str(duration), str(pd.Timedelta(duration))]), 0).values
    np.testing.assert_allclose(values, duration.total_seconds(), atol=1e-6)


def test_a_model_of_version_1_reads_no_newer_forms():
    with pytest.warns(UserWarning, match="not a date"):
        days = Date("x", 7, 0, 1, "", None).encode(column(["2 Jan 1970", "2 Mai 1970"]), 0)
    assert days.tolist() == [[1], [7]]
    assert Number("x", 1, 0, 1, "K", None).encode(column(["5K"]), 0) == 5


def test_a_code_of_digits_names_the_option_that_would_use_it():
    assert "--number" in dataset_of({"id": [*range(N - 1), 0]}).decisions[0].detail


def test_words_that_recur_among_numbers_keep_their_signal():
    with pytest.warns(UserWarning, match="'x' has") as said:
        dataset = dataset_of(
            {"x": ["ND"] * 4 + ["TNTC"] * 3 + ["lost", "spilt", *MEASURES[9:]]}, scaled=False
        )
    assert dataset.X[:10, 1:3].tolist() == [[1, 0]] * 4 + [[0, 1]] * 3 + [[0, 0]] * 3
    assert all(any(word in str(each.message) for each in said) for word in ("ND", "TNTC", "lost", "spilt"))
    later = table_from({"x": ["tntc"], "other": [None]})
    assert not dataset.encoding.unusable(later)
    assert dataset.encoding.features[0].encode(later, 0).tolist() == [[dataset.X[0, 0], 0, 1]]


@pytest.mark.parametrize(("good", "bad"), ["👍👎", "★☆", "+<", ("❤️", "💔")])
def test_symbols_are_words(good, bad):
    words = dataset_of({"x": [f"fine{good}", f"fine {bad}{bad}"] * 20}, kinds=[("x", "text")]).encoding
    assert set(words.features[0].words) == {"fine", good[0], bad}
    assert words_of(f"fine {good}", with_marks=False) == ["fine"]


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        ([-99, -88] * 3 + MEASURES[6:], "--blank=-99 --blank=-88"),
        ([997, 998, 999] * 3 + MEASURES[9:], "--blank=999 --blank=998 --blank=997"),
        ([0] * 4 + list(np.linspace(18, 39, 36)), "--blank=0"),
        ([-1] * 4 + list(range(20_000, 92_000, 2000)), "--blank=-1"),
    ],
)
def test_numbers_that_stand_for_blanks(cells, advice):
    with pytest.warns(UserWarning, match=f"add {advice}.$"):
        dataset_of({"x": cells})


@pytest.mark.parametrize(
    "cells",
    [
        [0] * 10 + list(range(100, 9100, 300)),
        list(range(-3, 7)) * 4,
        [0, 5, 10, 15, 20, 25, 30, 50] * 5,
        [512.33] * 3 + list(range(0, 296, 8)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_ordinary_ends_stand_for_nothing(cells):
    assert dataset_of({"x": cells}).decisions[0].kind == "number"


def test_a_few_wild_values_are_named():
    encoding = dataset_of({"x": MEASURES}).encoding
    with pytest.warns(UserWarning, match="row 2: 'x' has '9999', but in training .*: rows 2, 5.$"):
        encoding.encode(table_from({"x": [50, 9999, 40, 90, -99, 60], "other": [50] * 6}))


@pytest.mark.parametrize("marker", ["-200", "999", "-9"])
def test_a_number_that_stands_for_a_blank(marker):
    columns = {"x": [f"{marker}.0"] * 6 + MEASURES[6:], "y": ["a", "b"] * 20}
    with pytest.warns(UserWarning, match=f"rows 1, 2, 3, 4, 5, 6, and .*--blank={marker}"):
        encode_dataset(table_from(columns), ColumnOptions())
    dataset = encode_dataset(table_from(columns, Reading(blanks=(marker,))), ColumnOptions(scaled=False))
    median = np.median(np.array(MEASURES[6:], float))
    assert dataset.X[0, 0] == dataset.encoding.encode(table_from({"x": [int(marker)]})) == median


def test_a_marker_blanks_only_itself():
    cells = ["9", "9.0", "9,000", "90", "."]
    assert column(cells, blanks=("9",)).blanked().texts(0) == ["", "", "9,000", "90", "."]
    assert column(cells, blanks=("",)).blanked().texts(0) == cells


def test_a_counter_does_not_give_sorted_classes_away():
    columns = {"case": np.arange(17) + 1, "x": MEASURES[:17]}
    assert encode_dataset(table_from(columns | {"y": [0] * 8 + [1] * 9}), ColumnOptions()).X.shape == (17, 1)
    with pytest.warns(UserWarning, match="'case' counts up the rows.*--ignore"):
        assert encode_dataset(table_from(columns | {"y": MEASURES[-17:]}), ColumnOptions()).X.shape == (17, 2)


def test_vowel_signs_are_part_of_a_word():
    dataset = dataset_of({"x": ["यह काम है", "यह कम है"] * 20}, kinds=[("x", "text")])
    assert set(dataset.encoding.features[0].words) == {"यह", "काम", "कम", "है"}


@pytest.mark.parametrize("factor", [1e-3, 2.2, 1e3])
@pytest.mark.parametrize("lowest", ["0", "30"])
def test_other_units_are_named(factor, lowest):
    encoding = dataset_of({"mass": [lowest, *MEASURES[1:]]}).encoding
    usual = np.array(MEASURES, float)
    with warnings.catch_warnings(action="error"):
        for rows in usual, usual[:1], np.sort(usual)[-5:] * 1.1:
            encoding.encode(table_from({"mass": rows, "other": rows}))
    with pytest.warns(UserWarning, match="'mass' is around .* other units"):
        encoding.encode(table_from({"mass": usual * factor, "other": usual}))


def test_sparse_rows_stay_sparse_however_large_an_index():
    lines = [f"{n % 2} {n + 1}:{n + 1} 99999999:{n}\n" for n in range(N)]
    X = encode_dataset(parse_libsvm("".join(lines)), ColumnOptions()).X
    assert sparse.issparse(X)
    np.testing.assert_allclose(X.toarray(), np.column_stack([np.eye(N), np.arange(N) / (N - 1)]))
