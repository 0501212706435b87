"""From two sides' measurements to a comparison: match them, ask the rule, and account for the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from math import exp, fsum, isfinite, log

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from trueup.errors import InputError
from trueup.timing.comparison import HARDWARE, Comparison, Difference, Row, Side, SideSummary
from trueup.timing.digest import Digest, digest
from trueup.timing.measurement import Measurement, Results, Summary
from trueup.timing.merging import in_unit_of
from trueup.timing.outcome import Outcome
from trueup.timing.rules import Judgement, Pairs, Rule, rule_named
from trueup.timing.thresholds import Threshold, assign
from trueup.timing.units import Better

DEFAULT_FAIL_ON = ("regressed", "failed")

_SHORTEST_TIME = 1e-12  # below this, the work was optimised away or lost in the harness's overhead
_ZERO = "a time of 0 is not a measurement"


class Policy(Struct, frozen=True, kw_only=True):
    rule: str | Rule = "auto"
    thresholds: Sequence[Threshold] = ()
    margin: str | float | None = None  # for the rows that no threshold matches
    better: Better | None = None  # for the metrics whose unit does not tell
    fail_on: Sequence[str] = DEFAULT_FAIL_ON


class _Entry(Struct, frozen=True, gc=False):
    """A measurement with its place in its side's digest."""

    measurement: Measurement
    position: int
    value: float | None
    summary: SideSummary
    problem: str


def judge(base: Results, new: Results, policy: Policy) -> Comparison:
    series, notes = _matched(base.measurements, new.measurements)
    befores, afters = _aligned(series, policy.better)
    base_digest, new_digest = (digest([each for each in side if each]) for side in (befores, afters))
    entries = list(zip(_entries(befores, base_digest), _entries(afters, new_digest), strict=True))
    comparable = {
        position: (before, after)
        for position, (before, after) in enumerate(entries)
        if before and after and not _obstacle(before, after)
    }
    pairs, idle = _pairs(list(comparable.values()), base_digest, new_digest, policy)
    rule = rule_named(policy.rule) if isinstance(policy.rule, str) else policy.rule
    judgements = dict(zip(comparable, rule(pairs) if comparable else (), strict=True))
    rows = [_row(key, *entries[position], judgements.get(position)) for position, key in enumerate(series)]
    notes += [f"the threshold for {each.pattern!r} matches no benchmark" for each in idle]
    notes += [f"{name}: {note}" for name, side in (("base", base), ("new", new)) for note in side.notes]
    counts = Counter(row.outcome for row in rows)
    return Comparison(
        rule=policy.rule if isinstance(policy.rule, str) else getattr(rule, "__name__", "custom"),
        fail_on=policy.fail_on,
        base=Side(base.paths, base.formats, base.commit, base.environment),
        new=Side(new.paths, new.formats, new.commit, new.environment),
        differences=_differences(base, new),
        counts={outcome.value: counts[outcome] for outcome in Outcome},
        geometric_means=_geometric_means(rows),
        notes=notes,
        rows=rows,
        measured=(base, new),
    )


Matches = dict[str, tuple[Measurement | None, Measurement | None]]


def _matched(base: Sequence[Measurement], new: Sequence[Measurement]) -> tuple[Matches, list[str]]:
    befores, afters = ({each.series: each for each in side} for side in (base, new))
    notes = []
    if befores.keys().isdisjoint(afters):
        old, current = ({each.alias: each for each in side if each.alias} for side in (base, new))
        if (len(old), len(current)) == (len(base), len(new)) and not old.keys().isdisjoint(current):
            befores = {current.get(alias, each).series: each for alias, each in old.items()}
            notes.append("the file names differ, so benchmarks are matched without them")
    return {series: (befores.get(series), afters.get(series)) for series in afters | befores}, notes


def _aligned(
    series: Matches, better: Better | None
) -> tuple[list[Measurement | None], list[Measurement | None]]:
    """The two sides in one order and in the same units."""
    befores, afters = [], []
    for before, after in series.values():
        if before and after and before.metric != after.metric:
            before = in_unit_of(before, after) or before
        if after and better and after.metric.better is None:
            after = replace(after, metric=replace(after.metric, better=better))
        befores.append(before)
        afters.append(after)
    return befores, afters


def _entries(side: Sequence[Measurement | None], digested: Digest) -> Iterator[_Entry | None]:
    names = "count", "mean", "median", "stddev"
    pooled = zip(*(digested.pooled[name].tolist() for name in names), strict=True)
    present = digested.runs[np.arange(digested.runs.shape[1]) < digested.run_counts[:, None]]
    runs = map(Summary, *(present[name].tolist() for name in (*names, "lowest", "highest", "q1", "q3")))
    known = enumerate(zip(digested.centre.tolist(), pooled, strict=True))
    for measurement in side:
        if measurement is None:
            yield None
            continue
        position, (centre, (count, mean, median, stddev)) = next(known)
        state, problem = measurement.state, measurement.message
        if not state and not isfinite(centre):
            state, problem = Outcome.FAILED, "no finite value" if measurement.runs else "no samples"
        elif not state and centre < _SHORTEST_TIME and measurement.metric.unit == "s":
            state, problem = Outcome.FAILED, _ZERO
        own_runs = list(islice(runs, len(measurement.runs)))
        summary = SideSummary(count, mean, median, stddev, own_runs, measurement.sittings, state)
        yield _Entry(measurement, position, None if state else centre, summary, problem)


def _obstacle(before: _Entry | None, after: _Entry | None) -> tuple[Outcome, str] | None:
    """Why the two cannot be compared."""
    if after is None:
        return Outcome.REMOVED, ""
    if before and before.problem == after.problem == _ZERO:
        return Outcome.SKIPPED, _ZERO
    if state := after.summary.state:
        also = before and before.summary.state is state
        return state, _joined("on both sides" if also else "", after.problem)
    if before is None:
        return Outcome.ADDED, ""
    if state := before.summary.state:
        return state, _joined("in the base only", before.problem)
    old, current = before.measurement, after.measurement
    if old.metric.unit != current.metric.unit:
        return Outcome.SKIPPED, f"{old.metric.unit} cannot be compared with {current.metric.unit}"
    if old.version and current.version and old.version != current.version:
        return Outcome.SKIPPED, "the benchmark's own code has changed"
    return None


def _joined(*parts: str) -> str:
    return ": ".join(filter(None, parts))


def _pairs(
    entries: Sequence[tuple[_Entry, _Entry]], base: Digest, new: Digest, policy: Policy
) -> tuple[Pairs, list[Threshold]]:
    measurements = [after.measurement for _, after in entries]
    otherwise = [] if policy.margin is None else [Threshold("", policy.margin)]
    margins, idle = assign([*policy.thresholds, *otherwise], measurements)
    if any(margins) and str(policy.rule).startswith(("cccl", "nvbench")):
        raise InputError(f"the {policy.rule} rule has no margin or thresholds; use auto or iree")
    pairs = Pairs(
        [before.measurement for before, _ in entries],
        measurements,
        base.take([before.position for before, _ in entries]),
        new.take([after.position for _, after in entries]),
        margins,
    )
    return pairs, [each for each in idle if each not in otherwise]


def _row(series: str, before: _Entry | None, after: _Entry | None, judgement: Judgement | None) -> Row:
    entry = after or before
    assert entry
    measurement = entry.measurement
    metric = measurement.metric
    base: float | None
    new: float | None
    if judgement:
        outcome, note, base, new = judgement.outcome, judgement.note, judgement.base, judgement.new
        ratio = new / base if base else 1.0 if new == 0 else None
        if metric.better is None and outcome is Outcome.INCONCLUSIVE:
            note = "is more of this better or worse? Say with --better"
    else:
        outcome, note = _obstacle(before, after) or (Outcome.SKIPPED, "")
        base, new, ratio = before.value if before else None, after.value if after else None, None
    return Row(
        name=measurement.name,
        parameters=measurement.parameters,
        metric=metric.name,
        unit=metric.unit,
        base=base,
        new=new,
        ratio=ratio,
        interval=judgement.interval if judgement else None,
        outcome=outcome,
        suspect=judgement.suspect if judgement else False,
        note=note,
        statistic=judgement.statistic if judgement else None,
        margin=str(judgement.margin) if judgement and judgement.margin else None,
        better=metric.better,
        exact=metric.exact,
        series=series,
        family=measurement.family or measurement.name,
        base_summary=before.summary if before else None,
        new_summary=after.summary if after else None,
    )


def _differences(base: Results, new: Results) -> list[Difference]:
    keys = [key for key in dict.fromkeys([*HARDWARE, *base.environment]) if key in base.environment]
    pairs = ((key, base.environment[key], new.environment.get(key)) for key in keys)
    return [Difference(key, before, after) for key, before, after in pairs if after and after != before]


def _geometric_means(rows: Sequence[Row]) -> dict[str, float]:
    logs: dict[str, list[float]] = {}
    for row in rows:
        if row.ratio and row.ratio > 0:
            logs.setdefault(row.metric, []).append(log(row.ratio))
    return {metric: exp(fsum(values) / len(values)) for metric, values in logs.items()}
