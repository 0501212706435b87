"""Cases in, results out: each is checked and, if it is right, timed."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from time import perf_counter
from typing import Any

from msgspec import structs

from trueup import environment
from trueup.runner import libraries
from trueup.runner.activity import SIDE_NAMES, Failure, WorkerError
from trueup.runner.cases import Case
from trueup.runner.checking import Check
from trueup.runner.in_process import InProcess
from trueup.runner.measuring import Race
from trueup.runner.options import RunOptions
from trueup.runner.processes import Processes
from trueup.runner.records import CaseResult, Finished, RunResult, SideTiming, Status
from trueup.runner.verdict import Verdict, of_failure
from trueup.runner.worker.session import Loaded, Session, Task, Timing
from trueup.runner.workers import Variables, Workers
from trueup.timing.paired import Spread
from trueup.timing.paired_sampling import CANDIDATE, REFERENCE, SIDES
from trueup.timing.stopping import Measurement

Progress = Callable[[str, int, int], None]

IN_PROCESS = "run in one process, with no timeout, and intervals blind to a process's own bias"
_SCORED = (Status.ACCURACY, Status.UNDECIDED)  # a looser tolerance may pass them, so their speed counts


class Suite:
    """Runs cases one after another, so that timing has the machine to itself."""

    def __init__(
        self,
        options: RunOptions,
        standard: Mapping[str, Any],
        *,
        in_process: bool = False,
        save_failures: Path | None = None,
        progress: Progress | None = None,
        show: Callable[[str], object] | None = None,
        scoring: bool = False,
        alone: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`standard` holds keyword arguments for `diff`. `show` is given what kernels print.

        With `scoring`, cases record what `trueup score` needs. Timing happens inside `alone()`.
        """
        self.notes = [IN_PROCESS] if in_process else []
        self._options, self._standard, self._save_failures = options, standard, save_failures
        self._progress, self._scoring, self._alone = progress, scoring, alone
        self._activity, self._done, self._total = "starting", 0, 0
        self._spreads: list[Spread] = []
        self._workers: Workers = (
            InProcess() if in_process else Processes(options.timeout, show or sys.stderr.write, self._tick)
        )
        if save_failures:
            save_failures.mkdir(parents=True, exist_ok=True)  # a bad path should not waste the run

    @contextmanager
    def started(self, needs: Sequence[str]) -> Iterator[Workers]:
        """The workers, with the libraries that the cases probably need. None outlives the block."""
        try:
            self._workers.preload(needs)
            self._workers.prepare(libraries.startup_variables(), timing=False)
            from trueup.arrays.judge import check_options  # slow, so it overlaps the first template's start

            check_options(**self._standard)
            yield self._workers
        finally:
            self._workers.close()

    def run(self, cases: Sequence[Case]) -> RunResult:
        self._total = len(cases)
        finished = []
        for case in cases:
            finished.append(self.finish(case, len(cases)))
            self._done += 1
        return gathered(finished, self._options, self.notes)

    def survey(self, task: Task, variables: Variables) -> Loaded | Failure:
        try:
            with self._workers.worker(variables) as worker:
                return worker.ask(Session.load, task, REFERENCE)
        except WorkerError as error:
            return error.failure

    def finish(self, case: Case, total: int) -> Finished:
        """One of `total` cases, whose intervals are to hold together."""
        if case.missing:
            return Finished(
                _result(case, Verdict(Status.MISSING, f"{case.candidate} has no file for it")), {}
            )
        if case.failure:
            return Finished(unrun(case, case.failure), {})
        start = perf_counter()
        self._workers.prepare(case.variables, timing=self._options.timing)
        check = Check(case, self._workers, self._options, self._standard)
        check.ladders = {} if self._scoring else None
        verdict = check.run(self.report, self._save_failures)
        result = _checked(case, verdict, check)
        scored = self._scoring and verdict.status in _SCORED and len(check.first_calls) == len(SIDES)
        if self._options.timing and (verdict.status is Status.CORRECT or scored):
            with self._alone():
                result = self._time(case, check, verdict, total)
        found = {
            key: value for called in check.first_calls.values() for key, value in called.environment.items()
        }
        return Finished(structs.replace(result, seconds=perf_counter() - start), found)

    def settle(self) -> None:
        self._workers.settle()

    def report(self, activity: str) -> None:
        self._activity = activity
        self._tick()

    def _tick(self) -> None:
        if self._progress:
            self._progress(self._activity, self._done, self._total)

    def _time(self, case: Case, check: Check, verdict: Verdict, total: int) -> CaseResult:
        result, correct = _checked(case, verdict, check), verdict.status is Status.CORRECT
        timing = Timing(check.task, check.first_draw.inputs, bool(check.writers), check.first_draw.sets_up)
        race = Race(
            timing, check.variables, self._workers, lambda at: self.report(f"timing {case.name}, {at}")
        )
        try:
            measurement = race.run(self._options, total, self._spreads, verdict=correct)
        except WorkerError as error:
            if not correct:
                return structs.replace(result, notes=(*result.notes, f"not timed for scores: {error}"))
            return _checked(case, structs.replace(of_failure(error.failure), outputs=verdict.outputs), check)
        if not correct:
            return structs.replace(result, scoring_speedup=measurement.speedup.value)
        if not race.apart:
            self._spreads.append(measurement.speedup.spread)
        return _timed(result, measurement, race)


def gathered(finished: Sequence[Finished], options: RunOptions, notes: Sequence[str]) -> RunResult:
    return RunResult(
        cases=tuple(one.result for one in finished),
        margin=float(options.margin),
        fail_on=options.failing_outcomes,
        notes=tuple(notes),
        environment=environment.describe()
        | {key: value for one in finished for key, value in one.environment.items()},
    )


def unrun(case: Case, failure: Failure) -> CaseResult:
    return _result(case, of_failure(failure))


def _result(case: Case, verdict: Verdict) -> CaseResult:
    return CaseResult(
        name=case.name,
        parameters=case.parameters,
        candidate=case.candidate,
        sample_id=case.sample_id,
        seed=int(case.task.seed),
        replay=case.replay,
        **structs.asdict(verdict),
    )


def _checked(case: Case, verdict: Verdict, check: Check) -> CaseResult:
    timings = {
        side: SideTiming(first_call=called.seconds, threads=called.threads)
        for side, called in check.first_calls.items()
    }
    return structs.replace(
        _result(case, verdict),
        draws=check.draws,
        compilation=check.compilation,
        ladders=check.ladders or {},
        reference_timing=timings.get(REFERENCE),
        candidate_timing=timings.get(CANDIDATE),
        notes=(*check.notes, *(_differences(check) if verdict.status is Status.CORRECT else ())),
        saved=check.saved and str(check.saved),
    )


def _differences(check: Check) -> Iterator[str]:
    if len(check.writers) == 1:
        [side] = check.writers
        yield f"the {SIDE_NAMES[side]} changes its inputs and the {SIDE_NAMES[1 - side]} does not"
    reference, candidate = (check.first_calls[side].threads for side in SIDES)
    for pool, count in reference.items():
        if candidate.get(pool, count) != count:
            yield f"threads of {pool}: {count} for the reference, {candidate[pool]} for the candidate"
            break


def _timed(result: CaseResult, measurement: Measurement, race: Race) -> CaseResult:
    speedup, runs = measurement.speedup, measurement.runs
    assert result.reference_timing
    assert result.candidate_timing
    notes = [*result.notes, *race.notes]
    if speedup.uneven:
        notes.append("some calls are much slower than the rest, so the times are means, not typical calls")
    if measurement.interference.bias:
        notes.append(
            "the sides may disturb each other in one process; the interval is widened to allow for it"
        )
    return structs.replace(
        result,
        reference_timing=structs.replace(
            result.reference_timing,
            time=speedup.times[REFERENCE],
            batch=runs[0].batches[REFERENCE],
            samples=[run.reference for run in runs],
        ),
        candidate_timing=structs.replace(
            result.candidate_timing,
            time=speedup.times[CANDIDATE],
            batch=runs[0].batches[CANDIDATE],
            samples=[run.candidate for run in runs],
        ),
        speedup=speedup.value,
        interval=speedup.interval,
        outcome=speedup.outcome,
        timed_apart=race.apart,
        notes=tuple(notes),
    )
