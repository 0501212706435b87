"""A table of name, value, unit and parameter columns. Repeated rows are samples."""

import re
from typing import Any

from msgspec.structs import replace

from trueup.errors import InputError
from trueup.formats import spreadsheet
from trueup.formats.source import Source
from trueup.timing.measurement import Measurement, Results, sampled
from trueup.timing.outcome import Outcome
from trueup.timing.units import Metric, factor, is_known, metric_for

NAME = "CSV"

# The headings that give a column its role, the most telling first. Any other column is a parameter.
_ROLES = {
    "name": ("name", "benchmark", "benchmark name", "test", "kernel", "case", "command"),
    "value": (
        "value",
        "time",
        "real time",
        "latency",
        "duration",
        "elapsed",
        "result",
        "median",
        "mean",
        "throughput",
    ),
    "unit": ("unit", "units", "time unit"),
    "metric": ("metric",),
    "better": ("better",),
    "run": ("run", "process"),
}
_IGNORED = {
    *("sample", "repetition", "rep", "trial", "iteration", "iterations", "date", "timestamp", "commit"),
    *(
        "note",
        "notes",
        "comment",
        "comments",
        "remark",
        "remarks",
        "description",
        "mean",
        "median",
        "min",
        "max",
        "stddev",
        "stdev",
        "std",
    ),
    *("cpu time", "user", "system", "bytes per second", "items per second", "label"),
}
_BLANKS = {"": Outcome.SKIPPED} | dict.fromkeys(
    ("-", "n/a", "na", "#n/a", "skipped", "null", "none"), Outcome.SKIPPED
)
_BLANKS |= dict.fromkeys(("nan", "inf", "failed", "fail", "error", "timeout", "oom"), Outcome.FAILED)
_WITH_UNIT = re.compile(r"(.*\d)\s*([^\d\s.,]+)")


def recognises(source: Source) -> bool:
    return source.json is None and spreadsheet.has_header(source.text, _is_header)


def read(source: Source) -> Results:
    sheet = spreadsheet.read(source.text, _is_header)
    roles = _roles(sheet.header)
    axes = {
        position: heading
        for position, heading in enumerate(sheet.header)
        if position not in roles.values() and _plain(heading) not in _IGNORED
    }
    usual_unit = spreadsheet.split_unit(sheet.header[roles["value"]])[1] or source.options.unit
    rows = [(line, {role: cells[at] for role, at in roles.items()}, cells) for line, cells in sheet.rows]
    for _, row, _ in rows:
        if (found := _WITH_UNIT.fullmatch(row["value"])) and is_known(found[2]):
            row["value"], row["unit"] = found.groups()
    parse = spreadsheet.number_reader(
        ((line, row["value"]) for line, row, _ in rows), sheet, source.options.decimal
    )
    meanings = {at: spreadsheet.parameter_values(sheet, at, parse) for at in axes}
    found_series: dict[str, tuple[Measurement, dict[str, list[float]]]] = {}
    for line, row, cells in rows:
        if not row["name"]:
            raise InputError(f"line {line} has no name")
        value = parse(row["value"])
        if value is None and row["value"].lower() not in _BLANKS:
            raise InputError(f"line {line}: the value {row['value']!r} is not a number")
        metric, scale = _metric(line, row, usual_unit if value is not None else usual_unit or "s")
        parameters = {name: meanings[at][cells[at]] for at, name in axes.items() if cells[at]}
        blank = Measurement(row["name"], (), metric, parameters)
        first, runs = found_series.setdefault(blank.series, (blank, {}))
        if value is not None:
            runs.setdefault(row.get("run", ""), []).append(
                value * scale * _conversion(line, metric, first.metric)
            )
        elif first.state is not Outcome.FAILED:
            message = f"line {line} has {row['value'] or 'no value'}"
            found_series[blank.series] = (
                replace(first, state=_BLANKS[row["value"].lower()], message=message),
                runs,
            )
    return Results([_finished(*each) for each in found_series.values()])


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]+", " ", spreadsheet.split_unit(heading)[0]).strip().lower()


def _roles(header: list[str]) -> dict[str, int]:
    positions = {_plain(heading): position for position, heading in reversed(list(enumerate(header)))}
    firsts = {
        role: next((name for name in names if name in positions), None) for role, names in _ROLES.items()
    }
    return {role: positions[name] for role, name in firsts.items() if name}


def _is_header(cells: list[str], _: list[str]) -> bool:
    return {"name", "value"} <= _roles(cells).keys()


def _metric(line: int, row: dict[str, Any], usual_unit: str | None) -> tuple[Metric, float]:
    unit = row.get("unit") or usual_unit
    if not unit:
        raise InputError(f"line {line} has no unit; add a unit column, or give one with --unit")
    metric, scale = metric_for(unit)
    if row.get("metric"):
        metric = replace(metric, name=row["metric"])
    if better := row.get("better", "").lower():
        if better not in ("lower", "higher"):
            raise InputError(f"line {line}: 'better' must be lower or higher, not {row['better']!r}")
        metric = replace(metric, better=better)
    return metric, scale


def _conversion(line: int, metric: Metric, first: Metric) -> float:
    if (by := factor(metric.unit, first.unit)) is None:
        raise InputError(
            f"line {line}: {metric.unit} cannot be compared with {first.unit}; add a metric column"
        )
    return by


def _finished(measurement: Measurement, runs: dict[str, list[float]]) -> Measurement:
    if measurement.state is Outcome.FAILED or not runs:
        return measurement
    return replace(
        measurement,
        runs=[sampled(each) for each in runs.values()],
        state=None,
        message="",
        sittings=len(runs),
    )
