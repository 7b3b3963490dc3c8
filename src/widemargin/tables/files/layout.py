"""Finding the table among a file's rows: its header, and the titles, units and totals around it."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse, takewhile
from typing import NamedTuple

import numpy as np

from widemargin.libsvm.fields import NUMBER, quoted
from widemargin.tables.files.delimited import Row
from widemargin.tables.files.totals import statistics_under, sums_among
from widemargin.tables.table import Reading, Table, distinct_names
from widemargin.tables.table.cells import category_key, name_key, stands_for_no_number
from widemargin.tables.table.dates import is_date
from widemargin.tables.table.numbers import is_number, read_numbers

_TOTAL = re.compile(r"(?i)(\S++ ){0,2}(sub-?)?totals?:?( \S+){0,2}|(sum(me)?|mean|average|gesamt|.[计計]):?")
_COMMENT = re.compile(r"#[ #]|```")
_TOP_ROWS, _SAMPLE_ROWS, _SAMPLE_COLUMNS = 50, 200, 40


class FileHints(NamedTuple):
    """What is known of a file before it is read, from the options or from the model."""

    names: Sequence[str] = ()  # They mark a row as the header.
    width: int = 0  # The training file's, or 0 if this is the training file.
    is_prose: bool = False  # Whether the model takes just one column, of free text.
    training: Reading = Reading()  # How the training file was read.
    every_record: bool = False  # Whether a row that is no usable record stays, among the table's `faults`.
    is_multilabel: bool = False  # Whether it is LIBSVM text with any number of labels a row.


def find_table(rows: list[Row], reading: Reading, hints: FileHints) -> Table:
    if not (filled := [row for row in rows if any(row.cells)]):
        raise ValueError("found no rows.")
    widths = Counter(len(row.cells) for row in filled if len(row.cells) > 1)
    width = max(widths, key=lambda count: (widths[count], count), default=1)
    top, header = _top(filled, width, reading, hints)
    names, word = header.cells if header else [""] * width, "line" if reading.separator else "row"
    width = len(names) if widths[len(names)] > 1 and hints.width else width
    least = len(names) if header and all(names) else max(hints.width * (not header), 1)
    while width > least and not any(any(row.cells[width - 1 :]) for row in filled):
        width -= 1
    start, end = top[-1].line if top else 0, filled[-1].line
    if not (rows := [row for row in rows if start < row.line <= end]):
        raise ValueError("found a header but no rows. If that is the only row of data, add --no-header.")
    skipped = {at: f"above the data: {quoted(' '.join(row).strip())}" for at, row in top if row != names}
    faults, mended = dict[int, str](), dict[int, str]()
    if header and _lacks_row_names(header, rows, width):
        names, mended[header.line] = ["", *names], "as a header that has no name for the first column"
    if header and (any(names[width:]) or len(names) < width):
        raise ValueError(f"{word} {header.line} names {len(names)} columns, but the rows below have {width}.")
    for line, cells in (row for row in rows if len(row[1]) != width or "" in row[1] or row[1] == names):
        n_filled, fits = len(cells) - cells.count(""), len(cells) >= width and not any(cells[width:])
        is_footnote = n_filled == 1 and not hints.width and line > end - 3 and _is_word(max(cells))
        if width > 1 and (is_footnote or ((n_filled == 1 or not fits) and _COMMENT.match(cells[0]))):
            skipped[line] = "as a note"
        elif n_filled == width and not fits and reading.separator == "\t":
            cells[:], mended[line] = filter(None, cells), "with doubled tabs as single"
        elif not n_filled or cells == names:
            faults[line] = "as the header again" if n_filled else ""
        elif not fits:
            faults[line] = f"the number of columns is {len(cells)}, not {width}"
            if not hints.every_record:
                raise ValueError(f"{word} {line}: {faults[line]}. Correct it, or see --separator.")
        cells[:] = (cells + [""] * width)[:width]
    for line, cells in rows if reading.separator in (",", ";", "|") else []:
        # In prose, a space or the line's end follows a comma.
        joins = (len(re.findall(rf"[{reading.separator}]\S", cell)) for cell in cells if "\n" in cell)
        if max(joins, default=0) >= max(width - 1, 2):
            mended[line] = "where quotation marks join lines that look like rows into one record"
    reading = replace(reading, headings=[row.cells for row in top if header and row.line > header.line])
    lines, grid = np.array([row.line for row in rows]), np.array([row.cells for row in rows], object)
    table = Table(distinct_names(names[:width]), list(grid.T), lines, word, bool(header), reading, faults)
    faults |= dict.fromkeys(lines[_totals(table, not hints.width)].tolist(), "as totals of other rows")
    table.warn_of_lines("skipped", skipped := skipped if hints.every_record else skipped | faults)
    table.warn_of_lines("read", mended)
    return table.take(~np.isin(lines, list(skipped)))


def _top(rows: list[Row], width: int, reading: Reading, hints: FileHints) -> tuple[list[Row], Row | None]:
    """The rows above the data: titles, a header, and units or types under it. Then the header, if any."""
    sample = rows[1 + (len(rows) > 4) : _SAMPLE_ROWS] + rows[_SAMPLE_ROWS :: len(rows) // _SAMPLE_ROWS + 1]
    body, known = [row for row in sample if len(row.cells) >= width], set(map(name_key, hints.names))
    top = rows[: _TOP_ROWS if width > 1 and len(known) > 1 else 0]
    named = [at for at, row in enumerate(top) if 2 * len(known & set(map(name_key, row.cells))) > len(known)]
    at = named[0] if named else 0
    while not named and at < min(len(rows) - 1, _TOP_ROWS) and _is_title(rows[at].cells, width, body):
        at += 1
    if reading.header is False or not (reading.header or named or _is_header(rows[at:][:2], body, hints)):
        last = rows[at - 1] if at and reading.header is None else Row(0, [])
        is_misfit = 1 < len(last.cells) != width and all(last.cells) and not _COMMENT.match(last.cells[0])
        if is_misfit and (reading.separator != " " or _lacks_row_names(last, body, width)):
            return rows[:at], last
        # When predicting, any row of the right width is kept as a record.
        return list(takewhile(lambda row: not hints.width or len(row.cells) != width, rows[:at])), None
    usual, end = hints.training.headings or [], at + 1
    for row in rows[at + 1 : at + 3]:
        numbers, n_recurring, n_odd = _classify_cells(row.cells, body)
        is_heading = not numbers and not n_recurring and n_odd >= min(2, len(set(row.cells) - {"", "-"}))
        if not (row.cells in usual if hints.width else is_heading):
            break
        end += 1
    return rows[:end], max(rows[at:end], key=lambda row: len(set(row.cells) - {""}))


def _classify_cells(cells: list[str], body: list[Row]) -> tuple[list[str], int, int]:
    """A row's numbers, how many of its words recur in their columns, and how many are out of place there."""
    numbers, n_recurring, n_odd = [], 0, 0
    for column, cell in enumerate(cells):
        if 2 * min(column, len(cells) - 1 - column) >= _SAMPLE_COLUMNS or stands_for_no_number(cell):
            continue
        others = [row.cells[column] for row in body if row.cells != cells and column < len(row.cells)]
        sample, keys = list(filterfalse(stands_for_no_number, others[:40])), set(map(category_key, others))
        if not _is_word(cell):
            numbers.append(cell)
        elif 2 * sum(map(_is_word, sample)) <= len(sample) > 0:
            n_odd += 1
        else:
            n_recurring += category_key(cell) in keys
            n_odd += category_key(cell) not in keys and 0 < 2 * len(keys) <= len(others)
    return numbers, n_recurring, n_odd


def _is_title(cells: list[str], width: int, body: list[Row]) -> bool:
    """A faulty first row must be reported, not skipped as a title."""
    filled = list(filter(None, cells))
    if len(cells) >= width and not any(cells[width:]) and 2 * len(filled) > width:
        return False
    is_data = (
        is_number(filled[0])
        or 2 * sum(map(is_number, filled)) > len(filled)
        or _classify_cells(cells, body)[1]
    )
    return bool(_COMMENT.match(cells[0]) and width > 1) or not (is_data or stands_for_no_number(filled[0]))


def _is_header(rows: list[Row], body: list[Row], hints: FileHints) -> bool:
    cells, known = rows[0].cells, set(map(name_key, hints.names))
    numbers, n_recurring, n_odd = _classify_cells(cells, body)
    # Columns can be named by numbers, such as years or wavelengths, or 0, 1, 2 as pandas names them.
    is_pandas = len(rows) > 1 and len(cells) > 2 and cells == list(map(str, range(len(cells))))
    if is_pandas or known.intersection(map(name_key, filter(_is_word, cells))):
        return True
    if not numbers:
        return n_odd > n_recurring or (not n_recurring and bool(known or not hints.width))
    are_names = _is_series(numbers) and not _is_series(_classify_cells(rows[-1].cells, body)[0])
    return not n_recurring and n_odd > (0 if are_names else len(numbers))


def _is_series(cells: list[str]) -> bool:
    with np.errstate(all="ignore"):  # A cell such as 1e999 is infinite.
        steps = np.diff([float(cell) for cell in cells if NUMBER.fullmatch(cell)])
    return set(steps) == {1} or abs(np.sign(steps).sum()) == len(steps) > 2


def _lacks_row_names(header: Row, rows: list[Row], width: int) -> bool:
    """R's write.table begins each row with its name, and gives that column no name in the header."""
    firsts = (cells[0] for _, cells in rows if cells[0].isdecimal() or not is_number(cells[0]))
    return len(header.cells) == width - 1 and len(set(firsts)) == len(rows)


def _totals(table: Table, trusts_the_last: bool) -> list[int]:
    """The rows that are sums of others or are labelled only as totals, and rows of statistics under a last total."""
    worded = [cells for cells in table.columns[:-1][:3] if re.search(r"[^-\d.,]", "".join(cells))]
    labels = {row: cell for cells in worded for row, cell in enumerate(cells) if _TOTAL.fullmatch(cell)}
    values, found = np.full((len(table), len(table.names[:_SAMPLE_COLUMNS])), np.nan), []
    counts = Counter(labels.values())
    for column, cells in enumerate(table.columns[:_SAMPLE_COLUMNS]):
        with contextlib.suppress(ValueError):
            if any(map(is_number, cells[-9:])):
                values[:, column] = read_numbers(table, column).values
    for at, row in enumerate(sorted(labels)):
        is_last = trusts_the_last and counts[labels[row]] == 1 and len(table) - row == len(labels) - at
        if re.match("(?i)sub-?total|grand", labels[row]) or (is_last and " " not in labels[row]):
            found += [row] * (sum(_is_word(cells[row]) for cells in table.columns if cells[row]) == 1)
    found = sums_among(values, list(labels), found)
    # An ordinary row can be the greatest or the least too, but it has no label of its own.
    statistics = statistics_under(values, found)
    return found + [row for row in statistics if any(np.sum(cells == cells[row]) == 1 for cells in worded)]


def _is_word(cell: str) -> bool:
    return not (is_number(cell) or is_date(cell) or cell.lower().lstrip("+-") == "inf")
