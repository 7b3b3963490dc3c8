"""The text of one cell: when it is blank, and when two spellings mean the same."""

import re
import unicodedata
from datetime import date, time, timedelta
from decimal import Decimal

from widemargin.libsvm.fields import NUMBER

_BLANKS = {"", "?", "na", "n/a", "n.a", "nan", "nat", "null", "<na>", "\\n"}
# Among words these can be values, as in the classes "+" and "-".
_BLANKS_AMONG_NUMBERS = {"", "-", "--", "---", "\u2013", "\u2014", ".", "none", "nil", "missing", "unknown"}
_SPREADSHEET_ERROR = re.compile(r"#(n/?[av]|[a-z/0]+[!?])")
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
_WHOLE_NUMBER = re.compile(r"^\+?(-?\d+)(\.0*)?$")
_LOOKS_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def tidy(cell: str) -> str:
    """A cell as it is shown: on one line, with no control characters."""
    return unicodedata.normalize("NFC", " ".join(_UNPRINTABLE.sub("", cell).split()))


def spelling_key(cell: str, match_case: bool) -> str:
    """Equal for spellings that differ in spaces, case or a final full stop, and for 1, +1 and 1.0."""
    key = _WHOLE_NUMBER.sub(r"\1", unicodedata.normalize("NFKC", tidy(cell)))
    return (key if match_case else key.casefold()).removesuffix(".") or key


def category_key(cell: str, match_case: bool = False) -> str:
    """Looser than `spelling_key`: equal for all forms of a number, and "" for all that may mark a blank."""
    key = unicodedata.normalize("NFKC", tidy(cell))
    if len(key) < 28 and NUMBER.fullmatch(key) and len(key.lower().partition("e")[2]) < 5:
        return str(Decimal(key).normalize() + 0)
    folded = (key := key.removesuffix(".") or key).casefold()
    return "" if folded in _BLANKS or _SPREADSHEET_ERROR.fullmatch(folded) else key if match_case else folded


def is_sure_blank(cell: str) -> bool:
    """A marker such as n/a or ?, but not a word such as NA or null, which may be a name."""
    return not category_key(cell) and (not cell.isalpha() or cell in ("nan", "NaN", "NaT"))


def stands_for_no_number(cell: str) -> bool:
    return category_key(cell) in _BLANKS_AMONG_NUMBERS


def name_key(name: str) -> str:
    """Equal for column names that differ in case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def spell(value: object) -> str:
    """A value from a workbook or a data frame as a cell's text, with nothing lost."""
    match value:
        case None | float() if value is None or value != value:
            return ""
        case float() if value.is_integer() and abs(value) < 1e16:
            return str(int(value))
        case float() | Decimal():
            # Among decimal commas, 1.234 would be read as 1234.
            return f"{value}0" if _LOOKS_GROUPED.fullmatch(str(value)) else str(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return spell(value.total_seconds())
        case bytes():
            return value.decode(errors="replace")
    return str(value).strip()
