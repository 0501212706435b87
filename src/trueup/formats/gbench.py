"""Google Benchmark's JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trueup.formats.source import Options, Source, labels, number
from trueup.timing.measurement import Measurement, Results, Run, Summary
from trueup.timing.outcome import Outcome
from trueup.timing.units import TIME, Metric

NAME = "Google Benchmark"

Row = dict[str, Any]

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_AGGREGATES = ("mean", "median", "stddev")
_COUNTERS = {
    "cpu_time": Metric("cpu_time", "s"),
    "bytes_per_second": Metric("bytes_per_second", "B/s", "higher"),
    "items_per_second": Metric("items_per_second", "items/s", "higher"),
    "allocs_per_iter": Metric("allocs_per_iter", "count", exact=True),
    "max_bytes_used": Metric("max_bytes_used", "B", exact=True),
}
_BOOKKEEPING = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index"),
    *("threads", "iterations", "real_time"),
}


def recognises(source: Source) -> bool:
    if not source.has("benchmarks") or not isinstance(rows := source.json["benchmarks"], list):
        return False
    return source.has("context") or (bool(rows) and isinstance(rows[0], dict) and "real_time" in rows[0])


def read(source: Source) -> Results:
    measurements = [
        measurement
        for name, rows in _grouped(source.json["benchmarks"]).items()
        for measurement in _measurements(name, rows, source.options)
    ]
    return Results(measurements, environment(source.json["context"]))


def environment(context: Row) -> dict[str, str]:
    # The file does not name the CPU, and its clock reading varies; the caches tell processors apart.
    caches = [f"L{cache['level']} {cache['size'] >> 10} KiB" for cache in context.get("caches") or ()]
    return labels(
        {
            "cpu": ", ".join(dict.fromkeys(caches)),
            "cores": context.get("num_cpus"),
            "library build": context.get("library_build_type"),
        }
    )


def run_of(rows: Sequence[Row], key: str = "real_time") -> Run | None:
    """The samples among one benchmark's rows, or else their aggregates."""
    timed = key in ("real_time", "cpu_time")
    repetitions = [row for row in rows if row.get("run_type") != "aggregate" and key in row]
    if repetitions:
        values = [
            row[key] * _SECONDS[row.get("time_unit", "ns")] if timed else row[key] for row in repetitions
        ]
        return Run(np.array(values, float), waiting=_waiting(repetitions) if key == "real_time" else None)
    stated = {
        row["aggregate_name"]: number(row[key]) * (_SECONDS[row.get("time_unit", "ns")] if timed else 1)
        for row in rows
        if row.get("aggregate_name") in _AGGREGATES and key in row
    }
    if "mean" not in stated and "median" not in stated:
        return None
    return Run(stated=Summary(count=number(rows[0].get("repetitions") or None), **stated))


def _waiting(rows: Sequence[Row]) -> tuple[float, float] | None:
    real, cpu = [row["real_time"] for row in rows], [row.get("cpu_time") or 0 for row in rows]
    return (min(real) / min(cpu), sum(real) / sum(cpu)) if min(cpu) > 0 else None


def _grouped(rows: list[Row]) -> dict[str, list[Row]]:
    if not any("run_type" in row and "run_name" in row for row in rows):
        names = {row["name"] for row in rows}
        rows = [_modernised(row, names) for row in rows]
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if "real_time" in row or not ("big_o" in row or "rms" in row):
            groups.setdefault(row.get("run_name") or row["name"], []).append(row)
    return groups


def _modernised(row: Row, names: set[str]) -> Row:
    """Old files mark an aggregate only by the end of its name."""
    stem, _, suffix = row["name"].rpartition("_")
    has_kin = stem in names or (f"{stem}_stddev" in names and f"{stem}_mean" in names)
    if suffix in _AGGREGATES and row.get("run_type", "aggregate" if has_kin else "") == "aggregate":
        return row | {"run_name": stem, "run_type": "aggregate", "aggregate_name": suffix}
    return row


def _measurements(name: str, rows: list[Row], options: Options) -> Iterator[Measurement]:
    if not isinstance(name, str):
        raise TypeError(f"the name {name!r} is not text")
    for row in rows:
        if row.get("error_occurred"):
            yield Measurement(name, state=Outcome.FAILED, message=str(row.get("error_message", "")))
            return
        if row.get("skipped") is True:
            yield Measurement(name, state=Outcome.SKIPPED, message=str(row.get("skip_message", "")))
            return
    if not (run := run_of(rows)):
        yield Measurement(name, state=Outcome.SKIPPED, message="no samples")
        return
    yield Measurement(name, (run,), TIME)
    for key, value in rows[0].items() if options.metrics else ():
        is_counter = type(value) in (int, float) and key not in _BOOKKEEPING
        if is_counter and options.wants(key) and (run := run_of(rows, key)):
            yield Measurement(name, (run,), _COUNTERS.get(key) or Metric(key, "", None))
