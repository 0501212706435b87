"""The rule of `nvbench_compare_robust`: intervals that are clearly apart, or that clearly agree."""

from math import ceil, inf, isfinite, isnan, log1p
from typing import Any

import numpy as np
from msgspec import Struct

from trueup.timing.measurement import Measurement, Samples
from trueup.timing.outcome import Outcome
from trueup.timing.rules import Judgement, Pairs, changed


class _Band(Struct, frozen=True):
    low: float
    centre: float
    high: float
    noise: float

    def scaled(self, by: float) -> "_Band":
        return _Band(self.low * by, self.centre * by, self.high * by, self.noise)


class _Side(Struct, frozen=True):
    times: Samples
    cycles: Samples
    clock: float
    robust: _Band | None
    plain: _Band


class Preset(Struct, frozen=True):
    """The rule with one set of limits. All are shares, not percentages."""

    gap: float
    centre: float
    overlap: float
    noise: float
    sample_share: float
    distinct_share: float

    def __call__(self, pairs: Pairs) -> list[Judgement]:
        bases = map(_side, pairs.base, pairs.base_digest.pooled, pairs.base_digest.average.tolist())
        news = map(_side, pairs.new, pairs.new_digest.pooled, pairs.new_digest.average.tolist())
        return list(map(self._judgement, pairs.new, bases, news))

    def _judgement(self, measurement: Measurement, base: _Side, new: _Side) -> Judgement:
        before, after, statistic = base.plain, new.plain, "mean"
        if base.robust and new.robust:
            before, after, statistic = base.robust, new.robust, "median"
        outcome = Outcome.INCONCLUSIVE
        if not (isfinite(before.noise) and isfinite(after.noise)):
            note = "not enough data: the noise is not known"
        elif direction := self._apart(before, after):
            cycles = _cycle_bands(base, new, before, after, per_sample=True)
            note = "" if cycles else "no clock readings, so the change was not checked in cycles"
            if not cycles or self._apart(*cycles) == direction:
                outcome = changed(measurement, direction > 0)
            else:
                note = "the gap does not show in cycles"
        elif not (note := self._disagreement(base, new, before, after)):
            outcome = Outcome.SAME
        return Judgement(outcome, before.centre, after.centre, statistic, note=note)

    def _apart(self, before: _Band, after: _Band) -> int:
        for direction, lower, upper in ((1, before, after), (-1, after, before)):
            if upper.low > lower.high and upper.low - lower.high >= self.gap * lower.high:
                return direction
        return 0

    def _disagreement(self, base: _Side, new: _Side, before: _Band, after: _Band) -> str:
        """Why the two cannot be called the same; empty if they can."""
        if reason := self._bands_disagree(before, after):
            return reason
        if len(base.times) and len(new.times):
            if not self._covered(base.times, new.times):
                return "the samples lie in different places"
            if len(base.cycles) and len(new.cycles):
                return "" if self._covered(base.cycles, new.cycles) else "the samples differ in cycles"
        elif max(before.noise, after.noise) > self.noise:
            return "the noise is too high"
        cycles = _cycle_bands(base, new, before, after, per_sample=False)
        return "they differ in cycles" if cycles and self._bands_disagree(*cycles) else ""

    def _bands_disagree(self, before: _Band, after: _Band) -> str:
        if abs(after.centre - before.centre) > self.centre * min(before.centre, after.centre):
            return "the centres are not close"
        shared = min(before.high, after.high) - max(before.low, after.low)
        narrower = min(before.high - before.low, after.high - after.low)
        return "the intervals overlap too little" if shared < self.overlap * narrower else ""

    def _covered(self, one: Samples, other: Samples) -> bool:
        return self._has_neighbours(one, other) and self._has_neighbours(other, one)

    def _has_neighbours(self, samples: Samples, others: Samples) -> bool:
        values, counts = np.unique(samples, return_counts=True)
        logs, targets = np.log(values, dtype=float), np.r_[-inf, np.log(np.unique(others), dtype=float), inf]
        above = np.searchsorted(targets, logs)
        near = np.minimum(targets[above] - logs, logs - targets[above - 1]) <= log1p(self.centre)
        common = counts >= max(2, ceil(len(samples) / 1000))
        if counts[~common].sum() > 0.01 * len(samples):
            common[:] = True
        share = counts[near].sum() / len(samples)
        return bool(share >= self.sample_share and near[common].mean() >= self.distinct_share)


default = Preset(gap=0.005, centre=0.005, overlap=0.5, noise=0.02, sample_share=0.97, distinct_share=0.8)
strict = Preset(gap=0.01, centre=0.0025, overlap=0.75, noise=0.01, sample_share=0.995, distinct_share=0.9)
permissive = Preset(gap=0.0025, centre=0.01, overlap=0.25, noise=0.05, sample_share=0.9, distinct_share=0.6)


def _side(measurement: Measurement, pooled: Any, mean: float) -> _Side:
    runs = measurement.runs
    times = np.concatenate([run.samples for run in runs])
    clocks = np.concatenate([run.clocks for run in runs])
    if not (times > 0).all():
        times = times[:0]
    cycles = times * clocks if len(clocks) == len(times) and (clocks > 0).all() else times[:0]
    low = min(run.stated.minimum if run.stated else -inf for run in runs)
    high = max(run.stated.maximum if run.stated else inf for run in runs)
    stddev = 0.0 if measurement.metric.exact else float(pooled["stddev"])
    plain = _Band(max(mean - stddev, low, 0), mean, min(mean + stddev, high), stddev / (mean or 1))
    robust = None
    if len(times) > 1:
        robust = _band(times)
    elif isfinite(low) and not isnan(noise := float((pooled["q3"] - pooled["q1"]) / pooled["median"])):
        robust = _Band(
            low, float(pooled["median"]), float(pooled["q3"]), noise if pooled["count"] != 1 else inf
        )
    return _Side(times, cycles, float(np.mean([run.mean_clock for run in runs])), robust, plain)


def _band(samples: Samples) -> _Band:
    ordered = np.sort(samples)
    low, q1, median, q3 = (float(ordered[(p * (len(ordered) - 1) + 50) // 100]) for p in (0, 25, 50, 75))
    return _Band(low, median, q3, (q3 - q1) / median if len(ordered) >= 5 else inf)


def _cycle_bands(
    base: _Side, new: _Side, before: _Band, after: _Band, per_sample: bool
) -> tuple[_Band, _Band] | None:
    if per_sample and len(base.cycles) and len(new.cycles):
        return _band(base.cycles), _band(new.cycles)
    return (before.scaled(base.clock), after.scaled(new.clock)) if base.clock > 0 and new.clock > 0 else None
