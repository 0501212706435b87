"""The report of `trueup run`: a row for each case, then what went wrong, then the verdict."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from trueup.report import compilation
from trueup.report.diff import failure_blocks, output_table
from trueup.report.document import Block, Cell, Check, Code, Document, Heading, Span, Table, Tone, line
from trueup.report.numbers import counted, duration, significant
from trueup.report.terminal import plain_blocks
from trueup.result import ExitStatus
from trueup.runner.records import CaseResult, RunResult, SideTiming, Status
from trueup.timing.outcome import Outcome

_TONES: dict[object, Tone] = {
    Status.CORRECT: "good",
    Status.UNDECIDED: "doubt",
    Status.EAGER_FAIL: "doubt",
    Outcome.IMPROVED: "good",
    Outcome.SAME: "plain",
    Outcome.INCONCLUSIVE: "doubt",
}
_VERDICTS: dict[ExitStatus, tuple[str, Tone]] = {
    ExitStatus.PASSED: ("PASSED", "good"),
    ExitStatus.FAILED: ("FAILED", "bad"),
    ExitStatus.NO_VERDICT: ("NO VERDICT", "doubt"),
}
_OUTPUTS_IN_DETAIL = 3
_FAILURES_IN_DETAIL = 10  # the rest get their message and replay command, and their details in the appendix


def document(result: RunResult) -> Document:
    cases = result.cases
    blocks: list[Block] = [_overview(cases)] if cases else []
    if len(cases) == 1 and cases[0].status is Status.CORRECT:
        blocks += _evidence(cases[0], result)
    blocks += compilation.blocks(cases)
    blocks += _notes(result)
    for position, case in enumerate(_failures(result)):
        brief = [line(case.message), Code(case.replay)]
        blocks += [_heading(case), *(_failure(case) if position < _FAILURES_IN_DETAIL else brief)]
    if slow := [case for case in cases if case.status is Status.CORRECT and result.fails(case)]:
        blocks += [Heading("To time again"), Code("\n".join(case.replay for case in slow))]
    word, tone = _VERDICTS[result.exit_status]
    summary = _sentence(cases[0], result) if len(cases) == 1 else _counts(cases)
    summary += f" (shard {result.shard[0]} of {result.shard[1]})" if result.shard else ""
    return Document("run", Span(f"{word}: {summary}", tone), blocks, lambda: list(_appendix(result)))


def checks(result: RunResult) -> Iterator[Check]:
    for case in result.cases:
        details = _evidence(case, result) if case.status is Status.CORRECT else _failure(case)
        yield Check(
            _title(case),
            "failed" if result.fails(case) else "passed" if case.status.is_verdict else "error",
            _sentence(case, result),
            plain_blocks(list(details)),
            case.seconds,
        )


def _failures(result: RunResult) -> list[CaseResult]:
    """The table says all that there is to say of a missing candidate."""
    return [case for case in result.cases if case.status not in (Status.CORRECT, Status.MISSING)]


def _heading(case: CaseResult) -> Heading:
    return Heading(f"{_title(case)}: {case.status}", _tone(case.status))


def _overview(cases: Sequence[CaseResult]) -> Table:
    columns = ["case", "code", "status", "reference", "candidate", "speed-up", "interval", "outcome"]
    rows: list[list[Cell]] = [
        [
            case.name,
            _code(case),
            Span(case.status, _tone(case.status)),
            _time(case.reference_timing),
            _time(case.candidate_timing),
            f"{significant(case.speedup)}x" if case.speedup else "",
            _interval(case),
            Span(case.outcome, _tone(case.outcome)) if case.outcome else "",
        ]
        for case in cases
    ]
    shown = [0, *[1] * any(case.candidate != "candidate" for case in cases), 2]
    shown += range(3, 8) if any(case.outcome for case in cases) else ()
    align = "".join("<<<>>><<"[column] for column in shown)
    return Table(
        [columns[column] for column in shown], [[row[column] for column in shown] for row in rows], align
    )


def _evidence(case: CaseResult, result: RunResult) -> Iterator[Block]:
    """What a correct case's verdict rests on."""
    reference, candidate = case.reference_timing, case.candidate_timing
    assert reference
    assert candidate
    if case.outputs[0].standard == "check":
        judged = "passed the case's check()"
    else:
        judged = (
            f"met `{case.outputs[0].standard}` against {'a float64 run' if case.precise else 'the reference'}"
        )
    margins = [output.margin for output in case.outputs if output.margin is not None]
    used = f", using {math.ceil(100 * max(margins))}% of the limit" if margins else ""
    outputs = counted(len(case.outputs), "output")
    yield line(Span("outputs     ", "quiet"), f"{outputs} on {counted(case.draws, 'draw')} {judged}{used}")
    if case.outcome is None:
        return
    pairs = counted(sum(map(len, reference.samples)), "pair")
    processes = counted(len(reference.samples), "process", "processes")
    yield line(Span("timing      ", "quiet"), f"{pairs} in {processes}; {result.confidence:.0%} interval")
    first = f"reference {duration(reference.first_call)}, candidate {duration(candidate.first_call)}"
    yield line(Span("first call  ", "quiet"), first)


def _notes(result: RunResult) -> Iterator[Block]:
    """Each note once, with the cases that it is about."""
    about: dict[str, list[str]] = {note: [] for note in result.notes}
    for case in result.cases:
        of_outputs = (note for output in case.outputs for note in output.notes)
        for note in dict.fromkeys((*case.notes, *of_outputs, *_advice(case))):
            about.setdefault(note, []).append(_title(case))
    for note, titles in about.items():
        subject = ""
        if 0 < len(titles) < len(result.cases):
            subject = f"{titles[0]}{f' and {len(titles) - 1} more' if titles[1:] else ''}: "
        yield line(Span("note: ", "doubt"), subject + note)


def _advice(case: CaseResult) -> Iterator[str]:
    if case.outcome is Outcome.INCONCLUSIVE:
        yield "the budget ran out; a larger --budget, a wider --margin or a quieter machine would settle it"


def _failure(case: CaseResult) -> Iterator[Block]:
    failed = [output for output in case.outputs if not output.passed and output.standard != "check"]
    if not failed or not case.message.startswith(f"{failed[0].name}: "):
        yield line(case.message)
    if case.traceback:
        yield Code(case.traceback)
    if len(failed) > _OUTPUTS_IN_DETAIL:
        yield output_table(failed)
    for output in failed[:_OUTPUTS_IN_DETAIL]:
        yield from failure_blocks(output)
    yield line(Span("replay:", "quiet"))
    yield Code(case.replay)
    if case.saved:
        yield line(Span("arrays saved in ", "quiet"), case.saved)
        if failed:
            yield Code(_diff_command(Path(case.saved), case.precise))


def _diff_command(folder: Path, precise: bool) -> str:
    words = ["trueup", "diff", folder / "reference.safetensors", folder / "candidate.safetensors"]
    return shlex.join(map(str, words + (["--precise", folder / "precise.safetensors"] if precise else [])))


def _appendix(result: RunResult) -> Iterator[Block]:
    for case in _failures(result)[_FAILURES_IN_DETAIL:]:
        yield from (_heading(case), *_failure(case))
    for case in result.cases:
        if case.outputs:
            yield Heading(f"{_title(case)}: evidence")
            yield output_table(case.outputs)
            if case.status is Status.CORRECT and len(result.cases) > 1:
                yield from _evidence(case, result)


def _sentence(case: CaseResult, result: RunResult) -> str:
    if case.status is not Status.CORRECT:
        return f"{case.status}: {case.message}"
    if case.speedup is None:
        return "correct; not timed"
    if case.outcome is Outcome.IMPROVED:
        return f"correct, and {significant(case.speedup)}x as fast (improved)"
    if case.outcome is Outcome.REGRESSED:
        longer = 1 / case.speedup
        cost = f"{longer - 1:.1%} longer" if longer < 2 else f"{significant(longer)}x as long"
        return f"correct, but takes {cost} (regressed)"
    if case.outcome is Outcome.SAME:
        return f"correct, and the same speed within {100 * result.margin:g}%"
    return f"correct; timing inconclusive, with a speed-up from {_interval(case)}"


def _counts(cases: Sequence[CaseResult]) -> str:
    statuses = Counter(case.status for case in cases)
    outcomes = Counter(case.outcome for case in cases)
    parts = [f"{statuses[Status.CORRECT]:,} of {counted(len(cases), 'case')} correct"]
    if timed := [f"{outcomes[outcome]:,} {outcome}" for outcome in Outcome if outcomes[outcome]]:
        parts[0] += f" ({', '.join(timed)})"
    parts += [f"{statuses[status]:,} {status}" for status in list(Status)[1:] if statuses[status]]
    return "; ".join(parts)


def _title(case: CaseResult) -> str:
    return case.name if case.candidate == "candidate" else f"{case.name} with {_code(case)}"


def _code(case: CaseResult) -> str:
    """A generated kernel's file says which sample it is; a folder of them does not."""
    numbered = case.sample_id is not None and not case.candidate.endswith(".py")
    return f"{case.candidate} (sample {case.sample_id})" if numbered else case.candidate


def _time(timing: SideTiming | None) -> str:
    return duration(timing.time) if timing and timing.time else ""


def _interval(case: CaseResult) -> str:
    if not case.interval:
        return ""
    low, high = case.interval
    digits = "{:.3f}".format if high < 2 and high - low < 0.1 and low > 0.5 else significant
    return f"{digits(low)} to {digits(high)}"


def _tone(word: Status | Outcome) -> Tone:
    return _TONES.get(word, "bad")
