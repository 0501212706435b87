"""The tables of a comparison."""

from collections.abc import Iterator, Mapping, Sequence

from trueup.report import compare_cells as cells
from trueup.report.compare_cells import Names
from trueup.report.document import Block, Cell, Heading, Span, Table
from trueup.timing.comparison import Row

Column = tuple[str, str, Sequence[Cell]]  # heading, alignment, cells

_PREFIXES = ("cub.bench.", "thrust.bench.")


def _table(columns: Sequence[Column], omitted: int = 0) -> Table:
    """A table of the columns that are not empty."""
    headings, sides, filled = zip(*(column for column in columns if any(column[2])), strict=True)
    return Table(headings, list(zip(*filled, strict=True)), "".join(sides), omitted)


def changes(rows: Sequence[Row], names: Names, most: int | None) -> Table:
    shown = rows[:most]
    return _table(
        [
            ("benchmark", "<", [names.cell(row) or " " for row in shown]),
            ("base", ">", [cells.value(row.base, row.unit) for row in shown]),
            ("new", ">", [cells.value(row.new, row.unit) for row in shown]),
            ("change", ">", [cells.change(row) if row.is_matched else "" for row in shown]),
            ("interval", ">", [cells.interval(row) for row in shown]),
            ("note", "<", [row.note for row in shown]),
        ],
        len(rows) - len(shown),
    )


def by_family(rows: Sequence[Row], names: Names) -> Iterator[Block]:
    """A table for each algorithm, with a column for each axis."""
    families: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        families.setdefault((row.family, row.metric) if row.parameters else ("", row.metric), []).append(row)
    several_metrics = len({metric for _, metric in families}) > 1
    for (family, metric), members in sorted(
        families.items(), key=lambda item: (_short(item[0][0]), item[0][1])
    ):
        title = _short(family) or ("All benchmarks" if len(families) == 1 else "Without parameters")
        yield Heading(f"{title} ({metric})" if several_metrics else title)
        yield _table([*_axes(members, names, bool(family)), *_differences(members)])


def _short(family: str) -> str:
    return next((family.removeprefix(prefix) for prefix in _PREFIXES if family.startswith(prefix)), family)


def _axes(rows: Sequence[Row], names: Names, has_axes: bool) -> Iterator[Column]:
    if not has_axes:
        yield "benchmark", "<", [names.cell(row, row.name) for row in rows]
        return
    for position, axis in enumerate(dict.fromkeys(key for row in rows for key in row.parameters)):
        texts = [str(row.parameters.get(axis, "")) for row in rows]
        if position == 0:
            yield axis, "<", list(map(names.cell, rows, texts))
        elif axis != "variant" or set(texts) != {"base"}:
            yield axis, "<", texts


def _differences(rows: Sequence[Row]) -> list[Column]:
    return [
        ("base", ">", [cells.value(row.base, row.unit) for row in rows]),
        ("base noise", ">", [cells.noise(row.base_summary) for row in rows]),
        ("new", ">", [cells.value(row.new, row.unit) for row in rows]),
        ("new noise", ">", [cells.noise(row.new_summary) for row in rows]),
        ("difference", ">", [cells.difference(row) if row.is_matched else "" for row in rows]),
        ("change", ">", [cells.percent(row.ratio) if row.ratio is not None else "" for row in rows]),
        ("outcome", "<", [cells.state_cell(row) for row in rows]),
    ]


def statistics(rows: Sequence[Row], names: Names) -> Table:
    columns: list[Column] = [("benchmark", "<", [names.cell(row) or " " for row in rows])]
    for side in ("base", "new"):
        summaries = [getattr(row, f"{side}_summary") for row in rows]
        for field in ("mean", "median", "stddev"):
            texts = [
                cells.value(each and getattr(each, field), row.unit)
                for each, row in zip(summaries, rows, strict=True)
            ]
            columns.append((f"{side} {field}", ">", texts))
        columns.append((f"{side} runs", ">", [str(len(each.runs)) if each else "" for each in summaries]))
    return _table([*columns, ("outcome", "<", [cells.state_cell(row) for row in rows])])


def metrics_together(rows: Sequence[Row], names: Names) -> Table | None:
    """A row for each benchmark and a column for each metric, where benchmarks have several."""
    benchmarks: dict[tuple[str, str], dict[str, Row]] = {}
    for row in rows:
        benchmarks.setdefault((row.name, str(row.parameters)), {})[row.metric] = row
    several = [metrics for metrics in benchmarks.values() if len(metrics) > 1]
    if not several:
        return None
    firsts = [next(iter(metrics.values())) for metrics in several]
    columns: list[Column] = [
        ("benchmark", "<", [names.text(row).removesuffix(f" ({row.metric})") for row in firsts])
    ]
    for metric in dict.fromkeys(metric for metrics in several for metric in metrics):
        columns.append((metric, ">", [_metric_cell(metrics, metric, names) for metrics in several]))
    return _table(columns)


def _metric_cell(metrics: Mapping[str, Row], metric: str, names: Names) -> Cell:
    if not (row := metrics.get(metric)):
        return ""
    cell = names.cell(row, cells.against_base(row))
    return cell if isinstance(cell, Span) else Span(cell, cells.TONES.get(cells.state(row), "plain"))
