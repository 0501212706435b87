"""The results of `compare` and `ab`: their fields are the JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from trueup.result import ExitStatus, Result
from trueup.timing.measurement import Results, Summary
from trueup.timing.outcome import Outcome
from trueup.timing.units import Better

Stop = Literal["settled", "budget", "runs", "failure"]

HARDWARE = ("gpu", "cpu", "device", "cores", "arch", "toolkit")


class SideSummary(Struct, frozen=True, gc=False):
    """One side of a row, over all its samples. NaN (null in JSON) stands for what the files do not say."""

    count: float
    mean: float
    median: float
    stddev: float
    runs: Sequence[Summary]
    sittings: int
    state: Outcome | None  # failed or skipped


class Row(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    parameters: Mapping[str, Any]
    metric: str
    unit: str
    base: float | None
    new: float | None
    ratio: float | None  # new / base
    interval: tuple[float, float] | None
    outcome: Outcome
    suspect: bool
    note: str
    statistic: str | None  # what `base` and `new` are
    margin: str | None
    better: Better | None
    exact: bool
    series: str
    family: str
    base_summary: SideSummary | None
    new_summary: SideSummary | None

    @property
    def is_matched(self) -> bool:
        return self.statistic is not None

    def counts_as(self, outcomes: Sequence[str]) -> bool:
        """Whether the row fails a gate on these outcomes. A failure that the new side has mended does not."""
        if self.outcome is Outcome.FAILED and self.new is not None:
            return False
        return self.outcome in outcomes or (self.suspect and "suspect" in outcomes)


class Side(Struct, frozen=True):
    paths: Sequence[str]
    formats: Sequence[str]
    commit: str | None
    environment: Mapping[str, str]


class Difference(Struct, frozen=True):
    key: str
    base: str
    new: str


class View(Struct, frozen=True):
    """How to lay the result out. It is no part of the JSON."""

    top: int | None = None
    full: bool = False
    link: str | None = None  # a URL with {series} in it
    report_url: str | None = None  # where the full report is published


class Comparison(Result, frozen=True, kw_only=True):
    kind: ClassVar[str] = "compare"

    rule: str
    fail_on: Sequence[str]
    base: Side
    new: Side
    differences: Sequence[Difference]  # between the two environments
    counts: Mapping[str, int]
    geometric_means: Mapping[str, float]  # of the matched rows' ratios, by metric
    notes: Sequence[str]
    settle: str | None = None  # a command that would settle the suspects
    rows: Sequence[Row]
    view: View = View()
    measured: tuple[Results, Results] | None = None  # with their samples, which the JSON leaves out

    @property
    def exit_status(self) -> ExitStatus:
        if any(row.counts_as(self.fail_on) for row in self.rows):
            return ExitStatus.FAILED
        return ExitStatus.PASSED if any(row.is_matched for row in self.rows) else ExitStatus.NO_VERDICT

    def json_fields(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        return {name: value for name, value in fields.items() if name not in ("view", "measured")}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {', '.join(f'{n} {name}' for name, n in self.counts.items() if n)}>"


class Turns(Comparison, frozen=True, kw_only=True):
    """The result of `ab`."""

    kind: ClassVar[str] = "ab"

    rounds: int
    seconds: float
    stopped: Stop
    seed: int
    output: str = ""  # the last words of a command that failed
