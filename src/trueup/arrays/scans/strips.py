"""What every scan does with a strip: a run of elements short enough to stay in the first-level cache.

A scan gives each element a score: its error over what was allowed there. Over 1 is bad; infinity is a
clash, where a NaN or an infinity on one side has no twin on the other.

The main loops assume finite values. If their sums show otherwise, they run again on a cleaned copy.
"""

import math
from typing import Any

import numpy as np
from numba import types

from trueup.arrays.scans.compiling import by_type, part
from trueup.arrays.scans.primitives import is_finite, larger, like, load, magnitude, plus

STRIP = 2048
BARELY_BAD = 1 + 2.0**-23
WORST_FINITE = 2.0**127


@part
def clean(reference: Any, candidate: Any, overflow: float, cleaned_r: Any, cleaned_c: Any) -> Any:
    """Copy, with zeros for pairs that are not finite. Counts those: all, both NaN, the same infinity."""
    finite_count = ordinary = nans = infinities = np.int32(0)
    for at in range(len(reference)):
        stored_r, stored_c, r = reference[at], candidate[at], load(reference, at)
        finite, size = is_finite(r) & is_finite(load(candidate, at)), magnitude(r)
        cleaned_r[at] = stored_r if finite else like(stored_r, 0)
        cleaned_c[at] = stored_c if finite else like(stored_c, 0)
        finite_count, ordinary = plus(finite_count, finite), plus(ordinary, size < like(size, overflow))
    for at in range(len(reference) if ordinary < len(reference) else 0):
        both_nan, same_infinity = _twins(load(reference, at), load(candidate, at), overflow)
        nans, infinities = plus(nans, both_nan), plus(infinities, same_infinity)
    return len(reference) - finite_count, np.int64(nans), np.int64(infinities)


@part
def mark_clashes(
    reference: Any, candidate: Any, overflow: float, nans_match: bool, infinities_match: bool, scores: Any
) -> None:
    for at in range(len(reference)):
        r, c = load(reference, at), load(candidate, at)
        if not (is_finite(r) & is_finite(c)):
            both_nan, same_infinity = _twins(r, c, overflow)
            scores[at] = 0 if (both_nan & nans_match) | (same_infinity & infinities_match) else math.inf


@part
def highest(scores: Any) -> tuple[Any, Any]:
    """The highest score and the offset of its first occurrence."""
    peak = np.float32(0)
    for at in range(len(scores)):
        peak = larger(peak, scores[at])
    first = np.int32(len(scores))
    for at in range(len(scores)):
        first = min(first, np.int32(at) if scores[at] == peak else np.int32(len(scores)))
    return np.float64(peak), np.int64(first)


@part
def write_row(row: Any, counts: Any, figures: Any) -> None:
    for at in range(len(counts)):
        row[at] = counts[at]
    for at in range(len(figures)):
        row[len(counts) + at] = figures[at]


@by_type
def _twins(r: Any, c: Any, overflow: Any) -> Any:
    """Whether both are NaN, and whether they are the same infinity.

    A reference of at least `overflow` rounds to infinity in the candidate's type, and so matches one.
    """

    def reals(r: Any, c: Any, overflow: Any) -> Any:
        infinity, limit = like(r, math.inf), like(r, overflow)
        return (r != r) & (c != c), ((c == infinity) & (r >= limit)) | ((c == -infinity) & (r <= -limit))

    def others(r: Any, c: Any, overflow: Any) -> Any:
        return (r != r) & (c != c), (r == c) & (not is_finite(r))

    return reals if isinstance(r, types.Float) else others
