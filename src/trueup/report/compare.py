"""A comparison, laid out: what differs in the set-up, then the changes by size, then the rest."""

import re
from collections.abc import Iterator, Sequence

from trueup.report import compare_cells as cells
from trueup.report import compare_tables as tables
from trueup.report.compare_cells import Names
from trueup.report.document import Block, Check, Code, Document, Heading, Span, Table, Tone, line
from trueup.report.numbers import counted
from trueup.result import ExitStatus
from trueup.timing.comparison import HARDWARE, Comparison, Row
from trueup.timing.outcome import Outcome

_TITLES = {
    "regressed": "Regressed",
    "failed": "Failed",
    "suspect": "Suspects: a large change, not yet proven",
    "improved": "Improved",
    "removed": "Removed",
    "added": "Added",
    "skipped": "Skipped",
    "inconclusive": "Inconclusive",
    "same": "Same",
}
_HASH = re.compile(r"\b([0-9a-f]{12})[0-9a-f]{28}\b")
_NEVER_CUT = ("failed", "removed", "added")
_QUIET = ("inconclusive", "same")
_USUAL_ROWS = 50
_QUIET_ROWS = 10
_SMALL_SUITE = 60  # up to here, the tables by algorithm are short enough to show unasked


def document(result: Comparison) -> Document:
    return laid_out(result, list(_what_would_settle(result)), [])


def laid_out(result: Comparison, advice: Sequence[Block], closing: Sequence[Block]) -> Document:
    """`advice` follows the suspects, and `closing` ends the short report."""
    names, view = Names(result.rows, result.view.link), result.view
    has_axes = any(row.parameters and row.family == row.name for row in result.rows)
    families_first = has_axes and len(result.rows) <= _SMALL_SUITE and view.top is None
    blocks = [*_set_up(result)]
    for state, rows in _groups(result.rows).items():
        if rows and (view.full or state not in _QUIET or not (families_first or view.top)):
            most = (
                None
                if state in _NEVER_CUT
                else view.top or (None if view.full else _QUIET_ROWS if state in _QUIET else _USUAL_ROWS)
            )
            blocks += [
                Heading(f"{_TITLES[state]} ({len(rows):,})", cells.TONES.get(state, "strong")),
                tables.changes(rows, names, most),
            ]
            blocks += advice if state == "suspect" else ()
    if families_first:
        blocks += tables.by_family(result.rows, names)

    def appendix() -> Iterator[Block]:
        if not families_first and any(row.parameters for row in result.rows):
            yield from tables.by_family(result.rows, names)
        if together := tables.metrics_together(result.rows, names):
            yield from (Heading("All metrics"), together)
        if result.rows:
            ordered = [row for rows in _groups(result.rows).values() for row in rows]
            yield from (Heading("Mean, median and standard deviation"), tables.statistics(ordered, names))

    summary = [Heading("Summary"), *_summary(result), *closing]
    if view.full:
        return Document(result.kind, _verdict(result), [*blocks, *appendix(), *summary])
    return Document(
        result.kind, _verdict(result), [*blocks, *summary], lambda: list(appendix()), brief=bool(view.top)
    )


def _groups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {state: [] for state in _TITLES}
    for row in sorted(rows, key=cells.size_of_change, reverse=True):
        groups[cells.state(row)].append(row)
    return groups


def _verdict(result: Comparison) -> Span:
    suspects = sum(row.suspect for row in result.rows)
    parts = [f"{count:,} {outcome}" for outcome in _TITLES if (count := result.counts.get(outcome))]
    parts = [
        f"{part} ({counted(suspects, 'suspect')})" if suspects and "inconcl" in part else part
        for part in parts
    ]
    hardware = [each.key for each in result.differences if each.key in HARDWARE]
    caveat = f" with a different {' and '.join(hardware)}" if hardware else ""
    tone: Tone
    if result.exit_status is ExitStatus.NO_VERDICT:
        word, tone, parts = "NO VERDICT", "doubt", ["nothing to compare", *parts]
    elif result.exit_status is ExitStatus.FAILED:
        word, tone = "FAILED", "bad"
    else:
        word, tone = "PASSED", "doubt" if suspects or hardware else "good"
    return Span(f"{word}{caveat}: {', '.join(parts)}", tone)


def _set_up(result: Comparison) -> Iterator[Block]:
    if result.differences:
        yield Heading("The two sides were not measured on the same set-up", "doubt")
        yield Table(["", "base", "new"], [[each.key, each.base, each.new] for each in result.differences])
    for note in result.notes:
        yield line(Span("Note: ", "doubt"), note)
    if result.counts["added"] and result.counts["removed"] and result.exit_status is ExitStatus.NO_VERDICT:
        yield line(
            "No benchmark is on both sides. To match names that differ, use --pair BASE_TEXT NEW_TEXT."
        )
    if result.view.report_url:
        yield line(Span(f"Full report: {result.view.report_url}", link=result.view.report_url))


def _what_would_settle(result: Comparison) -> Iterator[Block]:
    if result.settle:
        runs = _fewest_sittings(result)
        more = "three runs a side" if runs < 3 else f"about {2 * runs} runs a side"
        yield line(f"To settle them, compare folders that hold {more}, or measure the two builds in turns:")
        yield Code(result.settle)


def _fewest_sittings(result: Comparison) -> int:
    noisy = (row for row in result.rows if row.is_matched and row.statistic != "exact")
    return min(
        (side.sittings for row in noisy for side in (row.base_summary, row.new_summary) if side), default=0
    )


def _summary(result: Comparison) -> Iterator[Block]:
    matched = [row for row in result.rows if row.is_matched]
    for metric, mean in result.geometric_means.items():
        count = sum(row.metric == metric and (row.ratio or 0) > 0 for row in matched)
        yield line(f"Geometric mean of {metric} over {counted(count, 'matched row')}: {cells.percent(mean)}")
    margins = {row.margin for row in matched} - {None}
    margin = "" if not margins else f", margin {margins.pop()}" if len(margins) == 1 else ", margins by name"
    commits = [_HASH.sub(r"\1", side.commit or "unknown") for side in (result.base, result.new)]
    source = f"; commit {commits[0]} to {commits[1]}" if set(commits) != {"unknown"} else ""
    yield line(f"{counted(len(matched), 'match', 'matches')} by the {result.rule} rule{margin}{source}.")
    noisy = [row for row in matched if row.statistic != "exact"]
    single = [
        name
        for name in ("base", "new")
        if any(len(getattr(row, f"{name}_summary").runs) == 1 for row in noisy)
    ]
    if single:
        which = "Each side is" if len(single) == 2 else f"The {single[0]} side is"
        yield line(Span(f"{which} a single process, so the noise between runs was not measured.", "quiet"))


def checks(result: Comparison) -> Iterator[Check]:
    names = Names(result.rows, None)
    for row in result.rows:
        figures = cells.against_base(row) if row.is_matched else ""
        message = "; ".join(filter(None, [cells.state(row), figures, cells.interval(row), row.note]))
        if row.counts_as(result.fail_on):
            yield Check(names.text(row), "failed", message)
        else:
            decided = row.outcome in (Outcome.SAME, Outcome.IMPROVED, Outcome.ADDED, Outcome.REGRESSED)
            yield Check(names.text(row), "passed" if decided else "skipped", message)
