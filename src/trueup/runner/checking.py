"""Is the candidate right? Each side runs in its own process, on several draws of inputs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from trueup.arrays.judge import diff
from trueup.arrays.records import Output
from trueup.errors import InputError
from trueup.runner import saving
from trueup.runner.activity import Failure, Stage, WorkerError
from trueup.runner.cases import Case
from trueup.runner.options import RunOptions
from trueup.runner.precise import PreciseRuns, Values
from trueup.runner.records import Status
from trueup.runner.worker.session import Called, Drawn, Session
from trueup.runner.workers import Variables, Worker, Workers, loaded
from trueup.timing.paired_sampling import CANDIDATE, REFERENCE

_STRUCTURAL = {
    "shape_mismatch": Status.SHAPE_MISMATCH,
    "missing_output": Status.SHAPE_MISMATCH,
    "extra_output": Status.SHAPE_MISMATCH,
    "dtype_mismatch": Status.TYPE_MISMATCH,
}
_NUDGED_RUNS = 2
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


def verdict_of(failure: Failure) -> Verdict:
    if failure.side == REFERENCE:
        status = Status.EAGER_FAIL
    elif failure.timed_out:
        status = Status.TIMEOUT
    elif failure.stage is Stage.LOADING or failure.compiling:
        status = Status.COMPILE_FAIL
    else:
        status = Status.TYPE_MISMATCH if failure.unreadable else Status.RUNTIME_FAIL
    return Verdict(status, failure.message, traceback=failure.traceback)


class Check:
    """The check of one case. Its attributes hold what timing and the report need afterwards."""

    def __init__(
        self, case: Case, workers: Workers, options: RunOptions, standard: Mapping[str, Any]
    ) -> None:
        self.draws: list[Drawn] = []
        self.first_calls: dict[int, Called] = {}
        self.variables: dict[int, Variables] = {}
        self.writers: set[int] = set()  # the sides that change their inputs
        self.notes: list[str] = []
        self.saved: Path | None = None
        self._case, self._workers, self._options, self._standard = case, workers, options, standard
        self._stack = ExitStack()
        self._precise = PreciseRuns(case, workers, self._stack, options.precise)
        self._sides: dict[int, Worker] = {}
        self._evidence: dict[str, Any] = {}

    def run(self, progress: Callable[[str], None], save_in: Path | None) -> Verdict:
        worst, kept = None, {}
        with self._stack:
            for number in range(self._options.draws):
                progress(f"checking {self._case.name}, draw {number + 1} of {self._options.draws}")
                self._evidence = {}
                try:
                    verdict = self._judge_draw(number)
                except WorkerError as error:
                    verdict = verdict_of(error.failure)
                except InputError as error:  # the standard cannot judge these outputs; other cases go on
                    verdict = Verdict(Status.UNDECIDED, str(error))
                if worst is None or verdict.severity > worst.severity:
                    worst, kept = verdict, {} if verdict.status is Status.CORRECT else self._evidence
                if verdict.is_final:
                    break
            if save_in and kept:
                self.saved = saving.save_failure(save_in, self._case, kept, self._sides[REFERENCE])
        self.notes += self._precise.notes
        assert worst
        return worst

    def _judge_draw(self, number: int) -> Verdict:
        drawn = self._worker(REFERENCE).ask(Session.draw, number)
        self.draws.append(drawn)
        self._evidence["inputs"] = drawn.inputs
        reference = self._call(REFERENCE, number, None)
        candidate = self._call(CANDIDATE, number, reference.written)
        if reference.outputs and candidate.outputs:
            return self._by_standard(
                number, reference, reference.outputs.values(), candidate.outputs.values()
            )
        return self._by_own_check(drawn, reference, candidate)

    def _worker(self, side: int) -> Worker:
        if side not in self._sides:
            starting = loaded(self._workers, self._case.task, side, self._case.variables)
            self._sides[side], found = self._stack.enter_context(starting)
            self.variables[side] = found.variables
        return self._sides[side]

    def _call(self, side: int, number: int, written: Sequence[str] | None) -> Called:
        called = self._worker(side).ask(Session.call, side, self.draws[number].inputs, number, written)
        self._evidence["candidate" if side else "reference"] = called.outputs or called.native
        self.first_calls.setdefault(side, structs.replace(called, outputs=None, native=None))
        self._workers.preload(called.libraries)
        if called.changed_inputs:
            self.writers.add(side)
        return called

    def _by_standard(self, number: int, called: Called, reference: Values, candidate: Values) -> Verdict:
        if all(leaf is None for leaf in reference.values()):
            return Verdict(Status.UNDECIDED, "the reference returned nothing and changed no argument")
        inputs = self.draws[number].inputs
        precise = self._evidence["precise"] = self._precise.run(inputs, number, called)
        outputs = self._diff(reference, candidate, precise=precise)
        if not any(output.standard == "auto" for output in outputs):
            self._precise.dismiss()
        elif _status(outputs) is Status.ACCURACY and precise:
            nudged = [self._precise.run(inputs, number, called, 1 + run) for run in range(_NUDGED_RUNS)]
            if all(nudged):
                outputs = self._diff(reference, candidate, precise=precise, nudged=nudged)
        status, message = _status(outputs), _summary(outputs)
        if status is Status.ACCURACY and self._disagrees_with_itself(number, reference, outputs):
            status = Status.UNDECIDED
            message = (
                "the reference does not agree with itself in a second process; "
                "seed its weights and random numbers, or give the case a check()"
            )
        used = any(_PRECISE_METRIC in output.metrics for output in outputs)
        return Verdict(status, message, outputs, precise=used)

    def _diff(self, reference: Values, candidate: Values, **more: Any) -> tuple[Output, ...]:
        return diff(reference, candidate, same_dtype=True, **more, **self._standard).outputs

    def _disagrees_with_itself(self, number: int, reference: Values, outputs: Sequence[Output]) -> bool:
        """Whether every output that the candidate got wrong is one that the reference cannot repeat."""
        with (
            suppress(WorkerError),
            loaded(self._workers, self._case.task, REFERENCE, self._case.variables) as found,
        ):
            for earlier, drawn in enumerate(self.draws):  # the same calls as before, in case it keeps state
                found[0].ask(Session.draw, earlier)
                again = found[0].ask(Session.call, REFERENCE, drawn.inputs, earlier, None).outputs
            assert again
            unsteady = {output.name for output in self._diff(reference, again.values()) if not output.passed}
            return all(output.name in unsteady for output in outputs if not output.passed)
        return False

    def _by_own_check(self, drawn: Drawn, reference: Called, candidate: Called) -> Verdict:
        assert reference.native
        assert candidate.native
        worker, trace = self._worker(REFERENCE), ""
        try:
            objection = worker.ask(Session.check, drawn.inputs, reference.native, candidate.native)
        except WorkerError as error:
            # The candidate is to blame only if the check works on the reference's own answer.
            if error.failure.timed_out or not _works(worker, drawn, reference):
                raise
            objection, trace = error.failure.message, error.failure.traceback
        output = Output(
            name="output", standard="check", reason=objection and "check", message=objection or ""
        )
        return Verdict(Status.ACCURACY if objection else Status.CORRECT, objection or "", (output,), trace)


def _works(worker: Worker, drawn: Drawn, reference: Called) -> bool:
    assert reference.native
    try:
        return worker.ask(Session.check, drawn.inputs, reference.native, reference.native) is None
    except WorkerError:
        return False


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
