"""From a failure, or from judged outputs, to a case's status."""

from collections.abc import Sequence

from msgspec import Struct

from trueup.arrays.records import Output
from trueup.runner.activity import Failure, Stage
from trueup.runner.records import Status
from trueup.timing.paired_sampling import REFERENCE

_STRUCTURAL = {
    "shape_mismatch": Status.SHAPE_MISMATCH,
    "missing_output": Status.SHAPE_MISMATCH,
    "extra_output": Status.SHAPE_MISMATCH,
    "dtype_mismatch": Status.TYPE_MISMATCH,
}
_PRECISE_METRIC = "reference_rms_units"  # reported only where the precise run was not discarded


class Verdict(Struct, frozen=True):
    status: Status
    message: str = ""
    outputs: tuple[Output, ...] = ()
    traceback: str = ""
    precise: bool = False

    @property
    def severity(self) -> tuple[bool, bool, float]:
        closest = max((output.margin or 0.0 for output in self.outputs), default=0.0)
        return self.is_final, self.status is Status.UNDECIDED, closest

    @property
    def is_final(self) -> bool:
        """An undecided draw is not: the next may show the candidate to be wrong."""
        return self.status not in (Status.CORRECT, Status.UNDECIDED)


def of_failure(failure: Failure) -> Verdict:
    if failure.side == REFERENCE:
        status = Status.EAGER_FAIL
    elif failure.timed_out:
        status = Status.TIMEOUT
    elif failure.missed:
        status = Status.PASS_MISS
    elif failure.stage in (Stage.LOADING, Stage.COMPILING) or failure.compiling:
        status = Status.COMPILE_FAIL
    else:
        status = Status.TYPE_MISMATCH if failure.unreadable else Status.RUNTIME_FAIL
    return Verdict(status, failure.message, traceback=failure.traceback)


def of_outputs(outputs: tuple[Output, ...]) -> Verdict:
    precise = any(_PRECISE_METRIC in output.metrics for output in outputs)
    return Verdict(_status(outputs), _summary(outputs), outputs, precise=precise)


def _status(outputs: Sequence[Output]) -> Status:
    wrong = [output.reason for output in outputs if not (output.passed or output.undecided)]
    for reason, status in _STRUCTURAL.items():
        if reason in wrong:
            return status
    if wrong:
        return Status.ACCURACY
    return Status.CORRECT if outputs and all(output.passed for output in outputs) else Status.UNDECIDED


def _summary(outputs: Sequence[Output]) -> str:
    failed = sorted((output for output in outputs if not output.passed), key=lambda output: output.undecided)
    if not failed:
        return ""
    more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
    return f"{failed[0].name}: {failed[0].message}{more}"
