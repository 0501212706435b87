"""What the runner needs of the places where user code runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from trueup.runner.worker.session import Loaded, Session, Task

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")
Request = Callable[Concatenate[Session, Parameters], Value]
Variables = Mapping[str, str]


class Worker(Protocol):
    def ask(
        self, request: Request[Parameters, Value], *args: Parameters.args, **_: Parameters.kwargs
    ) -> Value:
        """Run a method of `Session`. Raises `WorkerError` if the user's code fails, crashes or hangs."""

    def pause(self) -> None:
        """Stop all its threads until the next request."""


class Workers(Protocol):
    """Gives out fresh workers, which end with their `with` block."""

    def preload(self, libraries: Iterable[str]) -> None: ...

    def prepare(self, variables: Variables, *, timing: bool) -> object:
        """Begin, in the background, whatever such workers will need."""

    def worker(self, variables: Variables, *, timing: int | None = None) -> AbstractContextManager[Worker]:
        """A worker whose libraries started with `variables`.

        Workers with the same `timing` number share a memory layout, and nothing runs in their background.
        """

    def settle(self) -> None:
        """Wait for whatever is going on in the background."""

    def close(self) -> None: ...


@contextmanager
def loaded(workers: Workers, task: Task, side: int, variables: Variables) -> Iterator[tuple[Worker, Loaded]]:
    """A worker with one side loaded.

    A file may set OMP_NUM_THREADS or the like above its imports, which is too late for a library that the
    template has already started. Then it is loaded again, in a worker that started as it asked.
    """
    with workers.worker(variables) as worker:
        found = worker.ask(Session.load, task, side)
        if found.variables == variables:
            yield worker, found
            return
    with workers.worker(found.variables) as worker:
        worker.ask(Session.load, task, side)
        yield worker, found
