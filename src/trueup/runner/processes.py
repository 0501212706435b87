"""Workers that are processes of their own, forked from a few independent templates."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from trueup.runner import libraries
from trueup.runner.activity import Activity, Failure, Stage, WorkerError
from trueup.runner.channel import Channel
from trueup.runner.shared import SharedFile
from trueup.runner.worker import failures
from trueup.runner.worker.serve import SHOW_STACK, Answer, Outfit
from trueup.runner.workers import Parameters, Request, Value, Variables, Worker

KILLED = "was killed (SIGKILL, perhaps for lack of memory)"

_TEMPLATES = 2  # each has its own addresses and hash seed
_KEPT_ENVIRONMENTS = 3
_POLL_SECONDS = 0.1
_OWN_WORK_SECONDS = 600.0  # `timeout` is for the user's code, not for our imports and copies
_LONGEST_PRINT = 8000
_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from {} import main; main(int(sys.argv.pop()))"
)


def spawn(
    module: str, environment: Mapping[str, str], folder: Path | None = None
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """A new Python that runs a module's `main(descriptor)`, and our end of that socket."""
    ours, theirs = socket.socketpair()
    import_path = json.dumps([os.path.abspath(entry) if folder else entry for entry in sys.path], default=str)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT.format(module), str(theirs.fileno()), import_path],
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C reaches only the parent, which ends the rest in order
        )
    return process, ours


class Template:
    """The parent's handle on a template process."""

    def __init__(self, variables: Variables) -> None:
        inherited = {name: os.environ[name] for name in os.environ.keys() - libraries.startup_variables()}
        self._process, ours = spawn("trueup.runner.template", inherited | dict(variables))
        ours.settimeout(_OWN_WORK_SECONDS)
        self._channel = Channel(ours)
        self._unanswered = 0
        self._loaded: set[str] | None = None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def preload(self, names: set[str]) -> None:
        if names != self._loaded:
            self._loaded = set(names)
            self._order("preload", sorted(names))

    def ask(self, method: str, argument: Any) -> int:
        self._order(method, argument)
        return self.wait()

    def wait(self) -> int:
        answer = 0
        while self._unanswered:
            answer = self._channel.next_answer(int)
            self._unanswered -= 1
        return answer

    def close(self) -> None:
        self._channel.socket.close()
        self._process.terminate()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _order(self, method: str, argument: Any) -> None:
        self._channel.order((method, argument))
        self._unanswered += 1


class Process:
    """The parent's handle on a worker process."""

    def __init__(self, template: Template, timeout: float, hushed: bool, tick: Callable[[], None]) -> None:
        self._template, self._timeout, self._tick = template, timeout, tick
        self._activity, self.printed, self._stacks = Activity(), SharedFile(), SharedFile()
        ours, theirs = socket.socketpair()
        ours.settimeout(_OWN_WORK_SECONDS)
        self._channel = Channel(ours)
        self._paused = False
        self._exit_code: int | None = None
        outfit = Outfit(SharedFile(theirs.detach()), self._activity.file, self.printed, self._stacks, hushed)
        try:
            self._pid = template.ask("fork", outfit)
        except BaseException:
            ours.close()
            raise

    def ask(
        self, request: Request[Parameters, Value], *args: Parameters.args, **_: Parameters.kwargs
    ) -> Value:
        self._activity.begin(self._activity.read().side, Stage.BETWEEN)
        try:
            self._channel.order((request.__name__, args))
            if self._paused:
                self._signal(signal.SIGCONT)
                self._paused = False
            self._await_answer()
            answer = self._channel.next_answer(_answer_shape(request))
        except (EOFError, OSError):
            raise self._failed(_ending(self.end())) from None
        except msgspec.DecodeError:
            self.end()
            raise self._failed("wrote to trueup's socket") from None
        if answer.failure:
            raise WorkerError(answer.failure)
        value: Value = answer.value
        return value

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)
        self._paused = True

    def end(self) -> int:
        if self._exit_code is None:
            self._exit_code = -signal.SIGKILL
            try:
                self._exit_code = self._template.ask("end", self._pid)
            except (EOFError, OSError):  # the template is gone
                self._signal(signal.SIGKILL)
                self._template.close()
            finally:
                self._channel.socket.close()
        return self._exit_code

    def _await_answer(self) -> None:
        waiting = select.poll()
        waiting.register(self._channel.socket, select.POLLIN)
        while not waiting.poll(1000 * min(_POLL_SECONDS, self._timeout / 2)):
            self._tick()
            moment = self._activity.read()
            limit = self._timeout if moment.stage else max(self._timeout, _OWN_WORK_SECONDS)
            if time.monotonic() - moment.since > limit:
                with suppress(ProcessLookupError):
                    os.kill(self._pid, SHOW_STACK)
                time.sleep(_POLL_SECONDS)
                self.end()
                failure = Failure(
                    side=moment.side,
                    stage=moment.stage,
                    verb=f"took more than {limit:g} s",
                    traceback=self._stack(),
                    timed_out=True,
                )
                raise WorkerError(failure)

    def _failed(self, verb: str) -> WorkerError:
        moment = self._activity.read()
        return WorkerError(Failure(side=moment.side, stage=moment.stage, verb=verb, traceback=self._stack()))

    def _stack(self) -> str:
        """Where the worker was, from the dump that it made on a fatal signal or on ours."""
        frames = re.findall(r'^  File "(.*)", line (\d+) in (.*)$', self._stacks.tail(1 << 16), re.MULTILINE)
        return failures.stack([(path, int(line), name) for path, line, name in reversed(frames)])

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, number)


class Processes:
    """`Workers`, as processes. `show` is given what kernels print; `tick` is called while they work."""

    def __init__(self, timeout: float, show: Callable[[str], object], tick: Callable[[], None]) -> None:
        self._timeout, self._show, self._tick = timeout, show, tick
        self._libraries: set[str] = set()
        self._templates: dict[frozenset[tuple[str, str]], list[Template]] = {}

    def preload(self, libraries: Iterable[str]) -> None:
        self._libraries.update(libraries)

    def prepare(self, variables: Variables, *, timing: bool) -> list[Template]:
        key = frozenset(variables.items())
        family = self._templates[key] = self._templates.pop(key, [])  # the most recently used come last
        while len(self._templates) > _KEPT_ENVIRONMENTS:
            for template in self._templates.pop(next(iter(self._templates))):
                template.close()
        for template in [template for template in family if not template.alive]:
            family.remove(template)
            template.close()
        family.extend(Template(variables) for _ in range((_TEMPLATES if timing else 1) - len(family)))
        for template in family:
            template.preload(self._libraries)
        return family

    @contextmanager
    def worker(self, variables: Variables, *, timing: int | None = None) -> Iterator[Worker]:
        try:
            family = self.prepare(variables, timing=timing is not None)
            if timing is not None:
                self.settle()
            process = Process(
                family[(timing or 0) % len(family)], self._timeout, timing is not None, self._tick
            )
        except EOFError:
            raise OSError("a worker process could not be started; its error, if any, is above") from None
        try:
            yield process
        except KeyboardInterrupt:  # a template may be in the middle of an answer
            self.close()
            raise
        finally:
            process.end()
            if timing is None and process.printed.size:
                self._show(
                    "[...]\n" * (process.printed.size > _LONGEST_PRINT) + process.printed.tail(_LONGEST_PRINT)
                )

    def settle(self) -> None:
        for template in self._all():
            with suppress(EOFError, ConnectionError):  # one that died is replaced when it is next needed
                template.wait()

    def close(self) -> None:
        for template in self._all():
            template.close()
        self._templates.clear()

    def _all(self) -> list[Template]:
        return [template for family in self._templates.values() for template in family]


@cache
def _answer_shape(request: Any) -> Any:
    return Answer[get_type_hints(request)["return"]]  # type: ignore[misc]


def _ending(code: int) -> str:
    if code >= 0:
        return f"ended its process with status {code}"
    if code == -signal.SIGKILL:
        return KILLED
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    return f"crashed ({name})"
