"""Is the candidate right? Each side runs in its own process, on several draws of inputs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from trueup.arrays.records import Output
from trueup.errors import InputError
from trueup.runner import ladders, saving
from trueup.runner.activity import WorkerError
from trueup.runner.backends.interface import Compilation
from trueup.runner.building import Builds
from trueup.runner.cases import Case
from trueup.runner.judging import Judge
from trueup.runner.options import RunOptions
from trueup.runner.precise import PreciseRuns, Values
from trueup.runner.records import Status
from trueup.runner.verdict import Verdict, of_failure
from trueup.runner.worker.gradients import OF_WEIGHTS
from trueup.runner.worker.session import Called, Drawn, Loaded, Session
from trueup.runner.workers import Variables, Worker, Workers, loaded
from trueup.timing.paired_sampling import CANDIDATE, REFERENCE

_UNSTEADY = (
    "the reference does not agree with itself in a second process; "
    "seed its weights and random numbers, or give the case a check()"
)


class Check:
    """The check of one case. Its attributes hold what timing and the report need afterwards."""

    def __init__(
        self, case: Case, workers: Workers, options: RunOptions, standard: Mapping[str, Any]
    ) -> None:
        self.draws = 0
        self.first_draw: Drawn
        self.task = case.task  # with a backend, it comes to name what was compiled for the first draw
        self.compilation: Compilation | None = None
        self.first_calls: dict[int, Called] = {}
        self.variables: dict[int, Variables] = {}
        self.writers: set[int] = set()  # the sides that change their inputs
        self.ladders: ladders.Ladders | None = None  # set it to {} to have them computed
        self.notes: list[str] = []
        self.saved: Path | None = None
        self._case, self._workers, self._options = case, workers, options
        self._judge = Judge(standard)
        self._stack = ExitStack()
        self._precise = PreciseRuns(case, workers, self._stack, options.precise)
        self._builds = Builds(case, workers)
        self._tasks = [case.task, case.task]
        self._sides: dict[int, Worker] = {}
        self._drawn: Drawn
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
                    verdict = of_failure(error.failure)
                except InputError as error:  # the standard cannot judge these outputs; other cases go on
                    verdict = Verdict(Status.UNDECIDED, str(error))
                if worst is None or verdict.severity > worst.severity:
                    worst, kept = verdict, {} if verdict.status is Status.CORRECT else self._evidence
                if verdict.is_final:
                    break
        if save_in and kept:
            with suppress(WorkerError), self._fresh_reference() as (worker, _):
                self.saved = saving.save_failure(save_in, self._case, kept, worker)
        self.compilation = self._builds.compilation
        self.notes += self._builds.notes + self._precise.notes
        assert worst
        return worst

    def _judge_draw(self, number: int) -> Verdict:
        drawn = self._drawn = self._worker(REFERENCE).ask(Session.draw, number)
        self.draws += 1
        if not number:
            self.first_draw = drawn
        self._evidence["inputs"] = drawn.inputs
        reference = self._call(REFERENCE, number, None)
        self._build(number)
        candidate = self._call(CANDIDATE, number, reference.written)
        if reference.outputs and candidate.outputs:
            return self._by_standard(
                number, reference, reference.outputs.values(), candidate.outputs.values()
            )
        return self._by_own_check(drawn, reference, candidate)

    def _build(self, number: int) -> None:
        task = self._builds.task_for(self._drawn, number)
        if not number:
            self.task = task
        if task is not self._tasks[CANDIDATE]:
            self._tasks[CANDIDATE] = task
            self._sides.pop(CANDIDATE, None)

    def _worker(self, side: int) -> Worker:
        if side not in self._sides:
            starting = loaded(self._workers, self._tasks[side], side, self._case.variables)
            self._sides[side], found = self._stack.enter_context(starting)
            self.variables[side] = found.variables
        return self._sides[side]

    def _fresh_reference(self) -> AbstractContextManager[tuple[Worker, Loaded]]:
        return loaded(self._workers, self._case.task, REFERENCE, self._case.variables)

    def _call(self, side: int, number: int, written: Sequence[str] | None) -> Called:
        called = self._worker(side).ask(Session.call, side, self._drawn.inputs, number, written)
        self._evidence["candidate" if side else "reference"] = called.outputs or called.native
        self.first_calls.setdefault(side, structs.replace(called, outputs=None, native=None))
        self._workers.preload(called.libraries)
        if called.changed_inputs:
            self.writers.add(side)
        return called

    def _by_standard(self, number: int, called: Called, reference: Values, candidate: Values) -> Verdict:
        if all(leaf is None for leaf in reference.values()):
            return Verdict(Status.UNDECIDED, "the reference returned nothing and changed no argument")
        if self._case.task.backward:
            reference, candidate = self._with_common_weights(reference, candidate)
        if self.ladders is not None:
            self.ladders = ladders.narrowed(self.ladders, reference, candidate)
        run_precise = partial(self._precise.run, self._drawn.inputs, number, called)
        precise = self._evidence["precise"] = run_precise()
        verdict = self._judge.verdict(reference, candidate, precise, run_precise)
        if not any(output.standard == "auto" for output in verdict.outputs):
            self._precise.dismiss()
        if verdict.status is Status.ACCURACY and self._builds.doubt:
            return structs.replace(verdict, status=Status.UNDECIDED, message=self._builds.doubt)
        if verdict.status is Status.ACCURACY and self._disagrees_with_itself(
            number, reference, verdict.outputs
        ):
            return structs.replace(verdict, status=Status.UNDECIDED, message=_UNSTEADY)
        return verdict

    def _with_common_weights(self, reference: Values, candidate: Values) -> tuple[Values, Values]:
        """A candidate may hold its weights in another form, and then their gradients have no counterpart."""
        apart = {
            name
            for name in reference.keys() | candidate.keys()
            if name.startswith(OF_WEIGHTS)
            and getattr(reference.get(name), "shape", None) != getattr(candidate.get(name), "shape", None)
        }
        if self.draws == 1 and (
            lost := [name.removeprefix(OF_WEIGHTS) for name in reference if name in apart]
        ):
            names = ", ".join(lost[:5]) + ", ..." * (len(lost) > 5)
            self.notes.append(
                f"gradients not judged, as the candidate has no weight of that name and shape: {names}"
            )
        return _without(reference, apart), _without(candidate, apart)

    def _disagrees_with_itself(self, number: int, reference: Values, outputs: Sequence[Output]) -> bool:
        """Whether every output that the candidate got wrong is one that the reference cannot repeat."""
        with suppress(WorkerError), self._fresh_reference() as (worker, _):
            for earlier in range(number + 1):  # the same calls as before, in case it keeps state
                drawn = worker.ask(Session.draw, earlier)
                inputs = (self._drawn if earlier == number else drawn).inputs
                again = worker.ask(Session.call, REFERENCE, inputs, earlier, None).outputs
            assert again
            unsteady = {
                output.name for output in self._judge.outputs(reference, again.values()) if not output.passed
            }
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


def _without(values: Values, names: set[str]) -> Values:
    return {name: value for name, value in values.items() if name not in names}


def _works(worker: Worker, drawn: Drawn, reference: Called) -> bool:
    assert reference.native
    try:
        return worker.ask(Session.check, drawn.inputs, reference.native, reference.native) is None
    except WorkerError:
        return False
