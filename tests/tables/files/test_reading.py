"""Files as people save them give the clean file's cells, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import itertools
import json
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from widemargin.tables import read_examples, table
from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.files.delimited import split_rows
from widemargin.tables.files.layout import FileHints
from widemargin.tables.files.reading import read_data
from widemargin.tables.files.totals import sums_among
from widemargin.tables.table import Reading

pytestmark = pytest.mark.filterwarnings("ignore:skipped", "ignore:read line", "ignore:.*merged")

BARE = "1.5\t-2\t1\n0.25\t3e2\t-1\n"
BARE_CSV = BARE.replace("\t", ",")
SAME_NUMBERS = {
    "tabs": BARE,
    "commas": BARE_CSV,
    "commas and spaces": BARE.replace("\t", ", "),
    "bars": BARE.replace("\t", "|"),
    "aligned with spaces": "  1.5   -2   1\n 0.25  3e2  -1",
    "decimal commas": BARE.replace("\t", ";").replace(".", ","),
    "decimal commas and spaces": BARE.replace("\t", " ").replace(".", ","),
    "quoted": '"1.5","-2","1"\n"0.25","3e2","-1"',
    "empty rows": "\n" + BARE_CSV.replace("\n", "\n,,\n\n"),
    "trailing separators": BARE.replace("\n", "\t\n"),
    "typeset minus": BARE.replace("-", "\N{MINUS SIGN}"),
    "comments": "# 1 2 3\n" + BARE,
    "header": "x1,x2,label\n" + BARE_CSV,
    "header of positions": "0,1,2\n" + BARE_CSV,
    "header of years": "2019,2020,label\n" + BARE_CSV,
    "title and header": "Exported 12:30, 1 May\n\nx1,x2,label\n" + BARE_CSV,
    "title": "Results for May 2024\n" + BARE.replace("\t", " "),
}

HEADER = "town,size,price,kind\n"
ROWS = "Oslo,1.5,1200,red\nRome,2.25,-300,blue\nOslo,,950,red\nRome,4,2400.5,blue\n" * 2
CLEAN = HEADER + ROWS
FRAME = pd.read_csv(io.StringIO(CLEAN))
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME_TABLE = {
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("2400", "2.400"),
    "thousands spaces": EUROPEAN.replace("1200", "1\xa0200").replace("2400", "2 400"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("2400.5", '"2,400.5"'),
    "accountants": CLEAN.replace("-300", "(300)", 1).replace("-300", "300-"),
    "units": CLEAN.replace("1.5", "1.5 m").replace("2.25", "2.25m").replace(",4,", ",4 m,"),
    "blanks": CLEAN.replace(",,", ",n/a,", 1).replace(",,", ",#DIV/0!,"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("Oslo", "OSLO", 1).replace("Rome", "rome.", 1),
    "title": "Survey,,,\n,,,\n" + CLEAN,
    "export details": "# Source: survey\nRows:,8\n" + CLEAN,
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "groups of columns": "Place,Facts,Facts,\n" + CLEAN,
    "row of units": HEADER + ",m,EUR,\n" + ROWS,
    "totals and a footnote": CLEAN + "Total,15.5,8501,\n\nSource: survey,,,\n",
    "two files joined": HEADER + ROWS.replace("blue\n", "blue\n" + HEADER, 1),
    "code fence": f"```csv\n{CLEAN}```\n",
    "no header": ROWS,
    "subtotals": HEADER + ROWS.replace("blue\n", "blue\nSubtotal,9,9,\n"),
    "totals that add up": HEADER + ROWS.replace("blue\nOslo,1", "blue\nMay total,7.75,4250.5,all\nOslo,1"),
    "Orange": (HEADER + "d,c,c,d\n,,,class\n" + ROWS).replace(",", "\t"),
    "doubled tabs": CLEAN.replace(",", "\t").replace("1200\t", "1200\t\t"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "R": "town size price kind\n"
    + "".join(f'"{n}" {row}\n' for n, row in enumerate(ROWS.replace(",,", ",NA,").split(), 1)).replace(
        ",", " "
    ),
    "R with commas": HEADER + "".join(f"car {n},{row}\n" for n, row in enumerate(ROWS.split())),
    "ARFF": "% A survey\n@RELATION r\n@attribute 'a town' string\n@attribute size real\n@attribute price real\n"
    + "@attribute kind {red, blue}\n@data\n"
    + ROWS.replace(",,", ",?,"),
    "JSON in a code fence": f"```json\n// A survey\n{FRAME.to_json(orient='records', indent=1)}\n```\n",
    "JSON rows": json.dumps([list(FRAME), *FRAME.to_numpy().tolist()]),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    **{
        f"JSON {form}": FRAME.to_json(orient=form)
        for form in ["records", "columns", "index", "split", "table"]
    },
}


@pytest.fixture
def write(tmp_path):
    def write(contents, name="table"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return write


def read(path, **reading):
    return read_data(path, Reading(**reading), FileHints())


def assert_is_the_clean_table(path, **reading):
    """Against pandas, with the encoding written out by hand."""
    frame = pd.read_csv(io.StringIO(CLEAN))
    numbers = frame[["size", "price"]].fillna(frame["size"].median())
    expected = np.column_stack(
        [pd.get_dummies(frame["town"]), (numbers - numbers.mean()) / numbers.std(ddof=0)]
    )
    dataset = encode_dataset(read(path, **reading), ColumnOptions())
    np.testing.assert_allclose(dataset.X, expected.astype(float), atol=1e-12)
    assert dataset.y.tolist() == frame["kind"].tolist()


@pytest.mark.parametrize("form", SAME_NUMBERS)
def test_forms_of_a_table_of_numbers(write, form):
    X, y = read_examples(write(SAME_NUMBERS[form]))
    assert (X.tolist(), y.tolist()) == ([[1.5, -2], [0.25, 300]], [1, -1])


@pytest.mark.parametrize("form", SAME_TABLE)
def test_forms_of_a_mixed_table(write, form):
    assert_is_the_clean_table(write(SAME_TABLE[form]))


def test_compressed_and_parquet(write, tmp_path):
    assert_is_the_clean_table(write(gzip.compress(CLEAN.encode()), "table.CSV.GZ"))
    pd.read_csv(io.StringIO(CLEAN)).to_parquet(tmp_path / "table.parquet")
    assert_is_the_clean_table(tmp_path / "table.parquet")


def test_a_zip_of_one_file_and_standard_input(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "table.zip", "w") as archive:
        archive.writestr("data/table.csv", CLEAN)
        archive.writestr("__MACOSX/._table.csv", "")
    assert_is_the_clean_table(path)
    for contents in CLEAN.encode(), FRAME.to_parquet(), path.read_bytes():
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(contents)))
        assert_is_the_clean_table("-")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(ValueError, match="must hold one file, but this has 2"):
        read(path)


def test_a_parquet_folder(tmp_path):
    FRAME.assign(part=range(8, 16))[["part", *FRAME]].to_parquet(tmp_path / "parts", partition_cols="part")
    found = read(tmp_path / "parts")
    assert found.names == ["part", *FRAME]
    assert (found.texts(0), found.texts(4)) == (list(map(str, range(8, 16))), FRAME["kind"].tolist())


def test_parquets_own_types(tmp_path):
    pd.DataFrame(
        {
            "kind": pd.Categorical(["a", None, "b"]),
            "code": pd.array([2**60 + 1, None, 1], "Int64"),
            "month": pd.PeriodIndex(["2024-02", None, "1969-12"], freq="M"),
            "clock": pd.array([10**9 + 1, None, 0], pd.ArrowDtype(pa.time64("ns"))),
            "vector": [[0.5, 1.5], None, [2.5, 3.5]],
            "tags": [["x", "y"], [], ["z"]],
        }
    ).to_parquet(tmp_path / "table.parquet")
    found = read(tmp_path / "table.parquet")
    assert {name: found.texts(at) for at, name in enumerate(found.names)} == {
        "kind": ["a", "", "b"],
        "code": [str(2**60 + 1), "", "1"],
        "month": ["2024-02-01T00:00:00", "", "1969-12-01T00:00:00"],
        "clock": ["00:00:01", "", "00:00:00"],
        "vector[1]": ["0.5", "", "2.5"],
        "vector[2]": ["1.5", "", "3.5"],
        "tags": ["x, y", "", "z"],
    }


def test_json_records_may_nest_and_differ(write):
    found = read(write('{"a": 1, "b": {"c": "x"}}\n\n{"a": "<1", "d": true}\n'))
    assert (found.names, found.lines.tolist()) == (["a", "b.c", "d"], [1, 2])
    assert list(map(found.texts, range(3))) == [["1", "<1"], ["x", ""], ["", "True"]]
    with pytest.raises(ValueError, match="line 3"):
        read(write('{"a": 1}\n{"a": 2}\n{"a": }\n'))


def test_numbers_lined_up_before_a_tab(write):
    found = read(write('18.0   8   307.0\t"ford torino"\n15.0   8   ?    \t"plymouth fury iii"\n'))
    assert [found.texts(at)[1] for at in range(4)] == ["15.0", "8", "?", "plymouth fury iii"]
    with pytest.raises(ValueError, match="--separator"):
        read(write("18.0   8   307.0\tford torino\n15.0   8   350.0\tplymouth fury iii\n"))


SALES = pd.DataFrame(np.random.default_rng(0).integers(10, 900, (60, 3)), columns=["units", "spend", "sales"])
SALES.insert(0, "region", np.repeat(["East", "North", "South"], 20))


def summary(label, rows=SALES, how="sum"):
    return pd.DataFrame([[label, *rows.iloc[:, 1:].agg(how).round(1)]], columns=SALES.columns)


@pytest.mark.parametrize(
    "parts",
    [
        [SALES, summary("")],
        [SALES, summary("Итого")],
        [SALES, summary("All").assign(spend=summary("", how="mean").spend)],
        [summary("World"), SALES],
        [SALES, summary("Σ"), *(summary(how, how=how) for how in ["mean", "max", "std", "median", "count"])],
        [
            *(part for name, rows in SALES.groupby("region") for part in (rows, summary(name, rows))),
            summary(""),
        ],
        [
            SALES[:9],
            summary("a", SALES[:9]),
            SALES[9:30],
            summary("b", SALES[9:30]),
            summary("c", SALES[:30]),
            SALES[30:],
        ],
    ],
)
@pytest.mark.parametrize("expected", [FileHints(), FileHints(list(SALES), 4)])
def test_sums_are_found_by_their_numbers(write, parts, expected):
    found = read_data(write(pd.concat(parts).to_csv(index=False)), Reading(), expected)
    assert list(map(float, found.texts(3))) == SALES.sales.tolist()


def test_ordinary_rows_are_no_sums():
    assert sums_among(np.array([[518.0, 1], [85, 1], [603, 2]]), [], []) == []
    random = np.random.default_rng(0)
    for n_rows, n_columns in itertools.product([3, 4, 6, 20, 300], [1, 2, 3, 12] * 8):
        normal, counts = random.normal(size=(n_rows, n_columns)), random.integers(0, 6, (n_rows, n_columns))
        ramps = np.outer(np.arange(n_rows) + 1, random.integers(1, 999, n_columns))
        for values in normal.round(1), normal[:, [0] * n_columns].round(3), counts, 100 * counts, ramps:
            assert sums_among(values.astype(float), [], []) == []


def test_feather(tmp_path):
    FRAME.to_feather(tmp_path / "table")
    assert_is_the_clean_table(tmp_path / "table")


def test_rows_joined_by_stray_quotation_marks_are_named(write):
    with pytest.warns(UserWarning, match="line 3, where quotation marks join lines"):
        read(write('a,b,c\nx,2,3\n"y,4,2\nz,2,3\nz",3,3\nx,5,3\n'))
    with warnings.catch_warnings(action="error"):
        assert len(read(write('note,kind\n"Hi,\nwell, yes, 1,000 thanks,\nAl",a\nno,b\nso,a\n'))) == 3


def test_a_name_that_looks_like_a_total_is_data(write):
    rows = "Shell,5,1\nBP,7,2\nTotal,6,4\nTotal Recall,3,3\nEni,2,8\n"
    assert len(read(write("firm,staff,sales\n" + rows))) == 5


def test_merged_cells_and_formulas_with_no_result(tmp_path):
    book = openpyxl.Workbook()
    for row in [["town", "x"], ["Oslo", 1], [None, 2], ["Rome", 3]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(path := tmp_path / "book.xlsx")
    assert read(path).texts(0) == ["Oslo", "Oslo", "Rome"]
    book.active["B4"] = "=B2+B3"
    book.save(path)
    with pytest.raises(ValueError, match="formulas in B4 have no stored result"):
        read(path)


def test_a_stored_index_is_not_taken_for_the_target(tmp_path):
    pd.read_csv(io.StringIO(CLEAN)).set_index("town").to_parquet(tmp_path / "table.parquet")
    assert_is_the_clean_table(tmp_path / "table.parquet")


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    book.active.append([datetime.date(2024, 5, 1), 1.234, "1,5"])
    sheet = book.create_sheet("Data")
    for row in [[], [None, "Survey"], *([None, *cells] for cells in csv.reader(io.StringIO(CLEAN)))]:
        sheet.append([float(cell) if cell in ("1.5", "950") else cell for cell in row])
    book.save(path := tmp_path / "book.XLSX")
    with pytest.warns(UserWarning, match="largest sheet, 'Data'"):
        assert_is_the_clean_table(path)
    assert read(path, sheet="data").lines[0] == 4
    # A cell that is stored as a number is not open to doubt, whatever the decimal mark.
    assert [column[0] for column in read(path, sheet="Sheet").columns] == ["2024-05-01", "1.2340", "1,5"]
    with pytest.raises(ValueError, match="one of 'Sheet', 'Data'"):
        read(path, sheet="Other")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding(write, encoding):
    path = write(CLEAN.replace("Oslo", "Malmö").encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read(path)
    assert_is_the_clean_table(path, encoding=encoding)


def test_messages_with_stray_quotation_marks_keep_their_rows(write):
    messages = ["see you, then", '"so it starts', "at 12:30", 'and ends"', '"Hi" she said', "bye"]
    found = read(write("".join(f"{'ab'[n % 2]}\t{message}\n" for n, message in enumerate(messages))))
    assert (found.has_header, found.texts(1)) == (False, messages)


def test_times_are_not_taken_for_libsvm_pairs(write):
    assert read(write("2024-01-05 12:30,a\n2024-01-06 13:45,b\n")).texts(1) == ["a", "b"]
    assert read(write("1\t12:30\ta\n2\t13:45\tb\n")).texts(2) == ["a", "b"]


def test_what_is_skipped_is_said(write):
    with pytest.warns(UserWarning, match="skipped") as said:
        read(write("Survey\n" + CLEAN + "Total,15.5,8501,\n"))
    assert [str(warning.message).split(",")[0] for warning in said] == ["skipped line 1", "skipped line 11"]


def test_a_sparse_first_row_is_not_a_title(write):
    assert len(read(write("Oslo,,,\n" + ROWS))) == 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("x,y,label\n", "no rows"),
        ("1\n2\n", "one column"),
        ("n/a\t1\t1\n" + BARE, "line 1: 'column 1' has 'n/a'"),
        ("#DIV/0!\t1\t1\n" + BARE, "line 1: 'column 1' has '#DIV/0!'"),
        ("about 1 2 3\n1 2 3\n4 5 6\n", "line 1: the number of columns is 4"),
        (BARE + "\n1\t\t1\n", "line 4: 'column 2' has ''"),
        (BARE + "1\t1\n", "line 3: the number of columns is 2, not 3"),
        ("x,label\n1,cat\n2,dog\n", "line 2: 'label' has 'cat'"),
        ("x,y,label\n1,2\n3,4\n", "line 1 names 3 columns"),
        ('x,y\n1,2\n"3,4\n5,6\n7,8\n', "line 3 opens a quotation mark"),
        ("1,234\t1\n2,500\t-1\n", "line 1: 'column 1' has '1,234'.*--decimal"),
        ("1.234;1\n2.500;1\n950;1\n1.020;-1\n", "line 1: 'column 1' has '1.234'.*--decimal"),
    ],
)
def test_a_fault_is_named(write, text, message):
    with pytest.raises(ValueError, match=f"table: .*{message}"):
        read_examples(write(text))


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_a_file_that_is_not_what_its_name_says(write, name):
    with pytest.raises(ValueError, match="not what its name says"):
        read(write(CLEAN, name))


def test_the_limit_on_cells(write, monkeypatch):
    monkeypatch.setattr(table, "MAX_CELLS", 20)
    with pytest.raises(ValueError, match="past the limit of 20 cells"):
        read(write(CLEAN))


@given(
    st.lists(st.lists(st.text('a1 ,;"\n').map(str.strip), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_comes_back(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    assert [row.cells for row in split_rows(text.getvalue(), separator)[0] if row.cells] == rows


@given(
    st.lists(st.sampled_from([*'1,;\t "#.-:\n\n\n', "a", "Total", "n/a", "2024-01-02", "1e999"]), max_size=40)
)
@example(["1e999", ",", "1e999"])
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any"
    path.write_text("".join(pieces))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            outcome = encode_dataset(read(path), ColumnOptions()).X.sum()
        except ValueError as error:
            outcome = str(error)
    assert outcome.endswith(".") if isinstance(outcome, str) else np.isfinite(outcome)


def test_real_files_equal_other_readings(data_folder):
    path = data_folder / "book" / "testSet.txt"
    np.testing.assert_array_equal(np.column_stack(read_examples(path)), np.loadtxt(path))
    path = data_folder / "tables" / "Concrete_Data.xlsx"
    np.testing.assert_array_equal(
        np.column_stack(read_examples(path)), pd.read_excel(path, engine="openpyxl")
    )
    assert len(read(data_folder / "tables" / "sms.tsv")) == 5574
