"""What the `auto` rule knows about one side, as costs: logarithms, signed so that more is worse."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from trueup.timing.digest import WAITING, Digest, Floats, Records

Counts = NDArray[np.intp]

_MIRRORED = {"lowest": "highest", "q1": "q3"}  # where more is better
_NORMAL_P90 = 1.2816
_NORMAL_Q3 = 0.6745


class Ladder(Struct, frozen=True):
    """One statistic of each run, sorted from best to worst within each row and padded with NaN."""

    costs: Floats
    counts: Counts

    def at(self, rank: Floats | Counts | int) -> Floats:
        ranks = np.clip(rank, 0, self.counts - 1).astype(np.intp)
        return self.costs[np.arange(len(ranks)), ranks]

    @property
    def level(self) -> Floats:
        """The best run of a few, and the best quarter of many: other work on the machine only adds time."""
        return self.at((self.counts - 1) // 4)

    @property
    def least(self) -> Floats:
        """How low the level could be."""
        return self.at(np.floor(self.counts / 4 - 0.55 * np.sqrt(self.counts)))

    @property
    def most(self) -> Floats:
        """How high the level could be: the second of three runs, the fourth of ten."""
        return self.at(np.ceil(self.counts / 4 + 0.55 * np.sqrt(self.counts)) - 1)

    @property
    def gaps(self) -> Floats:
        """How far the two best of three runs lie apart, or its equal for more runs; NaN for one run."""
        return np.where(self.counts > 1, self.at(self.counts // 2) - self.level, np.nan)


class Evidence(Struct, frozen=True):
    fastest: Ladder
    typical: Ladder
    average: Ladder
    sittings: Counts
    samples: Floats  # in all the runs together
    unrest: Floats  # how far a run's median lies above its fastest samples, in the calmest run
    width: Floats  # from the 10th to the 90th percentile; NaN where the spread is not known
    burst: Floats  # the lopsided part of the width: jitter is even, and interference is not
    mean_error: Floats  # the sampling error of the mean
    opening: Floats  # how far the first sample lies above the fastest
    closing: Floats


def evidence(base: Digest, new: Digest, signs: Floats, sittings: Sequence[Counts]) -> list[Evidence]:
    sides = base, new
    fastest = _first_known(sides, signs, ["lowest", "q1", "median", "mean"])
    typical = _first_known(sides, signs, ["median", "mean"])
    average = _first_known(sides, signs, ["mean", "median"])
    both = []
    for at, (least_wait, mean_wait) in enumerate(_waits_for_a_core(base, new)):
        best = fastest[at] - least_wait
        middle = np.maximum(best, typical[at] - mean_wait)
        both.append(_side(sides[at], signs, sittings[at], best, middle, average[at]))
    return both


def _first_known(sides: Sequence[Digest], signs: Floats, names: Sequence[str]) -> list[Floats]:
    """The costs of each side's runs, by the first statistic that every run of the row has, on both sides."""
    column = signs[:, None]
    chosen = [_costs(side.run_centres, column) for side in sides]
    for name in reversed(names):
        costs = [
            _costs(np.where(column < 0, side.runs[_MIRRORED.get(name, name)], side.runs[name]), column)
            for side in sides
        ]
        known = [
            np.isfinite(each).sum(axis=1) == side.run_counts for each, side in zip(costs, sides, strict=True)
        ]
        chosen = [np.where((known[0] & known[1])[:, None], *pair) for pair in zip(costs, chosen, strict=True)]
    return chosen


def _waits_for_a_core(base: Digest, new: Digest) -> Iterator[tuple[Floats, Floats]]:
    """What the fastest and the typical sample of each run lost to other processes.

    A benchmark that starts to sleep or block waits too, so waiting is discounted only where it is widespread.
    """
    least, mean = ([_costs(side.runs[name], np.ones(1)) for side in (base, new)] for name in WAITING)
    computes = (np.abs(np.hstack(least)) < 0.02).any(axis=1, keepdims=True)
    crowded = ((np.hstack(mean) > 0.02) & computes).sum(axis=0).max() >= max(3, 0.2 * computes.sum())
    for waits in zip(least, mean, strict=True):
        fastest, typical = (np.nan_to_num(each).clip(min=0) * (computes & crowded) for each in waits)
        yield fastest, typical


def _costs(values: Floats, signs: Floats) -> Floats:
    return signs * np.log(np.where(values > 0, values, np.nan))


def _side(
    side: Digest, signs: Floats, sittings: Counts, fastest: Floats, typical: Floats, average: Floats
) -> Evidence:
    pooled = side.pooled
    width, burst = _spread(pooled, side.centre)
    samples = np.where(
        np.isnan(pooled["count"]), np.where(np.isnan(width), 1, 10) * side.run_counts, pooled["count"]
    )
    # Evenly spread samples lie above their fastest too, and that says nothing about the machine.
    jitter = np.nan_to_num(
        np.minimum(pooled["median"] - pooled["p10"], pooled["p90"] - pooled["median"]) / side.centre
    )
    unrest = np.fmin.reduce(typical - fastest, axis=1) - 1.5 * jitter * (samples >= 50 * side.run_counts)
    best = np.fmin.reduce(fastest, axis=1)
    return Evidence(
        fastest=Ladder(np.sort(fastest, axis=1), side.run_counts),
        typical=Ladder(np.sort(typical, axis=1), side.run_counts),
        average=Ladder(np.sort(average, axis=1), side.run_counts),
        sittings=np.minimum(sittings, side.run_counts),
        samples=samples,
        unrest=np.nan_to_num(unrest).clip(min=0),
        width=width,
        burst=burst,
        mean_error=np.nan_to_num(pooled["stddev"] / side.average / np.sqrt(samples)),
        opening=np.nan_to_num(_costs(pooled["first"], signs) - best),
        closing=np.nan_to_num(_costs(pooled["last"], signs) - best),
    )


def _spread(pooled: Records, centre: Floats) -> tuple[Floats, Floats]:
    one = np.ones_like(centre)
    p10, q1, median, q3, p90 = (_costs(pooled[name], one) for name in ("p10", "q1", "median", "q3", "p90"))
    relative = pooled["stddev"] / centre
    width, burst = 2 * _NORMAL_P90 * relative, _NORMAL_P90 * relative  # a bare deviation may be all burst
    for low, high, stretch in ((q1, q3, _NORMAL_P90 / _NORMAL_Q3), (p10, p90, 1.0)):
        known = np.isfinite(high - low)
        width = np.where(known, stretch * (high - low), width)
        lopsided = stretch * np.abs(high + low - 2 * median)
        burst = np.where(known, np.where(pooled["count"] < 8, width, lopsided), burst)
    single = pooled["count"] == 1
    return np.where(single, np.nan, width), np.where(single, np.nan, burst)
