"""The loop behind every standard that judges each pair of elements by itself."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from trueup.arrays.scans.compiling import by_type, kernel, part, section
from trueup.arrays.scans.measures import SAFE_IN_FLOAT32, Tolerance
from trueup.arrays.scans.primitives import (
    bits_of,
    distance,
    from_bits,
    is_finite,
    larger,
    like,
    load,
    magnitude,
    plus,
    product,
    smaller,
    widened,
)
from trueup.arrays.scans.strips import (
    BARELY_BAD,
    STRIP,
    WORST_FINITE,
    clean,
    highest,
    mark_clashes,
    write_row,
)

LEAST_LIMIT = 2.0**-100  # stands in for a limit of 0, so that bad elements still rank by their error
_NEAR = 2.0**-20  # this close to a limit, float32's rounding could turn a verdict
_CLEAR = 1 - _NEAR
_NARROW = (types.float32, types.uint16, types.int16)
_NOTHING = (0.0, 0.0, 0.0, 0.0, 0.0)


class Totals(NamedTuple):
    """What a scan found. The sums and maxima are over the finite pairs; the terms are the measure's own."""

    bad: int  # elements over their limit, and pairs that are not finite and do not match
    non_finite: int
    nan_pairs: int
    infinite_pairs: int
    error_sum: float
    first_sum: float
    second_sum: float
    third_sum: float
    fourth_sum: float
    largest_error: float
    largest_bad_error: float
    largest_reference: float
    largest_term: float
    largest_second_term: float

    @property
    def clashes(self) -> int:
        return self.non_finite - self.nan_pairs - self.infinite_pairs


@kernel
def scan(
    reference: Any,
    candidate: Any,
    measure: Any,
    overflow: float,
    nans_match: bool,
    infinities_match: bool,
    scores: Any,
    cleaned_r: Any,
    cleaned_c: Any,
    tile: int,
    rows: Any,
) -> None:
    """For each tile, a row: the fields of `Totals`, the peak score and its offset."""
    for at in range(len(rows)):
        r, c = reference[at * tile :][:tile], candidate[at * tile :][:tile]
        found, peak, start = _scan_tile(
            r, c, measure, overflow, nans_match, infinities_match, cleaned_r, cleaned_c
        )
        offset = 0
        if peak:
            r, c = r[start : start + STRIP], c[start : start + STRIP]
            score(r, c, measure, overflow, nans_match, infinities_match, scores)
            peak, offset = highest(scores[: len(r)])
        write_row(rows[at], found[0], (*found[1], *found[2], peak, np.float64(start + offset)))


@section
def _scan_tile(
    reference: Any,
    candidate: Any,
    measure: Any,
    overflow: float,
    nans_match: bool,
    infinities_match: bool,
    cleaned_r: Any,
    cleaned_c: Any,
) -> Any:
    """The totals, about the peak score, and the start of the strip that has it."""
    bad = non_finite = nans = infinities = peak_start = special = both_nan = same_infinity = over = 0
    all_sums = all_maxima = sums = maxima = _NOTHING
    peak = ratio = 0.0
    for start in range(0, len(reference), STRIP):
        r, c = reference[start : start + STRIP], candidate[start : start + STRIP]
        # A strip is likely to need what the one before it needed: a screening, a count or a cleaning.
        if ratio < _CLEAR and not special:
            over, sums, maxima, ratio = _screen(r, c, measure)
        if not (ratio < _CLEAR or special):
            over, sums, maxima, ratio = _total_exactly(r, c, measure)
        if special or not sums[0] < math.inf:
            special, both_nan, same_infinity = clean(r, c, overflow, cleaned_r, cleaned_c)
            kept = len(r) if special < len(r) else 0
            over, sums, maxima, ratio = _total_exactly(like(r, cleaned_r[:kept]), like(c, cleaned_c), measure)
        strip_peak = larger(ratio, BARELY_BAD) if over else smaller(ratio, 1.0)
        if special:
            nans, infinities, non_finite = nans + both_nan, infinities + same_infinity, non_finite + special
            unmatched = special - both_nan * nans_match - same_infinity * infinities_match
            if unmatched:
                bad, strip_peak = bad + unmatched, math.inf
        bad, all_sums, all_maxima = bad + over, _add(all_sums, sums), _keep_larger(all_maxima, maxima)
        if strip_peak > peak:
            peak, peak_start = strip_peak, start
    return ((bad, non_finite, nans, infinities), all_sums, all_maxima), peak, peak_start


@kernel
def score(
    reference: Any,
    candidate: Any,
    measure: Any,
    overflow: float,
    nans_match: bool,
    infinities_match: bool,
    scores: Any,
) -> None:
    """Every element's score."""
    finite = True
    for at in range(len(reference)):
        r, c = widened(load(reference, at), 0.0), widened(load(candidate, at), 0.0)
        error, limit, is_bad = _apply(measure, r, c)[:3]
        ratio = _ratio(error, limit)
        scores[at] = smaller(larger(ratio, BARELY_BAD), WORST_FINITE) if is_bad else smaller(ratio, 1.0)
        finite &= is_finite(r) & is_finite(c)
    if not finite:
        mark_clashes(reference, candidate, overflow, nans_match, infinities_match, scores)


@by_type
def _screen(reference: Any, candidate: Any, measure: Any) -> Any:
    """Totals that hold if their peak is clear of the limit, as most are. This keeps up with memory."""

    def within_tolerance(reference: Any, candidate: Any, measure: Any) -> Any:
        atol, rtol = np.float32(measure.atol), np.float32(measure.rtol)
        error_sum = largest_error = largest_reference = zero = np.float32(0)
        peak = bits_of(zero)  # on bits, since 0/0 must not hide a ratio that came before it
        for at in range(len(reference)):
            r = load(reference, at)
            error, size = abs(load(candidate, at) - r), abs(r)
            peak = max(peak, bits_of(error / plus(atol, product(rtol, size))))
            error_sum, largest_error = plus(error_sum, error), larger(largest_error, error)
            largest_reference = larger(largest_reference, size)
        maxima = (np.float64(largest_error), 0.0, np.float64(largest_reference), 0.0, 0.0)
        ratio = np.float64(from_bits(peak, zero)) if error_sum < math.inf else math.inf
        return 0, (np.float64(error_sum), 0.0, 0.0, 0.0, 0.0), maxima, ratio

    if reference.dtype in _NARROW and measure.instance_class is Tolerance:
        return within_tolerance
    return lambda reference, candidate, measure: (0, _NOTHING, _NOTHING, math.inf)


@by_type
def _total_exactly(reference: Any, candidate: Any, measure: Any) -> Any:
    """Float64's verdicts on one strip, from float32 (twice as fast) wherever the two must agree."""

    def wide(reference: Any, candidate: Any, measure: Any) -> Any:
        return _total(reference, candidate, measure, np.float64(0))[:4]

    def narrow_first(reference: Any, candidate: Any, measure: Any) -> Any:
        over, sums, maxima, peak, nearest = _total(reference, candidate, measure, np.float32(0))
        if sums[0] == math.inf or (sums[0] < math.inf and nearest < _NEAR):
            return _total(reference, candidate, measure, np.float64(0))[:4]
        return over, sums, maxima, peak

    return narrow_first if reference.dtype in _NARROW and measure.instance_class in SAFE_IN_FLOAT32 else wide


@part
def _total(reference: Any, candidate: Any, measure: Any, zero: Any) -> Any:
    """One strip's totals, in the precision of `zero`. The error sum is not finite if any value is not."""
    over = like(bits_of(zero), 0)
    error_sum = largest_error = largest_bad = largest_reference = peak = zero
    first = second = third = fourth = largest_term = largest_second_term = 0.0
    nearest = one = like(zero, 1)
    for at in range(len(reference)):
        r, c = widened(load(reference, at), zero), widened(load(candidate, at), zero)
        error, limit, is_bad, added, ranked = _apply(measure, r, c)
        ratio = _ratio(error, limit)
        over, peak, nearest = plus(over, is_bad), larger(peak, ratio), smaller(nearest, abs(ratio - one))
        error_sum, largest_error = plus(error_sum, distance(r, c)), larger(largest_error, error)
        largest_bad = larger(largest_bad, error if is_bad else zero)
        largest_reference = larger(largest_reference, magnitude(r))
        first, second = plus(first, added[0]), plus(second, added[1])
        third, fourth = plus(third, added[2]), plus(fourth, added[3])
        largest_term, largest_second_term = (
            larger(largest_term, ranked[0]),
            larger(largest_second_term, ranked[1]),
        )
    sums = (np.float64(error_sum), first, second, third, fourth)
    sizes = (np.float64(largest_error), np.float64(largest_bad), np.float64(largest_reference))
    maxima = (*sizes, largest_term, largest_second_term)
    return np.int64(over), sums, maxima, smaller(np.float64(peak), WORST_FINITE), nearest


@part
def _add(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4]


@part
def _keep_larger(a: Any, b: Any) -> Any:
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3]), max(a[4], b[4])


@by_type
def _apply(measure: Any, r: Any, c: Any) -> Any:
    return measure.instance_class.apply


@by_type
def _ratio(error: Any, limit: Any) -> Any:
    return lambda error, limit: error / (limit if limit > like(limit, 0) else like(limit, LEAST_LIMIT))
