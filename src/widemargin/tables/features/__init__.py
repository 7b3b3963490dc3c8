"""How one column becomes numbers for the kernel. Each kind is fitted without the target, and is plain data."""

import functools
import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Rows, Vector
from widemargin.libsvm.fields import quoted
from widemargin.tables.features.units import in_training_unit, warn_of_other_scale, warn_of_sentinels
from widemargin.tables.table import Table, listed
from widemargin.tables.table.cells import category_key, is_sure_blank, spelling_key, tidy
from widemargin.tables.table.dates import read_dates
from widemargin.tables.table.numbers import Numbers, read_numbers

MAX_CATEGORIES = 1000
MAX_WORDS = 100_000
# Of the words among numbers, how many get a feature, and how often one must occur.
_MOST_FLAGS, _FEWEST_FLAGGED = 20, 3


def words_of(text: str, with_marks: bool = True) -> list[str]:
    return _word_pattern(with_marks, text.isascii()).findall(unicodedata.normalize("NFKC", text).casefold())


@functools.cache
def _word_pattern(with_marks: bool, is_ascii: bool) -> re.Pattern[str]:
    """Chinese and Japanese have no spaces, so there a character is a word. In Thai, a vowel sign ends one."""
    alone, letters = r"\u3040-\u30ff\u4e00-\u9fff", r"[^\W\u3040-\u30ff\u4e00-\u9fff]+"
    kinds = {sign: unicodedata.category(sign) for sign in map(chr, range(128 if is_ascii else 0xFE00))}
    if with_marks:
        # Emoji go by their blocks, so that a newer Python, which knows more of them, finds the same words.
        symbols = "".join(sign for sign, kind in kinds.items() if kind in ("Sc", "Sm", "So"))
        alone += re.escape(symbols) + r"\U0001f000-\U0001faff"
    if with_marks and not is_ascii:
        marks = "".join(sign for sign, kind in kinds.items() if kind[0] == "M")
        inner = re.sub("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]", "", marks)
        letters = f"{letters}(?:[{inner}]+{letters})*[{marks}]*"
    return re.compile(f"{letters}|[{alone}]")


def standard_scale(values: Vector) -> tuple[Any, Any]:
    """Each column's mean and standard deviation, or 1 in place of a deviation of 0."""
    # Squares of very large values would overflow.
    size = np.abs(values).max(axis=0)
    unit = values / np.where(size > 0, size, 1)
    return unit.mean(axis=0) * size, np.where(np.ptp(unit, axis=0) > 0, unit.std(axis=0) * size, 1)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Number:
    """A numeric column, standardised. A blank is filled with the median."""

    name: str
    # None where a blank is an error.
    fill: float | None
    centre: float
    scale: float
    unit: str
    # The decimal mark, or a date's order of day and month, for a later file that does not show its own.
    notation: str | None
    # The least and the greatest training value. None in a file of version 1, which takes <0.4 or Q1 2015 as a blank.
    span: tuple[float, float] | None = None
    # The words that recur among the numbers, such as ND. Each is a blank, and has a 0/1 feature after the number.
    words: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return 1 + len(self.words)

    @classmethod
    def fit(cls, table: Table, column: int, numbers: Numbers, notation: str | None, scaled: bool) -> Self:
        if np.isnan(numbers.values).all():
            raise ValueError(f"{table.point_at(column, 0)}, and no cell there is a {cls.__name__.lower()}.")
        if cls is Number:
            warn_of_sentinels(table, column, numbers.values)
        fill = float(np.nanquantile(numbers.values, 0.5))
        centre, scale = standard_scale(np.nan_to_num(numbers.values, nan=fill)) if scaled else (0, 1)
        span = float(np.nanmin(numbers.values)), float(np.nanmax(numbers.values))
        words = _recurring_words(table.take(numbers.unparsed), column) if cls is Number else ()
        return cls(
            table.names[column], fill, float(centre), float(scale), numbers.unit, notation, span, words
        )

    def read(self, table: Table, column: int) -> Numbers:
        return read_numbers(table, column, self.notation, short=self.span is not None)

    def encode(self, table: Table, column: int) -> Vector:
        numbers = self.read(table, column)
        values, unparsed, unit, _ = numbers
        kind = type(self).__name__.lower()
        flags = np.zeros((len(values), len(self.words)))
        found = positions_among(list(self.words), table.take(unparsed).texts(column), False)
        flags[unparsed[found >= 0], found[found >= 0]] = 1
        unparsed, has_nothing = unparsed[found < 0], np.isnan(values).all() and not flags.any()
        faults = np.flatnonzero(np.isnan(values)) if self.fill is None else unparsed[: int(has_nothing)]
        if len(faults):
            raise ValueError(f"{table.point_at(column, faults[0])}, but the model takes a {kind} there.")
        values = in_training_unit(numbers, self.name, self.unit, self.fill)
        if self.span and type(self) is Number:
            warn_of_other_scale(table, column, values, self.span, self.fill or 0)
        if len(unparsed):
            cells = list(dict.fromkeys(table.take(unparsed).texts(column)))
            warnings.warn(
                f"{table.point_at(column, unparsed[0])}, which is not a {kind}{f' in {unit}' if unit else ''}. "
                f"{counted(len(unparsed), 'such cell')} taken as blank: {table.place(table.lines[unparsed])}."
                + f" They are {listed(cells)}."
                * (len(cells) > 1),
                stacklevel=2,
            )
        return np.column_stack(
            [(np.nan_to_num(values, nan=self.fill or 0) - self.centre) / self.scale, flags]
        )

    def is_nothing(self, cell: str) -> bool:
        return not any(map(str.isdigit, cell)) and positions_among(list(self.words), [cell], False)[0] < 0

    def decode(self, row: Vector) -> str:
        return self.words[row[1:].argmax()] if row[1:].any() else self.show(row[0] * self.scale + self.centre)

    def show(self, value: float) -> str:
        return f"{0 if abs(value) < 1e-12 * self.scale else value:.7g}"


def _recurring_words(unparsed: Table, column: int) -> tuple[str, ...]:
    counts = count_categories(unparsed, column, False).most_common(_MOST_FLAGS)
    words = tuple(word for word, n in counts if n >= _FEWEST_FLAGGED and word and not re.search(r"\d", word))
    found = positions_among(list(words), unparsed.texts(column), False)
    for at, word in enumerate(words):
        warnings.warn(
            f"{quoted(unparsed.names[column])} has {quoted(word)} among its numbers, in "
            f"{unparsed.place(unparsed.lines[found == at])}. It gets a 0/1 feature of its own.",
            stacklevel=2,
        )
    return words


class Date(Number):
    """A number of days. One outside the training range counts as its nearer end, where the model has data."""

    def read(self, table: Table, column: int) -> Numbers:
        days = read_dates(table, column, self.notation, respell=self.span is not None)[0]
        return days._replace(values=days.values.clip(*self.span)) if self.span else days

    def show(self, value: float) -> str:
        return (
            str(np.datetime64(round(value * 86400), "s"))
            .removesuffix("T00:00:00")
            .removeprefix("1970-01-01T")
        )


@dataclass(frozen=True)
class Category:
    """A feature for each value, which is 1 in the rows that have it. A blank is a value; an unseen one has none."""

    name: str
    values: list[str]
    match_case: bool
    # Whether rare values were left out, in which case an unseen value gets no warning.
    is_partial: bool

    @property
    def width(self) -> int:
        return len(self.values)

    @classmethod
    def fit(cls, table: Table, column: int, match_case: bool) -> tuple[Self, Counter[str]]:
        """The feature, and the rows that have each value."""
        match_case = match_case or case_matters(table, column)
        counts = count_categories(table, column, match_case)
        kept = [value for value, _ in counts.most_common(MAX_CATEGORIES)]
        kept.sort(key=lambda value: (category_key(value, match_case), value))
        found = np.array([*kept, ""], object)[positions_among(kept, table.texts(column), match_case)]
        warn_of_merged_spellings(table, column, found, "which is taken as")
        return cls(table.names[column], kept, match_case, len(kept) < len(counts)), counts

    def encode(self, table: Table, column: int) -> Rows:
        cells = table.texts(column)
        positions = positions_among(self.values, cells, self.match_case)
        unseen = [row for row in np.flatnonzero(positions < 0).tolist() if category_key(cells[row])]
        if unseen and not self.is_partial:
            warnings.warn(
                f"{table.point_at(column, unseen[0])}, which training never saw. "
                f"{counted(len(unseen), 'such cell')} taken as none of the known categories.",
                stacklevel=2,
            )
        rows = np.flatnonzero(positions >= 0)
        return sparse.csr_matrix((np.ones(len(rows)), (rows, positions[rows])), (len(cells), self.width))

    def is_nothing(self, cell: str) -> bool:
        return is_sure_blank(cell) and cell not in filter(None, self.values)

    def decode(self, row: Vector) -> str:
        return self.values[row.argmax()] if row.any() else ""


def count_categories(table: Table, column: int, match_case: bool) -> Counter[str]:
    """The rows that have each value, under its commonest spelling. Blanks are under ""."""
    spellings: dict[str, str] = {"": ""}
    counts = Counter[str]()
    for cell, count in Counter(table.texts(column)).most_common():
        key = "" if table.reading.blanks is None and is_sure_blank(cell) else spelling_key(cell, match_case)
        counts[spellings.setdefault(key, tidy(cell))] += count
    return counts


def case_matters(table: Table, column: int) -> bool:
    """Whether letter case tells codes such as AA and Aa apart, rather than being inconsistent typing."""
    groups: dict[str, dict[str, int]] = {}
    for value, count in count_categories(table, column, True).items():
        groups.setdefault(value.casefold(), {})[value] = count
    groups.pop("", None)
    mixed = {key: group for key, group in groups.items() if len(group) > 1}
    for key, group in mixed.items():
        is_flag = len(key) == 1 and len(groups) <= 2  # Y and N, or M and F.
        is_word = is_flag or len(set(filter(str.isalpha, key))) > 2 or key in ("no", "ok")
        if is_word and len(group.keys() - {key, key.upper(), key.title(), key.capitalize()}) < 2:
            return False
    n_usual, n_all = (sum(how(group.values()) for group in mixed.values()) for how in (max, sum))
    return bool(mixed) and (len(groups) == 1 or n_usual <= 0.8 * n_all)


def positions_among(values: list[str], cells: list[str], match_case: bool) -> Array:
    """The position in `values` of each cell, by its own spelling or else by a looser one, or -1."""
    close = {spelling_key(value, match_case): at for at, value in enumerate(values)}
    loose = {category_key(value, match_case): at for at, value in reversed(list(enumerate(values)))}
    # pandas reads these words as blanks, so a later blank may have been one of them. It leaves Na alone.
    loose[""] = next((values.index(each) for each in ("", "NA", "NULL", "null") if each in values), -1)
    by_cell = {
        cell: close.get(spelling_key(cell, match_case), loose.get(category_key(cell, match_case), -1))
        for cell in set(cells)
    }
    return np.array([by_cell[cell] for cell in cells], np.intp)


def warn_of_merged_spellings(table: Table, column: int, values: Array, outcome: str) -> None:
    """Warn of the cells that are not spelled as the `values` that they are taken for."""
    cells = table.texts(column)
    merged = {cell for cell, value in set(zip(cells, values, strict=True)) if value and tidy(cell) != value}
    if rows := [row for row, cell in enumerate(cells) if cell in merged]:
        warnings.warn(
            f"{table.point_at(column, rows[0])}, {outcome} {quoted(values[rows[0]])}. Spellings were merged in "
            f"{table.place(table.lines[rows])}: {listed(sorted(merged), 5)}. See --match-case.",
            stacklevel=2,
        )


@dataclass(frozen=True)
class Text:
    """TF-IDF: a feature for each word, with each row scaled to length 1."""

    name: str
    words: list[str]
    idf: Vector
    # Whether vowel signs and accents are part of a word, and a symbol is a word. Not so in a file of version 1.
    with_marks: bool = False

    @property
    def width(self) -> int:
        return len(self.words)

    @classmethod
    def fit(cls, table: Table, column: int) -> Self:
        texts = table.texts(column)
        if not any(map(words_of, texts)):
            raise ValueError(f"{table.point_at(column, 0)}, and no cell there has a word.")
        vectorizer = _vectorizer(True, max_features=MAX_WORDS).fit(texts)
        return cls(table.names[column], vectorizer.get_feature_names_out().tolist(), vectorizer.idf_, True)

    def encode(self, table: Table, column: int) -> Rows:
        vectorizer = _vectorizer(self.with_marks, vocabulary=self.words)
        vectorizer.idf_ = self.idf
        return vectorizer.transform(table.texts(column))

    def is_nothing(self, cell: str) -> bool:
        return not cell

    def decode(self, row: Vector) -> str:
        return " ".join(self.words[position] for position in np.argsort(-row)[:8] if row[position])


def _vectorizer(with_marks: bool, **settings: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=lambda text: words_of(text, with_marks), sublinear_tf=True, **settings)


Feature = Number | Category | Text
