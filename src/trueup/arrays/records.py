"""The verdict on arrays."""

import math
from typing import Any, ClassVar

from msgspec import Struct, structs

from trueup.result import ExitStatus, Result

ILL_CONDITIONED = "ill_conditioned"
NUDGE = 2.0**-16  # how far the runs that can show it move each input

Value = int | float | complex
Metrics = dict[str, float | int | str | None]


class Element(Struct, frozen=True):
    index: tuple[int, ...]
    reference: Value  # the precise run's value, where one was used
    candidate: Value
    relative_error: float  # signed
    allowed: float | None  # the largest absolute error that would have passed here


class Diagnosis(Struct, frozen=True):
    kind: str
    message: str


class Output(Struct, frozen=True, kw_only=True):
    """The verdict on one array."""

    name: str
    standard: str
    reason: str | None = None  # a code; None when it passed
    message: str = ""  # the reason in words
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    allowed: str = ""  # the limits in words
    margin: float | None = None  # the share of its limit that the closest statistic used; over 1 fails
    metrics: Metrics = {}
    worst: tuple[Element, ...] = ()
    diagnosis: tuple[Diagnosis, ...] = ()
    hint: str = ""  # what to change if the difference is intended
    error_map: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # doubts that travel with the verdict

    @property
    def passed(self) -> bool:
        return self.reason is None

    @property
    def undecided(self) -> bool:
        """Neither right nor wrong: the task is too ill-conditioned to tell."""
        return self.reason == ILL_CONDITIONED

    def json_fields(self) -> dict[str, Any]:
        worst = [
            structs.asdict(element)
            | {"reference": _json_value(element.reference), "candidate": _json_value(element.candidate)}
            for element in self.worst
        ]
        return {"name": self.name, "passed": self.passed} | structs.asdict(self) | {"worst": worst}


class DiffResult(Result, frozen=True, kw_only=True):
    kind: ClassVar[str] = "diff"

    outputs: tuple[Output, ...]
    notes: tuple[str, ...] = ()

    @property
    def exit_status(self) -> ExitStatus:
        if any(not (output.passed or output.undecided) for output in self.outputs):
            return ExitStatus.FAILED
        if not self.outputs or any(output.undecided for output in self.outputs):
            return ExitStatus.NO_VERDICT
        return ExitStatus.PASSED

    def json_fields(self) -> dict[str, Any]:
        return {"outputs": [output.json_fields() for output in self.outputs], "notes": self.notes}


def _json_value(value: Value) -> Any:
    """What JSON lacks becomes "nan", "inf", "-inf" or [real, imaginary]."""
    if isinstance(value, complex):
        return [_json_value(value.real), _json_value(value.imag)]
    return value if math.isfinite(value) else str(value)
