"""What the elementwise scan asks of each pair. A measure's `apply` is compiled into the shared loop.

`apply(r, c)` returns the error, its limit, whether it is bad, four terms to sum, and two to take the
maximum of. Pairs that are not finite arrive as zeros, or else the answer is discarded.
"""

from typing import Any, NamedTuple

import numpy as np

from trueup.arrays.scans.compiling import by_type
from trueup.arrays.scans.primitives import (
    bits_of,
    distance,
    dot,
    from_bits,
    larger,
    like,
    magnitude,
    smaller,
    times,
)

NO_LIMIT = 2.0**64  # ranks elements by their error alone
ZERO_STAND_IN = 2.0**-52  # what a relative error is taken against where the reference is zero

_NO_SUMS = (0.0, 0.0, 0.0, 0.0)
_NO_MAXIMA = (0.0, 0.0)


class Tolerance(NamedTuple):
    """`error <= atol + rtol * |r|`."""

    atol: float
    rtol: float

    def apply(self, r: Any, c: Any) -> Any:
        error = distance(r, c)
        limit = like(error, self.atol) + like(error, self.rtol) * magnitude(r)
        return error, limit, error > limit, _NO_SUMS, _NO_MAXIMA


class Relative(NamedTuple):
    """`error <= atol` or `error / (|r| + floor) <= rtol`. Sums the relative error and takes its maximum."""

    atol: float
    rtol: float
    floor: float

    def apply(self, r: Any, c: Any) -> Any:
        error, size = distance(r, c), magnitude(r) + self.floor
        size = size if size > 0 else ZERO_STAND_IN
        relative = error / size
        bad = (error > self.atol) & (relative > self.rtol)
        return error, larger(self.rtol * size, self.atol), bad, (relative, 0.0, 0.0, 0.0), (relative, 0.0)


class Capped(NamedTuple):
    """A tolerance, and a cap in steps of the candidate's grid. Counts those over it; its largest use."""

    atol: float
    rtol: float
    cap_floor: float
    cap_per_binade: float
    half_step_bits: int  # added to a float64's bits, it rounds to the grid
    smallest_normal: float
    out_of_range: float

    def apply(self, r: Any, c: Any) -> Any:
        error, size = distance(r, c), magnitude(r)
        binade = from_bits((bits_of(size) + self.half_step_bits) & (0x7FF << 52), size)
        steps = (
            larger(binade, self.smallest_normal) * self.cap_per_binade if size < self.out_of_range else 0.0
        )
        cap = larger(steps, self.cap_floor)
        limit = smaller(self.atol + self.rtol * size, cap)
        return (
            error,
            limit,
            error > limit,
            (1.0 if error > cap else 0.0, 0.0, 0.0, 0.0),
            (error / cap if error else 0.0, 0.0),
        )


class Identical(NamedTuple):
    """The same value, and for zeros the same sign."""

    def apply(self, r: Any, c: Any) -> Any:
        error = distance(r, c)
        signs_differ = (np.signbit(r.real) != np.signbit(c.real)) | (np.signbit(r.imag) != np.signbit(c.imag))
        return error, like(error, 0), (error > 0) | signs_differ, _NO_SUMS, _NO_MAXIMA


class Steps(NamedTuple):
    """At most `most` steps apart on an IEEE grid. The error is in steps."""

    most: float
    spare_bits: int  # fraction bits that float64 has and the grid lacks
    smallest_normal: float

    def apply(self, r: Any, c: Any) -> Any:
        error = distance(_rank(self, r), _rank(self, c))
        return error, self.most, error > self.most, _NO_SUMS, _NO_MAXIMA


@by_type
def _rank(grid: Any, value: Any) -> Any:
    def rank(grid: Steps, value: Any) -> Any:
        # Below the normal range the grid is even, as it is in the first binade: so measure there.
        size, first = abs(value), bits_of(grid.smallest_normal)
        subnormal = bits_of(size + grid.smallest_normal) - first
        normal = bits_of(size) - first + (1 << 52)
        steps = (subnormal if size < grid.smallest_normal else normal) >> grid.spare_bits
        return -steps if value < 0 else steps

    return rank


class Products(NamedTuple):
    """Sums `r*c`, `r*r` and `c*c`, each side scaled first. Takes the maximum of `|c|`."""

    reference_scale: float
    candidate_scale: float

    def apply(self, r: Any, c: Any) -> Any:
        x, y = times(r, self.reference_scale), times(c, self.candidate_scale)
        return distance(r, c), NO_LIMIT, False, (dot(x, y), dot(x, x), dot(y, y), 0.0), (magnitude(c), 0.0)


class BySize(NamedTuple):
    """Splits the elements at `|r| = small`.

    Over the large ones it sums the relative error, the squared error and their number, and takes the largest
    relative error. Over the small ones it counts errors above `counted_above`, and takes the largest error.
    """

    small: float
    counted_above: float
    large_rtol: float
    small_atol: float

    def apply(self, r: Any, c: Any) -> Any:
        error, size = distance(r, c), magnitude(r)
        large = size >= self.small
        relative, squared, number = (error / (size + 1e-7), error * error, 1.0) if large else (0.0, 0.0, 0.0)
        small_error, limit = (0.0, self.large_rtol * (size + 1e-7)) if large else (error, self.small_atol)
        counted = 1.0 if small_error > self.counted_above else 0.0
        return error, limit, error > limit, (relative, squared, number, counted), (relative, small_error)


class Whole(NamedTuple):
    """Bad when a whole number below `exact_below` is missed. Counts fractions and exact non-zeros."""

    exact_below: float

    def apply(self, r: Any, c: Any) -> Any:
        error, size = distance(r, c), magnitude(r)
        exact = size < self.exact_below
        counts = (1.0 if size != np.floor(size) else 0.0, 1.0 if exact & (size > 0) else 0.0, 0.0, 0.0)
        return error, 0.5 if exact else NO_LIMIT, exact & (error > 0.5), counts, _NO_MAXIMA


class Ladder(NamedTuple):
    """Many tolerances at once. Takes the maximum of how many of them an element misses."""

    atols: tuple[float, ...]
    rtols: tuple[float, ...]

    def apply(self, r: Any, c: Any) -> Any:
        error, size, missed = distance(r, c), magnitude(r), 0.0
        for at in range(len(self.atols)):
            missed += 1.0 if error > self.atols[at] + self.rtols[at] * size else 0.0
        return error, NO_LIMIT, False, _NO_SUMS, (missed, 0.0)


Measure = Tolerance | Relative | Capped | Identical | Steps | Products | BySize | Whole | Ladder

# Their limits are simple enough that float32 finds every verdict but the near ones.
SAFE_IN_FLOAT32 = (Tolerance, Identical)
