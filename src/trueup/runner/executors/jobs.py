"""The one interface through which cases run, and what passes through it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from trueup.runner.activity import Failure, Stage
from trueup.runner.cases import Case
from trueup.runner.options import RunOptions
from trueup.runner.processes import KILLED
from trueup.runner.records import Finished
from trueup.runner.suite import Suite, unrun
from trueup.runner.worker.session import Loaded, Task
from trueup.runner.workers import Variables
from trueup.timing.paired_sampling import REFERENCE

Answer = TypeVar("Answer", covariant=True)
Report = Callable[[str], None]
Show = Callable[[str], object]

_GRACE_SECONDS = 0.5


class Setup(Struct, frozen=True, kw_only=True):
    """What holds for all the jobs of a run."""

    options: RunOptions
    standard: dict[str, Any]  # keyword arguments for `diff`
    scoring: bool = False
    save_failures: Path | None = None
    libraries: Sequence[str] = ()  # that the cases probably need

    def suite(
        self,
        report: Report | None,
        show: Show,
        *,
        in_process: bool = False,
        alone: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> Suite:
        return Suite(
            self.options,
            self.standard,
            in_process=in_process,
            save_failures=self.save_failures,
            progress=report and (lambda activity, *_: report(activity)),
            show=show,
            scoring=self.scoring,
            alone=alone,
        )


class Job(Protocol[Answer]):
    @property
    def name(self) -> str: ...

    @property
    def task(self) -> Task: ...

    def do(self, suite: Suite) -> Answer: ...

    def abandoned(self, reason: str) -> Answer:
        """The answer when no worker lived to give one."""


class Survey(Struct, frozen=True):
    """Load a case file, to learn its parameters."""

    name: str
    task: Task
    variables: Variables

    def do(self, suite: Suite) -> Loaded | Failure:
        suite.report(f"loading {self.name}")
        return suite.survey(self.task, self.variables)

    def abandoned(self, reason: str) -> Loaded | Failure:
        return Failure(side=REFERENCE, stage=Stage.LOADING, detail=reason)


class Trial(Struct, frozen=True):
    """Check and time one of `total` cases."""

    case: Case
    total: int

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def task(self) -> Task:
        return self.case.task

    def do(self, suite: Suite) -> Finished:
        finished = suite.finish(self.case, self.total)
        if KILLED in finished.result.message:
            # Whatever killed the worker may be ending the whole run, and then this is no verdict.
            time.sleep(_GRACE_SECONDS)
        return finished

    def abandoned(self, reason: str) -> Finished:
        failure = Failure(side=REFERENCE, stage=Stage.BETWEEN, detail=reason)
        return Finished(unrun(self.case, failure), {}, lasting=False)


class Executor(Protocol):
    def map(self, jobs: Sequence[Job[Answer]]) -> Iterator[tuple[int, Answer]]:
        """Each job's position and answer, exactly once, in the order in which they finish."""

    def close(self) -> None: ...
