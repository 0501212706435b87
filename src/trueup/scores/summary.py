"""Every score of one suite."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from trueup.scores.attempts import pass_at_k
from trueup.scores.curves import Curves, Floats
from trueup.scores.ladder import LEVELS
from trueup.scores.policy import INTERPRETATIONS
from trueup.scores.records import Intervals, OtherReading, SuiteScore
from trueup.scores.resampling import Interval, exponential, mean_intervals, share_interval
from trueup.scores.samples import MISSING, Sample, Suite

FAST_P = (0.0, 0.5, 0.8, 1.0, 1.5, 2.0)

_NOT_COMPILED = ("compile_fail", "eager_fail", MISSING)


def summarise(
    suite: Suite, curves: Curves, failing: Sequence[Sample], thresholds: Sequence[float], ks: Sequence[int]
) -> SuiteScore:
    levels = curves.policy.interpretation.levels
    statuses = Counter(sample.status for sample in suite.samples)
    fast = {float(p): (curves.right & (curves.speedups > p)).astype(float) for p in sorted(thresholds)}
    chances = pass_at_k(suite.attempts or [(1, right) for right in curves.right.tolist()], ks)
    logs = np.log(curves.speedups[curves.right & (curves.speedups > 0)])
    return SuiteScore(
        name=suite.name,
        format=suite.format,
        paths=suite.paths,
        samples=len(suite.samples),
        status_counts=dict(statuses.most_common()),
        evaluated=len(suite.samples) - statuses[MISSING],
        compiled=sum(count for status, count in statuses.items() if status not in _NOT_COMPILED),
        correct=int(curves.right.sum()),
        S=_curve(curves.s_terms, levels),
        ES=_curve(curves.es_terms, levels),
        aggregate=curves.aggregate,
        fast_p={p: float(wins.mean()) for p, wins in fast.items()},
        pass_at_k={k: float(each.mean()) for k, each in chances.items()},
        geomean_speedup=_geometric_mean(logs),
        geomean_faster=_geometric_mean(logs[logs > 0]),
        intervals=_intervals(curves, fast, chances, logs),
        parameters={t: curves.parameters(t, "ES") for t in levels},
        S_parameters={t: curves.parameters(t, "S") for t in levels},
        ES_by_interpretation={
            name: _curve(curves.es_terms_under(each), each.levels) for name, each in INTERPRETATIONS.items()
        },
        other_reading=_other_reading(suite, curves),
        complete=suite.complete,
        notes=[*suite.notes, *_attempt_notes(chances, ks, len(suite.attempts or suite.samples))],
        failing_cases=failing,
        cases=suite.samples,
    )


def _curve(terms: Floats, levels: range) -> dict[int, float]:
    return {t: math.exp(terms[LEVELS.index(t)].mean()) for t in levels}


def _geometric_mean(logs: Floats) -> float | None:
    return math.exp(logs.mean()) if logs.size else None


def _intervals(
    curves: Curves, fast: dict[float, Floats], chances: dict[int, Floats], logs: Floats
) -> Intervals:
    levels = curves.policy.interpretation.levels
    rows = [curves.aggregate_terms, *curves.s_terms[: len(levels)], *curves.es_terms[: len(levels)]]
    by_name = sorted(range(len(curves.names)), key=curves.names.__getitem__)  # whatever the shards' order
    found = iter(mean_intervals(np.array([*rows, *fast.values()]).take(by_name, axis=1)))
    return Intervals(
        aggregate=exponential(next(found)),
        S={t: exponential(next(found)) for t in levels},
        ES={t: exponential(next(found)) for t in levels},
        fast_p={p: share_interval(next(found), wins.size) for p, wins in fast.items()},
        pass_at_k={k: share_interval(_interval(each), each.size) for k, each in chances.items()},
        geomean_speedup=exponential(_interval(logs)),
    )


def _interval(terms: Floats) -> Interval | None:
    return mean_intervals(np.sort(terms)[None])[0]


def _other_reading(suite: Suite, curves: Curves) -> OtherReading | None:
    differing = [
        (here.name, here.status, there.status)
        for here, there in zip(suite.samples, suite.other_reading, strict=False)
        if here.status != there.status or here.passes != there.passes
    ]
    return (
        OtherReading(Curves(suite.other_reading, curves.policy).aggregate, differing) if differing else None
    )


def _attempt_notes(chances: dict[int, Floats], ks: Sequence[int], problems: int) -> list[str]:
    return [
        *(f"no pass@{k}: no problem was tried {k} times" for k in ks if k not in chances),
        *(
            f"pass@{k} covers only the {each.size:,} of {problems:,} problems with {k} tries or more"
            for k, each in chances.items()
            if each.size < problems
        ),
    ]
