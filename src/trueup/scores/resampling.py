"""How far a mean over cases would move with another draw of cases like them. Always seeded."""

import math
from functools import lru_cache

import numpy as np

from trueup.scores.curves import Floats
from trueup.timing.distributions import normal_tail, t_quantile

CONFIDENCE = 0.95

_RESAMPLES = 2000
_MOST_GROUPS = 500  # more cases than this are dealt into random groups, which are resampled whole

Interval = tuple[float, float]


def mean_intervals(terms: Floats) -> list[Interval | None]:
    """A bootstrap interval for the mean of each row, whose columns are the cases."""
    cases = terms.shape[1]
    if cases < 2:
        return [None] * len(terms)
    sums, sizes = _grouped(terms)
    counts, cut = _resamples(len(sizes))
    drawn = _weighted(counts, sizes)
    intervals: dict[bytes, Interval] = {}  # neighbouring levels often have the same terms
    for row in sums:
        if row.tobytes() not in intervals:
            means = np.sort(_weighted(counts, row) / drawn)
            intervals[row.tobytes()] = float(means[cut]), float(means[-1 - cut])
    return [intervals[row.tobytes()] for row in sums]


@lru_cache(maxsize=2)
def _resamples(groups: int) -> tuple[Floats, int]:
    """How often each resample draws each group, and how many resamples lie beyond each end."""
    picks = np.random.default_rng(1).integers(groups, size=(_RESAMPLES, groups))
    picks += groups * np.arange(_RESAMPLES)[:, None]
    counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)
    # Plain percentiles are too narrow for few cases; these are widened to match Student's t.
    tail = normal_tail(math.sqrt(groups / (groups - 1)) * t_quantile((1 - CONFIDENCE) / 2, groups - 1))
    return counts, int(tail * _RESAMPLES)


def _weighted(weights: Floats, values: Floats) -> Floats:
    totals: Floats = np.einsum("rg,g->r", weights, values)  # BLAS's threads stall on a busy machine
    return totals


def sign_flip_p_value(differences: Floats) -> float:
    """The chance of so large a total if each case were as likely to have moved the other way."""
    moved = differences[differences != 0]
    if not moved.size:
        return 1.0
    sums = _grouped(moved[None])[0][0]
    if 2**sums.size <= 2 * _RESAMPLES:
        flips = np.arange(2**sums.size)[:, None] >> np.arange(sums.size) & 1
    else:
        flips = np.random.default_rng(1).integers(2, size=(2 * _RESAMPLES, sums.size))
        flips[0] = 1  # what was seen is one of the arrangements
    totals = np.abs(_weighted(2.0 * flips - 1, sums))
    return float(np.mean(totals >= abs(sums.sum()) * (1 - 1e-9)))


def _grouped(terms: Floats) -> tuple[Floats, Floats]:
    cases = terms.shape[1]
    group = np.random.default_rng(0).permutation(cases) % _MOST_GROUPS
    return np.array([np.bincount(group, row) for row in terms]), np.bincount(group).astype(float)


def share_interval(interval: Interval | None, cases: int) -> Interval | None:
    """Resampling none or all shows no spread, so those two get the exact binomial bound."""
    bound = ((1 - CONFIDENCE) / 2) ** (1 / cases)
    return (
        {(0.0, 0.0): (0.0, 1 - bound), (1.0, 1.0): (bound, 1.0)}.get(interval, interval) if interval else None
    )


def exponential(interval: Interval | None) -> Interval | None:
    return interval and (ratio(interval[0]), ratio(interval[1]))


def ratio(logarithm: float) -> float:
    return math.exp(logarithm) if logarithm < 700 else math.inf
