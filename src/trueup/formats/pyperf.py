"""pyperf's JSON. Each of its runs is a process."""

from trueup.formats.source import Source, labels
from trueup.timing.measurement import Measurement, Results, sampled
from trueup.timing.units import TIME, Metric

NAME = "pyperf"

_METRICS = {"second": TIME, "byte": Metric("memory", "B"), "integer": Metric("value", "", None)}
_ENVIRONMENT = {
    "cpu": "cpu_model_name",
    "cores": "cpu_count",
    "python": "python_version",
    "system": "platform",
}


def recognises(source: Source) -> bool:
    return source.has("version", "benchmarks")


def read(source: Source) -> Results:
    measurements = []
    metadata = shared = source.json.get("metadata", {})
    for benchmark in source.json["benchmarks"]:
        runs = benchmark["runs"]
        metadata = shared | benchmark.get("metadata", {}) | (runs[-1].get("metadata", {}) if runs else {})
        measured = [sampled(run["values"]) for run in runs if run.get("values")]
        measurements.append(
            Measurement(str(metadata["name"]), measured, _METRICS[metadata.get("unit", "second")])
        )
    environment = labels({key: metadata.get(field) for key, field in _ENVIRONMENT.items()})
    return Results(measurements, environment, metadata.get("commit_id"))
