"""An executor over several places, any of which may die. A job whose place died is done again elsewhere."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Protocol

from trueup.errors import InputError
from trueup.runner.executors import wire
from trueup.runner.executors.jobs import Answer, Job, Report, Show

_ATTEMPTS = 3
_POLL_SECONDS = 0.25


class Places(Protocol):
    """Lanes by name. A future needs only `done`, `cancel` and `add_done_callback`."""

    def free(self, busy: Collection[str]) -> list[str]: ...

    def alive(self, place: str) -> bool: ...

    def start(self, place: str, job: Job[Any]) -> Any:
        """A future."""

    def reply(self, future: Any) -> bytes | None:
        """What a finished future holds, or None if its place died."""

    def close(self) -> None: ...


class Pool:
    def __init__(
        self,
        places: Places,
        report: Report,
        show: Show,
        patience: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`patience` is how many seconds to wait when there is no place at all."""
        self._places, self._report, self._show = places, report, show
        self._patience, self._clock = patience, clock
        self._news = threading.Event()

    def map(self, jobs: Sequence[Job[Answer]]) -> Iterator[tuple[int, Answer]]:
        waiting, losses = deque(range(len(jobs))), Counter[int]()
        running: dict[str, tuple[int, Any]] = {}
        last_busy = self._clock()
        while waiting or running:
            for place in self._places.free(running)[: len(waiting)]:
                future = self._places.start(place, jobs[waiting[0]])
                future.add_done_callback(lambda _: self._news.set())
                running[place] = waiting.popleft(), future
            if running:
                last_busy = self._clock()
            elif self._clock() - last_busy > self._patience:
                raise InputError(f"the cluster has had no worker for {self._patience:g} s")
            names = ", ".join(jobs[position].name for position, _ in running.values())
            self._report(f"running {names}" if names else "waiting for a worker")
            self._news.wait(_POLL_SECONDS)
            self._news.clear()
            for place, position, reply in self._ended(running):
                job = jobs[position]
                if reply is not None:
                    yield position, self._opened(reply)
                    continue
                losses[position] += 1
                if losses[position] < _ATTEMPTS:
                    self._show(f"trueup: lost the worker {place}; {job.name} will run again")
                    waiting.appendleft(position)
                else:
                    yield position, job.abandoned(f"its worker was lost {_ATTEMPTS} times, last {place}")

    def close(self) -> None:
        self._places.close()

    def _ended(self, running: dict[str, tuple[int, Any]]) -> Iterator[tuple[str, int, bytes | None]]:
        """An attempt leaves `running` as it ends, so a late answer from a lost place is never seen."""
        for place, (position, future) in list(running.items()):
            if future.done():
                del running[place]
                yield place, position, self._places.reply(future)
            elif not self._places.alive(place):
                del running[place]
                future.cancel()
                yield place, position, None

    def _opened(self, reply: bytes) -> Any:
        answer, printed = wire.loads(reply)
        for text in printed:
            self._show(text)
        if isinstance(answer, InputError):
            raise answer
        return answer
