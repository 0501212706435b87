"""The text of `go test -bench`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from trueup.formats.source import Source, labels
from trueup.timing.measurement import Measurement, Results, sampled
from trueup.timing.outcome import Outcome
from trueup.timing.units import TIME, Metric, metric_for

NAME = "Go"

_NAME = r"Benchmark(?![a-z])\S*"
_RESULT = re.compile(rf"^[ \t]*{_NAME}[ \t]+\d+[ \t]+[-+.\deE]+[ \t]+\S", re.MULTILINE)
_VERDICT = re.compile(rf"--- (FAIL|SKIP): ({_NAME})")
_SETTING = re.compile(r"([a-z][^\sA-Z:]*):(?:\s+(.*)|$)")
_PROCESSORS = re.compile(r"-\d+$")
_STATES = {"FAIL": Outcome.FAILED, "SKIP": Outcome.SKIPPED}

Settings = tuple[tuple[str, str], ...]


def recognises(source: Source) -> bool:
    return source.json is None and bool(_RESULT.search(source.text) or _VERDICT.search(source.text))


def read(source: Source) -> Results:
    samples: dict[tuple[Settings, str, str], list[float]] = {}
    units: dict[str, dict[str, str]] = {}
    settings: dict[str, str] = {}
    stopped: dict[tuple[Settings, str], Outcome] = {}
    for line in source.text.splitlines():
        words = line.split()
        if _RESULT.match(line):
            for unit, value in _pairs(words[2:]):
                samples.setdefault((tuple(settings.items()), words[0], unit), []).append(value)
        elif found := _VERDICT.search(line):
            stopped[tuple(settings.items()), found[2]] = _STATES[found[1]]
        elif words[:1] == ["Unit"] and len(words) > 2:
            units.setdefault(words[1], {}).update(word.partition("=")[::2] for word in words[2:])
        elif line.startswith(("panic: ", "fatal error: ")):
            stopped[(), line.strip()] = Outcome.FAILED
        elif found := _SETTING.match(line):
            settings[found[1]] = (found[2] or "").strip()
    measurements = _measurements(samples, stopped, units)
    environment = {"cpu": settings.get("cpu"), "system": settings.get("goos"), "arch": settings.get("goarch")}
    return Results(measurements, labels(environment), settings.get("commit"))


def _pairs(words: list[str]) -> Iterator[tuple[str, float]]:
    for value, unit in zip(words[::2], words[1::2], strict=False):
        try:
            yield unit, float(value)
        except ValueError:  # the benchmark printed something on the same line
            return


def _measurements(
    samples: dict[tuple[Settings, str, str], list[float]],
    stopped: dict[tuple[Settings, str], Outcome],
    units: dict[str, dict[str, str]],
) -> list[Measurement]:
    every_setting = {pair for settings, _, _ in samples for pair in settings}
    telling = {"pkg", *(key for key, count in Counter(key for key, _ in every_setting).items() if count > 1)}

    def blank(settings: Settings, name: str, metric: Metric) -> Measurement:
        parts = _PROCESSORS.sub("", name).split("/")
        parameters = {key: value for key, value in settings if key in telling}
        parameters.update(part.partition("=")[::2] for part in parts if "=" in part)
        return Measurement(name, (), metric, parameters, family="/".join(p for p in parts if "=" not in p))

    found: dict[str, Measurement] = {}
    for (settings, name, unit), values in samples.items():
        metric, scale = _metric(unit, units.get(unit, {}), len(values))
        measurement = blank(settings, name, metric)
        earlier = found.get(measurement.series, measurement).runs
        found[measurement.series] = replace(measurement, runs=[*earlier, sampled(values, scale)])
    # Go leaves GOMAXPROCS off some of the names that it reports as failed or skipped.
    endings = {ending[0] if (ending := _PROCESSORS.search(name)) else "" for _, name, _ in samples}
    suffix = endings.pop() if len(endings) == 1 else ""
    for (settings, name), state in stopped.items():
        full_name = name.removesuffix(suffix) + suffix if name.startswith("Benchmark") else name
        measurement = replace(blank(settings, full_name, TIME), state=state)
        found[measurement.series] = measurement
    return list(found.values())


def _metric(unit: str, declared: dict[str, Any], count: int) -> tuple[Metric, float]:
    metric, scale = metric_for(unit)
    if unit not in ("ns/op", "sec/op"):
        metric = replace(metric, name=unit)
    if unit == "B/op" and count == 1:  # an average that need not repeat; more samples would show it
        metric = replace(metric, exact=False)
    if unit.endswith(("-bytes", "-ns", "-ns/op", "-B/op")):  # sizes and times by another name
        metric = replace(metric, better="lower")
    if declared.get("better") in ("lower", "higher"):
        metric = replace(metric, better=declared["better"])
    return replace(metric, exact=True) if declared.get("assume") == "exact" else metric, scale
