"""NVBench's JSON, with the sample files of `--jsonbin`."""

from collections import Counter
from collections.abc import Iterator
from math import isfinite, nan
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from trueup.errors import InputError
from trueup.formats.source import Source, labels, number
from trueup.timing.measurement import NO_SAMPLES, Measurement, Results, Run, Samples, Summary
from trueup.timing.outcome import Outcome
from trueup.timing.units import TIME, Metric

NAME = "NVBench"

Tags = dict[str, dict[str, Any]]

_FIGURES = {"mean": "mean", "median": "median", "minimum": "min", "maximum": "max", "q1": "q1", "q3": "q3"}
_SAMPLES = "nv/json/bin:nv/cold/sample_times"
_CLOCKS = "nv/json/freqs-bin:nv/cold/sample_freqs"
_OTHER_TIMES = {"cpu_time": "nv/cold/time/cpu", "batch_time": "nv/batch/time/gpu"}
_RATES = {
    "nv/cold/bw/global/bytes_per_second": Metric("bytes_per_second", "B/s", "higher"),
    "nv/cold/bw/item_rate": Metric("items_per_second", "items/s", "higher"),
}


def recognises(source: Source) -> bool:
    return source.has("devices", "benchmarks")


def read(source: Source) -> Results:
    devices = source.json["devices"] or ()
    measurements: list[Measurement] = []
    repeats: Counter[object] = Counter()
    lost: list[str] = []
    for benchmark in source.json["benchmarks"]:
        if isinstance(benchmark["states"], dict):
            raise InputError("this is NVBench's layout from before 2022; run again with a newer NVBench")
        for state in benchmark["states"] or ():
            parameters = {axis["name"]: axis["value"] for axis in state.get("axis_values") or ()}
            if state.get("device") is not None:
                parameters["device"] = state["device"]
            identity = (benchmark["name"], *parameters.items())
            repeats[identity] += 1
            if repeats[identity] > 1:
                parameters["repeat"] = repeats[identity]
            measurements += _measurements(benchmark["name"], parameters, state, source, lost)
    gpus = [
        f"{each['name']} ({each.get('number_of_sms')} SMs, ECC {each.get('ecc_state')})" for each in devices
    ]
    notes = (
        [f"{len(lost):,} of the sample files are missing or do not match ({lost[0]}); summaries are used"]
        if lost
        else []
    )
    return Results(measurements, labels({"gpu": "; ".join(gpus)}), notes=notes)


def _measurements(
    name: str, parameters: dict[str, Any], state: dict[str, Any], source: Source, lost: list[str]
) -> Iterator[Measurement]:
    if state.get("is_skipped"):
        reason = str(state.get("skip_reason", ""))
        crashed = reason.startswith("Unexpected error")  # how NVBench records an exception
        outcome = Outcome.FAILED if crashed else Outcome.SKIPPED
        yield Measurement(name, parameters=parameters, state=outcome, message=reason)
        return
    tags = {
        summary["tag"]: {item["name"]: item["value"] for item in summary.get("data") or ()}
        for summary in state.get("summaries") or ()
    }
    if cold := _summary(tags, "nv/cold/time/gpu"):
        samples, clocks = (_side_file(tags.get(tag), source, lost) for tag in (_SAMPLES, _CLOCKS))
        if len(samples) and abs(samples.mean(dtype=float) - cold.mean) > 1e-3 * cold.mean:
            lost.append(tags[_SAMPLES]["filename"])  # a later run has written over it
            samples = NO_SAMPLES
        clock = _value(tags, "nv/cold/sm_clock_rate/mean")
        run = Run(samples, cold, clocks if len(clocks) == len(samples) else NO_SAMPLES, clock)
        yield Measurement(name, (run,), TIME, parameters, single_calls=True)
    elif host := _summary(tags, "nv/cpu_only/time/cpu"):
        yield Measurement(
            name, (Run(stated=host),), Metric("cpu_only_time", "s"), parameters, single_calls=True
        )
    elif not _summary(tags, _OTHER_TIMES["batch_time"]):
        yield Measurement(name, parameters=parameters, state=Outcome.FAILED, message="no time was recorded")
    for metric, prefix in _OTHER_TIMES.items():
        if (source.options.wants(metric) or not cold) and (summary := _summary(tags, prefix)):
            yield Measurement(name, (Run(stated=summary),), Metric(metric, "s"), parameters)
    for tag, rate in _RATES.items():
        if tag in tags and source.options.wants(rate.name):
            yield Measurement(name, (Run(stated=Summary(mean=_value(tags, tag))),), rate, parameters)


def _value(tags: Tags, tag: str) -> float:
    value = number(tags[tag].get("value")) if tag in tags else nan
    return value if isfinite(value) else nan


def _summary(tags: Tags, prefix: str) -> Summary | None:
    if f"{prefix}/mean" not in tags and f"{prefix}/median" not in tags:
        return None
    figures = {field: _value(tags, f"{prefix}/{ending}") for field, ending in _FIGURES.items()}
    stddev = _value(tags, f"{prefix}/stdev/relative") * figures["mean"]
    return Summary(
        count=_value(tags, prefix.partition("/time/")[0] + "/sample_size"),
        stddev=stddev if isfinite(stddev) else _value(tags, f"{prefix}/stdev/absolute"),
        **figures,
    )


def _side_file(entry: dict[str, Any] | None, source: Source, lost: list[str]) -> Samples:
    if not entry:
        return NO_SAMPLES
    *_, folder, file = ("", *PureWindowsPath(entry["filename"]).parts)
    ending = "-freqs-bin" if folder.endswith("-freqs-bin") else "-bin"
    # The folder named after this file comes first: the recorded one may be the other side's, after a rename.
    for candidate in (source.path.name + ending, folder):
        path = source.path.parent / candidate / file
        if path.is_file() and path.stat().st_size == 4 * int(entry["size"]):
            return np.fromfile(path, "<f4")
    lost.append(entry["filename"])
    return NO_SAMPLES
