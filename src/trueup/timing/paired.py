"""From pairs timed in several processes to a speed-up, its interval and an outcome.

Each process gives one number, because its samples share its memory layout. Processes come in
couples that differ only in which side was loaded first, so that luck in the layout cancels.
All the arithmetic is on logarithms of reference time / candidate time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from trueup.timing.distributions import t_quantile
from trueup.timing.outcome import Outcome
from trueup.timing.paired_sampling import Run

CONFIDENCE = 0.95
LEAST_PROCESSES = 4
MOST_PROCESSES = 128

# The interval is looked at after every couple. Each look gets this share of the allowed error, so
# that all looks up to MOST_PROCESSES hold together, and stopping at any of them is safe.
_SHARE_OF_A_LOOK = 1 / 14
_SHARE_OF_AN_ALARM = 1 / 10  # stopping early for a change asks for more, to keep false alarms under 1%
_RESOLUTION = 0.005  # bias that all processes share, which repeating cannot reveal
_COUPLES_FROM = 12
_FREAKS = 1 / 8  # the share of processes that is trimmed at each end
_POOLED_FREEDOM = 4


class Spread(NamedTuple):
    """The variance of one process's number, and the degrees of freedom behind it."""

    variance: float
    freedom: float


_CAUTIOUS = Spread(0.1**2, 2)  # stands in when a slow kernel left too few processes to measure it


class Speedup(Struct, frozen=True, kw_only=True):
    value: float
    interval: tuple[float, float]
    outcome: Outcome
    settled: bool  # more processes would not change the outcome
    times: tuple[float, float]  # reference and candidate; their ratio is `value`
    uneven: bool  # judged by mean times, because occasional slow calls changed the answer
    spread: Spread


class Mean(NamedTuple):
    centre: float
    error: float
    freedom: float

    def reach(self, tail: float) -> float:
        return float(t_quantile(tail, self.freedom)) * self.error


def trimmed_mean(values: ArrayLike, share: float) -> Mean:
    """The mean without the `share` at each end, with its standard error by Tukey and McLaughlin."""
    ordered = np.sort(np.asarray(values, float))
    cut = int(share * len(ordered))
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return Mean(float(kept[0]), 0.0, 0)
    winsorised = np.clip(ordered, kept[0], kept[-1])
    variance = winsorised.var() * len(ordered) / (len(kept) * (len(kept) - 1))
    return Mean(float(kept.mean()), math.sqrt(variance), len(kept) - 1)


class Evidence:
    """The processes timed so far for one of `cases` cases. `others` is the noise of those before it."""

    def __init__(self, margin: float, cases: int = 1, others: Sequence[Spread] = ()) -> None:
        self.runs: list[Run] = []
        self._margin = math.log1p(margin)
        self._tail = (1 - CONFIDENCE) * _SHARE_OF_A_LOOK / cases / 2
        self._pooled = _pooled(others)
        self._typical: list[Mean] = []
        self._total: list[float] = []

    def add(self, run: Run) -> None:
        self.runs.append(run)
        self._typical.append(trimmed_mean(np.log(np.divide(run.reference, run.candidate)), 0.25))
        self._total.append(math.log(sum(run.reference) / sum(run.candidate)))

    def speedup(self, doubt: float = 0.0) -> Speedup:
        """Needs two processes. `doubt` is a suspected bias, which the interval is stretched to cover."""
        count = len(self.runs)
        typical = np.array([mean.centre for mean in self._typical])
        gap = trimmed_mean(self._total - typical, 0.15)
        uneven = abs(gap.centre) - gap.reach(0.025) > self._margin / 2
        centre, own = _across_processes(np.array(self._total) if uneven else typical)

        spread = _moderated(own, self._pooled if count >= LEAST_PROCESSES else _CAUTIOUS)
        within = float(np.median([mean.error for mean in self._typical])) ** 2
        mean = Mean(centre, math.sqrt(max(spread.variance, within) / count), spread.freedom)
        low, high = self._interval(mean, self._tail, doubt)
        outcome = _outcome(centre, low, high, self._margin)
        sure_low, sure_high = self._interval(mean, self._tail * _SHARE_OF_AN_ALARM, doubt)
        clear = outcome is Outcome.SAME or sure_low > self._margin or sure_high < -self._margin
        level = self._level(uneven)
        return Speedup(
            value=math.exp(centre),
            interval=(math.exp(low), math.exp(high)),
            outcome=outcome,
            settled=clear and count >= LEAST_PROCESSES,
            times=(level * math.exp(centre / 2), level * math.exp(-centre / 2)),
            uneven=uneven,
            spread=own,
        )

    def _interval(self, mean: Mean, tail: float, doubt: float) -> tuple[float, float]:
        reach = math.hypot(mean.reach(tail), min(_RESOLUTION, self._margin / 4))
        return mean.centre - reach - max(doubt, 0), mean.centre + reach - min(doubt, 0)

    def _level(self, uneven: bool) -> float:
        """The geometric mean of the two sides' times."""
        summary = np.mean if uneven else np.median
        return math.sqrt(np.median([summary(run.reference) * summary(run.candidate) for run in self.runs]))


def _across_processes(numbers: np.ndarray) -> tuple[float, Spread]:
    mean = trimmed_mean(numbers, _FREAKS)
    if len(numbers) >= _COUPLES_FROM and len(numbers) % 2 == 0:
        couples = trimmed_mean(numbers.reshape(-1, 2).mean(axis=1), _FREAKS)
        if couples.error < mean.error / 2:  # the layout's luck cancels, which is worth half the freedom
            mean = couples
    return mean.centre, Spread(mean.error**2 * len(numbers), mean.freedom)


def _pooled(others: Sequence[Spread]) -> Spread:
    if not others:
        return Spread(0.0, 0)
    variance = float(np.quantile([spread.variance for spread in others], 0.75))
    return Spread(variance, min(_POOLED_FREEDOM, len(others) / 2))


def _moderated(own: Spread, prior: Spread) -> Spread:
    """Other cases lend degrees of freedom, but never make a noisy case look quieter than it was."""
    freedom = own.freedom + prior.freedom
    blend = (own.variance * own.freedom + prior.variance * prior.freedom) / freedom
    return Spread(max(own.variance, blend), freedom)


def _outcome(centre: float, low: float, high: float, margin: float) -> Outcome:
    if -margin <= low and high <= margin:
        return Outcome.SAME
    if low > 0 and centre > margin:
        return Outcome.IMPROVED
    if high < 0 and centre < -margin:
        return Outcome.REGRESSED
    return Outcome.INCONCLUSIVE
