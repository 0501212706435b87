"""trueup's own JSON: the candidates of a `run`, or the new side of a `compare` or an `ab`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from trueup.errors import InputError, unknown
from trueup.formats.source import Source, labels, number
from trueup.result import FORMAT_VERSION
from trueup.timing.measurement import Measurement, Results, Run, Summary, sampled, series_of
from trueup.timing.outcome import Outcome
from trueup.timing.units import Metric

NAME = "trueup"

Entry = dict[str, Any]

_SIDES = {"new": "candidate", "candidate": "candidate", "base": "reference", "reference": "reference"}
_COMPILATION = {
    "time": Metric("compilation_time", "s"),
    "artifact_size": Metric("artifact_size", "B", exact=True),
    "dispatch_size": Metric("dispatch_size", "B", exact=True),
    "dispatch_count": Metric("dispatch_count", "count", exact=True),
}


def recognises(source: Source) -> bool:
    return source.has("format_version", "kind")


def read(source: Source) -> Results:
    document, side = source.json, source.options.choice("side", "new")
    if document["format_version"] > FORMAT_VERSION:
        raise InputError("it was written by a newer trueup; upgrade to read it")
    if side not in _SIDES:
        raise unknown("side", side, _SIDES)
    if document["kind"] == "run":
        environment = {key: value for key, value in document["environment"].items() if key != "trueup"}
        return Results(list(_cases(document["cases"], _SIDES[side])), labels(environment))
    if document["kind"] not in ("compare", "ab"):
        raise InputError(f"the JSON of `trueup {document['kind']}` holds no timings")
    side = "new" if _SIDES[side] == "candidate" else "base"
    measurements = [_row(row, side) for row in document["rows"] if row[f"{side}_summary"]]
    return Results(measurements, document[side]["environment"], document[side]["commit"])


def _cases(cases: list[Entry], side: str) -> Iterator[Measurement]:
    candidates = Counter(case["name"] for case in cases)
    for case in cases:
        name, parameters = case["name"], dict(case["parameters"])
        series = name
        if candidates[name] > 1:  # a lone candidate's label may differ between the files
            parameters["candidate"] = case["candidate"]
            series = f"{name} ({case['candidate']})"
        runs = [sampled(process) for process in (case[f"{side}_timing"] or {}).get("samples", ()) if process]
        state = None if runs else Outcome.SKIPPED if case["status"] == "correct" else Outcome.FAILED
        message = "" if runs else "not timed" if state is Outcome.SKIPPED else case["status"]
        family = name.partition("[")[0]
        yield Measurement(
            name, runs, parameters=parameters, state=state, message=message, id=series, family=family
        )
        compilation = (side == "candidate" and case.get("compilation")) or {}
        for field, metric in _COMPILATION.items():
            if (value := compilation.get(field)) is not None:
                identity = series_of(series, {}, metric)
                yield Measurement(
                    name,
                    [sampled(value)],
                    metric,
                    parameters,
                    id=identity,
                    family=family,
                    single_calls=not metric.exact,
                )


def _row(row: Entry, side: str) -> Measurement:
    summary = row[f"{side}_summary"]
    runs = [
        Run(stated=Summary(**{key: number(value) for key, value in run.items()})) for run in summary["runs"]
    ]
    return Measurement(
        row["name"],
        runs,
        Metric(row["metric"], row["unit"], row["better"], row["exact"]),
        row["parameters"],
        Outcome(summary["state"]) if summary["state"] else None,
        id=row["series"],
        family=row["family"],
        sittings=summary["sittings"],
    )
