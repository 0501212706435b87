"""Is one suite's aggregate really above another's, and which cases make it so?"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from trueup.scores.curves import Curves
from trueup.scores.records import Comparison, Driver
from trueup.scores.resampling import (
    CONFIDENCE,
    Interval,
    exponential,
    mean_intervals,
    ratio,
    sign_flip_p_value,
)
from trueup.scores.samples import Sample
from trueup.timing.outcome import Outcome

FEWEST_PAIRS = 6  # with fewer, even a change in every case has a chance of over 5%

_DRIVERS = 10

Rows = dict[tuple[str, int], int]


def compare(
    names: tuple[str, str], base: Curves, new: Curves, margin: float, tests: int
) -> Comparison | None:
    """None if the suites share no case. `tests` is the number of comparisons that are made together."""
    base_rows, new_rows = _rows(base.names), _rows(new.names)
    if base_rows.keys().isdisjoint(new_rows):  # the same samples, checked out somewhere else
        base_rows, new_rows = _rows(_below_root(base.names)), _rows(_below_root(new.names))
    pairs = [(base_rows[key], new_rows[key]) for key in sorted(base_rows.keys() & new_rows.keys())]
    if not pairs:
        return None
    left, right = np.array(pairs).T
    before, after = base.aggregate_terms[left], new.aggregate_terms[right]
    change = after - before
    interval = exponential(mean_intervals(change[None])[0])
    p_value = sign_flip_p_value(change)
    real = p_value * tests <= 1 - CONFIDENCE and interval is not None and not interval[0] <= 1 <= interval[1]
    drivers = [
        Driver(
            new.names[right[pair]],
            math.exp(before[pair]),
            math.exp(after[pair]),
            ratio(change[pair] / len(pairs)),
            _verdict(base.samples[left[pair]]),
            _verdict(new.samples[right[pair]]),
        )
        for pair in np.argsort(-np.abs(change), kind="stable")[:_DRIVERS]
        if change[pair]
    ]
    enough = len(pairs) >= FEWEST_PAIRS or not change.any()
    return Comparison(
        base=names[0],
        new=names[1],
        pairs=len(pairs),
        ratio=ratio(change.mean()),
        interval=interval,
        p_value=p_value,
        real=real,
        outcome=_outcome(interval, real, margin) if interval and enough else Outcome.INCONCLUSIVE,
        drivers=drivers,
        broken=[new.names[row] for row in right[base.right[left] & ~new.right[right]]],
        fixed=[new.names[row] for row in right[~base.right[left] & new.right[right]]],
        added=[new.names[row] for key, row in new_rows.items() if key not in base_rows],
        removed=[base.names[row] for key, row in base_rows.items() if key not in new_rows],
    )


def _outcome(interval: Interval, real: bool, margin: float) -> Outcome:
    low, high = interval
    if low >= 1 / (1 + margin) and high <= 1 + margin:
        return Outcome.SAME
    if not real:
        return Outcome.INCONCLUSIVE
    return Outcome.IMPROVED if low > 1 else Outcome.REGRESSED


def _rows(names: Sequence[str]) -> Rows:
    """A name that repeats is paired in order."""
    seen: Counter[str] = Counter()
    rows = {}
    for row, name in enumerate(names):
        seen[name] += 1
        rows[name, seen[name]] = row
    return rows


def _below_root(names: Sequence[str]) -> list[str]:
    paths = [name.split("/") for name in names]
    folders = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, folders)))
    return ["/".join(path[shared:]) for path in paths]


def _verdict(sample: Sample) -> str:
    return "accuracy" if sample.status == "correct" and not sample.right else sample.status
