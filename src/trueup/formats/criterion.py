"""Criterion.rs: one benchmark's `sample.json`, the console's text, or bencher-style lines."""

import re
from collections.abc import Iterator

from trueup.formats.source import Source
from trueup.timing.measurement import Measurement, Results, Run, Summary, sampled
from trueup.timing.units import metric_for

NAME = "Criterion"

_TIME = r"([\d.]+) ([pnuµμm]?s)"
_ESTIMATE = re.compile(rf"(?:^|\s)time: +\[{_TIME} {_TIME} {_TIME}\]")
_BENCHER = re.compile(r"^test (.+?) +\.\.\. bench: +([\d,.]+) (\w+)/iter \(\+/- +([\d,.]+)\)")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_USUAL_SAMPLES = 100


def recognises(source: Source) -> bool:
    if source.json is not None:
        return source.path.name == "sample.json" and source.path.with_name("benchmark.json").is_file()
    return ("time: " in source.text or "bench:" in source.text) and any(_printed(source.text))


def read(source: Source) -> Results:
    if source.json is not None:
        return Results([_saved(source)])
    runs: dict[str, list[Run]] = {}
    for name, summary in _printed(source.text):
        runs.setdefault(name, []).append(Run(stated=summary))
    return Results([Measurement(name, each) for name, each in runs.items()])


def _saved(source: Source) -> Measurement:
    identity, sample = source.beside(source.path.with_name("benchmark.json")), source.json
    calls, nanoseconds = (sample["iters"], sample["times"]) if isinstance(sample, dict) else sample
    run = sampled([total / count for total, count in zip(nanoseconds, calls, strict=True)], 1e-9)
    name, value = identity["full_id"], identity.get("value_str")
    if value is None:
        return Measurement(name, (run,))
    return Measurement(
        name, (run,), parameters={"value": value}, id=name, family=name.removesuffix(f"/{value}")
    )


def _printed(text: str) -> Iterator[tuple[str, Summary]]:
    previous = ""
    for line in _COLOUR.sub("", text).splitlines():
        if found := _BENCHER.match(line):
            median, stddev = (_seconds(found[part].replace(",", ""), found[3]) for part in (2, 4))
            yield found[1], Summary(median=median, stddev=stddev)
        elif found := _ESTIMATE.search(line):
            low, estimate, high = (_seconds(found[part], found[part + 1]) for part in (1, 3, 5))
            # The bracket is a 95% interval of the estimate; undo that to get the samples' spread.
            stddev = (high - low) / (2 * 1.96) * _USUAL_SAMPLES**0.5
            yield line[: found.start()].strip() or previous, Summary(mean=estimate, stddev=stddev)
        previous = line.strip() or previous


def _seconds(value: str, unit: str) -> float:
    return float(value) * metric_for(unit)[1]
