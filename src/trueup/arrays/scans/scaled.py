"""The loop behind `auto`: each error over the larger of its element's size and the typical size there."""

import math
from typing import Any, NamedTuple

import numpy as np

from trueup.arrays.array import Array, Tile
from trueup.arrays.scans import sizes
from trueup.arrays.scans.compiling import kernel, part, section
from trueup.arrays.scans.operands import Workspace, working_types
from trueup.arrays.scans.primitives import bits_of, dot, larger, like, load, magnitude, plus, smaller, times
from trueup.arrays.scans.strips import STRIP, WORST_FINITE, clean, highest, mark_clashes, write_row
from trueup.arrays.scans.sweep import Loop, Sweep
from trueup.arrays.scans.tiling import matrix_tiles

_FEW = 16
_VECTOR_ROW = 256


class ScaledTotals(NamedTuple):
    """`error` and `weight` are the difference and the reference, each over the element's scale."""

    bad: int
    non_finite: int
    clashes: int
    counted: int  # entries that are neither zero, nor a fill, nor an outlier
    lost: int  # entries whose difference is over half their own size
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


def scaled_sweep(
    reference: Array,
    candidate: Array,
    limit: float,
    notable: float,
    least_scale: float,
    overflow: float,
    wide: bool,
) -> Sweep[ScaledTotals]:
    """Errors over `limit` are bad. A reference of at least `overflow` matches an infinity."""
    tiles = matrix_tiles(reference.shape, reference.size)
    settings = (limit, notable, least_scale, overflow, len(tiles) > 1)
    return Sweep(
        _LOOP, settings, (reference, candidate), working_types(reference.dtype, candidate.dtype, wide), tiles
    )


def _run(
    r: Any,
    r_pitch: int,
    c: Any,
    c_pitch: int,
    tile: Tile,
    count: int,
    space: Workspace,
    settings: Any,
    rows: Any,
    every_score: bool,
) -> None:
    columns = tile.columns
    if tile.rows == 1:
        r_pitch = c_pitch = columns = min(columns, _VECTOR_ROW)
    buffers = (space.sizes, space.cleaned_r, space.cleaned_c, space.scores)
    _scan(
        r,
        c,
        (r_pitch, c_pitch, columns),
        tile.rows * tile.columns,
        count,
        settings,
        buffers,
        rows,
        every_score,
    )


_LOOP = Loop(_run, ScaledTotals, counts=6, sums=6)


@kernel
def _scan(
    reference: Any,
    candidate: Any,
    layout: Any,
    tile: int,
    count: int,
    settings: Any,
    buffers: Any,
    rows: Any,
    every_score: bool,
) -> None:
    for at in range(len(rows)):
        r, c, length = reference[at * tile :], candidate[at * tile :], min(tile, count - at * tile)
        if len(rows) > 1:
            r, c = r[:length], c[:length]
        counts, figures = _scan_tile(r, c, layout, length, settings, buffers, every_score)
        write_row(rows[at], counts, figures)


@section
def _scan_tile(
    reference: Any, candidate: Any, layout: Any, count: int, settings: Any, buffers: Any, every_score: bool
) -> Any:
    r_pitch, c_pitch, columns = layout
    limit, notable, least_scale, overflow, one_of_many = settings
    work, cleaned_r, cleaned_c, scores = buffers
    rows = -(-count // columns)
    by_row = (work[:rows], work[rows : 2 * rows])
    by_column = (work[2 * rows :][:columns], work[2 * rows + columns :][:columns])
    floors = work[2 * (rows + columns) :]
    ceiling, fractional = sizes.survey(reference, r_pitch, columns, count, floors)
    counted = sizes.measure(reference, r_pitch, columns, count, ceiling, one_of_many, by_row, by_column)
    if counted < _FEW:
        counted, ceiling = 0, like(ceiling, math.inf)

    bad = non_finite = clashes = lost = peak_offset = special = unmatched = strip_lost = 0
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
                strip_lost, sums, strip_error, strip_largest = _total(r, c, floors, ceiling, errors)
            if special or not sums[0] < math.inf:
                special, both_nan, same_infinity = clean(r, c, overflow, cleaned_r, cleaned_c)
                r, c = like(r, cleaned_r[:length]), like(c, cleaned_c[:length])
                strip_lost, sums, strip_error, strip_largest = _total(r, c, floors, ceiling, errors)
                unmatched = special - both_nan - same_infinity
            non_finite, clashes, lost = non_finite + special, clashes + unmatched, lost + strip_lost
            squares, counted_squares = squares + sums[0], counted_squares + sums[1]
            lean, weights = lean + sums[2], weights + sums[3]
            largest_error, largest = larger(largest_error, strip_error), larger(largest, strip_largest)
            if strip_error > notable and strip_largest > largest_notable:
                largest_notable = larger(largest_notable, _largest_difference(r, c, errors, notable))
            strip_peak = (
                math.inf
                if unmatched
                else smaller(np.float64(np.float32(strip_error) / np.float32(limit)), WORST_FINITE)
            )
            if every_score or strip_peak > 1 or strip_peak > peak:
                bad += _to_scores(errors, limit)
            if unmatched and (every_score or strip_peak > peak):
                mark_clashes(raw_r, raw_c, overflow, True, True, errors)
            if strip_peak > peak:
                peak, peak_offset = strip_peak, start + highest(errors)[1]
    counts = (bad + clashes, non_finite, clashes, counted, lost, np.int64(fractional))
    sides = (counted_squares, lean, weights, 0.0, 0.0) if counted else (0.0, 0.0, 0.0, lean, weights)
    return counts, (squares, *sides, largest_error, largest, largest_notable, peak, np.float64(peak_offset))


@part
def _total(reference: Any, candidate: Any, floors: Any, ceiling: Any, errors: Any) -> Any:
    zero, one = like(ceiling, 0), like(ceiling, 1)
    lost = like(bits_of(zero), 0)
    squares = counted_squares = lean = weights = largest_error = largest_difference = zero
    for at in range(len(reference)):
        r, c = load(reference, at), load(candidate, at)
        size, difference = magnitude(r), magnitude(c - r)
        per_scale = one / larger(size, floors[at])
        signed = times(c - r, per_scale)
        errors[at] = error = difference * per_scale
        squares, lost = plus(squares, dot(error, error)), plus(lost, difference + difference > size)
        largest_error, largest_difference = (
            larger(largest_error, error),
            larger(largest_difference, difference),
        )
        signed = signed if sizes.is_counted(size, ceiling) else like(r, 0)
        weight = times(r, per_scale) if sizes.is_counted(size, ceiling) else like(r, 0)
        counted_squares = plus(counted_squares, dot(signed, signed))
        lean, weights = plus(lean, dot(signed, weight)), plus(weights, dot(weight, weight))
    sums = (np.float64(squares), np.float64(counted_squares), np.float64(lean), np.float64(weights))
    return np.int64(lost), sums, np.float64(largest_error), np.float64(largest_difference)


@part
def _to_scores(errors: Any, limit: float) -> Any:
    """Returns how many are bad."""
    bad = np.int32(0)
    for at in range(len(errors)):
        errors[at] = smaller(errors[at] / np.float32(limit), WORST_FINITE)
        bad = plus(bad, errors[at] > np.float32(1))
    return bad


@part
def _largest_difference(reference: Any, candidate: Any, errors: Any, above: float) -> Any:
    largest = zero = like(magnitude(load(reference, 0)), 0)
    for at in range(len(reference)):
        difference = magnitude(load(candidate, at) - load(reference, at))
        largest = larger(largest, difference if errors[at] > np.float32(above) else zero)
    return largest
