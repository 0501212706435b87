"""The result of scoring."""

from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import Struct, structs

from trueup.result import ExitStatus, Result
from trueup.scores.curves import Parameters
from trueup.scores.ladder import strictest
from trueup.scores.policy import Policy
from trueup.scores.resampling import CONFIDENCE, Interval
from trueup.scores.samples import Sample
from trueup.timing.outcome import Outcome


class Intervals(Struct, frozen=True, kw_only=True):
    """Bootstrap intervals, each null where fewer than two cases bear on it."""

    aggregate: Interval | None
    S: dict[int, Interval | None]
    ES: dict[int, Interval | None]
    fast_p: dict[float, Interval | None]
    pass_at_k: dict[int, Interval | None]
    geomean_speedup: Interval | None


class OtherReading(Struct, frozen=True):
    """How a log scores under the rules that were not chosen."""

    aggregate: float
    cases: list[tuple[str, str, str]]  # name, status here, status there


class SuiteScore(Struct, frozen=True, kw_only=True):
    name: str
    format: str
    paths: Sequence[str]
    samples: int
    status_counts: dict[str, int]
    evaluated: int
    compiled: int
    correct: int  # by verdict: in a log, those that pass at the nominal level
    S: dict[int, float]
    ES: dict[int, float]
    aggregate: float
    fast_p: dict[float, float]
    pass_at_k: dict[int, float]
    geomean_speedup: float | None  # of the correct ones
    geomean_faster: float | None  # of the correct ones that are faster
    intervals: Intervals
    parameters: dict[int, Parameters]  # of ES
    S_parameters: dict[int, Parameters]
    ES_by_interpretation: dict[str, dict[int, float]]
    other_reading: OtherReading | None  # None where the two readings agree
    complete: bool
    notes: Sequence[str]
    failing_cases: Sequence[Sample]
    cases: Sequence[Sample]

    @property
    def failing(self) -> list[str]:
        return sorted({case.name for case in self.failing_cases})

    def json_fields(self) -> dict[str, Any]:
        fields = structs.asdict(self)
        del fields["failing_cases"], fields["cases"]
        cases = [
            {
                "name": case.name,
                "status": case.status,
                "correct": case.right,
                "speedup": case.speedup,
                "first_passing_t": strictest(case.passes),
            }
            for case in self.cases
        ]
        return fields | {
            "compilation_rate": self.compiled / self.samples,
            "correctness_rate": self.correct / self.samples,
            "failing": self.failing,
            "cases": cases,
        }


class Driver(Struct, frozen=True):
    name: str
    base: float  # the case's own aggregate score
    new: float
    effect: float  # the factor by which it moves the suites' ratio
    base_status: str
    new_status: str


class Comparison(Struct, frozen=True, kw_only=True):
    """Two suites' aggregate scores, over the cases that they share."""

    base: str
    new: str
    pairs: int
    ratio: float  # new / base; above 1 is better
    interval: Interval | None
    p_value: float
    real: bool
    outcome: Outcome
    drivers: Sequence[Driver]  # the largest effect first
    broken: Sequence[str]
    fixed: Sequence[str]
    added: Sequence[str]
    removed: Sequence[str]


class ScoreResult(Result, frozen=True, kw_only=True):
    kind: ClassVar[str] = "score"

    suites: tuple[SuiteScore, ...]
    comparisons: tuple[Comparison, ...]
    policy: Policy
    as_published: bool
    failing_at: int
    failing_curve: str
    list_all: bool  # whether the short reports list every failing case
    margin: float
    min_score: float | None
    fail_on: tuple[Outcome, ...]
    confidence: float = CONFIDENCE
    unscored: tuple[str, ...] = ()  # logs in a folder that hold no samples
    notes: tuple[str, ...] = ()

    def faults(self, suite: SuiteScore) -> list[str]:
        """Why a suite misses the gates that were asked for."""
        found = []
        if self.min_score is not None and suite.aggregate < self.min_score:
            found.append(f"scores {suite.aggregate:.6g}, under {self.min_score:g}")
        if Outcome.FAILED in self.fail_on and suite.correct < suite.samples:
            found.append(f"fails {suite.samples - suite.correct:,} of {suite.samples:,}")
        for pair in (pair for pair in self.comparisons if pair.new == suite.name):
            if pair.outcome in self.fail_on:
                found.append(f"is {pair.outcome} against {pair.base}")
            if pair.removed and Outcome.REMOVED in self.fail_on:
                found.append(f"lacks {len(pair.removed):,} of the cases of {pair.base}")
        return found

    @property
    def exit_status(self) -> ExitStatus:
        if any(map(self.faults, self.suites)):
            return ExitStatus.FAILED
        if self.unscored or not all(suite.complete for suite in self.suites):
            return ExitStatus.NO_VERDICT
        return ExitStatus.PASSED

    def json_fields(self) -> dict[str, Any]:
        fields = structs.asdict(self)
        del fields["policy"], fields["list_all"]
        interpretation = self.policy.interpretation
        policy = {"interpretation": interpretation.name, "forgiven_from": interpretation.forgiven_from}
        suites = [suite.json_fields() for suite in self.suites]
        return structs.asdict(self.policy) | policy | fields | {"suites": suites}
