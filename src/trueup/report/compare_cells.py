"""The cells of a comparison's tables."""

from collections import Counter
from collections.abc import Sequence
from math import inf, isnan, log
from urllib.parse import quote

from trueup.report.document import Cell, Span, Tone
from trueup.report.numbers import duration, significant
from trueup.timing.comparison import Row, SideSummary
from trueup.timing.outcome import Outcome

TONES: dict[str, Tone] = {
    Outcome.REGRESSED: "bad",
    Outcome.FAILED: "bad",
    Outcome.IMPROVED: "good",
    Outcome.REMOVED: "doubt",
    "suspect": "doubt",
}


class Names:
    """What to call each row: as little as tells it from the others, linked where there is a template."""

    def __init__(self, rows: Sequence[Row], link: str | None) -> None:
        self._link = link
        self._uses = Counter((row.name, row.metric) for row in rows)
        self._several_metrics = len({row.metric for row in rows}) > 1

    def text(self, row: Row) -> str:
        name = row.name
        if row.parameters and (row.family == row.name or self._uses[row.name, row.metric] > 1):
            shown = (
                f"{key}={value}"
                for key, value in row.parameters.items()
                if (key, value) != ("variant", "base")
            )
            name = f"{name} [{', '.join(shown)}]"
        return f"{name} ({row.metric})" if self._several_metrics else name

    def cell(self, row: Row, text: str | None = None) -> Cell:
        text = self.text(row) if text is None else text
        if not self._link:
            return text
        address = self._link
        for slot, value in (("{series}", row.series), ("{id}", row.series), ("{name}", row.name)):
            address = address.replace(slot, quote(value, safe="()[]@,", errors="replace"))
        return Span(text, link=address)


def state(row: Row) -> str:
    return "suspect" if row.suspect else row.outcome.value


def state_cell(row: Row) -> Cell:
    word = state(row)
    return Span(word, TONES[word]) if word in TONES else word


def size_of_change(row: Row) -> float:
    if row.ratio is None or row.ratio <= 0:
        return inf if row.is_matched else 0.0
    return abs(log(row.ratio)) if row.suspect else abs(row.ratio - 1)


def value(number: float | None, unit: str) -> str:
    if number is None or isnan(number):
        return ""
    if unit == "s":
        return duration(number)
    text = f"{number:,.0f}" if float(number).is_integer() and abs(number) < 1e15 else significant(number)
    return text if unit in ("", "count") else f"{text} {unit}"


def difference(row: Row) -> str:
    if row.base is None or row.new is None:
        return ""
    return ("+" if row.new > row.base else "") + value(row.new - row.base, row.unit)


def percent(ratio: float, digits: int = 2) -> str:
    return f"{significant(ratio)}x" if ratio >= 11 else f"{ratio - 1:+.{digits}%}"


def change(row: Row) -> str:
    """Relative to the base; absolute where the base is zero or negative."""
    return percent(row.ratio) if row.ratio is not None and (row.base or 0) >= 0 else difference(row)


def interval(row: Row) -> str:
    if not row.interval or row.statistic == "exact":
        return ""
    return f"{percent(row.interval[0], 1)} to {percent(row.interval[1], 1)}"


def noise(side: SideSummary | None) -> str:
    return (
        f"{side.stddev / abs(side.mean):.2%}"
        if side and side.mean and not isnan(side.stddev + side.mean)
        else ""
    )


def against_base(row: Row) -> str:
    """`17.9 ms (vs. 9.00 ms, +99.77%)`, for a table that holds several metrics a row."""
    if not row.is_matched:
        return f"{value(row.new if row.new is not None else row.base, row.unit)} ({row.outcome})".strip()
    return f"{value(row.new, row.unit)} (vs. {value(row.base, row.unit)}, {change(row)})"
