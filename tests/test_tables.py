import numpy as np
import pytest

from widemargin.tables import read_examples

CLEAN = "1.5\t-2\t1\n0.25\t3e2\t-1\n"
CSV = CLEAN.replace("\t", ",")
SAME_TABLE = {
    "tabs": CLEAN,
    "commas": CSV,
    "commas and spaces": CLEAN.replace("\t", ", "),
    "semicolons": CLEAN.replace("\t", ";"),
    "aligned with spaces": "  1.5   -2   1\n 0.25  3e2  -1",
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace("\t", " ").replace(".", ","),
    "quoted": '"1.5","-2","1"\n"0.25","3e2","-1"',
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CSV.replace("\n", "\n,,\n\n"),
    "trailing separators": CLEAN.replace("\n", "\t\n"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "comments": "# 1 2 3\n" + CLEAN.replace("\n", " # checked\n"),
    "header": "x1,x2,label\n" + CSV,
    "title and header": "Exported 12:30, 1 May\n\nx1,x2,label\n" + CSV,
    "title": "Results for May 2024\n" + CLEAN.replace("\t", " "),
}


def read(folder, text):
    (folder / "table").write_bytes(text.encode())
    return read_examples(folder / "table")


@pytest.mark.parametrize("form", SAME_TABLE)
def test_ordinary_forms_give_the_same_numbers(tmp_path, form):
    X, y = read(tmp_path, SAME_TABLE[form])
    assert X.tolist() == [[1.5, -2], [0.25, 300]]
    assert y.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("x,y,label\n", "no rows"),
        ("1\n2\n", "one column"),
        ("n/a\t1\t1\n" + CLEAN, "line 1: column 1 is 'n/a'"),
        ("#DIV/0!\t1\t1\n" + CLEAN, "line 1: column 1 is '#DIV/0!'"),
        ("nan\tnan\tnan\n" + CLEAN, "line 1: column 1 is 'nan'"),
        ("about 1 2 3\n1 2 3\n", "line 1: the number of columns is 4"),
        (CLEAN + "\n1\t\t1\n", "line 4: column 2 is empty"),
        (CLEAN + "1\t1\n", "line 3: the number of columns is 2, not 3"),
        (CLEAN + "Total\tx\ty\n", "line 3: column 1 is 'Total'"),
        ("x,label\n1,cat\n2,dog\n", "line 2: column 2 is 'cat'"),
        ("x,y,label\nn/a,n/a,n/a\n" + CSV, "line 2: column 1 is 'n/a'"),
        ("x,y,label\n1,2,\n3,4,\n", "line 1 names 3 columns"),
        (",x,label\n0,5,1\n1,6,-1\n", "line 1: column 1 has no name"),
        ("1,234\t1\n2,500\t-1\n", "line 1: the comma in '1,234' is ambiguous"),
        (CLEAN + "1,5\t1\t1\n", "line 3: the comma in '1,5' is ambiguous"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"table: .*{message}"):
        read(tmp_path, text)


def test_the_books_file_equals_numpys_reading(data_folder):
    path = data_folder / "book" / "testSet.txt"
    np.testing.assert_array_equal(np.column_stack(read_examples(path)), np.loadtxt(path))
