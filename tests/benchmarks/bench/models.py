"""What each workload must give for one window of its streams, in NumPy: its key columns, then `x`."""

import numpy as np

from bench.tables import ADS_PER_CAMPAIGN, VALUE_LIMIT, Column, Columns, Window

VALUE_BITS = VALUE_LIMIT.bit_length()
TOP = 3


def with_keys(window: Window, key_numbers: Column, x: Column) -> Columns:
    return {name: values[key_numbers] for name, values in window.keys.items()} | {"x": x}


def counts_and_sums(window: Window, field: str) -> tuple[Column, Column, Column]:
    """Of the keys that occur, whose numbers come first."""
    counts = np.bincount(window.key_numbers)
    present = np.flatnonzero(counts)
    return present, counts[present], np.bincount(window.key_numbers, window.rows[field])[present]


def by_key_and_value(window: Window) -> tuple[Column, Column]:
    """Each row's key number and value, in the order of both."""
    pairs = np.sort(window.key_numbers.astype(np.int64) << VALUE_BITS | window.rows["v"])
    return pairs >> VALUE_BITS, pairs & ((1 << VALUE_BITS) - 1)


def mean(values: Column) -> float:
    return int(values.sum()) / len(values)


def ysb(ads: Window) -> Columns:
    counts = np.bincount(ads.key_numbers[ads.rows["event_type"] == 0] // ADS_PER_CAMPAIGN)
    campaigns = np.flatnonzero(counts)
    return {"k": campaigns, "x": counts[campaigns]}


def topk_per_key(a: Window) -> Columns:
    numbers, values = by_key_and_value(a)
    top = np.ones(len(numbers), bool)
    top[:-TOP] = numbers[:-TOP] != numbers[TOP:]
    return with_keys(a, numbers[top], values[top])


def sum_per_key(a: Window) -> Columns:
    present, _, sums = counts_and_sums(a, "v")
    return with_keys(a, present, sums)


def median_per_key(a: Window) -> Columns:
    present, counts, _ = counts_and_sums(a, "v")
    _, values = by_key_and_value(a)
    starts = np.cumsum(counts) - counts
    return with_keys(a, present, (values[starts + (counts - 1) // 2] + values[starts + counts // 2]) / 2)


def avg_per_key(a: Window) -> Columns:
    present, counts, sums = counts_and_sums(a, "v")
    return with_keys(a, present, sums / counts)


def avg_all(a: Window) -> Columns:
    return {"x": np.array([mean(a.rows["v"])])}


def unique_count_per_key(a: Window) -> Columns:
    numbers, values = by_key_and_value(a)
    first = np.ones(len(numbers), bool)
    first[1:] = (numbers[1:] != numbers[:-1]) | (values[1:] != values[:-1])
    counts = np.bincount(numbers[first])
    present = np.flatnonzero(counts)
    return with_keys(a, present, counts[present])


def window_join(lhs: Window, rhs: Window) -> Columns:
    left_numbers, left_values = by_key_and_value(lhs)
    right_numbers, right_values = by_key_and_value(rhs)
    right_counts = np.bincount(right_numbers, minlength=len(rhs.keys["k"]))
    matches = right_counts[left_numbers]
    # A left row's results end where its key's right rows do, and count back from there.
    offsets = np.cumsum(right_counts)[left_numbers] - np.cumsum(matches)
    right_rows = np.arange(matches.sum()) + offsets.repeat(matches)
    return with_keys(
        lhs, left_numbers.repeat(matches), left_values.repeat(matches) + right_values[right_rows]
    )


def windowed_filter(a: Window, b: Window) -> Columns:
    above = b.rows["v"] > mean(a.rows["v"])
    return with_keys(b, b.key_numbers[above], b.rows["v"][above])


def power_grid(plugs: Window) -> Columns:
    present, counts, sums = counts_and_sums(plugs, "watts")
    high = np.bincount(plugs.keys["house"][present[sums / counts > mean(plugs.rows["watts"])]])
    houses = np.argsort(-high, kind="stable")[: np.count_nonzero(high)][:TOP]
    return {"k": houses, "x": high[houses]}
