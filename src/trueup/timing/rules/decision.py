"""What the evidence comes to, for a whole suite at once. All quantities are costs (see `evidence`)."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from trueup.timing.digest import Floats
from trueup.timing.rules import noise
from trueup.timing.rules.evidence import Counts, Evidence

Flags = NDArray[np.bool_]

_SUSPECT = 0.04, 0.11  # an unproven slowdown is worth a look from between these on, as the suite is noisy
_SUSPECT_GAIN = 0.65
_SUSPECT_TAIL = 0.06
_INTERVAL = 2.5  # usual errors


class Decisions(Struct, frozen=True):
    direction: Counts  # 1 for shown to be worse, -1 for better
    same: Flags
    suspect: Flags
    by_mean: Flags  # the change is in the mean, not in the fastest samples
    by_median: Flags  # the medians tell the same story, and are what people expect to see
    low: Floats
    high: Floats


def decide(base: Evidence, new: Evidence, margin: Floats, unsampled: Flags, of_medians: Floats) -> Decisions:
    change = new.fastest.level - base.fastest.level
    typical, average = new.typical.level - base.typical.level, new.average.level - base.average.level
    up, down = noise.bound(new, base), noise.bound(base, new)
    mean_up, mean_down = noise.mean_bound(new, base), noise.mean_bound(base, new)
    # The median must agree, or a change in the spread alone would move the fastest samples.
    worse = (up.certain > margin) & (typical > margin)
    fatter = ~worse & (mean_up > margin)
    better = ~fatter & (down.certain > margin) & (typical < -margin) & (average < 0)
    thinner = ~worse & ~better & (mean_down > margin)
    direction = np.where(unsampled, 0, (worse | fatter).astype(int) - (better | thinner))

    mean_error = np.hypot(base.mean_error, new.mean_error)
    tail = _tail_stands_out(average - change, mean_error, new) & (average > margin)
    leeway = np.minimum(_SUSPECT_TAIL, 4 * noise.quantile(np.abs(average - change), 0.5) + 2 * mean_error)
    same = (np.minimum(up.likely, down.likely) >= -margin) & (np.abs(average) <= margin + leeway)
    same &= ~(unsampled | tail) & (direction == 0)
    large = np.maximum(margin, np.clip(4 * noise.scatter(new, change), *_SUSPECT))
    by_mean = fatter | thinner | (tail & (direction == 0) & (change <= large))

    below, above = _INTERVAL * (change - up.likely), _INTERVAL * (-down.likely - change)
    reach = np.hypot(2 * mean_error, (below + above) / 2)
    low = np.where(by_mean, average - reach, change - below)
    high = np.where(by_mean, average + reach, change + above)
    # An interval never contradicts its outcome.
    low = np.maximum(low, np.select([direction > 0, same], [margin, -margin], -np.inf))
    high = np.minimum(high, np.select([direction < 0, same], [-margin, margin], np.inf))
    return Decisions(
        direction=direction,
        same=same,
        suspect=(change > large) | tail | (change < -np.maximum(margin, _SUSPECT_GAIN)),
        by_mean=by_mean,
        by_median=(np.abs(of_medians - change) <= 0.01) & (low <= of_medians) & (of_medians <= high),
        low=low,
        high=high,
    )


def _tail_stands_out(excess: Floats, error: Floats, new: Evidence) -> Flags:
    """Whether the mean rose by more than the fastest samples did, and by more than is usual in this suite."""
    usual = 4 * noise.quantile(np.abs(excess - np.median(excess)), 0.8) * (len(excess) >= noise.CROWD)
    # In one short run, a few slow samples are far more often the machine's doing.
    least = np.where((new.sittings < 3) & (new.samples < 30), 3 * _SUSPECT_TAIL, _SUSPECT_TAIL)
    return excess > np.maximum(np.maximum(least, usual), error)
