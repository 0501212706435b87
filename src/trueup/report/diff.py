"""The verdict on arrays, laid out for people."""

from collections.abc import Iterator, Sequence

from trueup.arrays.records import DiffResult, Element, Output, Value
from trueup.report.document import Block, Cell, Check, Code, Document, Heading, Line, Span, Table, line
from trueup.report.numbers import counted
from trueup.report.terminal import plain_blocks

_DETAILED = 3  # failures shown in full; the appendix has the rest
_LISTED = 40
_REASONS: dict[str | None, str] = {
    "nan_inf_mismatch": "NaN or infinity",
    "element_error": "wrong elements",
    "rms_error": "too noisy",
    "bias": "off by a factor",
}
_LEGEND = "error map (. none, - under 5%, + under 40%, # more; across: the last axis, down: the others)"


def document(result: DiffResult) -> Document:
    outputs = result.outputs
    failures = [output for output in outputs if not output.passed]
    blocks: list[Block] = [output_table(outputs)] if outputs else []
    if len(limits := {output.allowed for output in outputs}) == 1 and not failures and outputs[0].allowed:
        blocks.append(line(Span(f"allowed: {limits.pop()}", "quiet")))
    blocks += _notes(result)
    detailed = [output for output in failures if output.shape is not None]
    blocks += _in_full(detailed[:_DETAILED])

    def appendix() -> list[Block]:
        whole_table = [Heading("Every output"), output_table(outputs, len(outputs))]
        return [*(whole_table if len(outputs) > _LISTED else ()), *_in_full(detailed[_DETAILED:])]

    return Document("diff", _verdict(outputs, failures), blocks, appendix=appendix)


def checks(result: DiffResult) -> Iterator[Check]:
    if not result.outputs:
        yield Check("outputs", "error", "nothing to compare")
    for output in result.outputs:
        if output.passed:
            yield Check(output.name, "passed")
        else:
            details = plain_blocks(failure_blocks(output))
            yield Check(output.name, "error" if output.undecided else "failed", output.message, details)


def output_table(outputs: Sequence[Output], most: int = _LISTED) -> Table:
    """One row an output. Of very many, the failures come first and then the passes nearest their limit."""
    shown = list(outputs)
    if len(outputs) > most:
        shown = sorted(outputs, key=lambda output: (1, -(output.margin or 0)) if output.passed else (0, 0))[
            :most
        ]
    columns = ("output", "type", "standard", "limit used", "verdict")
    return Table(columns, [_row(output) for output in shown], "<<<>", omitted=len(outputs) - len(shown))


def failure_blocks(output: Output) -> list[Block]:
    """Why one output failed, what the bug looks like, and its worst elements."""
    blocks: list[Block] = [
        line(Span(f"{output.name}: {output.message}", "doubt" if output.undecided else "bad"))
    ]
    if output.allowed:
        blocks.append(line(Span(f"allowed by {output.standard}: {output.allowed}", "quiet")))
    blocks += [line(Span("looks like: ", "strong"), finding.message) for finding in output.diagnosis]
    if output.hint:
        blocks.append(line(Span("hint: ", "strong"), output.hint))
    if output.worst:
        columns = ("index", "reference", "candidate", "relative error", "allowed error")
        blocks.append(Table(columns, [_element_row(element) for element in output.worst], "<>>>>"))
    if len(set("".join(output.error_map))) > 1:
        blocks += [line(Span(_LEGEND, "quiet")), Code("\n".join(output.error_map))]
    return blocks


def _in_full(failures: Sequence[Output]) -> Iterator[Block]:
    for output in failures:
        yield Heading(f"{output.name}: {output.message}", "doubt" if output.undecided else "bad")
        yield from failure_blocks(output)[1:]


def _notes(result: DiffResult) -> list[Line]:
    subjects: dict[str, list[str]] = {note: [] for note in result.notes}
    for output in result.outputs:
        for note in output.notes:
            subjects.setdefault(note, []).append(output.name)
    lines = []
    for note, names in subjects.items():
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        about = f" ({', '.join(names[:3])}{more})" if names and len(result.outputs) > 1 else ""
        lines.append(line(Span("note: ", "doubt"), note + about))
    return lines


def _verdict(outputs: Sequence[Output], failures: Sequence[Output]) -> Span:
    wrong = [output for output in failures if not output.undecided]
    total = counted(len(outputs), "output")
    if not outputs:
        return Span("NO VERDICT: there are no outputs to compare", "doubt")
    if wrong and len(outputs) == 1:
        return Span(f"FAILED: {wrong[0].message}", "bad")
    if wrong:
        return Span(f"FAILED: {len(wrong):,} of {total} wrong, first {wrong[0].name}", "bad")
    if failures:
        return Span(f"NO VERDICT: {len(failures):,} of {total} ill-conditioned", "doubt")
    return Span("PASSED: the output matches" if len(outputs) == 1 else f"PASSED: all {total} match", "good")


def _row(output: Output) -> list[Cell]:
    kind = "" if output.shape is None else f"{output.dtype}{list(output.shape)}"
    verdict = Span("ok", "good")
    if not output.passed:
        short = (
            output.message
            if output.shape is None
            else _REASONS.get(output.reason, str(output.reason).replace("_", " "))
        )
        verdict = Span(short, "doubt" if output.undecided else "bad")
    return [output.name, kind, output.standard, _margin(output.margin), verdict]


def _margin(margin: float | None) -> str:
    if margin is None:
        return ""
    if margin >= 1e6:
        return ">1,000,000x"
    if margin > 1:
        return f"{margin:,.0f}x" if margin >= 10 else f"{max(margin, 1.01):.2f}x"
    return "<1%" if 0 < margin < 0.01 else f"{margin:.0%}"


def _element_row(element: Element) -> list[Cell]:
    digits = next(
        (
            digits
            for digits in range(6, 17)
            if _number(element.reference, digits - 1) != _number(element.candidate, digits - 1)
        ),
        17 if element.reference != element.candidate else 6,
    )
    return [
        str(list(element.index)),
        _number(element.reference, digits),
        _number(element.candidate, digits),
        ""
        if element.allowed is None and element.relative_error != element.relative_error
        else f"{element.relative_error:+.2e}",
        "" if element.allowed is None else f"{element.allowed:.2g}",
    ]


def _number(value: Value, digits: int) -> str:
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"
