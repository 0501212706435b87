"""Our rule: a robust ratio with an interval, a margin, and false alarms controlled over the whole suite."""

from collections.abc import Iterator, Sequence

import numpy as np

from trueup.timing.digest import Digest
from trueup.timing.measurement import Measurement
from trueup.timing.outcome import DEFAULT_MARGIN, Outcome
from trueup.timing.rules import Judgement, Pairs, changed
from trueup.timing.rules.decision import Flags, decide
from trueup.timing.rules.evidence import evidence
from trueup.timing.thresholds import Amount

_MARGIN = Amount(100 * DEFAULT_MARGIN)
_ROUNDING = 1e-12
_FATTER = "the mean rose more than the fastest samples: the tail is fatter"
_ONE_CALL = "not enough data: a side has one sample"


def judge(pairs: Pairs) -> list[Judgement]:
    base, new = pairs.base_digest, pairs.new_digest
    steady = (_is_steady(base) & _is_steady(new)).tolist()
    positive = (_is_positive(base) & _is_positive(new)).tolist()
    judgements: dict[int, Judgement] = {}
    suites: dict[str, list[int]] = {}  # each metric has noise of its own
    centres = base.centre.tolist(), new.centre.tolist()
    for row, measurement in enumerate(pairs.new):
        margin = pairs.margins[row] or _MARGIN
        if measurement.metric.exact and steady[row]:
            judgements[row] = _exact(measurement, centres[0][row], centres[1][row], margin)
        elif positive[row]:
            suites.setdefault(measurement.metric.name, []).append(row)
        else:
            judgements[row] = _without_ratio(measurement, base.take([row]), new.take([row]), margin)
    for rows in suites.values():
        with np.errstate(invalid="ignore", divide="ignore"):
            judgements.update(zip(rows, _noisy(pairs, rows), strict=True))
    return [judgements[row] for row in range(len(pairs.new))]


def _is_steady(side: Digest) -> Flags:
    centres = side.run_centres
    steady: Flags = ~(side.pooled["stddev"] > 0) & (np.fmin.reduce(centres, 1) == np.fmax.reduce(centres, 1))
    return steady


def _is_positive(side: Digest) -> Flags:
    positive: Flags = (side.run_centres > 0).sum(axis=1) == side.run_counts
    return positive


def _matters(measurement: Measurement, base: float, new: float, margin: Amount) -> bool:
    smaller = min(abs(base), abs(new))  # so that a margin applies to the ratio both ways
    return abs(new - base) > margin.allowed(smaller, measurement.metric.unit) + _ROUNDING * smaller


def _exact(measurement: Measurement, base: float, new: float, margin: Amount) -> Judgement:
    outcome = changed(measurement, new > base) if _matters(measurement, base, new, margin) else Outcome.SAME
    interval = (new / base, new / base) if base else None
    return Judgement(outcome, base, new, "exact", margin, interval, suspect=outcome is Outcome.INCONCLUSIVE)


def _without_ratio(measurement: Measurement, base: Digest, new: Digest, margin: Amount) -> Judgement:
    """Zeros and negative values: a change counts when repeated values do not overlap at all."""
    before, after = float(base.centre[0]), float(new.centre[0])
    if not _matters(measurement, before, after, margin):
        return Judgement(Outcome.SAME, before, after, "median", margin)
    lower, upper = (base.pooled[0], new.pooled[0]) if after > before else (new.pooled[0], base.pooled[0])
    is_size = measurement.metric.unit == "B" and abs(after - before) >= 8  # no rounded average comes to that
    proven = lower["highest"] < upper["lowest"] and (is_size or min(lower["count"], upper["count"]) >= 5)
    outcome = changed(measurement, after > before) if proven else Outcome.INCONCLUSIVE
    return Judgement(outcome, before, after, "median", margin, suspect=outcome is Outcome.INCONCLUSIVE)


def _noisy(pairs: Pairs, rows: Sequence[int]) -> Iterator[Judgement]:
    measurements = [pairs.new[row] for row in rows]
    digests = pairs.base_digest.take(rows), pairs.new_digest.take(rows)
    signs = np.array([-1.0 if each.metric.better == "higher" else 1.0 for each in measurements])
    sittings = [np.array([side[row].sittings for row in rows]) for side in (pairs.base, pairs.new)]
    base, new = evidence(*digests, signs, sittings)
    margins = [pairs.margins[row] or _MARGIN for row in rows]
    smaller = np.minimum(digests[0].centre, digests[1].centre).tolist()
    allowed = [
        m.allowed(value, each.metric.unit)
        for m, value, each in zip(margins, smaller, measurements, strict=True)
    ]
    unsampled = np.array([each.single_calls for each in measurements]) & (
        np.minimum(base.samples, new.samples) < 2
    )
    medians = digests[0].centre, digests[1].centre
    found = decide(
        base, new, np.log1p(np.divide(allowed, smaller)), unsampled, signs * np.log(medians[1] / medians[0])
    )

    choices = [found.by_mean, found.by_median]
    values = [
        np.select(choices, [np.exp(signs * side.average.level), median], np.exp(signs * side.fastest.level))
        for side, median in zip((base, new), medians, strict=True)
    ]
    intervals = np.sort(np.exp(signs * np.array([found.low, found.high])), axis=0)
    notes = np.select([unsampled, found.by_mean & (found.direction >= 0)], [_ONE_CALL, _FATTER], "")
    statistics = np.select(choices, ["mean", "median"], "fastest")
    columns = found.direction * signs, found.same, found.suspect, *values, statistics, *intervals, notes
    table = zip(measurements, margins, *(column.tolist() for column in columns), strict=True)
    for measurement, margin, rise, same, suspect, before, after, statistic, low, high, note in table:
        outcome = changed(measurement, rise > 0) if rise else Outcome.SAME if same else Outcome.INCONCLUSIVE
        suspect = outcome is Outcome.INCONCLUSIVE and (suspect or bool(rise))
        interval = min(low, after / before), max(high, after / before)
        yield Judgement(outcome, before, after, statistic, margin, interval, suspect, note)
