"""Running one benchmark command to its end."""

import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from trueup.gate.harnesses import Extra

Command = str | Sequence[str | os.PathLike[str]]

_NOT_RUNNABLE = (126, 127)
_TAIL = 2_000
_ENDS_ELSEWHERE = re.compile(r"[|;<>#\n)]|(?<!&)&(?!&)")  # words added at the end would miss the benchmark


class Finished(Struct, frozen=True):
    seconds: float
    problem: str  # empty if it exited with 0
    started: bool
    last_words: str


def as_text(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(str(word) for word in command)


def execute(command: str, extra: Extra, out: Path, stdout: Path, timeout: float) -> Finished:
    """Run it in a shell, with `{out}` filled in, and leave nothing of it running."""
    if not _ENDS_ELSEWHERE.search(re.sub(r"'[^']*'|\"[^\"]*\"|\d*>&?\s*\S+", "", command)):
        command = " ".join([command, *map(shlex.quote, extra.arguments)])
    environment = dict(os.environ)
    for key, value in extra.environment.items():
        inherited = environment.get(key, "") if key.endswith("ADDOPTS") else ""
        environment[key] = f"{inherited} {value.replace('{out}', str(out))}".strip()
    line = re.sub(r"'\{out\}'|\{out\}", lambda _: shlex.quote(str(out)), command)
    stderr = stdout.with_name("stderr")
    with stdout.open("wb") as output, stderr.open("wb") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            line,
            shell=True,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        alarm = threading.Timer(timeout, _kill, [process])  # `wait(timeout)` polls, which would blur the time
        try:
            alarm.start()
            status = process.wait()
            seconds = time.perf_counter() - start
        finally:
            alarm.cancel()
            _kill(process)
            process.wait()
    if status == 0:
        return Finished(seconds, "", True, "")
    last_words = (stderr.read_bytes().strip() or stdout.read_bytes().strip())[-_TAIL:].decode(
        errors="replace"
    )
    problem = f"ran past the timeout of {timeout:g} s" if seconds >= timeout else _ending(status)
    return Finished(seconds, problem, status not in _NOT_RUNNABLE, last_words)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _ending(status: int) -> str:
    number = -status if status < 0 else status - 128  # a shell reports its child's signal as 128 and more
    if number in tuple(signal.Signals):
        return f"was ended by {signal.Signals(number).name}"
    return f"exited with status {status}"
