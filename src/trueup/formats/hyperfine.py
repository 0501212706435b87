"""hyperfine's JSON. Each time is a process."""

from typing import Any

from trueup.formats.source import Source, number
from trueup.timing.measurement import Measurement, Results, Run, Summary, sampled
from trueup.timing.outcome import Outcome

NAME = "hyperfine"


def recognises(source: Source) -> bool:
    entries = source.json["results"] if source.has("results") else None
    return isinstance(entries, list) and all(isinstance(each, dict) and "command" in each for each in entries)


def read(source: Source) -> Results:
    by_series: dict[str, Measurement] = {}
    for entry in source.json["results"]:
        repeat = 1
        while (measurement := _measurement(entry, repeat)).series in by_series:  # a command given twice
            repeat += 1
        by_series[measurement.series] = measurement
    return Results(list(by_series.values()))


def _measurement(entry: dict[str, Any], repeat: int) -> Measurement:
    name = str(entry["command"])
    parameters = dict(entry.get("parameters") or {}) | ({"repeat": repeat} if repeat > 1 else {})
    for code in entry.get("exit_codes") or ():
        if str(code) != "0":
            message = "killed by a signal" if code is None else f"exited with status {code}"
            return Measurement(name, parameters=parameters, state=Outcome.FAILED, message=message)
    runs = [sampled(time) for time in entry.get("times") or ()]
    stated = Summary(
        mean=number(entry.get("mean")), median=number(entry.get("median")), stddev=number(entry.get("stddev"))
    )
    return Measurement(name, runs or [Run(stated=stated)], parameters=parameters, single_calls=True)
