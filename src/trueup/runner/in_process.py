"""Workers that are no processes at all, so that a debugger can get in. Nothing stops a hang or a crash."""

import bdb
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from trueup.runner import frozen, libraries
from trueup.runner.activity import Activity, WorkerError
from trueup.runner.worker import failures, seeds
from trueup.runner.worker.session import Session
from trueup.runner.workers import Parameters, Request, Value, Variables, Worker


class Guest:
    def __init__(self, kept: frozen.Kept) -> None:
        self._session = Session(Activity(), kept)

    def ask(
        self, request: Request[Parameters, Value], *args: Parameters.args, **_: Parameters.kwargs
    ) -> Value:
        try:
            with seeds.preserved():
                return request(self._session, *args, **_)
        except bdb.BdbQuit:
            raise KeyboardInterrupt from None
        except (Exception, SystemExit) as error:
            raise WorkerError(failures.describe(error, self._session.activity.read())) from None
        finally:
            self._session.scopes.leave()

    def pause(self) -> None:
        """Threads of this process cannot be stopped."""


class InProcess:
    """`Workers`, inside the calling process."""

    def __init__(self) -> None:
        self._kept: frozen.Kept = {}

    def preload(self, names: Iterable[str]) -> None:
        libraries.preload(list(names))

    def prepare(self, variables: Variables, *, timing: bool) -> None:
        """Nothing has to start."""

    @contextmanager
    def worker(self, variables: Variables, *, timing: int | None = None) -> Iterator[Worker]:
        yield Guest(self._kept)

    def settle(self) -> None:
        """Nothing goes on in the background."""

    def close(self) -> None:
        self._kept.clear()
