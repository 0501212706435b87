"""Getting a function to its steady state, and sizing its samples for the clock."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

Now = Callable[[], float]

_SAMPLE_SECONDS = 400e-6  # long beside the clock's cost, short beside the scheduler's time slice
_WINDOW = 3
_WINDOW_SECONDS = 5e-3
_STILL_FALLING = 0.93
_LEAST_STEP = 0.03


class Sampler(Protocol):
    def __call__(self, batch: int, lead_in: int = 0) -> float:
        """Make `lead_in` untimed calls, then `batch` timed ones. Returns the seconds a timed call."""


def batch_for(seconds: float, largest: int) -> int:
    """How many calls of this length make a sample."""
    return min(largest, max(1, math.ceil(_SAMPLE_SECONDS / max(seconds, 1e-9))))


def warm_up(sample: Sampler, now: Now, *, allowance: float, least: float, largest_batch: int) -> float:
    """Call for `least` seconds and then until times stop falling, or until `allowance` is spent.

    Returns the best time seen for a call.
    """
    start = now()
    best = sample(1)
    improved = now()
    while now() - start + best < allowance and (now() - improved < _WINDOW_SECONDS or now() - start < least):
        seconds = sample(batch_for(best, largest_batch))
        if seconds < _STILL_FALLING * best:
            improved = now()
        best = min(best, seconds)
    return best


def settled_from(series: Sequence[float]) -> int:
    """Where a series of log times reaches the level at which it ends.

    Autotuners and tiered compilers hold a slow level for a while, which looks settled until it ends.
    """
    if len(series) < 4 * _WINDOW:
        return 0
    values = np.asarray(series)
    ending = values[-max(2 * _WINDOW, len(values) // 4) :]
    level = np.median(ending)
    tolerance = max(_LEAST_STEP, 5 * np.median(np.abs(ending - level)))
    # A start that lies mostly to one side of the level counts; scattered outliers do not.
    leads = [np.cumsum(np.where(sign * (values - level) > tolerance, 1, -2)) for sign in (1, -1)]
    lead = np.maximum(*leads)
    return int(lead.argmax()) + 1 if lead.max() >= _WINDOW else 0
