"""airspeed velocity's result files, versions 1 and 2."""

from collections.abc import Iterator
from itertools import product
from math import isnan
from typing import Any

from msgspec.structs import replace

from trueup.formats.source import Source, labels, number
from trueup.timing.measurement import Measurement, Results, Run, Summary, sampled
from trueup.timing.outcome import Outcome
from trueup.timing.units import metric_for

NAME = "asv"

Entry = dict[str, Any]

_UNITS = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}


def recognises(source: Source) -> bool:
    return source.has("commit_hash", "results")


def read(source: Source) -> Results:
    document = source.json
    index = source.path.resolve().parent.parent / "benchmarks.json"
    described = source.beside(index) if index.is_file() else {}
    measurements = [
        each
        for name, result in document["results"].items()
        for each in _measurements(name, _columns(document, name, result), described.get(name, {}))
    ]
    machine = document.get("params", {})
    environment = {key: machine.get(key) for key in ("cpu", "machine", "python")}
    environment |= {"cores": machine.get("num_cpu"), "environment": document.get("env_name")}
    return Results(measurements, labels(environment), document["commit_hash"])


def _columns(document: Entry, name: str, result: Any) -> Entry:
    """One benchmark's result in the columns of version 2."""
    if "result_columns" in document:
        return dict(zip(document["result_columns"], result or (), strict=False))
    columns = dict(result) if isinstance(result, dict) else {"result": result}
    for key in ("q_25", "q_75", "repeat"):
        columns[f"stats_{key}"] = [(stats or {}).get(key) for stats in columns.get("stats") or ()]
    return columns | {"version": document.get("benchmark_version", {}).get(name)}


def _measurements(name: str, columns: Entry, described: Entry) -> Iterator[Measurement]:
    kind = name.rpartition(".")[2].partition("_")[0]
    metric, scale = metric_for(described.get("unit") or _UNITS.get(kind, "unit"))
    if kind == "peakmem" or described.get("type") == "peakmemory":
        metric = replace(metric, name="memory", exact=False)
    axes = columns.get("params") or ()
    names = described.get("param_names") or ()
    if len(names) != len(axes):
        names = [f"param{position + 1}" for position in range(len(axes))]
    for position, values in enumerate(product(*axes)):
        at = {key: _item(column, position) for key, column in columns.items() if key != "params"}
        runs, state = [], None
        if at.get("result") is None:
            state = Outcome.FAILED
        elif isnan(at["result"]):
            state = Outcome.SKIPPED
        else:
            runs = [_run(at).scaled(scale)]
        parameters = dict(zip(names, values, strict=True))
        yield Measurement(name, runs, metric, parameters, state, version=at.get("version") or "")


def _item(column: Any, position: int) -> Any:
    if not isinstance(column, list):
        return column
    return column[position] if position < len(column) else None


def _run(at: Entry) -> Run:
    if isinstance(at.get("samples"), list) and at["samples"]:
        return sampled(at["samples"])
    q1, q3, count = (number(at.get(f"stats_{key}")) for key in ("q_25", "q_75", "repeat"))
    return Run(stated=Summary(median=at["result"], q1=q1, q3=q3, count=count))
