"""The verdict on a set of cases."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, ClassVar

from msgspec import Struct, structs

from trueup.arrays.records import Output
from trueup.result import ExitStatus, Result
from trueup.runner.backends.interface import Compilation
from trueup.timing.outcome import Outcome
from trueup.timing.paired import CONFIDENCE


class Status(StrEnum):
    CORRECT = "correct"
    ACCURACY = "accuracy"
    SHAPE_MISMATCH = "shape_mismatch"
    TYPE_MISMATCH = "type_mismatch"
    COMPILE_FAIL = "compile_fail"
    RUNTIME_FAIL = "runtime_fail"
    TIMEOUT = "timeout"
    PASS_MISS = "pass_miss"
    EAGER_FAIL = "eager_fail"  # the reference broke
    INVALID = "invalid"
    UNDECIDED = "undecided"
    MISSING = "missing"  # a folder of candidates has none for this problem

    @property
    def is_verdict(self) -> bool:
        return self not in (Status.EAGER_FAIL, Status.UNDECIDED)


class SideTiming(Struct, frozen=True, kw_only=True):
    """Times are seconds a call."""

    time: float | None = None
    first_call: float
    batch: int = 1  # the calls in one sample
    samples: Sequence[Sequence[float]] = ()  # by process
    threads: dict[str, int] = {}


class CaseResult(Struct, frozen=True, kw_only=True):
    name: str
    parameters: dict[str, Any]
    candidate: str
    sample_id: int | None = None  # which of several tries at one problem
    seed: int
    status: Status
    message: str = ""
    traceback: str = ""
    outputs: tuple[Output, ...] = ()  # of the draw that failed, or else of the one nearest to failing
    draws: int = 0  # how many draws of inputs were judged
    precise: bool = False  # whether outputs were held against a float64 run of the reference
    reference_timing: SideTiming | None = None
    candidate_timing: SideTiming | None = None
    speedup: float | None = None  # reference time / candidate time
    interval: tuple[float, float] | None = None
    outcome: Outcome | None = None
    compilation: Compilation | None = None  # where a backend made the candidate
    scoring_speedup: float | None = None  # of a case that is not correct; for scores, and never a win
    ladders: dict[str, tuple[int, ...]] = {}  # the levels of tolerance that each output passes
    timed_apart: bool = False
    notes: tuple[str, ...] = ()
    replay: str = ""
    saved: str | None = None  # the folder that holds a failure's arrays
    seconds: float = 0.0  # spent on this case in all

    def json_fields(self) -> dict[str, Any]:
        fields = structs.asdict(self)
        ladders = fields.pop("ladders")
        outputs = [output.json_fields() | {"ladder": ladders.get(output.name)} for output in self.outputs]
        return fields | {"outputs": outputs}


class Finished(Struct, frozen=True):
    """A case's result, and what it was measured on."""

    result: CaseResult
    environment: dict[str, str]
    lasting: bool = True  # it says something of the case, not just of a cluster's troubles


class RunResult(Result, frozen=True, kw_only=True):
    kind: ClassVar[str] = "run"

    cases: tuple[CaseResult, ...]
    margin: float
    fail_on: tuple[Outcome, ...]
    confidence: float = CONFIDENCE  # that all the intervals hold together
    shard: tuple[int, int] | None = None  # part I of N
    notes: tuple[str, ...] = ()
    environment: dict[str, str]

    def fails(self, case: CaseResult) -> bool:
        if case.status is Status.CORRECT:
            return case.outcome in self.fail_on
        return case.status.is_verdict

    @property
    def exit_status(self) -> ExitStatus:
        if any(map(self.fails, self.cases)):
            return ExitStatus.FAILED
        if self.cases and all(case.status.is_verdict for case in self.cases):
            return ExitStatus.PASSED
        return ExitStatus.NO_VERDICT

    def json_fields(self) -> dict[str, Any]:
        return structs.asdict(self) | {"cases": [case.json_fields() for case in self.cases]}
