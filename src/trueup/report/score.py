"""The report on scored suites."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from trueup.report.document import Block, Cell, Check, Document, Heading, Span, Table, Tone, line
from trueup.report.numbers import counted, significant
from trueup.result import ExitStatus
from trueup.scores.ladder import NOMINAL, strictest
from trueup.scores.paired import FEWEST_PAIRS
from trueup.scores.records import Comparison, ScoreResult, SuiteScore
from trueup.scores.resampling import Interval
from trueup.scores.samples import Sample, some
from trueup.timing.outcome import Outcome

_LISTED = 10
_TONES: dict[Outcome, Tone] = {Outcome.IMPROVED: "good", Outcome.REGRESSED: "bad", Outcome.SAME: "plain"}


def document(result: ScoreResult) -> Document:
    blocks: list[Block] = [line(Span(settings(result), "quiet"))]
    for suite in result.suites:
        blocks += _suite(result, suite)
    if len(result.suites) > 1:
        blocks += [Heading("All suites"), _overview(result)]
    for comparison in result.comparisons:
        blocks += _comparison(result, comparison)
    blocks += _notes(result.notes)
    return Document(result.kind, _verdict(result), blocks, lambda: list(_appendix(result)))


def checks(result: ScoreResult) -> Iterator[Check]:
    for suite in result.suites:
        faults = "; ".join(result.faults(suite))
        headline = f"aggregate {_with(suite.aggregate, suite.intervals.aggregate)}; {_correct(suite)}"
        yield Check(
            suite.name,
            "failed" if faults else "passed" if suite.complete else "error",
            faults or headline,
            "\n".join(suite.notes),
        )
    for path in result.unscored:
        yield Check(path, "error", "no samples")


def settings(result: ScoreResult) -> str:
    """What the scores depend on. Sources disagree on the defaults, so it is always shown."""
    policy, name = result.policy, result.policy.interpretation.name
    if name == "custom":
        table = ", ".join(f"{kind} from {t}" for kind, t in policy.interpretation.forgiven_from.items())
        name = f"custom (forgives {table or 'nothing'})"
    reading = "; statuses as published" if result.as_published else ""
    return f"p = {policy.p:g}, b = {policy.b:g}, interpretation {name}{reading}"


def _verdict(result: ScoreResult) -> Span:
    first = result.suites[0]
    if len(result.suites) == 1:
        parts = [f"{first.name} scores {_with(first.aggregate, first.intervals.aggregate)}", _correct(first)]
    else:
        parts = [some([f"{suite.name} scores {_score(suite.aggregate)}" for suite in result.suites])]
    if len(result.comparisons) == 1:
        parts.append(_difference(result.comparisons[0]))
    faults = [f"{suite.name} {fault}" for suite in result.suites for fault in result.faults(suite)]
    gaps = [f"{suite.name} lacks shards" for suite in result.suites if not suite.complete]
    gaps += [f"no samples in {path}" for path in result.unscored]
    if result.exit_status is ExitStatus.FAILED:
        return Span(f"FAILED: {some(faults + gaps)}", "bad")
    if gaps:
        return Span(f"NO VERDICT: {some(gaps)}", "doubt")
    if result.min_score is not None or result.fail_on:
        return Span(f"PASSED: {'; '.join(parts)}", "good")
    return Span(f"SCORED: {'; '.join(parts)}", "strong")


def _correct(suite: SuiteScore) -> str:
    where = f" at t = {NOMINAL}" if suite.format == "graphnet" else ""
    return f"{suite.correct:,} of {suite.samples:,} correct{where}"


def _suite(result: ScoreResult, suite: SuiteScore) -> Iterator[Block]:
    merged = f" from {len(suite.paths)} shards" if len(suite.paths) > 1 else ""
    yield Heading(f"{suite.name}: {counted(suite.samples, 'sample')}{merged}")
    yield line("Status: ", _statuses(suite))
    yield _headlines(result, suite)
    if suite.format != "kernelbench":
        yield _curves(result, suite)
    yield from _failing(result, suite, None if result.list_all else _LISTED)
    yield from _notes([*_readings(result, suite), *suite.notes])


def _statuses(suite: SuiteScore) -> str:
    counts = {status: f"{count:,} {status}" for status, count in suite.status_counts.items()}
    inaccurate = suite.status_counts.get("correct", 0) - suite.correct
    if suite.format == "graphnet" and inaccurate:
        counts["correct"] += f" (they ran; {inaccurate:,} of them off by more than t = {NOMINAL} allows)"
    return ", ".join(counts.values())


def _headlines(result: ScoreResult, suite: SuiteScore) -> Table:
    intervals = suite.intervals
    rows: list[Sequence[Cell]] = [
        [Span("aggregate", "strong"), Span(_score(suite.aggregate), "strong"), _range(intervals.aggregate)]
    ]
    if suite.geomean_speedup is not None:
        mean = _score(suite.geomean_speedup)
        rows.append(["speed-up of the correct (geomean)", mean, _range(intervals.geomean_speedup)])
    if suite.format == "kernelbench":
        rows.append(["compiled", _score(suite.compiled / suite.samples), ""])
        rows.append(["correct", _score(suite.correct / suite.samples), ""])
    rows += [[f"fast_{p:g}", _score(share), _range(intervals.fast_p[p])] for p, share in suite.fast_p.items()]
    tried = f" (of the {suite.evaluated:,} tried)" if suite.evaluated < suite.samples else ""
    for k, chance in suite.pass_at_k.items():
        rows.append([f"pass@{k}{tried}", _score(chance), _range(intervals.pass_at_k[k])])
    return Table(["score", "value", f"{result.confidence:.0%} interval"], rows, "<><")


def _curves(result: ScoreResult, suite: SuiteScore) -> Table:
    def cells(t: int) -> list[str]:
        form = suite.parameters[t]
        parameters = (form.alpha, form.beta, form.lambda_, form.eta, form.gamma)
        return [
            _score(suite.S[t]),
            _score(suite.ES[t]),
            _range(suite.intervals.ES[t]),
            *map(_score, parameters),
        ]

    rows = []
    for row, alike in groupby(suite.ES, cells):
        first, *rest = alike
        rows.append([f"{first} to {rest[-1]}" if rest else str(first), *row])
    interval = f"{result.confidence:.0%} interval"
    return Table(["t", "S", "ES", interval, "alpha", "beta", "lambda", "eta", "gamma"], rows, ">>><>>>>>")


def _failing(result: ScoreResult, suite: SuiteScore, most: int | None) -> Iterator[Block]:
    cases = list({case.name: case for case in suite.failing_cases}.values())
    title = f"failing at t = {result.failing_at}"
    if cases:
        rows = [[case.name, _why(case)] for case in cases[:most]]
        yield Table([f"{len(cases):,} {title}", "why"], rows, omitted=len(cases) - len(rows))
    elif result.list_all:
        yield line(f"None {title}.")


def _why(case: Sample) -> str:
    status = case.failure if case.status == "correct" else case.status
    return f"{status}; passes from t = {strictest(case.passes)}" if case.passes else status


def _readings(result: ScoreResult, suite: SuiteScore) -> list[str]:
    if suite.other_reading is None:
        return []
    other = "the corrected rules read" if result.as_published else "upstream's scorer (--as-published) reads"
    cases = [
        f"{name} as {there}" if there != here else f"{name} as passing at other levels"
        for name, here, there in suite.other_reading.cases
    ]
    return [
        f"{other} {counted(len(cases), 'sample')} differently, for an aggregate of "
        f"{_score(suite.other_reading.aggregate)}: {some(cases, 2)}"
    ]


def _overview(result: ScoreResult) -> Table:
    rows = [
        [
            suite.name,
            f"{suite.correct:,} of {suite.samples:,}",
            _score(suite.ES[NOMINAL]),
            _score(suite.aggregate),
            _range(suite.intervals.aggregate),
        ]
        for suite in result.suites
    ]
    return Table(["suite", "correct", f"ES({NOMINAL})", "aggregate", "interval"], rows, "<>>><")


def _comparison(result: ScoreResult, pair: Comparison) -> Iterator[Block]:
    yield Heading(f"{pair.new} against {pair.base}: {counted(pair.pairs, 'shared case')}")
    yield line(Span(pair.outcome, _TONES.get(pair.outcome, "doubt")), f": {_explanation(result, pair)}")
    changes = {
        "No longer correct": pair.broken,
        "Newly correct": pair.fixed,
        f"Only in {pair.base}, so not compared": pair.removed,
        f"Only in {pair.new}, so not compared": pair.added,
    }
    yield from (line(f"{what} ({len(names):,}): {some(names)}") for what, names in changes.items() if names)
    rows = [
        [
            driver.name,
            _score(driver.base),
            _score(driver.new),
            f"{driver.effect - 1:+.2%}",
            "" if driver.base_status == driver.new_status else f"{driver.base_status} -> {driver.new_status}",
        ]
        for driver in pair.drivers
    ]
    if rows:
        yield Table(["cases that move it most", "base", "new", "effect", ""], rows, "<>>><")


def _explanation(result: ScoreResult, pair: Comparison) -> str:
    found = f"the aggregates' ratio is {_with(pair.ratio, pair.interval)}"
    if pair.outcome is Outcome.SAME:
        return f"{found}, within the margin of {result.margin * 100:g}%"
    if pair.real:
        return f"{found}, which chance does not explain (p-value {pair.p_value:.2g})"
    if pair.pairs < FEWEST_PAIRS:
        return f"{found}; it takes at least {FEWEST_PAIRS} shared cases to tell"
    return f"{found}, which could be chance (p-value {pair.p_value:.2g})"


def _difference(pair: Comparison) -> str:
    lost = f", {len(pair.removed):,} missing" if pair.removed else ""
    lost += f", {len(pair.broken):,} no longer correct" if pair.broken else ""
    return f"{pair.outcome} (ratio {_score(pair.ratio)} over {counted(pair.pairs, 'shared case')}{lost})"


def _appendix(result: ScoreResult) -> Iterator[Block]:
    for suite in result.suites:
        yield Heading(f"{suite.name}: positive t")
        curves = suite.ES_by_interpretation
        rows = [
            [name, *(_score(curve[t]) if t in curve else "" for t in range(1, 6))]
            for name, curve in curves.items()
        ]
        yield Table(["interpretation", *(f"ES({t})" for t in range(1, 6))], rows, "<>>>>>")
        if shares := suite.parameters[1].pi:
            listed = ", ".join(f"{name}: {share:.1%}" for name, share in shares.items())
            yield line(f"Failures at t = 1 by class (pi): {listed}")
        if not result.list_all and len(suite.failing) > _LISTED:
            yield from _failing(result, suite, None)


def _notes(notes: Sequence[str]) -> Iterator[Block]:
    return (line(Span("Note: ", "doubt"), note) for note in notes)


def _score(value: float) -> str:
    return f"{value:.3f}" if value == 0 or 0.005 <= value < 100 else significant(value)


def _range(interval: Interval | None) -> str:
    return f"{_score(interval[0])} to {_score(interval[1])}" if interval else ""


def _with(value: float, interval: Interval | None) -> str:
    return f"{_score(value)} ({_range(interval)})" if interval else _score(value)
