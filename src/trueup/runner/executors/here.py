"""The default executor: one job after another, in workers of this process."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from trueup.runner.executors.jobs import Answer, Job
from trueup.runner.suite import Suite


class Here:
    def __init__(self, suite: Suite, libraries: Sequence[str]) -> None:
        self._suite, self._libraries = suite, libraries
        self._running: ExitStack | None = None

    def map(self, jobs: Sequence[Job[Answer]]) -> Iterator[tuple[int, Answer]]:
        if jobs and not self._running:
            self._running = ExitStack()
            self._running.enter_context(self._suite.started(self._libraries))
        for position, job in enumerate(jobs):
            yield position, job.do(self._suite)

    def close(self) -> None:
        if self._running:
            self._running.close()
