"""How much slower one side can look by chance, learned from the row's own runs and from its whole suite.

Every quantity is a cost (see `evidence`), so 0.1 is about 10%. The constants were calibrated on recorded
suites: run `benchmarks/compare_calibration.py` after changing one.
"""

from math import log, sqrt

import numpy as np
from msgspec import Struct

from trueup.timing.digest import Floats
from trueup.timing.rules.evidence import Evidence, Ladder

CROWD = 8  # rows, from which on a suite's own differences say something about its noise

_PROCESS_BIAS = 0.04  # what one quiet run cannot rule out: layout, clocks, temperature
_WORST_BURST = 0.57  # a busy neighbour on the same core costs about this much, and twice the work costs more
_BURST_SEEN = 0.2
_UNIFORM = 0.1


class Bound(Struct, frozen=True):
    """Lower bounds on how much slower one side is than the other."""

    likely: Floats  # for this row alone, by one usual error
    certain: Floats  # allowing for bursts and for the number of rows: what `regressed` rests on


def bound(slow: Evidence, fast: Evidence) -> Bound:
    """By the fastest samples of each run."""
    change = slow.fastest.level - fast.fastest.level
    proven = slow.fastest.least - _rival(slow.fastest, fast.fastest)
    alone = _one_sitting(slow, fast, change)
    alone = np.maximum(np.minimum(alone, _worst_burst(change)), _burst_around(slow, fast, change))
    alone = np.minimum(alone, _whole_suite(change))
    occasional = np.where(np.isnan(slow.width), 0.3, 0.06)  # a lone value has no fastest sample to escape by
    repeated = _repeats(slow.fastest, fast.fastest, occasional) + 0.7 * np.minimum(slow.unrest, 0.1)
    repeated = repeated * (3 / np.maximum(slow.sittings, 3)) ** 1.2
    chance = np.select(
        [slow.sittings == 1, slow.sittings == 2], [alone, np.maximum(0.7 * alone, repeated)], repeated
    )
    likely = change - _usual_error(slow, fast, change)
    return Bound(likely, np.minimum(likely, proven - chance))


def mean_bound(slow: Evidence, fast: Evidence) -> Floats:
    """By the mean of each run, which sees a change that spares the fastest samples."""
    change = slow.average.level - fast.average.level
    error = np.hypot(slow.mean_error, fast.mean_error)
    alone = _one_sitting(slow, fast, change) + 3 * error + np.where(slow.samples < 30, np.inf, 0)
    repeated = 2 * _repeats(slow.average, fast.average, 0.3) + 2 * _shared(slow.burst, 0.75)
    worst = fast.average.at(fast.average.counts * 3 // 4)
    chance = np.where(slow.sittings < 3, alone, repeated * np.sqrt(3 / slow.sittings))
    return slow.average.least - worst - chance


def scatter(slow: Evidence, change: Floats) -> float:
    """The deviation of the rows that did not change, even if they are under half of the suite."""
    centres = (0.0, float(np.median(change)))
    seen = min(quantile(np.abs(change - centre), 1 / 3) for centre in centres) / 0.43
    if np.isnan(slow.width).all():
        return seen if len(change) >= CROWD else 0.0
    # In a small suite every row may really have changed, so the spread inside its runs sets a ceiling.
    return min(seen, _shared(slow.width, 0.5) / 2 * max(1.0, len(change) / 12) ** 5)


def quantile(values: Floats, share: float) -> float:
    known = np.sort(values[np.isfinite(values)])
    return float(np.interp(share * (len(known) - 1), np.arange(len(known)), known)) if len(known) else 0.0


def _shared(values: Floats, share: float) -> float:
    """A quantile rounded down, so that one unruly benchmark does not speak for a small suite."""
    known = np.sort(values[np.isfinite(values)])
    return float(known[int(share * (len(known) - 1))]) if len(known) else 0.0


def _multiplicity(rows: int) -> float:
    """How the largest of this many errors compares with the largest of 40."""
    return sqrt(log(4 * rows) / log(160))


def _one_sitting(slow: Evidence, fast: Evidence, change: Floats) -> Floats:
    """With no repeats, the bursts inside the suite's runs show what could have covered a whole benchmark."""
    rows, spread = len(change), scatter(slow, change)
    share = 0.9 if rows <= 40 else 1 - 4 / rows
    bursts = (2 * _shared(slow.burst, share) + _shared(fast.burst, share)) / 6
    unseen = 0.4 / sqrt(slow.samples.sum() + fast.samples.sum())  # a short look cannot show that all is quiet
    steady = np.hypot(_PROCESS_BIAS / np.sqrt(slow.fastest.counts), 2 * _sampling_error(slow, fast))
    steady = np.hypot(steady, 5 * spread * _multiplicity(rows))
    measured = steady + unseen + (bursts + _nearby(slow.burst)) * _multiplicity(rows) ** 3 + 2 * slow.unrest
    blind = (
        0.15 + 100 * spread if rows >= CROWD else np.inf
    )  # one value a side: only a very still suite helps
    return np.where(np.isnan(slow.width), blind, measured)


def _nearby(bursts: Floats) -> Floats:
    """The largest burst in each row and in those that ran just before and after it."""
    if len(bursts) < CROWD:
        return np.nan_to_num(bursts)
    padded = np.pad(np.nan_to_num(bursts), 1)
    return np.maximum(padded[1:-1], np.maximum(padded[:-2], padded[2:]))


def _sampling_error(slow: Evidence, fast: Evidence) -> Floats:
    errors = [
        np.nan_to_num(side.width - side.burst).clip(min=0) / np.sqrt(side.samples) for side in (slow, fast)
    ]
    combined: Floats = np.hypot(*errors)
    return combined


def _worst_burst(change: Floats) -> float:
    """The most that we put down to chance. Changes of every size in between show that bursts go further."""
    between = np.mean((np.abs(change) > 0.12) & (np.abs(change) < 0.5)) * (len(change) >= CROWD)
    return min(_WORST_BURST + 3 * max(float(between) - 0.125, 0), 1.0)


def _burst_around(slow: Evidence, fast: Evidence, change: Floats) -> Floats:
    """A burst that covers whole benchmarks begins and ends in their neighbours. A real change does not."""
    raised, position = change > _BURST_SEEN, np.arange(len(change))
    before = np.maximum.accumulate(np.where(raised, -1, position))
    after = np.minimum.accumulate(np.where(raised, len(change), position)[::-1])[::-1]
    # An edge that the other side has too is the benchmark's own habit, such as a slow first sample.
    lead_in = np.append(slow.closing - fast.closing, 0)[before]
    lead_out = np.append(slow.opening - fast.opening, 0)[after]
    one_end = np.where(after - before > 2, np.maximum(lead_in, lead_out), 0)
    return np.where(raised, np.maximum(4 * np.minimum(lead_in, lead_out), 3 * one_end).clip(max=1), 0)


def _whole_suite(change: Floats) -> float:
    """Interference hits benchmarks unevenly, so a suite that slows down in step has really done so."""
    if len(change) < CROWD:
        return np.inf
    low, q1, median, q3 = (quantile(change, share) for share in (0.1, 0.25, 0.5, 0.75))
    return _UNIFORM if low > _UNIFORM and q3 - q1 < 0.35 * median else np.inf


def _repeats(slow: Ladder, fast: Ladder, most_occasional: Floats | float) -> Floats:
    """The allowance for three runs, from the gaps between repeated runs over the whole suite."""
    gaps = np.concatenate([slow.gaps, fast.gaps])
    unseen = 0.02 / sqrt(max(np.isfinite(gaps).sum(), 1))
    reaches = np.concatenate(
        [
            np.where(side.counts > 1, side.at(side.counts * 3 // 4) - side.level, np.nan)
            for side in (slow, fast)
        ]
    )
    occasional = np.minimum(most_occasional, 0.005 + unseen + 1.3 * quantile(reaches, 0.9))
    return 1.2 * np.maximum(occasional, 3 * quantile(gaps, 0.5)) * _multiplicity(len(slow.counts))


def _rival(slow: Ladder, fast: Ladder) -> Floats:
    """The level of the fast side that the slow side has to clear."""
    change = slow.least - fast.level
    # A run far slower than either side was disturbed, and says nothing about the level between them.
    disturbed = (fast.most - fast.level > 2 * change) & (slow.counts > 2) & (fast.counts <= 4)
    rival = np.where(disturbed, np.minimum(fast.most, fast.level + 2 * (slow.most - slow.least)), fast.most)
    # But a run near the slow side's level shows that the same code can get there.
    for rank in range(1, 4):
        run = fast.at(rank)
        reached = (
            (change > 0.25) & (np.abs(run - slow.least - 0.1 * change) < 0.3 * change) & (slow.counts <= 4)
        )
        rival = np.where(reached, np.maximum(rival, slow.least), rival)
    return rival


def _usual_error(slow: Evidence, fast: Evidence, change: Floats) -> Floats:
    """How far the true change is apt to lie below the estimate."""
    own = 0.4 * np.hypot(slow.fastest.level - slow.fastest.least, fast.fastest.most - fast.fastest.level)
    gaps = np.concatenate([slow.fastest.gaps, fast.fastest.gaps])
    repeated = np.hypot(own, 0.7 * quantile(gaps, 0.5) * np.sqrt(3 / slow.sittings))
    bursts = _shared(slow.burst, 0.9) + _shared(fast.burst, 0.9)
    unseen = 0.2 / sqrt(slow.samples.sum() + fast.samples.sum())
    steady = np.hypot(np.hypot(0.005, 1.3 * scatter(slow, change)), _sampling_error(slow, fast))
    alone = own + steady + unseen + 0.1 * bursts + 0.5 * slow.unrest
    alone += np.where(np.isnan(slow.width) | np.isnan(fast.width), 0.05, 0)
    single = np.minimum(slow.sittings, fast.sittings) < 3
    return np.where(single, np.minimum(alone, _WORST_BURST / 2), repeated)
