"""Python's values as those of a column. Each function raises ValueError for what does not fit."""

import math
import reprlib
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

from ._schema import INTEGER_BITS, REALS, TEXTS, TIMESTAMPS, Type

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_PLAIN = (str, int, float, bool, datetime, date, Decimal, type(None))
LEAST_MILLISECONDS, GREATEST_MILLISECONDS = -62_167_219_200_000, 253_402_300_799_999  # Years 0 to 9999.


def misfit(value: object, what: str) -> ValueError:
    return ValueError(f"{reprlib.repr(value) if isinstance(value, Sequence) else repr(value)} is not {what}")


def plain(value: Any) -> Any:
    """The built-in value for one of NumPy's or pandas', with None for NaT and NA."""
    if type(value) in _PLAIN:
        return value
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic):
        if value.dtype.kind == "M" and not numpy.isnat(value):  # `item` may make an integer of it.
            return datetime.fromisoformat(numpy.datetime_as_string(value, "us"))
        return value if value.dtype.kind in "mV" else value.item()
    return value


def row_values(row: Any, names: Sequence[str]) -> Sequence[Any]:
    """Those of a dict or a tuple, in the order of `names`."""
    if type(row) is not dict and type(row) is not tuple:
        fields = getattr(row, "_fields", None) or getattr(getattr(row, "dtype", None), "names", None)
        if fields and (set(fields) & set(names) or not isinstance(row, tuple)):
            row = dict(zip(fields, row, strict=True))
        elif not isinstance(row, Mapping | tuple | list):
            raise misfit(row, "a row, which is a dict or a tuple")
    if isinstance(row, tuple | list):
        if len(row) != len(names):
            raise ValueError(f"expected {len(names)} values ({', '.join(names)}), not {len(row)}")
        return row
    values = [row.get(name) for name in names]
    missing = [name for name in names if name not in row]
    if missing and len(row) + len(missing) > len(names):  # Most likely it is misspelt.
        unknown = next(key for key in row if key not in names)
        raise ValueError(f"the key {unknown!r} is no column, and the column {missing[0]!r} has no key")
    return values


def _utc(moment: datetime) -> datetime:
    try:
        return moment if moment.tzinfo is None else moment.astimezone(timezone.utc).replace(tzinfo=None)
    except OverflowError:
        raise misfit(moment, "within the years 1 to 9999 in UTC") from None


def epoch_milliseconds(value: Any) -> int:
    if isinstance(value, str):
        value = datetime.fromisoformat(value.replace("Z", "+00:00"))
    if isinstance(value, datetime):
        return (_utc(value) - _EPOCH) // _MILLISECOND
    if isinstance(value, date):
        return (value - _EPOCH.date()) // _MILLISECOND
    if type(value) is not int or not LEAST_MILLISECONDS <= value <= GREATEST_MILLISECONDS:
        raise misfit(value, "a datetime, or whole milliseconds from 1970 to a year from 0 to 9999")
    return value


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and -(1 << 64) < value < 1 << 64 and value == int(value)


def speller(type_: Type) -> Callable[[Any], str | None]:
    """What gives a value's text, or None for NULL. The daemon judges whether that is of the type."""
    kind = type_.kind
    is_integer, is_timestamp = kind in INTEGER_BITS or kind == "BOOLEAN", kind in TIMESTAMPS
    is_time = is_timestamp or kind == "DATE"

    def spell(value: Any) -> str | None:
        if type(value) is str or value is None:
            return value
        if type(value) is int and not is_time:
            return str(value)
        if type(value) is float and kind in REALS:
            return repr(value) if value == value else None
        value = plain(value)
        if value is None or (isinstance(value, float | Decimal) and value != value):
            return None
        if isinstance(value, str):
            return str.__str__(value)  # An enumeration's value, not its name.
        if isinstance(value, bytes):
            return value.decode()
        if isinstance(value, UUID) and kind in TEXTS:
            return str(value)
        if isinstance(value, datetime):
            value = _utc(value)
            return value.date().isoformat() if kind == "DATE" and value.time() == time() else str(value)
        if isinstance(value, date):
            return value.isoformat()
        if is_timestamp:
            with suppress(OverflowError):  # Python has no year 0.
                return str(_EPOCH + epoch_milliseconds(value) * _MILLISECOND)
        if not is_time and isinstance(value, int | float | Decimal):
            if isinstance(value, bool) and kind in TEXTS:
                return "true" if value else "false"
            # pandas makes floats of integers that have a NULL among them.
            if isinstance(value, int) or (is_integer and _is_whole(value)):
                return str(int(value))
            return format(value, "f") if isinstance(value, Decimal) else repr(float(value))
        raise misfit(value, f"of type {kind}")

    return spell


def packer(type_: Type) -> tuple[str, Callable[[Any], Any]]:
    """A field of the packed format: its code for `struct`, and what gives a value that fits that exactly."""
    kind = type_.kind
    bits = INTEGER_BITS.get(kind, 0)

    def integer(value: Any) -> int:
        if value != value or not _is_whole(value) or not -(1 << bits - 1) <= value < 1 << bits - 1:
            raise misfit(value, f"a whole number in the range of {kind}")
        return int(value)

    def real(value: Any) -> float:
        with suppress(OverflowError):
            if isinstance(value, int | float | Decimal):
                struct.pack("<f" if kind == "FLOAT" else "<d", number := float(value))
                if not math.isinf(number) or number == value:
                    return number
        raise misfit(value, f"a number in the range of {kind}")

    def boolean(value: Any) -> bool:
        if not isinstance(value, int | float) or value not in (0, 1):
            raise misfit(value, "true or false")
        return bool(value)

    def text(value: Any) -> bytes:
        value = str(value) if isinstance(value, UUID) else value
        data = value.encode() if isinstance(value, str) else value
        if not isinstance(data, bytes) or len(data) > type_.length:
            raise misfit(value, f"a string of up to {type_.length} bytes")
        return data

    fields: dict[str, tuple[str, Callable[[Any], Any]]] = {
        **{name: (code, integer) for name, code in zip(INTEGER_BITS, "bhiq", strict=True)},
        **dict.fromkeys(TIMESTAMPS, ("q", epoch_milliseconds)),
        "FLOAT": ("f", real),
        "DOUBLE": ("d", real),
        "BOOLEAN": ("?", boolean),
        "CHAR": (f"{type_.length}s", text),
    }
    code, convert = fields[kind]

    def pack(value: Any) -> Any:
        if (value := plain(value)) is None:
            raise ValueError("the packed format has no NULL")
        return convert(value)

    return code, pack
