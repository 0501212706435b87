"""What a backend's compiling cost and made, for the report of `run`."""

from collections.abc import Iterator, Sequence

from trueup.report.document import Block, Cell, Span, Table, line
from trueup.report.numbers import counted, duration
from trueup.runner.backends.interface import Compilation
from trueup.runner.records import CaseResult


def blocks(cases: Sequence[CaseResult]) -> Iterator[Block]:
    """A line for a lone case, and otherwise a table."""
    compiled = [(case, _figures(case.compilation)) for case in cases if case.compilation]
    if len(cases) == 1 and (compilation := cases[0].compilation):
        figures = _figures(compilation)
        maker = f" by {compilation.compiler}" if compilation.compiler else ""
        parts = [f"in {figures.pop('compile time')}{maker}", *map(" ".join, figures.items())]
        yield line(Span("compiled    ", "quiet"), "; ".join(parts))
    elif compiled:
        columns = list(dict.fromkeys(name for _, figures in compiled for name in figures))
        rows: list[list[Cell]] = [
            [case.name, case.candidate, *(figures.get(name, "") for name in columns)]
            for case, figures in compiled
        ]
        yield Table(["case", "backend", *columns], rows, "<<" + ">" * len(columns))


def _figures(compilation: Compilation) -> dict[str, str]:
    sizes = {"artifact size": compilation.artifact_size, "dispatch size": compilation.dispatch_size}
    counts = {"dispatches": compilation.dispatch_count, "graphs": compilation.graphs}
    return (
        {"compile time": duration(compilation.time or 0.0)}
        | {name: counted(size, "byte") for name, size in sizes.items() if size is not None}
        | {name: f"{count:,}" for name, count in counts.items() if count is not None}
    )
