"""Joining files: they are shards where they hold different benchmarks, and runs where they hold the same."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from trueup.errors import InputError
from trueup.timing.measurement import Measurement, Results, Run
from trueup.timing.outcome import Outcome
from trueup.timing.units import factor


def merged(files: Sequence[Results]) -> Results:
    repeats: dict[str, list[Measurement]] = {}
    homes: dict[str, Results] = {}
    notes = [note for file in files for note in file.notes]
    for file in files:
        earlier: dict[int, Results] = {}
        for measurement in file.measurements:
            series = measurement.series
            if series in repeats:
                if homes[series] is file or repeats[series][0].name != measurement.name:
                    where = " and ".join(dict.fromkeys([*homes[series].paths, *file.paths]))
                    raise InputError(f"{where}: duplicate benchmark {series!r}")
                earlier[id(homes[series])] = homes[series]
            repeats.setdefault(series, []).append(measurement)
            homes[series] = file
        notes += [note for other in earlier.values() for note in _mixed(other, file)]
    keys = dict.fromkeys(key for file in files for key in file.environment)
    return Results(
        [
            replace(each[0] if len(each) == 1 else _joined(each), id=series)
            for series, each in repeats.items()
        ],
        {key: _listed(file.environment.get(key) for file in files) for key in keys},
        _listed(file.commit for file in files) or None,
        list(dict.fromkeys(notes)),
        list(dict.fromkeys(name for file in files for name in file.formats)),
        [path for file in files for path in file.paths],
    )


def in_unit_of(measurement: Measurement, model: Measurement) -> Measurement | None:
    """The measurement in the other's unit, or None if the two units measure different things."""
    if measurement.metric.unit == model.metric.unit:
        return measurement
    if (by := factor(measurement.metric.unit, model.metric.unit)) is None:
        return None
    metric = replace(measurement.metric, unit=model.metric.unit)
    return replace(measurement, metric=metric, runs=[run.scaled(by) for run in measurement.runs])


def _listed(values: Iterable[str | None]) -> str:
    return "; ".join(sorted({part for value in values if value for part in value.split("; ")}))


def _mixed(one: Results, other: Results) -> list[str]:
    labels = [{**file.environment, "commit": file.commit} for file in (one, other)]
    return [
        f"its runs differ in {key} ({_listed([value, labels[1][key]])}) and are pooled; see --select"
        for key, value in labels[0].items()
        if value and labels[1].get(key) and labels[1][key] != value
    ]


def _joined(repeats: list[Measurement]) -> Measurement:
    if failure := next((each for each in repeats if each.state is Outcome.FAILED), None):
        return failure
    measured = [each for each in repeats if each.runs] or repeats
    runs: list[Run] = []
    for each in measured:
        if (converted := in_unit_of(each, measured[0])) is None:
            units = f"{measured[0].metric.unit} in one file and {each.metric.unit} in another"
            raise InputError(f"{each.series} is in {units}")
        runs += converted.runs
    return replace(measured[0], runs=runs, sittings=sum(each.sittings for each in measured))
