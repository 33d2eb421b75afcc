"""Compiled conversion of many pieces of one UTF-8 buffer into text and numbers."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import inner, kernel

Bytes = NDArray[np.uint8]

# How a piece is spelt. In 1.234 and 1,234 the mark could also be grouping thousands.
BLANK, WORD, WHOLE, POINT, COMMA, POINT_OR_GROUP, COMMA_OR_GROUP = range(7)

_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _SMALL_E, _CAPITAL_E = b"+,-.09eE"
_LARGEST_POWER = 60
_EXACT_POWERS = [Fraction(10) ** power for power in range(-_LARGEST_POWER, _LARGEST_POWER + 1)]
# Each power of ten as the sum of two floats.
_POWERS = np.array([(float(power), float(power - Fraction(float(power)))) for power in _EXACT_POWERS])


def as_buffer(data: bytes) -> Bytes:
    return np.frombuffer(data, dtype=np.uint8)


def texts(buffer: Bytes, starts: Ints, ends: Ints) -> list[str]:
    """The pieces as text. None may hold a NUL."""
    joined = np.zeros((ends - starts).sum() + len(starts), dtype=np.uint8)
    _gather(buffer, starts, ends, joined)
    return str(joined.data, "utf-8").split("\0")[:-1]


def numbers(buffer: Bytes, starts: Ints, ends: Ints) -> tuple[Floats, Bytes]:
    """Each piece's value, exactly as `float` rounds it (NaN if it has none), and how it is spelt.

    A comma or a point is taken as the decimal mark.
    """
    values, spellings = np.empty(len(starts)), np.empty(len(starts), dtype=np.uint8)
    _read_numbers(buffer, starts, ends, values, spellings)
    hard = np.flatnonzero(np.isinf(values))
    if len(hard):
        values[hard] = [float(text.replace(",", ".")) for text in texts(buffer, starts[hard], ends[hard])]
    return values, spellings


@kernel
def _gather(buffer: Bytes, starts: Ints, ends: Ints, joined: Bytes) -> None:
    filled = 0
    for piece in range(len(starts)):
        for position in range(starts[piece], ends[piece]):
            joined[filled] = buffer[position]
            filled += 1
        filled += 1


@kernel
def _read_numbers(buffer: Bytes, starts: Ints, ends: Ints, values: Floats, spellings: Bytes) -> None:
    for piece in range(len(starts)):
        if starts[piece] == ends[piece]:
            values[piece], spellings[piece] = np.nan, BLANK
        else:
            values[piece], spellings[piece] = _read_number(buffer, starts[piece], ends[piece])


@inner
def _read_number(buffer: Bytes, start: int, end: int) -> tuple[float, int]:
    sign = -1.0 if buffer[start] == _MINUS else 1.0
    first = position = start + (buffer[start] == _MINUS or buffer[start] == _PLUS)
    # The value is (leading + rest) * 10 ** power; `rest` holds the digits that overflow `leading`.
    leading, rest, weight, power, mark = 0, 0.0, 1.0, 0, -1
    while position < end:
        byte = buffer[position]
        if _ZERO <= byte <= _NINE:
            if leading < 10**17:
                leading = 10 * leading + (byte - _ZERO)
                power -= mark >= 0
            else:
                weight /= 10
                rest += weight * (byte - _ZERO)
                power += mark < 0
        elif mark < 0 and (byte == _POINT or byte == _COMMA):  # noqa: SIM109
            mark = position
        else:
            break
        position += 1
    exponent = _read_exponent(buffer, position, end) if position < end else 0.0
    if position - first == (mark >= 0) or np.isnan(exponent):
        return np.nan, WORD
    value = sign * _rounded(leading, rest, power + int(exponent))
    if mark < 0:
        return value, WHOLE
    if position == end == mark + 4 and first < mark <= first + 3 and buffer[first] != _ZERO:
        return value, POINT_OR_GROUP if buffer[mark] == _POINT else COMMA_OR_GROUP
    return value, POINT if buffer[mark] == _POINT else COMMA


@inner
def _read_exponent(buffer: Bytes, start: int, end: int) -> float:
    if start + 1 == end or (buffer[start] != _SMALL_E and buffer[start] != _CAPITAL_E):
        return np.nan
    first = start + 1 + (buffer[start + 1] == _MINUS or buffer[start + 1] == _PLUS)
    size = 0.0 if first < end else np.nan
    for position in range(first, end):
        if not _ZERO <= buffer[position] <= _NINE:
            return np.nan
        if size < 1e15:
            size = 10 * size + (buffer[position] - _ZERO)
    return -size if buffer[start + 1] == _MINUS else size


@inner
def _rounded(leading: int, rest: float, power: int) -> float:
    """The float nearest (leading + rest) * 10 ** power; infinity if twice a float's digits cannot tell.

    Files often have 17 digits, and leaving those to orjson or NumPy reads a wide table 30% to 90% slower.
    """
    if abs(power) > _LARGEST_POWER:
        return np.inf
    high, scale = float(leading), _POWERS[power + _LARGEST_POWER, 0]
    low = (leading - int(high)) + rest
    product = high * scale
    # Dekker's product: halves of 26 bits multiply exactly, which gives the error of `product`.
    a, b = _upper_half(high), _upper_half(scale)
    error = ((a * b - product) + a * (scale - b) + (high - a) * b) + (high - a) * (scale - b)
    tail = error + high * _POWERS[power + _LARGEST_POWER, 1] + low * scale
    margin = product * 2.0**-90
    return product + tail if product + (tail - margin) == product + (tail + margin) else np.inf


@inner
def _upper_half(value: float) -> float:
    spread = value * (2.0**27 + 1)
    return spread - (spread - value)
