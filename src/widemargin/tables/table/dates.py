"""Reading a column of dates or times as days since 1970."""

import contextlib
import functools
import re
from datetime import UTC, date, datetime, timedelta

from babel import Locale
from dateutil import parser

from widemargin.tables.table import Table
from widemargin.tables.table.cells import tidy
from widemargin.tables.table.numbers import Numbers, look_up

DAY_FIRST, MONTH_FIRST = "day first", "month first"

_AS_ASKED = f"{MONTH_FIRST}, as asked"
_EPOCH = "1970-01-01"
_IN_FIGURES = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_PART = r"(Q[1-4]|H[12]|[MW]\d\d?)"
_PERIOD = re.compile(
    rf"(?i)(?=.*[A-Z]){_PART}?[-_/ ]?(?:FY ?)?((?:19|20|(?<=FY)|(?<=Q\d.))\d\d)[-_/ ]?{_PART}?"
)
# Each takes time to load, and with more of them one word could mean two months.
_LANGUAGES = "bg cs da de el es fi fr hu id it nb nl pl pt ro ru sk sv tr uk en"
_CLOCK = re.compile(r"(?:^(?!.*-)|,? |[tT_])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(\D*(?:[-+][\d:]+)?)$")
# dateutil would also make dates of "1.5", "3rd" and "May", so a day must show its year and its month.
_DAY = re.compile(
    r"(?i)\d{4}([-/., ]+\d\d?){2}(\.|[T ]\d\d+Z?)?|\d{4}[-/](0?[1-9]|1[0-2])|(0?[1-9]|1[0-2])/\d{4}"
    r"|(?=.*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))(\D*(1[6-9]|2[01])\d\d\D*|(\D*\d{1,4}+(?!\d)){2}\D*)"
)


class _Calendar(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As in POSIX. dateutil's own rule for two digits moves with today's date."""
        return year if century_specified or year > 99 else year + (1900 if year > 68 else 2000)


def is_date(cell: str) -> bool:
    return _days(cell, DAY_FIRST) is not None or _days(cell, MONTH_FIRST) is not None


def read_dates(
    table: Table, column: int, usual: str | None = None, respell: bool = True
) -> tuple[Numbers, str | None]:
    """The days, and the order of day and month if it mattered. The `usual` order is the last resort for 01/02/2024."""
    order = _order(table, column, cells := list(dict.fromkeys(table.texts(column))), usual)
    return look_up(table, column, {cell: _days(cell, order, respell) for cell in cells}), order


def _order(table: Table, column: int, cells: list[str], usual: str | None) -> str | None:
    if table.reading.day_first is not None:
        return DAY_FIRST if table.reading.day_first else _AS_ASKED
    by_day = {found[0]: found for cell in cells if (found := _IN_FIGURES.match(cell))}
    dates = [found for day, found in by_day.items() if is_date(day)]
    proved = {DAY_FIRST for found in dates if int(found[1]) > 12 or (found[2] == "." and usual != _AS_ASKED)}
    proved |= {MONTH_FIRST for found in dates if int(found[3]) > 12}
    unclear = [found for found in dates if int(found[1]) != int(found[3])]
    if len(proved) == 1 or not unclear or (usual and not proved):
        return proved.pop() if len(proved) == 1 else usual
    raise ValueError(
        f"{table.point_at(column, unclear[0].string)}, and the column does not settle "
        "whether the day or the month comes first. Add --day-first or --month-first."
    )


def _days(cell: str, order: str | None, respell: bool = True) -> float | None:
    text = tidy(cell[:51])
    day = text[: clock.start()] or _EPOCH if (clock := _CLOCK.search(text)) else text
    day = _respelled(day) if respell and re.search(r"\d\d", day) else day
    hour, minute, second, rest = clock.groups("0") if clock else ("0", "0", "0", "")
    hours = int(hour) % 12 if re.match(r"(?i) ?[ap]\.?m", rest) else int(hour)
    seconds = 3600 * hours + 60 * int(minute) + float(second.replace(",", "."))
    with contextlib.suppress(ValueError, OverflowError):
        if len(cell) <= 50 and (_IN_FIGURES.fullmatch(day) or _DAY.fullmatch(day)):
            return (_seconds(day, order) + _seconds(f"{_EPOCH} 00:00{rest}", None) + seconds) / 86400
    return None


def _respelled(day: str) -> str:
    """As dateutil reads it: in English, and a period such as Q1 2015 or Excel's Mar-15 as its start."""
    if period := _PERIOD.fullmatch(day.replace("'", " ")):
        year, part = _Calendar().convertyear(int(period[2])), (period[1] or period[3] or "M1").upper()
        if part[0] == "W":
            return str(date.fromisocalendar(year, 1, 1) + timedelta(weeks=int(part[1:]) - 1))
        return f"{year}-{(int(part[1:]) - 1) * {'M': 1, 'Q': 3, 'H': 6}[part[0]] + 1}"
    day = re.sub(r"[年月년월] ?", "-", re.sub(r"\bde |[月日월일]$| \u0433\.$", "", day))
    day = re.sub(r"[^\W\d_]{3,}", lambda word: _english().get(word[0].casefold(), word[0]), day)
    return re.sub(r"^([A-Za-z]{3})\.?(?:-| ?')(\d\d)$", r"1 \1 \2", day)


@functools.cache
def _english() -> dict[str, str]:
    """The English for each name of a month."""
    forms = [form for code in _LANGUAGES.split() for form in Locale(code).months.values()]
    names = [each for form in forms for width in ("wide", "abbreviated") for each in form[width].items()]
    return {name.casefold().strip("."): _Calendar.MONTHS[month - 1][0] for month, name in names}


@functools.lru_cache(2**14)
def _seconds(text: str, order: str | None) -> float:
    """Seconds since 1970. dateutil is slow, so days and zones or AM/PM are parsed separately, and cached."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        figures, start = _IN_FIGURES.fullmatch(text), datetime.fromisoformat(_EPOCH)
        day_first = bool(figures) and order not in (MONTH_FIRST, _AS_ASKED)
        moment = parser.parse(text, _Calendar(day_first), default=start, tzinfos=lambda _, offset: offset)
        if figures and moment.day != int(figures[1 if day_first else 3]):
            raise  # dateutil swaps a day and a month that do not fit.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
