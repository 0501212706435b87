"""The typical size of each row and column of a tile, found so that masks and outliers do not inflate it.

A typical size is `mean(|y| ** 0.25) ** 4`. Roots and powers are read off the float's bits, which takes
log2 as a straight line within each binade: up to a fifth out, the same in every precision, and far faster.
"""

import math
from typing import Any

import numpy as np
from numba import types

from trueup.arrays.scans.compiling import by_type, part, section
from trueup.arrays.scans.primitives import (
    bits_of,
    from_bits,
    is_finite,
    larger,
    like,
    load,
    plus,
    smaller,
)

SAMPLE = 256
_TYPICAL_TO_RMS = 1.65  # for normally distributed values
_FILLS = 6  # distinct fill values that are looked for
_FILL_WIDTH = 1 / 64  # a mask that is added to values is not quite constant
_FILL_GAP = 4  # a fill stands this many times above the real values
_LONE_GAP = 256  # and a value that is hardly repeated, this many
_REPEATS = 3
_FILL_SHARE = 1 / 100
_HEADROOM = 2.0**14  # beyond this times the sample's real values, an entry is an outlier


@part
def survey(values: Any, pitch: int, columns: int, count: int, sample: Any) -> tuple[Any, Any]:
    """From a sample: the size from which entries are fills or outliers, and whether any is fractional."""
    taken, fractional = min(count, SAMPLE), False
    row = column = 0
    rows_ahead, columns_ahead = divmod(_stride(count // taken, columns), columns)
    for at in range(taken):
        value = load(values, row * pitch + column)
        sample[at] = _rough_size(value) if is_finite(value) else 0
        row, column = row + rows_ahead, column + columns_ahead
        if column >= columns:
            row, column = row + 1, column - columns
    for at in range(taken):
        fractional |= sample[at] != np.floor(sample[at])
    return _ceiling(sample[:taken]), fractional


@section
def _stride(longest: int, columns: int) -> int:
    """A stride that visits every column."""
    stride = longest
    while math.gcd(stride, columns) > 1:
        stride -= 1
    return stride


@section
def _ceiling(sample: Any) -> Any:
    """Peel the largest values off, one at a time, and look for a gap under them."""
    ceiling = like(sample[0], math.inf)
    _, top = _split(sample, ceiling)
    body, peeled = top, 0
    for _ in range(_FILLS):
        if top == 0:
            break
        edge = top * like(top, 1 - _FILL_WIDTH)
        above, below = _split(sample, edge)
        common = above - peeled > _FILL_SHARE * len(sample)
        apart = below * _FILL_GAP <= edge if above - peeled >= _REPEATS else 0 < below * _LONE_GAP <= edge
        if common and apart:
            if below > 0 or ceiling == math.inf:
                ceiling, body = edge, like(top, math.inf)
        elif 0 < below * _HEADROOM <= edge:
            body = below
        top, peeled = below, above
    return smaller(ceiling, body * _HEADROOM if body else math.inf)


@part
def _split(sample: Any, edge: Any) -> tuple[Any, Any]:
    """How many lie at or above `edge`, and the largest of the rest."""
    above, below = np.int32(0), like(edge, 0)
    for at in range(len(sample)):
        above = plus(above, sample[at] >= edge)
        below = larger(below, sample[at] if sample[at] < edge else like(edge, 0))
    return above, below


@part
def measure(
    values: Any,
    pitch: int,
    columns: int,
    count: int,
    ceiling: Any,
    one_of_many: bool,
    by_row: Any,
    by_column: Any,
) -> int:
    """Leave the sizes first in `by_row` and `by_column`, then each column's share of the tile's size.

    Returns how many entries were counted: those between zero and the ceiling.
    """
    overall, counted = _sum_roots(values, pitch, columns, count, ceiling, by_row, by_column)
    if one_of_many and counted:  # a tile with few entries may be small by chance
        overall *= _two_to_the(like(overall, 8 / counted))
    _settle(by_row[0], by_row[1], overall)
    _settle(by_column[0], by_column[1], overall)
    for column in range(columns):
        by_column[1][column] = smaller(by_column[0][column] / overall, 2.0**100) if overall else overall
        by_column[0][column] *= like(overall, _TYPICAL_TO_RMS)
    return counted


@part
def fill_floors(row_sizes: Any, by_column: Any, left: int, width: int, least: float, floors: Any) -> None:
    """The least scale of each element: `row * column / overall`, and no less than the smaller of the two."""
    column_sizes, column_shares = by_column[0][left:], by_column[1][left:]
    most = from_bits(bits_of(like(floors[0], math.inf)) - 1, floors[0])
    for row in range(len(row_sizes)):
        size, target = smaller(row_sizes[row] * like(most, _TYPICAL_TO_RMS), most), floors[row * width :]
        for at in range(width):
            typical = larger(size * column_shares[at], smaller(size, column_sizes[at]))
            target[at] = smaller(larger(typical, least), most)


@section
def _sum_roots(
    values: Any, pitch: int, columns: int, count: int, ceiling: Any, by_row: Any, by_column: Any
) -> tuple[Any, int]:
    """Sum roots and counts by row and by column. Returns the tile's size and count."""
    zero, one = like(ceiling, 0), like(ceiling, 1)
    column_roots, column_counts = by_column
    for column in range(columns):
        column_roots[column] = column_counts[column] = zero
    all_roots = all_counted = 0.0
    for row in range(-(-count // columns)):
        entries = values[row * pitch : row * pitch + columns]
        roots = counted = zero
        for column in range(len(entries)):
            size = _rough_size(load(entries, column))
            root, weight = (_fourth_root(size), one) if is_counted(size, ceiling) else (zero, zero)
            column_roots[column] += root
            column_counts[column] += weight
            roots, counted = plus(roots, root), plus(counted, weight)
        by_row[0][row], by_row[1][row] = roots, counted
        all_roots, all_counted = all_roots + roots, all_counted + counted
    return _fourth_power(like(zero, all_roots / all_counted)) if all_counted else zero, int(all_counted)


@part
def _settle(roots: Any, counts: Any, overall: Any) -> None:
    """Turn sums of roots into sizes. Few entries may be small by chance, so they lean to `overall`."""
    for at in range(len(roots)):
        own = _fourth_power(roots[at] / larger(counts[at], 1))
        most = own * _two_to_the(like(own, 16) / larger(counts[at], 1))
        roots[at] = smaller(larger(overall, own), most) if counts[at] else overall


@by_type
def is_counted(size: Any, ceiling: Any) -> Any:
    return lambda size, ceiling: (size > like(size, 0)) & (size < ceiling)


@by_type
def _rough_size(value: Any) -> Any:
    """The larger part of a complex number is near enough to its modulus, at a fifth of the cost."""
    if isinstance(value, types.Complex):
        return lambda value: from_bits(max(bits_of(abs(value.real)), bits_of(abs(value.imag))), value.real)
    return lambda value: abs(value)


@by_type
def _fourth_root(size: Any) -> Any:
    return lambda size: from_bits((bits_of(size) >> 2) + 3 * (bits_of(like(size, 1)) >> 2), size)


@by_type
def _fourth_power(root: Any) -> Any:
    def power(root: Any) -> Any:
        quarter = max(bits_of(root) - 3 * (bits_of(like(root, 1)) >> 2), 0)
        return from_bits(min(quarter, (bits_of(like(root, math.inf)) >> 2) - 1) << 2, root)

    return power


@by_type
def _two_to_the(exponent: Any) -> Any:
    """For a small exponent that is not negative."""
    shift = 0 if exponent == types.float32 else 29

    def power(exponent: Any) -> Any:
        steps = np.int32(exponent * like(exponent, 2**23))
        return from_bits(bits_of(like(exponent, 1)) + (steps << shift), exponent)

    return power
