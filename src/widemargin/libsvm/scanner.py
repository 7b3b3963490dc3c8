"""The fast path of the LIBSVM reader: ordinary lines, straight from bytes into arrays.

It reports no faults. It stops at any line that it is not sure of, and leaves that one to `data._parse_line`.
"""

import functools
import math
from fractions import Fraction

import numpy as np

from widemargin.arrays import Array
from widemargin.compiled.jit import compiled, inlined

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON = b"\t\n #+-.09:"
_LOWER_E, _UPPER_E, _Q, _I, _D = b"eEqid"
# Within this range of exponents, no term of the product in `_number` overflows or underflows.
_MAX_EXPONENT = 280


@functools.cache
def powers_of_ten() -> Array:
    """Each power as the nearest float and what that leaves over: about 32 digits together."""
    exact = [Fraction(10) ** exponent for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in exact])


@inlined
def _halves(x: float) -> tuple[float, float]:
    """Two floats of 26 bits that sum to x, so that products of them are exact (Dekker, 1971)."""
    scaled = x * (2**27 + 1.0)
    high = scaled - (scaled - x)
    return high, x - high


@inlined
def _number(text: Array, at: int, powers: Array) -> tuple[float, int]:
    """The float nearest to the decimal at `at`, or NaN if in any doubt, and where the decimal ends."""
    byte = text[at]
    sign = -1.0 if byte == _MINUS else 1.0
    at += (byte == _MINUS) | (byte == _PLUS)
    # The decimal is (head + tail / tail_unit) * 10**exponent. Each part has at most 15 digits, so is exact.
    head, tail, tail_unit, exponent = 0, 0, 1, 0
    first, past_point = at, 0
    while True:
        byte = text[at]
        if _ZERO <= byte <= _NINE:
            if head < 10**14:
                head = 10 * head + (byte - _ZERO)
                exponent -= past_point
            else:
                exponent += 1 - past_point
                if tail_unit < 10**15:
                    tail = 10 * tail + (byte - _ZERO)
                    tail_unit *= 10
        elif byte == _POINT and past_point == 0:
            past_point = 1
        else:
            break
        at += 1
    if at - first == past_point:
        return math.nan, at
    if (byte == _LOWER_E) | (byte == _UPPER_E):
        byte = text[at + 1]
        exponent_sign = -1 if byte == _MINUS else 1
        at += 1 + ((byte == _MINUS) | (byte == _PLUS))
        written, end = _digits(text, at)
        if end == at:
            return math.nan, at
        exponent, at = exponent + exponent_sign * written, end
    if not -_MAX_EXPONENT <= exponent <= _MAX_EXPONENT:
        return math.nan, at

    power = powers[exponent + _MAX_EXPONENT, 0]
    product = head * power
    a, b = _halves(head * 1.0)
    c, d = _halves(power)
    rest = (((a * c - product) + a * d) + b * c) + b * d
    rest += head * powers[exponent + _MAX_EXPONENT, 1] + tail / tail_unit * power
    # product + rest is within 1e-28 of the decimal, relatively. Trust it if all such sums round alike.
    doubt = product * 1e-27
    nearest = product + (rest + doubt)
    return sign * nearest if nearest == product + (rest - doubt) else math.nan, at


@inlined
def _digits(text: Array, at: int) -> tuple[int, int]:
    """The whole number at `at`, and where it ends. It stops short of overflow, leaving digits unread."""
    number = 0
    while _ZERO <= text[at] <= _NINE and number < 10**17:
        number = 10 * number + (text[at] - _ZERO)
        at += 1
    return number, at


@compiled
def scan(
    text: Array,
    start: int,
    n_rows: int,
    first_index: int,
    max_index: int,
    powers: Array,
    labels: Array,
    row_ends: Array,
    indices: Array,
    values: Array,
) -> tuple[int, int]:
    """Append the rows from `start` on. Returns where the first unread line starts, and the count of rows.

    `text` must end in a newline. The arrays must have room for a row a line and a value a colon.
    """
    at, n_values, has_label, index = start, row_ends[n_rows], False, first_index - 1
    while at < text.size:
        byte = text[at]
        if (byte == _SPACE) | (byte == _TAB):
            at += 1
        elif (byte == _NEWLINE) | (byte == _HASH):
            while text[at] != _NEWLINE:
                at += 1
            n_rows += has_label
            row_ends[n_rows] = n_values
            start = at = at + 1
            has_label, index = False, first_index - 1
        else:
            is_qid = has_label and byte == _Q and text[at + 1] == _I and text[at + 2] == _D
            if has_label:
                if is_qid:
                    end = at + 3
                else:
                    previous = index
                    index, end = _digits(text, at)
                    if (end == at) | (index <= previous) | (index > max_index):
                        break
                if text[end] != _COLON:
                    break
                at = end + 1
            number, at = _number(text, at, powers)
            byte = text[at]
            token_ends = (byte == _SPACE) | (byte == _NEWLINE) | (byte == _TAB) | (byte == _HASH)
            if math.isnan(number) | (not token_ends):
                break
            if not has_label:
                labels[n_rows], has_label = number, True
            elif not is_qid:
                indices[n_values], values[n_values] = index, number
                n_values += 1
    return start, n_rows
