"""The loop behind `auto`: each error over the larger of its element's size and the typical size around it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, Shape, Tile
from trueup.arrays.scans import sizes
from trueup.arrays.scans.compiling import kernel, part
from trueup.arrays.scans.operands import TILE, operand, scratch, spares, working_types
from trueup.arrays.scans.primitives import bits_of, dot, larger, like, load, magnitude, plus, smaller, times
from trueup.arrays.scans.strips import STRIP, WORST_FINITE, clean, highest, mark_clashes
from trueup.arrays.scans.sweep import Sweep, pieces, runs

_FEW = 16
_PANEL = 8192  # columns in a tile, unless there are too few rows to fill it
_SHORTEST_ROW = 16
_VECTOR_ROW = 256


class ScaledTotals(NamedTuple):
    """`error` and `weight` are the difference and the reference, each over the element's scale."""

    bad: int
    non_finite: int
    clashes: int
    counted: int  # entries that are neither zero, nor a fill, nor an outlier
    fractional: int  # tiles in which a number that is not whole was seen
    error_squares: float
    counted_error_squares: float
    counted_error_by_weight: float
    counted_weight_squares: float
    bare_error_by_weight: float  # from the tiles in which next to nothing is counted
    bare_weight_squares: float
    largest_error: float
    largest_difference: float
    largest_notable_difference: float  # among errors over `notable`


class Limits(NamedTuple):
    element: float  # on the error
    notable: float
    least_scale: float
    overflow: float


def scaled_sweep(
    reference: Array, candidate: Array, limits: Limits, wide: bool = False
) -> Sweep[ScaledTotals]:
    working = working_types(reference.dtype, candidate.dtype, wide)[0]
    real = np.promote_types(working.component.storage, np.float32)
    tiles = _tiles(reference.shape, reference.size)
    one_of_many = len(tiles) > 1

    def scan(tile: Tile, scores: NDArray[np.float32], every_score: bool) -> Any:
        r, r_pitch = operand(reference, tile, working, "reference")
        c, c_pitch = operand(candidate, tile, working, "candidate")
        columns = tile.columns
        if tile.rows == 1:
            r_pitch = c_pitch = columns = min(columns, _VECTOR_ROW)
        count, work = tile.rows * tile.columns, scratch("sizes", real, TILE + 2 * STRIP)
        return _scan(
            r,
            c,
            r_pitch,
            c_pitch,
            columns,
            count,
            *limits,
            one_of_many,
            work,
            *spares(r, c),
            scores,
            every_score,
        )

    return Sweep(scan, tiles, ScaledTotals)


def _tiles(shape: Shape, size: int) -> list[Tile]:
    """Columns are the last axis, merged with those before it while it is short. A vector is left in runs."""
    axes = [length for length in shape if length != 1]
    while len(axes) > 2 and axes[-1] < _SHORTEST_ROW:
        axes[-2:] = [axes[-2] * axes[-1]]
    if len(axes) < 2:
        return runs(size)
    rows, columns = size // axes[-1], axes[-1]
    if size <= TILE:
        return [Tile(0, rows, columns, columns)]
    panels = pieces(columns, max(_PANEL, TILE // rows))
    widest = max(width for _, width in panels)
    return [
        Tile(top * columns + left, height, width, columns)
        for top, height in pieces(rows, TILE // widest)
        for left, width in panels
    ]


@kernel
def _scan(
    reference: Any,
    candidate: Any,
    r_pitch: int,
    c_pitch: int,
    columns: int,
    count: int,
    element_limit: float,
    notable: float,
    least_scale: float,
    overflow: float,
    one_of_many: bool,
    work: Any,
    spare_r: Any,
    spare_c: Any,
    scores: Any,
    every_score: bool,
) -> Any:
    rows = -(-count // columns)
    by_row = (work[:rows], work[rows : 2 * rows])
    by_column = (work[2 * rows :][:columns], work[2 * rows + columns :][:columns])
    floors = work[2 * (rows + columns) :]
    ceiling, fractional = sizes.survey(reference, r_pitch, columns, count, floors)
    counted = sizes.measure(reference, r_pitch, columns, count, ceiling, one_of_many, by_row, by_column)
    bare = counted < _FEW
    if bare:
        ceiling = like(ceiling, math.inf)

    bad = non_finite = clashes = peak_offset = special = unmatched = over = 0
    squares = counted_squares = lean = weights = peak = largest_error = largest = largest_notable = 0.0
    sums, strip_error, strip_largest = (0.0, 0.0, 0.0, 0.0), 0.0, 0.0
    strip_rows = max(1, STRIP // columns) if r_pitch == c_pitch == columns else 1
    for row in range(0, rows, strip_rows):
        for left in range(0, columns, STRIP):
            width, start = min(columns - left, STRIP), row * columns + left
            length = min(width * strip_rows, count - start)
            sizes.fill_floors(by_row[0][row : row + strip_rows], by_column, left, width, least_scale, floors)
            raw_r, raw_c = (
                reference[row * r_pitch + left :][:length],
                candidate[row * c_pitch + left :][:length],
            )
            r, c, errors = raw_r, raw_c, scores[start if every_score else 0 :][:length]
            if not special:  # after a strip that needed cleaning, the next is likely to
                over, sums, strip_error, strip_largest = _total(r, c, floors, ceiling, element_limit, errors)
            if special or not sums[0] < math.inf:
                special, both_nan, same_infinity = clean(r, c, overflow, spare_r, spare_c)
                r, c = like(r, spare_r[:length]), like(c, spare_c[:length])
                over, sums, strip_error, strip_largest = _total(r, c, floors, ceiling, element_limit, errors)
                unmatched = special - both_nan - same_infinity
            bad, non_finite, clashes = bad + over + unmatched, non_finite + special, clashes + unmatched
            squares, counted_squares = squares + sums[0], counted_squares + sums[1]
            lean, weights = lean + sums[2], weights + sums[3]
            largest_error, largest = larger(largest_error, strip_error), larger(largest, strip_largest)
            if strip_error > notable and strip_largest > largest_notable:
                largest_notable = larger(largest_notable, _largest_difference(r, c, errors, notable))
            strip_peak = math.inf if unmatched else smaller(strip_error / element_limit, WORST_FINITE)
            if every_score or strip_peak > peak:
                for at in range(length):
                    errors[at] = smaller(errors[at] / np.float32(element_limit), WORST_FINITE)
                if unmatched:
                    mark_clashes(raw_r, raw_c, overflow, True, True, errors)
            if strip_peak > peak:
                peak, peak_offset = strip_peak, start + highest(errors)[1]
    counts = (bad, non_finite, clashes, 0 if bare else counted, int(fractional))
    summed = (
        (squares, 0.0, 0.0, 0.0, lean, weights)
        if bare
        else (squares, counted_squares, lean, weights, 0.0, 0.0)
    )
    return counts + summed, (largest_error, largest, largest_notable), peak, peak_offset


@part
def _total(reference: Any, candidate: Any, floors: Any, ceiling: Any, limit: float, errors: Any) -> Any:
    zero, one, most = like(ceiling, 0), like(ceiling, 1), like(ceiling, limit)
    over = like(bits_of(zero), 0)
    squares = counted_squares = lean = weights = largest_error = largest_difference = zero
    for at in range(len(reference)):
        r, c = load(reference, at), load(candidate, at)
        size, difference = magnitude(r), magnitude(c - r)
        per_scale = one / larger(size, floors[at])
        signed = times(c - r, per_scale)
        errors[at] = error = magnitude(signed)
        over, squares = plus(over, error > most), plus(squares, dot(error, error))
        largest_error, largest_difference = (
            larger(largest_error, error),
            larger(largest_difference, difference),
        )
        counts = (size > zero) & (size < ceiling)
        signed, weight = (signed, times(r, per_scale)) if counts else (like(r, 0), like(r, 0))
        counted_squares = plus(counted_squares, dot(signed, signed))
        lean, weights = plus(lean, dot(signed, weight)), plus(weights, dot(weight, weight))
    sums = (np.float64(squares), np.float64(counted_squares), np.float64(lean), np.float64(weights))
    return np.int64(over), sums, np.float64(largest_error), np.float64(largest_difference)


@part
def _largest_difference(reference: Any, candidate: Any, errors: Any, above: float) -> Any:
    largest = zero = like(magnitude(load(reference, 0)), 0)
    for at in range(len(reference)):
        difference = magnitude(load(candidate, at) - load(reference, at))
        largest = larger(largest, difference if errors[at] > np.float32(above) else zero)
    return largest
