"""JMH's JSON. Each fork is a run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from trueup.formats.source import Options, Source, labels, number
from trueup.timing.measurement import Measurement, Results, Run, Summary, sampled
from trueup.timing.units import metric_for

NAME = "JMH"

Entry = dict[str, Any]

_MOST_SAMPLES = 1 << 20  # a larger histogram is thinned evenly


def recognises(source: Source) -> bool:
    entries = source.json
    return isinstance(entries, list) and any(
        isinstance(each, dict) and "primaryMetric" in each for each in entries
    )


def read(source: Source) -> Results:
    first = source.json[0]
    measurements = [each for entry in source.json for each in _measurements(entry, source.options)]
    return Results(measurements, labels({"jdk": first.get("jdkVersion"), "vm": first.get("vmName")}))


def _measurements(entry: Entry, options: Options) -> Iterator[Measurement]:
    parameters = (entry.get("params") or {}) | {"mode": entry["mode"], "threads": entry.get("threads", 1)}
    secondary = {
        name.lstrip("\N{MIDDLE DOT}"): each for name, each in entry.get("secondaryMetrics", {}).items()
    }
    wanted = {"": entry["primaryMetric"]} | {
        name: each for name, each in secondary.items() if options.wants(name)
    }
    for name, figures in wanted.items():
        metric, scale = metric_for(figures["scoreUnit"])
        if name:  # a rate of allocation is no throughput, and JMH's sizes are estimates
            metric = replace(
                metric, name=name, exact=False, better=None if metric.better == "higher" else metric.better
            )
        yield Measurement(entry["benchmark"], _runs(figures, scale), metric, parameters)


def _runs(figures: Entry, scale: float) -> list[Run]:
    if histograms := figures.get("rawDataHistogram"):
        return [sampled(_expanded(fork), scale) for fork in histograms if any(fork)]
    forks = [sampled(fork, scale) for fork in figures.get("rawData") or () if fork]
    return forks or [Run(stated=Summary(mean=number(figures["score"]) * scale))]


def _expanded(fork: list[list[list[float]]]) -> Any:
    values, counts = np.array(sorted(pair for iteration in fork for pair in iteration), dtype=float).T
    reached = np.cumsum(counts)
    picks = np.linspace(1, reached[-1], min(int(reached[-1]), _MOST_SAMPLES)).round()
    return values[np.searchsorted(reached, picks)]
