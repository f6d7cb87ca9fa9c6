"""NumPy's arrays, and the data frames of pandas and Polars, a column at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import BadValue
from ._formats import Packed
from ._schema import INTEGER_BITS, REALS, TIMESTAMPS, Type

Array = NDArray[Any]

_FINE_UNITS = ("ms", "us", "ns")


def columns_of(table: Any, names: Sequence[str]) -> list[Array]:
    """Those with these names, or all of a plain array of two dimensions. Times are in UTC."""
    if isinstance(table, np.ndarray):
        if table.dtype.names and table.ndim == 1:
            _check_names(names, table.dtype.names)
            return [_unmasked(table[name]) for name in names]
        if table.dtype.names or table.shape[1:] != (len(names),):
            raise BadValue(
                f"an array of shape {table.shape} does not hold rows of {', '.join(names)}",
                f"send a structured array of one dimension, or a plain one of shape (n, {len(names)})",
            )
        return [_unmasked(column) for column in np.asanyarray(table).T]
    if not hasattr(table, "index"):
        _check_names(names, table.columns)
        return [_of_polars(table[name]) for name in names]
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    _check_names(names, [*table.columns, *levels])
    return [
        _of_pandas(table.index.get_level_values(name) if name in levels else table[name]) for name in names
    ]


def _check_names(wanted: Sequence[str], given: Sequence[Any]) -> None:
    for name in wanted:
        if (count := given.count(name)) != 1:
            raise BadValue(
                f'the rows have {"more than one" if count else "no"} column "{name}"',
                f"they have {', '.join(map(repr, given))}",
            )


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _unmasked(values: Any) -> Array:
    if not np.ma.is_masked(values):
        return np.asarray(values)
    return _objects([None if value is np.ma.masked else value for value in values])


def _of_pandas(series: Any) -> Array:
    if isinstance(series.dtype, np.dtype):
        return np.asarray(series)
    if getattr(series.dtype, "tz", None):
        return np.asarray(series.array.tz_convert(None))
    if series.dtype.kind in "biuf" and not series.hasnans:
        return np.asarray(series.to_numpy(getattr(series.dtype, "numpy_dtype", None)))
    return np.asarray(series.astype(object))  # Or integers with a NULL among them would become floats.


def _of_polars(series: Any) -> Array:
    is_flat = series.dtype.is_integer() or series.dtype.is_float() or str(series.dtype).startswith("Date")
    return (
        np.asarray(series.to_numpy()) if is_flat and not series.null_count() else _objects(series.to_list())
    )


def _milliseconds(times: Array) -> Array | None:
    """None unless each has a value. A conversion from a coarser unit may overflow."""
    try:
        converted = times.astype("datetime64[ms]", copy=False)
    except OverflowError:  # Older versions of NumPy wrap round instead.
        return None
    is_exact = (
        np.datetime_data(times.dtype)[0] in _FINE_UNITS or (converted.astype(times.dtype) == times).all()
    )
    return converted if is_exact and not np.isnat(times).any() else None


def to_list(values: Array, type_: Type) -> list[Any]:
    """As values that the text formats take."""
    if values.dtype.kind == "M" and type_.kind in TIMESTAMPS and (times := _milliseconds(values)) is not None:
        values = np.datetime_as_string(times)
    # `tolist` would make integers of times.
    return list(values) if values.dtype.kind in "MmV" else values.tolist()  # type: ignore[no-any-return, unused-ignore]


def pack(table: Any, format_: Packed) -> Array:
    """Contiguous records of the format: `table` itself, if it has that layout."""
    codes = [f"S{code[:-1]}" if code.endswith("s") else f"<{code}" for code in format_.codes]
    layout = np.dtype(list(zip(format_.names, codes, strict=True)))
    columns = columns_of(table, format_.names)
    fields = [_field(values, layout[i], format_.types[i]) for i, values in enumerate(columns)]
    if _has_layout(table, layout) and all(map(np.may_share_memory, fields, columns)):
        return np.ascontiguousarray(table)
    records = np.empty(len(table), layout)
    for i, (name, field) in enumerate(zip(format_.names, fields, strict=True)):
        # One value at a time is slow, but takes more kinds, and finds the one that does not fit.
        records[name] = (
            format_.convert(i, format_.packers[i], list(columns[i]), 0) if field is None else field
        )
    return records


def _has_layout(table: Any, layout: np.dtype[Any]) -> bool:
    if not isinstance(table, np.ndarray) or table.dtype.names != layout.names:
        return False
    return table.itemsize == layout.itemsize and _offsets(table.dtype) == _offsets(layout)


def _offsets(layout: Any) -> list[int]:
    return [layout.fields[name][1] for name in layout.names]


def _field(values: Array, wanted: np.dtype[Any], type_: Type) -> Array | None:
    """As `wanted`, and in the same memory if they are already. None unless plainly all of them fit."""
    kind = values.dtype.kind
    if values.ndim != 1:
        return None
    if type_.kind in TIMESTAMPS and kind == "M":
        times = _milliseconds(values)
        return None if times is None else times.view(np.int64).astype(wanted, copy=False)
    if values.dtype == wanted:
        return values
    with np.errstate(all="ignore"):
        if type_.kind in REALS and kind in "biuf":
            converted = values.astype(wanted)
            return converted if (np.isinf(converted) == np.isinf(values)).all() else None
        if kind in "biu" and wanted.kind == "i" or kind == "f" and type_.kind in INTEGER_BITS:
            is_whole = kind != "f" or (np.trunc(values) == values).all()
            limits = np.iinfo(wanted)
            # As Python's numbers, which compare exactly.
            least, greatest = values.min(initial=0).item(), values.max(initial=0).item()
            return (
                values.astype(wanted) if is_whole and limits.min <= least and greatest <= limits.max else None
            )
    return values.astype(wanted) if kind == wanted.kind == "S" and values.itemsize < wanted.itemsize else None
