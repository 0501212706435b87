"""The CSV of Triton's `perf_report`: parameter columns, then a column for each implementation."""

from trueup.errors import InputError, unknown
from trueup.formats import spreadsheet
from trueup.formats.source import Options, Source, UndescribedTableError
from trueup.timing.measurement import Measurement, Results, sampled, series_of
from trueup.timing.outcome import Outcome
from trueup.timing.units import is_known, metric_for

NAME = "Triton CSV"


def recognises(source: Source) -> bool:
    return source.json is None and spreadsheet.has_header(source.text, _is_header)


def read(source: Source) -> Results:
    sheet = spreadsheet.read(source.text, _is_header)
    lines = _value_columns(sheet.header, source.options)
    cells = ((line, row[position]) for line, row in sheet.rows for position in lines)
    parse = spreadsheet.number_reader(cells, sheet, source.options.decimal)
    plot = source.path.name.removesuffix(".gz").rpartition(".")[0] or source.path.name
    others = (at for at in range(len(sheet.header)) if at not in lines)
    axes = {at: spreadsheet.parameter_values(sheet, at, parse) for at in others}
    measurements = []
    for line, row in sheet.rows:
        point = {sheet.header[at]: meanings.get(row[at], "") for at, meanings in axes.items()}
        for position, (implementation, unit) in lines.items():
            metric, scale = metric_for(unit)
            parameters = point | {"line": implementation}
            value = parse(row[position])
            if value is None and row[position].lower() not in ("", "nan", "inf"):
                raise InputError(f"line {line}: the value {row[position]!r} is not a number")
            runs, state = ((), Outcome.SKIPPED) if value is None else ((sampled(value, scale),), None)
            alias = series_of("", parameters, metric)
            measurements.append(Measurement(plot, runs, metric, parameters, state, alias=alias))
    return Results(measurements)


def _is_header(cells: list[str], following: list[str]) -> bool:
    names, values = list(filter(None, cells)), list(filter(None, following))
    is_text = len(names) > 1 and not any(map(spreadsheet.is_number, names))
    has_numbers = any(map(spreadsheet.is_number, values[-1:])) or sum(map(spreadsheet.is_number, values)) > 1
    return is_text and len(following) == len(cells) and has_numbers


def _value_columns(header: list[str], options: Options) -> dict[int, tuple[str, str]]:
    """The implementation and the unit of each column that is not a parameter."""
    for name in options.parameters:
        if name not in header:
            raise unknown("parameter column", name, header)
    columns = dict(enumerate(map(spreadsheet.split_unit, header)))
    last = len(header) - 1
    if not columns[last][1] and len(header[last]) > 1 and is_known(header[last]):  # a column called TFLOPS
        columns[last] = (header[last], header[last])
    if options.parameters:
        values = [position for position, name in enumerate(header) if name not in options.parameters]
    else:
        values = [position for position, (_, unit) in columns.items() if unit]
        if len(values) == len(header):  # a size in bytes can be the parameter
            values = values[1:]
        values = values or ([last] if last == 1 else [])
    units = {position: columns[position][1] or options.unit or "" for position in values}
    if not values or not all(units.values()):
        raise UndescribedTableError(
            f"the header ({', '.join(header)}) does not show which columns are parameters and what unit the "
            f"others have. For a Triton table say so, as in --parameters {header[0]} --unit GB/s; "
            "a plain table needs columns called name, value and unit"
        )
    return {position: (columns[position][0], unit) for position, unit in units.items()}
