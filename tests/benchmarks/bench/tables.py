"""The benchmarks' rows. A shape and a table's name decide every one of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Columns = dict[str, Column]
KeyKind = Literal["integer", "short string", "long string", "two columns"]

EPOCH_MS = 1_700_000_000_000
WINDOW_MS = 1000
DISORDER_MS = 50
VALUE_LIMIT = 1_000_000
ADS, ADS_PER_CAMPAIGN = 1000, 10
PLUGS, HOUSES = 2125, 40
STATIC_TABLE = "campaigns"
CHUNK_ROWS = 1 << 18


@dataclass(frozen=True)
class Shape:
    """Of each stream. What it says of keys applies to the tables `a` and `b`."""

    rows: int
    window_rows: int
    keys: int
    seed: int
    zipf: bool = False
    key_kind: KeyKind = "integer"


@dataclass(frozen=True)
class Window:
    rows: Column
    key_numbers: Column
    keys: Columns


@dataclass(frozen=True)
class Table:
    """Rows in a `packed` file. `ms` is event time, out of order by less than DISORDER_MS.

    `keys` lists the distinct keys, and `key_numbers` gives each row's place in that list, which lets the
    models group without hashing or sorting keys.
    """

    name: str
    shape: Shape
    packed: Path
    rows: Column
    key_numbers: Column
    keys: Columns

    @property
    def fields(self) -> dict[str, np.dtype[Any]]:
        return {name: self.rows.dtype[name] for name in self.rows.dtype.names or ()}

    def window(self, number: int) -> Window:
        size = self.shape.window_rows
        near = slice(number * size, (number + 1) * size + size * DISORDER_MS // WINDOW_MS + 1)
        inside = (self.rows["ms"][near] - EPOCH_MS) // WINDOW_MS == number
        if inside.all():
            return Window(self.rows[near], self.key_numbers[near], self.keys)
        return Window(self.rows[near].compress(inside), self.key_numbers[near][inside], self.keys)


def generate(name: str, shape: Shape, packed: Path) -> Table:
    keys = distinct_keys(name, shape)
    numbers = []
    with packed.open("wb") as file:
        for key_numbers, columns in chunks(name, shape, keys):
            rows = np.empty(len(key_numbers), [(field, values.dtype) for field, values in columns.items()])
            for field, values in columns.items():
                rows[field] = values
            file.write(rows.data)
            numbers.append(key_numbers.astype(np.int32))
    return Table(
        name, shape, packed, np.asarray(np.memmap(packed, rows.dtype, "r")), np.hstack(numbers), keys
    )


def distinct_keys(name: str, shape: Shape) -> Columns:
    random = np.random.default_rng(shape.seed)

    def wide(count: int) -> Column:
        return random.integers(0, 2**63, count)

    if name in ("ads", STATIC_TABLE):
        return {"ad_id": wide(ADS)}
    if name == "plugs":
        return {"house": np.arange(PLUGS) % HOUSES, "plug": np.arange(PLUGS)}
    if name in ("lhs", "rhs"):
        return {"k": wide(shape.window_rows)}  # As many as a window has rows: about one match a row.
    match shape.key_kind:
        case "integer":
            return {"k": wide(shape.keys)}
        case "short string":
            return {"k": np.char.mod(b"%08x", random.choice(2**32, shape.keys, replace=False)).astype("S8")}
        case "long string":
            return {"k": np.char.mod(b"session-%016x", wide(shape.keys)).astype("S24")}
        case "two columns":  # Neither column tells the keys apart, and together they exceed 64 bits.
            side = math.isqrt(shape.keys) + 1
            first, second = np.divmod(np.arange(shape.keys), side)
            return {"k": wide(side)[first], "k2": wide(side)[second]}


def chunks(name: str, shape: Shape, keys: Columns) -> Iterator[tuple[Column, Columns]]:
    """The key numbers and columns of a few rows at a time, which then stay in the cache."""
    if name == STATIC_TABLE:
        yield np.arange(ADS), keys | {"campaign_id": np.arange(ADS) // ADS_PER_CAMPAIGN}
        return
    random = np.random.default_rng([shape.seed, *name.encode()])
    key_count = len(next(iter(keys.values())))
    zipf = np.cumsum(1 / np.arange(1, key_count + 1)) if shape.zipf and name in ("a", "b") else None
    for first in range(0, shape.rows, CHUNK_ROWS):
        places = np.arange(first, min(first + CHUNK_ROWS, shape.rows))

        def below(limit: int, count: int = len(places)) -> Column:
            return random.integers(0, limit, count)

        numbers = (
            below(key_count) if zipf is None else zipf.searchsorted(random.random(len(places)) * zipf[-1])
        )
        key = {field: values[numbers] for field, values in keys.items()}
        time = {"ms": EPOCH_MS + np.maximum(places * WINDOW_MS // shape.window_rows - below(DISORDER_MS), 0)}
        if name == "ads":
            visit = {"user_id": below(2**62), "page_id": below(2**62)}
            yield (
                numbers,
                time | visit | key | {"ad_type": below(5), "event_type": below(3), "ip": below(2**32)},
            )
        elif name == "plugs":
            yield numbers, time | key | {"watts": below(200) + numbers * 7919 % 1000}
        else:
            yield numbers, time | key | {"v": below(VALUE_LIMIT)}
