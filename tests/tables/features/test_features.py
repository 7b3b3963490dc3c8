"""The features that a number, a date, a category or a text becomes."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from table_columns import MEASURES, SENTENCES, N, column, dataset_of

from widemargin.tables.features import Date, Number, words_of
from widemargin.tables.table import table_from


def test_a_date_outside_the_training_range_is_its_nearer_end():
    encoding = dataset_of({"day": ["1970-01-03", "1970-01-09"] * 20}, scaled=False).encoding
    rows = table_from({"day": ["1960-01-01", "1970-01-05", "2030-01-01"], "other": [50] * 3})
    assert encoding.encode(rows)[:, 0].tolist() == [2, 4, 8]


def test_text_is_scikit_learns_tf_idf():
    X = dataset_of({"x": SENTENCES}).X
    assert sparse.issparse(X)
    np.testing.assert_allclose(
        X[:, :-1].toarray(), TfidfVectorizer(sublinear_tf=True).fit_transform(SENTENCES).toarray()
    )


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


def test_values_past_a_limit_of_detection_are_low_and_high():
    X = dataset_of({"x": ["<0.4", "> 400", *MEASURES[2:]]}, scaled=False).X
    assert X[:2, 0].tolist() == [0.4, 400]


def test_a_model_of_version_1_reads_no_newer_forms():
    with pytest.warns(UserWarning, match="not a date"):
        days = Date("x", 7, 0, 1, "", None).encode(column(["2 Jan 1970", "2 Mai 1970"]), 0)
    assert days.tolist() == [[1], [7]]
    assert Number("x", 1, 0, 1, "K", None).encode(column(["5K"]), 0) == 5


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


def test_vowel_signs_are_part_of_a_word():
    dataset = dataset_of({"x": ["यह काम है", "यह कम है"] * 20}, kinds=[("x", "text")])
    assert set(dataset.encoding.features[0].words) == {"यह", "काम", "कम", "है"}
