"""A case's candidate, compiled once by its backend for all the processes that check and time it."""

import shutil
import tempfile
import weakref
from pathlib import Path

from msgspec import structs

from trueup.runner.backends.interface import Compilation
from trueup.runner.cases import Case
from trueup.runner.worker.session import Drawn, Session, Task
from trueup.runner.workers import Workers, loaded
from trueup.timing.paired_sampling import CANDIDATE


class Builds:
    """The compiled files last as long as this object."""

    def __init__(self, case: Case, workers: Workers) -> None:
        self.compilation: Compilation | None = None  # for the first draw, which is the one timed
        self.notes: list[str] = []
        self.doubt = ""
        self._case, self._workers = case, workers
        self._tasks: dict[str, Task] = {}

    def task_for(self, drawn: Drawn, number: int) -> Task:
        """Another build is made only for a draw that the earlier ones cannot take."""
        if self._case.task.backend is None:
            return self._case.task
        if drawn.signature not in self._tasks:
            self._tasks[drawn.signature] = self._build(drawn, number)
        return self._tasks[drawn.signature]

    def _build(self, drawn: Drawn, number: int) -> Task:
        folder = Path(tempfile.mkdtemp(prefix="trueup-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        task = structs.replace(self._case.task, build=folder)
        # In a worker of its own: compiling may call the reference, and so change its state.
        with loaded(self._workers, task, CANDIDATE, self._case.variables) as (worker, _):
            compiled = worker.ask(Session.compile, drawn.inputs, number)
        if self.compilation is None:
            self.compilation, self.notes, self.doubt = compiled.compilation, compiled.notes, compiled.doubt
        return task
