"""pytest-benchmark's JSON, from `--benchmark-json` or from saved runs."""

from typing import Any

from trueup.formats.source import Source, labels, number
from trueup.timing.measurement import Measurement, Results, Run, Summary, sampled

NAME = "pytest-benchmark"

_FIGURES = {"count": "rounds", "minimum": "min", "maximum": "max"}


def recognises(source: Source) -> bool:
    return source.has("machine_info", "benchmarks")


def read(source: Source) -> Results:
    machine = source.json["machine_info"]
    cpu = machine.get("cpu") or {}
    environment = {
        "cpu": cpu.get("brand_raw") or cpu.get("brand"),
        "cores": cpu.get("count"),
        "python": machine.get("python_version"),
        "system": machine.get("system"),
    }
    commit = (source.json.get("commit_info") or {}).get("id")
    measurements = [_measurement(entry) for entry in source.json["benchmarks"]]
    return Results(
        measurements, labels(environment), None if commit in ("unversioned", "unknown") else commit
    )


def _measurement(entry: dict[str, Any]) -> Measurement:
    name, stats = entry["fullname"], entry["stats"]
    data = stats.get("data")
    if data and len(data) == stats.get("rounds", len(data)) and set(map(type, data)) <= {int, float}:
        run = sampled(data)
    else:
        figures = {
            field: number(stats.get(_FIGURES.get(field, field))) for field in Summary.__struct_fields__
        }
        run = Run(stated=Summary(**figures))
    return Measurement(
        name,
        (run,),
        parameters=dict(entry.get("params") or {}),
        id=name,  # the text of a parameter may hold an address, which changes from run to run
        alias=name.partition("::")[2],
        family=name.partition("[")[0],
        single_calls=stats.get("iterations", 1) == 1,
    )
